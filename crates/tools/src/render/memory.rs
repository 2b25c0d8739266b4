//! A [`Reader`] over objects in memory.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use async_trait::async_trait;
use flatplane_object::{Id, Kind, Object, Selector, openapi};
use flatplane_plan::{ReadError, Reader};
use parking_lot::Mutex;

pub(super) struct Memory<'a> {
    objects: BTreeMap<Id, Arc<Object>>,
    /// OpenAPI v3 documents.
    documents: &'a [Object],
    pub(super) warnings: Mutex<BTreeSet<String>>,
}

impl<'a> Memory<'a> {
    /// Of two objects with one name, the later counts.
    pub(super) fn new(objects: impl Iterator<Item = Arc<Object>>, documents: &'a [Object]) -> Self {
        Self { objects: objects.map(|object| (object.id(), object)).collect(), documents, warnings: Mutex::default() }
    }

    /// The `wanted` objects of `kind`. A cluster serves an object at every version of its type, so if the files have
    /// none at this version, those at others stand in.
    fn find(&self, kind: &Kind, wanted: impl Fn(&Object) -> bool) -> Vec<Arc<Object>> {
        let exact = self.objects.keys().any(|id| id.kind == *kind);
        let candidates =
            self.objects.iter().filter(|(id, _)| if exact { id.kind == *kind } else { id.kind.same_type(kind) });
        let found = candidates.filter(|(_, object)| wanted(object)).map(|(id, object)| {
            let mut object = object.clone();
            if !exact {
                let (given, asked) = (id.kind.api_version(), kind.api_version());
                self.warnings
                    .lock()
                    .insert(format!("{id} is given as {given} and was asked for as {asked}; it is used unconverted"));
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
        Ok(self
            .find(&id.kind, |object| object.name() == &*id.name && object.namespace() == id.namespace.as_deref())
            .pop())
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
