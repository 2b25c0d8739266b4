//! A composite and its children, as observed or as desired.

use std::{borrow::Borrow, collections::BTreeMap, fmt, sync::Arc};

use flatplane_object::Object;

/// A composed resource's key: its name within the pipeline, not its `metadata.name`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(Arc<str>);

impl Key {
    /// The key's text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Key {
    fn from(key: &str) -> Self {
        Self(key.into())
    }
}

impl Borrow<str> for Key {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Secret values by name. `Debug` shows only the names.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct SecretData(pub BTreeMap<String, Vec<u8>>);

impl fmt::Debug for SecretData {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

/// A function's verdict on whether a desired resource is ready.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ready {
    /// No function has said.
    #[default]
    Unspecified,
    /// It is ready.
    True,
    /// It is not ready.
    False,
}

/// A composite or a composed resource.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Resource {
    /// The object. Change it with [`Arc::make_mut`].
    pub object: Arc<Object>,
    /// Its connection details.
    pub connection_details: SecretData,
    /// Whether it is ready. Only desired resources have a verdict.
    pub ready: Ready,
}

impl From<Object> for Resource {
    fn from(object: Object) -> Self {
        Self { object: Arc::new(object), ..Self::default() }
    }
}

/// A composite and its children.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    /// The composite. A pipeline's desired state starts without one.
    pub composite: Option<Resource>,
    /// The children.
    pub resources: BTreeMap<Key, Resource>,
}
