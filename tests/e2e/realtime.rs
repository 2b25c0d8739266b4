//! What wakes a composite. No pipeline here has a TTL unless it says so, so nothing but a watch can.

use flatplane_api::environment;
use flatplane_object::Object;
use serde_json::{Value, json};

use crate::harness::*;

/// Field faults 1 and 28, the halves about children.
#[test]
fn drift_is_repaired_and_a_deleted_child_is_recreated() {
    let world = World::scripted("drift", MIRROR);
    let app = world.mirror(json!({"a": config_map("a", json!({"kept": "1", "dropped": "2"}))}));
    let a = world.map("a");

    world.patch(&a, json!({"data": {"kept": "edited", "dropped": null, "theirs": "3"}}));
    let repaired = world.wait_for(&a, "/data", json!({"kept": "1", "dropped": "2", "theirs": "3"}));
    world.mirror(json!({"a": config_map("a", json!({"kept": "1"}))}));
    world.wait_for(&a, "/data", json!({"kept": "1", "theirs": "3"}));

    world.delete(&a);
    let recreated = world.wait(&a, |map| map.uid() != repaired.uid());
    assert_eq!(recreated.get(&["data"]), Some(&json!({"kept": "1"})));
    world.refers_to(&app, &["a"]);
}

#[test]
fn a_childs_status_reaches_its_composite() {
    let world = World::new("upwards");
    world.define("App", "Namespaced");
    world.define_plain("Disk");
    let resources = "
- name: disk
  base: {apiVersion: upwards.test/v1, kind: Disk, metadata: {name: disk}}
  patches:
  - {fromFieldPath: spec.size}
  - {type: ToCompositeFieldPath, fromFieldPath: status.device, toFieldPath: status.out.device}";
    world.compose("App", patch_and_transform(resources));
    let (app, disk) = (world.app(json!({"size": 10})), world.id("Disk", "disk"));
    world.wait_for(&disk, "/spec", json!({"size": 10, "tier": "basic"}));
    world.condition(&app, "Ready", false, "Unready resources: disk");

    for (ready, device) in [("True", "sda"), ("False", "sdb")] {
        world.patch_status(&disk, json!({"device": device, "conditions": [{"type": "Ready", "status": ready}]}));
        world.wait_for(&app, "/status/out/device", device);
        world.condition(&app, "Ready", ready == "True", "");
    }
}

/// Field fault 28.
#[test]
fn a_required_resource_wakes_exactly_those_that_require_it() {
    let script = r#"
team = xr["metadata"]["name"]
rsp.requirements.resources["env"].CopyFrom(
    fnv1.ResourceSelector(api_version="apiextensions.crossplane.io/v1beta1", kind="EnvironmentConfig", match_name="required-" + team))
rsp.requirements.resources["maps"].CopyFrom(
    fnv1.ResourceSelector(api_version="v1", kind="ConfigMap", namespace="required", match_labels=fnv1.MatchLabels(labels={"team": team})))
state[team] = state.get(team, 0) + 1
show(region=[r.resource["data"]["region"] for r in req.required_resources["env"].items],
     maps=[r.resource["metadata"]["name"] for r in req.required_resources["maps"].items])
if "ask" in xr["spec"]:
    show(**{xr["spec"]["ask"]: state["blue"]})
"#;
    let world = World::scripted("required", script);
    let [red, blue] = ["red", "blue"].map(|team| world.composite(&world.id("App", team), json!({})));
    for app in [&red, &blue] {
        world.wait_for(app, "/status/out", json!({"region": [], "maps": []}));
    }
    let calls_for_blue = |field: &str| {
        world.engine().wait_until_idle("required.test");
        world.composite(&red, json!({"ask": field}));
        world.wait(&red, |red| red.get(&["status", "out", field]).is_some()).get(&["status", "out", field]).cloned()
    };
    let before = calls_for_blue("before");

    let config = environment::kind().named("required-red");
    for region in ["north", "south"] {
        world.put(&config, "data", json!({"region": region}));
        world.wait_for(&red, "/status/out/region", json!([region]));
    }
    world.delete(&config);
    world.wait_for(&red, "/status/out/region", json!([]));
    world.put(&world.map("m"), "data", json!({}));
    for (team, maps) in [("red", json!(["m"])), ("green", json!([]))] {
        world.patch(&world.map("m"), json!({"metadata": {"labels": {"team": team}}}));
        world.wait_for(&red, "/status/out/maps", maps);
    }
    assert_eq!(calls_for_blue("after"), before);
}

/// Field fault 28: the response TTL still schedules a rerun.
#[test]
fn a_ttl_or_a_poll_annotation_reruns_the_pipeline() {
    let script = r#"
name = xr["metadata"]["name"]
if name == "ttl":
    rsp.meta.ttl.FromMilliseconds(50)
state[name] = state.get(name, 0) + 1
show(often=state[name] > 6)
"#;
    let world = World::scripted("timers", script);
    let [ttl, polled] = ["ttl", "polled"].map(|name| world.composite(&world.id("App", name), json!({})));
    world.patch(&polled, json!({"metadata": {"annotations": {"crossplane.io/poll-interval": "1s"}}}));
    for app in [ttl, polled] {
        world.wait_for(&app, "/status/out/often", true);
        world.delete(&app);
    }
}

#[test]
fn a_kind_can_arrive_late_and_go_again_and_is_watched_only_while_needed() {
    let world = World::scripted("late", MIRROR);
    let disk = json!({"apiVersion": "late.test/v1", "kind": "Disk", "metadata": {"name": "disk"}});
    let kept = || {
        let metrics = world.engine().metrics();
        let mut series = metrics.series("flatplane_store_objects");
        series.find(|(labels, _)| labels.contains("late.test/v1") && labels.contains("Disk")).map(|(_, count)| count)
    };
    let app = world.app(json!({"children": {"disk": disk, "map": config_map("map", json!({}))}}));
    world.unsynced(&app, "no kind Disk (late.test/v1)");
    world.exists(&world.map("map"));

    let crd = world.define_plain("Disk");
    world.ready(&app);
    world.apply(&Object::new(&world.id("Disk", "unrelated")));
    world.delete(&crd);
    world.unsynced(&app, "no kind Disk (late.test/v1)");
    world.gone(&crd);

    world.define_plain("Disk");
    world.ready(&app);
    world.apply(&Object::new(&world.id("Disk", "unrelated")));
    let first = world.exists(&world.id("Disk", "disk"));
    world.delete(&first.id());
    world.wait(&first.id(), |disk| disk.uid() != first.uid());
    until(kept, |count| *count == Some(1.0));

    world.delete(&app);
    until(kept, Option::is_none);
}

#[test]
fn a_child_is_followed_to_a_new_version_of_its_kind() {
    let world = World::scripted("versions", MIRROR);
    let crd = world.define_plain("Disk");
    let disk = |version: &str| json!({"disk": {"apiVersion": format!("versions.test/{version}"), "kind": "Disk"}});
    let app = world.mirror(disk("v1"));
    let before = world.exists(&references(&world.exists(&app)).next().unwrap());

    let v1 = world.exists(&crd).items(&["spec", "versions"])[0].clone();
    let mut versions = [v1.clone(), v1];
    (versions[0]["served"], versions[0]["storage"], versions[1]["name"]) = (json!(false), json!(false), json!("v2"));
    world.patch(&crd, json!({"spec": {"versions": versions}}));
    world.unsynced(&app, "it serves versions.test/v2");

    world.mirror(disk("v2"));
    let after: Vec<Object> = references(&world.exists(&app)).map(|id| world.exists(&id)).collect();
    assert_eq!(after.iter().map(|disk| (disk.uid(), disk.is_deleting())).collect::<Vec<_>>(), [(before.uid(), false)]);
}

#[test]
fn a_changed_schema_wakes_those_that_require_it() {
    let script = r#"
rsp.requirements.schemas["disk"].CopyFrom(fnv1.SchemaSelector(api_version="schemas.test/v1", kind="Disk"))
schema = resource.struct_to_dict(req.required_schemas["disk"].openapi_v3)
show(fields=sorted(schema.get("properties", {}).get("spec", {}).get("properties", {})))
"#;
    let world = World::scripted("schemas", script);
    let app = world.app(json!({}));
    world.wait_for(&app, "/status/out/fields", json!([]));
    let crd = world.define_plain("Disk");
    world.wait_for(&app, "/status/out/fields", json!(["size", "tier"]));

    let mut versions = Value::from(world.exists(&crd).items(&["spec", "versions"]));
    versions[0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["zone"] = json!({"type": "string"});
    world.patch(&crd, json!({"spec": {"versions": versions}}));
    world.wait_for(&app, "/status/out/fields", json!(["size", "tier", "zone"]));
}
