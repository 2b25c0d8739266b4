//! patch-and-transform and auto-ready under a pin: the old releases' answers, and the one fault that is not reproduced.

use flatplane_builtins::{Builtin, Options, Version};
use serde_json::{Value, json};

use crate::{recorded::whole_responses, wire};

#[test]
fn patch_and_transform() {
    whole_responses(Builtin::PatchAndTransform, include_str!("patch-and-transform-releases.jsonl"));
}

#[test]
fn auto_ready() {
    whole_responses(Builtin::AutoReady, include_str!("auto-ready-releases.jsonl"));
}

#[test]
fn no_release_drops_an_existing_child_when_a_patch_fails() {
    let (oldest, newest) = Builtin::PatchAndTransform.releases();
    for release in [oldest, Version(0, 2, 1), Version(0, 3, 0), newest] {
        let run = |failing: Value| {
            let mut request = wire::one_patch(&json!("a"), &failing);
            request["input"]["resources"][0]["patches"] = json!([failing, {"fromFieldPath": "v"}]);
            request["observed"]["resources"] = json!({"db": {"resource": {"kind": "K"}}});
            let response = wire::run_as(Builtin::PatchAndTransform, release, &Options::default(), &request);
            let explains = response["results"].to_string().contains("would delete composed resource");
            assert_eq!(explains, release < Version(0, 3, 0), "{release} gave {response}");
            let severity = response["results"].as_array().unwrap().last().unwrap()["severity"].clone();
            (response["desired"]["resources"]["db"]["resource"].clone(), severity)
        };
        let missing = run(json!({"fromFieldPath": "gone", "policy": {"fromFieldPath": "Required"}}));
        assert_eq!(missing, (json!({"kind": "K", "v": "a"}), json!("SEVERITY_WARNING")), "{release}");
        let broken = run(json!({"fromFieldPath": "v", "transforms": [{"type": "map", "map": {"b": 1}}]}));
        assert_eq!(broken.1, "SEVERITY_FATAL", "{release}");
    }
}

#[test]
fn a_refusal_says_which_release_would_accept_it() {
    let join = json!({"type": "string", "string": {"type": "Join", "join": {"separator": ","}}});
    for (release, patch, part) in [
        (Version(0, 6, 0), json!({"fromFieldPath": "v", "transforms": [join]}), "v0.7.0 added it"),
        (Version(0, 3, 0), json!({"fromFieldPath": "v", "transforms": [join]}), "v0.7.0 added it"),
        (Version(0, 4, 0), json!({"fromFieldPath": "v", "policy": {"toFieldPath": "MergeObjects"}}), "v0.5.0 added it"),
    ] {
        let message = refusal(release, &wire::one_patch(&json!([]), &patch));
        assert!(message.contains(part), "{message}");
    }
}

#[test]
fn a_misspelling_suggests_what_was_meant() {
    let patch = |patch| json!({"patches": [patch]});
    let transform = |transform| patch(json!({"fromFieldPath": "v", "transforms": [transform]}));
    let combine = json!({"strategy": "string", "variables": [{"fromFieldPath": "v"}], "string": {"fmt": "%s"}});
    // A combining patch's policy and transforms are refused only when it runs.
    let combining = |field: &str, value| {
        patch(json!({"type": "CombineFromComposite", "combine": combine, "toFieldPath": "v", field: value}))
    };
    for (mut template, meant) in [
        (patch(json!({"fromFieldpath": "v"})), "fromFieldPath"),
        (patch(json!({"type": "FromCompositeField"})), "FromCompositeFieldPath"),
        (patch(json!({"fromFieldPath": "v", "policy": {"fromFieldPath": "required"}})), "Required"),
        (patch(json!({"fromFieldPath": "v", "policy": {"toFieldPath": "ForceMergeObject"}})), "ForceMergeObjects"),
        (transform(json!({"type": "String"})), "string"),
        (transform(json!({"type": "math", "math": {"type": "multiply"}})), "Multiply"),
        (transform(json!({"type": "string", "string": {"type": "Regex"}})), "Regexp"),
        (transform(json!({"type": "string", "string": {"type": "Convert", "convert": "ToJSON"}})), "ToJson"),
        (transform(json!({"type": "match", "match": {"patterns": [{"type": "regex"}]}})), "regexp"),
        (transform(json!({"type": "convert", "convert": {"toType": "float"}})), "float64"),
        (combining("policy", json!({"toFieldPath": "replace"})), "Replace"),
        (combining("transforms", json!([{"type": "convrt"}])), "convert"),
        (json!({"readinessChecks": [{"type": "NotEmpty"}]}), "NonEmpty"),
        (json!({"connectionDetails": [{"type": "FromConnectionSecret"}]}), "FromConnectionSecretKey"),
    ] {
        (template["name"], template["base"]) = (json!("db"), json!({"kind": "K"}));
        let mut request = wire::one_patch(&json!("a"), &Value::Null);
        request["input"]["resources"][0] = template;
        let message = refusal(Builtin::PatchAndTransform.releases().1, &request);
        assert!(message.contains(&format!("did you mean \"{meant}\"?")), "{message}");
    }
}

fn refusal(release: Version, request: &Value) -> String {
    let response = wire::run_as(Builtin::PatchAndTransform, release, &Options::default(), request);
    let last = response["results"].as_array().and_then(|results| results.last()).expect("a result");
    assert_eq!(last["severity"], "SEVERITY_FATAL", "{response}");
    last["message"].as_str().unwrap().to_owned()
}
