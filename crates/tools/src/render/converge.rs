//! Renders again and again, as if every child had been created and become ready, until nothing new appears.

use std::{collections::BTreeSet, sync::Arc};

use flatplane_compose::{Child, Functions, names::KEY_ANNOTATION};
use flatplane_function::Key;
use flatplane_object::{Condition, Object, condition::Status};

use super::{
    Notes,
    scene::{Failure, NOW, Rendered, Scene, merge},
};

/// A value may take some rounds to travel through statuses to the child that waits for it. After this many with no new
/// child, whatever still changes is taken to be a clock or a random value.
const QUIET_ROUNDS: usize = 10;
const MOST_ROUNDS: usize = 100;

/// The first round is a plain render.
pub(super) async fn converge(first: &Scene, functions: &dyn Functions, notes: Notes<'_>) -> Rendered {
    let mut scene = first.clone();
    let (mut seen, mut present) = (BTreeSet::new(), BTreeSet::new());
    let (mut round, mut last_news) = (0, 0);
    loop {
        round += 1;
        let mut rendered = scene.render(functions).await;
        if let Some(failure) = &mut rendered.failure {
            failure.message = format!("in round {round}: {}", failure.message);
            return rendered;
        }
        let keys: BTreeSet<Key> = rendered.children.iter().map(|child| child.key.clone()).collect();
        for (verb, changed) in [("appeared", keys.difference(&present)), ("went", present.difference(&keys))] {
            let changed: Vec<&str> = changed.map(Key::as_str).collect();
            if !changed.is_empty() {
                notes(format!("round {round}: {} {verb}", changed.join(", ")));
            }
        }
        if !keys.is_subset(&seen) {
            last_news = round;
        }
        seen.extend(keys.iter().cloned());
        present = keys;

        let observed: Vec<Arc<Object>> =
            rendered.children.iter().map(|child| Arc::new(created(child, first))).collect();
        let mut composite = first.composite.clone();
        merge(composite.fields_mut(), status_of(&rendered.composite).fields_mut());
        if (&observed, &composite) == (&scene.observed, &scene.composite) {
            notes(format!("converged in round {round}"));
            return rendered;
        }
        if round >= last_news + QUIET_ROUNDS {
            notes(format!(
                "warning: nothing new has appeared since round {last_news}, but the output still changes in round {round}"
            ));
            return rendered;
        }
        if round == MOST_ROUNDS {
            let message = format!("new resources are still appearing after {MOST_ROUNDS} rounds");
            return Rendered { failure: Some(Failure { message, step: None, fatal: false }), ..rendered };
        }
        (scene.observed, scene.composite) = (observed, composite);
    }
}

/// `child` as it would be observed once it works: what is desired, over what the user has given for its key, whose
/// name and status stay as given. It is ready unless that status says otherwise.
fn created(child: &Child, first: &Scene) -> Object {
    let given = first.observed.iter().find(|given| given.annotation(KEY_ANNOTATION) == Some(child.key.as_str()));
    let mut object = given.map(|given| (**given).clone()).unwrap_or_default();
    let mut status = status_of(&object);
    merge(object.fields_mut(), (*child.desired).clone().fields_mut());
    merge(object.fields_mut(), status.fields_mut());
    if let Some(given) = given {
        for path in [["metadata", "name"], ["metadata", "namespace"], ["metadata", "generateName"]] {
            object.set_or_remove(&path, given.text(&path));
        }
    }
    for (r#type, reason) in [("Synced", "ReconcileSuccess"), ("Ready", "Available")] {
        if object.condition(r#type).is_none() {
            object.set_condition(&Condition::new(r#type, Status::True, reason), NOW);
        }
    }
    object
}

fn status_of(object: &Object) -> Object {
    let mut status = Object::default();
    status.set_or_remove(&["status"], object.get(&["status"]).cloned());
    status
}
