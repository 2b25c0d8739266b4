//! What a plan is made from.

use std::sync::Arc;

use async_trait::async_trait;
use flatplane_object::{Id, Kind, Object, Selector};

/// A view of a cluster. It records what it is asked, absent things included, so that the asker wakes when an answer
/// would change.
#[async_trait]
pub trait Reader: Send + Sync {
    /// One object. `None` means that it is known not to exist, never just that no copy is at hand.
    async fn get(&self, id: &Id) -> Result<Option<Arc<Object>>, ReadError>;

    /// The chosen objects, in order of `namespace/name`.
    async fn list(&self, selector: &Selector) -> Result<Vec<Arc<Object>>, ReadError>;

    /// Whether objects of this kind live in namespaces. `None` if there is no cluster to ask.
    async fn is_namespaced(&self, kind: &Kind) -> Result<Option<bool>, ReadError>;

    /// The kind's OpenAPI v3 schema with references inlined, or `None` for an unknown kind.
    async fn openapi(&self, kind: &Kind) -> Result<Option<Arc<Object>>, ReadError>;
}

/// Puts objects in the order of [`Reader::list`].
pub fn sort_listed(objects: &mut [Arc<Object>]) {
    objects.sort_by_cached_key(|object| format!("{}/{}", object.namespace().unwrap_or_default(), object.name()));
}

/// A question got no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    /// The cluster has no such type, at any version, and so no object of it.
    #[error("the cluster has no kind {0}; check the apiVersion and kind, and that its CRD is installed")]
    UnknownKind(Kind),
    /// The cluster serves the type, but at another version.
    #[error("the cluster does not serve {asked}; it serves {}", served.api_version())]
    UnservedVersion {
        /// What was asked for.
        asked: Kind,
        /// The same type at a version that is served.
        served: Kind,
    },
    /// Anything else. Nothing follows from it about what exists.
    #[error("{0}")]
    Failed(String),
}

impl ReadError {
    /// Whether the API server said that we lack the right.
    pub fn is_forbidden(&self) -> bool {
        matches!(self, Self::Failed(message) if message.contains(" is forbidden: "))
    }
}
