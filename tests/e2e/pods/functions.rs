//! Functions written with the Python SDK, in Pods.

use std::{
    collections::BTreeSet,
    convert::identity,
    fs,
    process::Command,
    sync::atomic::{AtomicU64, Ordering},
};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use flatplane_object::{Id, Object};
use serde_json::{Value, json};

use super::{
    install::{Shared, metrics, shared},
    node::*,
    packages::*,
    proxy,
};
use crate::harness::*;

/// Reports the edit that it saw, who called, and who answered. The Pods that have answered add up over an edit, since
/// a status that changed with each call would never settle.
const REPORT: &str = r#"
out = xr.get("status", {}).get("out", {})
earlier = out if out.get("edit") == xr["spec"]["edit"] else {}
show(
    edit=xr["spec"]["edit"],
    release=earlier.get("release", state["release"]),
    pods=sorted({state["host"], *earlier.get("pods", [])}),
    caller=[name.decode() for name in grpc_context.peer_identities()],
)
"#;

/// A Function named after the world, and a composite that calls it.
struct Scene {
    world: World<Shared>,
    function: Id,
    app: Id,
}

impl Scene {
    fn new(name: &str, config: Option<Value>) -> Self {
        let world = shared(name);
        let function = install("Function", name, &function(name, "v1.0.0", identity), config);
        world.define("App", "Namespaced");
        world.compose("App", [python_in(name, REPORT)]);
        healthy(&function);
        let app = world.app(json!({"edit": 0}));
        world.ready(&app);
        Self { world, function, app }
    }

    /// Edits the composite, and returns the function's report on that edit.
    #[track_caller]
    fn edit(&self) -> Value {
        static EDITS: AtomicU64 = AtomicU64::new(1);
        let edit = EDITS.fetch_add(1, Ordering::Relaxed);
        self.world.patch(&self.app, json!({"spec": {"edit": edit}}));
        self.world.wait_for(&self.app, "/status/out/edit", edit).as_value()["status"]["out"].clone()
    }

    /// The Pods that answer over ten edits.
    fn answering(&self) -> BTreeSet<String> {
        (0..10).flat_map(|_| serde_json::from_value::<Vec<String>>(self.edit()["pods"].take()).unwrap()).collect()
    }

    /// The reconciles of the composite and the calls of the function that have failed.
    fn failures(&self) -> f64 {
        let (metrics, name) = (metrics(), &self.world.name);
        let count = |metric, ours: &str, failed: &str| {
            let series: Vec<_> = metrics.series(metric).filter(|(labels, _)| labels.contains(ours)).collect();
            assert!(!series.is_empty(), "no {metric} for {ours}");
            series.iter().filter(|(labels, _)| labels.contains(failed)).map(|(_, count)| count).sum::<f64>()
        };
        count("controller_runtime_reconcile_total", &format!("apps.{name}.test"), r#"result="error""#)
            + count("function_run_function_response_total", &format!(r#"function_name="{name}""#), r#""Error""#)
    }
}

pub(super) fn python_in(function: &str, script: &str) -> Value {
    let mut step = python("script", script);
    step["functionRef"]["name"] = json!(function);
    step
}

fn names(pods: &[Object]) -> BTreeSet<String> {
    pods.iter().map(|pod| pod.name().to_owned()).collect()
}

fn is_called_over_mutual_tls(name: &str, port: u16, config: Option<Value>) {
    let scene = Scene::new(name, config);
    let address = format!("{name}.{SYSTEM}:{port}");
    assert_eq!(healthy(&scene.function).text(&["status", "endpoint"]), Some(&*format!("dns:///{address}")));
    let report = scene.edit();
    assert_eq!(report["pods"], json!(names(&ready_pods(&label(&scene.function), 1))));
    assert_mentions(&report["caller"].to_string(), &["crossplane"]);

    let (dir, secret) = (folder(), scene.world.exists(&system("v1", "Secret", "crossplane-tls-client")));
    for file in ["ca.crt", "tls.crt", "tls.key"] {
        fs::write(dir.join(file), BASE64_STANDARD.decode(secret.text(&["data", file]).unwrap()).unwrap()).unwrap();
    }
    // In TLS 1.2 the server's verdict on the client is part of the handshake.
    let connect = |identity: &[&str]| {
        let mut client = Command::new("openssl");
        client.args(["s_client", "-tls1_2", "-alpn", "h2", "-connect", &address, "-CAfile", "ca.crt"]);
        client.args(["-verify_return_error", "-verify_hostname", &format!("{name}.{SYSTEM}")]);
        attempt(client.args(identity).current_dir(&dir))
    };
    connect(&["-cert", "tls.crt", "-key", "tls.key"]).unwrap();
    assert_mentions(&connect(&[]).unwrap_err(), &["Verification: OK"]);
}

#[test]
#[ignore = "needs real Pods: scripts/test-pods"]
fn a_function_is_called_over_mutual_tls() {
    is_called_over_mutual_tls("plain", 9443, None);
}

#[test]
#[ignore = "needs real Pods: scripts/test-pods"]
fn a_function_is_called_over_mutual_tls_on_a_moved_port() {
    let ports = json!([{"name": "grpc", "containerPort": 9700}]);
    let container = json!({"name": "package-runtime", "args": ["--address=0.0.0.0:9700"], "ports": ports});
    let deployment = json!({"spec": {"selector": {}, "template": {"spec": {"containers": [container]}}}});
    is_called_over_mutual_tls("moved", 9700, Some(json!({"deploymentTemplate": deployment})));
}

/// Field fault 13.
#[test]
#[ignore = "needs real Pods: scripts/test-pods"]
fn no_reconcile_fails_during_an_upgrade_or_a_failed_one() {
    let scene = Scene::new("steady", None);
    let (working, broken) = (function("steady", "v2.0.0", identity), function("steady", "v3.0.0", crashing));
    let (old, before) = (ready_pods(&label(&scene.function), 1).remove(0), scene.failures());

    upgrade(&scene.function, &working);
    let mut releases = vec![json!("v1.0.0")];
    eventually(|| {
        releases.push(scene.edit()["release"].take());
        if scene.world.get(&old.id()).is_none() { Ok(()) } else { Err("the old Pod is still there") }
    });
    releases.dedup();
    assert_eq!(releases, ["v1.0.0", "v2.0.0"]);
    healthy(&scene.function);
    assert_eq!(scene.failures(), before, "{}", scene.world.tracker.story());

    let serving = ready_pods(&label(&scene.function), 1).remove(0);
    upgrade(&scene.function, &broken);
    let revision = current_revision(&scene.function);
    until(
        || {
            assert_eq!(scene.edit()["release"], "v2.0.0");
            restarts(&revision)
        },
        |restarts| *restarts >= 2,
    );
    scene.world.condition(&scene.function, "Healthy", false, "");
    scene.world.assert_alive(&serving);

    upgrade(&scene.function, &working);
    until(|| (scene.edit()["release"].take(), pods(&label(&scene.function)).len()), |now| *now == (json!("v2.0.0"), 1));
    healthy(&scene.function);
    scene.world.assert_alive(&serving);
    assert_eq!(scene.failures(), before, "{}", scene.world.tracker.story());
}

/// Field fault 9.
#[test]
#[ignore = "needs real Pods: scripts/test-pods"]
fn new_pods_get_calls_and_one_that_leaves_the_service_gets_none() {
    let replicas =
        |count: u8| json!({"deploymentTemplate": {"spec": {"replicas": count, "selector": {}, "template": {}}}});
    let scene = Scene::new("scaled", Some(replicas(1)));
    let label = label(&scene.function);
    let first = ready_pods(&label, 1).remove(0);
    let before = scene.failures();

    configure("scaled", replicas(3));
    let three = names(&ready_pods(&label, 3));
    until(|| scene.answering(), |answering| *answering == three);

    // It goes on running, so only its absence from the Service can stop the calls.
    scene.world.patch(&first.id(), json!({"metadata": {"labels": null}}));
    let rest = names(&ready_pods(&label, 3));
    until(|| scene.answering(), |answering| *answering == rest);
    scene.world.assert_alive(&first);
    assert_eq!(scene.failures(), before, "{}", scene.world.tracker.story());
}

/// Field fault 12.
#[test]
#[ignore = "needs real Pods: scripts/test-pods"]
fn a_function_whose_domain_is_in_no_proxy_is_called_directly() {
    let asked = proxy::start();
    let scene = Scene::new("direct", None);
    assert_eq!(scene.edit()["release"], "v1.0.0");

    let outside = install("Function", "outside", "elsewhere.test/acme/outside:v1.0.0", None);
    let asked = until(|| asked.lock().unwrap().clone(), |asked| !asked.is_empty());
    assert!(asked.iter().all(|line| line.starts_with("CONNECT elsewhere.test:443 ")), "{asked:?}");
    scene.world.delete(&outside);
    scene.world.gone(&outside);
}

/// Field fault 21.
#[test]
#[ignore = "needs real Pods: scripts/test-pods"]
fn a_service_account_of_a_fixed_name_passes_to_the_new_revision() {
    let scene = Scene::new("account", Some(json!({"serviceAccountTemplate": {"metadata": {"name": "fixed"}}})));
    let before = scene.world.exists(&system("v1", "ServiceAccount", "fixed"));

    upgrade(&scene.function, &function("account", "v2.0.0", identity));
    let revision = healthy(&scene.function);
    let pod = ready_pods(&label(&revision.id()), 1).remove(0);
    assert_eq!(pod.text(&["spec", "serviceAccountName"]), Some("fixed"));
    until(|| scene.edit()["release"].take(), |release| release == "v2.0.0");

    scene.world.assert_alive(&before);
    let account = scene.world.exists(&before.id());
    let controllers =
        account.items(&["metadata", "ownerReferences"]).iter().filter(|owner| owner["controller"] == true);
    assert_eq!(Vec::from_iter(controllers.map(|owner| &owner["name"])), [revision.name()]);
}

/// Field fault 13.
#[test]
#[ignore = "needs real Pods: scripts/test-pods"]
fn a_pinned_revision_serves_beside_the_active_one_and_plan_reaches_both() {
    let scene = Scene::new("pinned", None);
    let Scene { world, function: id, .. } = &scene;
    let first = healthy(id);
    let mut composition = world.composition("App", "App", [python_in("pinned", REPORT)]);
    composition.set(&["metadata", "annotations", "flatplane.dev/function-revisions"], "script=v1.0.0");
    world.apply(&composition);
    world.wait(&first.id(), |it| it.annotation("flatplane.dev/pinned-endpoint").is_some_and(|at| !at.is_empty()));

    upgrade(id, &function("pinned", "v2.0.0", identity));
    healthy(id);
    world.define("Part", "Namespaced");
    let report = r#"resource.update(rsp.desired.resources["map"], {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "by"}, "data": {"release": state["release"], "size": xr["spec"]["size"]}})"#;
    world.compose("Part", [python_in("pinned", report)]);
    let mut part = world.put(&world.id("Part", "free"), "spec", json!({"size": "1"}));
    world.wait_for(&world.map("by"), "/data/release", "v2.0.0");
    assert_eq!((scene.edit()["release"].as_str(), scene.failures()), (Some("v1.0.0"), 0.0));

    // From outside the cluster, through the API server.
    part.set(&["spec"], json!({"size": "2"}));
    let mut app = world.exists(&scene.app);
    app.set(&["spec", "edit"], 0);
    let (status, planned) = crate::planning::plan_in(folder().parent().unwrap(), &[part, app], &[]);
    assert_eq!(status, 0, "{planned}");
    assert_mentions(&planned, &["~ data.size: \"1\" → \"2\"", "2 owners are affected"]);

    world.compose("App", [python_in("pinned", REPORT)]);
    until(|| scene.edit(), |report| report["release"] == "v2.0.0");
    let pinners = world.list(&flatplane_api::revision::kind(), None, "labelSelector=flatplane.dev/pins-functions=true");
    pinners.iter().for_each(|revision| world.delete(&revision.id()));
    let name = format!("{}-pinned", first.name());
    world.gone(&system("apps/v1", "Deployment", &name));
    world.gone(&system("v1", "Service", &name));
}
