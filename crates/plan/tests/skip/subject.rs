//! The objects that the tests apply.

use flatplane_object::{Object, yaml};
use flatplane_plan::skip::Part;
use serde::{Deserialize, de::DeserializeOwned};

/// An ordinary object, as a function would write it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Subject {
    pub about: String,
    /// What we apply, without its name.
    pub desired: Object,
    /// If set, this is created first, and `desired` goes to its status.
    pub status_of: Option<Object>,
    /// What a controller then patches into the object, and into its status.
    pub controller: Option<Object>,
    /// More fields for random edits to take from.
    #[serde(default)]
    pub more: Object,
    /// Whether applying it again may move its resourceVersion, with nothing to show for it.
    #[serde(default)]
    pub restamps: bool,
}

impl Subject {
    pub(crate) fn part(&self) -> Part {
        if self.status_of.is_some() { Part::Status } else { Part::Main }
    }
}

pub(crate) fn load() -> Vec<Subject> {
    documents(include_str!("data/subjects.yaml"))
}

pub(crate) fn crds() -> Vec<Object> {
    documents(include_str!("data/crds.yaml"))
}

pub(crate) fn documents<T: DeserializeOwned>(text: &str) -> Vec<T> {
    let documents = yaml::read_objects(text.as_bytes()).unwrap().into_iter();
    documents.map(|document| document.object.decode().unwrap()).collect()
}

/// `object` with this name, in the default namespace if its kind has namespaces.
pub(crate) fn named(object: &Object, name: &str) -> Object {
    let mut object = object.clone();
    object.set(&["metadata", "name"], name);
    if !["ClusterRole", "Gadget", "Namespace"].contains(&object.kind().name()) {
        object.set(&["metadata", "namespace"], "default");
    }
    object
}
