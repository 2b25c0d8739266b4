//! One object as the Store keeps it: compressed bytes, with just enough parsed to index them.

use std::{
    borrow::Cow,
    cell::RefCell,
    sync::{
        Arc, Weak,
        atomic::{AtomicUsize, Ordering},
    },
};

use flatplane_object::{Id, Kind, Labels, Object};
use parking_lot::Mutex;
use serde::{Deserialize, de::DeserializeOwned};
use zstd::bulk::{Compressor, Decompressor};

use crate::api::{ApiError, Resource};

/// Above this a compressor's tables would outgrow what it saves on the few objects of such a size.
const LARGEST_PACKED: usize = 64 << 10;

thread_local! {
    static COMPRESSOR: RefCell<Option<Compressor<'static>>> = RefCell::new(Compressor::new(1).ok());
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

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
    /// Of its JSON.
    pub(crate) size: usize,
    /// Compressed if they are fewer than that.
    bytes: Box<[u8]>,
    /// Lets runs that overlap share one parsed copy, without keeping it.
    parsed: Mutex<Weak<Object>>,
    reads: AtomicUsize,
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
            size: bytes.len(),
            bytes: bytes.into(),
            parsed: Mutex::default(),
            reads: AtomicUsize::new(0),
        })
    }

    /// The same in about a third of the memory. Most of what a watch brings is not kept, so this is a step of its own.
    pub(crate) fn packed(self: &Arc<Self>) -> Arc<Self> {
        let compress = || COMPRESSOR.with_borrow_mut(|compressor| compressor.as_mut()?.compress(&self.bytes).ok());
        let packed = (self.bytes.len() == self.size && self.size <= LARGEST_PACKED).then(compress).flatten();
        let Some(bytes) = packed.filter(|bytes| bytes.len() < self.size) else { return self.clone() };
        Arc::new(Self {
            name: self.name.clone(),
            labels: self.labels.clone(),
            bytes: bytes.as_slice().into(),
            parsed: Mutex::new(self.parsed.lock().clone()),
            reads: AtomicUsize::new(0),
            ..**self
        })
    }

    pub(crate) fn json(&self) -> Result<Cow<'_, [u8]>, ApiError> {
        if self.bytes.len() == self.size {
            return Ok(Cow::Borrowed(&self.bytes));
        }
        let json = DECOMPRESSOR.with_borrow_mut(|decompressor| decompressor.decompress(&self.bytes, self.size));
        json.map(Cow::Owned).map_err(ApiError::unanswered)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packed_entry_has_the_same_json_whether_or_not_that_shrinks() {
        for (text, shrinks) in [(String::new(), false), ("a".repeat(999), true), ("a".repeat(LARGEST_PACKED), false)] {
            let json = format!(r#"{{"metadata":{{}},"x":"{text}"}}"#);
            let packed = Entry::new(json.as_bytes()).unwrap().packed().packed();
            assert_eq!((&*packed.json().unwrap(), packed.bytes.len() < json.len()), (json.as_bytes(), shrinks));
        }
    }
}
