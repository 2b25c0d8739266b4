//! The fields and columns that every composite resource has, by scope, and those of every claim.
//!
//! They equal Crossplane's to the letter, descriptions included, so that taking over a cluster rewrites no CRD.

use flatplane_object::Map;
use serde::Serialize;
use serde_json::{Value, json};

use super::{DeletePolicy, Scope, UpdatePolicy};
use crate::crd::Column;

/// The properties that are added to `spec`.
pub(super) fn spec(scope: Scope, default_policy: Option<UpdatePolicy>) -> Map {
    // A namespaced composite's children are in its own namespace.
    let optional: &[&str] = if scope == Scope::Namespaced { &["name"] } else { &["name", "namespace"] };
    let reference = strings(&["apiVersion", "kind"], optional);

    let mut fields = selection(default_policy);
    fields.extend(map([(
        "resourceRefs",
        json!({"type": "array", "x-kubernetes-list-type": "atomic", "items": reference}),
    )]));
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

/// The properties that are added to a claim's `spec`.
pub(super) fn claim_spec(default_policy: Option<DeletePolicy>) -> Map {
    let mut fields = selection(None);
    fields.extend(map([
        ("compositeDeletePolicy", choice([DeletePolicy::Background, DeletePolicy::Foreground], default_policy)),
        ("resourceRef", strings(&["apiVersion", "kind", "name"], &[])),
        ("writeConnectionSecretToRef", strings(&["name"], &[])),
    ]));
    fields
}

/// The properties that choose a Composition and a revision.
fn selection(default_policy: Option<UpdatePolicy>) -> Map {
    let selector = json!({
        "type": "object",
        "required": ["matchLabels"],
        "properties": {"matchLabels": {"type": "object", "additionalProperties": {"type": "string"}}},
    });
    map([
        ("compositionRef", strings(&["name"], &[])),
        ("compositionSelector", selector.clone()),
        ("compositionRevisionRef", strings(&["name"], &[])),
        ("compositionRevisionSelector", selector),
        ("compositionUpdatePolicy", choice([UpdatePolicy::Automatic, UpdatePolicy::Manual], default_policy)),
    ])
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

/// The same for a claim.
pub(super) fn claim_columns() -> [Column; 4] {
    [
        Column::condition("SYNCED", "Synced"),
        Column::condition("READY", "Ready"),
        Column::text("CONNECTION-SECRET", ".spec.writeConnectionSecretToRef.name"),
        Column::age(),
    ]
}

/// The schema of a string that is one of `values`.
fn choice<T: Serialize>(values: [T; 2], default: Option<T>) -> Value {
    let mut schema = map([("type", json!("string")), ("enum", json!(values))]);
    schema.extend(default.map(|default| ("default".into(), json!(default))));
    schema.into()
}

/// The schema of an object whose fields are all strings.
fn strings(required: &[&str], optional: &[&str]) -> Value {
    let properties: Value = required.iter().chain(optional).map(|&name| (name, json!({"type": "string"}))).collect();
    json!({"type": "object", "required": required, "properties": properties})
}

fn map<const N: usize>(entries: [(&str, Value); N]) -> Map {
    entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}
