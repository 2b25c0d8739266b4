//! Health checks for the kinds of Kubernetes' own that have no Ready condition.

use flatplane_object::{Object, condition};
use serde_json::Value;

use crate::sdk::{self, numbers, status};

/// Whether its kind has a check, and it passes.
pub(super) fn is_healthy(object: &Object) -> bool {
    let replicas = || integer(object, "spec", "replicas").unwrap_or(1);
    let all_equal =
        |wanted, counts: &[&str]| counts.iter().all(|count| integer(object, "status", count) == Some(wanted));
    let has_address = || !object.items(&["status", "loadBalancer", "ingress"]).is_empty();
    let holds = |r#type| true_conditions(object).any(|found| found == r#type);
    let phase = object.text(&["status", "phase"]);

    match sdk::group_version_kind(object) {
        ("", "v1", "ConfigMap" | "Namespace" | "Secret" | "ServiceAccount") => true,
        ("", "v1", "Service") => object.text(&["spec", "type"]) != Some("LoadBalancer") || has_address(),
        ("", "v1", "PersistentVolumeClaim") => phase == Some("Bound"),
        ("", "v1", "Pod") => {
            let serves = object.text(&["spec", "restartPolicy"]) == Some("Always") && holds("Ready");
            phase == Some("Succeeded") || (phase == Some("Running") && serves)
        }
        ("networking.k8s.io", "v1", "Ingress") => has_address(),
        ("apps", "v1", "Deployment") => {
            all_equal(replicas(), &["updatedReplicas", "availableReplicas"]) && holds("Available")
        }
        ("apps", "v1", "StatefulSet") => {
            let revision = |which| object.get(&["status", which]).and_then(Value::as_str);
            all_equal(replicas(), &["readyReplicas", "currentReplicas"])
                && revision("currentRevision").is_some_and(|current| revision("updateRevision") == Some(current))
        }
        ("apps", "v1", "DaemonSet") => integer(object, "status", "desiredNumberScheduled")
            .is_some_and(|wanted| all_equal(wanted, &["numberReady", "updatedNumberScheduled", "numberAvailable"])),
        ("apps", "v1", "ReplicaSet") => {
            let count = |part, field| integer(object, part, field).unwrap_or(0);
            count("status", "observedGeneration") >= count("metadata", "generation")
                && count("status", "availableReplicas") >= replicas()
                && !holds("ReplicaFailure")
        }
        ("batch", "v1", "Job") => first_verdict(object, &["Complete"], &["Failed", "Suspended"]),
        ("batch", "v1", "CronJob") => cron_job_is_healthy(object),
        ("autoscaling", "v2", "HorizontalPodAutoscaler") => first_verdict(
            object,
            &["ScalingActive", "ScalingLimited"],
            &["FailedGetScale", "FailedUpdateScale", "FailedGetResourceMetric", "InvalidSelector"],
        ),
        _ => false,
    }
}

/// It is suspended, or its last run is under way or succeeded.
fn cron_job_is_healthy(object: &Object) -> bool {
    let time = |field| object.get(&["status", field]).and_then(status::time);
    let running = !object.items(&["status", "active"]).is_empty();
    object.get(&["spec", "suspend"]) == Some(&Value::Bool(true))
        || time("lastScheduleTime").is_some_and(|scheduled| running || time("lastSuccessfulTime") >= Some(scheduled))
}

/// Whether, of the true conditions of these types, the first is a good one.
fn first_verdict(object: &Object, good: &[&str], bad: &[&str]) -> bool {
    let first = true_conditions(object).find(|r#type| good.contains(r#type) || bad.contains(r#type));
    first.is_some_and(|r#type| good.contains(&r#type))
}

fn true_conditions(object: &Object) -> impl Iterator<Item = &str> {
    let conditions = object.items(condition::PATH).iter();
    conditions
        .filter(|entry| entry.get("status").is_some_and(|status| status == "True"))
        .filter_map(|entry| entry.get("type")?.as_str())
}

fn integer(object: &Object, part: &str, field: &str) -> Option<i64> {
    object.get(&[part, field])?.as_f64().map(numbers::truncate)
}
