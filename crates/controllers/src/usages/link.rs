//! A usage of any of the three kinds, and the objects at its two ends.

use std::sync::Arc;

use flatplane_api::usage::{self, Resource, Spec, Usage};
use flatplane_compose::names::COMPOSITE_LABEL;
use flatplane_object::{Id, Object, Selector};
use flatplane_plan::{ReadError, Reader};
use futures::future::try_join_all;

pub(super) struct Link {
    pub(super) object: Arc<Object>,
    pub(super) spec: Spec,
}

impl Link {
    pub(super) fn new(object: Arc<Object>) -> Result<Self, String> {
        let Usage { spec, .. } = object.decode().map_err(|error| format!("cannot read {}: {error}", object.id()))?;
        Ok(Self { object, spec })
    }

    /// Every usage that names `used`.
    pub(super) async fn all_to(used: &Object, reader: &impl Reader) -> Result<Vec<Self>, ReadError> {
        let lists = try_join_all(usage::kinds().map(|kind| async {
            match reader.list(&Selector::all(kind)).await {
                Err(ReadError::UnknownKind(_)) => Ok(Vec::new()),
                Err(ReadError::UnservedVersion { served, .. }) => reader.list(&Selector::all(served)).await,
                other => other,
            }
        }));
        let has_the_name = |it: &Arc<Object>| it.text(&["spec", "of", "resourceRef", "name"]) == Some(used.name());
        let links = lists.await?.into_iter().flatten().filter(has_the_name).map(Self::new);
        let mut links = links.collect::<Result<Vec<_>, _>>().map_err(ReadError::Failed)?;
        links.retain(|link| link.names(used));
        Ok(links)
    }

    /// The object at one end, once it has been chosen.
    pub(super) fn id(&self, end: &Resource) -> Option<Id> {
        Some(end.kind().in_namespace(end.namespace().or(self.object.namespace()), end.name()?))
    }

    /// The version does not matter. A cluster-scoped usage protects its name in every namespace, as Crossplane's does.
    fn names(&self, used: &Object) -> bool {
        self.id(&self.spec.of).is_some_and(|id| {
            let anywhere = self.object.namespace().is_none() || used.namespace().is_none();
            id.kind.same_type(&used.kind())
                && *id.name == *used.name()
                && (anywhere || id.namespace.as_deref() == used.namespace())
        })
    }

    /// The user that a deleted usage waits for. A composite deletes all its children at once, so a usage that went
    /// with it would order nothing.
    pub(super) async fn awaited_user(&self, reader: &impl Reader) -> Result<Option<Arc<Object>>, ReadError> {
        let by = self.spec.by.as_ref().filter(|_| self.object.label(COMPOSITE_LABEL).is_some());
        match by.and_then(|by| self.id(by)) {
            Some(user) => find(reader, &user).await,
            None => Ok(None),
        }
    }
}

/// The object, at whatever version is served. It is gone if its kind is.
pub(super) async fn find(reader: &impl Reader, id: &Id) -> Result<Option<Arc<Object>>, ReadError> {
    match reader.get(id).await {
        Err(ReadError::UnknownKind(_)) => Ok(None),
        Err(ReadError::UnservedVersion { served, .. }) => reader.get(&Id { kind: served, ..id.clone() }).await,
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use flatplane_object::object;

    use super::*;

    #[test]
    fn a_usage_names_a_group_a_kind_a_name_and_a_namespace() {
        for (own, api_version, kind, name, namespace, place, expected) in [
            (Some("blue"), "a.org/v2", "Net", "n", None, "blue", true),
            (Some("red"), "a.org/v1", "Net", "n", Some("blue"), "blue", true),
            (None, "a.org/v1", "Net", "n", None, "blue", true),
            (Some("red"), "a.org/v1", "Net", "n", Some(""), "", true),
            (Some("red"), "a.org/v1", "Net", "n", None, "", true),
            (Some("red"), "a.org/v1", "Net", "n", None, "blue", false),
            (Some("blue"), "a.org/v1", "Net", "n", Some("red"), "blue", false),
            (Some("blue"), "b.org/v1", "Net", "n", None, "blue", false),
            (Some("blue"), "a.org/v1", "Disk", "n", None, "blue", false),
            (Some("blue"), "a.org/v1", "Net", "m", None, "blue", false),
            (Some("blue"), "a.org/v1", "Net", "", None, "blue", false),
        ] {
            let used = object! {"apiVersion": "a.org/v1", "kind": "Net", "metadata": {"name": "n", "namespace": place}};
            let usage = object! {
                "metadata": {"name": "u", "namespace": own},
                "spec": {
                    "of": {"apiVersion": api_version, "kind": kind, "resourceRef": {"name": name, "namespace": namespace}},
                },
            };
            assert_eq!(Link::new(Arc::new(usage.clone())).unwrap().names(&used), expected, "{}", usage.as_value());
        }
    }
}
