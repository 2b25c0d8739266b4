//! What a function is asked.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use flatplane_object::{Map, Object};

use crate::{SecretData, State};

/// The objects that matched each requirement. One that matched nothing is present and empty.
pub type Found = BTreeMap<String, Vec<Arc<Object>>>;

/// A request's tag: a hash of its encoding, so it is set by the first call that crosses a socket. The calls that
/// repeat a step to meet its requirements keep it.
pub type Tag = OnceLock<String>;

/// One call of a function. The caller has all five of the protocol's capabilities.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Identifies the request to a function that caches.
    pub tag: Tag,
    /// What exists. Every step sees the same.
    pub observed: Arc<State>,
    /// What the earlier steps want.
    pub desired: State,
    /// The step's input.
    pub input: Option<Arc<Object>>,
    /// What the previous call handed on.
    pub context: Option<Map>,
    /// The step's credentials, by name.
    pub credentials: BTreeMap<String, SecretData>,
    /// The answers to [`Requirements::resources`](crate::Requirements::resources) and to the step's own requirements.
    pub required_resources: Found,
    /// The answers to [`Requirements::extra_resources`](crate::Requirements::extra_resources).
    pub extra_resources: Found,
    /// The OpenAPI v3 schemas asked for; `None` for a kind that has none.
    pub required_schemas: BTreeMap<String, Option<Arc<Object>>>,
}
