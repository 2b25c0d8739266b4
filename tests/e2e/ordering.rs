//! Children that depend on each other.

use flatplane_object::{Id, Object};
use serde_json::{Value, json};

use crate::harness::*;

pub(crate) const WAITING: &str = "flatplane.dev/Waiting";

/// Like [`MIRROR`], but a child whose data says `ready: no` is not ready until somebody adds `done`.
const SCRIPT: &str = r#"
for key, child in xr["spec"].get("children", {}).items():
    resource.update(rsp.desired.resources[key], child)
    if key in req.observed.resources:
        data = resource.struct_to_dict(req.observed.resources[key].resource).get("data", {})
        if data.get("ready") != "no" or "done" in data:
            rsp.desired.resources[key].ready = fnv1.READY_TRUE
"#;

/// `child` with an annotation under `flatplane.dev/`.
pub(crate) fn annotated(child: Value, name: &str, value: &str) -> Value {
    let mut child = Object::from_value(child).unwrap();
    child.set(&["metadata", "annotations", &format!("flatplane.dev/{name}")], value);
    child.into()
}

fn after(name: &str, keys: &str) -> Value {
    annotated(config_map(name, json!({})), "depends-on", keys)
}

/// Keeps an object from going, or lets it.
fn hold(world: &World, id: &Id, held: bool) -> Object {
    world.patch(id, json!({"metadata": {"finalizers": held.then_some(["test/hold"])}}))
}

#[test]
fn a_child_is_created_after_what_it_depends_on_and_deleted_before() {
    let world = World::scripted("order", SCRIPT);
    let children = json!({
        "cluster": config_map("cluster", json!({"ready": "no"})),
        "release": after("release", "cluster, misspelt"),
        "free": config_map("free", json!({})),
    });
    let app = world.app(json!({"children": children}));
    world.condition(&app, WAITING, true, "release: it is created after cluster is ready");
    assert_eq!(world.condition(&app, "Synced", false, "Waiting resources: release").reason, "ReconcileWaiting");
    world.event(&app, "depends on \"misspelt\", which is neither desired nor there");
    world.refers_to(&app, &["cluster", "free"]);
    assert_eq!(world.get(&world.map("release")), None);

    world.patch(&world.map("cluster"), json!({"data": {"done": "yes"}}));
    assert_eq!(world.ready(&app).condition(WAITING), None);
    let release = hold(&world, &world.map("release"), true);

    // An update never waits.
    world.patch(&world.map("cluster"), json!({"data": {"done": null}}));
    world.patch(&app, json!({"spec": {"children": {"release": {"data": {"v": "2"}}}}}));
    world.wait_for(&release.id(), "/data/v", "2");

    let cluster = world.exists(&world.map("cluster"));
    world.patch(&app, json!({"spec": {"children": {"release": null, "cluster": null}}}));
    world.wait(&release.id(), Object::is_deleting);
    world.condition(&app, WAITING, true, "cluster: it is deleted after release");
    world.assert_alive(&cluster);
    hold(&world, &release.id(), false);
    world.gone(&cluster.id());
    world.wait(&app, |app| app.annotation("flatplane.dev/children").is_none() && app.condition(WAITING).is_none());
}

#[test]
fn a_cycle_is_listed_and_nothing_is_written() {
    let world = World::scripted("cycle", SCRIPT);
    let app = world.mirror(json!({"old": config_map("old", json!({}))}));
    let old = world.exists(&world.map("old"));
    world.app(
        json!({"children": {"a": after("a", "b"), "b": after("b", "c"), "c": after("c", "a"), "d": after("d", "")}}),
    );
    world.unsynced(&app, "depend on each other in a cycle: a → b → c → a");
    assert_eq!(world.get(&world.map("d")), None);
    world.assert_alive(&old);
}

#[test]
fn a_long_chain_does_not_open_the_circuit() {
    let world = World::scripted("chain", SCRIPT);
    let link = |at: u8| (format!("link{at}"), after(&format!("link{at}"), &format!("link{}", at + 1)));
    let mut children: Value = (0..60).map(link).collect();
    children["link60"] = config_map("link60", json!({}));
    let app = world.app(json!({"children": children}));
    (0..=60).rev().for_each(|at| drop(world.exists(&world.map(&format!("link{at}")))));
    assert!(world.ready(&app).condition("Responsive").unwrap().is_true());
    world.delete(&app);
    world.gone(&app);
    assert_eq!(world.get(&world.map("link60")), None);
}

/// Field fault 8, also below a composite that has no order of its own.
#[test]
fn a_deleted_composite_takes_its_children_in_order_across_a_restart() {
    let plane = Plane::start("teardown");
    let engine = plane.engine(&[]);
    let world = World::on(&plane, "teardown");
    for kind in ["App", "Part"] {
        world.define(kind, "Namespaced");
        world.compose(kind, [python("script", SCRIPT)]);
    }
    let children = json!({"net": config_map("net", json!({})), "cluster": after("cluster", "net"), "release": after("release", "cluster")});
    let mut part = Object::new(&world.id("Part", "part"));
    part.set(&["spec", "children"], children);
    let app = world.mirror(json!({"part": part}));
    world.ready(&part.id());
    world.wait(&app, |app| app.annotation("flatplane.dev/children").is_some());
    let [net, cluster, release] = ["net", "cluster", "release"].map(|name| hold(&world, &world.map(name), true));

    // No function is needed, and no Composition.
    world.delete(&flatplane_api::function::kind().named("python"));
    world.delete(&app);
    world.wait(&release.id(), Object::is_deleting);
    world.condition(&part.id(), WAITING, true, "release: ConfigMap teardown/release is being deleted");
    world.assert_alive(&cluster);
    engine.process.signal(rustix::process::Signal::KILL);
    hold(&world, &release.id(), false);

    let _engine = plane.engine(&["--leader-election=false"]);
    world.wait(&cluster.id(), Object::is_deleting);
    world.condition(&part.id(), WAITING, true, "net: it is deleted after cluster");
    world.assert_alive(&net);
    hold(&world, &cluster.id(), false);
    world.wait(&net.id(), Object::is_deleting);
    world.exists(&app);
    hold(&world, &net.id(), false);
    world.gone(&app);
}
