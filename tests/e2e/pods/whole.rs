//! What changes the whole installation, or needs it quiet.

use std::{collections::BTreeSet, fs, sync::LazyLock};

use flatplane_object::{Id, Kind, Object};
use serde_json::{Value, json};

use super::{
    configurations::PLATFORM,
    install::*,
    node::*,
    providers::{PAIR, serves},
};
use crate::harness::*;

fn webhook_configuration() -> Id {
    Kind::new("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration").named("crossplane-no-usages")
}

/// The node's ports on which processes listen that have `part` in their command lines, whose words end with NUL.
fn ports_of(part: &str) -> BTreeSet<u16> {
    let sockets = run("ss", &["--no-header", "--listening", "--tcp", "--numeric", "--processes"]);
    let port = |line: &str| {
        let process = line.split_once("pid=")?.1.split(',').next()?;
        let command = fs::read_to_string(format!("/proc/{process}/cmdline")).ok()?;
        let port = line.split_whitespace().nth(3).unwrap().rsplit(':').next().unwrap();
        command.contains(part).then(|| port.parse().unwrap())
    };
    sockets.lines().filter_map(port).collect()
}

/// Lets time pass, by the only thing that is done at rest.
fn wait_for_renewals() {
    for name in ["crossplane-leader-election-core", "crossplane-leader-election-rbac"] {
        let before = KUBE.exists(&system("coordination.k8s.io/v1", "Lease", name));
        KUBE.wait(&before.id(), |lease| lease.resource_version() != before.resource_version());
    }
}

/// Every write of the engine and the RBAC manager so far, Leases and dry runs aside.
fn writes() -> Vec<String> {
    let is_write = |request: &&Value| {
        !["get", "list", "watch"].contains(&request["verb"].as_str().unwrap())
            && request["objectRef"]["resource"] != "leases"
            && !request["requestURI"].as_str().unwrap().contains("dryRun=")
    };
    let describe = |it: &Value| format!("{} {} {}", it["verb"], it["requestURI"], it["responseStatus"]["code"]);
    requests().iter().filter(is_write).map(describe).collect()
}

/// With whatever the other tests have left, too.
#[test]
#[ignore = "needs real Pods: scripts/test-pods"]
fn a_full_cluster_is_not_written_to_at_rest_or_after_a_restart() {
    let mut world = alone("rest");
    world.plane.restore();
    LazyLock::force(&PAIR);
    LazyLock::force(&PLATFORM);
    let settled = eventually(|| {
        let before = writes().len();
        wait_for_renewals();
        let since = writes().split_off(before);
        if since.is_empty() { Ok(before) } else { Err(since) }
    });
    assert!(settled > 0);

    kubectl(&["delete", "pods", "--selector=release=crossplane"]).unwrap();
    leader();
    ready_pods(RBAC_MANAGER, 1);
    until(|| metrics().sum("controller_runtime_reconcile_total", "apps.platform.test"), |count| *count > 0.0);
    wait_for_renewals();
    wait_for_renewals();
    assert_eq!(writes()[settled..], [""; 0]);
}

/// Field fault 11.
#[test]
#[ignore = "needs real Pods: scripts/test-pods"]
fn no_port_is_bound_but_the_configured_ones() {
    let mut world = alone("ports");
    world.plane.restore();
    for provider in &*PAIR {
        serves(&world, &provider.name, "one", "v1.0.0");
    }
    assert_eq!(ports_of("flatplane\0"), [9600, 9601, 9602].into());
    assert_eq!(ports_of("--group=left."), [9610, 9611].into());
    assert_eq!(ports_of("--group=right."), [9620, 9621].into());
    until(|| http_get("127.0.0.1:9602", "/readyz"), |(status, _)| *status == 200);

    let rbac_manager = ["rbacManager.hostNetwork=true", "rbacManager.readiness.port=9603"];
    world.plane.install(&[&["metrics.enabled=false", "webhooks.enabled=false"], &rbac_manager[..]].concat());
    assert_eq!(ports_of("flatplane\0core\0"), [9602].into());
    assert_eq!(ports_of("flatplane\0rbac\0"), [9603].into());
    world.gone(&webhook_configuration());
}

#[test]
#[ignore = "needs real Pods: scripts/test-pods"]
fn two_replicas_both_serve_the_webhook() {
    let mut world = alone("replicas");
    world.plane.install(&["hostNetwork=false", "replicas=2"]);
    let configuration = world.exists(&webhook_configuration());
    let path = configuration.as_value()["webhooks"][0]["clientConfig"]["service"]["path"].as_str().unwrap();

    // The API server reaches it through the Service, and trusts its certificate.
    let mut used = Object::new(&world.map("used"));
    used.set(&["metadata", "labels", "crossplane.io/in-use"], "true");
    let used = world.apply(&used);
    eventually(|| kubectl(&["delete", "configmap", "used", "--namespace", &world.name]));

    let kind = json!({"group": "", "version": "v1", "kind": "ConfigMap"});
    let request = json!({"uid": "asked", "kind": kind, "operation": "DELETE", "name": "used", "namespace": world.name, "oldObject": used.as_value()});
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    let file = folder().join("review.json");
    fs::write(&file, review.to_string()).unwrap();
    for pod in ready_pods(ENGINE, 2) {
        let url = format!("/api/v1/namespaces/{SYSTEM}/pods/https:{}:9600/proxy{path}", pod.name());
        let answer = kubectl(&["create", "--raw", &url, "--filename", file.to_str().unwrap()]).unwrap();
        let answer: Value = serde_json::from_str(&answer).unwrap();
        assert_eq!((&answer["response"]["uid"], &answer["response"]["allowed"]), (&json!("asked"), &json!(true)));
    }
}

#[test]
#[ignore = "needs real Pods: scripts/test-pods"]
fn uninstalling_removes_the_webhook_that_fails_closed_and_no_crd() {
    let mut world = alone("uninstall");
    world.plane.restore();
    LazyLock::force(&PAIR);
    let widget = world.exists(&serves(&world, "left", "kept", "v1.0.0"));
    assert_eq!(world.exists(&webhook_configuration()).as_value()["webhooks"][0]["failurePolicy"], "Fail");
    let crds =
        || kubectl(&["get", "crds", "-o=custom-columns=:.metadata.name,:.metadata.uid,:.metadata.deletionTimestamp"]);
    let before = crds().unwrap();
    assert_mentions(&before, &["providers.pkg.crossplane.io", "widgets.left.example.org"]);

    world.plane.uninstall();
    world.gone(&webhook_configuration());
    ready_pods("release=crossplane", 0);
    assert_eq!(crds().unwrap(), before);
    world.assert_alive(&widget);

    // Deleted, an aggregated role could come back without Helm's labels, and block the next installation.
    let release = kubectl(&["get", "clusterrole/crossplane", "-o=jsonpath={.metadata.annotations}"]).unwrap();
    assert_mentions(&release, &["meta.helm.sh/release-name"]);
    world.plane.restore();
}
