//! Installing, upgrading and removing packages. No kubelet runs, so the tests say when a Deployment is available.

mod configurations;
mod functions;
mod providers;
mod resting;

use std::{
    ops::Deref,
    sync::{Arc, LazyLock},
};

use flatplane_api::{composition, package::PackageKind, xrd};
use flatplane_object::{Id, Kind, Object};
use flatplane_test_support::{
    package::Package,
    registry::{Guard, Registry},
};
use serde_json::{Value, json};

use crate::harness::*;

const NAMESPACE: &str = "crossplane-system";

/// A cluster and a registry, and the one package that a test has there.
pub(crate) struct Shop<'a> {
    plane: Arc<Plane>,
    registry: &'a Registry,
    kind: PackageKind,
    name: &'a str,
}

impl Deref for Shop<'_> {
    type Target = Kube;

    fn deref(&self) -> &Kube {
        &self.plane.kube
    }
}

/// An engine with an empty cache of this name, which pulls from `registry`.
fn engine(plane: &Plane, registry: &Registry, cache: &str, flags: &[&str]) -> Engine {
    let own = ["--insecure-registry", registry.host(), "--source-recheck-interval=300ms"];
    plane.engine_with(&[&own, flags].concat(), &own_cache(&plane.dir.join(cache)))
}

impl<'a> Shop<'a> {
    pub(crate) fn on(plane: &Arc<Plane>, registry: &'a Registry, kind: PackageKind, name: &'a str) -> Self {
        Self { plane: plane.clone(), registry, kind, name }
    }

    /// In the cluster that these tests share.
    fn new(kind: PackageKind, name: &'a str) -> Self {
        static REGISTRY: LazyLock<Registry> = LazyLock::new(|| block_on(Registry::start(Guard::Plain)));
        static SHARED: Common<(Arc<Plane>, Engine)> = Common::new(|| {
            let plane = Plane::start("packages");
            // The default activation policy would otherwise activate every definition.
            let engine = engine(&plane, &REGISTRY, "first", &["--activation=*.activated.test"]);
            (plane, engine)
        });
        Self::on(&SHARED.get().0, &REGISTRY, kind, name)
    }

    pub(crate) fn id(&self) -> Id {
        self.kind.kind().named(self.name)
    }

    fn image(&self, tag: &str) -> String {
        format!("{}/{}:{tag}", self.registry.host(), self.name)
    }

    /// Pushes a package whose meta object has this `spec`. Returns the revision that it will have.
    pub(crate) fn push(&self, tag: &str, spec: Value, objects: &[Value]) -> Id {
        let metadata = json!({"name": "own", "labels": {"maker": "us"}, "annotations": {"release": tag}});
        let meta = json!({"apiVersion": "meta.pkg.crossplane.io/v1", "kind": self.kind.name(), "metadata": metadata, "spec": spec});
        self.push_text(tag, &[&meta].into_iter().chain(objects).map(|it| format!("---\n{it}\n")).collect::<String>())
    }

    fn push_text(&self, tag: &str, text: &str) -> Id {
        let digest = block_on(Package::new(text).push(self.registry, self.name, tag));
        self.kind.revision_kind().named(&format!("{}-{}", self.name, &digest["sha256:".len()..][..12]))
    }

    /// Applies the package with this tag, and these other fields of its spec.
    pub(crate) fn install(&self, tag: &str, mut spec: Value) -> Object {
        let mut package = Object::new(&self.id());
        spec["package"] = self.image(tag).into();
        package.set(&["spec"], spec);
        self.apply(&package)
    }

    #[track_caller]
    pub(crate) fn healthy(&self, revision: &Id) {
        self.wait_for(&self.id(), "/status/currentRevision", &*revision.name);
        self.condition(&self.id(), "Healthy", true, "");
    }

    #[track_caller]
    pub(crate) fn unhealthy(&self, why: &str) -> String {
        self.condition(&self.id(), "Healthy", false, why).message
    }

    /// Waits until these are the package's revisions, and they have these numbers and states.
    #[track_caller]
    pub(crate) fn has_revisions(&self, expected: &[(&Id, i64, &str)]) {
        let query = format!("labelSelector=pkg.crossplane.io/package={}", self.name);
        let mut expected: Vec<_> =
            expected.iter().map(|(id, number, state)| format!("{} {number} {state:?}", id.name)).collect();
        expected.sort();
        let describe = |it: &Object| {
            let spec = &it.as_value()["spec"];
            format!("{} {} {}", it.name(), spec["revision"], spec["desiredState"])
        };
        let list = || self.list(&self.kind.revision_kind(), None, &query).iter().map(describe).collect::<Vec<_>>();
        until(list, |found| *found == expected);
    }

    /// Waits until `controller` controls the object, and it and the `others` own it. Returns its UID.
    #[track_caller]
    fn owned(&self, id: &Id, controller: Option<&Id>, others: &[&Id]) -> String {
        let mut expected: Vec<_> = others.iter().copied().chain(controller).map(|it| it.name.to_string()).collect();
        expected.sort();
        let object = self.wait(id, |object| {
            let owners = object.items(&["metadata", "ownerReferences"]).iter();
            let mut owners: Vec<_> = owners.map(|owner| owner["name"].as_str().unwrap()).collect();
            owners.sort_unstable();
            owners == expected && object.controller().map(|it| it.name).as_deref() == controller.map(|it| &*it.name)
        });
        assert!(!object.is_deleting(), "{id}");
        object.uid().to_owned()
    }

    /// Does what the kubelet and the Deployment controller would.
    #[track_caller]
    pub(crate) fn make_available(&self, revision: &Id) -> Id {
        let id = Kind::new("apps/v1", "Deployment").in_namespace(Some(NAMESPACE), &revision.name);
        let generation = self.exists(&id).generation();
        let available = json!({"type": "Available", "status": "True", "reason": "MinimumReplicasAvailable"});
        let status = json!({
            "observedGeneration": generation, "conditions": [available],
            "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
        });
        self.patch_status(&id, status);
        id
    }

    fn group(&self) -> String {
        format!("{}.test", self.name)
    }

    /// An XRD or a CRD of `kind`.
    fn definition(&self, of: &Kind, kind: &str, version: Value) -> Value {
        let (plural, mut version) = (format!("{}s", kind.to_lowercase()), Object::from_value(version).unwrap());
        version.set(&["name"], "v1");
        version.set(&["served"], true);
        version
            .set(&["schema", "openAPIV3Schema"], json!({"type": "object", "properties": {"spec": {"type": "object"}}}));
        json!({
            "apiVersion": of.api_version(), "kind": of.name(), "metadata": {"name": format!("{plural}.{}", self.group())},
            "spec": {"group": self.group(), "scope": "Cluster", "names": {"kind": kind, "plural": plural}, "versions": [version]},
        })
    }

    fn xrd(&self, kind: &str) -> Value {
        let v2 = Kind::new("apiextensions.crossplane.io/v2", xrd::kind().name());
        self.definition(&v2, kind, json!({"referenceable": true}))
    }

    pub(crate) fn crd(&self, kind: &str) -> Value {
        self.definition(&Kind::crd(), kind, json!({"storage": true}))
    }

    pub(crate) fn composition(&self, step: &str) -> Value {
        let (kind, composite) =
            (composition::kind(), json!({"apiVersion": format!("{}/v1", self.group()), "kind": "App"}));
        json!({
            "apiVersion": kind.api_version(), "kind": kind.name(), "metadata": {"name": self.name},
            "spec": {"compositeTypeRef": composite, "pipeline": [{"step": step, "functionRef": {"name": "absent"}}]},
        })
    }
}

fn id_of(object: &Value) -> Id {
    Object::from_value(object.clone()).unwrap().id()
}
