//! What keeps children from being deleted: their guards, and the brake.

use std::process::Command;

use flatplane_api::brake;
use flatplane_object::{Id, Kind, Object};
use serde_json::{Value, json};

use crate::{
    harness::*,
    ordering::{WAITING, annotated},
};

fn guarded(name: &str, policy: &str) -> Value {
    annotated(config_map(name, json!({"kept": "yes", "old": "yes"})), "deletion-policy", policy)
}

fn maps(names: &[&str]) -> Value {
    names.iter().map(|name| (*name, config_map(name, json!({})))).collect()
}

/// Gives the Composition of `App` these annotations, and waits until `app` uses it.
fn annotate_composition(world: &World, app: &Id, annotations: Value) {
    let revision = |app: &Object| app.as_value().pointer("/spec/crossplane/compositionRevisionRef").cloned();
    let (before, mut composition) = (world.exists(app), world.composition("App", "App", [python("script", MIRROR)]));
    composition.set(&["metadata", "annotations"], annotations);
    world.apply(&composition);
    world.wait(app, |app| revision(app) != revision(&before));
}

/// Waits until an approval of `what` is asked for, and returns the patch that gives it.
#[track_caller]
fn approval(world: &World, app: &Id, what: &str) -> Value {
    let asked = world.condition(app, WAITING, true, what).message;
    let (name, value) = asked.split(' ').find_map(|word| word.trim_end_matches('.').split_once('=')).unwrap();
    json!({"metadata": {"annotations": {name: value}}})
}

/// Field fault 6.
#[test]
fn an_orphaned_child_passes_to_another_composite() {
    let world = World::scripted("orphan", MIRROR);
    let app = world.mirror(json!({"db": guarded("db", "Orphan"), "unnamed": guarded("", "Orphan")}));
    let db = world.exists(&world.map("db"));
    let unnamed = references(&world.exists(&app)).find(|id| *id != db.id()).unwrap();
    world.mirror(json!({}));
    world.refers_to(&app, &[]);
    let orphan = world.wait_for(&db.id(), "/metadata/ownerReferences", Value::Null);
    assert_eq!((orphan.uid(), orphan.labels().len()), (db.uid(), 0));
    world.event(&app, "Orphaned ConfigMap orphan/db");

    let wanted =
        [("db", "db"), ("other", &unnamed.name)].map(|(key, name)| (key, config_map(name, json!({"kept": "yes"}))));
    let heir = world.ready(&world.composite(&world.id("App", "heir"), json!({"children": Value::from_iter(wanted)})));
    assert!(world.exists(&db.id()).is_controlled_by(&heir));
    world.assert_alive(&db);

    // The name that it generates is no longer free.
    world.app(json!({"children": {"unnamed": guarded("", "Orphan")}}));
    world.unsynced(&app, "is controlled by App \"heir\"");
}

#[test]
fn a_guarded_child_goes_only_with_an_approval_of_that_very_object() {
    let world = World::scripted("approve", MIRROR);
    let app = world.mirror(json!({"db": guarded("db", "Approve"), "cache": config_map("cache", json!({}))}));
    let [db, cache] = ["db", "cache"].map(|name| world.exists(&world.map(name)));
    world.app(json!({"children": maps(&["new"])}));
    let unused = approval(&world, &app, "Deleting db (ConfigMap approve/db) needs approval");

    // An approval that comes after the edit was taken back does not wait for the next.
    world.mirror(json!({"db": guarded("db", "Approve"), "cache": config_map("cache", json!({}))}));
    world.patch(&app, unused.clone());
    world.wait(&app, |app| app.annotation("flatplane.dev/children").unwrap().contains("lapsedApproval"));
    world.app(json!({"children": maps(&["new"])}));
    let given = approval(&world, &app, "Deleting db (ConfigMap approve/db) needs approval");
    assert_ne!(given, unused);
    world.unsynced(&app, "needs approval");
    world.condition(&app, WAITING, true, "cache: ConfigMap approve/cache is deleted once that is approved");
    world.exists(&world.map("new"));
    world.assert_alive(&db);
    world.assert_alive(&cache);
    world.patch(&app, given);
    world.refers_to(&app, &["new"]);

    // The approval is still there, and is of an object that is gone.
    world.mirror(json!({"db": guarded("db", "Approve"), "logs": guarded("logs", "Orphan")}));
    let [db, logs] = ["db", "logs"].map(|name| world.exists(&world.map(name)));
    world.delete(&app);
    let given = approval(&world, &app, "Deleting db");
    world.assert_alive(&db);
    world.patch(&app, given);
    world.gone(&app);
    assert_eq!(world.get(&db.id()), None);
    assert_eq!(world.exists(&logs.id()).get(&["metadata", "ownerReferences"]), None);

    let slip = world.app(json!({"children": {"db": guarded("db", "orphan")}}));
    world.unsynced(&slip, "is \"orphan\"; write Delete, Orphan or Approve");
}

#[test]
fn a_guarded_child_whose_key_passes_to_another_kind_is_orphaned() {
    let world = World::scripted("rekeyed", MIRROR);
    let app = world.mirror(maps(&["db"]));
    annotate_composition(&world, &app, json!({"flatplane.dev/deletion-policy": "Approve"}));
    let db = world.wait(&world.map("db"), |child| child.items(&["metadata", "ownerReferences"]).len() == 2);
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}});
    let secret = annotated(secret, "deletion-policy", "Delete");
    let stored = |app: &Object| app.annotation("flatplane.dev/children").unwrap().to_owned();

    // Until then its guard stays on record, for the case that the composite is deleted.
    world.app(json!({"children": {"db": secret, "held": {"apiVersion": "rekeyed.test/v1", "kind": "Unknown"}}}));
    world.unsynced(&app, "held");
    assert_mentions(&stored(&world.exists(&app)), &[r#""db":{"deletion":"Approve","orphaned":true}"#]);
    world.mirror(json!({"db": secret}));
    world.wait(&app, |app| stored(app).contains(r#""db":{"deletion":"Delete","orphaned":true}"#));
    world.wait_for(&db.id(), "/metadata/ownerReferences", Value::Null);
    world.assert_alive(&db);
}

#[test]
fn the_garbage_collector_takes_no_guarded_child_in_the_foreground() {
    let world = World::scripted("foreground-guard", MIRROR);
    let children = json!({"db": guarded("db", "Approve"), "logs": guarded("logs", "Orphan"), "cache": config_map("cache", json!({}))});
    let app = world.mirror(children);
    let kept = ["db", "logs"].map(|name| world.exists(&world.map(name)));
    world.delete_with(&app, "Foreground");
    world.gone(&app);
    world.gone(&world.map("cache"));
    for child in kept {
        world.assert_alive(&child);
        assert_eq!(world.exists(&child.id()).get(&["metadata", "ownerReferences"]), None);
    }
}

#[test]
fn a_compositions_guards_outlast_the_edit_that_removes_them() {
    let world = World::scripted("share", MIRROR);
    let app = world.mirror(maps(&["a", "b", "c", "d"]));
    annotate_composition(&world, &app, json!({"flatplane.dev/max-deletion-share": "25%"}));
    world.mirror(maps(&["a", "b", "c"]));
    world.gone(&world.map("d"));

    let alive = ["a", "b", "c"].map(|name| world.exists(&world.map(name)));
    world.app(json!({"children": maps(&["a", "renamed"])}));
    approval(&world, &app, "which is 2 of 3 and over 25%, needs approval");
    annotate_composition(&world, &app, json!({}));
    let given = approval(&world, &app, "over 25%");
    alive.iter().for_each(|child| world.assert_alive(child));
    assert_eq!(world.get(&world.map("renamed")), None);
    world.patch(&app, given);
    world.refers_to(&app, &["a", "renamed"]);

    annotate_composition(&world, &app, json!({"flatplane.dev/deletion-policy": "Orphan"}));
    world.wait(&world.map("a"), |child| child.items(&["metadata", "ownerReferences"]).len() == 2);
    world.compose("App", [python("script", "")]);
    world.refers_to(&app, &[]);
    world.assert_alive(&alive[0]);

    annotate_composition(&world, &app, json!({"flatplane.dev/max-deletion-share": "half"}));
    world.unsynced(&app, "is \"half\"; write 0% to 100%");
}

/// Whether it succeeded, and all that it printed.
fn command(plane: &Plane, args: &[&str]) -> (bool, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_flatplane"));
    let output = command.args(args).arg("--kubeconfig=kubeconfig").current_dir(&plane.dir).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn the_brake_stops_writes_or_deletes_and_the_budget_applies_it() {
    let plane = Plane::start("brake");
    assert_mentions(&command(&plane, &["pause"]).1, &["this cluster has no Flatplane with a brake"]);
    let engine = plane.engine(&["--deletion-budget=2"]);
    let world = World::on(&plane, "brake");
    world.define("App", "Namespaced");
    world.compose("App", [python("script", MIRROR)]);
    let app = world.mirror(maps(&["a", "b", "c", "d", "e"]));
    let other = world.ready(&world.composite(&world.id("App", "other"), json!({"children": maps(&["x"])}))).id();
    let [a, x] = ["a", "x"].map(|name| world.exists(&world.map(name)));
    let run = |args: &[&str], said: &str| {
        let (succeeded, output) = command(&plane, args);
        assert!(succeeded && output.contains(said), "{output}");
    };

    run(&["pause", "--deletes", "--reason=a bad edit"], "Deletes are paused");
    world.app(json!({"children": maps(&["b", "c", "d", "e", "new"])}));
    world.delete(&other);
    world.exists(&world.map("new"));
    for composite in [&app, &other] {
        world.unsynced(composite, "deletes are paused until `flatplane resume`");
    }
    assert_eq!(world.exists(&a.id()), a);
    world.assert_alive(&x);

    // A full pause outlasts a restart.
    run(&["pause", "--reason=worse"], "All writes are paused");
    world.patch(&app, json!({"spec": {"children": {"b": {"data": {"v": "2"}}}}}));
    engine.stop();
    assert_mentions(&command(&plane, &["pause", "--deletes", "--timeout=50ms"]).1, &["no engine has said"]);
    world.patch(&brake::id(), json!({"spec": {"stops": "All", "reason": "worse"}}));
    let engine = plane.engine(&["--deletion-budget=2"]);
    run(&["pause", "--reason=worse"], "All writes are paused");
    assert_eq!((engine.reconciles("defined/"), world.exists(&world.map("b")).get(&["data"])), (0.0, None));
    run(&["resume"], "Writes go on. They were paused because: worse");
    world.wait_for(&world.map("b"), "/data/v", "2");
    world.gone(&a.id());
    world.gone(&other);
    run(&["resume"], "Nothing was paused");

    // Those two have spent the budget.
    let left = || {
        world
            .list(&Kind::new("v1", "ConfigMap"), Some("brake"), "")
            .iter()
            .filter(|it| it.controller().is_some_and(|owner| owner.name == "app") && !it.is_deleting())
            .count()
    };
    world.app(json!({}));
    let tripped = world.wait_for(&brake::id(), "/spec/stops", "Deletes");
    assert_mentions(tripped.text(&["spec", "reason"]).unwrap(), &["more than 2 composed resources"]);
    world.unsynced(&app, "deletes are paused");
    let before = left();
    assert!(before >= 3);
    run(&["resume"], "Deletes go on");
    until(left, |now| *now == before - 2);
    world.exists(&brake::id());
}
