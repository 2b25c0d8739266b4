//! Compositions: each form that one takes becomes a numbered revision.

use std::{cmp::Reverse, sync::Arc};

use async_trait::async_trait;
use flatplane_api::{
    composition,
    revision::{self, HASH_LABEL, NAME_LABEL, number},
};
use flatplane_engine::{Controller, Failure, Run};
use flatplane_object::{Kind, Object, Selector};
use flatplane_plan::{Action, Event, Plan, Reader, skip::Part};

use crate::status::{execute, warn_on_failure};

const NUMBER: &[&str] = &["spec", "revision"];

pub(crate) struct Compositions;

#[async_trait]
impl Controller for Compositions {
    fn name(&self) -> &str {
        "revisions/composition.apiextensions.crossplane.io"
    }

    fn kind(&self) -> Kind {
        composition::kind()
    }

    async fn reconcile(&self, run: &Run, composition: Arc<Object>) -> Result<(), Failure> {
        if composition.is_deleting() {
            return Ok(());
        }
        let result = async {
            let revisions =
                run.list(&Selector::all(revision::kind()).with_label(NAME_LABEL, composition.name())).await?;
            execute(run, &plan(&composition, revisions).map_err(Failure::Error)?).await.map(drop)
        };
        warn_on_failure(run, "CreateRevision", result.await).await
    }
}

/// The revision of the current form is written first, with the highest number. Were an older one adopted before it,
/// composites would follow that for a moment, and delete whatever it lacks.
fn plan(composition: &Object, mut revisions: Vec<Arc<Object>>) -> Result<Plan, String> {
    if let Some((revision, other)) = revisions.iter().find_map(|r| Some((r, r.other_controller(composition)?))) {
        return Err(format!(
            "cannot own {}: it is controlled by another {} {:?}",
            revision.id(),
            other.kind,
            other.name
        ));
    }
    revisions.sort_by_key(|revision| Reverse(number(revision)));
    let next = revisions.first().map_or(0, |latest| number(latest)).saturating_add(1);
    let new = revision::new(composition, next).map_err(|error| format!("cannot read Composition: {error}"))?;
    if new.label(HASH_LABEL) == Some(composition::UNKNOWN_HASH) && revisions.iter().any(|r| r.name() == new.name()) {
        let why = "it has a control character or a very long key, so it has no hash";
        return Err(format!("edits to this Composition make no new revision: {why}"));
    }
    let update = |live: &Arc<Object>, renumber: bool| {
        let mut revision = (**live).clone();
        if !revision.is_controlled_by(composition) {
            revision.set_controller(composition);
        }
        revision::label_pins(&mut revision);
        if renumber {
            revision.set(NUMBER, next);
        }
        Some(Action::update(live, revision, Part::Main)?.to(format!("update {}", live.id())))
    };

    let current = revisions.iter().position(|revision| revision::is_same_form(revision, &new));
    let mut plan = Plan::of(match current.map(|index| revisions.remove(index)) {
        Some(current) => update(&current, revisions.first().is_some_and(|other| number(other) >= number(&current))),
        None if new.label(NAME_LABEL) != Some(composition.name()) => {
            return Err(format!("metadata.labels: {NAME_LABEL} is reserved for revisions"));
        }
        None => Some(
            Action::Create(Arc::new(new))
                .to("create CompositionRevision")
                .announcing(Event::normal("CreateRevision", format!("Created new revision {next}"))),
        ),
    });
    // One at a time, since a composite with a revision selector follows the highest that matches.
    revisions.iter().for_each(|revision| plan.stage(update(revision, false)));
    Ok(plan)
}

#[cfg(test)]
mod tests {
    use flatplane_object::object;

    use super::*;

    fn composition(function: &str) -> Object {
        object! {
            "apiVersion": "apiextensions.crossplane.io/v1", "kind": "Composition",
            "metadata": {"name": "app", "uid": "u"},
            "spec": {
                "compositeTypeRef": {"apiVersion": "example.org/v1", "kind": "App"},
                "mode": "Pipeline",
                "pipeline": [{"step": "one", "functionRef": {"name": function}}],
            },
        }
    }

    #[test]
    fn restored_revisions_are_adopted_current_first_and_then_downwards() {
        let orphans = [("a", 1), ("b", 2), ("c", 3)].map(|(function, number)| {
            let mut revision = revision::new(&composition(function), number).unwrap();
            revision.remove(&["metadata", "ownerReferences"]);
            Arc::new(revision)
        });
        let plan = plan(&composition("b"), orphans.to_vec()).unwrap();
        let written = plan.stages.iter().map(|stage| match &stage[..] {
            [flatplane_plan::Write { action: Action::Update { desired, .. }, .. }] => {
                assert!(desired.is_controlled_by(&composition("b")));
                (desired.name(), number(desired))
            }
            other => panic!("{other:?}"),
        });
        assert_eq!(
            written.collect::<Vec<_>>(),
            [(orphans[1].name(), 4), (orphans[2].name(), 3), (orphans[0].name(), 1)]
        );
    }
}
