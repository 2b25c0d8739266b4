//! Revisions, and how a composite comes to use one.

use flatplane_api::{function, revision};
use flatplane_object::{Id, Object, object};
use serde_json::{Value, json};

use crate::harness::*;

/// Applies a Composition that writes `marker` to the composite's status.
fn marked(world: &World, name: &str, marker: &str, labels: Value) -> Object {
    let mut composition = world.composition(name, "App", [python("mark", &format!("show(marker={marker:?})"))]);
    composition.set(&["metadata", "labels"], labels);
    world.apply(&composition)
}

#[track_caller]
fn uses(world: &World, app: &Id, marker: &str) -> Object {
    world.wait_for(app, "/status/out/marker", marker)
}

fn numbers(world: &World, composition: &Object) -> Vec<i64> {
    let query = format!("labelSelector=crossplane.io/composition-name={}", composition.name());
    let revisions = world.list(&revision::kind(), None, &query);
    let mut numbers: Vec<i64> =
        revisions.iter().map(|revision| revision.as_value()["spec"]["revision"].as_i64().unwrap()).collect();
    numbers.sort_unstable();
    numbers
}

#[test]
fn automatic_composites_follow_revisions_and_manual_ones_stay() {
    let world = World::new("revisions");
    world.define("App", "Namespaced");
    let app =
        |name: &str, crossplane: Value| world.composite(&world.id("App", name), json!({"crossplane": crossplane}));
    let composition = marked(&world, "app", "first", json!({"channel": "stable"}));
    let automatic = app("automatic", json!({}));
    let manual = app("manual", json!({"compositionUpdatePolicy": "Manual"}));
    let stable = app("stable", json!({"compositionRevisionSelector": {"matchLabels": {"channel": "stable"}}}));
    for app in [&automatic, &manual, &stable] {
        uses(&world, app, "first");
    }
    let first = uses(&world, &manual, "first").as_value()["spec"]["crossplane"]["compositionRevisionRef"].clone();
    let revision = revision::kind().named(first["name"].as_str().unwrap());
    world.condition(&revision, "ValidPipeline", true, "");
    assert!(world.exists(&revision).is_controlled_by(&composition));

    marked(&world, "app", "second", json!({"channel": "beta"}));
    let second = uses(&world, &automatic, "second").as_value()["spec"]["crossplane"]["compositionRevisionRef"].clone();
    world.engine().wait_until_idle("revisions.test");
    for app in [&manual, &stable] {
        assert_eq!(world.exists(app).text(&["status", "out", "marker"]), Some("first"));
    }
    world.patch(&manual, json!({"spec": {"crossplane": {"compositionRevisionRef": second}}}));
    uses(&world, &manual, "second");

    // Going back makes no third revision: the first gets the highest number.
    marked(&world, "app", "first", json!({"channel": "stable"}));
    assert_eq!(uses(&world, &automatic, "first").as_value()["spec"]["crossplane"]["compositionRevisionRef"], first);
    assert_eq!(numbers(&world, &composition), [2, 3]);

    world.patch(&revision, json!({"metadata": {"ownerReferences": null}}));
    world.wait(&revision, |revision| revision.is_controlled_by(&composition));
    assert_eq!(numbers(&world, &composition), [2, 3]);
}

#[test]
fn a_composition_is_enforced_or_named_or_the_default_or_selected() {
    let world = World::new("choices");
    let mut xrd = world.xrd("App", "Namespaced");
    xrd.set(&["spec", "defaultCompositionRef", "name"], "choices-mistyped");
    world.establish(&xrd);
    let app =
        |name: &str, crossplane: Value| world.composite(&world.id("App", name), json!({"crossplane": crossplane}));
    let plain = app("plain", json!({}));
    let selecting = app("selecting", json!({"compositionSelector": {"matchLabels": {"choice": "selected"}}}));
    let naming = app("naming", json!({"compositionRef": {"name": "choices-named"}}));
    world.unsynced(&plain, "cannot get Composition: \"choices-mistyped\" not found");
    world.unsynced(&selecting, "cannot select Composition: no compatible Compositions found");

    for name in ["default", "selected", "named", "enforced"] {
        marked(&world, name, name, json!({"choice": name}));
    }
    xrd.set(&["spec", "defaultCompositionRef", "name"], "choices-default");
    xrd.set(&["spec", "defaultCompositionRevisionSelector", "matchLabels"], json!({"choice": "default"}));
    uses(&world, &selecting, "selected");
    uses(&world, &naming, "named");
    world.establish(&xrd);
    let machinery = uses(&world, &plain, "default").as_value()["spec"]["crossplane"].clone();
    assert_eq!(machinery["compositionRevisionSelector"], json!({"matchLabels": {"choice": "default"}}));

    world.apply(&world.composition("other", "Other", [python("mark", "")]));
    world.patch(&naming, json!({"spec": {"crossplane": {"compositionRef": {"name": "choices-other"}}}}));
    world.unsynced(&naming, "not compatible with this composite resource: it composes Other");

    xrd.set(&["spec", "enforcedCompositionRef", "name"], "choices-enforced");
    world.establish(&xrd);
    for app in [&selecting, &naming] {
        assert_eq!(
            uses(&world, app, "enforced").text(&["spec", "crossplane", "compositionRef", "name"]),
            Some("choices-enforced")
        );
    }
}

#[test]
fn a_revision_whose_function_cannot_compose_is_not_used() {
    let world = World::new("incapable");
    world.define("App", "Namespaced");
    // Until its Function exists, the revision tries to pull this.
    let image = format!("{}/incapable:v1", world.plane.python.address());
    let revision = world.apply(&object! {
        "apiVersion": function::revision_kind().api_version(), "kind": "FunctionRevision",
        "metadata": {"name": "incapable-1", "labels": {"pkg.crossplane.io/package": "incapable"}},
        "spec": {"desiredState": "Active", "image": image, "revision": 1},
    });
    world.patch_status(&revision.id(), json!({"capabilities": ["operation"]}));
    world.function("incapable", &image, insecure_endpoint(world.plane.python.address()));
    world.compose("App", [step("one", "incapable", Value::Null)]);
    let app = world.app(json!({}));
    assert_mentions(
        &world.unsynced(&app, "does not have a valid function pipeline"),
        &["\"incapable\"", "composition"],
    );

    world.patch_status(&revision.id(), json!({"capabilities": ["operation", "Composition"]}));
    world.ready(&app);
}
