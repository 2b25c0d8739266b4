//! A Configuration, with the packages that it depends on.

use std::{convert::identity, sync::LazyLock};

use flatplane_object::{Id, Kind};
use serde_json::json;

use super::{functions::python_in, install::shared, node::*, packages::*};
use crate::harness::*;

const COMPOSE: &str = r#"
widget = {"apiVersion": "parts.example.org/v1", "kind": "Widget", "spec": {"forProvider": {"color": xr["spec"]["color"]}}}
resource.update(rsp.desired.resources["widget"], widget)
if "widget" in req.observed.resources:
    if resource.get_condition(req.observed.resources["widget"].resource, "Ready").status == "True":
        rsp.desired.resources["widget"].ready = fnv1.READY_TRUE
show(release=state["release"])
"#;

/// A ready composite of the Configuration `platform`. That depends on a function and on the Configuration `base`,
/// which depends on a provider.
pub(super) static PLATFORM: LazyLock<Id> = LazyLock::new(|| {
    let world = World::bare((), &KUBE, "platform");
    let needs = |kind: &str, name: &str, version: &str| {
        let package = format!("{REGISTRY}/acme/{name}");
        json!({"apiVersion": "pkg.crossplane.io/v1", "kind": kind, "package": package, "version": version})
    };
    for tag in ["v1.0.0", "v1.1.0", "v2.0.0"] {
        provider("parts", tag, identity);
    }
    function("script", "v0.3.0", identity);
    publish(
        "Configuration",
        "acme/base:v1.0.0",
        json!({"dependsOn": [needs("Provider", "parts", "^1.0.0")]}),
        "",
        None,
    );
    let spec =
        json!({"dependsOn": [needs("Configuration", "base", ">=v1.0.0"), needs("Function", "script", "v0.3.0")]});
    let xrd = world.xrd("App", "Namespaced");
    let composition = world.composition("App", "App", [python_in("acme-script", COMPOSE)]);
    let objects = format!("{}\n---\n{}\n", xrd.as_value(), composition.as_value());
    let reference = publish("Configuration", "acme/platform:v1.0.0", spec, &objects, None);

    run(env!("CARGO_BIN_EXE_flatplane"), &["xpkg", "install", "configuration", &reference, "platform"]);
    for (kind, name) in [("Configuration", "platform"), ("Provider", "acme-parts"), ("Function", "acme-script")] {
        healthy(&package(kind, name));
    }
    let app = world.app(json!({"color": "green"}));
    world.ready(&app);
    app
});

#[test]
#[ignore = "needs real Pods: scripts/test-pods"]
fn a_configuration_pulls_in_its_dependencies_and_its_composite_turns_ready() {
    let world = shared("platform");
    let app = world.wait_for(&PLATFORM, "/status/out/release", "v0.3.0");
    let widget = world.exists(&references(&app).next().unwrap());
    assert_eq!(widget.text(&["spec", "forProvider", "color"]), Some("green"));
    assert_eq!(widget.text(&["status", "atProvider", "release"]), Some("v1.1.0"));

    let revision = healthy(&package("Configuration", "platform"));
    for count in ["foundDependencies", "installedDependencies"] {
        assert_eq!(revision.as_value()["status"][count], 3, "{count}");
    }
    let lock = world.exists(&Kind::new("pkg.crossplane.io/v1beta1", "Lock").named("lock"));
    for (name, version) in [("platform", "v1.0.0"), ("base", "v1.0.0"), ("parts", "v1.1.0"), ("script", "v0.3.0")] {
        let entries = lock.items(&["packages"]).iter().filter(|it| it["source"] == format!("{REGISTRY}/acme/{name}"));
        assert_eq!(Vec::from_iter(entries.map(|entry| &entry["version"])), [version], "{name}");
    }
}
