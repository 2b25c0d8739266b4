//! The step's input: `gotemplating.fn.crossplane.io/v1beta1` GoTemplate.

use serde::Deserialize;

use crate::sdk::input::Metadata;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Input {
    api_version: String,
    kind: String,
    metadata: Metadata,
    delims: Delims,
    pub(super) source: String,
    pub(super) inline: Option<Inline>,
    pub(super) file_system: FileSystem,
    pub(super) environment: Environment,
    pub(super) options: Vec<String>,
    pub(super) ttl: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Delims {
    left: Option<String>,
    right: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Inline {
    pub(super) template: String,
    pub(super) templates: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct FileSystem {
    pub(super) dir_path: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Environment {
    pub(super) key: String,
}

impl Input {
    /// The delimiters, which count only if both are given. An empty one is the default.
    pub(super) fn delimiters(&self) -> (&str, &str) {
        self.delims.left.as_deref().zip(self.delims.right.as_deref()).unwrap_or_default()
    }
}
