//! `core start` as an operator meets it: elections, outages, missing rights and polling.

use flatplane_api::function;
use flatplane_object::{Id, Kind, object};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::*;

fn lease() -> Id {
    Kind::new("coordination.k8s.io/v1", "Lease")
        .in_namespace(Some("crossplane-system"), "crossplane-leader-election-core")
}

fn one_map(value: &str) -> Value {
    json!({"a": config_map("a", json!({"v": value}))})
}

#[test]
fn only_the_leader_writes_and_it_stops_when_it_loses_the_lease() {
    let plane = Plane::start("election");
    let first = plane.engine(&[]);
    let mut second = plane.candidate("kubeconfig", &[]);
    second.process.says("waiting for the lease crossplane-leader-election-core");
    until(|| second.probe("/readyz").0, |status| *status == 200);
    let world = World::on(&plane, "election");
    world.define("App", "Namespaced");
    world.compose("App", [python("script", MIRROR)]);
    world.mirror(one_map("1"));
    assert!(!second.leads() && second.metrics().sum("flatplane_writes_total", "") == 0.0);
    assert!(first.metrics().sum("function_run_function_response_total", "result_severity=\"Normal\"") > 0.0);
    let lines: Vec<Value> =
        first.process.says("wrote").lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    assert!(
        lines
            .iter()
            .any(|line| line["object"] == "ConfigMap election/a" && line["span"]["owner"] == "App election/app")
    );

    // A clean shutdown hands the lease over; it does not have to expire.
    let holder = world.exists(&lease()).text(&["spec", "holderIdentity"]).map(str::to_owned);
    first.stop();
    assert_ne!(world.exists(&lease()).text(&["spec", "holderIdentity"]), holder.as_deref());
    second.wait_until_leading();
    world.mirror(one_map("2"));

    world.patch(&lease(), json!({"spec": {"holderIdentity": "usurper", "leaseDurationSeconds": 2}}));
    assert!(!second.process.exit().success());
    assert_mentions(&second.process.output(), &["lost the lease", "usurper"]);
    assert_eq!(world.exists(&lease()).text(&["spec", "holderIdentity"]), Some("usurper"));

    // A holder that never renews is replaced.
    let mut third = plane.engine(&[]);
    world.mirror(one_map("3"));
    third.process.signal(Signal::INT);
    assert!(third.process.exit().success());
}

/// Field fault 26.
#[test]
fn an_outage_while_an_xrd_is_being_established_shows_and_passes() {
    let plane = Plane::start("outage");
    let engine = plane.engine(&[]);
    let world = World::on(&plane, "outage");
    world.define("App", "Namespaced");
    for kind in ["App", "Late"] {
        world.compose(kind, [python("script", MIRROR)]);
    }
    world.mirror(one_map("1"));

    // The engine is held while the XRD arrives, and let go only when the server is away.
    engine.process.signal(Signal::STOP);
    let xrd = world.apply(&world.xrd("Late", "Namespaced")).id();
    world.delete(&world.map("a"));
    let mut cluster = plane.cluster.lock().unwrap();
    block_on(cluster.stop_api_server());
    engine.process.signal(Signal::CONT);
    let (_, reason) = until(|| engine.probe("/readyz"), |(status, _)| *status == 503);
    assert_mentions(&reason, &["cannot watch"]);
    assert_eq!(engine.probe("/healthz").0, 200);
    let newcomer = plane.candidate("kubeconfig", &[]);
    until(
        || newcomer.probe("/readyz"),
        |(status, reason)| *status == 503 && reason.contains("cannot reach the API server"),
    );

    block_on(cluster.start_api_server()).unwrap();
    world.condition(&xrd, "Established", true, "");
    world.ready(&world.composite(&world.id("Late", "late"), json!({"children": {"b": config_map("b", json!({}))}})));
    world.exists(&world.map("a"));
    engine.wait_until_leading();
    world.patch(&world.map("a"), json!({"data": {"v": "drifted"}}));
    world.wait_for(&world.map("a"), "/data/v", "1");
}

/// Field fault 26: conditions say when watches do not work.
#[test]
fn a_kind_that_may_not_be_listed_shows_in_conditions_until_it_may() {
    let plane = Plane::start("rights");
    let grant = |more: Value| {
        let own = json!({"apiGroups": ["apiextensions.k8s.io", "apiextensions.crossplane.io", "pkg.crossplane.io", "coordination.k8s.io"], "resources": ["*"], "verbs": ["*"]});
        let rest = json!({"apiGroups": ["", "rights.test"], "resources": ["*"], "verbs": ["get", "create", "update", "patch"]});
        let listing = json!({"apiGroups": ["", "rights.test"], "resources": more, "verbs": ["list", "watch"]});
        plane.kube.apply(&object! {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "engine"}, "rules": [own, rest, listing]});
    };
    grant(json!(["nothing"]));
    plane.kube.apply(&object! {
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding", "metadata": {"name": "engine"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "engine"},
        "subjects": [{"apiGroup": "rbac.authorization.k8s.io", "kind": "User", "name": "engine"}],
    });
    let mut kubeconfig = Value::from(yaml(plane.cluster.lock().unwrap().kubeconfig()));
    kubeconfig["users"][0]["user"]["as"] = json!("engine");
    std::fs::write(plane.dir.join("limited"), kubeconfig.to_string()).unwrap();
    let engine = plane.candidate("limited", &[]);
    engine.wait_until_leading();

    let world = World::on(&plane, "rights");
    world.compose("App", [python("script", MIRROR)]);
    let xrd = world.apply(&world.xrd("App", "Namespaced")).id();
    assert_mentions(&world.condition(&xrd, "Established", false, "cannot watch App").message, &["forbidden"]);
    let app = world.app(json!({"children": one_map("1")}));
    grant(json!(["apps"]));
    world.condition(&xrd, "Established", true, "");

    assert_mentions(&world.unsynced(&app, "cannot watch ConfigMap"), &["forbidden"]);
    world.exists(&world.map("a"));
    world.ready(&world.composite(&world.id("App", "unaffected"), json!({})));
    assert_eq!(engine.probe("/readyz").0, 200);

    grant(json!(["apps", "configmaps"]));
    world.ready(&app);
    world.patch(&world.map("a"), json!({"data": {"v": "drifted"}}));
    world.wait_for(&world.map("a"), "/data/v", "1");

    // A delete that is refused keeps the reference, so the child does not leak.
    world.app(json!({}));
    world.unsynced(&app, "cannot delete composed resource ConfigMap rights/a");
    world.refers_to(&app, &["a"]);
}

#[test]
fn with_realtime_off_children_are_polled_and_not_watched() {
    let plane = Plane::start("polling");
    let engine = plane.engine(&[
        "--enable-realtime-compositions=false",
        "--poll-interval=300ms",
        "--leader-election=false",
        "--enable-builtin-functions=false",
    ]);
    let _registry = crate::functions::divert(&plane.kube, "polling", &["xpkg.crossplane.io"]);
    let world = World::on(&plane, "polling");
    world.define("App", "Namespaced");
    world.compose("App", [python("script", MIRROR)]);
    world.mirror(one_map("1"));
    world.patch(&world.map("a"), json!({"data": {"v": "drifted"}}));
    world.wait_for(&world.map("a"), "/data/v", "1");

    let runs = engine.reconciles("composite/");
    until(|| engine.reconciles("composite/"), |now| *now > runs + 3.0);
    assert!(!engine.metrics().series("flatplane_store_objects").any(|(labels, _)| labels.contains("ConfigMap")));
    assert_eq!(world.get(&lease()), None);
    world.condition(&function::kind().named("auto-ready"), "Healthy", false, "built-in functions are turned off");
}

#[test]
fn bad_flags_and_files_are_refused_by_name() {
    let dir = scratch("refusals");
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    let kubeconfig = json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": format!("http://{address}")}}],
    });
    std::fs::write(dir.join("config"), kubeconfig.to_string()).unwrap();
    let port = format!("--metrics-port={}", address.port());
    for (flags, parts) in [
        (&["--kubeconfig=missing"][..], &["cannot read the kubeconfig", "missing"][..]),
        (&["--kubeconfig=config", "--context=other"], &["other"]),
        (&["--poll-interval=60"], &["--poll-interval", "a number and a unit"]),
        (&["--kubeconfig=config", "--tls-client-certs-dir=none"], &["none/ca.crt"]),
        (
            &["--kubeconfig=config", "--bind-address=127.0.0.1", "--health-probe-port=0", &port],
            &["--metrics-port", "in use"],
        ),
    ] {
        let mut process = Process::start(&dir, &[&["core", "start"], flags].concat());
        assert!(!process.exit().success());
        assert_mentions(&process.output(), parts);
    }
}
