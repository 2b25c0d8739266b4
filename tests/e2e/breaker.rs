//! The circuit breaker.

use flatplane_object::{Condition, Id};
use serde_json::json;

use crate::{harness::*, resting::wait_for_a_renewal};

/// Has a Disk, shows its count, and is ready when it says so.
const FOLLOWS_DISK: &str = r#"
resource.update(rsp.desired.resources["disk"], {"apiVersion": xr["apiVersion"], "kind": "Disk", "metadata": {"name": "disk"}})
if "disk" in req.observed.resources:
    status = resource.struct_to_dict(req.observed.resources["disk"].resource).get("status", {})
    show(count=status.get("count", 0), word=xr["spec"].get("word", ""))
    if status.get("ready"):
        rsp.desired.resources["disk"].ready = fnv1.READY_TRUE
"#;

fn flap(world: &World, app: &Id) -> Condition {
    let disk = world.exists(&world.id("Disk", "disk")).id();
    let mut count = 0;
    until(
        || {
            count += 1;
            world.patch_status(&disk, json!({"count": count}));
            world.exists(app).conditions().any(|condition| condition.reason == "WatchCircuitOpen")
        },
        |is_open| *is_open,
    );
    world.condition(app, "Responsive", false, "")
}

/// Field faults 2 and 3.
#[test]
fn an_open_circuit_names_its_cause_loses_no_event_and_clears() {
    let plane = Plane::start("breaker");
    let flags = ["--circuit-breaker-burst=4", "--circuit-breaker-refill-rate=0.01"];
    let engine = plane.engine(&[&flags[..], &["--circuit-breaker-cooldown=4s"]].concat());
    let world = World::on(&plane, "breaker");
    world.define("App", "Namespaced");
    world.define_plain("Disk");
    world.compose("App", [python("script", FOLLOWS_DISK)]);
    let (app, disk) = (world.app(json!({})), world.id("Disk", "disk"));

    let message = flap(&world, &app).message;
    assert!(message.starts_with("Too many watch events from Disk/disk (breaker). Allowing events"), "{message}");
    assert!(message.contains("Field manager \"") && message.ends_with("\" keeps changing status.count."), "{message}");
    world.patch_status(&disk, json!({"ready": true}));
    world.ready(&app);
    assert_eq!(world.condition(&app, "Responsive", true, "").message, "");
    engine.wait_until_idle("");
    let closed = world.exists(&app);
    wait_for_a_renewal(&world);
    assert_eq!(world.exists(&app), closed);
    let count = |name: &str| engine.metrics().sum(name, "apps.breaker.test");
    assert_eq!([count("circuit_breaker_opens_total"), count("circuit_breaker_closes_total")], [1.0, 1.0]);

    // This circuit stays open for longer than the test waits.
    engine.stop();
    let engine = plane.engine(&[&flags[..], &["--circuit-breaker-cooldown=1h"]].concat());
    flap(&world, &app);
    world.patch_status(&disk, json!({"count": -1}));
    until(|| engine.metrics().sum("circuit_breaker_events_total", "Dropped"), |delayed| *delayed > 0.0);
    world.patch(&app, json!({"spec": {"word": "edited"}}));
    world.wait_for(&app, "/status/out/word", "edited");
    world.delete_with(&app, "Foreground");
    world.gone(&app);
    world.condition(&world.app(json!({})), "Responsive", true, "");
}

#[test]
fn a_function_whose_output_never_repeats_is_named() {
    let world = World::new("restless");
    world.define("App", "Namespaced");
    let map = |name: &str, value: &str| {
        format!(
            "import uuid\nresource.update(rsp.desired.resources['{name}'], \
             {{'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {{'name': '{name}'}}, 'data': {{'id': {value}}}}})"
        )
    };
    let steps = [("calm", "'1'"), ("dice", "str(uuid.uuid4())"), ("after", "'2'")];
    world.compose("App", steps.map(|(name, value)| python(name, &map(name, value))));
    let app = world.app(json!({}));
    let message = world.condition(&app, "Responsive", false, "differs on every run").message;
    for part in ["ConfigMap/dice (restless)", "keeps changing data.id.", "in pipeline step \"dice\""] {
        assert!(message.contains(part), "{message}");
    }
    world.delete(&app);
}
