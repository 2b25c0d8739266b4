//! `up` as the node of the package manager's Deployments.

use std::{fs, path::Path};

use flatplane_api::package::PackageKind;
use flatplane_object::{Id, Kind, Object, object};
use flatplane_test_support::{
    package::Package,
    registry::{Guard, PASSWORD, Registry, USERNAME},
    runtimes,
};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{function, package, processes_with, push, registry};
use crate::harness::*;

const NAMESPACE: &str = "crossplane-system";

fn up(root: &Path, registry: &Registry) -> (Process, Kube) {
    up_with(root, registry, &[])
}

fn up_with(root: &Path, registry: &Registry, flags: &[&str]) -> (Process, Kube) {
    let up = Process::start(root, &[&["up", "--dir=plane", "--insecure-registry", registry.host()], flags].concat());
    up.says("Ctrl-C stops everything");
    (up, Kube::new(&fs::read_to_string(root.join("plane/kubeconfig")).unwrap()))
}

fn install(kube: &Kube, kind: &str, name: &str, image: &str, config: &str) -> Id {
    let spec = json!({"package": image, "runtimeConfigRef": {"name": config}});
    kube.apply(&object! {"apiVersion": "pkg.crossplane.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
        .id()
}

/// Gives the runtime config `name` this Pod spec and a Deployment of the same name, which it returns.
fn configure(kube: &Kube, name: &str, replicas: u32, pod: Value) -> Id {
    let spec = json!({"selector": {}, "replicas": replicas, "template": {"spec": pod}});
    let spec = json!({"deploymentTemplate": {"metadata": {"name": name}, "spec": spec}});
    kube.apply(&object! {"apiVersion": "pkg.crossplane.io/v1beta1", "kind": "DeploymentRuntimeConfig", "metadata": {"name": name}, "spec": spec});
    Kind::new("apps/v1", "Deployment").in_namespace(Some(NAMESPACE), name)
}

fn secret(value: &str) -> Object {
    object! {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login", "namespace": NAMESPACE}, "stringData": {"word": value}}
}

const SCRIPT: &str = r#"
import json, os, pathlib, ssl, urllib.request
account = pathlib.Path("/var/run/secrets/kubernetes.io/serviceaccount")
server = f"https://{os.environ['KUBERNETES_SERVICE_HOST']}:{os.environ['KUBERNETES_SERVICE_PORT']}"
headers = {"Authorization": f"Bearer {(account / 'token').read_text()}", "Content-Type": "application/json"}
review = urllib.request.Request(f"{server}/apis/authentication.k8s.io/v1/selfsubjectreviews", b"{}", headers)
trust = ssl.create_default_context(cafile=account / "ca.crt")
trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
pathlib.Path("/scratch/file").write_text("")
show(
    user=json.load(urllib.request.urlopen(review, context=trust))["status"]["userInfo"]["username"],
    line=os.environ["LINE"],
    release=state["release"],
    files=[pathlib.Path(name).read_text() for name in ("/login/word", "/etc/colour")],
    writable=os.access("/login", os.W_OK),
    uid=os.getuid(),
)
rsp.meta.ttl.FromSeconds(1)
"#;

#[test]
fn a_function_runs_as_its_deployment_says_until_up_ends() {
    let (root, registry) = (scratch("processes-function"), registry());
    let image = push(&registry, "function", &function());
    let (mut process, kube) = up(&root, &registry);
    let mark = fastrand::u64(..).to_string();
    let running = || processes_with(&format!("MARK={mark}"));
    let pod = |flag: &str| {
        let text = include_str!("pod.yaml").replace("UNIQUE", &mark).replace("FLAG", flag);
        flatplane_object::yaml::parse(&text).unwrap()
    };
    let deployment = configure(&kube, "scripted", 1, pod("--release=$(FROM_colour)"));
    let function = install(&kube, "Function", "python", &image, "scripted");
    flatplane_object::yaml::read_objects(include_bytes!("objects.yaml"))
        .unwrap()
        .iter()
        .for_each(|it| drop(kube.apply(&it.object)));

    kube.condition(&deployment, "Available", false, "there is no Secret \"login\"");
    kube.apply(&secret("first-secret"));
    kube.condition(&function, "Healthy", true, "");
    kube.event(&deployment, "without regard to: resources");

    let composition = |script| {
        let spec = json!({"compositeTypeRef": {"apiVersion": "processes.test/v1", "kind": "Probe"}, "pipeline": [python("look", script)]});
        object! {"apiVersion": "apiextensions.crossplane.io/v1", "kind": "Composition", "metadata": {"name": "probe"}, "spec": spec}
    };
    kube.apply(&composition(SCRIPT));
    let probe = kube.apply(&object! {"apiVersion": "processes.test/v1", "kind": "Probe", "metadata": {"name": "p", "namespace": "default"}, "spec": {}}).id();
    let account =
        kube.exists(&deployment).text(&["spec", "template", "spec", "serviceAccountName"]).unwrap().to_owned();
    let shown = json!({
        "user": format!("system:serviceaccount:{NAMESPACE}:{account}"),
        "line": "first-secret green $(MARK) crossplane-system",
        "release": "green",
        "files": ["first-secret", "green"],
        "writable": false,
        "uid": 2000,
    });
    kube.wait_for(&probe, "/status/out", shown);

    // A volume follows its Secret at once, and a variable at the next start.
    let (first, at_rest) = (running(), kube.exists(&deployment));
    kube.apply(&secret("second-secret"));
    kube.wait_for(&probe, "/status/out/files/0", "second-secret");
    assert_eq!((running(), kube.exists(&deployment)), (first.clone(), at_rest));
    kill_process(Pid::from_raw(first[0]).unwrap(), Signal::KILL).unwrap();
    kube.wait_for(&probe, "/status/out/line", "second-secret green $(MARK) crossplane-system");

    // What it prints as it ends may be newer than its start, and may begin with an older value.
    kube.wait_for(&deployment, "/status/availableReplicas", 1);
    kube.apply(&secret("second-secret-renewed"));
    kube.wait_for(&probe, "/status/out/files/0", "second-secret-renewed");
    kube.apply(&composition("import os\nprint(f\"<{open('/login/word').read()}>\", flush=True)\nos._exit(3)"));
    let ended = kube.condition(&deployment, "Available", false, "exit status: 3");
    assert_mentions(&ended.message, &["<<redacted>>"]);
    assert!(!process.says("<<redacted>>").contains("-secret"));
    kube.apply(&composition(SCRIPT));

    configure(&kube, "scripted", 1, pod("--unheard-of=$(WORD)"));
    kube.condition(&deployment, "Available", false, "unrecognized arguments: --unheard-of=<redacted>");
    let mut crowded = pod("--release=crowded");
    crowded["containers"].as_array_mut().unwrap().push(json!({"name": "helper", "image": image}));
    configure(&kube, "scripted", 1, crowded);
    kube.condition(&deployment, "Available", false, "sidecars and init containers, here [\"helper\"]");
    let mut hosted = pod("--release=hosted");
    hosted["volumes"][2] = json!({"name": "scratch", "hostPath": {"path": root}});
    configure(&kube, "scripted", 1, hosted);
    kube.condition(&deployment, "Available", false, "the hostPath volume \"scratch\"");
    configure(&kube, "scripted", 1, pod("--release=mended"));
    kube.wait_for(&probe, "/status/out/release", "mended");
    configure(&kube, "scripted", 0, pod("--release=mended"));
    until(running, Vec::is_empty);
    kube.wait(&deployment, |it| it.get(&["status", "replicas"]).is_none());
    configure(&kube, "scripted", 1, pod("--release=mended"));
    kube.wait_for(&deployment, "/status/availableReplicas", 1);
    let foreign = Kind::new("apps/v1", "Deployment").in_namespace(Some(NAMESPACE), "foreign");
    assert_eq!(kube.exists(&foreign).get(&["status"]), Some(&json!({})));

    process.signal(Signal::KILL);
    process.exit();
    until(running, Vec::is_empty);
    let (mut process, kube) = up(&root, &registry);
    kube.apply(&secret("third-secret"));
    kube.wait_for(&probe, "/status/out/files/0", "third-secret");
    kube.wait_for(&deployment, "/status/availableReplicas", 1);

    process.signal(Signal::TERM);
    assert!(process.exit().success());
    until(running, Vec::is_empty);
    assert!(root.join("plane/logs/packages/scripted.log").exists() && !root.join("plane/pki").exists());
}

#[test]
fn two_providers_keep_their_default_ports_and_the_api_server_calls_their_webhooks() {
    // Too long a path for a Unix socket.
    let (root, registry) = (scratch(&format!("processes-providers-{}", "x".repeat(80))), registry());
    let (_process, kube) = up(&root, &registry);
    let providers = ["red", "blue"].map(|name| {
        let group = format!("{name}.processes.test");
        let meta = format!("{{apiVersion: meta.pkg.crossplane.io/v1, kind: Provider, metadata: {{name: {name}}}}}");
        let yaml = format!("{meta}\n---\n{}", runtimes::provider_objects(&group));
        let image = push(&registry, name, &package(&yaml, &runtimes::provider(&group, name)));
        (name, group, install(&kube, "Provider", name, &image, "default"))
    });
    for (name, group, provider) in &providers {
        kube.condition(provider, "Healthy", true, "");
        let widget = |version: &str, given: Value| object! {"apiVersion": format!("{group}/{version}"), "kind": "Widget", "metadata": {"name": "w", "namespace": "default"}, "spec": {"forProvider": given}};
        kube.apply(&widget("v1alpha1", json!({"colour": "teal"})));
        let stored = widget("v1", json!({})).id();
        kube.wait_for(&stored, "/spec/forProvider/color", "teal");
        kube.wait_for(&stored, "/status/atProvider/release", *name);

        let mut invisible = widget("v1", json!({"color": "invisible"}));
        invisible.set(&["metadata", "name"], "unseen");
        assert_mentions(&kube.refusal(&invisible), &[&format!("a Widget of {group} cannot be invisible")]);
    }

    // An upgrade that cannot start says why, and the earlier process goes on converting.
    let (_, group, provider) = &providers[0];
    let meta = "{apiVersion: meta.pkg.crossplane.io/v1, kind: Provider, metadata: {name: red}}";
    let hollow = Package::new(&format!("{meta}\n---\n{}", runtimes::provider_objects(group))).entrypoint(&["/absent"]);
    install(&kube, "Provider", "red", &push(&registry, "hollow", &hollow), "default");
    assert_mentions(&kube.condition(provider, "Healthy", false, "cannot run /absent").message, &["still serves"]);
    let older = Kind::new(&format!("{group}/v1alpha1"), "Widget").in_namespace(Some("default"), "w");
    kube.wait_for(&older, "/spec/forProvider/colour", "teal");
}

#[test]
fn files_wait_for_a_private_provider_which_keeps_its_image_when_the_tag_moves() {
    let (root, registry) = (scratch("processes-private"), block_on(Registry::start(Guard::PlainPassword)));
    let group = "private.processes.test";
    let meta = "{apiVersion: meta.pkg.crossplane.io/v1, kind: Provider, metadata: {name: private}}";
    let yaml = format!("{meta}\n---\n{}", runtimes::provider_objects(group));
    let image = push(&registry, "private", &package(&yaml, &runtimes::provider(group, "accepted")));

    let login = |password| json!({"username": USERNAME, "password": password});
    let at = |path| format!("{}/{path}", registry.host());
    let logins = json!({"auths": {at("a"): login("wrong"), at("test"): login(PASSWORD), at("z"): login("wrong")}});
    let widget = |name| object! {"apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": {"name": name, "namespace": "default"}, "spec": {"forProvider": {"color": "teal"}}};
    let provider = object! {"apiVersion": "pkg.crossplane.io/v1", "kind": "Provider", "metadata": {"name": "private"}, "spec": {"package": image, "packagePullSecrets": [{"name": "pull"}]}};
    let secret = object! {"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/dockerconfigjson", "metadata": {"name": "pull", "namespace": NAMESPACE}, "stringData": {".dockerconfigjson": logins.to_string()}};
    let files = [&widget("first"), &provider, &secret].map(|object| object.as_value().to_string());
    fs::write(root.join("all.yaml"), files.join("\n---\n")).unwrap();
    let (mut process, kube) = up_with(&root, &registry, &["-f", "all.yaml"]);
    kube.wait_for(&widget("first").id(), "/status/atProvider/release", "accepted");
    process.signal(Signal::TERM);
    assert!(process.exit().success());

    // The package manager refuses this one, as it would for a signature.
    push(&registry, "private", &package("{}", &runtimes::provider(group, "refused")));
    let (_process, kube) = up_with(&root, &registry, &["-f", "all.yaml"]);
    kube.condition(&provider.id(), "Installed", false, "cannot unpack package");
    let running = || processes_with("REVISION_NAME=private-");
    let before = until(running, |found| !found.is_empty());
    kill_process(Pid::from_raw(before[0]).unwrap(), Signal::KILL).unwrap();
    until(running, |found| !found.is_empty() && *found != before);
    eventually(|| kube.create(&widget("second")));
    let second = kube.wait(&widget("second").id(), |it| it.get(&["status", "atProvider", "release"]).is_some());
    assert_eq!(second.text(&["status", "atProvider", "release"]), Some("accepted"));
}

/// The earlier folder is made by taking from a new one all that `up` did not yet keep there.
#[test]
fn a_folder_from_before_packages_ran_opens_whole() {
    const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/quickstart");
    const EARLIER_KINDS: [&str; 8] = [
        "App",
        "CompositeResourceDefinition",
        "Composition",
        "CompositionRevision",
        "EnvironmentConfig",
        "Function",
        "FunctionRevision",
        "Lock",
    ];
    let (root, registry) = (scratch("processes-earlier"), registry());
    let stop = |mut process: Process| {
        process.signal(Signal::TERM);
        assert!(process.exit().success());
    };
    let shop = |version, kind| Kind::new(version, kind).in_namespace(Some("default"), "shop");
    let (app, map) = (shop("example.org/v1", "App"), shop("v1", "ConfigMap"));
    let (functions, revisions) = (PackageKind::Function.kind(), PackageKind::Function.revision_kind());
    let (process, kube) = up_with(&root, &registry, &["-f", EXAMPLE]);
    kube.condition(&app, "Ready", true, "");
    kube.list(&functions, None, "").iter().for_each(|it| drop(kube.condition(&it.id(), "Healthy", true, "")));
    stop(process);

    let (process, kube) = up_with(&root, &registry, &["--no-engine"]);
    for crd in kube.list(&Kind::crd(), None, "") {
        if !EARLIER_KINDS.contains(&crd.text(&["spec", "names", "kind"]).unwrap()) {
            let version = crd.items(&["status", "storedVersions"])[0].as_str().unwrap();
            let [group, kind] =
                [&["spec", "group"][..], &["spec", "names", "kind"]].map(|path| crd.text(path).unwrap());
            for object in kube.list(&Kind::new(&format!("{group}/{version}"), kind), None, "") {
                kube.patch(&object.id(), json!({"metadata": {"finalizers": null}}));
            }
            let id = Kind::crd().named(crd.name());
            kube.delete(&id);
            kube.gone(&id);
        }
    }
    for secret in kube.list(&Kind::secret(), Some(NAMESPACE), "") {
        kube.delete(&Kind::secret().in_namespace(Some(NAMESPACE), secret.name()));
    }
    for revision in kube.list(&revisions, None, "") {
        let mut spec = revision.get(&["spec"]).unwrap().as_object().unwrap().clone();
        spec.retain(|field, _| !["image", "desiredState", "revision"].contains(&field.as_str()));
        spec.values_mut().for_each(|value| *value = Value::Null);
        kube.patch(&revision.id(), json!({"metadata": {"finalizers": null}, "spec": spec}));
    }
    let waiting = install(&kube, "Function", "python", &push(&registry, "function", &function()), "default");
    let mut kept = [&app, &map, &shop("v1", "Service"), &waiting].map(|id| kube.exists(id)).to_vec();
    kept.extend([&functions, &revisions].into_iter().flat_map(|kind| kube.list(kind, None, "")));
    stop(process);
    fs::remove_dir(root.join("plane/logs/packages")).unwrap();
    fs::write(root.join("plane/flatplane-format"), "1\n").unwrap();

    let (_process, kube) = up(&root, &registry);
    kube.condition(&waiting, "Healthy", true, "");
    kube.patch(&app, json!({"spec": {"greeting": "welcome back"}}));
    kube.wait_for(&map, "/data/greeting", "welcome back");
    kube.list(&functions, None, "").iter().for_each(|it| drop(kube.condition(&it.id(), "Healthy", true, "")));
    for earlier in kept {
        let now = kube.exists(&earlier.id());
        assert_eq!((now.uid(), now.is_deleting()), (earlier.uid(), false), "{}", earlier.id());
    }
    assert_eq!(kube.list(&revisions, None, "").len(), 3);
}
