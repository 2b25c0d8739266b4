//! A function's own objects, and its status.

use flatplane_api::serverless::{function, runtime};
use flatplane_object::{Kind, Object, object};
use serde_json::json;

use super::site::*;
use crate::{harness::*, resting::writes};

fn sources(site: &Site) -> Vec<String> {
    let maps = site.list(&Kind::new("v1", "ConfigMap"), Some(&site.name), "labelSelector=function=f");
    maps.iter().map(|map| map.name().to_owned()).collect()
}

#[test]
fn it_is_off_unless_asked_for() {
    let world = World::new("no-source");
    assert_eq!(world.get(&Kind::crd().named("functions.kubeless.io")), None);
}

#[test]
fn an_old_source_stays_until_its_pods_are_gone() {
    let site = site("versions");
    let function = site.deploy(json!({}));
    site.condition(&function, "Ready", false, "waiting for its Pods");
    site.roll_out();
    site.condition(&function, "Ready", true, "");
    let first = sources(&site);

    site.deploy(json!({"function": "def h(e, c): return 2"}));
    site.condition(&function, "Ready", false, "");
    assert_eq!(sources(&site).len(), 2);
    site.roll_out();
    until(|| sources(&site), |left| left.len() == 1 && *left != first);

    // A spec that cannot be used leaves what runs alone.
    let running = site.exists(&site.deployment());
    site.apply(&site.source_function(json!({"runtime": "cobol"})));
    site.condition(&function, "Ready", false, "the Runtimes are [go");
    assert_eq!(site.exists(&site.deployment()), running);

    site.delete(&function);
    site.gone(&site.deployment());
    site.gone(&site.core("Service", "f"));
    until(|| sources(&site), Vec::is_empty);
}

#[test]
fn the_status_quotes_a_failing_pod_but_not_its_secrets() {
    let site = site("failing");
    site.put(&site.core("Secret", "index"), "stringData", json!({"token": "hush-token"}));
    let container = json!({"envFrom": [{"secretRef": {"name": "index"}}]});
    let function = site.deploy(json!({"deployment": {"spec": {"template": {"spec": {"containers": [container]}}}}}));
    let mut pod = Object::from_value(site.exists(&site.deployment()).as_value()["spec"]["template"].clone()).unwrap();
    let id = site.core("Pod", "f-1");
    pod.fields_mut().extend([("apiVersion".to_owned(), json!("v1")), ("kind".to_owned(), json!("Pod"))]);
    pod.set(&["metadata", "name"], "f-1");
    pod.set(&["metadata", "namespace"], "failing");
    site.apply(&pod);
    let died =
        json!({"terminated": {"exitCode": 1, "reason": "Error", "message": "no such package at hush-token@index"}});
    let status = json!({
        "name": "flatplane-prepare", "image": "i", "imageID": "", "ready": false, "restartCount": 1,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": died,
    });
    site.patch_status(&id, json!({"initContainerStatuses": [status]}));
    let ready = site.condition(&function, "Ready", false, "no such package at <redacted>@index");
    assert_eq!(ready.reason, "InstallFailed");
}

#[test]
fn nothing_is_taken_over_and_drift_is_undone() {
    let site = site("squatted");
    let theirs = site.put(&site.core("Service", "f"), "spec", json!({"ports": [{"port": 5432}]}));
    let function = site.apply(&site.source_function(json!({}))).id();
    site.condition(&function, "Ready", false, "Service squatted/f exists, and is not owned by Function squatted/f");
    assert_eq!((site.exists(&theirs.id()), site.get(&site.deployment())), (theirs.clone(), None));

    site.delete(&theirs.id());
    site.condition(&function, "Synced", true, "");
    site.patch(&site.deployment(), json!({"spec": {"template": {"spec": {"automountServiceAccountToken": true}}}}));
    site.wait_for(&site.deployment(), "/spec/template/spec/automountServiceAccountToken", false);

    // What the list says is not proof: an object that has been given away is not deleted.
    site.deploy(json!({"podDisruptionBudget": {}}));
    let budget = site.here("policy/v1", "PodDisruptionBudget", "f");
    let given = site.patch(&budget, json!({"metadata": {"ownerReferences": null}}));
    site.condition(&function, "Synced", false, "not owned");
    site.deploy(json!({}));
    site.assert_alive(&given);
}

/// What keeps an object that appears between our read and our apply from being taken over.
#[test]
fn an_apply_at_version_one_creates_but_changes_nothing() {
    let site = site("first-version");
    let mut map = Object::new(&site.map("a"));
    map.set(&["metadata", "resourceVersion"], "1");
    site.apply(&map);
    map.set(&["data", "a"], "b");
    assert_mentions(&site.try_apply(&map).unwrap_err().to_string(), &["has been modified"]);
}

#[test]
fn a_language_is_added_with_a_runtime_and_an_autoscaler_keeps_the_replicas() {
    let site = site("ruby");
    let scaled = |replicas| json!({"runtime": "ruby3.4", "deployment": {"spec": {"replicas": 3}}, "horizontalPodAutoscaler": {"spec": {"maxReplicas": replicas}}});
    let function = site.apply(&site.source_function(scaled(9))).id();
    site.condition(&function, "Synced", false, "ruby3.4");
    let mut ruby = Object::new(&runtime::kind().named("ruby"));
    ruby.set(&["spec"], json!({"aliases": ["ruby3*"], "image": "ruby", "suffix": ".rb", "command": ["ruby"]}));
    site.apply(&ruby);
    site.wait_for(&site.deployment(), "/spec/template/spec/containers/0/image", "ruby");

    site.patch(&site.deployment(), json!({"spec": {"replicas": 7}}));
    site.deploy(scaled(8));
    site.wait_for(&site.here("autoscaling/v2", "HorizontalPodAutoscaler", "f"), "/spec/maxReplicas", 8);
    assert_eq!(site.exists(&site.deployment()).as_value()["spec"]["replicas"], 7);
}

#[test]
fn a_restart_writes_nothing_and_keeps_an_operators_image() {
    let plane = Plane::start("serverless-restart");
    let start = || {
        let flags = ["--serverless", "--author-webhook-host=127.0.0.1"];
        let engine = plane.engine(&flags);
        engine.process.says(r#""controller":"serverless/bundle""#);
        engine
    };
    let (first, world) = (start(), World::bare((), &plane.kube, "resting"));
    let python = world.patch(&runtime::kind().named("python"), json!({"spec": {"image": "mirror.test/python"}})).id();
    let extra = object! {"apiVersion": "v1", "kind": "Secret", "stringData": {"a": "b"}};
    let spec = json!({"podDisruptionBudget": {}, "networkPolicy": {}, "extraResources": [extra]});
    let id = world.apply(&world.source_function(spec)).id();
    world.condition(&id, "Synced", true, "");
    first.stop();

    let before = writes(&world);
    let second = start();
    until(
        || second.process.output(),
        |log| log.lines().any(|it| it.contains("reconciled") && it.contains("Function resting/f")),
    );
    let mut changed = writes(&world);
    // The webhook is on a new port.
    changed.retain(|series, count| before.get(series) != Some(count) && !series.contains("mutatingwebhook"));
    changed.retain(|series, _| !series.contains(r#"dry_run="All""#));
    assert_eq!(changed, [].into());
    assert_eq!(world.exists(&python).text(&["spec", "image"]), Some("mirror.test/python"));

    // The webhook fails closed.
    second.stop();
    let mut late = world.source_function(json!({}));
    late.set(&["metadata", "name"], "late");
    assert_mentions(&world.refusal(&late), &["failed calling webhook"]);
    assert_eq!(world.list(&function::kind(), None, "").len(), 1);
}
