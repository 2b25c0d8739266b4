//! One test's corner of a cluster: a namespace, an API group, and the kinds and compositions that it makes there.

use std::{ops::Deref, sync::Arc};

use flatplane_api::{composition, function, xrd};
use flatplane_object::{Id, Kind, Object, object};
use serde_json::{Value, json};

pub(crate) use super::tracker::references;
use super::{Engine, Kube, Plane, tracker::Tracker, until};

/// Desires whatever is in the composite's `spec.children`, calls a child ready once it exists, and lists the
/// observed ones in the composite's status.
pub(crate) const MIRROR: &str = r#"
for key, child in (xr["spec"].get("children") or {}).items():
    resource.update(rsp.desired.resources[key], child)
    if key in req.observed.resources:
        rsp.desired.resources[key].ready = fnv1.READY_TRUE
show(observed=sorted(req.observed.resources))
"#;

/// Runs before each script. With no TTL, only a watch can wake the composite.
const PRELUDE: &str = r#"
rsp.meta.ClearField("ttl")
xr = resource.struct_to_dict(req.observed.composite.resource)
def show(**fields):
    rsp.desired.composite.resource.get_or_create_struct("status").get_or_create_struct("out").update(fields)
"#;

/// `plane` is whatever runs the engine.
pub(crate) struct World<P = Arc<Plane>> {
    pub(crate) name: String,
    pub(crate) plane: P,
    kube: Kube,
    pub(crate) tracker: Tracker,
}

impl<P> Deref for World<P> {
    type Target = Kube;

    fn deref(&self) -> &Kube {
        &self.kube
    }
}

impl World {
    /// A corner of the shared cluster.
    pub(crate) fn new(name: &str) -> Self {
        Self::on(&Plane::shared().0, name)
    }

    /// A corner of a cluster whose engine has installed its CRDs.
    pub(crate) fn on(plane: &Arc<Plane>, name: &str) -> Self {
        let world = Self::bare(plane.clone(), &plane.kube, name);
        for builtin in ["patch-and-transform:v0.10.8", "auto-ready:v0.7.0"] {
            let package = format!("xpkg.crossplane.io/crossplane-contrib/function-{builtin}");
            world.function(builtin.split(':').next().unwrap(), &package, json!({}));
        }
        world.function("python", "example.org/python:v1", insecure_endpoint(plane.python.address()));
        world
    }

    /// A shared corner with a namespaced `App` that `script` composes.
    pub(crate) fn scripted(name: &str, script: &str) -> Self {
        let world = Self::new(name);
        world.define("App", "Namespaced");
        world.compose("App", [python("script", script)]);
        world
    }

    /// The shared cluster's engine.
    pub(crate) fn engine(&self) -> &'static Engine {
        &Plane::shared().1
    }
}

impl<P> World<P> {
    /// A corner with nothing but its namespace.
    pub(crate) fn bare(plane: P, kube: &Kube, name: &str) -> Self {
        kube.apply(&Object::new(&Kind::new("v1", "Namespace").named(name)));
        Self { name: name.to_owned(), plane, kube: kube.clone(), tracker: Tracker::new(kube) }
    }

    pub(crate) fn function(&self, name: &str, package: &str, annotations: Value) -> Id {
        let mut function = Object::new(&function::kind().named(name));
        function.set(&["metadata", "annotations"], annotations);
        function.set(&["spec", "package"], package);
        self.apply(&function).id()
    }

    pub(crate) fn group(&self) -> String {
        format!("{}.test", self.name)
    }

    pub(crate) fn kind(&self, name: &str) -> Kind {
        Kind::new(&format!("{}/v1", self.group()), name)
    }

    /// An object of one of this world's kinds, in its namespace.
    pub(crate) fn id(&self, kind: &str, name: &str) -> Id {
        self.kind(kind).in_namespace(Some(&self.name), name)
    }

    /// An object of a core kind, in this world's namespace.
    pub(crate) fn core(&self, kind: &str, name: &str) -> Id {
        Kind::new("v1", kind).in_namespace(Some(&self.name), name)
    }

    pub(crate) fn map(&self, name: &str) -> Id {
        self.core("ConfigMap", name)
    }

    /// An XRD with an open spec, and a status with one open field, `out`.
    pub(crate) fn xrd(&self, kind: &str, scope: &str) -> Object {
        let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let schema = json!({"type": "object", "properties": {"spec": open, "status": {"type": "object", "properties": {"out": open}}}});
        let mut xrd = self.definition(&xrd::kind(), kind, scope, json!({"referenceable": true}), schema);
        if scope != "LegacyCluster" {
            xrd.set(&["apiVersion"], "apiextensions.crossplane.io/v2");
        }
        xrd
    }

    #[track_caller]
    pub(crate) fn define(&self, kind: &str, scope: &str) -> Id {
        self.establish(&self.xrd(kind, scope))
    }

    /// A namespaced custom kind, such as a provider has: `spec.size`, `spec.tier` with a default, and an open status.
    #[track_caller]
    pub(crate) fn define_plain(&self, kind: &str) -> Id {
        let spec = json!({"type": "object", "properties": {"size": {"type": "integer", "maximum": 100}, "tier": {"type": "string", "default": "basic"}}});
        let schema = json!({"type": "object", "properties": {"spec": spec, "status": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}});
        self.establish(&self.definition(
            &Kind::crd(),
            kind,
            "Namespaced",
            json!({"storage": true, "subresources": {"status": {}}}),
            schema,
        ))
    }

    fn definition(&self, of: &Kind, kind: &str, scope: &str, mut version: Value, schema: Value) -> Object {
        let plural = format!("{}s", kind.to_lowercase());
        (version["name"], version["served"], version["schema"]) =
            (json!("v1"), json!(true), json!({"openAPIV3Schema": schema}));
        let mut definition = Object::new(&of.named(&format!("{plural}.{}", self.group())));
        let names = json!({"kind": kind, "plural": plural});
        definition
            .set(&["spec"], json!({"group": self.group(), "scope": scope, "names": names, "versions": [version]}));
        definition
    }

    #[track_caller]
    pub(crate) fn establish(&self, definition: &Object) -> Id {
        let id = self.apply(definition).id();
        self.condition(&id, "Established", true, "");
        id
    }

    /// A Composition named after this world and `name`.
    pub(crate) fn composition(&self, name: &str, kind: &str, steps: impl IntoIterator<Item = Value>) -> Object {
        let mut composition =
            Object::new(&composition::kind().named(&format!("{}-{}", self.name, name.to_lowercase())));
        let r#type = json!({"apiVersion": self.kind(kind).api_version(), "kind": kind});
        composition
            .set(&["spec"], json!({"compositeTypeRef": r#type, "mode": "Pipeline", "pipeline": Vec::from_iter(steps)}));
        composition
    }

    #[track_caller]
    pub(crate) fn compose(&self, kind: &str, steps: impl IntoIterator<Item = Value>) -> Id {
        self.apply(&self.composition(kind, kind, steps)).id()
    }

    /// Applies a composite, which the tracker then follows.
    #[track_caller]
    pub(crate) fn composite(&self, id: &Id, spec: Value) -> Id {
        self.tracker.follow(id);
        let mut composite = Object::new(id);
        composite.set(&["spec"], spec);
        self.apply(&composite).id()
    }

    /// Applies the `App` called `app`.
    #[track_caller]
    pub(crate) fn app(&self, spec: Value) -> Id {
        self.composite(&self.id("App", "app"), spec)
    }

    /// Applies an `App` for [`MIRROR`], and waits until it is synced and ready.
    #[track_caller]
    pub(crate) fn mirror(&self, children: Value) -> Id {
        let app = self.app(json!({"children": children}));
        self.ready(&app);
        app
    }

    #[track_caller]
    pub(crate) fn ready(&self, composite: &Id) -> Object {
        self.condition(composite, "Synced", true, "");
        self.condition(composite, "Ready", true, "");
        self.exists(composite)
    }

    /// Waits until the composite is out of sync with `part` in its message, and returns the message.
    #[track_caller]
    pub(crate) fn unsynced(&self, composite: &Id, part: &str) -> String {
        self.condition(composite, "Synced", false, part).message
    }

    /// Waits until the composite refers to objects of exactly these names.
    #[track_caller]
    pub(crate) fn refers_to(&self, composite: &Id, names: &[&str]) {
        until(
            || references(&self.exists(composite)).map(|id| id.name.to_string()).collect::<Vec<_>>(),
            |found| found == names,
        );
    }

    /// Asserts that `before` is still there, the same object, and not being deleted.
    #[track_caller]
    pub(crate) fn assert_alive(&self, before: &Object) {
        let now = self.get(&before.id()).unwrap_or_else(|| panic!("{} is gone", before.id()));
        assert!(now.uid() == before.uid() && !now.is_deleting(), "{} was deleted", before.id());
    }

    /// Applies an object of a core kind with this `data`.
    #[track_caller]
    pub(crate) fn put(&self, id: &Id, field: &str, data: Value) -> Object {
        let mut object = Object::new(id);
        object.set(&[field], data);
        self.apply(&object)
    }
}

pub(crate) fn insecure_endpoint(address: &str) -> Value {
    json!({"flatplane.dev/endpoint": address, "flatplane.dev/tls": "insecure"})
}

pub(crate) fn step(name: &str, function: &str, input: Value) -> Value {
    let mut step = object! {"step": name, "functionRef": {"name": function}};
    step.set_or_remove(&["input"], Some(input).filter(|input| !input.is_null()));
    step.into()
}

/// A step that runs Python source in the function written with the official SDK.
pub(crate) fn python(name: &str, script: &str) -> Value {
    step(name, "python", json!({"apiVersion": "test/v1", "kind": "Script", "script": format!("{PRELUDE}{script}")}))
}

/// The built-in patch-and-transform with this YAML list of resources, then the built-in auto-ready.
pub(crate) fn patch_and_transform(resources: &str) -> [Value; 2] {
    let resources = flatplane_object::yaml::parse(resources).unwrap();
    let input = json!({"apiVersion": "pt.fn.crossplane.io/v1beta1", "kind": "Resources", "resources": resources});
    [step("resources", "patch-and-transform", input), step("readiness", "auto-ready", Value::Null)]
}

/// A desired ConfigMap. With an empty `name` the engine makes one up.
pub(crate) fn config_map(name: &str, data: Value) -> Value {
    let mut map = object! {"apiVersion": "v1", "kind": "ConfigMap", "data": data};
    map.set_or_remove(&["metadata", "name"], Some(name).filter(|name| !name.is_empty()));
    map.into()
}
