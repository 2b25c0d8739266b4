//! The life cycles. Each prepares, begins, acts as a user or a provider would, and waits for the result.

use flatplane_api::{
    managed,
    package::PackageKind::Provider,
    serverless::{bundle, function},
};
use flatplane_object::{Id, Kind, Object};
use serde_json::{Value, json};

use super::rig::Trial;
use crate::{harness::*, ordering::annotated, packages::Shop};

pub(super) struct Cycle {
    pub(super) name: &'static str,
    pub(super) run: fn(&Trial<'_>),
    /// Every kind that the engine writes in it.
    pub(super) kinds: fn(&World) -> Vec<Kind>,
}

pub(super) const CYCLES: [Cycle; 8] = [
    Cycle { name: "Creation", run: creation, kinds: composed },
    Cycle { name: "Update", run: update, kinds: composed },
    Cycle { name: "Lost child", run: loss, kinds: composed },
    Cycle { name: "Deletion", run: deletion, kinds: composed },
    Cycle { name: "Claim", run: binding, kinds: claimed },
    Cycle { name: "Upgrade", run: upgrade, kinds: packaged },
    Cycle { name: "Teardown", run: teardown, kinds: composed },
    Cycle { name: "Source function", run: source_function, kinds: bundled },
];

/// What a claim's composite adds to [`MIRROR`].
const PUBLISH: &str = r#"rsp.desired.composite.connection_details["address"] = b"db.example.org""#;

/// Defines what the trials share.
pub(super) fn prepare(world: &World) {
    world.define_plain("Instance");
    world.define("App", "Namespaced");
    world.compose("App", [python("script", MIRROR)]);
    let mut xrd = world.xrd("XBase", "LegacyCluster");
    xrd.set(&["spec", "claimNames"], json!({"kind": "Base", "plural": "bases"}));
    world.condition(&world.establish(&xrd), "Offered", true, "");
    let mut composition = world.composition("base", "XBase", [python("script", &format!("{MIRROR}{PUBLISH}"))]);
    composition.set(&["spec", "writeConnectionSecretsToNamespace"], world.name.as_str());
    world.apply(&composition);
}

fn core<const N: usize>(names: [&str; N]) -> impl Iterator<Item = Kind> {
    names.into_iter().map(|name| Kind::new("v1", name))
}

fn composed(world: &World) -> Vec<Kind> {
    core(["ConfigMap"]).chain(["App", "Instance"].map(|name| world.kind(name))).collect()
}

fn claimed(world: &World) -> Vec<Kind> {
    core(["Secret"]).chain(["Base", "XBase", "Instance"].map(|name| world.kind(name))).collect()
}

fn packaged(_: &World) -> Vec<Kind> {
    let own = [Provider.kind(), Provider.revision_kind(), managed::kind(), Kind::crd()];
    core(["Secret", "Service", "ServiceAccount"]).chain(own).chain([Kind::new("apps/v1", "Deployment")]).collect()
}

fn bundled(_: &World) -> Vec<Kind> {
    core(["ConfigMap", "Service"])
        .chain([function::kind(), bundle::kind(), Kind::new("apps/v1", "Deployment")])
        .collect()
}

impl Trial<'_> {
    /// A custom resource whose name the engine makes up.
    fn instance(&self, size: u8) -> Value {
        let metadata = json!({"namespace": self.stage.world.name});
        json!({"apiVersion": self.kind("Instance").api_version(), "kind": "Instance", "metadata": metadata, "spec": {"size": size}})
    }

    fn named(&self, suffix: &str, data: Value) -> Value {
        config_map(&format!("{}-{suffix}", self.name), data)
    }

    fn children(&self) -> Value {
        json!({"db": self.instance(1), "cache": self.instance(2), "settings": self.named("settings", json!({"a": "1", "b": "1"}))})
    }

    fn own_app(&self) -> Id {
        self.id("App", &self.name)
    }

    /// Applies the trial's composite, and waits until the function sees exactly these children.
    fn converge(&self, children: Value) -> Vec<Object> {
        let keys = Vec::from_iter(children.as_object().unwrap().keys().cloned());
        let app = self.put(&self.own_app(), "spec", json!({"children": children})).id();
        self.wait_for(&app, "/status/out/observed", keys.clone());
        self.wait(&app, |app| references(app).count() == keys.len());
        references(&self.ready(&app)).map(|child| self.exists(&child)).collect()
    }
}

fn creation(trial: &Trial<'_>) {
    trial.begin(&trial.own_app());
    trial.converge(trial.children());
}

/// One child stays as it is, one changes and loses a field, one goes and one comes.
fn update(trial: &Trial<'_>) {
    trial.converge(trial.children());
    trial.begin(&trial.own_app());
    let settings = trial.named("settings", json!({"a": "2"}));
    trial.converge(json!({"db": trial.instance(1), "replica": trial.instance(3), "settings": settings}));
}

fn loss(trial: &Trial<'_>) {
    let mut lost = trial.converge(trial.children());
    lost.retain(|child| child.annotation("crossplane.io/composition-resource-name") != Some("db"));
    trial.begin(&trial.own_app());
    lost.iter().for_each(|child| trial.delete(&child.id()));
    lost.iter().for_each(|child| drop(trial.wait(&child.id(), |again| again.uid() != child.uid())));
    trial.converge(trial.children());
}

fn deletion(trial: &Trial<'_>) {
    let children = trial.converge(trial.children());
    trial.begin(&trial.own_app());
    trial.delete(&trial.own_app());
    children.iter().map(Object::id).chain([trial.own_app()]).for_each(|id| trial.gone(&id));
}

fn binding(trial: &Trial<'_>) {
    let claim = trial.id("Base", &trial.name);
    trial.begin(&claim);
    let spec = json!({"children": {"db": trial.instance(1)}, "writeConnectionSecretToRef": {"name": trial.name}});
    trial.put(&claim, "spec", spec);
    trial.ready(&claim);
    trial.wait_for(&trial.core("Secret", &trial.name), "/data/address", "ZGIuZXhhbXBsZS5vcmc=");
}

/// The old revision runs until the new one does, and the CRD stays the same object throughout.
fn upgrade(trial: &Trial<'_>) {
    let shop = Shop::on(&trial.plane, &trial.stage.registry, Provider, &trial.name);
    let crd = shop.crd("Bucket");
    let [first, second] = ["v1", "v2"].map(|tag| shop.push(tag, json!({}), std::slice::from_ref(&crd)));
    shop.install("v1", json!({}));
    let old = shop.make_available(&first);
    shop.healthy(&first);
    trial.condition(&Object::from_value(crd).unwrap().id(), "Established", true, "");
    trial.begin(&shop.id());
    shop.install("v2", json!({}));
    shop.make_available(&second);
    shop.healthy(&second);
    shop.has_revisions(&[(&first, 1, "Inactive"), (&second, 2, "Active")]);
    trial.gone(&old);
}

/// A provider holds each child for a while, and one is to be kept.
fn teardown(trial: &Trial<'_>) {
    let after = |name: &str, keys: &str| annotated(trial.named(name, json!({})), "depends-on", keys);
    let kept = annotated(trial.named("backup", json!({})), "deletion-policy", "Orphan");
    let network = trial.named("network", json!({}));
    trial.converge(json!({"backup": kept, "network": network, "cluster": after("cluster", "network"), "release": after("release", "cluster")}));
    let hold =
        |id: &Id, held: bool| trial.patch(id, json!({"metadata": {"finalizers": held.then_some(["test/hold"])}}));
    let chain = ["release", "cluster", "network"].map(|name| hold(&trial.map(&format!("{}-{name}", trial.name)), true));
    trial.begin(&trial.own_app());
    trial.delete(&trial.own_app());
    for (index, child) in chain.iter().enumerate() {
        trial.wait(&child.id(), Object::is_deleting);
        chain[index + 1..].iter().for_each(|later| trial.assert_alive(later));
        hold(&child.id(), false);
    }
    trial.gone(&trial.own_app());
}

/// A function is deployed with two bundled objects, of which the Bundle then changes one and drops the other.
fn source_function(trial: &Trial<'_>) {
    let bundle = |maps: &[(&str, &str)]| {
        let map = |(name, value): &(&str, &str)| json!({"template": format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{{{ .name }}}}-{name}\ndata: {{v: {value}}}")});
        let spec = json!({"default": true, "resources": Vec::from_iter(maps.iter().map(map))});
        trial.put(&bundle::kind().named(&trial.name), "spec", spec).id()
    };
    trial.condition(&bundle(&[("a", "one"), ("b", "one")]), "Valid", true, "");
    let mut function = trial.source_function(json!({}));
    function.set(&["metadata", "name"], trial.name.as_str());
    trial.begin(&function.id());
    trial.condition(&trial.apply(&function).id(), "Synced", true, "");
    let [a, b] = ["a", "b"].map(|name| trial.exists(&trial.map(&format!("{}-{name}", trial.name))).id());
    trial.condition(&bundle(&[("a", "two")]), "Valid", true, "");
    trial.wait_for(&a, "/data/v", "two");
    trial.gone(&b);
    trial.wait(&function.id(), |function| !function.as_value()["status"].to_string().contains(&*b.name));
}
