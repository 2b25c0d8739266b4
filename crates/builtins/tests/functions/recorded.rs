//! Our cases, against the answers that the real functions gave.
//!
//! A data file has one case a line, and `#` starts a comment line. Most have the shape that [`whole_responses`] reads.
//! Any case may have:
//!
//! - `release`: the tag, or a list of the tags, that gave the answer. Without it, the newest in the built-in's range.
//! - `warns`: a part of each warning that only the built-in gives, where it meets a known bug of that release.
//!
//! A recorded message is how ours must start. Where our wording differs, only the severity is recorded.

use flatplane_builtins::{Builtin, Options, Version};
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
    for case in cases(Builtin::PatchAndTransform, include_str!("transforms.jsonl")) {
        let patch = json!({"fromFieldPath": "v", "transforms": case.data["transforms"]});
        let response =
            case.run(&Options::default(), &wire::one_patch(&case.data["value"], &patch), &case.data["results"]);
        assert_eq!(response.pointer("/desired/resources/db/resource/v"), case.data.get("output"), "{}", case.data);
    }
}

#[test]
fn health_checks() {
    for case in cases(Builtin::AutoReady, include_str!("health.jsonl")) {
        let request = wire::one_child(&case.data["object"], case.data["cel"].as_str());
        let response =
            case.run(&Options { cel_health_checks: true, ..Options::default() }, &request, &case.data["results"]);
        let ready = &response["desired"]["resources"]["db"]["ready"];
        assert_eq!(*ready, case.data["ready"], "{} as {}", case.data, case.release);
    }
}

/// Checks cases that have a `name`, a `request`, and the `response` as [`wire::run_as`] writes it.
pub(crate) fn whole_responses(builtin: Builtin, file: &str) {
    whole_responses_with(&Options::default(), builtin, file);
}

/// The same for a built-in that needs options.
pub(crate) fn whole_responses_with(options: &Options, builtin: Builtin, file: &str) {
    for case in cases(builtin, file) {
        let mut expected = case.data["response"].clone();
        let results = expected.as_object_mut().unwrap().remove("results").unwrap_or_default();
        let response = case.run(options, &case.data["request"], &results);
        assert_eq!(response, expected, "{} as {}", case.data["name"], case.release);
    }
}

/// Each line of a data file, once for each release that it names.
pub(crate) fn cases(builtin: Builtin, file: &str) -> Vec<Case> {
    let (oldest, newest) = builtin.releases();
    let mut cases = Vec::new();
    for line in file.lines().filter(|line| !line.starts_with('#')) {
        let data: Value = line.parse().unwrap();
        let tags = data.get("release").map_or_else(|| vec![json!(newest.to_string())], one_or_many);
        for release in tags.iter().map(|tag| Version::parse(tag.as_str().unwrap()).unwrap()) {
            assert!((oldest..=newest).contains(&release), "{} does not reproduce {release}", builtin.name());
            cases.push(Case { builtin, release, data: data.clone() });
        }
    }
    assert!(!cases.is_empty());
    cases
}

/// A line of a data file, and a release that answered it.
pub(crate) struct Case {
    builtin: Builtin,
    pub(crate) release: Version,
    pub(crate) data: Value,
}

impl Case {
    /// Checks the results, and that it makes no difference how whole numbers are held. Returns the rest of the response.
    pub(crate) fn run(&self, options: &Options, request: &Value, results: &Value) -> Value {
        let asked = format!("{request} as {}", self.release);
        let mut response = wire::run_as(self.builtin, self.release, options, request);
        assert_eq!(wire::run_as(self.builtin, self.release, options, &with_floats(request)), response, "{asked}");

        let mut ours = one_or_many(&response.as_object_mut().unwrap().remove("results").unwrap_or_default());
        for part in one_or_many(&self.data["warns"]) {
            let found = ours.iter().position(|result| {
                result["severity"] == "SEVERITY_WARNING" && message(result).contains(part.as_str().unwrap())
            });
            ours.remove(found.unwrap_or_else(|| panic!("{asked} gave no warning with {part}, but {ours:?}")));
        }
        let theirs = one_or_many(results);
        assert_eq!(ours.len(), theirs.len(), "{asked} gave {ours:?}");
        for (ours, theirs) in ours.iter().zip(&theirs) {
            let same = ["severity", "reason", "target"].into_iter().all(|field| ours[field] == theirs[field]);
            assert!(same && message(ours).starts_with(message(theirs)), "{asked} gave {ours}, not {theirs}");
        }
        response
    }
}

fn message(result: &Value) -> &str {
    result["message"].as_str().unwrap_or_default()
}

fn one_or_many(value: &Value) -> Vec<Value> {
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.clone(),
        one => vec![one.clone()],
    }
}

fn with_floats(value: &Value) -> Value {
    match value {
        Value::Number(number) => number.as_f64().into(),
        Value::Array(items) => items.iter().map(with_floats).collect(),
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), with_floats(value))).collect(),
        other => other.clone(),
    }
}
