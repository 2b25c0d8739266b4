//! Whether a function serves its current spec; and if not, why, in the words of the Pod that fails.

use flatplane_object::{Condition, Kind, Object, Selector, condition::Status};
use flatplane_plan::{ReadError, Reader, Redactor};
use serde_json::Value;

use super::{
    deployment::{PREPARE, TEMPLATE_HASH, UNPACK},
    selector,
};
use crate::Problem;

/// How much of a container's last output is quoted.
const LAST_BYTES: usize = 1500;

fn count(deployment: &Object, path: &[&str]) -> i64 {
    deployment.get(path).and_then(Value::as_i64).unwrap_or_default()
}

pub(super) fn is_observed(deployment: &Object) -> bool {
    Some(count(deployment, &["status", "observedGeneration"])) >= deployment.generation()
}

/// Whether no Pod of an earlier template is left, but for those that are stopping.
pub(super) fn is_rolled_out(deployment: &Object) -> bool {
    is_observed(deployment)
        && count(deployment, &["status", "replicas"]) == count(deployment, &["status", "updatedReplicas"])
}

pub(super) fn not_ready(reason: &'static str, message: impl ToString) -> Condition {
    Problem::new(reason, message).not_ready()
}

/// Pods are read, and so watched, only while the function is not ready.
pub(super) async fn readiness(deployment: &Object, reader: &dyn Reader) -> Result<Condition, ReadError> {
    let is_serving = count(deployment, &["status", "availableReplicas"]) > 0;
    if is_rolled_out(deployment) && is_serving {
        return Ok(Condition::new("Ready", Status::True, "Available"));
    }
    if count(deployment, &["spec", "replicas"]) == 0 {
        return Ok(not_ready("ScaledToZero", "it has no replicas"));
    }
    let (kind, namespace) = (Kind::new("v1", "Pod"), deployment.namespace().map(str::to_owned));
    let pods = reader.list(&Selector { kind, namespace, labels: selector(deployment.name()) }).await?;
    let hash = deployment.text(&["spec", "template", "metadata", "annotations", TEMPLATE_HASH]);
    let mut current = pods.iter().filter(|pod| pod.annotation(TEMPLATE_HASH) == hash && !pod.is_deleting());
    let refused =
        deployment.condition("ReplicaFailure").filter(Condition::is_true).map(|it| ("PodRefused", it.message));
    let Some((reason, message)) = current.find_map(|pod| trouble(pod)).or(refused) else {
        return Ok(not_ready("RollingOut", "waiting for its Pods"));
    };
    let message = redactor(deployment, reader).await?.redact(&message);
    let tail = message.get(message.ceil_char_boundary(message.len().saturating_sub(LAST_BYTES))..).unwrap_or_default();
    let earlier = if is_serving { "\nAn earlier version still serves." } else { "" };
    Ok(not_ready(reason, format!("{}{earlier}", tail.trim())))
}

fn trouble(pod: &Object) -> Option<(&'static str, String)> {
    if let Some(unplaced) = pod.condition("PodScheduled").filter(|it| it.status == Status::False) {
        return Some(("Unschedulable", unplaced.message));
    }
    let statuses =
        pod.items(&["status", "initContainerStatuses"]).iter().chain(pod.items(&["status", "containerStatuses"]));
    statuses.filter_map(|status| Object::from_value(status.clone())).find_map(|status| {
        let name = status.text(&["name"]).unwrap_or_default();
        let exit = |state| status.get(&[state, "terminated", "exitCode"]).and_then(Value::as_i64);
        if status.get(&["ready"]) == Some(&Value::Bool(true)) || exit("state") == Some(0) {
            return None;
        }
        // The last failure stands while it is tried again, so that the condition does not come and go.
        if let Some((state, code)) = ["state", "lastState"].into_iter().find_map(|state| Some((state, exit(state)?))) {
            let reason = match name {
                UNPACK => "SourceUnavailable",
                PREPARE => "InstallFailed",
                _ => "Crashed",
            };
            let said = |field| status.text(&[state, "terminated", field]).unwrap_or_default();
            return Some((
                reason,
                format!("{}\n{name} exited with {code} ({}).", said("message").trim(), said("reason")),
            ));
        }
        match status.text(&["state", "waiting", "reason"])? {
            "PodInitializing" | "ContainerCreating" => None,
            "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" | "ErrImageNeverPull" => {
                Some(("ImageUnavailable", format!("cannot pull the image {}", status.text(&["image"])?)))
            }
            other => Some((
                "CannotStart",
                format!("{name}: {}", status.text(&["state", "waiting", "message"]).unwrap_or(other)),
            )),
        }
    })
}

/// Invariant: secret values appear in no condition. A failing program may print those of the Secrets that it has.
async fn redactor(deployment: &Object, reader: &dyn Reader) -> Result<Redactor, ReadError> {
    fn names<'a>(value: &'a Value, found: &mut Vec<&'a str>) {
        let pointers = ["/secretKeyRef/name", "/secretRef/name", "/secret/name", "/secret/secretName"];
        found.extend(pointers.iter().filter_map(|pointer| value.pointer(pointer)?.as_str()));
        let inner =
            value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|it| it.values()));
        inner.for_each(|inner| names(inner, found));
    }
    let (mut found, mut redactor) = (Vec::new(), Redactor::default());
    names(deployment.get(&["spec"]).unwrap_or(&Value::Null), &mut found);
    for name in found {
        let secret = reader.get(&Kind::secret().in_namespace(deployment.namespace(), name)).await?;
        secret.iter().for_each(|secret| redactor.hide_secret(secret));
    }
    Ok(redactor)
}
