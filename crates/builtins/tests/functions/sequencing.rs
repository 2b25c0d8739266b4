//! The sequencer.

use flatplane_builtins::{Builtin, Options, Version};
use serde_json::{Value, json};

use crate::{recorded, wire};

#[test]
fn whole_responses() {
    recorded::whole_responses(Builtin::Sequencer, include_str!("sequencer.jsonl"));
}

/// A request that has something of everything that a condition can read.
fn asking(condition: &Value) -> Value {
    let status = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    json!({
        "observed": {
            "composite": {"resource": {"spec": {"on": true, "s": "up", "n": 3, "z": null, "l": ["x"]}}},
            "resources": {"a": {"resource": {"status": status}, "connectionDetails": {"pw": "aHVudGVyMg=="}}},
        },
        "desired": {"resources": {"a": {"resource": {"kind": "A"}, "ready": "READY_TRUE"}, "b": {"resource": {"kind": "B"}}}},
        "context": {"flag": true, "example.org/k": {"env": "prod"}},
        "input": {"rules": [{"condition": condition}]},
    })
}

fn results(release: Version, request: &Value) -> Value {
    wire::run_as(Builtin::Sequencer, release, &Options::default(), request)["results"].take()
}

#[track_caller]
fn assert_fatal(release: Version, request: &Value, part: &str) {
    let results = results(release, request);
    let last = results.as_array().and_then(|results| results.last()).expect("a result");
    assert!(last["severity"] == "SEVERITY_FATAL" && last["message"].as_str().unwrap().contains(part), "{last}");
}

#[test]
fn conditions() {
    for case in recorded::cases(Builtin::Sequencer, include_str!("conditions.jsonl")) {
        let condition = &case.data["condition"];
        let result = &results(case.release, &asking(condition))[0];
        let message = result["message"].as_str().unwrap_or_default();
        assert!(!message.contains("hunter2") || condition.as_str().unwrap().contains("hunter2"), "{message}");
        match &case.data["gives"] {
            Value::Bool(true) => assert!(result.is_null(), "{result}"),
            Value::Bool(false) => assert!(message.ends_with("evaluated to false"), "{condition} gave {result}"),
            error => assert!(
                result["severity"] == "SEVERITY_FATAL" && message.contains(error.as_str().unwrap()),
                "{condition} gave {result}"
            ),
        }
    }
}

/// `count` children, `c0` and so on, that exist and are ready.
fn many(count: usize, padding: usize, input: Value) -> Value {
    let child = json!({"resource": {"kind": "K", "data": "x".repeat(padding)}, "ready": "READY_TRUE"});
    let state = json!({"resources": (0..count).map(|index| (format!("c{index}"), child.clone())).collect::<Value>()});
    json!({"observed": state, "desired": state, "input": input})
}

#[test]
fn a_condition_may_loop_over_a_large_state() {
    let condition = "desired.resources.all(k, k in observed.resources && observed.resources[k].resource.kind == 'K')";
    assert_eq!(results(Version::NEXT, &many(200, 10_000, json!({"rules": [{"condition": condition}]}))), Value::Null);
}

#[test]
fn a_short_input_cannot_take_much_memory_or_time() {
    let all_pairs = json!({"enableDeletionSequencing": true, "rules": [{"sequence": ["c.*", "c.*"]}]});
    assert_fatal(Version::NEXT, &many(1000, 0, all_pairs), "more than 128 MiB");
    let long = json!({"rules": vec![json!({"sequence": ["c0", "c.*"]}); 3000]});
    assert_fatal(Version::NEXT, &many(1000, 0, long), "comparisons");
}

#[test]
fn what_crashes_upstream_is_an_error() {
    let children = json!({"resources": {"a": {"resource": {}, "ready": "READY_TRUE"}, "b1": {"resource": {}}}});
    let input = json!({"resetCompositeReadiness": true, "rules": [{"sequence": ["b1", "a"]}]});
    assert_fatal(Version(0, 6, 0), &json!({"desired": children, "input": input}), "set the desired composite");

    let input = json!({"enableDeletionSequencing": true, "rules": [{"sequence": ["a", "b.*"]}]});
    let request = json!({"observed": {"resources": {"b1": {"resource": {}}}}, "desired": children, "input": input});
    assert_fatal(Version(0, 5, 0), &request, "marked ready but does not exist");
    assert_eq!(results(Version(0, 6, 0), &request), Value::Null);
}

#[test]
fn create_only_comes_after_the_newest_release() {
    let request = |create, delete| {
        let rule = json!({"sequence": ["c0", "c1"], "createOnly": create, "deleteOnly": delete});
        many(2, 0, json!({"enableDeletionSequencing": true, "rules": [rule]}))
    };
    for create_only in [true, false] {
        let response =
            wire::run_as(Builtin::Sequencer, Version::NEXT, &Options::default(), &request(create_only, false));
        assert_eq!(response["desired"]["resources"]["c1-c0-usage"].is_null(), create_only, "{response}");
    }
    assert_fatal(Version::NEXT, &request(true, true), "cannot have both");
    assert_fatal(Version(0, 6, 0), &request(true, false), "a later release added it");
}
