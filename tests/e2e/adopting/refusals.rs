//! Clusters that cannot be taken over.

use flatplane_api::composition;
use flatplane_object::{Id, Kind, Object, object};
use serde_json::{Value, json};

use super::*;

const SYSTEM: &str = "crossplane-system";
const START: [&str; 5] = ["core", "start", "--bind-address=127.0.0.1", "--health-probe-port=0", "--metrics-port=0"];

/// Asserts that `command` fails and names the cause.
#[track_caller]
fn refuses(plane: &Plane, command: &[&str], why: &[&str]) {
    let mut process = Process::start(&plane.dir, &[command, &["--kubeconfig=kubeconfig"]].concat());
    assert_eq!(process.exit().code(), Some(1), "{}", process.output());
    assert_mentions(&process.output(), why);
}

fn compositions() -> Object {
    flatplane_api::crds().into_iter().find(|crd| crd.name().starts_with("compositions.")).unwrap()
}

/// Our CRD of Compositions, with this schema for a field of `spec`, and no rule for the whole.
fn with_field(name: &str, schema: Value) -> Object {
    let mut crd = Value::from(compositions());
    let spec = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    (spec["properties"][name], spec["x-kubernetes-validations"]) = (schema, json!([]));
    Object::from_value(crd).unwrap()
}

/// A cluster-scoped kind of Crossplane 1, and one object of it.
fn legacy(plane: &Plane, group: &str, kind: &str, name: &str, spec: Value) -> Id {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let mut crd = Object::new(&Kind::crd().named(&format!("{plural}.{group}")));
    let versions = json!([{"name": "v1alpha1", "served": true, "storage": true, "schema": schema}]);
    let names = json!({"kind": kind, "plural": plural});
    crd.set(&["spec"], json!({"group": group, "scope": "Cluster", "names": names, "versions": versions}));
    plane.kube.apply(&crd);
    let mut object = Object::new(&Kind::new(&format!("{group}/v1alpha1"), kind).named(name));
    object.set(&["spec"], spec);
    plane.kube.apply(&object).id()
}

fn pod_spec(role: &str, election: &str, flag: &str) -> Value {
    let env = [json!({"name": "LEADER_ELECTION", "value": election})];
    json!({"containers": [{"name": "crossplane", "image": "crossplane:v2", "args": [role, "start", flag], "env": env}]})
}

fn pod(plane: &Plane, name: &str, spec: Value) -> Id {
    let metadata = json!({"name": name, "namespace": SYSTEM, "labels": {"app.kubernetes.io/version": "2.5.0"}});
    let pod = object! {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec};
    eventually(|| plane.kube.create(&pod)).id()
}

#[test]
fn what_is_not_supported_is_refused_before_any_write() {
    let plane = Plane::start("adopt-refusals");
    let kube = &plane.kube;
    kube.apply(&Object::new(&Kind::new("v1", "Namespace").named(SYSTEM)));
    kube.apply(&with_field("mode", json!({"type": "string", "enum": ["Pipeline", "Resources"]})));
    let mut old = Object::new(&composition::kind().named("old"));
    old.set(&["spec"], json!({"compositeTypeRef": {"apiVersion": "a.test/v1", "kind": "A"}, "mode": "Resources"}));
    kube.apply(&old);
    let config = legacy(&plane, "pkg.crossplane.io", "ControllerConfig", "tuned", json!({}));
    legacy(&plane, "secrets.crossplane.io", "StoreConfig", "default", json!({"type": "Kubernetes"}));
    let store = legacy(&plane, "secrets.crossplane.io", "StoreConfig", "vault", json!({"type": "Plugin"}));
    let pods = ["core", "rbac"].map(|role| pod(&plane, role, pod_spec(role, "false", "--enable-ssa-claims=false")));
    let labels = json!({"app.kubernetes.io/component": "cloud-infrastructure-controller"});
    let template = json!({"metadata": {"labels": labels}, "spec": pod_spec("core", "true", "-d")});
    let other = kube.apply(&object! {
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "other", "namespace": "default", "labels": labels},
        "spec": {"selector": {"matchLabels": labels}, "template": template},
    });

    let causes = [
        "the CRD compositions.apiextensions.crossplane.io has what this Flatplane does not know (spec.mode: \"Resources\")",
        "Resources mode is not supported; convert to a pipeline, or delete Composition old",
        "ControllerConfig tuned",
        "publish to Secrets, and delete StoreConfig vault",
        "Pod crossplane-system/core runs Crossplane without leader election",
        "Deployment default/other runs Crossplane",
    ];
    let (status, report) = until(|| check(&plane, "kubeconfig", &[]), |(_, report)| report.contains("StoreConfig"));
    assert_eq!(status, 1);
    assert_mentions(&report, &causes);
    assert_mentions(&report, &["--enable-ssa-claims=false is not supported", "Crossplane 2.5.0 is newer than 2.3"]);
    let before = writes(&plane);
    refuses(&plane, &START, &causes);
    refuses(&plane, &["core", "init"], &causes);
    refuses(&plane, &["rbac", "start"], &[causes[0], "Pod crossplane-system/rbac runs Crossplane without"]);
    assert_eq!(writes(&plane), before);
    assert_eq!(kube.list(&Kind::new("coordination.k8s.io/v1", "Lease"), Some(SYSTEM), ""), []);

    // What Crossplane 1 leaves behind unused is no obstacle, and nor is a Crossplane that takes turns.
    [old.id(), config, store, other.id()].iter().chain(&pods).for_each(|id| kube.delete(id));
    kube.apply(&compositions());
    let electing = pod(&plane, "electing", pod_spec("core", "true", "-d"));
    refuses(&plane, &[&START[..], &["--leader-election=false"]].concat(), &["told not to wait for the Lease"]);
    let leader = plane.engine(&[]);
    refuses(&plane, &[&START[..], &["--namespace=apart"]].concat(), &["use the namespace crossplane-system"]);

    // Once the cluster is ours, a leftover that comes back keeps nothing from starting.
    kube.delete(&electing);
    legacy(&plane, "pkg.crossplane.io", "ControllerConfig", "again", json!({}));
    let mut standby = plane.candidate("kubeconfig", &[]);
    standby.process.says("ControllerConfig again");
    standby.process.says("waiting for the lease");
    let newer = kube.apply(&with_field("future", json!({"type": "string"})));
    leader.stop();
    assert_eq!(standby.process.exit().code(), Some(1));
    assert_mentions(&standby.process.output(), &["does not know (spec.future)"]);
    assert_eq!(kube.exists(&newer.id()).get(&["spec"]), newer.get(&["spec"]));
    plane.engine(&["--ignore-obstacles"]).process.says("does not know (spec.future)");
}
