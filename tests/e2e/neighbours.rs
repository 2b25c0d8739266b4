//! Functions, registries and webhooks that misbehave. Each harms only those that use it, and they lose nothing.

mod functions;
mod registries;

use std::{net::TcpListener, panic::Location, time::Instant};

use flatplane_object::{Id, Object, object};
use serde_json::json;

use crate::harness::*;

/// A composite that has nothing to do with the trouble.
struct Bystander<'a> {
    world: &'a World,
    app: Id,
}

impl<'a> Bystander<'a> {
    /// It has a kind in common with the others, and so their queue.
    fn new(world: &'a World) -> Self {
        world.define("App", "Namespaced");
        let map = "[{name: a, base: {apiVersion: v1, kind: ConfigMap, metadata: {name: bystander}},
                     patches: [{fromFieldPath: spec.v, toFieldPath: data.v}]}]";
        let composition = world.apply(&world.composition("bystander", "App", patch_and_transform(map)));
        let spec = json!({"crossplane": {"compositionRef": {"name": composition.name()}}});
        let bystander = Self { world, app: world.composite(&world.id("App", "bystander"), spec) };
        bystander.is_served();
        bystander
    }

    /// Prints the median time from an edit to its child's, for those who run one test at a time with `--nocapture`.
    #[track_caller]
    fn is_served(&self) {
        let child = self.world.map("bystander");
        let mut times = [(); 9].map(|()| {
            let value = fastrand::u64(..).to_string();
            self.world.patch(&self.app, json!({"spec": {"v": value}}));
            let began = Instant::now();
            let shows_it = || self.world.get(&child).is_some_and(|it| it.text(&["data", "v"]) == Some(&value));
            // The pauses of a wait would be most of that time.
            if !(0..20).any(|_| shows_it()) {
                self.world.wait_for(&child, "/data/v", value.as_str());
            }
            began.elapsed()
        });
        times.sort();
        eprintln!("{}: {:.1?}", Location::caller(), times[times.len() / 2]);
    }
}

/// More than there are writes in flight, or seats.
#[test]
fn a_webhook_that_hangs_or_is_down_holds_up_only_its_own_kind_and_nothing_is_deleted() {
    let world = World::new("hooked");
    let bystander = Bystander::new(&world);
    world.define_plain("Instance");
    let composition = world.apply(&world.composition("mirror", "App", [python("script", MIRROR)]));
    let put = |name: &str, children| {
        let spec = json!({"children": children, "crossplane": {"compositionRef": {"name": composition.name()}}});
        world.put(&world.id("App", name), "spec", spec).id()
    };
    world.ready(&put("app-0", json!({"old": config_map("old", json!({}))})));
    let old = world.exists(&world.map("old"));
    let of_size = |size: u8| json!({"new": {"apiVersion": world.kind("Instance").api_version(), "kind": "Instance", "spec": {"size": size}}});
    // So that an update fails too.
    world.ready(&put("app-1", of_size(1)));

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let rule = json!({"apiGroups": [world.group()], "apiVersions": ["*"], "resources": ["instances"], "operations": ["CREATE", "UPDATE"]});
    let webhook = json!({
        "name": "silent.hooked.test", "clientConfig": {"url": format!("https://{}/", silent.local_addr().unwrap())},
        "rules": [rule], "timeoutSeconds": 30, "sideEffects": "None", "admissionReviewVersions": ["v1"],
    });
    let configuration = world.apply(&object! {
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "hooked"}, "webhooks": [webhook],
    });
    // A call that is cut off shows that the API server knows of the webhook.
    std::thread::scope(|scope| {
        scope.spawn(|| drop(silent.accept()));
        eventually(|| world.create_dry(&Object::new(&world.id("Instance", "probe"))).err().ok_or("it is not called"));
    });

    let apps = Vec::from_iter((0..24).map(|index| put(&format!("app-{index}"), of_size(2))));
    let waiting = Vec::from_iter(silent.incoming().take(8));
    bystander.is_served();
    let has_failed = |app: &Id| world.exists(app).condition("Synced").is_some_and(|it| it.message.contains("webhook"));
    assert!(!apps.iter().all(has_failed), "the bystander was served only when the others had given up");

    drop((waiting, silent));
    world.unsynced(&apps[0], "failed calling webhook");
    bystander.is_served();
    apps.iter().for_each(|app| drop(world.unsynced(app, "failed calling webhook")));
    // They back off, although a write that fails so leaves its object in doubt.
    world.engine().wait_until_idle(&world.group());
    bystander.is_served();
    world.assert_alive(&old);
    world.delete(&configuration.id());
    apps.iter().for_each(|app| drop(world.ready(app)));
    world.gone(&old.id());
}
