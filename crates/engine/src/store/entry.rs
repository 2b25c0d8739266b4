//! One object as the Store keeps it: bytes, with just enough parsed to index them.

use std::sync::{Arc, Weak};

use flatplane_object::{Id, Kind, Labels, Object};
use parking_lot::Mutex;
use serde::Deserialize;

use crate::api::{ApiError, Resource};

/// A resourceVersion. Those of one kind are ordered; an API that has no such numbers is always read live.
pub(crate) type Version = u64;

/// An object's namespace and name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Name {
    pub(crate) namespace: Option<Arc<str>>,
    pub(crate) name: Arc<str>,
}

impl Name {
    pub(crate) fn of(id: &Id) -> Self {
        Self { namespace: id.namespace.clone(), name: id.name.clone() }
    }

    pub(crate) fn id(&self, kind: &Kind) -> Id {
        Id { kind: kind.clone(), namespace: self.namespace.clone(), name: self.name.clone() }
    }
}

#[derive(Debug)]
pub(crate) struct Entry {
    pub(crate) name: Name,
    pub(crate) version: Option<Version>,
    pub(crate) labels: Labels,
    pub(crate) is_deleting: bool,
    pub(crate) bytes: Box<[u8]>,
    /// Lets runs that overlap share one parsed copy, without keeping it.
    parsed: Mutex<Weak<Object>>,
}

#[derive(Deserialize)]
pub(crate) struct Head {
    pub(crate) metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Metadata {
    namespace: Option<String>,
    name: String,
    pub(crate) resource_version: String,
    labels: Option<Labels>,
    deletion_timestamp: Option<String>,
}

impl Entry {
    pub(crate) fn new(bytes: &[u8]) -> Result<Arc<Self>, ApiError> {
        let Head { metadata } = serde_json::from_slice(bytes).map_err(ApiError::garbled)?;
        Ok(Self::with_metadata(metadata, bytes))
    }

    pub(crate) fn with_metadata(metadata: Metadata, bytes: &[u8]) -> Arc<Self> {
        let namespace = metadata.namespace.filter(|namespace| !namespace.is_empty()).map(Into::into);
        Arc::new(Self {
            name: Name { namespace, name: metadata.name.into() },
            version: metadata.resource_version.parse().ok(),
            labels: metadata.labels.unwrap_or_default(),
            is_deleting: metadata.deletion_timestamp.is_some(),
            bytes: bytes.into(),
            parsed: Mutex::default(),
        })
    }

    pub(crate) fn object(&self, resource: &Resource) -> Result<Arc<Object>, ApiError> {
        let mut parsed = self.parsed.lock();
        if let Some(object) = parsed.upgrade() {
            return Ok(object);
        }
        let object = Arc::new(resource.parse(&self.bytes)?);
        *parsed = Arc::downgrade(&object);
        Ok(object)
    }
}
