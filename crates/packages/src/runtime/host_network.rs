//! Replacing a Pod whose successor needs its ports on the host: stop it first, and bring it back on failure.
//!
//! Invariant: no flapping. A spec that has failed is not tried again until it changes. Each step leaves a [`Note`] on
//! the Deployment in the same write, so any run of any engine can go on from it.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use flatplane_object::{Object, Selector, object};
use flatplane_plan::{Action, Event, ReadError, Reader, Write};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    manifests::{CONTAINERS, TEMPLATE},
    patch,
    proof::{self, Proof},
};

const NOTE: &str = "flatplane.dev/handover";
const NOTE_PATH: &[&str] = &["metadata", "annotations", NOTE];
const REPLICAS: &[&str] = &["spec", "replicas"];
const REASON: &str = "HostNetwork";
/// How long nothing may serve before the old Pod is brought back.
const LONGEST_OUTAGE: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Note {
    /// Scaled to zero, for another revision's Pod.
    Stopped { replicas: Value, since: String },
    /// Its template has changed. With `since`, the old Pod may stop before the new one runs.
    Changing { previous: Value, since: Option<String> },
    /// The spec with this hash failed, and the Deployment is left as it then was put.
    Failed { spec: String, why: String },
}

impl Note {
    fn of(deployment: &Object) -> Option<Self> {
        serde_json::from_str(deployment.annotation(NOTE)?).ok()
    }

    fn put_on(&self, deployment: &mut Object) {
        deployment.set(NOTE_PATH, json!(self).to_string());
    }
}

/// What to do about one revision's Deployment.
#[derive(Default)]
pub(super) struct Step {
    /// In order.
    pub(super) writes: Vec<Write>,
    /// Why the desired spec is not what runs.
    pub(super) given_up: Option<String>,
}

/// Whether `live` is between two templates, so that its Pods must be looked at.
pub(super) fn is_changing(live: &Object) -> bool {
    matches!(Note::of(live), Some(Note::Changing { previous, .. }) if Some(&previous) != live.get(TEMPLATE))
}

/// Brings `live` to `desired`. `others` are the package's other Deployments, and `proof` is `None` where nothing is
/// being replaced.
pub(super) fn step(
    live: Option<&Arc<Object>>,
    mut desired: Object,
    others: &[Arc<Object>],
    proof: Option<&Proof>,
    now: Timestamp,
) -> Step {
    let Some(live) = live else { return Step { writes: Vec::from_iter(patch::write(None, desired)), given_up: None } };
    let spec = hex::encode(Sha256::digest(desired.get(&["spec"]).map(Value::to_string).unwrap_or_default()));
    let note = Note::of(live);
    if let Some(Note::Failed { why, .. }) = note.as_ref().filter(|note| note.is_failure_of(&spec)) {
        return Step { writes: others.iter().filter_map(restore).collect(), given_up: Some(why.clone()) };
    }
    let mut patch = patch::between(live, &desired).unwrap_or_default();
    let is_edited = patch.get(TEMPLATE).is_some();
    let failure = |since: &str| match proof? {
        Proof::Proved => None,
        // What the Pods say is about a template that is on its way out.
        _ if is_edited && proof::age(since, now)? < LONGEST_OUTAGE => None,
        Proof::Failing(why) => Some(why.clone()),
        other => (proof::age(since, now)? >= LONGEST_OUTAGE).then(|| other.describe().to_owned()),
    };
    let stopped_since = others.iter().find_map(|other| match Note::of(other)? {
        Note::Stopped { since, .. } => Some(since),
        _ => None,
    });
    if let Some(why) = stopped_since.and_then(|since| failure(&since)) {
        return give_up(live, object! {"spec": {"replicas": 0}}, spec, &why, others);
    }

    let is_blocked = proof == Some(&Proof::Blocked);
    let in_the_way = others.iter().filter(|other| is_blocked && !host_ports(other).is_disjoint(&host_ports(live)));
    let mut writes: Vec<Write> = in_the_way.filter_map(|other| stop(other, now)).collect();
    let is_settled = proof == Some(&Proof::Proved) && proof::is_rolled_out(live);
    let next = match note {
        Some(Note::Changing { previous, since }) if is_changing(live) && !is_settled => {
            if let Some(why) = since.as_deref().and_then(failure) {
                let mut restored = desired;
                restored.set(TEMPLATE, previous);
                let patch = patch::between(live, &restored).and_then(|patch| patch.get(TEMPLATE).cloned());
                return give_up(
                    live,
                    object! {"spec": {"template": patch.unwrap_or_else(|| json!({}))}},
                    spec,
                    &why,
                    &[],
                );
            }
            let since = since.or_else(|| (is_blocked && writes.is_empty()).then(|| now.to_string()));
            Some(Note::Changing { previous, since })
        }
        _ if is_edited && takes_ports(live) => {
            live.get(TEMPLATE).map(|previous| Note::Changing { previous: previous.clone(), since: None })
        }
        _ => None,
    };
    if let Some(next) = next {
        if matches!(next, Note::Changing { since: Some(_), .. }) {
            // Kubernetes then stops one old Pod before it has a new one.
            desired.set(&["spec", "strategy", "rollingUpdate", "maxUnavailable"], 1);
        }
        next.put_on(&mut desired);
        patch = patch::between(live, &desired).unwrap_or_default();
    }
    if patch != Object::default() {
        writes.push(Action::patch(live, patch).to(format!("apply {}", live.id())));
    }
    Step { writes, given_up: None }
}

impl Note {
    fn is_failure_of(&self, hash: &str) -> bool {
        matches!(self, Self::Failed { spec, .. } if spec == hash)
    }
}

/// The failure is noted first: were the engine to stop in between, it would not stop the old Pod once more.
fn give_up(live: &Arc<Object>, mut patch: Object, spec: String, why: &str, others: &[Arc<Object>]) -> Step {
    let why = format!(
        "the new Pod {why}, so the old one has its ports on the host network back; to try again, change the package or \
         its DeploymentRuntimeConfig, or remove the annotation {NOTE} from {}",
        live.id()
    );
    Note::Failed { spec, why: why.clone() }.put_on(&mut patch);
    let undo = Action::patch(live, patch).to(format!("stop the new Pod of {}", live.id()));
    let writes = [undo.announcing(Event::warning(REASON, &why))].into_iter().chain(others.iter().filter_map(restore));
    Step { writes: writes.collect(), given_up: Some(why) }
}

fn stop(deployment: &Arc<Object>, now: Timestamp) -> Option<Write> {
    let replicas = deployment.get(REPLICAS).filter(|replicas| **replicas != 0)?.clone();
    let (mut patch, id) = (object! {"spec": {"replicas": 0}}, deployment.id());
    Note::Stopped { replicas, since: now.to_string() }.put_on(&mut patch);
    let told = Event::normal(REASON, format!("Stopped {id}, whose ports on the host network the new Pod needs"));
    Some(Action::patch(deployment, patch).to(format!("stop {id}")).announcing(told))
}

/// Undoes [`stop`].
pub(super) fn restore(deployment: &Arc<Object>) -> Option<Write> {
    let Note::Stopped { replicas, .. } = Note::of(deployment)? else { return None };
    let patch = object! {"metadata": {"annotations": {NOTE: null}}, "spec": {"replicas": replicas}};
    Some(Action::patch(deployment, patch).to(format!("restore {}", deployment.id())))
}

/// A warning for each port that `deployment` and the Deployment of another package both take on the host.
///
/// Only a revision that takes a port follows its neighbours, and so hears of one that comes later.
pub(super) async fn clashes(reader: &impl Reader, deployment: &Object) -> Result<Vec<Event>, ReadError> {
    if !takes_ports(deployment) {
        return Ok(Vec::new());
    }
    let (ours, ports) = (package_of(deployment).unwrap_or_default(), host_ports(deployment));
    let neighbours =
        Selector { namespace: deployment.namespace().map(str::to_owned), ..Selector::all(deployment.kind()) };
    let neighbours = reader.list(&neighbours).await?;
    let clashes = neighbours.iter().filter_map(|stranger| {
        let shared: Vec<String> = host_ports(stranger).intersection(&ports).map(|(port, _)| port.to_string()).collect();
        let message = format!(
            "{ours} and {} both ask for port {} on the host network, so they cannot run on one node; move it for one \
             of them in its DeploymentRuntimeConfig",
            package_of(stranger).filter(|theirs| *theirs != ours)?,
            shared.join(" and port ")
        );
        (!shared.is_empty()).then(|| Event::warning("HostPortConflict", message))
    });
    Ok(clashes.collect())
}

pub(super) fn takes_ports(deployment: &Object) -> bool {
    !host_ports(deployment).is_empty()
}

fn package_of(deployment: &Object) -> Option<String> {
    [("Provider", "pkg.crossplane.io/provider"), ("Function", "pkg.crossplane.io/function")].into_iter().find_map(
        |(kind, label)| Some(format!("{kind} {}", deployment.text(&["spec", "selector", "matchLabels", label])?)),
    )
}

/// Each number with its protocol.
fn host_ports(deployment: &Object) -> BTreeSet<(u64, &str)> {
    let shares_network = deployment.get(&["spec", "template", "spec", "hostNetwork"]) == Some(&Value::Bool(true));
    let ports =
        deployment.items(CONTAINERS).iter().filter_map(|container| container.get("ports")?.as_array()).flatten();
    let taken = ports.filter_map(|port| {
        let number = port.get(if shares_network { "containerPort" } else { "hostPort" })?.as_u64()?;
        (number != 0).then(|| (number, port.get("protocol").and_then(Value::as_str).unwrap_or("TCP")))
    });
    taken.collect()
}
