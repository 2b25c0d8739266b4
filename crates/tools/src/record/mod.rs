//! One call of a function as a folder of files, which `render --replay` sends again.
//!
//! Whatever `render` has a kind of file for is kept in one. The rest of the request is in the types of this file.
//! The request's tag is left out: it is a hash of the rest, and must change when a file is edited.

mod folder;
mod read;
#[cfg(test)]
mod tests;
mod write;

use std::{collections::BTreeMap, sync::Arc};

use flatplane_object::Object;
pub(crate) use read::read;
use serde::{Deserialize, Serialize};
pub use write::save;

pub(crate) const COMPOSITE: &str = "composite.yaml";
pub(crate) const COMPOSITION: &str = "composition.yaml";
pub(crate) const FUNCTIONS: &str = "functions.yaml";
pub(crate) const OBSERVED: &str = "observed.yaml";
pub(crate) const CREDENTIALS: &str = "credentials.yaml";
pub(crate) const CALL: &str = "call.yaml";
const DESIRED: &str = "desired.yaml";
const CONTEXT: &str = "context.yaml";
const CONNECTION_DETAILS: &str = "connection-details.yaml";
const REQUIRED: &str = "required";
const SCHEMAS: &str = "schemas";

/// The version of the folder's layout.
const FORMAT: u32 = 1;

/// [`CALL`]: the file in [`REQUIRED`] or [`SCHEMAS`] that answers each requirement.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Call {
    format: u32,
    #[serde(default)]
    required_resources: Answers,
    #[serde(default)]
    extra_resources: Answers,
    #[serde(default)]
    required_schemas: Answers,
}

/// A requirement that matched nothing has no file.
type Answers = BTreeMap<String, Option<String>>;

/// Something about the composite and about each child: [`DESIRED`] and [`CONNECTION_DETAILS`].
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Family<T> {
    #[serde(skip_serializing_if = "Option::is_none")]
    composite: Option<T>,
    #[serde(default = "BTreeMap::new")]
    resources: BTreeMap<String, T>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Desired {
    resource: Arc<Object>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ready: Option<bool>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    connection_details: Values,
}

type Values = BTreeMap<String, SecretValue>;

/// Untagged, so that an error about one does not quote it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected text in quotes, or {base64: TEXT}")]
enum SecretValue {
    Text(String),
    Bytes { base64: String },
}
