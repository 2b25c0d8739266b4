//! Endpoints behind real DNS and a proxy.

use std::collections::BTreeSet;

use flatplane_object::{Id, Kind, Object};
use flatplane_test_support::python::PythonFunction;
use serde_json::json;

use super::{install::shared, node::*, proxy};
use crate::{endpoints::*, harness::*};

/// What depends on a test's own processes must not stay for the tests that need the cluster quiet.
pub(super) fn remove(ids: &[Id]) {
    for id in ids {
        KUBE.delete(id);
        KUBE.gone(id);
    }
}

#[test]
#[ignore = "needs real Pods: scripts/test-pods"]
fn an_endpoint_is_called_over_tls_through_the_proxy() {
    let (world, ours) = (shared("proxied"), authority("ours"));
    proxy::start();
    let server = serve(&ours, proxy::BEHIND, &[]);
    put_secret(&world, "proxied", &keys(&ours, "engine"));
    world.define("App", "Namespaced");
    let address = server.address().replace("127.0.0.1", proxy::BEHIND);
    let (function, app) = caller(&world, "proxied", secured(&address, "proxied"), "");
    world.condition(&function, "Healthy", true, &address);
    world.ready(&app);
    drop(server);
    world.condition(&function, "Healthy", false, &address);
    remove(&[app, function]);
}

/// The proxy would refuse this name, so NO_PROXY is at work too.
#[test]
#[ignore = "needs real Pods: scripts/test-pods"]
fn calls_go_to_each_address_of_an_endpoint_as_its_name_changes() {
    let world = shared("spread");
    // Addresses of the node that nothing else has.
    let ips = ["192.0.2.61", "192.0.2.62", "192.0.2.63"];
    let servers = ips.map(|ip| {
        run("ip", &["address", "add", &format!("{ip}/32"), "dev", "uplink"]);
        block_on(PythonFunction::start(&["--insecure", "--address", &format!("{ip}:9661")]))
    });
    world.put(&system("v1", "Service", "spread"), "spec", json!({"clusterIP": "None"}));
    world.define("App", "Namespaced");
    let script = "
import os
out = xr.get('status', {}).get('out', {})
earlier = out.get('by', []) if out.get('edit') == xr['spec'].get('edit', 0) else []
show(edit=xr['spec'].get('edit', 0), by=sorted({os.getpid(), *earlier}))";
    let (function, app) = caller(&world, "spread", insecure_endpoint(&format!("spread.{SYSTEM}:9661")), script);

    let mut edit = 0;
    let mut answering = || {
        edit += 1;
        world.patch(&app, json!({"spec": {"edit": edit}}));
        let out = world.wait_for(&app, "/status/out/edit", edit).as_value()["status"]["out"].clone();
        serde_json::from_value::<Vec<u32>>(out["by"].clone()).unwrap()
    };
    for named in [0..1, 0..3, 1..3] {
        let endpoints = ips[named.clone()].iter().map(|ip| json!({"addresses": [ip], "conditions": {"ready": true}}));
        let mut slice =
            Object::new(&Kind::new("discovery.k8s.io/v1", "EndpointSlice").in_namespace(Some(SYSTEM), "spread"));
        let labels = json!({"kubernetes.io/service-name": "spread", "service.kubernetes.io/headless": ""});
        slice.set(&["metadata", "labels"], labels);
        slice.set(&["addressType"], "IPv4");
        slice.set(&["endpoints"], Vec::from_iter(endpoints));
        world.apply(&slice);
        let expected: BTreeSet<u32> = servers[named].iter().map(PythonFunction::id).collect();
        until(|| (0..10).flat_map(|_| answering()).collect::<BTreeSet<_>>(), |found| *found == expected);
    }
    remove(&[app, function]);
}
