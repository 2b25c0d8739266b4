//! `adopt --check`, `core start --dry-run`, and the clusters that are refused. The swap itself is in `pods::takeover`.

mod checking;
mod refusals;

use std::process::Command;

use flatplane_object::{Kind, object};
use serde_json::{Value, json};

use crate::harness::*;

/// The exit status of `adopt --check`, and all that it printed.
fn check(plane: &Plane, kubeconfig: &str, flags: &[&str]) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_flatplane"));
    command.args(["adopt", "--check", "--kubeconfig", kubeconfig]).args(flags).current_dir(&plane.dir);
    let output = command.output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

/// Writes the kubeconfig `name`, of a user who may only read the resources of the core group that are given, and all
/// of other groups.
fn reader(plane: &Plane, name: &str, resources: &[&str]) {
    let verbs = ["get", "list", "watch"];
    let crds = plane.kube.list(&Kind::crd(), None, "");
    let mut groups: Vec<&str> = crds.iter().filter_map(|crd| crd.text(&["spec", "group"])).collect();
    groups.extend(["apiextensions.k8s.io", "apps", "coordination.k8s.io", "admissionregistration.k8s.io"]);
    let rules = json!([
        {"apiGroups": [""], "resources": resources, "verbs": verbs},
        {"apiGroups": groups, "resources": ["*"], "verbs": verbs},
    ]);
    let (group, metadata) = ("rbac.authorization.k8s.io", json!({"name": name}));
    let version = format!("{group}/v1");
    plane.kube.apply(&object! {"apiVersion": version, "kind": "ClusterRole", "metadata": metadata, "rules": rules});
    plane.kube.apply(&object! {
        "apiVersion": version, "kind": "ClusterRoleBinding", "metadata": metadata,
        "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": name},
        "subjects": [{"apiGroup": group, "kind": "User", "name": name}],
    });
    let mut kubeconfig = Value::from(yaml(plane.cluster.lock().unwrap().kubeconfig()));
    kubeconfig["users"][0]["user"]["as"] = json!(name);
    std::fs::write(plane.dir.join(name), kubeconfig.to_string()).unwrap();
}

/// The requests so far that could have changed something that the engine looks after, by the API server's count.
fn writes(plane: &Plane) -> f64 {
    let ours = ["crossplane.io", ".test\"", "flatplane.dev", "\"secrets", "\"events", "\"customresourcedefinitions"];
    let verbs = ["POST", "PUT", "PATCH", "APPLY", "DELETE"];
    let is_write = |labels: &str| {
        [&ours[..], &verbs, &["dry_run=\"\""]].iter().all(|parts| parts.iter().any(|part| labels.contains(part)))
    };
    let metrics = plane.kube.metrics();
    metrics.series("apiserver_request_total").filter(|(labels, _)| is_write(labels)).map(|(_, count)| count).sum()
}
