//! Steps that keep to one revision of a built-in. Those with Pods are in `pods::functions`.

use flatplane_api::function;
use flatplane_object::Selector;
use serde_json::{Value, json};

use crate::harness::*;

/// Field fault 13.
#[test]
fn a_pinned_step_keeps_its_release_and_its_revision_through_upgrades() {
    let world = World::new("pin");
    let release = |version: &str| {
        let id = world.function(
            "pin-ready",
            &format!("xpkg.crossplane.io/crossplane-contrib/function-auto-ready:{version}"),
            json!({}),
        );
        world.condition(&id, "Healthy", true, version);
    };
    release("v0.5.0");
    let steps = [
        python("script", &MIRROR.replace("READY_TRUE", "READY_UNSPECIFIED")),
        step("readiness", "pin-ready", Value::Null),
    ];
    let compose = |kind: &str, pins: &str| {
        let mut composition = world.composition(kind, kind, steps.clone());
        composition.set(&["metadata", "annotations", "flatplane.dev/function-revisions"], pins);
        world.apply(&composition);
    };
    let [pinned, free] = [("App", "readiness=v0.5.0"), ("Part", "")].map(|(kind, pins)| {
        world.define(kind, "Namespaced");
        compose(kind, pins);
        let id = world.composite(&world.id(kind, "one"), json!({"children": {"map": config_map("", json!({}))}}));
        world.wait_for(&id, "/status/out/observed", json!(["map"])).id()
    });

    // Only the later releases call a ConfigMap ready. The history has room for one old revision.
    release("v0.6.0");
    release("v0.7.0");
    world.ready(&free);
    world.patch(&pinned, json!({"spec": {"edit": 1}}));
    world.condition(&pinned, "Synced", true, "");
    world.condition(&pinned, "Ready", false, "Unready resources: map");
    let revisions =
        || world.list(&function::revision_kind(), None, "labelSelector=pkg.crossplane.io/package=pin-ready").len();
    assert_eq!(revisions(), 3);

    for (pins, why) in [
        ("readiness=v0.4.0", "the step pins v0.4.0, and its revisions are: pin-ready-"),
        ("other=v1", "\"other\", which is no pipeline step"),
        ("v1", "write STEP=REVISION"),
    ] {
        compose("App", pins);
        world.unsynced(&pinned, why);
    }
    compose("App", "");
    world.ready(&pinned);
    let Selector { kind, .. } = flatplane_api::pin::pinners();
    let old = world.list(&kind, None, "labelSelector=crossplane.io/composition-name=pin-app");
    old.iter()
        .filter(|it| it.annotation("flatplane.dev/function-revisions") != Some(""))
        .for_each(|it| world.delete(&it.id()));
    until(revisions, |count| *count == 2);
}
