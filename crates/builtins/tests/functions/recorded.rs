//! Our cases, against the answers that the real functions gave.
//!
//! A recorded message is how ours must start. Where our wording differs, only the severity is recorded.

use flatplane_builtins::{Builtin, Options};
use serde_json::{Value, json};

use crate::wire;

#[test]
fn patch_and_transform() {
    whole_responses(Builtin::PatchAndTransform, include_str!("patch-and-transform.jsonl"));
}

#[test]
fn auto_ready() {
    whole_responses(Builtin::AutoReady, include_str!("auto-ready.jsonl"));
}

#[test]
fn transforms() {
    for case in cases(include_str!("transforms.jsonl")) {
        let request = wire::one_patch(&case["value"], &json!({"fromFieldPath": "v", "transforms": case["transforms"]}));
        let response = run(Builtin::PatchAndTransform, &Options::default(), &request, &case["results"]);
        assert_eq!(response.pointer("/desired/resources/db/resource/v"), case.get("output"), "{case}");
    }
}

#[test]
fn health_checks() {
    for case in cases(include_str!("health.jsonl")) {
        let request = wire::one_child(&case["object"], case["cel"].as_str());
        let response = run(Builtin::AutoReady, &Options { cel_health_checks: true }, &request, &case["results"]);
        assert_eq!(response["desired"]["resources"]["db"]["ready"], case["ready"], "{case}");
    }
}

fn whole_responses(builtin: Builtin, file: &str) {
    for mut case in cases(file) {
        let results = case["response"].as_object_mut().unwrap().remove("results").unwrap_or_default();
        assert_eq!(run(builtin, &Options::default(), &case["request"], &results), case["response"], "{}", case["name"]);
    }
}

fn cases(file: &str) -> Vec<Value> {
    let cases: Vec<_> = file.lines().filter(|line| !line.starts_with('#')).map(|line| line.parse().unwrap()).collect();
    assert!(!cases.is_empty());
    cases
}

/// Checks the results, and that it makes no difference how whole numbers are held. Returns the rest of the response.
fn run(builtin: Builtin, options: &Options, request: &Value, results: &Value) -> Value {
    let mut response = wire::run(builtin, options, request);
    assert_eq!(wire::run(builtin, options, &with_floats(request)), response, "{request}");

    let ours = response.as_object_mut().unwrap().remove("results").unwrap_or_default();
    let [ours, theirs] = [&ours, results].map(|results| results.as_array().cloned().unwrap_or_default());
    assert_eq!(ours.len(), theirs.len(), "{request} gave {ours:?}");
    for (ours, theirs) in ours.iter().zip(theirs) {
        assert_eq!(ours["severity"], theirs["severity"], "{request} gave {ours}");
        let start = theirs["message"].as_str().unwrap_or_default();
        assert!(ours["message"].as_str().unwrap().starts_with(start), "{request} gave {ours}, not {theirs}");
    }
    response
}

fn with_floats(value: &Value) -> Value {
    match value {
        Value::Number(number) => number.as_f64().into(),
        Value::Array(items) => items.iter().map(with_floats).collect(),
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), with_floats(value))).collect(),
        other => other.clone(),
    }
}
