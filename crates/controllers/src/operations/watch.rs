//! WatchOperations: an Operation for each change of the objects that one selects.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use async_trait::async_trait;
use flatplane_api::operation::{self, Watch, WatchOperation};
use flatplane_engine::{Controller, Engine, Failure, Run};
use flatplane_object::{Condition, Id, Kind, Object, Selector, condition::Status};
use flatplane_plan::{Action, Plan, ReadError, Reader, skip::Part};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::series::{Series, broken, paused};
use crate::status::{self, decode, execute};

const FINALIZER: &str = "watchoperation.ops.crossplane.io";
const WATCHING: &str = "Watching";
/// The requirement under which each step gets the object, and the start of the annotations that name it.
const WATCHED: &str = "ops.crossplane.io/watched-resource";
/// Stands for the resourceVersion of an object that is gone.
const DELETED: &str = "ops.crossplane.io/synthetic-deleted";

#[derive(Default)]
pub(super) struct WatchOperations {
    ledgers: Mutex<HashMap<Id, Ledger>>,
}

/// What one WatchOperation has seen since the engine started.
struct Ledger {
    uid: String,
    selector: Selector,
    versions: BTreeMap<Id, String>,
    /// The objects whose change has no Operation yet, the longest waiting first.
    owed: Vec<Id>,
}

#[derive(Deserialize)]
struct Listed {
    metadata: Metadata,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: String,
    namespace: Option<String>,
    resource_version: String,
}

#[async_trait]
impl Controller for WatchOperations {
    fn name(&self) -> &str {
        "ops/watchoperation.ops.crossplane.io"
    }

    fn kind(&self) -> Kind {
        operation::watch_kind()
    }

    fn forget(&self, _: &Engine, owner: &Id) {
        self.ledgers.lock().remove(owner);
    }

    async fn reconcile(&self, run: &Run, owner: Arc<Object>) -> Result<(), Failure> {
        let mut held = (*owner).clone();
        if owner.is_deleting() {
            held.remove_finalizer(FINALIZER);
        } else {
            held.add_finalizer(FINALIZER);
        }
        let update = Action::update(&owner, held, Part::Main).map(|update| update.to("update its finalizer"));
        if update.is_some() || owner.is_deleting() {
            return execute(run, &Plan::of(update)).await.map(drop);
        }
        let id = owner.id();
        if run.is_dry() {
            self.forget(run.engine(), &id);
        }
        let WatchOperation { spec, .. } = decode(&owner)?;
        let report = |conditions| Plan::of(status::update(&owner, conditions, &run.now(), |_| {}));
        if owner.is_paused() {
            // What changes during a pause gets no Operation afterwards either.
            let earlier =
                self.ledgers.lock().get(&id).map(|ledger| ledger.owed.iter().cloned().collect::<HashSet<_>>());
            if let Some(earlier) = earlier
                && self.observe(run, &owner, &spec.watch).await.is_ok()
            {
                self.settle(&id, |watched| !earlier.contains(watched));
            }
            return execute(run, &report(paused(WATCHING, "WatchPaused"))).await.map(drop);
        }
        let observed = self.observe(run, &owner, &spec.watch).await.map_err(|error| error.to_string());
        let (count, owed) = match observed.and_then(|found| run.blind_spot().map_or(Ok(found), Err)) {
            Ok(found) => found,
            Err(why) => {
                let error = format!("cannot watch {}: {why}", spec.watch.kind);
                return execute(run, &report(broken(WATCHING, "WatchFailed", &error)))
                    .await
                    .and(Err(Failure::Error(error)));
            }
        };

        let series = Series::read(run, &owner, &spec.series, "ops.crossplane.io/watchoperation").await?;
        let (mut due, mut taken, mut room) = (Vec::new(), Vec::new(), series.room());
        for watched in owed {
            if room == 0 {
                break;
            }
            let live = run.get(&watched).await?;
            let name = format!("{}-{}", owner.name(), fingerprint(&watched, live.as_deref(), &run.now()));
            let version = live.as_ref().map_or(DELETED, |live| live.resource_version());
            room -= usize::from(!series.names().contains(&name));
            due.push(about(series.operation(&name), &watched, version));
            taken.push((watched, name));
        }
        let (unmade, started) = series.start(run, due).await;
        let done: HashSet<Id> = taken.into_iter().filter(|(_, name)| !unmade.contains(name)).map(|it| it.0).collect();
        self.settle(&id, |watched| done.contains(watched));
        let plan =
            series.report(Condition::new(WATCHING, Status::True, "WatchActive"), &started, &run.now(), |owner| {
                owner.set_or_remove(&["status", "watchingResources"], Some(count).filter(|count| *count > 0));
            });
        execute(run, &plan).await.and(started)
    }
}

impl WatchOperations {
    /// Enters the objects' versions in the ledger. Returns how many there are, and those that are owed an Operation.
    async fn observe(&self, run: &Run, owner: &Object, watch: &Watch) -> Result<(usize, Vec<Id>), ReadError> {
        let kind = Kind::new(&watch.api_version, &watch.kind);
        let has_namespaces = run.is_namespaced(&kind).await? != Some(false);
        let namespace = watch.namespace.clone().filter(|namespace| has_namespaces && !namespace.is_empty());
        let selector = Selector { kind, namespace, labels: watch.match_labels.clone() };
        let listed = run.list_as::<Listed>(&selector).await?.into_iter().map(|Listed { metadata }| {
            (selector.kind.in_namespace(metadata.namespace.as_deref(), &metadata.name), metadata.resource_version)
        });
        let versions: BTreeMap<Id, String> = listed.collect();

        let mut ledgers = self.ledgers.lock();
        let earlier = ledgers.remove(&owner.id()).filter(|ledger| ledger.uid == owner.uid());
        let is_same_choice = earlier.as_ref().is_some_and(|ledger| ledger.selector == selector);
        let (before, mut owed) = earlier.map(|ledger| (ledger.versions, ledger.owed)).unwrap_or_default();
        let changed = versions.iter().filter(|(id, version)| before.get(*id) != Some(*version)).map(|(id, _)| id);
        // An object that a new selector leaves out has not changed.
        let gone = before.keys().filter(|id| is_same_choice && !versions.contains_key(*id));
        owed.retain(|id| is_same_choice || versions.contains_key(id));
        let waiting: HashSet<Id> = owed.iter().cloned().collect();
        owed.extend(changed.chain(gone).filter(|id| !waiting.contains(*id)).cloned());
        let found = (versions.len(), owed.clone());
        ledgers.insert(owner.id(), Ledger { uid: owner.uid().to_owned(), selector, versions, owed });
        Ok(found)
    }

    fn settle(&self, owner: &Id, is_done: impl Fn(&Id) -> bool) {
        if let Some(ledger) = self.ledgers.lock().get_mut(owner) {
            ledger.owed.retain(|watched| !is_done(watched));
        }
    }
}

/// Crossplane's end of an Operation's name, so that after a takeover the Operations that exist are recognised.
fn fingerprint(id: &Id, live: Option<&Object>, now: &str) -> String {
    let Id { kind, namespace, name } = id;
    let r#type = format!("{}/{}, Kind={}", kind.group(), kind.version(), kind.name());
    let mut parts = vec![&*r#type, namespace.as_deref().unwrap_or_default(), name];
    match live {
        Some(live) => {
            parts.extend([live.uid(), live.resource_version()]);
            parts.extend(live.text(&["metadata", "deletionTimestamp"]));
        }
        None => parts.extend(["", DELETED, now]),
    }
    format!("{:.7}", hex::encode(Sha256::digest(parts.join("/"))))
}

/// `operation`, with the `watched` object in its annotations and among each step's requirements.
fn about(mut operation: Object, watched: &Id, version: &str) -> Object {
    let (kind, name, namespace) = (&watched.kind, &*watched.name, watched.namespace.as_deref());
    let mut requirement =
        json!({"requirementName": WATCHED, "apiVersion": kind.api_version(), "kind": kind.name(), "name": name});
    let fields =
        [("apiversion", kind.api_version()), ("kind", kind.name()), ("name", name), ("resourceversion", version)];
    for (field, value) in fields.into_iter().chain(namespace.map(|namespace| ("namespace", namespace))) {
        operation.set(&["metadata", "annotations", &format!("{WATCHED}-{field}")], value);
    }
    if let Some((fields, namespace)) = requirement.as_object_mut().zip(namespace) {
        fields.insert("namespace".to_owned(), namespace.into());
    }
    let required = ["requirements", "requiredResources"];
    let steps =
        operation.items(&["spec", "pipeline"]).iter().cloned().filter_map(Object::from_value).map(|mut step| {
            step.set(&required, [step.items(&required), std::slice::from_ref(&requirement)].concat());
            Value::from(step)
        });
    let steps: Vec<Value> = steps.collect();
    operation.set(&["spec", "pipeline"], steps);
    operation
}
