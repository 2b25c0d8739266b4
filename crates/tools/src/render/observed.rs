//! Makes the observed resources that a user gives into children of the composite.
//!
//! Such files are mocks, or copies from a cluster, or the output of an earlier render. Crossplane's CLI has become
//! strict about them; here what its older releases took is taken, with a warning.

use std::sync::Arc;

use flatplane_compose::names::{self, COMPOSITE_LABEL, KEY_ANNOTATION};
use flatplane_object::Object;
use serde_json::Value;

use super::scene::Scene;

/// The path of a field, and what is odd about it.
pub(super) type Oddity = (&'static str, String);

impl Scene {
    /// Adds an observed child. The rest of a render's own output is passed over, so that all of it can be fed back.
    pub(super) fn observe(&mut self, mut object: Object) -> Vec<Oddity> {
        let key = object.annotation(KEY_ANNOTATION).map(str::to_owned);
        let is_composite = object.kind().same_type(&self.composite.kind()) && object.name() == self.composite.name();
        if object.kind().group() == "render.crossplane.io"
            || (is_composite && (key.is_none() || object.id() == self.composite.id()))
        {
            return Vec::new();
        }
        let Some(key) = key else {
            return vec![("metadata.annotations", format!("it has no {KEY_ANNOTATION}, so no function sees it"))];
        };
        let mut oddities = Vec::from_iter(self.adopt(&mut object));
        if let Some(own) = self.composite.namespace() {
            let other = object.namespace().filter(|other| *other != own);
            oddities.extend(
                other.map(|_| ("metadata.namespace", format!("it is taken to be in {own:?}, where the composite is"))),
            );
            object.set(&["metadata", "namespace"], own);
        }
        let root = self.composite.label(COMPOSITE_LABEL).unwrap_or(self.composite.name());
        if object.name().is_empty() {
            let prefix = object.text(&["metadata", "generateName"]).map_or_else(|| format!("{root}-"), str::to_owned);
            object.set(&["metadata", "name"], names::child_name(&prefix, &self.uid, &key.as_str().into()));
            object.set(&["metadata", "generateName"], prefix);
        }
        // Without the label it would pass for a child that the controller has already deleted.
        if object.is_deleting() && object.label(COMPOSITE_LABEL).is_none() {
            object.set(&["metadata", "labels", COMPOSITE_LABEL], root);
        }
        let is_rival =
            |earlier: &mut Arc<Object>| earlier.id() == object.id() || earlier.annotation(KEY_ANNOTATION) == Some(&key);
        let replaced = self.observed.extract_if(.., is_rival);
        oddities.extend(
            replaced.map(|earlier| {
                ("metadata.name", format!("it replaces {}, which has the same name or key", earlier.id()))
            }),
        );
        self.observed.push(Arc::new(object));
        oddities
    }

    /// Older tools print no UID, and a file from a cluster has one that the composite's file usually lacks.
    fn adopt(&self, object: &mut Object) -> Option<Oddity> {
        let controller = object.controller().filter(|controller| controller.uid != self.uid)?;
        let mut owners = object.items(&["metadata", "ownerReferences"]).to_vec();
        let controllers = owners
            .iter_mut()
            .filter_map(Value::as_object_mut)
            .filter(|owner| owner.get("controller") == Some(&Value::Bool(true)));
        controllers.for_each(|owner| _ = owner.insert("uid".to_owned(), self.uid.as_str().into()));
        object.set(&["metadata", "ownerReferences"], owners);
        let is_other = controller.kind != self.composite.kind().name() || controller.name != self.composite.name();
        is_other.then(|| {
            (
                "metadata.ownerReferences",
                format!("it is taken as the composite's, though {} {:?} controls it", controller.kind, controller.name),
            )
        })
    }
}
