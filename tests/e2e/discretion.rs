//! Plants a marker in each kind of secret, has functions and servers quote them, and looks for them in all that is told.

use std::process::Command;

use base64::{Engine as _, prelude::BASE64_STANDARD};
use flatplane_api::package::PackageKind::Configuration;
use flatplane_object::{Id, Kind, Object};
use flatplane_test_support::web::{Response, Server};
use serde_json::{Value, json};

use crate::{
    endpoints::{authority, put_secret, secured, serve},
    harness::*,
};

/// Each has this in it. It is at an offset that three divides, so that base64 keeps it whole too.
const MARK: &str = "s3cr3tmark3r";

/// Learns every secret that a function can, and says them all in each way that it can.
const BLABBER: &str = r#"
import base64
namespace, mark = xr["apiVersion"].split(".")[0], "s3cr3t" + "mark3r"
rsp.requirements.resources["r"].CopyFrom(fnv1.ResourceSelector(api_version="v1", kind="Secret", match_name="required", namespace=namespace))
secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "composed", "namespace": namespace},
          "stringData": {"v": mark + "-composed-" + xr["spec"]["how"]}}
instance = {"apiVersion": xr["apiVersion"], "kind": "Instance", "metadata": {"name": "db", "namespace": namespace},
            "spec": {"writeConnectionSecretToRef": {"name": "connection", "namespace": namespace}}}
known = [secret["stringData"]["v"], mark + "-published", dict(grpc_context.invocation_metadata())["authorization"]]
known += [value.decode() for value in req.credentials["db"].credential_data.data.values()]
known += [value.decode() for child in req.observed.resources.values() for value in child.connection_details.values()]
for found in req.required_resources["r"].items:
    encoded = found.resource["data"]["v"]
    known += [encoded, base64.b64decode(encoded).decode()]
said = "I know " + " ".join(known)
if xr["spec"]["how"] == "invalid":
    instance["spec"]["size"] = known[3]
    secret["data"] = {"not a key": "AA=="}
resource.update(rsp.desired.resources["secret"], secret)
resource.update(rsp.desired.resources["db"], instance)
rsp.desired.composite.ready = fnv1.READY_TRUE
rsp.desired.composite.connection_details["published"] = known[1].encode()
rsp.results.append(fnv1.Result(severity=fnv1.SEVERITY_WARNING, message=said, target=fnv1.TARGET_COMPOSITE_AND_CLAIM))
rsp.conditions.append(fnv1.Condition(type="Told", status=fnv1.STATUS_CONDITION_TRUE, reason="Yes", message=said, target=fnv1.TARGET_COMPOSITE_AND_CLAIM))
if xr["spec"]["how"] == "fatal" and len(known) > 5:
    response.fatal(rsp, said)
if xr["spec"]["how"] == "raise" and len(known) > 5:
    raise ValueError(" ".join(known[2:]))
"#;

fn marked(name: &str) -> String {
    format!("{MARK}-{name}")
}

/// The output of the binary, whatever its status.
fn run(world: &World, args: &str) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_flatplane"));
    command.args(args.split(' ')).env("KUBECONFIG", "kubeconfig").envs(variables()).current_dir(&world.plane.dir);
    let output = command.output().unwrap();
    let told = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(!told.is_empty() && !told.contains("unexpected argument"), "{args}: {told}");
    told
}

/// The brokers' logins.
fn variables() -> [(&'static str, String); 3] {
    let nats = format!("nats://user:{}@127.0.0.1:1", marked("nats"));
    [("KAFKA_USERNAME", "user".to_owned()), ("KAFKA_PASSWORD", marked("kafka")), ("NATS_URL", nats)]
}

/// A claim whose pipeline is the blabber, behind a token.
fn claim(world: &World, address: &str) -> Id {
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let mut crd = world.exists(&world.define_plain("Instance")).as_value()["spec"].clone();
    crd["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["writeConnectionSecretToRef"] =
        open;
    world.patch(&Kind::crd().named(&format!("instances.{}", world.group())), json!({"spec": crd}));
    for name in ["credential", "required", "connection"] {
        world.put(&world.core("Secret", name), "stringData", json!({"v": marked(name)}));
    }
    let mut xrd = world.xrd("XBase", "LegacyCluster");
    xrd.set(&["spec", "claimNames"], json!({"kind": "Base", "plural": "bases"}));
    world.establish(&xrd);
    world.function("blabber", "example.org/blabber:v1", secured(address, "token"));
    let mut step = python("script", BLABBER);
    step["functionRef"]["name"] = json!("blabber");
    step["credentials"] =
        json!([{"name": "db", "source": "Secret", "secretRef": {"namespace": world.name, "name": "credential"}}]);
    let mut composition = world.composition("base", "XBase", [step]);
    composition.set(&["spec", "writeConnectionSecretsToNamespace"], world.name.as_str());
    world.apply(&composition);
    world
        .put(&world.id("Base", "db"), "spec", json!({"how": "well", "writeConnectionSecretToRef": {"name": "mine"}}))
        .id()
}

/// A package whose registry refuses its pull secret, and quotes that.
fn package(world: &World, registry: &Server) -> Id {
    let logins = json!({"auths": {registry.host(): {"username": "me", "password": marked("registry")}}});
    put_secret(world, "pull", &json!({".dockerconfigjson": logins.to_string()}));
    let spec = json!({"package": format!("{}/private:v1", registry.host()), "packagePullSecrets": [{"name": "pull"}]});
    world.put(&Configuration.kind().named("private"), "spec", spec).id()
}

fn quoting_registry() -> Server {
    Server::start(None, |request| match request.authorization().and_then(|header| header.strip_prefix("Basic ")) {
        None => Response::new(401, "").with("www-authenticate", "Basic realm=\"test\""),
        Some(login) => {
            let plain = String::from_utf8(BASE64_STANDARD.decode(login).unwrap()).unwrap();
            let error = json!({"code": "DENIED", "message": format!("who is {login}, or {plain}?")});
            Response::new(403, json!({"errors": [error]}).to_string())
        }
    })
}

#[test]
fn no_secret_is_in_any_log_event_condition_metric_trace_or_output() {
    let (collector, registry) = (Server::start(None, |_| Response::new(200, "")), quoting_registry());
    let (plane, ours) = (Plane::start("discretion"), authority("ours"));
    let function = serve(&ours, "127.0.0.1", &[&format!("--token={}", marked("token"))]);
    let traces = [("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", collector.host()))];
    let flags = ["--serverless", "--insecure-registry", registry.host()];
    let engine = plane.engine_with(&flags, &[&traces[..], &variables(), &own_cache(&plane.dir)].concat());
    let world = World::on(&plane, "discretion");
    put_secret(&world, "token", &json!({"ca.crt": ours.certificate(), "token": marked("token")}));
    let (claim, package) = (claim(&world, function.address()), package(&world, &registry));
    world.wait_for(&world.core("Secret", "mine"), "/data/published", BASE64_STANDARD.encode(marked("published")));
    world.condition(&claim, "Told", true, &["<redacted>"; 4].join(" "));
    world.wait(&package, |package| package.as_value()["status"].to_string().contains("refused the credentials"));
    let composite = world.kind("XBase").named(world.exists(&claim).text(&["spec", "resourceRef", "name"]).unwrap());
    world.tracker.follow(&claim);

    let mut told: Vec<(String, String)> = Vec::new();
    for (how, sign) in [("well", ""), ("fatal", "I know"), ("raise", "ValueError"), ("invalid", "\"db\"")] {
        world.patch(&claim, json!({"spec": {"how": how}}));
        world.wait_for(&composite, "/spec/how", how);
        world.condition(&composite, "Synced", sign.is_empty(), sign);
        let mut edit = Object::new(&claim);
        edit.set(&["spec"], json!({"how": "differently", "writeConnectionSecretToRef": {"name": "mine"}}));
        let mut secret = Object::new(&world.core("Secret", "credential"));
        secret.set(&["stringData", "v"], marked("planned"));
        told.push((format!("plan, {how}"), crate::planning::plan_in(&plane.dir, &[edit, secret], &[]).1));
        let traces = ["-o wide", "-o json", "-o yaml", "-o dot", "--why"]
            .map(|it| format!("trace base/db -n discretion -s {it}"));
        for args in traces.iter().map(String::as_str).chain(["adopt --check"]) {
            told.push((format!("{args}, {how}"), run(&world, args)));
        }
        for id in [&claim, &composite, &package] {
            told.push((format!("{id}, {how}"), world.exists(id).as_value().to_string()));
        }
    }
    for args in ["trace configuration/private -o json", "core start --help", "up --help", "serverless start --help"] {
        told.push((args.to_owned(), run(&world, args)));
    }
    let events = Vec::from_iter(world.list(&Kind::new("v1", "Event"), None, "").into_iter().map(Value::from));
    told.extend([("events".to_owned(), Value::from(events).to_string()), ("metrics".to_owned(), engine.metrics().0)]);
    told.push(("the claim's history".to_owned(), world.tracker.story()));
    let Engine { mut process, .. } = engine;
    process.signal(rustix::process::Signal::TERM);
    process.exit();
    let spans: Vec<u8> = collector.requests().into_iter().flat_map(|request| request.body).collect();
    told.extend([
        ("the log".to_owned(), process.output()),
        ("traces".to_owned(), String::from_utf8_lossy(&spans).into()),
    ]);

    // The keys that the engine has made for itself, and the one that it logs in with.
    let keys = world.list(&Kind::secret(), Some("crossplane-system"), "").into_iter().filter_map(|secret| {
        let pem = String::from_utf8(BASE64_STANDARD.decode(secret.text(&["data", "tls.key"])?).ok()?).ok()?;
        Some([pem.lines().nth(2)?.to_owned(), secret.text(&["data", "tls.key"])?.to_owned()])
    });
    let login =
        yaml(plane.cluster.lock().unwrap().kubeconfig()).as_value()["users"][0]["user"]["client-key-data"].clone();
    let mut secrets = vec![MARK.to_owned(), BASE64_STANDARD.encode(MARK), login.as_str().unwrap().to_owned()];
    secrets.extend(keys.flatten());
    let leaks = told.iter().flat_map(|(place, text)| {
        let lines = text.lines().filter(|line| secrets.iter().any(|secret| line.contains(secret)));
        lines.take(2).map(move |line| format!("{place}: {line:.600}"))
    });
    assert_eq!(leaks.collect::<Vec<_>>().join("\n"), "");
    assert_mentions(&String::from_utf8_lossy(&spans), &["XBase", "script"]);
    for place in ["events", "the log", "plan, well", "trace base/db -n discretion -s -o json, fatal"] {
        let (_, text) = told.iter().find(|(name, _)| name == place).unwrap();
        assert!(text.contains("redacted") || text.contains("hidden"), "no secret came near {place}: {text}");
    }
}
