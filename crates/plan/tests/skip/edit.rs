//! Random edits to an object. Many are invalid, which the rule must not call unchanged either.

use fastrand::Rng;
use flatplane_object::Object;
use serde_json::{Value, json};

/// What says which object this is, or is the server's own.
const FIXED: &[&str] = &[
    "/apiVersion",
    "/kind",
    "/metadata/managedFields",
    "/metadata/name",
    "/metadata/namespace",
    "/metadata/resourceVersion",
    "/metadata/uid",
];

/// Strings that can stand in for one another, some of them the same to the server.
const ALTERNATIVES: &[&[&str]] = &[
    &["0.5", "500m", "5e-1", "1", "1000m", "250m"],
    &["1Gi", "1024Mi", "1073741824", "0.5Gi", "512Mi"],
    &["TCP", "UDP"],
    &["True", "False"],
    &["Prefix", "Exact"],
    &["User", "Group", "ServiceAccount"],
    &["YQ==", "Yg==", "YQ==\n"],
    &["2024-01-01T00:00:00Z", "2024-01-01T01:00:00+01:00", "2025-01-01T00:00:00Z"],
];

/// `object` with one edit. A field that it gains comes from one of `sources`.
pub(crate) fn edit(rng: &mut Rng, object: &Object, sources: &[&Object]) -> Object {
    let mut root = object.as_value().clone();
    if rng.u8(..4) == 0 {
        let source = rng.choice(sources).unwrap().as_value();
        graft(rng, &mut root, source);
    } else if let Some(pointer) = rng.choice(pointers(&root)) {
        alter(rng, &mut root, &pointer);
    }
    Object::from_value(root).unwrap()
}

/// The JSON pointer of every value that may be edited.
fn pointers(root: &Value) -> Vec<String> {
    let (mut found, mut pending) = (Vec::new(), vec![(String::new(), root)]);
    while let Some((pointer, value)) = pending.pop() {
        let fields = value.as_object().into_iter().flatten().map(|(key, value)| (key.replace('/', "~1"), value));
        let items = value.as_array().into_iter().flatten().enumerate().map(|(index, item)| (index.to_string(), item));
        let below = fields.chain(items).map(|(step, value)| (format!("{pointer}/{step}"), value));
        pending.extend(below.filter(|(pointer, _)| !FIXED.contains(&pointer.as_str())));
        if !["", "/metadata"].contains(&pointer.as_str()) {
            found.push(pointer);
        }
    }
    found
}

fn graft(rng: &mut Rng, root: &mut Value, source: &Value) {
    let mut candidates = pointers(source);
    candidates.retain(|pointer| root.pointer(pointer).is_none() && root.pointer(split(pointer).0).is_some());
    let Some(pointer) = rng.choice(candidates) else { return };
    let ((parent, key), value) = (split(&pointer), source.pointer(&pointer).unwrap().clone());
    match root.pointer_mut(parent).unwrap() {
        Value::Object(fields) => drop(fields.insert(key, value)),
        Value::Array(items) => items.insert(rng.usize(..=items.len()), value),
        _ => {}
    }
}

fn alter(rng: &mut Rng, root: &mut Value, pointer: &str) {
    let value = root.pointer_mut(pointer).unwrap();
    match rng.u8(..10) {
        0 => *value = Value::Null,
        1 | 2 => *value = zero(value),
        3..=5 => {
            let (parent, key) = split(pointer);
            match root.pointer_mut(parent).unwrap() {
                Value::Array(items) => drop(items.remove(key.parse().unwrap())),
                fields => drop(fields.as_object_mut().unwrap().remove(&key)),
            }
        }
        _ => change(rng, value),
    }
}

fn change(rng: &mut Rng, value: &mut Value) {
    match value {
        Value::Null => *value = rng.choice([json!({}), json!([]), json!(false), json!(""), json!(0)]).unwrap(),
        Value::Bool(flag) => *flag = !*flag,
        Value::Number(number) => {
            let number = number.as_f64().unwrap();
            *value = rng.choice([json!(number), json!(number as i64 + 1), json!(number.to_string())]).unwrap();
        }
        Value::String(text) => {
            let alternatives = ALTERNATIVES.iter().find(|alternatives| alternatives.contains(&text.as_str()));
            *text = alternatives.map_or_else(|| format!("{text}x"), |texts| rng.choice(*texts).unwrap().to_string());
        }
        Value::Array(items) if items.is_empty() => items.push("added".into()),
        Value::Array(items) if rng.u8(..4) == 0 => items.push(items[0].clone()),
        Value::Array(items) => items.rotate_left(1),
        Value::Object(fields) => drop(fields.insert("added".to_owned(), "YQ==".into())),
    }
}

fn zero(value: &Value) -> Value {
    match value {
        Value::Null => Value::Null,
        Value::Bool(_) => json!(false),
        Value::Number(_) => json!(0),
        Value::String(_) => json!(""),
        Value::Array(_) => json!([]),
        Value::Object(_) => json!({}),
    }
}

fn split(pointer: &str) -> (&str, String) {
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    (parent, key.replace("~1", "/"))
}
