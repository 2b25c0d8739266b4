//! The files, applied to the simulated cluster as they would be to the real one.

use std::{collections::HashMap, sync::Arc};

use flatplane_object::{Kind, Object};
use flatplane_plan::{Action, Plan, Reader, diff, skip::Part};
use serde_json::{Value, json};

use super::{Setting, simulation::Simulation};
use crate::{Error, files::Source};

const LAST_APPLIED: &[&str] = &["metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"];
/// What a file that was saved from a cluster has, and an apply must not.
const SAVED: [&str; 5] = ["creationTimestamp", "generation", "managedFields", "resourceVersion", "uid"];

/// Returns the objects that change, as they would be.
pub(super) async fn apply(
    sources: &[Source],
    setting: &Setting<'_>,
    simulation: &mut Simulation<'_>,
) -> Result<Vec<Arc<Object>>, Error> {
    let (run, mut places, mut edited) = (setting.engine.once(), HashMap::new(), Vec::new());
    let mut sources: Vec<&Source> = sources.iter().collect();
    sources.sort_by_key(|source| source.object().kind() != Kind::new("v1", "Namespace"));
    for source in sources {
        source.require(&["apiVersion", "kind", "metadata.name"])?;
        let mut desired = source.object().clone();
        let is_namespaced = run.is_namespaced(&desired.kind()).await.map_err(|error| source.error("kind", error))?;
        let namespace = desired.namespace().unwrap_or(setting.namespace).to_owned();
        desired.set_or_remove(&["metadata", "namespace"], (is_namespaced == Some(true)).then_some(namespace));
        SAVED.iter().for_each(|field| _ = desired.remove(&["metadata", field]));
        let id = desired.id();
        if let Some(first) = places.insert(id.clone(), source.place("")) {
            return Err(source.error("", format!("{id} is also at {first}")));
        }
        let live = run.get(&id).await.map_err(|error| source.error("", format!("cannot read {id}: {error}")))?;
        let write = action(desired, live, setting.field_manager).to(format!("apply {id}"));
        let trial = setting.engine.try_plan(&Plan::of([write])).await;
        trial.result.clone().map_err(|refusal| source.error("", refusal))?;
        edited.extend(simulation.commit(None, trial).await?.pop());
    }
    Ok(edited)
}

/// What a file leaves out goes only if the same tool once set it. So an object is applied the way it was last.
fn action(desired: Object, live: Option<Arc<Object>>, manager: Option<&str>) -> Action {
    let last = live.as_ref().and_then(|live| serde_json::from_str::<Object>(live.text(LAST_APPLIED)?).ok());
    let manager = manager.or_else(|| last_applier(live.as_ref()?).filter(|_| last.is_none()));
    match (manager.map(Arc::from), live) {
        (None, Some(live)) => {
            let mut patch = Value::from(desired.clone());
            if let Some(last) = last {
                add_removals(&mut patch, diff::merge_patch(&last, &desired).as_value(), last.as_value());
            }
            Action::patch(&live, Object::from_value(patch).unwrap_or(desired))
        }
        (manager, live) => {
            let manager = manager.unwrap_or_else(|| "kubectl".into());
            Action::Apply { desired: Arc::new(desired), manager, part: Part::Main, live }
        }
    }
}

/// Whoever last made a server-side apply, other than a control plane.
fn last_applier(live: &Object) -> Option<&str> {
    let applies = live.items(&["metadata", "managedFields"]).iter();
    let applies = applies.filter(|entry| entry["operation"] == "Apply" && entry.get("subresource").is_none());
    let managers = applies.filter_map(|entry| Some((entry["time"].as_str(), entry["manager"].as_str()?)));
    managers.filter(|(_, name)| !name.contains(".crossplane.io/")).max().map(|(_, name)| name)
}

/// Adds to `patch` the removals among the `changes` since the `last` apply.
fn add_removals(patch: &mut Value, changes: &Value, last: &Value) {
    let (Some(fields), Some(changes)) = (patch.as_object_mut(), changes.as_object()) else { return };
    for (name, change) in changes {
        match fields.get_mut(name) {
            Some(field) => add_removals(field, change, &last[name]),
            // kubectl removes only its own entries of these, and keeps its copy there.
            None if ["annotations", "labels"].contains(&name.as_str()) => {
                let own = last.get(name).and_then(Value::as_object).into_iter().flat_map(|entries| entries.keys());
                let own: Value = own.map(|key| (key.as_str(), Value::Null)).collect();
                fields.extend((own != json!({})).then(|| (name.clone(), own)));
            }
            None => drop(fields.insert(name.clone(), Value::Null)),
        }
    }
}
