//! `core start --insecure`. What needs Pods is in `pods::outside`.

use flatplane_object::{Id, Kind, Object};
use serde_json::{Value, json};

use crate::{endpoints::*, harness::*};

const START: [&str; 5] = ["core", "start", "--insecure", "--kubeconfig=kubeconfig", "--health-probe-port=0"];

fn start(plane: &Plane, flags: &[&str]) -> Process {
    Process::start(&plane.dir, &[&START[..], flags].concat())
}

#[test]
fn it_warns_stays_on_loopback_and_needs_no_certificate_unless_a_function_names_one() {
    let plane = Plane::start("insecure");
    let engine = Engine::of(start(&plane, &[]));
    engine.wait_until_leading();
    let output = engine.process.says("nothing refuses to delete an object that is in use");
    assert_mentions(&output, &["--insecure is for development"]);
    let first: Value = serde_json::from_str(output.lines().next().unwrap()).unwrap();
    assert!(
        ["health", "metrics"].iter().all(|port| first[port].as_str().unwrap().starts_with("127.0.0.1:")),
        "{first}"
    );

    let (world, address) = (World::on(&plane, "insecure"), plane.python.address());
    world.define("App", "Namespaced");
    let (function, app) = caller(&world, "local", json!({"flatplane.dev/endpoint": address}), "");
    world.condition(&function, "Healthy", true, address);
    world.ready(&app);
    put_secret(&world, "local", &keys(&authority("ours"), "engine"));
    world.function("local", "example.org/local:v1", secured(address, "local"));
    world.unsynced(&app, address);

    world.put(&world.core("Service", "empty"), "spec", json!({"ports": [{"port": 443}]}));
    for (port, why) in [(443, "has no ready Pod"), (444, "has no port 444")] {
        world.function(
            "local",
            "example.org/local:v1",
            json!({"flatplane.dev/endpoint": format!("empty.insecure.svc:{port}")}),
        );
        world.condition(&function, "Healthy", false, &format!("the Service insecure/empty {why}"));
    }
    engine.stop();
    start(&plane, &["--bind-address=127.0.0.2"]).says("\"health\":\"127.0.0.2:");
}

#[test]
fn it_leaves_a_working_engine_and_its_webhook_alone_and_follows_a_dead_one() {
    let plane = Plane::start("insecure-lease");
    let resident = plane.engine(&["--webhook-service-name=hooks"]);
    let lease = Kind::new("coordination.k8s.io/v1", "Lease")
        .in_namespace(Some("crossplane-system"), "crossplane-leader-election-core");
    let holder = plane.kube.exists(&lease).text(&["spec", "holderIdentity"]).unwrap().to_owned();
    let taken = format!("another engine is at work: {holder} holds the lease crossplane-system/");
    for (flag, why) in [
        ("--debug", &*taken),
        ("--namespace=elsewhere", &taken),
        ("--serverless", &taken),
        ("--leader-election=false", "--insecure needs leader election"),
        ("--webhook-service-name=hooks", "a webhook that nobody serves"),
    ] {
        let mut guest = start(&plane, &[flag]);
        assert_eq!(guest.exit().code(), Some(1));
        assert_mentions(&guest.output(), &[why]);
    }
    assert!(resident.leads());
    assert_eq!(plane.kube.get(&Kind::new("v1", "Namespace").named("elsewhere")), None);
    let serverless = Id { name: "flatplane-serverless".into(), ..lease.clone() };
    assert_eq!(plane.kube.get(&serverless), None);

    let webhook = Kind::new("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration");
    let webhook: Object = plane.kube.exists(&webhook.named("crossplane-no-usages"));
    resident.stop();
    plane.kube.patch(&lease, json!({"spec": {"holderIdentity": "dead", "leaseDurationSeconds": 3}}));
    let guest = Engine::of(start(&plane, &["--serverless"]));
    guest.wait_until_leading();
    plane.kube.exists(&serverless);
    start(&plane, &["--serverless"]).says("another engine runs the source functions");
    guest.process.says("stays, so while nothing answers at the Service crossplane-system/hooks");
    assert_eq!(plane.kube.exists(&webhook.id()), webhook);
    guest.stop();

    start(&plane, &["--enable-webhooks=false"]).says("the cluster has no crossplane-no-usages");
    assert_eq!(plane.kube.get(&webhook.id()), None);
}
