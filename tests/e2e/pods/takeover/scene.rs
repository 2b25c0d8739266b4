//! What the cluster holds while its control plane is swapped.

use std::{
    convert::identity,
    sync::atomic::{AtomicU64, Ordering},
};

use flatplane_object::{Id, Kind, Object};
use flatplane_test_support::runtimes;
use serde_json::{Value, json};

use super::super::{functions::python_in, node::*, packages::*};
use crate::harness::*;

/// The registry, at the address where Crossplane calls it over plain HTTP.
pub(super) const PRIVATE_REGISTRY: &str = "10.0.0.1:5000";
/// Has a built-in's name and the scripted function's image, which passes on what it is given.
pub(super) const REPLACEABLE: &str = "function-auto-ready";
const SCRIPTED: &str = "acme-scripted";

const DETAILS: &str = r#"rsp.desired.composite.connection_details["password"] = b"correct horse""#;

pub(super) struct Scene {
    pub(super) world: World<()>,
    /// Each package's name, and its image.
    pub(super) images: [(&'static str, String); 4],
}

pub(super) fn deployment() -> Kind {
    Kind::new("apps/v1", "Deployment")
}

impl Scene {
    /// Pushes the packages.
    pub(super) fn publish() -> Self {
        let [_, world] = [SYSTEM, "swap"].map(|namespace| World::bare((), &KUBE, namespace));
        let capabilities = json!({"capabilities": ["composition", "operation"]});
        let scripted = publish("Function", "acme/scripted:v1.0.0", capabilities, "", Some(runtimes::function("v1")));
        let needs = json!({"apiVersion": "pkg.crossplane.io/v1", "kind": "Function", "package": format!("{PRIVATE_REGISTRY}/acme/scripted"), "version": "v1.0.0"});
        let objects = [world.xrd("Site", "Cluster"), world.composition("Site", "Site", [python_in(SCRIPTED, MIRROR)])];
        let objects = objects.map(|object| object.as_value().to_string()).join("\n---\n");
        let images = [
            ("parts", provider("parts", "v1.0.0", identity)),
            (SCRIPTED, scripted),
            (REPLACEABLE, function(REPLACEABLE, "v0.7.0", identity)),
            ("sites", publish("Configuration", "acme/sites:v1.0.0", json!({"dependsOn": [needs]}), &objects, None)),
        ];
        Self { world, images }
    }

    /// Makes all else, and waits until it is ready.
    pub(super) fn create(&self) {
        self.install();
        let world = &self.world;
        let mut legacy = world.xrd("XBase", "LegacyCluster");
        legacy.set(&["spec", "claimNames"], json!({"kind": "Base", "plural": "bases"}));
        world.condition(&world.establish(&legacy), "Offered", true, "");
        let mut composition = world.composition("Base", "XBase", [python_in(SCRIPTED, &format!("{MIRROR}{DETAILS}"))]);
        composition.set(&["spec", "writeConnectionSecretsToNamespace"], SYSTEM);
        world.apply(&composition);
        for kind in ["App", "Part"] {
            world.define(kind, "Namespaced");
            world.compose(kind, [python_in(SCRIPTED, MIRROR), step("readiness", REPLACEABLE, Value::Null)]);
        }
        for document in include_str!("scene.yaml").split("\n---\n") {
            world.apply(&yaml(document));
        }
        self.wait_until_ready();
    }

    fn install(&self) {
        let public = "xpkg.crossplane.io/crossplane-contrib";
        let mut config = Object::new(&Kind::new("pkg.crossplane.io/v1beta1", "ImageConfig").named("mirror"));
        let rewrite = json!({"prefix": format!("{PRIVATE_REGISTRY}/acme")});
        config.set(&["spec"], json!({"matchImages": [{"prefix": public}], "rewriteImage": rewrite}));
        KUBE.apply(&config);
        let account = json!({"serviceAccountTemplate": {"metadata": {"name": "parts"}}});
        let packages = [
            install("Provider", "parts", &format!("{PRIVATE_REGISTRY}/acme/parts:v1.0.0"), Some(account)),
            install("Function", REPLACEABLE, &format!("{public}/{REPLACEABLE}:v0.7.0"), None),
            install("Configuration", "sites", &format!("{PRIVATE_REGISTRY}/acme/sites:v1.0.0"), None),
            package("Function", SCRIPTED),
        ];
        packages.iter().for_each(|package| _ = healthy(package));
    }

    pub(super) fn wait_until_ready(&self) {
        let world = &self.world;
        for owner in self.edited().map(|(owner, _)| owner).into_iter().chain([world.id("Part", "inner")]) {
            world.ready(&owner);
        }
        let usage = |kind| Kind::new("protection.crossplane.io/v1beta1", kind);
        let widget = Kind::new("parts.example.org/v1", "Widget").in_namespace(Some("swap"), "gear");
        for id in [usage("Usage").in_namespace(Some("swap"), "composed"), usage("ClusterUsage").named("site"), widget] {
            world.condition(&id, "Ready", true, "");
        }
        world.condition(&Kind::new("ops.crossplane.io/v1alpha1", "Operation").named("once"), "Succeeded", true, "");
        world.exists(&world.core("Secret", "base-connection"));
        world.exists(&world.map("gear.parts.example.org"));
    }

    /// What a user edits in each scope, and a child that follows it.
    fn edited(&self) -> [(Id, Id); 3] {
        let world = &self.world;
        [
            (world.id("App", "shop"), world.map("of-app")),
            (world.kind("Site").named("north"), world.map("of-site")),
            (world.id("Base", "orders"), world.map("of-claim")),
        ]
    }

    /// Drops the field that the control plane before this one wrote, and adds one for the next to drop.
    pub(super) fn a_dropped_field_is_removed(&self) {
        static ROUND: AtomicU64 = AtomicU64::new(0);
        let round = ROUND.fetch_add(1, Ordering::Relaxed);
        let (old, new) = (format!("round{round}"), format!("round{}", round + 1));
        for (owner, child) in self.edited() {
            let before = self.world.wait_for(&child, "/data", json!({"kept": "yes", &old: "yes"}));
            self.world.patch(&owner, json!({"spec": {"children": {"map": {"data": {&old: null, &new: "yes"}}}}}));
            self.world.wait_for(&child, "/data", json!({"kept": "yes", &new: "yes"}));
            self.world.assert_alive(&before);
            self.world.ready(&owner);
        }
    }
}
