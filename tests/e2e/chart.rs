//! The Helm chart: what it renders, and what runs from it.

mod helm;
mod node;
mod running;

use std::fs;

use flatplane_object::{Object, yaml};
use serde_json::Value;

use self::helm::{CHART, Helm, objects};
use crate::harness::*;

const EVERYTHING: &str = include_str!("chart/everything.yaml");

fn find<'a>(objects: &'a [Object], kind: &str, name: &str) -> Option<&'a Value> {
    objects.iter().find(|object| object.kind().name() == kind && object.name() == name).map(Object::as_value)
}

#[test]
fn it_passes_lint_and_renders_the_same_every_time() {
    let helm = Helm(&scratch("chart-lint"));
    for values in ["", EVERYTHING] {
        helm.with_values(&["lint", "--strict"], values).unwrap();
        assert_eq!(helm.template(values).unwrap(), helm.template(values).unwrap());
    }
    // Without a cluster a lookup finds nothing, so the comparison would not show it.
    for template in fs::read_dir(format!("{CHART}/templates")).unwrap() {
        assert!(!fs::read_to_string(template.unwrap().path()).unwrap().contains("lookup"));
    }
    let chart = yaml(&helm.run(&["show", "chart", CHART]).unwrap());
    assert_eq!(chart.text(&["appVersion"]), Some(env!("CARGO_PKG_VERSION")));
}

#[test]
fn values_have_their_effect_or_a_clear_error() {
    let helm = Helm(&scratch("chart-values"));
    for case in yaml::parse(include_str!("chart/templates.yaml")).unwrap().as_array().unwrap() {
        let result = helm.template(&case["values"].to_string());
        if let Some(parts) = case["error"].as_array() {
            assert_mentions(&result.unwrap_err(), &parts.iter().map(|part| part.as_str().unwrap()).collect::<Vec<_>>());
            continue;
        }
        let objects = result.unwrap();
        for (place, expected) in case["has"].as_object().unwrap() {
            let [kind, name, pointer] = place.split(' ').collect::<Vec<_>>().try_into().unwrap();
            let found = find(&objects, kind, name).and_then(|object| object.pointer(pointer));
            assert_eq!(found.unwrap_or(&Value::Null), expected, "{place} with {}", case["values"]);
        }
    }
}

#[test]
fn the_users_variables_win_and_the_cache_stays_within_its_volume() {
    let objects = Helm(&scratch("chart-variables")).template(EVERYTHING).unwrap();
    let pod = &find(&objects, "Deployment", "crossplane").unwrap()["spec"]["template"]["spec"];
    let (_, variables) = helm::command_of(pod, &pod["containers"][0]);
    for (name, expected) in [
        ("LEADER_ELECTION", "false"),
        ("some_number", "1000000"),
        ("WEBHOOK_SERVICE_PORT", "443"),
        ("CA_BUNDLE_PATH", "/certs/ca.pem"),
        ("FLATPLANE_CACHE_DIR", "/cache/downloads"),
        ("FLATPLANE_CACHE_SIZE", "2.5Mi"),
    ] {
        let values: Vec<_> = variables.iter().filter(|(known, _)| known == name).map(|(_, value)| value).collect();
        assert_eq!(values, [expected], "{name}");
    }
    assert_eq!(pod["containers"][0]["securityContext"]["seccompProfile"], Value::Null, "the Pod's profile holds");
}

#[test]
fn it_serves_as_a_subchart() {
    let dir = scratch("chart-parent");
    let parent = format!(
        "{{apiVersion: v2, name: parent, version: 1.0.0,
           dependencies: [{{name: flatplane, alias: xp, version: '*', repository: 'file://{CHART}'}}]}}"
    );
    fs::write(dir.join("Chart.yaml"), parent).unwrap();
    fs::write(dir.join("values.yaml"), "{global: {a: b}, xp: {enabled: true, image: {repository: a.test/b}}}").unwrap();
    Helm(&dir).run(&["dependency", "build", "--skip-refresh"]).unwrap();
    let objects = objects(&Helm(&dir).run(&["template", "release", "."]).unwrap());
    assert!(find(&objects, "Deployment", "xp").is_some());
}
