//! The node that `scripts/one-node-cluster` runs, and the programs that come with it.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Output},
    sync::LazyLock,
};

use flatplane_object::{Id, Kind, Object};
use serde_json::Value;

use crate::harness::*;

pub(super) const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
pub(super) const REGISTRY: &str = "registry.test:5000";
pub(super) const SYSTEM: &str = "crossplane-system";

/// Without it, `KUBECONFIG` may name somebody's real cluster.
static CLUSTER_DIR: LazyLock<PathBuf> =
    LazyLock::new(|| env::var_os("CLUSTER_DIR").expect("run these tests with scripts/test-pods").into());

pub(super) static KUBE: LazyLock<Kube> =
    LazyLock::new(|| Kube::new(&fs::read_to_string(CLUSTER_DIR.join("kubeconfig")).unwrap()));

/// A new folder that goes with the cluster.
pub(super) fn folder() -> PathBuf {
    let dir = CLUSTER_DIR.join(format!("test-{:08x}", fastrand::u32(..)));
    fs::create_dir(&dir).unwrap();
    dir
}

/// What the command printed, or else what it complained of.
pub(super) fn attempt(command: &mut Command) -> Result<String, String> {
    let Output { status, stdout, stderr } = command.env("KUBECONFIG", CLUSTER_DIR.join("kubeconfig")).output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    if status.success() { Ok(text(&stdout)) } else { Err(format!("{command:?}: {}{}", text(&stdout), text(&stderr))) }
}

#[track_caller]
pub(super) fn run(program: impl AsRef<Path>, args: &[&str]) -> String {
    attempt(Command::new(program.as_ref()).args(args)).unwrap_or_else(|error| panic!("{error}"))
}

pub(super) fn kubectl(args: &[&str]) -> Result<String, String> {
    attempt(Command::new("kubectl").args(["--namespace", SYSTEM]).args(args))
}

/// An object in the engine's namespace.
pub(super) fn system(api_version: &str, kind: &str, name: &str) -> Id {
    Kind::new(api_version, kind).in_namespace(Some(SYSTEM), name)
}

/// The Pods in the engine's namespace that have this label, those that are stopping included.
pub(super) fn pods(label: &str) -> Vec<Object> {
    let mut pods = KUBE.list(&Kind::new("v1", "Pod"), Some(SYSTEM), &format!("labelSelector={label}"));
    // The items of a built-in kind's list do not say what they are.
    for pod in &mut pods {
        pod.set(&["apiVersion"], "v1");
        pod.set(&["kind"], "Pod");
    }
    pods
}

/// Waits until exactly `count` Pods have this label, and all of them are ready.
#[track_caller]
pub(super) fn ready_pods(label: &str, count: usize) -> Vec<Object> {
    let is_ready = |pod: &Object| {
        let ready = |condition: &Value| condition["type"] == "Ready" && condition["status"] == "True";
        !pod.is_deleting() && pod.items(&["status", "conditions"]).iter().any(ready)
    };
    eventually(|| {
        let pods = pods(label);
        let states: Vec<_> = pods.iter().map(|pod| (pod.name().to_owned(), is_ready(pod))).collect();
        if pods.len() == count && pods.iter().all(is_ready) { Ok(pods) } else { Err(states) }
    })
}

/// What the engine and the RBAC manager have asked of the API server, by its audit log, oldest first.
pub(super) fn requests() -> Vec<Value> {
    let log = fs::read_to_string(CLUSTER_DIR.join("audit.log")).unwrap();
    let ours = ["crossplane", "rbac-manager"].map(|name| format!("system:serviceaccount:{SYSTEM}:{name}"));
    // The last line may be half written.
    let entries = log.split_inclusive('\n').filter(|line| line.ends_with('\n') && line.contains(SYSTEM));
    let entries = entries.map(|line| serde_json::from_str::<Value>(line).unwrap());
    entries.filter(|entry| ours.iter().any(|name| entry["user"]["username"] == **name)).collect()
}
