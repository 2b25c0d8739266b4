//! `sequencer.fn.crossplane.io/v1beta1` Input.

use serde::Deserialize;

use crate::sdk::input::Metadata;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Input {
    api_version: String,
    kind: String,
    metadata: Metadata,
    #[serde(rename = "cacheTTL")]
    pub(super) cache_ttl: String,
    pub(super) enable_deletion_sequencing: bool,
    /// False if left out, though upstream's schema says true.
    pub(super) replay_deletion: bool,
    /// Anything but `v1` means `v2`.
    pub(super) usage_version: String,
    pub(super) reset_composite_readiness: bool,
    pub(super) rules: Vec<Rule>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Rule {
    pub(super) sequence: Vec<String>,
    pub(super) condition: String,
    pub(super) create_only: bool,
    pub(super) delete_only: bool,
}
