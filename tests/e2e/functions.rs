//! Function objects, and the ways to reach a function.

use flatplane_api::{function, lock};
use flatplane_serve::certificates::{Algorithm, Authority};
use flatplane_test_support::python::PythonFunction;
use serde_json::{Value, json};

use crate::harness::*;

#[test]
fn a_built_in_is_healthy_at_once_with_a_revision_and_a_lock_entry() {
    let world = World::new("builtin");
    let repository = "xpkg.upbound.io/crossplane-contrib/function-auto-ready";
    let locked = || {
        let lock = world.exists(&lock::kind().named("lock"));
        let entries = lock.items(&["packages"]).iter().filter(|entry| entry["source"] == repository);
        entries.map(|entry| entry["version"].clone()).collect::<Vec<_>>()
    };
    let mut id = function::kind().named("builtin");
    for (number, version) in [(1, "v0.6.5"), (2, "v0.6.7"), (3, "v0.7.0")] {
        id = world.function("builtin", &format!("{repository}:{version}"), json!({}));
        world.condition(&id, "Healthy", true, &format!("built in, as function-auto-ready {version}"));
        let revision = function::revision_kind().named(world.exists(&id).text(&["status", "currentRevision"]).unwrap());
        world.condition(&revision, "RevisionHealthy", true, "");
        world.wait_for(&revision, "/spec/revision", number);
        until(locked, |versions| *versions == [version]);
    }
    let states = || {
        let revisions = world.list(&function::revision_kind(), None, "labelSelector=pkg.crossplane.io/package=builtin");
        revisions
            .iter()
            .map(|revision| revision.text(&["spec", "desiredState"]).unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    until(states, |states| states.len() == 2 && states.contains(&"Inactive".to_owned()));
    world.delete(&id);
    until(locked, Vec::is_empty);
}

#[test]
fn a_function_that_cannot_run_says_why_and_so_does_its_composite() {
    let world = World::new("unrunnable");
    world.define("App", "Namespaced");
    world.compose("App", [step("one", "unrunnable", Value::Null)]);
    let app = world.app(json!({}));
    world.unsynced(&app, "step \"one\": there is no Function \"unrunnable\"");

    let built_in = "xpkg.crossplane.io/crossplane-contrib/function-auto-ready:v0.7.0";
    for (package, annotations, why) in [
        (
            "example.org/mine/function-auto-ready:v1",
            json!({}),
            "is not built in, and this version of Flatplane cannot run packages",
        ),
        (built_in, json!({"flatplane.dev/builtin": "false"}), "asks for the real image"),
        (built_in, json!({"flatplane.dev/endpoint": world.plane.python.address()}), "there is no client certificate"),
        (built_in, insecure_endpoint("no-port"), "flatplane.dev/endpoint"),
    ] {
        world.condition(&world.function("unrunnable", package, annotations), "Healthy", false, why);
        world.unsynced(&app, why);
    }
    world.function("unrunnable", built_in, json!({}));
    world.ready(&app);
}

#[test]
fn a_v1beta1_function_is_called_and_missed_when_it_stops() {
    let world = World::new("beta");
    let beta = block_on(PythonFunction::start(&["--insecure", "--v1beta1-only"]));
    let address = beta.address().to_owned();
    world.condition(
        &world.function("beta", "example.org/beta:v1", insecure_endpoint(&address)),
        "Healthy",
        true,
        &address,
    );
    world.define("App", "Namespaced");
    let mut step = python("script", MIRROR);
    step["functionRef"]["name"] = json!("beta");
    world.compose("App", [step]);
    let app = world.mirror(json!({"a": config_map("a", json!({}))}));
    let child = world.exists(&world.map("a"));

    drop(beta);
    until(|| std::net::TcpStream::connect(&address).is_ok(), |listens| !listens);
    world.unsynced(&world.app(json!({})), &address);
    world.assert_alive(&child);
    let _beta = block_on(PythonFunction::start(&["--insecure", "--address", &address]));
    world.ready(&app);
}

#[test]
fn an_endpoint_is_called_over_mutual_tls_and_a_slow_one_holds_up_nobody_else() {
    let plane = Plane::start("tls");
    let authority = Authority::new("test", Algorithm::P256).unwrap();
    for (name, leaf) in
        [("server", authority.server("function", &["127.0.0.1"])), ("client", authority.client("engine", None))]
    {
        let (dir, leaf) = (plane.dir.join(name), leaf.unwrap());
        std::fs::create_dir(&dir).unwrap();
        for (file, pem) in
            [("ca.crt", &*authority.certificate()), ("tls.crt", &leaf.certificate), ("tls.key", leaf.key.expose())]
        {
            std::fs::write(dir.join(file), pem).unwrap();
        }
    }
    let secure = block_on(PythonFunction::start(&["--tls-certs-dir", plane.dir.join("server").to_str().unwrap()]));
    let engine =
        plane.engine(&["--tls-client-certs-dir=client", "--max-concurrent-reconciles=1", "--pipeline-timeout=1h"]);
    let world = World::on(&plane, "tls");
    world.function("python", "example.org/python:v1", json!({"flatplane.dev/endpoint": secure.address()}));
    world.define("App", "Namespaced");
    world.compose("App", [python("script", "if xr['spec']['hang']: await asyncio.sleep(3600)")]);

    for name in ["a", "b", "c"] {
        world.composite(&world.id("App", name), json!({"hang": true}));
    }
    until(|| engine.metrics().sum("function_run_function_request_total", "python"), |calls| *calls >= 3.0);
    world.ready(&world.app(json!({"hang": false})));
    engine.stop();
}
