//! A cluster with a registry, and a hand to play the kubelet and the Deployment controller.

use std::ops::Deref;

use flatplane_api::runtime_config;
use flatplane_object::{Id, Kind, Object};
use flatplane_test_support::{
    package::Package,
    registry::{Guard, Registry},
};
use serde_json::{Value, json};

use crate::harness::{Engine, Plane, World, block_on, own_cache};

const NAMESPACE: Option<&str> = Some("crossplane-system");
const LONG_AGO: &str = "2020-01-01T00:00:00Z";
const WEBHOOK: &str = "
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: validating-webhook-configuration}
webhooks:
- {name: sql.example.org, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {name: s, namespace: ns}}}
";

pub(super) struct Site {
    world: World,
    registry: Registry,
}

#[derive(Clone, Copy)]
pub(super) enum Pod {
    /// For a long time, at 127.0.0.1.
    Running,
    Waiting(&'static str),
    WithoutPorts,
}

impl Deref for Site {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

fn start_engine(plane: &Plane, registry: &Registry, flags: &[&str]) -> Engine {
    let trust = format!("--insecure-registry={}", registry.host());
    plane.engine_with(&[&[&*trust, "--cluster-domain=localhost"], flags].concat(), &own_cache(&plane.dir))
}

impl Site {
    pub(super) fn start(name: &str, flags: &[&str]) -> (Self, Engine) {
        let (plane, registry) = (Plane::start(name), block_on(Registry::start(Guard::Plain)));
        let engine = start_engine(&plane, &registry, flags);
        (Self { world: World::on(&plane, name), registry }, engine)
    }

    pub(super) fn engine(&self, flags: &[&str]) -> Engine {
        start_engine(&self.plane, &self.registry, flags)
    }

    pub(super) fn host(&self) -> &str {
        self.registry.host()
    }

    /// Gives the DeploymentRuntimeConfig of this name this spec for its Pods.
    pub(super) fn configure(&self, name: &str, pod: Value) {
        let mut object = Object::new(&config(name));
        object.set(&["spec", "deploymentTemplate", "spec", "template", "spec"], pod);
        self.apply(&object);
    }

    /// Pushes a package, and returns the name that its revision will have.
    pub(super) fn push(&self, kind: &str, name: &str, tag: &str) -> String {
        let objects = if kind == "Provider" { WEBHOOK } else { "" };
        let meta = json!({"apiVersion": "meta.pkg.crossplane.io/v1", "kind": kind, "metadata": {"name": name, "labels": {"tag": tag}}});
        let package = Package::new(&format!("{meta}{objects}"));
        let digest = block_on(package.push(&self.registry, &format!("acme/{name}"), tag));
        format!("{name}-{:.12}", digest.trim_start_matches("sha256:"))
    }

    /// Installs or upgrades a package, and returns its revision.
    pub(super) fn install(&self, kind: &str, name: &str, tag: &str, config: &str) -> Id {
        let revision = self.push(kind, name, tag);
        let mut package = Object::new(&Kind::new("pkg.crossplane.io/v1", kind).named(name));
        let image = format!("{}/acme/{name}:{tag}", self.host());
        package.set(&["spec"], json!({"package": image, "runtimeConfigRef": {"name": config}}));
        self.apply(&package);
        self.exists(&Kind::new("pkg.crossplane.io/v1", &format!("{kind}Revision")).named(&revision)).id()
    }

    /// Gives the Deployment of this name one Pod.
    pub(super) fn run(&self, name: &str, pod: Pod) {
        self.roll(name, pod, 1);
    }

    /// The same, while the Deployment counts this many Pods with those of its earlier templates.
    pub(super) fn roll(&self, name: &str, state: Pod, pods: u32) {
        let deployment = self.exists(&deployment(name));
        let mut pod = Object::new(&Kind::new("v1", "Pod").in_namespace(NAMESPACE, name));
        pod.set(&["metadata", "labels"], deployment.get(&["spec", "selector", "matchLabels"]).unwrap().clone());
        let containers = json!([{"name": "package-runtime", "image": "example.org/any:v1"}]);
        let account = deployment.text(&["spec", "template", "spec", "serviceAccountName"]);
        pod.set(&["spec"], json!({"serviceAccountName": account, "containers": containers}));
        self.apply(&pod);
        let container = |state: Value| json!([{"name": "package-runtime", "image": "", "imageID": "", "ready": true, "restartCount": 0, "state": state}]);
        let holds = |r#type: &str, holds: bool, message: &str| {
            let status = if holds { "True" } else { "False" };
            json!([{"type": r#type, "status": status, "message": message, "lastTransitionTime": LONG_AGO}])
        };
        let (conditions, containers) = match state {
            Pod::Running => (holds("Ready", true, ""), container(json!({"running": {"startedAt": LONG_AGO}}))),
            Pod::Waiting(reason) => (holds("Ready", false, ""), container(json!({"waiting": {"reason": reason}}))),
            Pod::WithoutPorts => {
                let why = "0/1 nodes are available: 1 node(s) didn't have free ports for the requested pod ports.";
                (holds("PodScheduled", false, why), Value::Null)
            }
        };
        self.patch_status(
            &pod.id(),
            json!({"podIP": "127.0.0.1", "conditions": conditions, "containerStatuses": containers}),
        );
        // A container that crashes makes its Deployment Available now and then.
        let available = holds("Available", pods > 1 || !matches!(state, Pod::WithoutPorts), "");
        self.patch_status(&deployment.id(), json!({"replicas": pods, "updatedReplicas": 1, "conditions": available}));
    }

    /// Waits until the package's Service selects `revision`.
    #[track_caller]
    pub(super) fn serves(&self, package: &str, revision: &Id) {
        self.wait_for(&service(package), "/spec/selector/pkg.crossplane.io~1revision", &*revision.name);
    }

    /// Backdates `revision`'s health, as if DNS had long forgotten the revision before.
    pub(super) fn let_dns_forget(&self, revision: &Id) {
        self.condition(revision, "RuntimeHealthy", true, "");
        let mut conditions = self.exists(revision).items(&["status", "conditions"]).to_vec();
        conditions.iter_mut().for_each(|condition| condition["lastTransitionTime"] = LONG_AGO.into());
        self.patch_status(revision, json!({"conditions": conditions}));
    }
}

pub(super) fn config(name: &str) -> Id {
    runtime_config::kind().named(name)
}

pub(super) fn deployment(name: &str) -> Id {
    Kind::new("apps/v1", "Deployment").in_namespace(NAMESPACE, name)
}

pub(super) fn service(name: &str) -> Id {
    Kind::new("v1", "Service").in_namespace(NAMESPACE, name)
}

pub(super) fn account(name: &str) -> Id {
    Kind::new("v1", "ServiceAccount").in_namespace(NAMESPACE, name)
}

pub(super) fn secret(name: &str) -> Id {
    Kind::secret().in_namespace(NAMESPACE, name)
}
