//! A composite's machinery fields, wherever its scope puts them.

use std::sync::Arc;

use flatplane_api::xrd::Scope;
use flatplane_object::{Id, Kind, Labels, Object};
use serde_json::{Value, json};

/// What a composite's XRD says about it.
#[derive(Clone, Debug)]
pub struct Definition {
    /// Its scope.
    pub scope: Scope,
    /// The Composition that it must use.
    pub enforced_composition: Option<String>,
    /// The Composition that it uses unless it chooses.
    pub default_composition: Option<String>,
    /// The labels by which it chooses a revision unless it has its own.
    pub default_revision_labels: Option<Labels>,
    /// The connection details that are published. None at all means every one.
    pub connection_secret_keys: Vec<String>,
    /// An owner reference to the XRD, if that is in a cluster.
    pub(crate) anchor: Option<Value>,
}

impl Definition {
    /// Reads an XRD of `scope`, leaving its large schemas alone.
    pub fn new(xrd: &Object, scope: Scope) -> Self {
        let name = |field| xrd.text(&["spec", field, "name"]).map(str::to_owned);
        let selector = ["spec", "defaultCompositionRevisionSelector", "matchLabels"];
        let keys = xrd.items(&["spec", "connectionSecretKeys"]).iter().filter_map(Value::as_str);
        let anchor = json!({"apiVersion": xrd.kind().api_version(), "kind": xrd.kind().name(), "name": xrd.name(), "uid": xrd.uid()});
        Self {
            anchor: (!xrd.uid().is_empty()).then_some(anchor),
            scope,
            enforced_composition: name("enforcedCompositionRef"),
            default_composition: name("defaultCompositionRef"),
            default_revision_labels: xrd.get(&selector).map(|_| xrd.strings(&selector)),
            connection_secret_keys: keys.map(str::to_owned).collect(),
        }
    }

    pub(crate) fn is_legacy(&self) -> bool {
        self.scope == Scope::LegacyCluster
    }

    /// The path of a machinery field.
    pub fn path<'a>(&self, field: &[&'a str]) -> Vec<&'a str> {
        let root: &[&str] = if self.is_legacy() { &["spec"] } else { &["spec", "crossplane"] };
        [root, field].concat()
    }
}

/// A composite with its definition.
#[derive(Clone, Debug)]
pub(crate) struct Composite {
    pub(crate) object: Arc<Object>,
    pub(crate) definition: Definition,
}

impl Composite {
    /// The objects that it refers to. A reference with no name is a placeholder, and refers to nothing.
    pub(crate) fn references(&self) -> Vec<Id> {
        let entries = self.object.items(&self.definition.path(&["resourceRefs"]));
        let ids = entries.iter().map(|entry| {
            let text = |field| entry.get(field).and_then(Value::as_str).unwrap_or_default();
            let namespace = self.object.namespace().unwrap_or(text("namespace"));
            Kind::new(text("apiVersion"), text("kind")).in_namespace(Some(namespace), text("name"))
        });
        ids.filter(|id| !id.name.is_empty()).collect()
    }
}

/// `ids` as `composite` stores them.
pub fn reference_list<'a>(composite: &Object, ids: impl Iterator<Item = &'a Id>) -> Value {
    let namespace = |id: &'a Id| id.namespace.as_deref().filter(|_| composite.namespace().is_none());
    let mut ids: Vec<&Id> = ids.collect();
    ids.sort_by_cached_key(|id| {
        [id.kind.api_version(), id.kind.name(), &id.name, namespace(id).unwrap_or_default()].concat()
    });
    ids.dedup();
    let entries = ids.into_iter().map(|id| match namespace(id) {
            Some(namespace) => json!({"apiVersion": id.kind.api_version(), "kind": id.kind.name(), "name": &*id.name, "namespace": namespace}),
            None => json!({"apiVersion": id.kind.api_version(), "kind": id.kind.name(), "name": &*id.name}),
        });
    entries.collect()
}
