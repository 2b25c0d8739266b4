//! One object as the Store keeps it: compressed bytes, with just enough parsed to index them.

use std::{
    borrow::Cow,
    sync::{
        Arc, Weak,
        atomic::{AtomicUsize, Ordering},
    },
};

use flatplane_object::{Id, Kind, Labels, Object};
use parking_lot::Mutex;
use serde::{Deserialize, de::DeserializeOwned};

use super::packing::{Packed, Packer};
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
    /// As a map, a single label would take more than the packed object.
    labels: Arc<[Label]>,
    pub(crate) is_deleting: bool,
    /// Of its JSON.
    pub(crate) size: usize,
    text: Text,
    /// Lets runs that overlap share one parsed copy, without keeping it.
    parsed: Mutex<Weak<Object>>,
    reads: AtomicUsize,
}

type Label = (Box<str>, Box<str>);

#[derive(Debug)]
enum Text {
    Plain(Box<[u8]>),
    Packed(Packed),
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
            labels: metadata.labels.into_iter().flatten().map(|(key, value)| (key.into(), value.into())).collect(),
            is_deleting: metadata.deletion_timestamp.is_some(),
            size: bytes.len(),
            text: Text::Plain(bytes.into()),
            parsed: Mutex::default(),
            reads: AtomicUsize::new(0),
        })
    }

    /// The same in less memory, as one of `count` of its kind. Most of what a watch brings is not kept, so this is a
    /// step of its own.
    pub(super) fn packed(self: &Arc<Self>, packer: &mut Packer, count: usize) -> Arc<Self> {
        let Text::Plain(json) = &self.text else { return self.clone() };
        let Some(packed) = packer.pack(json, count) else { return self.clone() };
        Arc::new(Self {
            name: self.name.clone(),
            labels: self.labels.clone(),
            text: Text::Packed(packed),
            parsed: Mutex::new(self.parsed.lock().clone()),
            reads: AtomicUsize::new(0),
            ..**self
        })
    }

    pub(crate) fn json(&self) -> Result<Cow<'_, [u8]>, ApiError> {
        match &self.text {
            Text::Plain(json) => Ok(Cow::Borrowed(json)),
            Text::Packed(packed) => packed.unpack(self.size).map(Cow::Owned).map_err(ApiError::unanswered),
        }
    }

    pub(crate) fn label(&self, key: &str) -> Option<&str> {
        self.labels.iter().find(|(known, _)| **known == *key).map(|(_, value)| &**value)
    }

    pub(crate) fn labels(&self) -> Labels {
        self.labels.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
    }

    pub(crate) fn decode<T: DeserializeOwned>(&self) -> Result<T, ApiError> {
        serde_json::from_slice(&self.json()?).map_err(ApiError::garbled)
    }

    /// Counts a read, and says whether there have been more than a child gets while its siblings come up.
    pub(crate) fn is_much_read(&self) -> bool {
        self.reads.fetch_add(1, Ordering::Relaxed) >= 32
    }

    pub(crate) fn object(&self, resource: &Resource) -> Result<Arc<Object>, ApiError> {
        let mut parsed = self.parsed.lock();
        if let Some(object) = parsed.upgrade() {
            return Ok(object);
        }
        let object = Arc::new(resource.parse(&self.json()?)?);
        *parsed = Arc::downgrade(&object);
        Ok(object)
    }
}
