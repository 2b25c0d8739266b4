//! environment-configs and extra-resources.

use flatplane_builtins::{Builtin, Options, Version};
use serde_json::{Value, json};

use crate::{recorded, wire};

#[test]
fn environment_configs() {
    recorded::whole_responses(Builtin::EnvironmentConfigs, include_str!("environment-configs.jsonl"));
}

#[test]
fn extra_resources() {
    recorded::whole_responses(Builtin::ExtraResources, include_str!("extra-resources.jsonl"));
}

#[test]
fn ties_fall_as_they_do_in_go() {
    for case in recorded::cases(Builtin::ExtraResources, include_str!("ties.jsonl")) {
        let ranks = case.data["ranks"].as_array().unwrap().iter().enumerate();
        let items: Value = ranks.map(|(at, rank)| json!({"resource": {"at": at, "rank": rank}})).collect();
        let source = json!({"into": "all", "type": "Selector", "selector": {"sortByFieldPath": "rank"}});
        let request = json!({
            "input": {"spec": {"extraResources": [source]}},
            "requiredResources": {"all": {"items": items}},
        });
        let response = case.run(&Options::default(), &request, &Value::Null);
        let sorted = response["context"]["apiextensions.crossplane.io/extra-resources"]["all"].as_array().unwrap();
        assert_eq!(sorted.iter().map(|object| object["at"].clone()).collect::<Value>(), case.data["order"]);
    }
}

/// As the function's main branch has it.
#[test]
fn after_its_last_release_extra_resources_takes_a_key_and_lists_an_empty_match() {
    let source = json!({"into": "all", "type": "Selector", "selector": {}});
    let request = json!({
        "input": {"spec": {"context": {"key": "out"}, "extraResources": [source]}},
        "requiredResources": {"all": {}},
    });
    let response = wire::run_as(Builtin::ExtraResources, Version::NEXT, &Options::default(), &request);
    assert_eq!(response["context"], json!({"out": {"all": []}}));
    assert_fatal(Builtin::ExtraResources, Version(0, 3, 0), &request, "a later release added it");
}

/// A request with one EnvironmentConfig found for each `toFieldPath`.
fn placing(configs: &[(String, Value)]) -> Value {
    let sources = configs.iter().map(|(path, _)| json!({"ref": {"name": "base"}, "toFieldPath": path}));
    let found = configs.iter().enumerate().map(|(index, (_, data))| {
        (format!("environment-config-{index}"), json!({"items": [{"resource": {"data": data}}]}))
    });
    json!({
        "input": {"spec": {"environmentConfigs": sources.collect::<Value>()}},
        "requiredResources": found.collect::<Value>(),
    })
}

#[track_caller]
fn assert_fatal(builtin: Builtin, release: Version, request: &Value, part: &str) {
    let result = &wire::run_as(builtin, release, &Options::default(), request)["results"][0];
    assert!(result["severity"] == "SEVERITY_FATAL" && result["message"].as_str().unwrap().contains(part), "{result}");
}

#[test]
fn field_paths_merge_in_the_order_of_their_first_use() {
    let size = |configs: &[(String, Value)]| {
        let response = wire::run(Builtin::EnvironmentConfigs, &Options::default(), &placing(configs));
        response["context"]["apiextensions.crossplane.io/environment"]["db"]["size"].clone()
    };
    let (root, nested) = ((String::new(), json!({"db": {"size": 1}})), ("db".to_owned(), json!({"size": 2})));
    assert_eq!(size(&[root.clone(), nested.clone()]), 2);
    assert_eq!(size(&[nested.clone(), root.clone()]), 1);
    assert_eq!(size(&[root.clone(), nested, root]), 2);
}

#[test]
fn what_crashes_upstream_is_an_error_that_names_the_entry() {
    let labelled = |label| json!({"type": "Selector", "selector": {"matchLabels": [label]}});
    for (source, part) in [
        (json!({}), "ref is required"),
        (json!({"type": "Selector"}), "selector is required"),
        (labelled(json!({"key": "tier", "type": "Value"})), "Value cannot be nil"),
        (labelled(json!({"key": "tier"})), "ValueFromFieldPath cannot be nil"),
    ] {
        for (builtin, list) in
            [(Builtin::EnvironmentConfigs, "environmentConfigs"), (Builtin::ExtraResources, "extraResources")]
        {
            let request = json!({"input": {"spec": {list: [{"ref": {"name": "base"}}, source]}}});
            assert_fatal(builtin, builtin.releases().1, &request, part);
            assert_fatal(builtin, builtin.releases().1, &request, &format!("(in {list}[1])"));
        }
    }
}

#[test]
fn an_old_release_says_which_to_upgrade_to() {
    let request = placing(&[("db".to_owned(), json!({}))]);
    assert_fatal(Builtin::EnvironmentConfigs, Version(0, 6, 0), &request, "v0.7.0 added it");
    let request = json!({
        "input": {"spec": {"environmentConfigs": [{"ref": {"name": "base"}}]}},
        "extraResources": {"environment-config-0": {}},
    });
    assert_fatal(Builtin::EnvironmentConfigs, Version(0, 2, 0), &request, "does not serve; upgrade to v0.3.0");
    // It crashes where later releases report.
    assert_fatal(Builtin::EnvironmentConfigs, Version(0, 0, 6), &request, "\"base\" not found");
}

#[test]
fn a_short_input_cannot_take_much_memory() {
    let padded: Vec<_> = (0..50).map(|index| (format!("a{index}{}", "[1024]".repeat(99)), json!({}))).collect();
    assert_fatal(Builtin::EnvironmentConfigs, Version(0, 7, 1), &placing(&padded), "more than 128 MiB");
    let request = json!({
        "input": {"spec": {"extraResources": vec![json!({"into": "big", "ref": {"name": "big"}}); 200]}},
        "requiredResources": {"big": {"items": [{"resource": {"data": "x".repeat(1 << 20)}}]}},
    });
    assert_fatal(Builtin::ExtraResources, Version(0, 3, 0), &request, "more than 128 MiB");
}
