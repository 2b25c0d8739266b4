//! The fields and columns that every composite resource has, by scope.
//!
//! They equal Crossplane's to the letter, descriptions included, so that taking over a cluster rewrites no CRD.

use flatplane_object::Map;
use serde_json::{Value, json};

use super::{Scope, UpdatePolicy};
use crate::crd::Column;

/// The properties that are added to `spec`.
pub(super) fn spec(scope: Scope, default_policy: Option<UpdatePolicy>) -> Map {
    let selector = json!({
        "type": "object",
        "required": ["matchLabels"],
        "properties": {"matchLabels": {"type": "object", "additionalProperties": {"type": "string"}}},
    });
    let mut policy = map([("type", json!("string")), ("enum", json!([UpdatePolicy::Automatic, UpdatePolicy::Manual]))]);
    policy.extend(default_policy.map(|default| ("default".into(), json!(default))));
    // A namespaced composite's children are in its own namespace.
    let optional: &[&str] = if scope == Scope::Namespaced { &["name"] } else { &["name", "namespace"] };
    let reference = strings(&["apiVersion", "kind"], optional);

    let mut fields = map([
        ("compositionRef", strings(&["name"], &[])),
        ("compositionSelector", selector.clone()),
        ("compositionRevisionRef", strings(&["name"], &[])),
        ("compositionRevisionSelector", selector),
        ("compositionUpdatePolicy", policy.into()),
        ("resourceRefs", json!({"type": "array", "x-kubernetes-list-type": "atomic", "items": reference})),
    ]);
    if scope == Scope::LegacyCluster {
        fields.extend(map([
            ("claimRef", strings(&["apiVersion", "kind", "namespace", "name"], &[])),
            ("writeConnectionSecretToRef", strings(&["name", "namespace"], &[])),
        ]));
        return fields;
    }
    let description = "Configures how Crossplane will reconcile this composite resource";
    map([("crossplane", json!({"type": "object", "description": description, "properties": fields}))])
}

/// The properties that are added to `status`.
pub(super) fn status(scope: Scope) -> Map {
    let time = json!({"type": "string", "format": "date-time"});
    let text = json!({"type": "string"});
    let conditions = json!({
        "type": "array",
        "description": "Conditions of the resource.",
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["type"],
        "items": {
            "type": "object",
            "required": ["lastTransitionTime", "reason", "status", "type"],
            "properties": {
                "lastTransitionTime": time,
                "message": text,
                "observedGeneration": {"type": "integer", "format": "int64"},
                "reason": text,
                "status": text,
                "type": text,
            },
        },
    });
    let mut fields = map([("conditions", conditions)]);
    if scope == Scope::LegacyCluster {
        fields.extend(map([
            ("connectionDetails", json!({"type": "object", "properties": {"lastPublishedTime": time}})),
            ("claimConditionTypes", json!({"type": "array", "x-kubernetes-list-type": "set", "items": text})),
        ]));
    }
    fields
}

/// The columns that follow the user's.
pub(super) fn columns(scope: Scope) -> [Column; 5] {
    let machinery = if scope == Scope::LegacyCluster { ".spec" } else { ".spec.crossplane" };
    [
        Column::condition("SYNCED", "Synced"),
        Column::condition("READY", "Ready"),
        Column::text("COMPOSITION", &format!("{machinery}.compositionRef.name")),
        Column::text("COMPOSITIONREVISION", &format!("{machinery}.compositionRevisionRef.name")).wide(),
        Column::age(),
    ]
}

/// The schema of an object whose fields are all strings.
fn strings(required: &[&str], optional: &[&str]) -> Value {
    let properties: Value = required.iter().chain(optional).map(|&name| (name, json!({"type": "string"}))).collect();
    json!({"type": "object", "required": required, "properties": properties})
}

fn map<const N: usize>(entries: [(&str, Value); N]) -> Map {
    entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}
