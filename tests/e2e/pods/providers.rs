//! Providers on the host's network.

use std::{convert::identity, fs, sync::LazyLock};

use flatplane_object::{Id, Kind, Object};
use serde_json::{Value, json};

use super::{install::shared, node::*, packages::*};
use crate::harness::*;

/// Two healthy providers, `left` on the ports 9610 and 9611 and `right` on 9620 and 9621.
pub(super) static PAIR: LazyLock<[Id; 2]> = LazyLock::new(|| {
    let pair = [("left", "961"), ("right", "962")].map(|(name, ports)| on_host(name, ports));
    pair.iter().for_each(|provider| _ = healthy(provider));
    pair
});

/// The `spec` of the manual's DeploymentRuntimeConfig for the host's network, with its ports moved from 961x.
fn documented(ports: &str) -> Value {
    let page = fs::read_to_string(format!("{ROOT}/docs/runtimes.md")).unwrap();
    let mut documents =
        page.split("```yaml\n").skip(1).flat_map(|rest| rest.split("```").next().unwrap().split("---\n"));
    let manifest = documents.find(|text| text.contains("--webhook-port=9610")).expect("the manual has the manifest");
    yaml(&manifest.replace("961", ports)).as_value()["spec"].clone()
}

fn on_host(name: &str, ports: &str) -> Id {
    install("Provider", name, &provider(name, "v1.0.0", identity), Some(documented(ports)))
}

fn widget<P>(world: &World<P>, provider: &str, version: &str, name: &str, for_provider: Value) -> Object {
    let kind = Kind::new(&format!("{provider}.example.org/{version}"), "Widget");
    let mut widget = Object::new(&kind.in_namespace(Some(&world.name), name));
    widget.set(&["spec", "forProvider"], for_provider);
    widget
}

/// Makes a Widget in the old version, which takes both webhooks, and waits until this release has made it ready.
#[track_caller]
pub(super) fn serves<P>(world: &World<P>, provider: &str, name: &str, release: &str) -> Id {
    let old = widget(world, provider, "v1alpha1", name, json!({"colour": "teal"}));
    // A provider has no readiness probe, so it counts as healthy a moment before it listens.
    eventually(|| world.create(&old));
    let id = widget(world, provider, "v1", name, Value::Null).id();
    world.condition(&id, "Ready", true, "");
    let stored = world.wait_for(&id, "/status/atProvider/release", release);
    assert_eq!(stored.as_value()["spec"]["forProvider"], json!({"color": "teal"}));
    id
}

#[test]
#[ignore = "needs real Pods: scripts/test-pods"]
fn two_providers_share_the_host_network_and_the_api_server_calls_their_webhooks() {
    let world = shared("pair");
    for (provider, webhook, metrics) in [(&PAIR[0], 9610, 9611), (&PAIR[1], 9620, 9621)] {
        let name: &str = &provider.name;
        let id = serves(&world, name, "one", "v1.0.0");
        world.wait_for(&world.map(&format!("one.{name}.example.org")), "/data/color", "teal");
        world.patch(&id, json!({"spec": {"forProvider": {"color": "red"}}}));
        world.wait_for(&widget(&world, name, "v1alpha1", "one", Value::Null).id(), "/spec/forProvider/colour", "red");
        let refusal = world.refusal(&widget(&world, name, "v1", "two", json!({"color": "invisible"})));
        assert_mentions(&refusal, &[&format!("a Widget of {name}.example.org cannot be invisible")]);

        let pod = ready_pods(&label(provider), 1).remove(0);
        assert_eq!(pod.text(&["status", "podIP"]), pod.text(&["status", "hostIP"]));
        let slices = Kind::new("discovery.k8s.io/v1", "EndpointSlice");
        let slices = world.list(&slices, Some(SYSTEM), &format!("labelSelector=kubernetes.io/service-name={name}"));
        assert_eq!(slices[0].as_value()["ports"][0]["port"], webhook);
        let counts = Metrics(http_get(&format!("127.0.0.1:{metrics}"), "/metrics").1);
        assert!(counts.sum("controller_runtime_webhook_requests_total", r#"code="200",webhook="/convert""#) >= 2.0);

        // Its rights come from the RBAC manager, and end at its own kinds.
        let account =
            format!("--as=system:serviceaccount:{SYSTEM}:{}", pod.text(&["spec", "serviceAccountName"]).unwrap());
        for other in ["left", "right"] {
            let listed = kubectl(&["get", &format!("widgets.{other}.example.org"), &account]);
            assert_eq!(listed.is_ok(), other == name, "{listed:?}");
        }
        world.delete(&id);
        world.gone(&id);
        world.gone(&world.map(&format!("one.{name}.example.org")));
    }
}

#[test]
#[ignore = "needs real Pods: scripts/test-pods"]
fn two_packages_on_one_port_get_a_warning_and_moving_one_mends_it() {
    let world = shared("clash");
    let first = on_host("early", "963");
    healthy(&first);
    let second = on_host("late", "963");
    let revision = current_revision(&second);
    let warns = |event: &String| ["Warning", "early", "late", "9630"].iter().all(|part| event.contains(part));
    until(|| [world.events(&second), world.events(&revision)].concat(), |events| events.iter().any(warns));
    world.condition(&second, "Healthy", false, "");
    serves(&world, "early", "one", "v1.0.0");

    configure("late", documented("964"));
    healthy(&second);
    serves(&world, "late", "one", "v1.0.0");
}

#[test]
#[ignore = "needs real Pods: scripts/test-pods"]
fn an_upgrade_on_the_host_network_hands_over_the_ports_and_a_failed_one_hands_them_back() {
    let world = shared("handover");
    let id = on_host("moving", "965");
    healthy(&id);
    let before = world.exists(&serves(&world, "moving", "first", "v1.0.0"));

    let working = provider("moving", "v2.0.0", identity);
    upgrade(&id, &working);
    let second = healthy(&id);
    serves(&world, "moving", "second", "v2.0.0");
    let stopped = ready_pods(&label(&id), 1).remove(0);
    assert_eq!(stopped.text(&["metadata", "labels", "pkg.crossplane.io/revision"]), Some(second.name()));

    world.assert_alive(&stopped);
    upgrade(&id, &provider("moving", "v3.0.0", crashing));
    current_revision(&id);
    world.gone(&stopped.id());
    ready_pods(&label(&second.id()), 1);
    serves(&world, "moving", "third", "v2.0.0");
    world.condition(&id, "Healthy", false, "");

    upgrade(&id, &working);
    healthy(&id);
    serves(&world, "moving", "fourth", "v2.0.0");
    world.assert_alive(&before);
}
