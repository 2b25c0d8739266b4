//! Crossplane's flags and variables: each works, or gets a message.

use serde_json::json;

use crate::harness::*;

#[test]
fn a_flag_that_would_do_harm_if_ignored_is_refused() {
    for flag in [
        "--watch-cache-namespaced",
        "--enable-deployment-runtime-configs=false",
        "--enable-external-secret-stores",
        "--enable-ssa-claims=false",
        "--enable-composition-webhook-schema-validation",
        "--registry=registry.test",
        "--circuit-breaker-burst=0",
    ] {
        let mut process = Process::start(&scratch("refused-flag"), &["core", "start", "--kubeconfig=none", flag]);
        assert!(!process.exit().success());
        assert_mentions(&process.output(), &[flag.split('=').next().unwrap()]);
    }
}

#[test]
fn the_other_flags_work_or_get_a_warning() {
    let idle = [
        "--profile=localhost:1",
        "--sync-interval=1h",
        "--enable-function-response-cache",
        "--enable-pipeline-inspector",
        "--max-concurrent-package-establishers=3",
    ];
    let working = ["--enable-deployment-runtime-configs", "--restrict-namespaced-events", "--max-reconcile-rate=5"];
    let variables = [("XFN_CACHE_MAX_TTL", "0".to_owned()), ("CACHE_DIR", "/cache".to_owned())];
    let plane = Plane::start("inherited");
    let engine = plane.engine_with(&[&idle[..], &working].concat(), &variables);
    for flag in idle.iter().chain(&["--xfn-cache-max-ttl", "--xpkg-cache-dir"]) {
        engine.process.says(&format!("{} has no effect: ", flag.split('=').next().unwrap()));
    }

    let world = World::on(&plane, "inherited");
    for (kind, scope) in [("Wide", "Cluster"), ("App", "Namespaced")] {
        world.define(kind, scope);
        world.compose(kind, [python("script", "response.warning(rsp, 'look')")]);
    }
    world.ready(&world.composite(&world.kind("Wide").named("wide"), json!({})));
    world.event(&world.app(json!({})), "look");
    engine.wait_until_idle("");
    let events = world.list(&flatplane_object::Kind::new("v1", "Event"), Some("default"), "");
    assert!(!events.iter().any(|event| event.text(&["involvedObject", "name"]) == Some("wide")), "{events:?}");
}
