//! The RBAC manager, under an account with the rights that Crossplane's has.

use std::fs;

use flatplane_api::package::PackageKind;
use flatplane_object::{Id, Kind, Object, object};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::*;

fn rbac(kind: &str, name: &str) -> Id {
    Kind::new("rbac.authorization.k8s.io/v1", kind).named(name)
}

/// A role as `roles.yaml` spells it.
fn outline(role: &Object) -> Value {
    let labels =
        role.labels().into_iter().map(|(key, value)| format!("{}={value}", key.replace("rbac.crossplane.io/", "")));
    let list = |list: &Value| Vec::from_iter(list.as_array().unwrap().iter().filter_map(Value::as_str)).join(",");
    let rules = role.items(&["rules"]).iter();
    let rules = rules.map(|rule| ["apiGroups", "resources", "verbs"].map(|field| list(&rule[field])).join(" | "));
    [Vec::from_iter(labels).join(" ")].into_iter().chain(rules).collect()
}

fn write_restricted_kubeconfig(plane: &Plane) {
    plane.kube.apply(&yaml(include_str!("rbac/account.yaml")));
    plane.kube.apply(&Object::new(&Kind::new("v1", "Namespace").named("crossplane-system")));
    let mut binding = Object::new(&rbac("ClusterRoleBinding", "rbac-manager"));
    binding.set(&["roleRef"], json!({"kind": "ClusterRole", "name": "rbac-manager"}));
    binding.set(&["subjects"], json!([{"kind": "ServiceAccount", "namespace": "crossplane-system", "name": "rbac"}]));
    plane.kube.apply(&binding);
    let mut config = Value::from(yaml(&fs::read_to_string(plane.dir.join("kubeconfig")).unwrap()));
    config["users"][0]["user"]["as"] = "system:serviceaccount:crossplane-system:rbac".into();
    fs::write(plane.dir.join("restricted"), config.to_string()).unwrap();
}

/// A revision of the family `cloud` that has installed `refs`, each `KIND NAME`.
fn revision(kube: &Kube, name: &str, image: &str, refs: &[&str]) -> Object {
    let mut revision = Object::new(&PackageKind::Provider.revision_kind().named(name));
    revision.set(&["metadata", "labels", "pkg.crossplane.io/provider-family"], "cloud");
    revision.set(&["spec"], json!({"image": image, "desiredState": "Active", "revision": 1}));
    let revision = kube.apply(&revision);
    let refs = refs.iter().filter_map(|text| text.split_once(' ')).map(|(kind, name)| {
        let api_version = if kind.starts_with("Managed") {
            "apiextensions.crossplane.io/v1alpha1"
        } else {
            "apiextensions.k8s.io/v1"
        };
        json!({"apiVersion": api_version, "kind": kind, "name": name})
    });
    kube.patch_status(&revision.id(), json!({"objectRefs": Vec::from_iter(refs)}));
    revision
}

fn deployment(name: &str, owner: &Object) -> Object {
    let pod = json!({"serviceAccountName": name, "containers": [{"name": "a", "image": "a"}]});
    let mut deployment = object! {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": "rbac"},
        "spec": {"selector": {"matchLabels": {"a": name}}, "template": {"metadata": {"labels": {"a": name}}, "spec": pod}},
    };
    deployment.set_controller(owner);
    deployment
}

/// How many writes of roles and bindings the server has been asked for.
fn writes(kube: &Kube) -> f64 {
    let metrics = kube.metrics();
    let is_write = |labels: &str| ["POST", "PUT", "PATCH", "APPLY"].iter().any(|verb| labels.contains(verb));
    let series = metrics.series("apiserver_request_total");
    series.filter(|(labels, _)| labels.contains("resource=\"clusterrole") && is_write(labels)).map(|(_, n)| n).sum()
}

#[test]
fn roles_are_crossplanes_and_are_written_only_when_they_differ() {
    let plane = Plane::start("rbac");
    write_restricted_kubeconfig(&plane);
    let flags = ["--kubeconfig=restricted", "--provider-clusterrole=unused", "--sync-interval=1h", "-l"];
    let mut init = Process::start(&plane.dir, &["rbac", "init", "--kubeconfig=restricted"]);
    init.says("waiting for the core to install the CRD");
    let core = plane.engine(&[]);
    assert!(init.exit().success());

    let world = World::on(&plane, "rbac");
    let mut xrd = world.xrd("App", "LegacyCluster");
    xrd.set(&["spec", "claimNames"], json!({"kind": "Wish", "plural": "wishes"}));
    world.establish(&xrd);
    core.stop();
    assert_eq!(world.get(&rbac("ClusterRole", "crossplane:composite:apps.rbac.test:aggregate-to-edit")), None);

    let start = [&["rbac", "start"], &flags[..]].concat();
    let mut manager = Process::start(&plane.dir, &start);
    let types = ["ManagedResourceDefinition vaults.s3.test", "ManagedResourceDefinition buckets.s3.test", "Other a.b"];
    let storage = revision(&world, "storage", "r.test/acme/storage:v1", &types);
    world.patch_status(&storage.id(), json!({"capabilities": ["Safe_Start"]}));
    let impostor =
        revision(&world, "impostor", "r.test/other/storage:v1", &["CustomResourceDefinition traps.other.test"]);
    revision(&world, "family", "r.test/acme/family:v1", &["CustomResourceDefinition providerconfigs.cloud.test"]);
    revision(&world, "abroad", "s.test/acme/family:v1", &[]);
    world.apply(&deployment("mine", &storage));
    world.apply(&deployment("theirs", &impostor));

    let expected = Value::from(yaml(include_str!("rbac/roles.yaml")));
    let binding = rbac("ClusterRoleBinding", "crossplane:provider:storage:system");
    let all_is_right = || {
        for (name, lines) in expected.as_object().unwrap() {
            let role = world.wait(&rbac("ClusterRole", name), |role| outline(role) == *lines);
            assert!(name.contains(&role.controller().unwrap().name));
        }
        world.wait_for(&binding, "/subjects", json!([{"kind": "ServiceAccount", "namespace": "rbac", "name": "mine"}]));
    };
    all_is_right();
    world.exists(&rbac("ClusterRoleBinding", "crossplane:provider:abroad:system"));
    assert_eq!(world.get(&rbac("ClusterRole", "crossplane:provider:abroad:system")), None);
    world.exists(
        &Kind::new("coordination.k8s.io/v1", "Lease")
            .in_namespace(Some("crossplane-system"), "crossplane-leader-election-rbac"),
    );

    world.patch(&rbac("ClusterRole", &binding.name), json!({"rules": []}));
    world.delete(&binding);
    all_is_right();
    manager.signal(Signal::TERM);
    assert!(manager.exit().success());
    // Crossplane's account may read neither the Brake nor Pods. It is told what that costs, and lacks nothing else.
    let output = manager.output();
    assert_mentions(&output, &["`flatplane pause` will not stop this process", "cannot look for a Crossplane"]);
    let is_told = |line: &str| line.contains("brakes.flatplane.dev") || line.contains("pods is forbidden");
    let lacks = output.lines().any(|line| line.contains("forbidden") && !is_told(line));
    assert!(!lacks && !output.contains("\"metrics\""), "{output}");

    // After a restart, the only write is that of a role that has gone.
    let browse = rbac("ClusterRole", "crossplane:composite:apps.rbac.test:aggregate-to-browse");
    world.delete(&browse);
    let before = writes(&world);
    let manager = plane.listening(
        &[&start[..], &["--metrics-port=0", "--health-probe-port=0", "--bind-address=127.0.0.1"]].concat(),
        &[],
    );
    manager.wait_until_leading();
    until(|| manager.reconciles("providerrevision"), |runs| *runs >= 4.0);
    world.exists(&browse);
    manager.wait_until_idle("rbac");
    assert_eq!(writes(&world), before + 1.0);

    // A role that another controls is not taken.
    let mut taken = Object::new(&rbac("ClusterRole", "crossplane:provider:late:system"));
    taken.set_controller(&impostor);
    let taken = world.apply(&taken);
    let late = revision(&world, "late", "t.test/late/late:v1", &["CustomResourceDefinition lates.late.test"]);
    world.event(&late.id(), "is controlled by another ProviderRevision");
    world.exists(&rbac("ClusterRole", "crossplane:provider:late:aggregate-to-edit"));
    assert_eq!(world.get(&taken.id()), Some(taken));
}
