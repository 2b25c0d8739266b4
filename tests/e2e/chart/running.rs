//! A release on a real API server, with its containers running under the chart's own accounts.

use std::collections::BTreeSet;

use flatplane_object::{Id, Kind, Object, object};
use serde_json::{Value, json};

use super::{
    EVERYTHING,
    helm::{NAMESPACE, objects},
    node::{Node, bound_ports, free_ports, secret},
};
use crate::harness::*;

const ATTEMPT: &str = "usage.crossplane.io/deletion-attempt-with-policy";

fn webhook() -> Id {
    Kind::new("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration").named("crossplane-no-usages")
}

/// Field fault 11.
#[test]
fn a_release_runs_under_its_own_rights_on_its_own_ports() {
    let node = Node(Plane::start("chart-rights"));
    let kube = &node.0.kube;
    node.helm().upgrade(EVERYTHING);
    let [ready, rbac_ready] = free_ports();
    let values = |version: &str| {
        format!(
            "{{hostNetwork: true, webhooks: {{enabled: false}}, readiness: {{port: {ready}}},
               rbacManager: {{hostNetwork: true, readiness: {{port: {rbac_ready}}}}},
               provider: {{defaultActivations: []}},
               function: {{packages: ['xpkg.crossplane.io/crossplane-contrib/function-auto-ready:{version}']}}}}"
        )
    };
    node.helm().upgrade(&values("v0.5.0"));
    node.init(&[]);
    let functions = Kind::new("pkg.crossplane.io/v1", "Function");
    let function = functions.named("crossplane-contrib-function-auto-ready");
    assert!(kube.get(&function).is_some());
    assert!(kube.get(&Kind::new("pkg.crossplane.io/v1beta1", "Lock").named("lock")).is_some());
    assert!(kube.get(&Kind::new("pkg.crossplane.io/v1beta1", "DeploymentRuntimeConfig").named("default")).is_some());
    let before = node.writes();
    node.init(&[]);
    assert_eq!(node.writes(), before);

    // A package keeps the name that it has, and a Secret what the engine put in it.
    kube.delete(&function);
    let function = functions.named("ready");
    let mut named = Object::new(&function);
    named.set(&["spec", "package"], "xpkg.crossplane.io/crossplane-contrib/function-auto-ready:v0.5.0");
    kube.apply(&named);
    let authority = kube.exists(&secret("crossplane-root-ca"));
    node.helm().upgrade(&values("v0.6.0"));
    node.init(&[]);
    let installed = kube.list(&functions, None, "");
    assert_eq!(installed.iter().map(Object::name).collect::<Vec<_>>(), ["ready"]);
    assert!(installed[0].text(&["spec", "package"]).unwrap().ends_with(":v0.6.0"));
    assert_eq!(kube.exists(&authority.id()).as_value()["data"], authority.as_value()["data"]);

    // That alone does not make the cluster a new one, in which every managed resource would be activated.
    node.kubectl("delete deploymentruntimeconfig default").unwrap();
    let (engine, manager) = (node.start("crossplane", &[]), node.start("crossplane-rbac-manager", &[]));
    kube.condition(&function, "Healthy", true, "");
    objects(include_str!("platform.yaml")).iter().for_each(|object| _ = kube.apply(object));
    let note = Kind::new("chart.test/v1", "Note").in_namespace(Some("default"), "first");
    kube.wait_for(&Kind::new("v1", "ConfigMap").in_namespace(Some("default"), "noted"), "/data/text", "hello");
    kube.condition(&note, "Synced", true, "");
    until(|| kube.events(&note), |events| !events.is_empty());

    for (process, port) in [(&engine, ready), (&manager, rbac_ready)] {
        until(|| process.probe("/readyz"), |(status, _)| *status == 200);
        assert_eq!(bound_ports(process), BTreeSet::from([port]));
    }
    let may =
        |what: &str| node.kubectl(&format!("auth can-i {what} --as=system:serviceaccount:{NAMESPACE}:crossplane"));
    assert!(may("list pods").is_ok() && may("list pods -n default").is_err());
    for kind in ["roles", "rolebindings", "clusterroles", "clusterrolebindings"] {
        for verb in ["create", "patch"] {
            assert_mentions(&may(&format!("{verb} {kind}")).unwrap_err(), &["no\n"]);
        }
    }
    assert_eq!(node.kubectl("get managedresourceactivationpolicies -o name").unwrap(), "");
    assert_eq!(kube.get(&webhook()), None);
}

#[test]
fn every_replica_guards_what_is_in_use_until_the_release_goes() {
    let node = Node(Plane::start("chart-webhook"));
    let kube = &node.0.kube;
    node.kubectl(&format!("create namespace {NAMESPACE}")).unwrap();
    node.kubectl(&format!("label namespace {NAMESPACE} pod-security.kubernetes.io/enforce=restricted")).unwrap();
    let [ready, metrics, port] = free_ports();
    let values = format!(
        "{{readiness: {{port: {ready}}}, metrics: {{enabled: true, port: {metrics}}}, webhooks: {{port: {port}}}}}"
    );
    node.helm().upgrade(&values);
    for name in ["crossplane", "crossplane-rbac-manager"] {
        let deployment = kube.exists(&Kind::new("apps/v1", "Deployment").in_namespace(Some(NAMESPACE), name));
        let mut pod = Object::new(&Kind::new("v1", "Pod").in_namespace(Some(NAMESPACE), name));
        pod.set(&["spec"], deployment.as_value()["spec"]["template"]["spec"].clone());
        kube.apply(&pod);
    }

    // With no proxy to make a Service's address work, the API server is sent straight to the standby's port.
    let service = Kind::new("v1", "Service").in_namespace(Some(NAMESPACE), "crossplane-webhooks");
    kube.patch(&service, json!({"spec": {"type": "ExternalName", "externalName": "127.0.0.1"}}));
    let direct = format!("--webhook-service-port={port}");
    let leader = node.start("crossplane", &[&direct, "--health-probe-port=0", "--metrics-port=0", "--webhook-port=0"]);
    until(|| leader.leads(), |leads| *leads);
    let standby = node.start("crossplane", &[&direct]);
    until(|| standby.probe("/readyz"), |(status, why)| *status == 503 && why.contains("no certificate"));
    kube.exists(&webhook());
    node.mount_server_certificate();
    until(|| standby.probe("/readyz"), |(status, _)| *status == 200);
    assert_eq!(bound_ports(&standby), BTreeSet::from([ready, metrics, port]));
    let policy = node.kubectl("get managedresourceactivationpolicy default -o jsonpath={.spec.activate}");
    assert_eq!(policy.unwrap(), r#"["*"]"#);

    let [used, unused] = ["used", "unused"].map(|name| {
        let mut map = Object::new(&Kind::new("v1", "ConfigMap").in_namespace(Some(NAMESPACE), name));
        map.set(&["metadata", "labels", "crossplane.io/in-use"], "true");
        kube.apply(&map).id()
    });
    node.kubectl("delete configmap unused --dry-run=server").unwrap();
    let usage = kube.apply(&object! {
        "apiVersion": "protection.crossplane.io/v1beta1",
        "kind": "Usage",
        "metadata": {"name": "keep", "namespace": NAMESPACE},
        "spec": {"reason": "it is needed", "of": {"apiVersion": "v1", "kind": "ConfigMap", "resourceRef": {"name": "used"}}},
    });
    let refusal = || node.kubectl("delete configmap used --dry-run=server").err().unwrap_or_default();
    until(refusal, |why| why.contains("in-use by 1 usage"));
    assert_eq!(kube.exists(&used).annotation(ATTEMPT), None);
    assert_mentions(&node.kubectl("delete configmap used --cascade=orphan").unwrap_err(), &["keep", "it is needed"]);
    assert_eq!(kube.exists(&used).annotation(ATTEMPT), Some("Orphan"));
    kube.delete(&unused);

    // With a new authority the API server trusts only a new certificate, which the standby takes up as it runs.
    let trusted = |configuration: &Object| configuration.as_value()["webhooks"][0]["clientConfig"]["caBundle"].clone();
    let before = trusted(&kube.exists(&webhook()));
    for name in ["crossplane-root-ca", "crossplane-tls-server"] {
        kube.patch(&secret(name), json!({"data": null}));
    }
    kube.wait(&webhook(), |configuration| trusted(configuration) != before);
    until(refusal, |why| why.contains("certificate"));
    until(|| (node.mount_server_certificate(), refusal()), |((), why)| why.contains("in-use by 1 usage"));
    assert!(!standby.leads());
    kube.delete(&usage.id());
    kube.gone(&usage.id());
    kube.delete(&used);

    let old = kube.exists(&webhook());
    kube.delete(&webhook());
    kube.wait(&webhook(), |configuration| configuration.uid() != old.uid());
    standby.stop();
    leader.stop();
    let before = node.writes();
    node.init(&[&direct]);
    assert_eq!(node.writes(), before);

    kube.delete(&service);
    node.helm().upgrade("webhooks: {enabled: false}");
    node.init(&[]);
    assert_eq!(kube.get(&webhook()), None);
    node.helm().upgrade("function: {packages: [127.0.0.1:1/some/function:v1]}");
    node.init(&[]);
    assert_eq!(kube.exists(&webhook()).as_value()["webhooks"][0]["failurePolicy"], Value::from("Fail"));
    let kept = || node.kubectl("get crds,functions,locks,deploymentruntimeconfigs -o name").unwrap();
    let before = kept();
    node.helm().run(&["uninstall", "release"]).unwrap();
    kube.gone(&webhook());
    assert_eq!(kept(), before);
    assert_mentions(&before, &["function.pkg.crossplane.io/some-function"]);
}

#[test]
fn a_leader_without_webhooks_leaves_the_configuration_of_its_successor() {
    let node = Node(Plane::start("chart-webhook-on"));
    let kube = &node.0.kube;
    node.helm().upgrade("webhooks: {enabled: false}");
    let old = node.start("crossplane", &["--health-probe-port=0", "--enable-metrics", "--metrics-port=0"]);
    until(|| old.reconciles("keeper"), |runs| *runs > 0.0);
    old.wait_until_idle("keeper");

    let runs = old.reconciles("keeper");
    node.helm().upgrade("");
    node.init(&[]);
    let made = kube.exists(&webhook());
    until(|| old.reconciles("keeper"), |now| *now > runs);
    old.wait_until_idle("keeper");
    assert_eq!(kube.get(&webhook()), Some(made));

    // After a rollback no new Pod starts, and nobody is left to answer.
    node.helm().upgrade("webhooks: {enabled: false}");
    kube.gone(&webhook());
}

#[test]
fn init_says_what_is_wrong() {
    let plane = Plane::start("chart-init");
    let mut process =
        Process::start(&plane.dir, &["core", "init", "--kubeconfig=none", "--provider=upbound/provider-aws"]);
    assert_eq!(process.exit().code(), Some(2));
    assert_mentions(&process.output(), &["--provider", "REGISTRY/REPOSITORY"]);

    let flags = ["--kubeconfig=kubeconfig", "--timeout=5s", "--webhook-service-name=a", "--webhook-owner=nobody"];
    let mut process = Process::start(&plane.dir, &[&["core", "init"], &flags[..]].concat());
    assert_eq!(process.exit().code(), Some(1));
    assert_mentions(&process.output(), &["error: the set-up did not finish", "nobody", "does not exist"]);
    assert_eq!(plane.kube.get(&webhook()), None);
}
