//! A [`Reader`] over objects in memory.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use async_trait::async_trait;
use flatplane_api::environment;
use flatplane_object::{Id, Kind, Object, Selector, openapi};
use flatplane_plan::{ReadError, Reader};
use parking_lot::Mutex;

pub(crate) struct Memory<'a> {
    objects: BTreeMap<Id, Arc<Object>>,
    /// OpenAPI v3 documents.
    documents: &'a [Object],
    pub(super) warnings: Mutex<BTreeSet<String>>,
}

impl<'a> Memory<'a> {
    /// Of two objects with one name, the later counts.
    pub(crate) fn new(objects: impl Iterator<Item = Arc<Object>>, documents: &'a [Object]) -> Self {
        Self { objects: objects.map(|object| (object.id(), object)).collect(), documents, warnings: Mutex::default() }
    }

    /// The `wanted` objects of `kind`. EnvironmentConfig's versions are alike and examples mix them up, so for that
    /// kind any version will do.
    fn find(&self, kind: &Kind, wanted: impl Fn(&Object) -> bool) -> Vec<Arc<Object>> {
        let stands_in = |id: &Id| {
            id.kind.same_type(kind)
                && kind.same_type(&environment::kind())
                && !self.objects.contains_key(&kind.named(&id.name))
        };
        let found = self.objects.iter().filter(|(id, object)| (id.kind == *kind || stands_in(id)) && wanted(object));
        let found = found.map(|(id, object)| {
            let mut object = object.clone();
            if id.kind != *kind {
                let (given, asked) = (id.kind.api_version(), kind.api_version());
                self.warnings.lock().insert(format!("{id} is given as {given}, and is used as {asked}"));
                Arc::make_mut(&mut object).set(&["apiVersion"], asked);
            }
            object
        });
        found.collect()
    }
}

#[async_trait]
impl Reader for Memory<'_> {
    async fn get(&self, id: &Id) -> Result<Option<Arc<Object>>, ReadError> {
        let found = self
            .find(&id.kind, |object| object.name() == &*id.name && object.namespace() == id.namespace.as_deref())
            .pop();
        // A function asks for a name with no namespace, or at another version, more often by mistake than not.
        let is_near = |near: &&Id| {
            near.name == id.name
                && near.kind.same_type(&id.kind)
                && (id.namespace.is_none() || near.namespace == id.namespace)
        };
        if let (None, Some(near)) = (&found, self.objects.keys().find(is_near)) {
            let (asked, given) = (id.kind.api_version(), near.kind.api_version());
            self.warnings
                .lock()
                .insert(format!("{id} ({asked}) was asked for and not found; the files have {near} ({given})"));
        }
        Ok(found)
    }

    async fn list(&self, selector: &Selector) -> Result<Vec<Arc<Object>>, ReadError> {
        let mut chosen = self.find(&selector.kind, |object| selector.matches(object.namespace(), &object.labels()));
        flatplane_plan::sort_listed(&mut chosen);
        Ok(chosen)
    }

    async fn is_namespaced(&self, _: &Kind) -> Result<Option<bool>, ReadError> {
        Ok(None)
    }

    async fn openapi(&self, kind: &Kind) -> Result<Option<Arc<Object>>, ReadError> {
        Ok(self.documents.iter().find_map(|document| openapi::inlined(document.as_value(), kind)).map(Arc::new))
    }
}
