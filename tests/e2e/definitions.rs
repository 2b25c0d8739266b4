//! XRDs through their lives, with no restart.

use flatplane_object::Kind;
use serde_json::{Value, json};

use crate::harness::*;

/// Field fault 27.
#[test]
fn an_xrd_can_be_deleted_and_come_back_with_another_scope() {
    let world = World::scripted("scopes", MIRROR);
    let xrd = world.xrd("App", "Namespaced").id();
    let crd = Kind::crd().named(&xrd.name);
    let app = world.mirror(json!({}));
    assert!(world.exists(&crd).is_controlled_by(&world.exists(&xrd)));

    // Its composites go first, and it waits for them.
    world.patch(&app, json!({"metadata": {"finalizers": ["test/slow", "composite.apiextensions.crossplane.io"]}}));
    world.delete(&xrd);
    assert_eq!(world.condition(&xrd, "Established", false, "").reason, "TerminatingCompositeResource");
    assert_eq!(world.condition(&app, "Ready", false, "").reason, "Deleting");
    world.wait_for(&app, "/metadata/finalizers", json!(["test/slow"]));
    assert!(!world.exists(&crd).is_deleting());
    world.patch(&app, json!({"metadata": {"finalizers": null}}));
    world.gone(&xrd);
    assert_eq!(world.get(&crd), None);

    world.define("App", "Cluster");
    let mut map = config_map("again", json!({}));
    map["metadata"]["namespace"] = json!("scopes");
    world.ready(&world.composite(&world.kind("App").named("scopes"), json!({"children": {"a": map}})));
    world.exists(&world.map("again"));
}

#[test]
fn deleting_an_xrd_without_its_dependents_keeps_the_composites() {
    let world = World::scripted("orphans", MIRROR);
    let xrd = world.xrd("App", "Namespaced").id();
    let app = world.exists(&world.mirror(json!({})));
    world.delete_with(&xrd, "Orphan");
    world.gone(&xrd);
    world.assert_alive(&app);

    world.define("App", "Namespaced");
    world.mirror(json!({"a": config_map("a", json!({}))}));
    world.assert_alive(&app);
}

#[test]
fn composites_move_to_a_new_referenceable_version() {
    let world = World::scripted("promotion", MIRROR);
    let app = world.mirror(json!({"a": config_map("a", json!({}))}));
    let child = world.exists(&world.map("a"));

    let mut xrd = world.xrd("App", "Namespaced");
    let mut versions = [0, 0].map(|index| xrd.items(&["spec", "versions"])[index].clone());
    (versions[0]["referenceable"], versions[1]["name"]) = (json!(false), json!("v2"));
    xrd.set(&["spec", "versions"], versions);
    world.wait_for(&world.establish(&xrd), "/status/controllers/compositeResourceType/apiVersion", "promotion.test/v2");
    world.unsynced(&app, "not compatible");

    let mut composition = world.composition("v2", "App", [python("script", MIRROR)]);
    composition.set(&["spec", "compositeTypeRef", "apiVersion"], "promotion.test/v2");
    world.patch(&app, json!({"spec": {"crossplane": {"compositionRef": {"name": world.apply(&composition).name()}}}}));
    world.wait_for(&child.id(), "/metadata/ownerReferences/0/apiVersion", "promotion.test/v2");
    world.assert_alive(&child);
}

#[test]
fn a_bad_edit_of_an_xrd_is_reported_and_its_composites_carry_on() {
    let world = World::scripted("bad-xrd", MIRROR);
    let mut xrd = world.xrd("App", "Namespaced");
    let mut versions = Value::from(xrd.items(&["spec", "versions"]));
    versions[0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"] =
        json!({"size": {"type": "integger"}});
    xrd.set(&["spec", "versions"], versions);
    let id = world.apply(&xrd).id();
    assert_mentions(&world.condition(&id, "Established", false, "integger").message, &["properties[size].type"]);
    world.event(&id, "Warning EstablishComposite");
    world.mirror(json!({"a": config_map("a", json!({}))}));
    assert_eq!(world.condition(&world.define("App", "Namespaced"), "Established", true, "").message, "");
}
