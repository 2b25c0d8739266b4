//! What OpenAPI leaves unsaid about the Go types of built-in kinds.
//!
//! A missing fact costs a dry run and a wrong one a missed write, so these cover only what is common in manifests.

use serde_json::{Value, json};

use super::schema::Storage;

/// A Go type's name from its group on, such as `core.v1.EnvVar`.
fn short(go_type: &str) -> &str {
    ["io.k8s.api.", "io.k8s.apimachinery.pkg.apis."]
        .iter()
        .find_map(|prefix| go_type.strip_prefix(prefix))
        .unwrap_or("")
}

/// How the server keeps a field.
pub(super) fn storage(go_type: &str, field: &str) -> Storage {
    match (short(go_type), field) {
        // Only the `finalize` subresource writes it.
        ("core.v1.NamespaceSpec", "finalizers") => Storage::Doubtful,
        ("apps.v1.DeploymentSpec", "minReadySeconds" | "paused")
        | ("apps.v1.DaemonSetSpec" | "apps.v1.StatefulSetSpec", "minReadySeconds")
        | ("core.v1.Container", "stdin" | "stdinOnce" | "tty" | "workingDir")
        | ("core.v1.ContainerPort", "hostIP" | "hostPort" | "name")
        | ("core.v1.EnvVar", "value")
        | ("core.v1.PodSpec", "hostIPC" | "hostNetwork" | "hostPID" | "priorityClassName")
        | ("core.v1.Probe", "initialDelaySeconds")
        | ("core.v1.ServiceSpec", "publishNotReadyAddresses")
        | ("core.v1.Toleration", "effect" | "key" | "operator" | "value")
        | ("core.v1.VolumeMount", "readOnly" | "subPath")
        | ("meta.v1.ObjectMeta", "generateName" | "name" | "namespace")
        | ("networking.v1.IngressRule", "host")
        | ("rbac.v1.RoleRef", "apiGroup")
        | ("rbac.v1.Subject", "apiGroup" | "namespace") => Storage::GoPlainField,
        _ => Storage::GoField,
    }
}

/// What the server fills in for a field that is left out, if it fills in anything. This matters only inside atomic
/// values: elsewhere an apply keeps what it does not mention.
pub(super) fn default(go_type: &str, field: &str) -> Option<Value> {
    Some(match (short(go_type), field) {
        ("admissionregistration.v1.RuleWithOperations", "scope") => json!("*"),
        ("core.v1.ObjectFieldSelector" | "core.v1.PersistentVolumeClaim", "apiVersion") => json!("v1"),
        ("core.v1.PersistentVolumeClaim", "kind") => json!("PersistentVolumeClaim"),
        ("core.v1.PersistentVolumeClaimSpec", "volumeMode") => json!("Filesystem"),
        ("core.v1.PersistentVolumeClaimStatus", "phase") => json!("Pending"),
        ("core.v1.ResourceFieldSelector", "divisor") => json!("0"),
        ("core.v1.ServiceAccountTokenProjection", "expirationSeconds") => json!(3600),
        ("networking.v1.NetworkPolicyPort", "protocol") => json!("TCP"),
        ("rbac.v1.RoleRef" | "rbac.v1.Subject", "apiGroup") => json!("rbac.authorization.k8s.io"),
        _ => return None,
    })
}
