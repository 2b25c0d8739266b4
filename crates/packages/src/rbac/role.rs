//! Making roles and bindings, and writing those that differ.

use std::sync::Arc;

use flatplane_controllers::status::{execute, warn_on_failure};
use flatplane_engine::{Failure, Run};
use flatplane_object::{Kind, Object};
use flatplane_plan::{Action, Event, Plan, Reader, Write, skip::Part};
use serde_json::{Value, json};

pub(super) const GROUP: &str = "rbac.authorization.k8s.io";
pub(super) const ALL: &[&str] = &["*"];
pub(super) const READ: &[&str] = &["get", "list", "watch"];
pub(super) const UPDATE: &[&str] = &["update"];

const REASON: &str = "ApplyClusterRoles";
const OWNERS: &[&str] = &["metadata", "ownerReferences"];

pub(super) fn rule(groups: &[&str], resources: &[impl AsRef<str>], verbs: &[&str]) -> Value {
    json!({"apiGroups": groups, "resources": resources.iter().map(AsRef::as_ref).collect::<Vec<_>>(), "verbs": verbs})
}

/// An empty role or binding that `owner` controls.
pub(super) fn owned(kind: &str, name: &str, owner: &Object) -> Object {
    let mut object = Object::new(&Kind::new(&format!("{GROUP}/v1"), kind).named(name));
    object.set_controller(owner);
    object
}

/// A ClusterRole whose rules are added to Crossplane's roles of these names.
pub(super) fn aggregating(name: &str, owner: &Object, into: &[&str], rules: Vec<Value>) -> Object {
    let mut role = owned("ClusterRole", name, owner);
    for target in into {
        role.set(&["metadata", "labels", &format!("rbac.crossplane.io/aggregate-to-{target}")], "true");
    }
    role.set(&["rules"], rules);
    role
}

/// Writes those of `desired` that differ. One that cannot be written does not hold up the others.
pub(super) async fn converge(run: &Run, owner: &Object, desired: Vec<Object>) -> Result<(), Failure> {
    let result = async {
        let (mut writes, mut result) = (Vec::new(), Ok(()));
        for object in desired {
            let live = run.get(&object.id()).await?;
            match live.as_ref().and_then(|live| live.other_controller(owner)) {
                None => writes.extend(write(object, live.as_ref())),
                Some(other) => {
                    result = Err(format!("{} is controlled by another {} {:?}", object.id(), other.kind, other.name));
                }
            }
        }
        execute(run, &Plan::of(writes)).await?;
        result.map_err(Failure::Error)
    };
    warn_on_failure(run, REASON, result.await).await
}

fn write(desired: Object, live: Option<&Arc<Object>>) -> Option<Write> {
    let id = desired.id();
    let (reason, fields): (_, [&[&str]; 3]) = match id.kind.name() {
        "ClusterRole" => (REASON, [&["metadata", "labels"], &["rules"], &["aggregationRule"]]),
        _ => ("BindClusterRole", [OWNERS, &["subjects"], &["roleRef"]]),
    };
    let action = match live {
        None => Action::Create(Arc::new(desired)),
        Some(live) if fields.iter().all(|path| live.get(path) == desired.get(path)) => return None,
        Some(live) => {
            let mut next = (**live).clone();
            fields.iter().chain([&OWNERS]).for_each(|path| next.set_or_remove(path, desired.get(path).cloned()));
            Action::update(live, next, Part::Main)?
        }
    };
    Some(action.to(format!("apply {id}")).announcing(Event::normal(reason, format!("Applied {id}"))))
}
