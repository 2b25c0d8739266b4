//! Which process answers for a packaged function.

use std::fs;

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_api::function;
use flatplane_object::{Id, Kind, Object, object};
use flatplane_test_support::python::PythonFunction;
use serde_json::{Value, json};
use tokio::net::TcpSocket;

use super::site::{Pod, Site, deployment, secret, service};
use crate::harness::{block_on, python, step, until};

/// A port that refuses connections, is given to nobody else, and can be shared with the function.
fn reserve_port(site: &Site, config: &str) -> (TcpSocket, u16) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let port = socket.local_addr().unwrap().port();
    let ports = json!([{"name": "grpc", "containerPort": port}]);
    site.configure(config, json!({"containers": [{"name": "package-runtime", "ports": ports}]}));
    (socket, port)
}

/// The function's container, with its Secret mounted.
fn container(site: &Site, port: u16) -> PythonFunction {
    let dir = site.plane.dir.join(port.to_string());
    fs::create_dir(&dir).unwrap();
    for (file, value) in site.exists(&secret("script-tls-server")).strings(&["data"]) {
        fs::write(dir.join(file), BASE64_STANDARD.decode(value).unwrap()).unwrap();
    }
    block_on(PythonFunction::start(&[
        "--tls-certs-dir",
        dir.to_str().unwrap(),
        "--address",
        &format!("127.0.0.1:{port}"),
    ]))
}

/// A composite that shows the arguments of the process that answered.
fn caller(site: &Site, function: &str) -> Id {
    let mut step = python("script", "import sys\nshow(last=sys.argv[-1])");
    step["functionRef"]["name"] = function.into();
    site.define("App", "Namespaced");
    site.compose("App", [step]);
    site.app(json!({}))
}

#[test]
fn the_old_revision_answers_until_the_new_one_listens() {
    let (site, engine) = Site::start("function-upgrade", &[]);
    let [(_a, old_port), (_b, new_port)] = ["old", "new"].map(|config| reserve_port(&site, config));
    let old = site.install("Function", "script", "v1", "old");
    site.wait_for(&old, "/status/endpoint", format!("dns:///script.crossplane-system.svc.localhost:{old_port}"));
    let _old = container(&site, old_port);
    site.run(&old.name, Pod::Running);
    let app = caller(&site, "script");
    site.wait_for(&app, "/status/out/last", format!("127.0.0.1:{old_port}"));
    site.ready(&app);
    engine.stop();

    let engine = site.engine(&[]);
    let new = site.install("Function", "script", "v2", "new");
    site.run(&new.name, Pod::Running);
    site.condition(&new, "RuntimeHealthy", false, &format!("does not listen on port {new_port}"));
    site.serves("script", &old);
    let later = site.composite(&site.id("App", "later"), json!({}));
    site.wait_for(&later, "/status/out/last", format!("127.0.0.1:{old_port}"));

    let _new = container(&site, new_port);
    site.serves("script", &new);
    site.wait_for(&app, "/status/out/last", format!("127.0.0.1:{new_port}"));
    site.exists(&deployment(&old.name));
    site.let_dns_forget(&new);
    site.gone(&deployment(&old.name));
    site.wait_for(&old, "/status/endpoint", Value::Null);
    let failed = engine
        .metrics()
        .series("controller_runtime_reconcile_total")
        .any(|(labels, count)| labels.contains("composite/") && labels.contains("\"error\"") && count > 0.0);
    assert!(!failed, "{:?}", site.events(&app));
}

#[test]
fn a_builtin_answers_through_failed_upgrades_and_never_after_one_that_worked() {
    let (site, _engine) = Site::start("function-from-builtin", &[]);
    let id = function::kind().named("auto-ready");
    let built_in = site.wait(&id, |it| it.get(&["status", "currentRevision"]).is_some());
    let built_in = function::revision_kind().named(built_in.text(&["status", "currentRevision"]).unwrap());
    site.condition(&built_in, "RuntimeHealthy", true, "");
    site.define("App", "Namespaced");
    site.compose("App", [step("readiness", "auto-ready", Value::Null)]);
    let (_socket, port) = reserve_port(&site, "moved");
    for tag in ["v1", "v2", "v3"] {
        let broken = site.install("Function", "auto-ready", tag, "moved");
        site.run(&broken.name, Pod::Waiting("CrashLoopBackOff"));
        let message = site.condition(&broken, "RuntimeHealthy", false, "CrashLoopBackOff").message;
        assert!(!message.contains("serves"), "{message}");
        site.condition(&id, "Healthy", false, &format!("revision {} still serves", built_in.name));
        site.ready(&site.composite(&site.id("App", tag), json!({})));
    }

    site.patch(&id, json!({"spec": {"revisionHistoryLimit": 0}}));
    let _listener = std::net::TcpListener::bind(("127.0.0.1", port)).unwrap();
    let working = site.install("Function", "auto-ready", "v4", "moved");
    site.run(&working.name, Pod::Running);
    site.condition(&working, "RuntimeHealthy", true, "");
    site.patch(&id, json!({"spec": {"revisionActivationPolicy": "Manual"}}));
    site.install("Function", "auto-ready", "v5", "moved");
    site.wait_for(&working, "/status/endpoint", Value::Null);
    site.unsynced(&site.composite(&site.id("App", "later"), json!({})), "no revision of it has a status.endpoint");

    site.patch(&id, json!({"spec": {"revisionHistoryLimit": 1}}));
    site.gone(&built_in);
}

#[test]
fn an_external_endpoint_is_called_and_kept_and_outranks_a_builtin() {
    let (site, engine) = Site::start("function-external", &["--package-runtime=External"]);
    let packaged = site.install("Function", "script", "v1", "default");
    let built_in =
        site.wait(&function::kind().named("auto-ready"), |it| it.get(&["status", "currentRevision"]).is_some());
    let built_in = function::revision_kind().named(built_in.text(&["status", "currentRevision"]).unwrap());
    for (name, revision) in [("script", packaged), ("auto-ready", built_in)] {
        site.condition(&revision, "RevisionHealthy", true, "");
        site.patch(
            &function::kind().named(name),
            json!({"metadata": {"annotations": {"flatplane.dev/tls": "insecure"}}}),
        );
        site.patch_status(&revision, json!({"endpoint": site.plane.python.address()}));
        caller(&site, name);
        site.wait_for(&site.composite(&site.id("App", name), json!({})), "/status/out/last", "--insecure");
        let is_it =
            |labels: &str| labels.contains(&format!("{name:?}")) && labels.contains(site.plane.python.address());
        until(
            || engine.metrics(),
            |all| all.series("function_run_function_request_total").any(|(labels, _)| is_it(labels)),
        );
        site.wait_for(&revision, "/status/endpoint", site.plane.python.address());
        assert_eq!((site.get(&deployment(&revision.name)), site.get(&service(name))), (None, None));
    }
}

#[test]
fn a_builtin_replaces_only_a_deployment_that_we_made_unless_asked() {
    let (site, engine) = Site::start("function-inherited", &[]);
    let name = site.push("Function", "function-sequencer", "v0.6.0");
    let mut mirror = Object::new(&Kind::new("pkg.crossplane.io/v1beta1", "ImageConfig").named("mirror"));
    // A runtime config is matched by the rewritten name.
    let matches =
        json!([{"prefix": "xpkg.crossplane.io/crossplane-contrib/function-sequencer"}, {"prefix": site.host()}]);
    let rewrite = json!({"prefix": format!("{}/acme/function-sequencer", site.host())});
    mirror.set(
        &["spec"],
        json!({"matchImages": matches, "rewriteImage": rewrite, "runtime": {"configRef": {"name": "debug"}}}),
    );
    let debug =
        |args: Value| site.configure("debug", json!({"containers": [{"name": "package-runtime", "args": args}]}));
    debug(json!(["--debug"]));
    site.apply(&mirror);
    // Watches of different kinds keep no order, and without the mirror the function would first be built in.
    until(|| engine.metrics().sum("flatplane_store_objects", "ImageConfig"), |known| *known == 1.0);
    let package = "xpkg.crossplane.io/crossplane-contrib/function-sequencer:v0.6.0";
    let function = site.function("function-sequencer", package, json!({}));
    site.run(&name, Pod::Running);
    site.condition(&function, "Healthy", true, "\"debug\" sets args");

    debug(json!([]));
    site.condition(&function, "Healthy", true, "built in");
    site.gone(&deployment(&name));

    // Without our mark, it is as Crossplane would have made it.
    debug(json!(["--debug"]));
    site.run(&name, Pod::Running);
    site.condition(&function, "Healthy", true, "sets args");
    site.patch(&deployment(&name), object! {"metadata": {"annotations": {"flatplane.dev/replaceable": null}}}.into());
    let inherited = site.exists(&deployment(&name));
    debug(json!([]));
    site.condition(&function, "Healthy", true, "it ran in a Deployment before");
    site.assert_alive(&inherited);
    site.patch(&function, json!({"metadata": {"annotations": {"flatplane.dev/builtin": "true"}}}));
    site.condition(&function, "Healthy", true, "built in");
    site.gone(&deployment(&name));
}
