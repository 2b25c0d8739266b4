//! Takes secret values out of a trace.
//!
//! Invariant: secret values appear in no format. They are gone before a trace is handed out, so no printer has any.

use std::collections::HashSet;

use flatplane_object::{Kind, Map, Object};
use flatplane_plan::Redactor;
use serde_json::Value;

use super::{Found, Node, Trace};

const MASK: &str = "<redacted>";
/// Holds the whole manifest once more, as text.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Masks the values of each Secret, even one that is a manifest inside another object, and then each copy of them.
pub(super) fn mask(trace: &mut Trace) {
    let mut redactor = Redactor::default();
    change_objects(&mut trace.roots, &mut |_, value| _ = mask_secrets(value, &mut redactor));
    // A value such as a user name may be what an object is called, and names are printed in any case.
    let names = trace.nodes().flat_map(|node| [Some(&node.id.name), node.id.namespace.as_ref()]).flatten();
    let names: HashSet<&str> = names.map(|name| &**name).collect();
    redactor.reveal(|value| names.contains(value));
    change_objects(&mut trace.roots, &mut |identity, value| {
        redact(value, &redactor);
        for pointer in ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"] {
            if let Some((field, own)) = value.pointer_mut(pointer).zip(identity.as_value().pointer(pointer)) {
                field.clone_from(own);
            }
        }
    });
}

/// Calls `change` with each object's type and name, and its fields.
fn change_objects(nodes: &mut [Node], change: &mut impl FnMut(&Object, &mut Value)) {
    for node in nodes {
        if let Found::Object(object) = &mut node.found {
            let mut value = Value::from(std::mem::take(object));
            change(&Object::new(&node.id), &mut value);
            *object = Object::from_value(value).unwrap_or_default();
        }
        change_objects(&mut node.children, change);
    }
}

/// Returns whether `value` is a Secret, or has one in it.
fn mask_secrets(value: &mut Value, redactor: &mut Redactor) -> bool {
    let count = match value {
        Value::Array(items) => items.iter_mut().map(|item| usize::from(mask_secrets(item, redactor))).sum(),
        Value::Object(fields) => {
            let inside: usize = fields.values_mut().map(|field| usize::from(mask_secrets(field, redactor))).sum();
            inside + usize::from(mask_secret(fields, redactor))
        }
        _ => 0,
    };
    let annotations = value.pointer_mut("/metadata/annotations").filter(|_| count > 0);
    if let Some(manifest) = annotations.and_then(|annotations| annotations.get_mut(LAST_APPLIED)) {
        *manifest = MASK.into();
    }
    count > 0
}

fn mask_secret(fields: &mut Map, redactor: &mut Redactor) -> bool {
    let text = |field| fields.get(field).and_then(Value::as_str).unwrap_or_default();
    if Kind::new(text("apiVersion"), text("kind")) != Kind::secret() {
        return false;
    }
    redactor.hide_secret(&fields.clone().into());
    for (_, data) in fields.iter_mut().filter(|(field, _)| matches!(field.as_str(), "data" | "stringData")) {
        match data {
            Value::Object(entries) => entries.values_mut().for_each(|entry| *entry = MASK.into()),
            other => *other = MASK.into(),
        }
    }
    true
}

fn redact(value: &mut Value, redactor: &Redactor) {
    match value {
        Value::String(text) => *text = redactor.replace(text, MASK),
        Value::Array(items) => items.iter_mut().for_each(|item| redact(item, redactor)),
        Value::Object(fields) => fields.values_mut().for_each(|field| redact(field, redactor)),
        _ => {}
    }
}
