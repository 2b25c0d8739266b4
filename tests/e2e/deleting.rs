//! What is deleted, what is not, and whose it is.

use flatplane_object::Object;
use serde_json::{Value, json};

use crate::harness::*;

fn map(name: &str) -> Value {
    config_map(name, json!({"from": "composite"}))
}

#[test]
fn an_unwanted_child_is_deleted_and_referred_to_until_it_is_gone() {
    let world = World::scripted("unwanted", MIRROR);
    let app = world.mirror(json!({"a": map("a"), "b": map("b")}));
    world.patch(&world.map("b"), json!({"metadata": {"finalizers": ["test/provider"]}}));
    world.app(json!({"children": {"a": map("a")}}));

    let going = world.wait(&world.map("b"), Object::is_deleting);
    assert_eq!(going.label("crossplane.io/composite"), None);
    world.wait_for(&app, "/status/out/observed", json!(["a"]));
    world.refers_to(&app, &["a", "b"]);

    world.patch(&world.map("b"), json!({"metadata": {"finalizers": null}}));
    world.refers_to(&app, &["a"]);
    world.event(&app, "Deleted ConfigMap unwanted/b");
}

#[test]
fn a_failed_pipeline_or_an_invalid_child_deletes_nothing() {
    let world = World::scripted(
        "failures",
        &format!("{MIRROR}\nexec(xr['spec'].get('then', ''))\nif xr['spec'].get('hang'): await asyncio.sleep(3600)"),
    );
    world.define_plain("Disk");
    let app = world.mirror(json!({"precious": map("precious")}));
    let precious = world.exists(&world.map("precious"));
    let bad = |child: Value| json!({"children": {"bad": child}});
    let disk = |spec: Value| json!({"apiVersion": "failures.test/v1", "kind": "Disk", "spec": spec});

    // Each of these leaves the precious child out.
    for (spec, parts) in [
        (json!({"then": "response.fatal(rsp, 'no')"}), &["fatal result: no"][..]),
        (json!({"then": "1 / 0"}), &["division by zero"]),
        (json!({"hang": true}), &["timed out", "Function \"python\""]),
        (bad(disk(json!({"size": 101}))), &["Unsynced resources: bad", "spec.size", "100"]),
        (bad(disk(json!({"sise": 1}))), &["\"bad\"", ".spec.sise"]),
        (bad(disk(json!({"size": "big"}))), &["\"bad\"", ".spec.size"]),
        (bad(config_map("a", json!({"number": 1}))), &["\"bad\"", ".data.number"]),
        (bad(map("Not_A_Name")), &["\"bad\"", "metadata.name", "Not_A_Name"]),
        (bad(json!({"apiVersion": "v1"})), &["\"bad\"", "kind: required"]),
        (bad(json!({"apiVersion": "v1", "kind": "ConfigMop"})), &["\"bad\"", "no kind ConfigMop"]),
        (bad(json!({"apiVersion": "apps/v9", "kind": "Deployment"})), &["\"bad\"", "it serves apps/v1"]),
        (json!({"children": {"one": map("same"), "two": map("same")}}), &["\"two\"", "\"one\" is also ConfigMap"]),
    ] {
        world.app(spec);
        let message = world.unsynced(&app, parts[0]);
        assert_mentions(&message, &[parts, &["step \"script\""]].concat());
        world.assert_alive(&precious);
        assert!(references(&world.exists(&app)).any(|id| id == precious.id()), "{message}");
    }
    world.app(json!({}));
    world.gone(&precious.id());
    world.refers_to(&app, &[]);
}

/// Field fault 5.
#[test]
fn a_required_patch_from_a_missing_field_or_a_broken_patch_deletes_nothing() {
    let world = World::new("patches");
    world.define("App", "Namespaced");
    let resource = |key: &str, patch: &str| format!("{{name: {key}, base: {}, patches: [{patch}]}}", map(key));
    world.compose("App", patch_and_transform(&format!("[{}]", resource("old", ""))));
    let app = world.app(json!({"word": "seven"}));
    world.ready(&app);
    let old = world.exists(&world.map("old"));

    let required = "{fromFieldPath: spec.later, toFieldPath: data.later, policy: {fromFieldPath: Required}}";
    world.compose(
        "App",
        patch_and_transform(&format!("[{}, {}]", resource("old", required), resource("new", required))),
    );
    world.condition(&app, "Ready", false, "");
    world.event(&app, "Warning ComposeResources Pipeline step \"resources\": cannot render composed resource \"old\"");
    world.assert_alive(&old);
    assert_eq!(world.get(&world.map("new")), None);

    world.app(json!({"word": "seven", "later": "now"}));
    let new = world.wait_for(&world.map("new"), "/data/later", "now");
    let broken =
        "{fromFieldPath: spec.word, toFieldPath: data.n, transforms: [{type: convert, convert: {toType: int64}}]}";
    world.compose("App", patch_and_transform(&format!("[{}]", resource("old", broken))));
    assert_mentions(&world.unsynced(&app, "fatal result"), &["step \"resources\"", "\"old\"", "spec.word"]);
    world.assert_alive(&old);
    world.assert_alive(&new);
}

/// Field fault 7.
#[test]
fn after_a_restore_wanted_children_are_adopted_and_no_other_is_deleted() {
    let world = World::scripted("restore", MIRROR);
    let keyed = |name: &str, key: &str| {
        world.put(&world.map(name), "data", json!({"from": "backup"}));
        world.patch(
            &world.map(name),
            json!({"metadata": {"annotations": {"crossplane.io/composition-resource-name": key}}}),
        )
    };
    let (wanted, unwanted, mut foreign) =
        (keyed("app-x7k2p", "wanted"), keyed("app-m4q9z", "unwanted"), keyed("foreign", "foreign"));
    foreign.set_controller(&world.put(&world.map("other-owner"), "data", json!({})));
    let foreign = world
        .patch(&foreign.id(), json!({"metadata": {"ownerReferences": foreign.get(&["metadata", "ownerReferences"])}}));
    let refs =
        [&wanted, &unwanted, &foreign].map(|map| json!({"apiVersion": "v1", "kind": "ConfigMap", "name": map.name()}));

    let app = world.app(json!({"children": {"wanted": map("")}, "crossplane": {"resourceRefs": refs}}));
    let composite = world.ready(&app);
    assert!(world.wait_for(&wanted.id(), "/data/from", "composite").is_controlled_by(&composite));
    world.refers_to(&app, &["app-m4q9z", "app-x7k2p"]);
    world.event(&app, "(ConfigMap restore/app-m4q9z) is not desired, but is kept");
    world.assert_alive(&wanted);
    for untouched in [&unwanted, &foreign] {
        assert_eq!(world.exists(&untouched.id()).resource_version(), untouched.resource_version());
    }
    // The managers from before the adoption would keep its dropped fields for ever.
    world.wait(&wanted.id(), |map| map.items(&["metadata", "managedFields"]).len() == 1);

    // What it has adopted, it may delete.
    world.patch(&app, json!({"spec": {"children": {"wanted": null}}}));
    world.gone(&wanted.id());
    world.assert_alive(&unwanted);
}

#[test]
fn another_owners_object_is_not_stolen_until_it_is_free() {
    let world = World::scripted("rivals", MIRROR);
    let first = world.mirror(json!({"a": config_map("shared", json!({"from": "first"}))}));
    let before = world.exists(&world.map("shared"));
    let second = world.composite(
        &world.id("App", "second"),
        json!({"children": {"a": config_map("shared", json!({"from": "second"}))}}),
    );
    world.unsynced(&second, "ConfigMap rivals/shared is controlled by App \"app\"");
    assert_eq!(world.exists(&before.id()).resource_version(), before.resource_version());
    world.refers_to(&second, &[]);

    world.composite(&first, json!({}));
    world.wait_for(&before.id(), "/data/from", "second");
}

#[test]
fn an_uncontrolled_object_of_a_chosen_name_is_adopted() {
    let world = World::scripted("adoption", MIRROR);
    let existing = world.put(&world.map("existing"), "data", json!({"theirs": "kept"}));
    let app = world.mirror(json!({"a": map("existing")}));
    let adopted = world.wait_for(&existing.id(), "/data", json!({"from": "composite", "theirs": "kept"}));
    assert!(adopted.uid() == existing.uid() && adopted.is_controlled_by(&world.exists(&app)));
}

#[test]
fn an_object_survives_a_new_key_and_a_key_survives_a_new_kind() {
    let world = World::scripted("moves", MIRROR);
    let app = world.mirror(json!({"old": map("data")}));
    let data = world.exists(&world.map("data"));
    world.mirror(json!({"new": map("data")}));
    world.wait_for(&app, "/status/out/observed", json!(["new"]));
    world.assert_alive(&data);

    world.mirror(json!({"new": {"apiVersion": "v1", "kind": "Secret"}}));
    world.wait(&app, |app| references(app).eq([world.core("Secret", "data")]));
    world.event(&app, "ConfigMap moves/data is no longer composed");
    world.assert_alive(&data);
}

#[test]
fn a_child_that_has_lost_its_key_is_not_guessed_at() {
    let world = World::scripted("anonymous", MIRROR);
    let app = world.mirror(json!({"a": map("")}));
    let child = world.exists(&references(&world.exists(&app)).next().unwrap());
    let key = "/metadata/annotations/crossplane.io~1composition-resource-name";
    world.patch(&child.id(), json!({"metadata": {"annotations": null}}));
    world.wait_for(&child.id(), key, "a");

    let stray = world.put(&world.map("stray"), "data", json!({}));
    let refs = [&child, &stray].map(|map| json!({"apiVersion": "v1", "kind": "ConfigMap", "name": map.name()}));
    world.patch(&app, json!({"spec": {"children": null, "crossplane": {"resourceRefs": refs}}}));
    world.unsynced(
        &app,
        "ConfigMap anonymous/stray without required \"crossplane.io/composition-resource-name\" annotation",
    );
    world.assert_alive(&child);
    world.assert_alive(&stray);
}

#[test]
fn nested_composites_share_the_roots_label_and_go_with_it() {
    let world = World::scripted("nested", MIRROR);
    let inner = json!({"apiVersion": "nested.test/v1", "kind": "App", "spec": {"children": {"leaf": map("")}}});
    let app = world.mirror(json!({"inner": inner}));
    let inner = references(&world.exists(&app)).next().unwrap();
    let leaf = world.exists(&references(&world.ready(&inner)).next().unwrap());
    assert_eq!(
        (leaf.label("crossplane.io/composite"), leaf.text(&["metadata", "generateName"])),
        (Some("app"), Some("app-"))
    );
    assert!(leaf.is_controlled_by(&world.exists(&inner)));

    // The tracker has found the grandchild by itself.
    until(|| world.tracker.story(), |story| story.contains(&format!("{}\n           + apiVersion", leaf.id())));
    world.delete(&app);
    for id in [app, inner, leaf.id()] {
        world.gone(&id);
    }
    until(|| world.tracker.story(), |story| story.contains(&format!("{}\n           gone", leaf.id())));
}
