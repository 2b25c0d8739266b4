//! Things that change while a plan is being made, or while revisions come and go.

use std::fs;

use flatplane_api::revision;
use flatplane_object::{Id, Object};
use serde_json::{Value, json};

use crate::harness::*;

/// Holds a run inside its pipeline for as long as the test likes.
struct Gate(std::path::PathBuf);

impl Gate {
    /// A world whose [`MIRROR`] waits at the gate if the composite has `spec.gated`.
    fn world(name: &str) -> (World, Self) {
        Self::world_with(name, MIRROR)
    }

    fn world_with(name: &str, script: &str) -> (World, Self) {
        let gate = Self(scratch(name));
        (World::scripted(name, &gate.around(script)), gate)
    }

    fn around(&self, script: &str) -> String {
        format!(
            "import pathlib
gate = pathlib.Path({:?})
{script}
if xr['spec'].get('gated') and not (gate / 'reached').exists():
    (gate / 'reached').touch()
    while not (gate / 'open').exists():
        await asyncio.sleep(0.01)",
            self.0
        )
    }

    fn reached(&self) {
        until(|| self.0.join("reached").exists(), |reached| *reached);
    }

    fn open(&self) {
        fs::write(self.0.join("open"), "").unwrap();
    }
}

fn database(size: &str) -> Value {
    json!({"db": config_map("db", json!({"size": size}))})
}

#[test]
fn an_edit_that_is_undone_during_its_run_deletes_nothing() {
    let (world, gate) = Gate::world("undone");
    world.mirror(database("1"));
    let db = world.exists(&world.map("db"));
    world.app(json!({"gated": true}));
    gate.reached();
    let app = world.app(json!({"children": database("1")}));
    gate.open();
    world.ready(&app);
    world.assert_alive(&db);
}

/// The child is wanted unless the composite or a required ConfigMap is labelled otherwise.
const UNLESS_LABELLED: &str = r#"
namespace = xr["metadata"]["namespace"]
rsp.requirements.resources["r"].CopyFrom(fnv1.ResourceSelector(api_version="v1", kind="ConfigMap", match_name="switch", namespace=namespace))
objects = [xr] + [resource.struct_to_dict(r.resource) for r in req.required_resources["r"].items]
xr["spec"]["gated"] = any("unwanted" in o["metadata"].get("labels", {}) for o in objects) and len(objects) == 2
if not xr["spec"]["gated"] and xr["metadata"]["name"] == "app":
    resource.update(rsp.desired.resources["db"], {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "db"}})
show(version=objects[-1]["metadata"].get("labels", {}).get("version"), own=xr["metadata"]["labels"].get("version"))
"#;

#[test]
fn a_label_or_a_required_resource_that_is_put_back_during_a_run_deletes_nothing() {
    for (name, shown) in [("relabelled", "/status/out/own"), ("switched", "/status/out/version")] {
        let (world, gate) = Gate::world_with(name, UNLESS_LABELLED);
        let switch = world.put(&world.map("switch"), "data", json!({})).id();
        let app = world.app(json!({}));
        let db = world.exists(&world.map("db"));
        let edited = if name == "switched" { &switch } else { &app };
        world.patch(edited, json!({"metadata": {"labels": {"unwanted": "yes"}}}));
        gate.reached();
        world.patch(edited, json!({"metadata": {"labels": {"unwanted": null, "version": "2"}}}));
        if name == "switched" {
            // Another composite's status shows that the engine has heard of the change.
            let witness = world.composite(&world.id("App", "witness"), json!({}));
            world.wait_for(&witness, shown, "2");
        }
        gate.open();
        world.wait_for(&app, shown, "2");
        world.assert_alive(&db);
    }
}

/// The child is wanted while the required ConfigMaps are as many as the composite says.
const WHILE_COUNTED: &str = r#"
wanted = {"match_name": "switch"} if xr["spec"]["by"] == "name" else {"match_labels": fnv1.MatchLabels(labels={"switch": "on"})}
rsp.requirements.resources["r"].CopyFrom(fnv1.ResourceSelector(api_version="v1", kind="ConfigMap", namespace=xr["metadata"]["namespace"], **wanted))
if "r" in req.required_resources:
    count = len(req.required_resources["r"].items)
    show(count=count, opened=(gate / "open").exists())
    if xr["metadata"]["name"] == "app":
        xr["spec"]["gated"] = count != xr["spec"]["count"]
        if not xr["spec"]["gated"]:
            resource.update(rsp.desired.resources["db"], {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "db"}})
"#;

/// The required ConfigMaps are not as many as `usual` when a run asks, and are again before it ends.
fn miscount(name: &str, by: &str, usual: i64) {
    let (world, gate) = Gate::world_with(name, WHILE_COUNTED);
    let (switch, spec) = (world.map("switch"), json!({"by": by, "count": usual}));
    let witness = world.composite(&world.id("App", "witness"), spec.clone());
    // The witness's status shows that the engine has heard of the change.
    let set_count = |count: i64| {
        if count == 1 || by == "labels" {
            world.put(&switch, "data", json!({}));
            world.patch(&switch, json!({"metadata": {"labels": {"switch": (count == 1).then_some("on")}}}));
        } else {
            world.delete(&switch);
        }
        world.wait_for(&witness, "/status/out/count", count);
    };
    world.put(&switch, "data", json!({}));
    set_count(usual);
    let app = world.app(spec);
    world.wait_for(&app, "/status/out/count", usual);
    let db = world.exists(&world.map("db"));

    set_count(1 - usual);
    gate.reached();
    set_count(usual);
    gate.open();
    world.wait_for(&app, "/status/out/opened", true);
    world.assert_alive(&db);
}

#[test]
fn a_required_resource_that_is_made_anew_during_a_run_deletes_nothing() {
    miscount("reborn", "name", 1);
}

#[test]
fn a_required_resource_that_is_deleted_during_a_run_deletes_nothing() {
    miscount("passing", "name", 0);
}

#[test]
fn a_required_resource_that_joins_its_selection_during_a_run_deletes_nothing() {
    miscount("rejoined", "labels", 1);
}

#[test]
fn a_required_resource_that_leaves_its_selection_during_a_run_deletes_nothing() {
    miscount("deselected", "labels", 0);
}

/// The child is wanted while another composite says so.
const WHILE_SWITCHED: &str = r#"
rsp.requirements.resources["r"].CopyFrom(fnv1.ResourceSelector(api_version=xr["apiVersion"], kind="Switch", match_name="switch", namespace=xr["metadata"]["namespace"]))
if "r" in req.required_resources:
    show(opened=(gate / "open").exists())
    xr["spec"]["gated"] = not resource.struct_to_dict(req.required_resources["r"].items[0].resource)["spec"]["wanted"]
    if not xr["spec"]["gated"]:
        resource.update(rsp.desired.resources["db"], {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "db"}})
"#;

#[test]
fn a_polling_composite_heeds_an_edit_that_the_engine_has_seen_for_another() {
    let (plane, gate) = (Plane::start("polled-switch"), Gate(scratch("polled-gate")));
    let _engine = plane.engine(&["--enable-realtime-compositions=false", "--poll-interval=300ms"]);
    let world = World::on(&plane, "polled");
    for (kind, script) in [("Switch", "show(wanted=xr['spec']['wanted'])"), ("App", &gate.around(WHILE_SWITCHED))] {
        world.define(kind, "Namespaced");
        world.compose(kind, [python("script", script)]);
    }
    let switch = |wanted: bool| {
        let switch = world.composite(&world.id("Switch", "switch"), json!({"wanted": wanted}));
        world.wait_for(&switch, "/status/out/wanted", wanted);
    };
    switch(true);
    let app = world.app(json!({}));
    let db = world.exists(&world.map("db"));

    switch(false);
    gate.reached();
    switch(true);
    gate.open();
    world.wait_for(&app, "/status/out/opened", true);
    world.assert_alive(&db);
}

#[test]
fn losing_the_revision_that_a_selector_chose_rolls_nothing_back() {
    let world = World::new("channels");
    world.define("App", "Namespaced");
    let release = |script: &str, channel: &str| {
        let mut composition = world.composition("app", "App", [python("script", script)]);
        composition.set(&["metadata", "labels", "channel"], channel);
        world.apply(&composition);
    };
    let selector = json!({"compositionRevisionSelector": {"matchLabels": {"channel": "stable"}}});
    let app = world.app(json!({"children": database("1"), "crossplane": selector}));
    release("show(form=1)", "stable");
    world.wait_for(&app, "/status/out/form", 1);
    release(MIRROR, "stable");
    let db = world.exists(&world.map("db"));
    let chosen = revision::kind()
        .named(world.exists(&app).text(&["spec", "crossplane", "compositionRevisionRef", "name"]).unwrap());
    release("show(form=3)", "beta");
    world.wait_for(&world.composite(&world.id("App", "eager"), json!({})), "/status/out/form", 3);

    world.patch(&chosen, json!({"metadata": {"finalizers": ["test/hold"]}}));
    world.delete(&chosen);
    world.patch(&app, json!({"spec": {"children": database("2")}}));
    world.wait_for(&db.id(), "/data/size", "2");
    world.patch(&chosen, json!({"metadata": {"finalizers": null}}));
    world.unsynced(&app, "is gone; restore it, or remove compositionRevisionRef");
    world.assert_alive(&db);

    world.patch(&app, json!({"spec": {"crossplane": {"compositionRevisionRef": null}}}));
    world.wait_for(&app, "/status/out/form", 1);
}

#[test]
fn a_composite_that_is_deleted_without_its_children_during_a_run_does_not_take_them_back() {
    let (world, gate) = Gate::world("released");
    world.mirror(database("1"));
    let app = world.app(json!({"gated": true, "children": database("2")}));
    gate.reached();
    world.delete_with(&app, "Orphan");
    let db = world.wait(&world.map("db"), |db| db.controller().is_none());
    gate.open();
    world.gone(&app);
    assert_eq!(world.exists(&db.id()).resource_version(), db.resource_version());
}

#[test]
fn a_run_does_not_outlive_its_controller() {
    let (world, gate) = Gate::world("successor");
    let xrd = world.xrd("App", "Namespaced").id();
    world.mirror(database("1"));
    let app = world.app(json!({"gated": true, "children": database("2")}));
    gate.reached();
    // As the garbage collector does it, without waiting for that to learn the kind.
    let crd = flatplane_object::Kind::crd().named(&xrd.name);
    world.delete_with(&xrd, "Orphan");
    world.patch(&crd, json!({"metadata": {"ownerReferences": null}}));
    world.gone(&xrd);
    world.define("App", "Namespaced");
    world.ready(&app);
    gate.open();

    for _ in 0..3 {
        world.patch(&world.map("db"), json!({"data": {"size": "drifted"}}));
        world.wait_for(&world.map("db"), "/data/size", "2");
    }
}

#[test]
fn losing_the_newest_revision_or_the_composition_rolls_nothing_back() {
    let world = World::scripted("rollback", "show(form=1)");
    let app = world.app(json!({"children": database("1")}));
    let in_use = |form: i64| -> Id {
        let app = world.wait_for(&app, "/status/out/form", form);
        revision::kind().named(app.text(&["spec", "crossplane", "compositionRevisionRef", "name"]).unwrap())
    };
    let old = in_use(1);
    world.patch(&old, json!({"metadata": {"finalizers": ["test/hold"]}}));
    let composition = world.compose("App", [python("script", &format!("{MIRROR}\nshow(form=2)"))]);
    let (new, db) = (world.exists(&in_use(2)), world.exists(&world.map("db")));

    world.delete(&new.id());
    world.wait(&new.id(), |again| again.uid() != new.uid());
    world.ready(&world.app(json!({"children": database("2")})));
    world.assert_alive(&db);

    world.patch(&composition, json!({"metadata": {"finalizers": ["test/hold"]}}));
    world.delete(&composition);
    world.delete(&new.id());
    world.unsynced(&app, "Composition rollback-app is being deleted");
    world.assert_alive(&db);
}

#[test]
fn a_conflict_that_persists_is_reported() {
    let world = World::scripted("conflicts", MIRROR);
    world.mirror(database("1"));
    let mut children = database("2");
    children["db"]["metadata"]["resourceVersion"] = json!("1");
    assert_mentions(
        &world.unsynced(&world.app(json!({"children": children})), "the object has been modified"),
        &["\"db\""],
    );
    world.mirror(database("3"));
}

#[test]
fn a_child_that_is_handed_to_another_owner_is_left_to_it() {
    let world = World::scripted("handed", MIRROR);
    let app = world.mirror(json!({"a": config_map("", json!({}))}));
    let composite = world.exists(&app);
    let child = references(&composite).next().unwrap();
    let mut owned = Object::default();
    owned.set_controller(&world.put(&world.map("other"), "data", json!({})));
    let handed = world.patch(&child, owned.into());

    world.unsynced(&app, "is controlled by ConfigMap \"other\"");
    let runs = world.engine().reconciles("handed.test");
    until(|| world.engine().reconciles("handed.test"), |now| *now > runs + 1.0);
    assert_eq!(world.exists(&app).generation(), composite.generation());
    assert_eq!(world.exists(&child).resource_version(), handed.resource_version());
}
