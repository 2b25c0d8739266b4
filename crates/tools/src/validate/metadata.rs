//! What the API server asks of any resource's `metadata`, whatever its CRD says.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::problem::{Problem, Spot};
use crate::formats::{is_label, is_label_value, is_qualified_name, is_subdomain};

pub(super) static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let [text, number, flag] = ["string", "integer", "boolean"].map(|name| json!({"type": name}));
    let texts = json!({"type": "object", "additionalProperties": text});
    let list = |items: &Value| json!({"type": "array", "items": items});
    let owner = json!({"type": "object", "properties": {
        "apiVersion": text, "kind": text, "name": text, "uid": text, "controller": flag, "blockOwnerDeletion": flag,
    }});
    json!({"type": "object", "properties": {
        "name": text, "generateName": text, "namespace": text, "selfLink": text, "uid": text, "resourceVersion": text,
        "generation": number, "creationTimestamp": text, "deletionTimestamp": text, "deletionGracePeriodSeconds": number,
        "labels": texts, "annotations": texts, "finalizers": list(&text), "ownerReferences": list(&owner),
        "managedFields": list(&json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})),
    }})
});

/// Checks the names that are there. None is required, since a function's input and a rendered child may have none.
pub(super) fn check_names(resource: &Value, problems: &mut Vec<Problem>) {
    const NAME: &str = "must be at most 253 lowercase letters, digits, '-' and '.', with a letter or digit at each end";
    const NAMESPACE: &str = "must be at most 63 lowercase letters, digits and '-', with a letter or digit at each end";
    const WORD: &str = "must be at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end";
    let Some(metadata) = resource.get("metadata") else { return };
    let at = Spot::default().field("metadata");
    let mut require = |holds: bool, at: Spot, text: &str, why: &str| {
        problems.extend((!holds).then(|| at.invalid(&text.into(), why)));
    };
    let text = |field| metadata.get(field).and_then(Value::as_str).filter(|text| !text.is_empty());
    if let Some(name) = text("name") {
        require(is_subdomain(name), at.field("name"), name, NAME);
    }
    if let Some(namespace) = text("namespace") {
        require(is_label(namespace), at.field("namespace"), namespace, NAMESPACE);
    }
    let entries = |field| metadata.get(field).and_then(Value::as_object).into_iter().flatten();
    let bad_key = format!("a key, after any prefix and '/', {WORD}");
    for (key, value) in entries("labels") {
        let (at, value) = (at.field("labels").field(key), value.as_str().unwrap_or_default());
        require(is_qualified_name(key), at.clone(), key, &bad_key);
        require(is_label_value(value), at, value, WORD);
    }
    for (key, _) in entries("annotations") {
        require(is_qualified_name(&key.to_lowercase()), at.field("annotations").field(key), key, &bad_key);
    }
}
