//! The engine outside the cluster, beside a function, as its author runs it.

use std::convert::identity;

use flatplane_object::{Kind, Object};
use flatplane_test_support::python::PythonFunction;
use serde_json::json;

use super::{endpoints::remove, functions::python_in, install::*, node::*, packages::*};
use crate::{endpoints::*, harness::*};

/// The second Widget waits for the first. The ballast is more than a forwarded connection buffers.
const CHAIN: &str = r#"
rsp.context["ballast"] = "x" * 3_000_000
for key in ["first", "second"]:
    widget = {"apiVersion": "visitor.example.org/v1", "kind": "Widget", "metadata": {"name": key}}
    resource.update(rsp.desired.resources[key], {**widget, "spec": {"forProvider": {"color": "teal"}}})
    if key not in req.observed.resources:
        break
    if resource.get_condition(req.observed.resources[key].resource, "Ready").status != "True":
        break
    rsp.desired.resources[key].ready = fnv1.READY_TRUE
"#;

/// A forwarded connection comes from the Pod's own loopback, which no other does.
const WHO: &str = r#"
peer = grpc_context.peer()
show(pod=state.get("host", "none"), forwarded="127.0.0.1" in peer or "::1" in peer, verified=bool(grpc_context.peer_identities()))
"#;

fn start(flags: &[&str]) -> Process {
    let usual = ["core", "start", "--insecure", "--health-probe-port=0", "--insecure-registry", REGISTRY];
    Process::start(&scratch("outside"), &[&usual[..], flags].concat())
}

#[test]
#[ignore = "needs real Pods: scripts/test-pods"]
fn an_insecure_engine_composes_with_a_local_function_a_provider_in_a_pod_and_a_function_in_a_pod() {
    let mut world = alone("outside");
    world.plane.restore();
    let resident = install("Function", "resident", &function("resident", "v1.0.0", identity), None);
    healthy(&resident);
    let external = ["--package-runtime=Function=External"];
    let mut refused = start(&external);
    assert_eq!(refused.exit().code(), Some(1));
    assert_mentions(&refused.output(), &["another engine is at work"]);

    world.plane.install(&["replicas=0"]);
    ready_pods(ENGINE, 0);
    let engine = Engine::of(start(&external));
    engine.wait_until_leading();
    engine.process.says("crossplane-no-usages stays");

    let visitor = install("Provider", "visitor", &provider("visitor", "v1.0.0", identity), None);
    healthy(&visitor);
    ready_pods(&label(&visitor), 1);
    let local = block_on(PythonFunction::start(&["--insecure"]));
    let laptop = world.function("laptop", "example.org/laptop:v1", json!({"flatplane.dev/endpoint": local.address()}));
    world.define("App", "Namespaced");
    let mut steps = [python_in("laptop", CHAIN), python_in("resident", WHO)];
    steps[1]["step"] = json!("who");
    let composition = world.apply(&world.composition("both", "App", steps));
    let app = world.app(json!({"crossplane": {"compositionRef": {"name": composition.name()}}}));
    world.condition(
        &Kind::new("visitor.example.org/v1", "Widget").in_namespace(Some("outside"), "second"),
        "Ready",
        true,
        "",
    );
    world.ready(&app);
    let answer = |pod: &Object| json!({"pod": pod.name(), "forwarded": true, "verified": true});
    let pod = ready_pods(&label(&resident), 1).remove(0);
    world.wait_for(&app, "/status/out", answer(&pod));

    world.delete(&pod.id());
    world.gone(&pod.id());
    let pod = ready_pods(&label(&resident), 1).remove(0);
    world.wait_for(&world.patch(&app, json!({"spec": {"edit": 1}})).id(), "/status/out", answer(&pod));
    world.condition(&resident, "Healthy", true, "");

    // As the manual has it: a packaged function moves to this machine, and back.
    let annotate =
        |address| world.patch(&resident, json!({"metadata": {"annotations": {"flatplane.dev/endpoint": address}}}));
    annotate(Some(local.address()));
    world.wait_for(&app, "/status/out/pod", "none");
    annotate(None);
    world.wait_for(&app, "/status/out", answer(&pod));
    world.condition(&resident, "Healthy", true, "");

    // Somebody else's Service, which maps its port and is not what the certificate names.
    let ports = json!([{"port": 443, "targetPort": "grpc"}]);
    let spec = json!({"selector": {"pkg.crossplane.io/function": "resident"}, "ports": ports});
    world.put(&system("v1", "Service", "front"), "spec", spec);
    let ours = world.exists(&system("v1", "Secret", "crossplane-tls-client"));
    let secret = world.put(&system("v1", "Secret", "front"), "data", ours.as_value()["data"].clone());
    world.patch(&secret.id(), json!({"stringData": {"serverName": format!("resident.{SYSTEM}")}}));
    let (front, fronted) = caller(&world, "front", secured(&format!("front.{SYSTEM}.svc:443"), "front"), WHO);
    world.wait_for(&fronted, "/status/out", answer(&pod));
    remove(&[app, fronted, laptop, front]);
    engine.stop();

    // Without External, it runs functions' packages too.
    let engine = Engine::of(start(&[]));
    engine.wait_until_leading();
    let newcomer = install("Function", "newcomer", &function("newcomer", "v1.0.0", identity), None);
    let pod = ready_pods(&label(&newcomer), 1).remove(0);
    world.wait_for(&app_of(&world, "newcomer", WHO), "/status/out", answer(&pod));
    engine.stop();
}
