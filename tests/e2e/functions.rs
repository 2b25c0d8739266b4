//! Function objects, and the ways to reach a function.

use flatplane_api::{environment, function, image_config, lock, runtime_config};
use flatplane_object::Object;
use flatplane_serve::certificates::{Algorithm, Authority};
use flatplane_test_support::{
    python::PythonFunction,
    registry::{Guard, Registry},
};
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

/// Has the images with these prefixes looked for in an empty registry, and not outside.
pub(crate) fn divert(kube: &Kube, name: &str, prefixes: &[&str]) -> Registry {
    let registry = block_on(Registry::start(Guard::Plain));
    for (index, prefix) in prefixes.iter().enumerate() {
        let rewrite = json!({"prefix": format!("{}/{prefix}", registry.host())});
        let mut config = Object::new(&image_config::kind().named(&format!("{name}-{index}")));
        config.set(&["spec"], json!({"matchImages": [{"prefix": prefix}], "rewriteImage": rewrite}));
        kube.apply(&config);
    }
    registry
}

#[test]
fn a_function_that_cannot_run_says_why_and_so_does_its_composite() {
    let world = World::new("unrunnable");
    world.define("App", "Namespaced");
    world.compose("App", [step("one", "unrunnable", Value::Null)]);
    let app = world.app(json!({}));
    world.unsynced(&app, "step \"one\": there is no Function \"unrunnable\"");

    let _registry =
        divert(&world, &world.name, &["example.org/mine", "xpkg.crossplane.io/crossplane-contrib/function-auto-ready"]);
    let built_in = "xpkg.crossplane.io/crossplane-contrib/function-auto-ready:v0.7.0";
    for (package, annotations, why) in [
        ("example.org/mine:v1", json!({}), "the real image is needed because example.org/mine:v1 is not built in"),
        (
            "example.org/mine/function-auto-ready:v0.7.0",
            json!({}),
            "not where the authors of function-auto-ready publish",
        ),
        (&built_in.replace("v0.7.0", "v9.0.0"), json!({}), "to v0.7.0, not v9.0.0"),
        (&built_in.replace("v0.7.0", "latest"), json!({}), "the tag latest does not tell"),
        (built_in, json!({"flatplane.dev/builtin": "false"}), "the real image is needed because the annotation"),
        (
            built_in,
            json!({"flatplane.dev/endpoint": world.plane.python.address(), "flatplane.dev/tls": "absent"}),
            "absent",
        ),
        (built_in, insecure_endpoint("no-port"), "flatplane.dev/endpoint"),
    ] {
        world.condition(&world.function("unrunnable", package, annotations), "Healthy", false, why);
        world.unsynced(&app, why);
    }
    world.function("unrunnable", built_in, json!({}));
    world.ready(&app);
}

#[test]
fn a_runtime_config_that_changes_the_functions_behaviour_needs_the_real_image() {
    let world = World::new("configured");
    let _registry = divert(&world, &world.name, &["ghcr.io/crossplane-contrib/function-auto-ready"]);
    let id = world.function("configured", "ghcr.io/crossplane-contrib/function-auto-ready:v0.7.0", json!({}));
    world.patch(&id, json!({"spec": {"runtimeConfigRef": {"name": "configured"}}}));
    world.condition(&id, "Healthy", false, "DeploymentRuntimeConfig \"configured\" does not exist");
    let container = |name: &str, field: &str, value: Value| json!({"containers": [{"name": name, field: value}]});
    for (pod, healthy, message) in [
        (container("package-runtime", "resources", json!({"limits": {"cpu": 1}})), true, "built in"),
        (container("package-runtime", "args", json!(["--feature-gates=A=true"])), false, "sets args"),
        (container("sidecar", "args", json!(["--any"])), true, "built in"),
        (container("package-runtime", "env", json!([{"name": "A"}])), false, "sets env"),
        (json!({"volumes": [{"name": "templates"}]}), false, "sets volumes"),
    ] {
        let template = json!({"deploymentTemplate": {"spec": {"selector": {}, "template": {"spec": pod}}}});
        world.put(&runtime_config::kind().named("configured"), "spec", template);
        world.condition(&id, "Healthy", healthy, message);
    }
}

/// A step of the built-in function-go-templating.
fn template(world: &World, function: &str, version: &str, text: &str) -> Value {
    world.function(
        function,
        &format!("xpkg.crossplane.io/crossplane-contrib/function-go-templating:{version}"),
        json!({}),
    );
    let input = json!({"apiVersion": "gotemplating.fn.crossplane.io/v1beta1", "kind": "GoTemplate", "source": "Inline", "inline": {"template": text}});
    step("template", function, input)
}

#[test]
fn the_built_ins_work_together_and_follow_an_environment_config() {
    let world = World::new("together");
    world.define("App", "Namespaced");
    for (name, version) in [("environment-configs", "v0.7.1"), ("extra-resources", "v0.3.0"), ("sequencer", "v0.6.0")] {
        world.function(name, &format!("xpkg.crossplane.io/crossplane-contrib/function-{name}:{version}"), json!({}));
    }
    let text = r#"
{{- range list "first" "second" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ . }}
  annotations:
    {{ setResourceNameAnnotation . }}
data:
  region: {{ (index $.context "apiextensions.crossplane.io/environment").region | upper }}
  zone: {{ (index $.context "apiextensions.crossplane.io/extra-resources" "zones" 0).data.zone }}
{{- end }}"#;
    let input = |fields: &str| Value::from(yaml(&format!("{{apiVersion: any/v1beta1, kind: Input, {fields}}}")));
    let zones =
        "{into: zones, apiVersion: v1, kind: ConfigMap, namespace: together, type: Reference, ref: {name: zones}}";
    let steps = [
        step(
            "environment",
            "environment-configs",
            input("spec: {environmentConfigs: [{type: Reference, ref: {name: together}}]}"),
        ),
        step("extra", "extra-resources", input(&format!("spec: {{extraResources: [{zones}]}}"))),
        template(&world, "templating", "v0.12.2", text),
        step("readiness", "auto-ready", Value::Null),
        step("order", "sequencer", input("rules: [{sequence: [first, second]}]")),
    ];
    world.compose("App", steps);
    world.put(&world.map("zones"), "data", json!({"zone": "a"}));
    let app = world.app(json!({}));
    world.unsynced(&app, "\"together\" not found");

    for (region, upper) in [("north", "NORTH"), ("south", "SOUTH")] {
        world.put(&environment::kind().named("together"), "data", json!({"region": region}));
        world.wait_for(&world.map("second"), "/data", json!({"region": upper, "zone": "a"}));
    }
    world.ready(&app);
    world.event(&app, "Pipeline step \"order\": Delaying creation");
}

#[test]
fn a_runaway_template_fails_its_own_composite_and_deletes_nothing() {
    let world = World::new("runaway");
    world.define("App", "Namespaced");
    let text = r#"{{ define "loop" }}{{ template "loop" }}{{ end }}
{{- $how := .observed.composite.resource.spec.how }}
{{- if eq $how "recursion" }}{{ template "loop" }}
{{- else if eq $how "range" }}{{ range 1000000000000 }}{{ end }}
{{- else if eq $how "aliases" }}
a0: &a0 [x, x, x, x, x, x, x, x]
{{- range until 20 }}
a{{ add1 . }}: &a{{ add1 . }} [{{ repeat 8 (printf "*a%d, " .) }}x]
{{- end }}
{{- else }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: precious, annotations: { {{ setResourceNameAnnotation "a" }} }}}
{{- end }}"#;
    world.compose("App", [template(&world, "runaway", "v0.12.2", text)]);
    let app = world.app(json!({"how": "well"}));
    let precious = world.exists(&world.map("precious"));
    for how in ["recursion", "range", "aliases"] {
        world.app(json!({"how": how}));
        world.unsynced(&app, "pipeline step \"template\" returned a fatal result");
        world.assert_alive(&precious);
    }
    world.condition(&world.app(json!({"how": "well"})), "Synced", true, "");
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
    world.function("quick", "example.org/python:v1", json!({"flatplane.dev/endpoint": secure.address()}));
    world.compose("App", [python("script", "state['calls'] = state.get('calls', 0) + 1\nawait asyncio.sleep(3600)")]);
    let mut quick = python("script", "show(calls=state['calls'])");
    quick["functionRef"]["name"] = json!("quick");
    world.apply(&world.composition("quick", "App", [quick]));
    let using = |composition: &str| json!({"crossplane": {"compositionRef": {"name": composition}}});

    for name in ["a", "b", "c"] {
        world.composite(&world.id("App", name), using("tls-app"));
    }
    until(
        || engine.metrics().sum("function_run_function_request_total", "function_name=\"python\""),
        |calls| *calls >= 3.0,
    );
    world.wait_for(&world.app(using("tls-quick")), "/status/out/calls", 1);
    engine.stop();
}
