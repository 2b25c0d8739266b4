//! Whether a Deployment's newest Pods really work.
//!
//! Crossplane sets no probe, and one of ours would restart the Pods of a cluster that is handed back. So a Deployment is
//! Available the moment that its container starts, which proves nothing.

use std::{
    io::ErrorKind,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use flatplane_engine::Run;
use flatplane_object::{Kind, Object, Selector, condition::Status};
use flatplane_plan::{ReadError, Reader};
use jiff::Timestamp;
use serde_json::Value;
use tokio::{net::TcpStream, time::timeout};

use super::manifests::{CONTAINER, grpc_port, is_named};

/// How long a container must have run. One with a bad flag or the wrong architecture has ended by then.
const SETTLE: Duration = Duration::from_secs(5);
/// The same for one that has crashed before, or a function whose port we cannot reach.
const SETTLE_IN_DOUBT: Duration = Duration::from_secs(30);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const TEMPLATE_HASH: &str = "pod-template-hash";
const HOPELESS: [&str; 5] =
    ["CrashLoopBackOff", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "CreateContainerConfigError"];

/// What is known of a new Pod, from worst to best. The text follows "its Pod".
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Proof {
    Failing(String),
    /// No node has its host ports free.
    Blocked,
    Pending(String),
    Proved,
}

impl Proof {
    pub(super) fn describe(&self) -> &str {
        match self {
            Self::Failing(why) | Self::Pending(why) => why,
            Self::Blocked => "waits for its ports on the host network",
            Self::Proved => "works",
        }
    }
}

/// Reads live and follows nothing: Pods are too many to watch, so whoever waits for them names a deadline.
pub(super) async fn of(run: &Run, deployment: &Object, is_function: bool) -> Result<Proof, ReadError> {
    let count = |path: &[&str]| deployment.get(path).and_then(Value::as_i64).unwrap_or_default();
    if count(&["spec", "replicas"]) == 0 {
        return Ok(Proof::Proved);
    }
    let selector = Selector {
        kind: Kind::new("v1", "Pod"),
        namespace: deployment.namespace().map(str::to_owned),
        labels: deployment.strings(&["spec", "selector", "matchLabels"]),
    };
    let pods = run.engine().once().list(&selector).await?;
    let not_started = Proof::Pending("has not started".to_owned());
    if pods.is_empty() {
        // Where there are no nodes, whoever stands in for them says Available only of a process that listens.
        // Kubernetes' own controller, known by Progressing, says it of no Pod at all if the strategy allows that.
        let runs = count(&["status", "availableReplicas"]) > 0 || deployment.condition("Progressing").is_none();
        return Ok(match deployment.condition("Available").filter(|_| is_observed(deployment)) {
            Some(available) if available.is_true() && runs => Proof::Proved,
            Some(available) if !available.is_true() && !available.message.is_empty() => {
                Proof::Pending(format!("is unavailable: {}", available.message))
            }
            _ => not_started,
        });
    }
    if !is_observed(deployment) || count(&["status", "updatedReplicas"]) == 0 {
        return Ok(not_started);
    }
    let mut proofs = Vec::new();
    for pod in newest(pods, deployment.name()) {
        proofs.push(match running_for(&pod, Timestamp::now()) {
            Ok(age) if is_function => run.wait_for(listens(&pod, grpc_port(deployment), age)).await,
            Ok(_) => Proof::Proved,
            Err(proof) => proof,
        });
    }
    // One working Pod is proof. Short of that, the worst news counts.
    Ok(if proofs.contains(&Proof::Proved) { Proof::Proved } else { proofs.into_iter().min().unwrap_or(not_started) })
}

/// The Pods of the latest template of the Deployment called `name`.
fn newest(mut pods: Vec<Arc<Object>>, name: &str) -> Vec<Arc<Object>> {
    pods.retain(|pod| {
        let replica_set = pod.label(TEMPLATE_HASH).map(|hash| format!("{name}-{hash}"));
        !pod.is_deleting() && pod.controller().is_none_or(|owner| Some(owner.name) == replica_set)
    });
    let latest = pods.iter().max_by_key(|pod| pod.text(&["metadata", "creationTimestamp"])).cloned();
    pods.retain(|pod| latest.as_ref().is_some_and(|latest| latest.label(TEMPLATE_HASH) == pod.label(TEMPLATE_HASH)));
    pods
}

/// How long the package's container has run, if that is long enough.
fn running_for(pod: &Object, now: Timestamp) -> Result<Duration, Proof> {
    if let Some(unscheduled) = pod.condition("PodScheduled").filter(|scheduled| scheduled.status == Status::False) {
        let is_blocked = unscheduled.message.contains("free ports");
        return Err(if is_blocked { Proof::Blocked } else { Proof::Pending("cannot be scheduled".to_owned()) });
    }
    // With a nodeName, it is the kubelet that refuses.
    if pod.text(&["status", "reason"]) == Some("NodePorts") {
        return Err(Proof::Blocked);
    }
    let statuses =
        || ["initContainerStatuses", "containerStatuses"].into_iter().flat_map(|of| pod.items(&["status", of]));
    for status in statuses() {
        let waiting = status.pointer("/state/waiting/reason").and_then(Value::as_str).unwrap_or_default();
        let has_crashed = status.pointer("/state/terminated/exitCode").is_some_and(|code| code != 0);
        let reason = if has_crashed && restarts(status) > 0 { "CrashLoopBackOff" } else { waiting };
        if HOPELESS.contains(&reason) {
            return Err(Proof::Failing(format!("is in {reason}")));
        }
    }
    let runtime = statuses().find(|status| is_named(status, CONTAINER));
    let age = runtime.and_then(|status| age(status.pointer("/state/running/startedAt")?.as_str()?, now));
    let needed = if runtime.map_or(0, restarts) == 0 { SETTLE } else { SETTLE_IN_DOUBT };
    match age {
        None => Err(Proof::Pending("has not started".to_owned())),
        Some(age) if age >= needed && pod.condition("Ready").is_some_and(|ready| ready.is_true()) => Ok(age),
        Some(_) => Err(Proof::Pending("is starting".to_owned())),
    }
}

fn restarts(status: &Value) -> u64 {
    status.get("restartCount").and_then(Value::as_u64).unwrap_or_default()
}

async fn listens(pod: &Object, port: u16, age: Duration) -> Proof {
    let answer = match pod.text(&["status", "podIP"]).and_then(|ip| ip.parse::<IpAddr>().ok()) {
        Some(ip) => timeout(CONNECT_TIMEOUT, TcpStream::connect(SocketAddr::new(ip, port))).await.ok(),
        None => None,
    };
    match answer {
        Some(Ok(_)) => Proof::Proved,
        Some(Err(error)) if error.kind() == ErrorKind::ConnectionRefused => {
            Proof::Pending(format!("does not listen on port {port}"))
        }
        _ if age >= SETTLE_IN_DOUBT => Proof::Proved,
        _ => Proof::Pending("is starting".to_owned()),
    }
}

/// How long before `now` the time `since` is.
pub(super) fn age(since: &str, now: Timestamp) -> Option<Duration> {
    Some(now.duration_since(since.parse().ok()?).try_into().unwrap_or_default())
}

/// How long `object`'s condition of this type has been as it is.
pub(super) fn unchanged_for(object: &Object, r#type: &str) -> Option<Duration> {
    age(object.transition_time(r#type)?, Timestamp::now())
}

pub(super) fn is_available(deployment: &Object) -> bool {
    deployment.condition("Available").is_some_and(|available| available.is_true())
}

/// Whether its status is about its present spec, as far as the status says.
fn is_observed(deployment: &Object) -> bool {
    let observed = deployment.get(&["status", "observedGeneration"]).and_then(Value::as_i64);
    observed.is_none() || observed >= deployment.generation()
}

/// Whether no Pod of an earlier template is left.
pub(super) fn is_rolled_out(deployment: &Object) -> bool {
    is_observed(deployment) && deployment.get(&["status", "replicas"]) == deployment.get(&["status", "updatedReplicas"])
}
