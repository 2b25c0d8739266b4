//! Functions that someone else runs. Names and proxies are in `pods::endpoints`, where the network is ours.

use std::{fs, path::Path};

use flatplane_object::{Id, Kind, Object};
use flatplane_serve::certificates::{Algorithm, Authority};
use flatplane_test_support::python::PythonFunction;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::net::TcpSocket;

use crate::{
    harness::*,
    render::case::Case,
    resting::{wait_for_a_renewal, writes},
};

const CALLER: &str = "show(caller=[name.decode() for name in grpc_context.peer_identities() or []])";

pub(crate) fn authority(name: &str) -> Authority {
    Authority::new(name, Algorithm::P256).unwrap()
}

/// A function whose certificate names `host` alone.
pub(crate) fn serve(authority: &Authority, host: &str, flags: &[&str]) -> PythonFunction {
    let (dir, leaf) = (tempfile::tempdir().unwrap(), authority.server("function", &[host]).unwrap());
    let files = [("ca.crt", &*authority.certificate()), ("tls.crt", &leaf.certificate), ("tls.key", leaf.key.expose())];
    for (file, pem) in files {
        fs::write(dir.path().join(file), pem).unwrap();
    }
    block_on(PythonFunction::start(&[&["--tls-certs-dir", Path::to_str(dir.path()).unwrap()], flags].concat()))
}

/// A Secret's keys for mutual TLS as `user`.
pub(crate) fn keys(authority: &Authority, user: &str) -> Value {
    let leaf = authority.client(user, None).unwrap();
    json!({"ca.crt": authority.certificate(), "tls.crt": leaf.certificate, "tls.key": leaf.key.expose()})
}

/// Gives the Secret of this name, in the engine's namespace, exactly these keys.
pub(crate) fn put_secret<P>(world: &World<P>, name: &str, keys: &Value) -> Id {
    use base64::{Engine as _, prelude::BASE64_STANDARD};
    let encoded = |(key, text): (&String, &Value)| (key.clone(), json!(BASE64_STANDARD.encode(text.as_str().unwrap())));
    let data = keys.as_object().unwrap().iter().map(encoded).collect();
    world.put(&Kind::secret().in_namespace(Some("crossplane-system"), name), "data", data).id()
}

/// A Function, and an `App` of the same name that runs `script` in it.
pub(crate) fn caller<P>(world: &World<P>, name: &str, annotations: Value, script: &str) -> (Id, Id) {
    (world.function(name, &format!("example.org/{name}:v1"), annotations), app_of(world, name, script))
}

/// An `App` that runs `script` in the Function of its own name.
pub(crate) fn app_of<P>(world: &World<P>, name: &str, script: &str) -> Id {
    let mut step = python("script", script);
    step["functionRef"]["name"] = json!(name);
    let composition = world.apply(&world.composition(name, "App", [step]));
    world.composite(&world.id("App", name), json!({"crossplane": {"compositionRef": {"name": composition.name()}}}))
}

pub(crate) fn secured(address: &str, secret: &str) -> Value {
    json!({"flatplane.dev/endpoint": address, "flatplane.dev/tls": secret})
}

/// An address that refuses connections and is given to nobody else, until a function is started on it.
fn reserve() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    (socket, address)
}

#[test]
fn a_secret_gives_the_certificates_and_the_name_and_is_read_again_when_it_changes() {
    let (world, ours) = (World::new("sealed"), authority("ours"));
    let server = serve(&ours, "function.example.org", &[]);
    world.define("App", "Namespaced");
    let (function, app) = caller(&world, "sealed", secured(server.address(), "sealed"), CALLER);
    let fails = |why: &str| {
        world.condition(&function, "Healthy", false, why);
        world.unsynced(&app, why);
    };
    fails("the Secret crossplane-system/sealed, which the annotation flatplane.dev/tls names: it does not exist");

    let put = |mut keys: Value, edit: Value| {
        keys["serverName"] = json!("function.example.org\n");
        let keys = keys.as_object().unwrap().iter().chain(edit.as_object().unwrap());
        let mut keys: serde_json::Map<_, _> = keys.map(|(key, value)| (key.clone(), value.clone())).collect();
        keys.retain(|_, value| !value.is_null());
        put_secret(&world, "sealed", &keys.into())
    };
    for (number, (edit, why)) in [
        (json!({"serverName": null}), "not valid for name"),
        (json!({"ca.crt": authority("theirs").certificate()}), "UnknownIssuer"),
        (json!({"tls.crt": null, "tls.key": null}), "lost the connection"),
        (json!({"tls.key": "junk"}), "the client key is not"),
    ]
    .into_iter()
    .enumerate()
    {
        let user = format!("user-{number}");
        put(keys(&ours, &user), json!({}));
        world.wait_for(&app, "/status/out/caller", json!([user]));
        world.condition(&function, "Healthy", true, server.address());
        put(keys(&ours, &user), edit);
        fails(why);
    }
    world.delete(&put(keys(&ours, "last"), json!({})));
    fails("it does not exist");
    world.function("sealed", "example.org/sealed:v1", secured(server.address(), "other/sealed"));
    fails("write insecure, or the name of a Secret in crossplane-system");
}

#[test]
fn a_token_needs_no_client_certificate_and_is_never_shown() {
    let (world, ours) = (World::new("token"), authority("ours"));
    let server = serve(&ours, "127.0.0.1", &["--token=right-s3cr3t"]);
    let put = |token: &str| put_secret(&world, "token", &json!({"ca.crt": ours.certificate(), "token": token}));
    put("wrong-s3cr3t");
    world.define("App", "Namespaced");
    let script = "response.normal(rsp, dict(grpc_context.invocation_metadata())['authorization'])\n\
                  state['draining'] = xr['spec'].get('draining')";
    let (function, app) = caller(&world, "token", secured(server.address(), "token"), script);
    world.condition(&function, "Healthy", false, "(Unauthenticated): who is Bearer <redacted>?");
    world.unsynced(&app, "who is Bearer <redacted>?");

    put("right-s3cr3t\n");
    world.condition(&function, "Healthy", true, "");
    world.ready(&app);
    world.event(&app, "\"script\": Bearer <redacted>");
    let shown = format!("{:?}{}{}", world.events(&app), world.engine().process.output(), world.engine().metrics().0);
    assert!(!shown.contains("s3cr3t"));

    world.patch(&app, json!({"spec": {"draining": true}}));
    world.condition(&function, "Healthy", false, "it says that it is not serving");
}

#[test]
fn a_plaintext_function_is_sent_nothing_until_its_own_annotation_allows_it() {
    let (world, server) = (World::new("bare"), block_on(PythonFunction::start(&["--insecure"])));
    put_secret(&world, "bare", &keys(&authority("ours"), "engine"));
    world.define("App", "Namespaced");
    let script = "show(first=state.setdefault('first', xr['spec'].get('allowed', False)))";
    for (name, annotations) in
        [("bare", json!({"flatplane.dev/endpoint": server.address()})), ("bare-too", secured(server.address(), "bare"))]
    {
        let (function, app) = caller(&world, name, annotations, script);
        world.condition(&function, "Healthy", false, server.address());
        world.unsynced(&app, server.address());
    }
    let app = world.patch(&world.id("App", "bare"), json!({"spec": {"allowed": true}})).id();
    world.unsynced(&app, server.address());
    world.function("bare", "example.org/bare:v1", insecure_endpoint(server.address()));
    assert_eq!(world.ready(&app).as_value()["status"]["out"]["first"], true);
    world.unsynced(&world.id("App", "bare-too"), server.address());
}

#[test]
fn a_function_is_healthy_only_while_it_answers_and_nothing_is_written_meanwhile() {
    let plane = Plane::start("pulse");
    let engine = plane.engine(&[]);
    let (world, (_reserved, address)) = (World::on(&plane, "pulse"), reserve());
    let function = world.function("pulse", "example.org/pulse:v1", insecure_endpoint(&address));
    let rests = || {
        wait_for_a_renewal(&world);
        let before = (writes(&world), world.exists(&function));
        wait_for_a_renewal(&world);
        wait_for_a_renewal(&world);
        assert_eq!((writes(&world), world.exists(&function)), before);
    };
    world.condition(
        &function,
        "Healthy",
        false,
        &format!("cannot reach the function at {address}: Connection refused"),
    );
    world.condition(&function, "Installed", true, "");
    let server = block_on(PythonFunction::start(&["--insecure", "--address", &address]));
    world.condition(&function, "Healthy", true, &format!("called at {address}"));

    // Its port still accepts connections.
    let pid = Pid::from_raw(server.id().try_into().unwrap()).unwrap();
    kill_process(pid, Signal::STOP).unwrap();
    world.condition(&function, "Healthy", false, "does not answer");
    kill_process(pid, Signal::CONT).unwrap();
    world.condition(&function, "Healthy", true, "");

    let (_other, nowhere) = reserve();
    let down = world.function("down", "example.org/down:v1", insecure_endpoint(&nowhere));
    world.condition(&down, "Healthy", false, "Connection refused");
    rests();
    let before = [&function, &down].map(|id| world.exists(id));
    engine.stop();
    let engine = plane.engine(&[]);
    until(|| engine.reconciles("packages/function.pkg"), |count| *count >= 5.0);
    engine.wait_until_idle("packages/function.pkg");
    assert_eq!([&function, &down].map(|id| world.exists(id)), before);

    drop(server);
    world.condition(&function, "Healthy", false, "Connection refused");
}

#[test]
fn a_function_that_is_down_holds_up_only_its_own_composites_and_wakes_them_when_it_returns() {
    let (world, (_reserved, address)) = (World::new("away"), reserve());
    world.define("App", "Namespaced");
    let (function, app) = caller(&world, "away", insecure_endpoint(&address), "show(at='last')");
    world.unsynced(&app, "Connection refused");
    world.ready(&app_of(&world, "python", ""));

    // Each edit fails once more, which takes the back-off to its longest. No retry is then due within two renewals.
    for edit in 0..8 {
        world.unsynced(&world.patch(&app, json!({"spec": {"edit": edit}})).id(), "Connection refused");
    }
    let _server = block_on(PythonFunction::start(&["--insecure", "--address", &address]));
    world.condition(&function, "Healthy", true, "");
    wait_for_a_renewal(&world);
    wait_for_a_renewal(&world);
    assert_eq!(world.exists(&app).text(&["status", "out", "at"]), Some("last"));
}

#[test]
fn each_step_has_a_deadline_of_which_its_function_is_told() {
    let plane = Plane::start("deadline");
    let _engine = plane.engine(&["--step-timeout=1s", "--pipeline-timeout=1h"]);
    let world = World::on(&plane, "deadline");
    world.define("App", "Namespaced");
    let script = "show(minutes=round(grpc_context.time_remaining() / 60))\nawait asyncio.sleep(1.5)";
    let (function, app) = caller(&world, "slow", insecure_endpoint(plane.python.address()), script);
    world.unsynced(&app, "timed out: Function \"slow\" had not answered when the step's 1s were up");
    world.condition(&function, "Healthy", true, "");

    let limit = |text: &str| -> Object {
        world.patch(&function, json!({"metadata": {"annotations": {"flatplane.dev/timeout": text}}}))
    };
    for (text, minutes) in [("20m", 20), ("5h", 60)] {
        limit(text);
        world.wait_for(&app, "/status/out/minutes", minutes);
    }
    limit("soon");
    world.condition(&function, "Healthy", false, "flatplane.dev/timeout is \"soon\"; write a duration");
    world.unsynced(&app, "flatplane.dev/timeout is \"soon\"");
}

/// Field fault 10.
#[test]
fn a_function_on_another_host_needs_no_deployment_and_is_in_plaintext_only_by_choice() {
    let plane = Plane::start("elsewhere");
    let _engine = plane.engine(&["--package-runtime=External"]);
    let (world, address) = (World::on(&plane, "elsewhere"), plane.python.address());
    world.define("App", "Namespaced");
    let (annotated, app) = caller(&world, "annotated", json!({"flatplane.dev/endpoint": address}), "");
    world.condition(&annotated, "Healthy", false, address);
    world.unsynced(&app, address);
    world.function("annotated", "example.org/annotated:v1", insecure_endpoint(address));
    world.ready(&app);

    let package = "xpkg.crossplane.io/crossplane-contrib/function-sequencer:v0.6.0";
    let external = world.function("external", package, json!({"flatplane.dev/tls": "insecure"}));
    world.condition(&external, "Healthy", true, "built in");
    let revision = world.exists(&external).text(&["status", "currentRevision"]).unwrap().to_owned();
    let revision = flatplane_api::function::revision_kind().named(&revision);
    let (_reserved, nowhere) = reserve();
    world.patch_status(&revision, json!({"endpoint": nowhere}));
    world.condition(&external, "Healthy", false, "Connection refused");
    world.patch_status(&revision, json!({"endpoint": address}));
    world.condition(&external, "Healthy", true, address);
    world.wait_for(&app_of(&world, "external", "show(by='python')"), "/status/out/by", "python");
    assert_eq!(world.list(&Kind::new("apps/v1", "Deployment"), None, ""), []);
}

#[test]
fn render_calls_an_endpoint_as_the_engine_does() {
    let (case, ours) = (Case::new("endpoint"), authority("ours"));
    let (server, plain) = (serve(&ours, "function.example.org", &[]), block_on(PythonFunction::start(&["--insecure"])));
    let metadata = json!({"name": "python", "annotations": secured(server.address(), "keys")});
    let function = json!({"apiVersion": "pkg.crossplane.io/v1", "kind": "Function", "metadata": metadata, "spec": {"package": "example.org/python:v1"}});
    case.write("functions.yaml", function.to_string());
    case.compose([python("script", CALLER)]);
    case.refuses(&[], &["the Secret \"keys\"", "--function-credentials"]);
    case.refuses(&["-a", "flatplane.dev/tls="], &["is called over mutual TLS"]);

    let mut secret = json!({"kind": "Secret", "metadata": {"name": "keys"}, "stringData": keys(&ours, "author")});
    secret["stringData"]["serverName"] = json!("function.example.org");
    case.write("keys.yaml", secret.to_string());
    let caller = |flags: &[&str]| case.render(flags).of_kind("Database")["status"]["out"]["caller"].clone();
    assert_eq!(caller(&["--function-credentials=keys.yaml"]), json!(["author"]));
    let moved = format!("flatplane.dev/endpoint={},flatplane.dev/tls=insecure", plain.address());
    assert_eq!(caller(&["-a", &moved]), json!([]));
}
