//! Operations, and the CronOperations and WatchOperations that make them.

use std::sync::Arc;

use flatplane_api::operation;
use flatplane_object::{Id, Kind, Object};
use flatplane_test_support::python::PythonFunction;
use serde_json::{Value, json};

use crate::harness::*;

const RUNNING: &[&str] = &["status", "runningOperationRefs"];
/// Fails until the ConfigMap `gate` exists, and so keeps its Operation running.
const GATED: &str = r#"
rsp.requirements.resources["gate"].CopyFrom(fnv1.ResourceSelector(api_version="v1", kind="ConfigMap", match_name="gate", namespace=NS))
if "gate" in req.required_resources and not req.required_resources["gate"].items:
    response.fatal(rsp, "closed")
"#;

fn scene(name: &str) -> World {
    static PLANE: Common<(Arc<Plane>, Engine)> = Common::new(|| {
        let plane = Plane::start("operations");
        let engine = plane.engine(&["--enable-operations"]);
        (plane, engine)
    });
    World::on(&PLANE.get().0, name)
}

fn pipeline(world: &World, script: &str) -> Value {
    json!({"pipeline": [python("work", &format!("NS = {:?}\n{script}", world.name))], "retryLimit": 50})
}

/// Applies a CronOperation or a WatchOperation.
fn series(world: &World, kind: &Kind, mut spec: Value, script: &str) -> Id {
    spec["operationTemplate"] = json!({"spec": pipeline(world, script)});
    world.put(&kind.named(&world.name), "spec", spec).id()
}

fn operations(world: &World) -> Vec<Object> {
    let mut all = world.list(&operation::kind(), None, "");
    all.retain(|operation| operation.name().starts_with(&format!("{}-", world.name)));
    all
}

fn watching(world: &World, policy: &str, script: &str) -> Id {
    let watch =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "namespace": world.name, "matchLabels": {"watched": "yes"}});
    let spec = json!({"watch": watch, "concurrencyPolicy": policy, "successfulHistoryLimit": 20});
    series(world, &operation::watch_kind(), spec, script)
}

fn watched(world: &World, name: &str, value: &str) -> Object {
    let mut map = Object::new(&world.map(name));
    map.set(&["metadata", "labels", "watched"], "yes");
    map.set(&["data", "a"], value);
    world.apply(&map)
}

/// Waits for the Operation about this resourceVersion.
#[track_caller]
fn operation_for(world: &World, version: &str) -> Id {
    let key = "ops.crossplane.io/watched-resource-resourceversion";
    let find = || operations(world).iter().find(|it| it.annotation(key) == Some(version)).map(Object::id);
    until(find, Option::is_some).unwrap()
}

#[test]
fn an_operation_applies_what_it_desires_once_and_owns_none_of_it() {
    let world = scene("op-once");
    world.put(&world.map("there"), "data", json!({"theirs": "a"}));
    let script = r#"
for name in ["there", "new"]:
    resource.update(rsp.desired.resources[name], {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": NS, "name": name}, "data": {"ours": "b"}})
rsp.output.update({"observed": req.observed.HasField("composite")})
response.normal(rsp, "done")
"#;
    let id = world.put(&operation::kind().named("op-once"), "spec", pipeline(&world, script)).id();
    world.condition(&id, "Succeeded", true, "");
    world.event(&id, "Pipeline step \"work\": done");
    world.wait_for(&id, "/status/pipeline", json!([{"step": "work", "output": {"observed": false}}]));
    let reference = |name| json!({"apiVersion": "v1", "kind": "ConfigMap", "namespace": "op-once", "name": name});
    world.wait_for(&id, "/status/appliedResourceRefs", json!([reference("new"), reference("there")]));
    let there = world.wait_for(&world.map("there"), "/data", json!({"theirs": "a", "ours": "b"}));
    assert_eq!(there.get(&["metadata", "ownerReferences"]), None);

    world.delete(&world.map("new"));
    world.patch(&id, json!({"spec": {"retryLimit": 9}}));
    world.delete(&id);
    world.gone(&id);
    assert_eq!((world.get(&world.map("new")), world.exists(&there.id())), (None, there));
}

#[test]
fn an_operation_is_retried_up_to_its_limit() {
    let world = scene("op-retry");
    let start = |name: &str, mut spec: Value, limit: u32| {
        spec["retryLimit"] = limit.into();
        world.put(&operation::kind().named(name), "spec", spec).id()
    };
    let nameless = r#"resource.update(rsp.desired.resources["a"], {"apiVersion": "v1", "kind": "ConfigMap"})"#;
    let builtin = json!({"pipeline": [step("a", "auto-ready", Value::Null)]});
    for (name, spec, part) in [
        ("op-fatal", pipeline(&world, GATED), "returned a fatal result: closed"),
        ("op-nameless", pipeline(&world, nameless), "cannot apply desired resource \"a\""),
        ("op-absent", json!({"pipeline": [step("a", "absent", Value::Null)]}), "failed to invoke pipeline step \"a\""),
        ("op-incapable", builtin, "is missing required capabilities: operation"),
    ] {
        let id = start(name, spec, 2);
        assert_eq!(world.condition(&id, "Succeeded", false, "failure limit of 2 reached").reason, "PipelineError");
        assert_eq!(world.exists(&id).get(&["status", "failures"]), Some(&json!(2)));
        world.event(&id, part);
    }
    let patient = start("op-patient", pipeline(&world, GATED), 50);
    world.unsynced(&patient, "closed");
    world.put(&world.map("gate"), "data", json!({}));
    world.condition(&patient, "Succeeded", true, "");
}

#[test]
fn a_cron_operation_runs_on_its_schedule_and_keeps_a_history() {
    let world = scene("op-cron");
    let mut stranger = Object::new(&operation::kind().named("stranger"));
    stranger.set(&["metadata", "labels", "ops.crossplane.io/cronoperation"], "op-cron");
    stranger.set(&["spec"], pipeline(&world, ""));
    let stranger = world.apply(&stranger);

    let id =
        series(&world, &operation::cron_kind(), json!({"schedule": "61 * * * *", "successfulHistoryLimit": 1}), "");
    assert_eq!(world.condition(&id, "Scheduling", false, "\"61\" is not from 0 to 59").reason, "ScheduleInvalid");
    world.patch(&id, json!({"spec": {"schedule": "@every 1s"}}));
    world.gone(&until(|| operations(&world), |all| !all.is_empty())[0].id());
    world.patch(&id, json!({"metadata": {"annotations": {"crossplane.io/paused": "true"}}}));
    assert_eq!(world.condition(&id, "Scheduling", false, "").reason, "SchedulePaused");
    let status = world.exists(&id);
    assert!(["lastScheduleTime", "lastSuccessfulTime"].iter().all(|time| status.text(&["status", time]).is_some()));
    assert!(operations(&world).iter().all(|operation| operation.is_controlled_by(&status)));
    world.assert_alive(&stranger);
}

#[test]
fn a_cron_operation_goes_on_after_a_missed_deadline() {
    let world = scene("op-late");
    let id = series(&world, &operation::cron_kind(), json!({"schedule": "never", "startingDeadlineSeconds": 30}), "");
    world.condition(&id, "Scheduling", false, "");
    world.patch_status(&id, json!({"lastScheduleTime": "2020-01-01T00:00:00Z"}));
    world.patch(&id, json!({"spec": {"schedule": "@every 10s"}}));
    let first = until(|| operations(&world), |all| !all.is_empty()).remove(0);
    let time: i64 = first.name().rsplit('-').next().unwrap().parse().unwrap();
    let created: jiff::Timestamp = world.exists(&id).text(&["metadata", "creationTimestamp"]).unwrap().parse().unwrap();
    assert!(time >= created.as_second() - 30, "{}", first.name());
    world.delete(&id);
}

#[test]
fn a_watch_operation_runs_for_each_change_of_what_it_selects() {
    let world = scene("op-watch");
    let early = watched(&world, "early", "1");
    world.put(&world.map("other"), "data", json!({}));
    let script = r#"rsp.output.update({"saw": [item.resource["data"]["a"] for item in req.required_resources["ops.crossplane.io/watched-resource"].items]})"#;
    let id = watching(&world, "Allow", script);
    let saw = |version: &str, values: Value| {
        world.wait_for(&operation_for(&world, version), "/status/pipeline/0/output/saw", values)
    };
    saw(early.resource_version(), json!(["1"]));
    world.wait_for(&id, "/status/watchingResources", 1);
    saw(watched(&world, "early", "2").resource_version(), json!(["2"]));
    world.delete(&early.id());
    let last = saw("ops.crossplane.io/synthetic-deleted", json!([]));
    assert_eq!(last.annotation("ops.crossplane.io/watched-resource-name"), Some("early"));
    assert_eq!(operations(&world).len(), 3);
    world.delete(&id);
    until(|| operations(&world), Vec::is_empty);
}

#[test]
fn under_forbid_a_change_waits_for_the_running_operation() {
    let world = scene("op-forbid");
    let id = watching(&world, "Forbid", GATED);
    let first = operation_for(&world, watched(&world, "a", "1").resource_version());
    let second = watched(&world, "b", "1");
    let status = world.wait_for(&id, "/status/watchingResources", 2);
    assert_eq!((status.items(RUNNING), operations(&world).len()), (&[json!({"name": &*first.name})][..], 1));
    world.put(&world.map("gate"), "data", json!({}));
    world.condition(&operation_for(&world, second.resource_version()), "Succeeded", true, "");
}

#[test]
fn under_replace_a_change_ends_the_running_operation() {
    let world = scene("op-replace");
    let id = watching(&world, "Replace", GATED);
    let first = operation_for(&world, watched(&world, "a", "1").resource_version());
    let second = operation_for(&world, watched(&world, "a", "2").resource_version());
    world.gone(&first);
    world.wait_for(&id, "/status/runningOperationRefs", json!([{"name": &*second.name}]));
    world.delete(&id);
}

#[test]
fn a_watch_begins_when_its_kind_appears() {
    let world = scene("op-kind");
    let watch = json!({"apiVersion": "op-kind.test/v1", "kind": "Thing"});
    let id = series(&world, &operation::watch_kind(), json!({"watch": watch}), "");
    assert_eq!(world.condition(&id, "Watching", false, "cannot watch Thing").reason, "WatchFailed");
    world.define_plain("Thing");
    operation_for(&world, world.put(&world.id("Thing", "a"), "spec", json!({})).resource_version());
    world.condition(&id, "Watching", true, "");
}

#[test]
fn a_function_that_is_down_costs_no_attempt() {
    let world = scene("op-outage");
    let address = block_on(PythonFunction::start(&["--insecure"])).address().to_owned();
    let function = world.function("op-outage", "example.org/python:v1", insecure_endpoint(&address));
    world.condition(&function, "Healthy", false, "cannot reach");
    let mut spec = pipeline(&world, "");
    (spec["pipeline"][0]["functionRef"]["name"], spec["retryLimit"]) = (json!("op-outage"), json!(1));
    let id = world.put(&operation::kind().named("op-outage"), "spec", spec).id();
    world.wait_for(&id, "/status/conditions/0/reason", "PipelineRunning");
    let _function = block_on(PythonFunction::start(&["--insecure", "--address", &address]));
    world.condition(&id, "Succeeded", true, "");
}

#[test]
fn the_operations_of_an_earlier_owner_are_neither_repeated_nor_deleted() {
    let world = scene("op-orphan");
    let id = watching(&world, "Forbid", "");
    let first = operation_for(&world, watched(&world, "a", "1").resource_version());
    world.condition(&first, "Succeeded", true, "");
    world.patch(&first, json!({"metadata": {"ownerReferences": null}}));
    world.delete(&id);
    world.gone(&id);
    let first = world.exists(&first);
    let second = watched(&world, "b", "1");
    watching(&world, "Forbid", "");
    world.condition(&operation_for(&world, second.resource_version()), "Succeeded", true, "");
    world.condition(&id, "Synced", true, "");
    world.assert_alive(&first);
}

#[test]
fn a_cron_operation_has_no_synced_condition_before_its_first_time() {
    let world = scene("op-untried");
    let id = series(&world, &operation::cron_kind(), json!({"schedule": "@every 9000h"}), "");
    world.condition(&id, "Scheduling", true, "");
    assert_eq!(world.exists(&id).condition("Synced"), None);
}
