//! Configuration and ConfigurationRevision: the package that holds XRDs and Compositions.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    crd::Definition,
    package::{self, PackageKind},
};

/// Installs a configuration: XRDs, Compositions, and the packages that they need.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Configuration {
    /// The package to install.
    pub spec: package::Spec,
    /// What is installed.
    #[serde(default)]
    pub status: package::Status,
}

/// One version of a Configuration, made when its image changes. Do not edit it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Revision {
    /// The image to install.
    pub spec: package::RevisionSpec,
    /// What is installed.
    #[serde(default)]
    pub status: package::RevisionStatus,
}

pub(crate) fn definition() -> Definition {
    package::definition::<Configuration>(&PackageKind::Configuration.kind(), "configurations")
}

pub(crate) fn revision_definition() -> Definition {
    package::revision_definition::<Revision>(&PackageKind::Configuration.revision_kind(), "configurationrevisions")
}
