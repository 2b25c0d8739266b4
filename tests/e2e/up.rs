//! `flatplane up`, and the example that the README runs with it.

use std::{fs, os::unix::fs::PermissionsExt, path::Path, process::Command};

use flatplane_object::{Id, Kind};
use rustix::process::Signal;
use serde_json::json;

use crate::harness::*;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/quickstart");

fn shop(api_version: &str, kind: &str) -> Id {
    Kind::new(api_version, kind).in_namespace(Some("default"), "shop")
}

fn client(dir: &Path) -> Kube {
    Kube::new(&fs::read_to_string(dir.join("kubeconfig")).unwrap())
}

/// The command lines of the processes that mention `dir`.
fn processes_in(dir: &Path) -> Vec<String> {
    let lines = fs::read_dir("/proc").unwrap().filter_map(|entry| fs::read(entry.ok()?.path().join("cmdline")).ok());
    lines
        .map(|line| String::from_utf8_lossy(&line).into_owned())
        .filter(|line| line.contains(dir.to_str().unwrap()))
        .collect()
}

#[test]
fn the_example_does_what_its_notes_say_and_survives_a_kill() {
    let root = scratch("up");
    let dir = root.join("my plane");
    let args = ["up", "--dir", "my plane", "-f", EXAMPLE];
    let up = Process::start(&root, &args);
    let welcome = up.says("Ctrl-C stops everything");
    assert_eq!(fs::metadata(dir.join("kubeconfig")).unwrap().permissions().mode() & 0o777, 0o600);
    let (kube, app, map) = (client(&dir), shop("example.org/v1", "App"), shop("v1", "ConfigMap"));
    let url = |port: u16| {
        let service = kube.exists(&shop("v1", "Service"));
        json!({"greeting": "hello", "url": format!("http://{}:{port}", service.text(&["spec", "clusterIP"]).unwrap())})
    };
    kube.wait_for(&map, "/data", url(80));
    kube.condition(&app, "Ready", true, "");

    kube.exists(
        &Kind::new("rbac.authorization.k8s.io/v1", "ClusterRole")
            .named("crossplane:composite:apps.example.org:aggregate-to-edit"),
    );

    // Every command that it suggests works, as printed.
    let service = kube.exists(&shop("v1", "Service"));
    let commands: Vec<&str> =
        welcome.lines().filter(|line| line.starts_with("  kubectl ") || line.starts_with("  export ")).collect();
    let shell = Command::new("sh")
        .args(["-ec", &commands.join("\n")])
        .env("KUBECACHEDIR", root.join("cache"))
        .output()
        .unwrap();
    assert!(shell.status.success(), "{shell:?}");
    assert_mentions(
        &String::from_utf8_lossy(&shell.stdout),
        &["serviceaccount/shop", "service/shop", "configmap/shop"],
    );
    kube.wait(&service.id(), |new| new.uid() != service.uid());
    let before = kube.wait_for(&map, "/data", url(8080));

    let mut second = Process::start(&root, &args);
    assert!(!second.exit().success());
    assert_mentions(&second.output(), &["my plane", "already"]);
    kube.exists(&app);

    assert!(processes_in(&dir).len() >= 3);
    let credentials = fs::read_to_string(dir.join("kubeconfig")).unwrap();
    up.signal(Signal::KILL);
    until(|| processes_in(&dir), Vec::is_empty);

    let mut up = Process::start(&root, &args);
    up.says("Ctrl-C stops everything");
    assert_ne!(fs::read_to_string(dir.join("kubeconfig")).unwrap(), credentials);
    let kube = client(&dir);
    kube.patch(&app, json!({"spec": {"greeting": "welcome back"}}));
    assert_eq!(kube.wait_for(&map, "/data/greeting", "welcome back").uid(), before.uid());

    up.signal(Signal::INT);
    assert!(up.exit().success(), "{}", up.output());
    assert_eq!(processes_in(&dir), [""; 0]);
    assert!(!dir.join("kubeconfig").exists());
}

#[test]
fn without_the_engine_there_is_only_kubernetes() {
    let root = scratch("no-engine");
    fs::write(root.join("map.json"), config_map("shop", json!({"a": "b"})).to_string()).unwrap();
    let up = Process::start(&root, &["up", "--no-engine", "-f", "map.json"]);
    up.says("Ctrl-C stops everything");
    let kube = client(&root.join(".flatplane"));
    assert_eq!(kube.get(&shop("v1", "ConfigMap")).unwrap().text(&["data", "a"]), Some("b"));
    assert_eq!(kube.list(&Kind::crd(), None, ""), []);
}

#[test]
fn a_bad_manifest_is_named_by_file_and_line() {
    let root = scratch("bad-manifests");
    let good = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n---\n";
    for (text, parts) in [
        (format!("{good}a: [1\n"), &["bad.yaml:"][..]),
        (format!("{good}apiVersion: v1\nkind: ConfigMap\n"), &["bad.yaml:5", "metadata.name is missing"]),
        ("# nothing\n".to_owned(), &["bad.yaml holds no Kubernetes object"]),
        (format!("{good}apiVersion: v1\nkind: Mop\nmetadata: {{name: a}}\n"), &["bad.yaml:5", "no kind Mop"]),
    ] {
        fs::write(root.join("bad.yaml"), text).unwrap();
        let mut up = Process::start(&root, &["up", "-f", "bad.yaml"]);
        assert!(!up.exit().success());
        assert_mentions(&up.output(), parts);
        assert_eq!(processes_in(&root), [""; 0]);
    }
}
