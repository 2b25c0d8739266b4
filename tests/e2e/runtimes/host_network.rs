//! Pods that want the same ports of one node.

use serde_json::{Value, json};

use super::{
    CONTAINER,
    site::{Pod, Site, deployment},
};
use crate::harness::until;

const NOTE: &str = "/metadata/annotations/flatplane.dev~1handover";
const MAX_UNAVAILABLE: &str = "/spec/strategy/rollingUpdate/maxUnavailable";

fn on_the_host(flag: &str) -> Value {
    let ports = json!([{"name": "webhook", "containerPort": 9610}]);
    json!({"hostNetwork": true, "containers": [{"name": "package-runtime", "args": [flag], "ports": ports}]})
}

#[test]
fn an_upgrade_stops_the_old_pod_first_and_brings_it_back_once() {
    let (site, engine) = Site::start("host-upgrade", &[]);
    site.configure("host", on_the_host("--a"));
    let old = site.install("Provider", "sql", "v1", "host");
    site.run(&old.name, Pod::Running);
    site.condition(&old, "RuntimeHealthy", true, "");

    site.configure("plain", json!({"hostNetwork": true}));
    let other = site.install("Provider", "other", "v1", "plain");
    site.event(&other, "Provider other and Provider sql both ask for port 8080 on the host network");
    site.event(&old, "Provider sql and Provider other both ask for port 8080 on the host network");

    let broken = site.install("Provider", "sql", "v2", "host");
    site.run(&broken.name, Pod::WithoutPorts);
    site.wait_for(&deployment(&old.name), "/spec/replicas", 0);
    engine.stop();
    site.run(&broken.name, Pod::Waiting("ImagePullBackOff"));
    let engine = site.engine(&[]);
    let restored = site.wait_for(&deployment(&old.name), "/spec/replicas", 1);
    site.wait_for(&deployment(&broken.name), "/spec/replicas", 0);
    site.condition(&broken, "RuntimeHealthy", false, "the new Pod is in ImagePullBackOff");

    engine.stop();
    site.run(&broken.name, Pod::WithoutPorts);
    let engine = site.engine(&[]);
    until(|| engine.reconciles("providerrevision"), |runs| *runs >= 3.0);
    engine.wait_until_idle("providerrevision");
    assert_eq!(site.exists(&restored.id()), restored);
    site.serves("sql", &old);

    // Another try must prove itself like the first.
    site.patch(&deployment(&broken.name), json!({"metadata": {"annotations": {"flatplane.dev/handover": null}}}));
    site.wait_for(&deployment(&broken.name), "/spec/replicas", 1);
    assert_eq!(site.wait_for(&deployment(&old.name), "/spec/replicas", 0).uid(), restored.uid());
    site.serves("sql", &old);

    // A successor that never gets as far as a Pod leaves the ports to the old one.
    site.install("Provider", "sql", "v2.1", "missing");
    site.wait_for(&deployment(&old.name), "/spec/replicas", 1);

    let mended = site.install("Provider", "sql", "v3", "host");
    site.gone(&deployment(&broken.name));
    site.run(&mended.name, Pod::WithoutPorts);
    site.wait_for(&deployment(&old.name), "/spec/replicas", 0);
    site.run(&mended.name, Pod::Running);
    site.serves("sql", &mended);
    site.gone(&deployment(&old.name));
}

#[test]
fn a_change_of_config_makes_room_and_is_undone_if_it_fails() {
    let (site, _engine) = Site::start("host-config", &[]);
    site.configure("host", on_the_host("--a"));
    let revision = site.install("Provider", "sql", "v1", "host");
    let (name, id, flag) = (&revision.name, deployment(&revision.name), format!("{CONTAINER}/args/0"));
    site.run(name, Pod::Running);
    site.condition(&revision, "RuntimeHealthy", true, "");

    site.roll(name, Pod::WithoutPorts, 2);
    site.configure("host", on_the_host("--wrong"));
    site.wait_for(&id, MAX_UNAVAILABLE, 1);
    site.wait_for(&id, &flag, "--wrong");
    site.run(name, Pod::Waiting("CrashLoopBackOff"));
    site.condition(&revision, "RuntimeHealthy", false, "the new Pod is in CrashLoopBackOff");
    site.wait_for(&id, &flag, "--a");

    site.roll(name, Pod::WithoutPorts, 2);
    site.configure("host", on_the_host("--b"));
    site.wait_for(&id, &flag, "--b");
    site.wait_for(&id, MAX_UNAVAILABLE, 1);
    site.run(name, Pod::Running);
    site.wait_for(&id, NOTE, Value::Null);
    site.wait_for(&id, MAX_UNAVAILABLE, "25%");
    site.condition(&revision, "RuntimeHealthy", true, "");
}
