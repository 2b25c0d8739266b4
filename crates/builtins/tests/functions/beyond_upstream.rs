//! What the built-ins promise and the real functions do not: limits, clear errors, kept secrets and shared objects.

use std::sync::{Arc, LazyLock};

use flatplane_builtins::{Builtin, Options};
use serde_json::{Value, json};

use crate::wire::{self, one_child, one_patch};

static CEL: LazyLock<Options> = LazyLock::new(|| Options { cel_health_checks: true, ..crate::kcl::options() });

fn only_result(builtin: Builtin, request: &Value, severity: &str) -> String {
    let response = wire::run(builtin, &CEL, request);
    let [result] = response["results"].as_array().expect("a result").as_slice() else { panic!("several results") };
    assert_eq!(result["severity"], severity);
    result["message"].as_str().unwrap().to_owned()
}

#[track_caller]
fn assert_fatal(request: &Value, part: &str) -> String {
    let message = only_result(Builtin::PatchAndTransform, request, "SEVERITY_FATAL");
    assert!(message.contains(part), "{message}");
    message
}

fn string(settings: Value) -> Value {
    json!({"type": "string", "string": settings})
}

#[test]
fn a_patch_error_names_the_child_and_the_fields() {
    let patch =
        json!({"fromFieldPath": "v", "toFieldPath": "spec.size", "transforms": [{"type": "map", "map": {"a": 1}}]});
    let message = assert_fatal(&one_patch(&json!("b"), &patch), "composed resource \"db\"");
    assert!(message.ends_with("key b is not found in map (from v to spec.size)"), "{message}");
    assert_fatal(&one_patch(&json!(1), &json!({"fromField": "v"})), "resources[0].patches[0].fromField");
    assert_fatal(&one_patch(&json!(1), &json!({})), "(in composed resource \"db\")");
}

#[test]
fn no_error_quotes_a_secret() {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "data": {"key": "hunter2"}});
    let convert = |to, format| json!({"type": "convert", "convert": {"toType": to, "format": format}});
    let map = json!({"type": "map", "map": {"a": 1}});
    for transform in [map, convert("int", "none"), convert("bool", "none"), convert("object", "json")] {
        let direct = json!([{"type": "ToCompositeFieldPath", "fromFieldPath": "data.key", "transforms": [transform]}]);
        let relayed = json!([
            {"type": "ToEnvironmentFieldPath", "fromFieldPath": "data.key"},
            {"type": "FromEnvironmentFieldPath", "fromFieldPath": "data.key", "transforms": [transform]},
        ]);
        for patches in [direct, relayed] {
            let mut request = one_child(&secret, None);
            request["input"] = json!({"resources": [{"name": "db", "patches": patches}]});
            assert!(!assert_fatal(&request, "transform at index 0").contains("hunter2"));
        }
    }
    let request = one_child(&secret, Some("object.data[object.data.key] == 1"));
    assert!(!only_result(Builtin::AutoReady, &request, "SEVERITY_WARNING").contains("hunter2"));
}

#[test]
fn what_crashes_upstream_is_fatal() {
    let group = string(json!({"type": "Regexp", "regexp": {"match": "a", "group": -1}}));
    assert_fatal(&one_patch(&json!("a"), &json!({"fromFieldPath": "v", "transforms": [group]})), "group -1");

    let mut request = one_child(&json!({"kind": "K"}), None);
    request["input"] = json!({"resources": [{"name": "db", "readinessChecks": [{"type": "MatchCondition"}]}]});
    assert_fatal(&request, "matchCondition must be set");
}

#[test]
fn a_short_input_cannot_ask_for_much_memory() {
    let transformed = |value, transforms| one_patch(&value, &json!({"fromFieldPath": "v", "transforms": transforms}));
    let grow = string(json!({"type": "Replace", "replace": {"search": "a", "replace": "a".repeat(1000)}}));
    let pad = string(json!({"type": "Format", "fmt": "%999999v"}));
    assert_fatal(&transformed(json!("a"), vec![grow; 9]), "longer than 4 MiB");
    assert_fatal(&transformed(json!(vec![0; 10_000]), vec![pad.clone()]), "longer than 4 MiB");

    let nested = string(json!({"type": "Regexp", "regexp": {"match": "(".repeat(5000) + &")*".repeat(5000)}}));
    assert_fatal(&transformed(json!("a"), vec![nested]), "nested too deeply");
    let deep = json!({"fromFieldPath": "v", "toFieldPath": "[a]".repeat(50_000)});
    assert_fatal(&one_patch(&json!(1), &deep), "at most 100 are allowed");

    let mut request = one_patch(&json!(1), &Value::Null);
    request["input"]["resources"][0]["patches"] = json!([
        {"fromFieldPath": "v", "toFieldPath": "list[1024]"},
        {"fromFieldPath": "v", "toFieldPath": "list[*]", "transforms": [pad]},
    ]);
    assert_fatal(&request, "more than 128 MiB");
}

#[test]
fn a_cel_check_cannot_exhaust_the_memory_or_the_stack() {
    let doubling = format!("[object.kind]{}.size() > 0", ".map(a, a + a + a + a + a + a + a + a)".repeat(12));
    let cases = [
        (doubling, "too much work"),
        (format!("[1]{} == []", ".map(a, {a: a})".repeat(60)), "failed to eval"),
        (format!("{}true{}", "(".repeat(4000), ")".repeat(4000)), "failed to compile"),
        (format!("{}1{} == []", "[".repeat(4000), "]".repeat(4000)), "failed to compile"),
        (format!("1{} > 0", "+1".repeat(4997)), "failed to compile"),
        (format!("object{} == 1", ".a".repeat(4994)), "failed to compile"),
        (format!("1{} > 0", "+1".repeat(100_000)), "longer than"),
    ];
    for (expression, part) in cases {
        let request = one_child(&json!({"apiVersion": "v1", "kind": "K"}), Some(&expression));
        let message = only_result(Builtin::AutoReady, &request, "SEVERITY_WARNING");
        assert!(message.contains(part), "{message}");
    }
}

#[test]
fn inline_cel_checks_win_over_the_contexts() {
    let verdict = |inline, from| {
        let mut request = one_child(&json!({"apiVersion": "v1", "kind": "K"}), inline);
        request["context"] = json!({"example.org/env": {"checks": {"_v1_K": "false"}}});
        request["input"]["celHealthCheckCustomizationFrom"] = json!(from);
        wire::run(Builtin::AutoReady, &CEL, &request)["desired"]["resources"]["db"]["ready"].clone()
    };
    assert_eq!(verdict(None, "[example.org/env].checks"), "READY_FALSE");
    assert_eq!(verdict(Some("true"), "[example.org/env].checks"), "READY_TRUE");
    assert_eq!(verdict(Some("true"), "missing"), "READY_TRUE");
}

#[test]
fn children_that_pass_through_are_not_copied() {
    for builtin in Builtin::ALL {
        let mut request = one_patch(&json!(1), &json!({"fromFieldPath": "v"}));
        request["desired"] = json!({"resources": {"other": {"resource": {"kind": "K", "n": [1, 1.5]}}}});
        match builtin {
            Builtin::PatchAndTransform => {}
            Builtin::GoTemplating => request["input"] = json!({"source": "Inline", "inline": {"template": "# none"}}),
            Builtin::Kcl => request["input"] = json!({"spec": {"source": "items = []"}}),
            _ => request["input"] = json!({}),
        }
        let request = wire::read_request(&request);
        let response = wire::answer(builtin, &CEL, &request);
        assert_eq!((response.results.as_slice(), response.ttl), (&[][..], None));
        assert!(Arc::ptr_eq(&response.desired.resources["other"].object, &request.desired.resources["other"].object));
    }
}
