//! Provider and ProviderRevision: the package that holds managed resources' kinds and their controller.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    crd::Definition,
    package::{self, PackageKind},
};

/// Installs a provider: kinds of managed resource, and the controller that reconciles them.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Provider {
    /// The package to install.
    pub spec: package::SpecWithRuntime,
    /// What is installed.
    #[serde(default)]
    pub status: package::Status,
}

/// One version of a Provider, made when its image changes. Do not edit it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Revision {
    /// The image to install.
    pub spec: package::RevisionSpecWithRuntime,
    /// What is installed.
    #[serde(default)]
    pub status: RevisionStatus,
}

/// A ProviderRevision's status.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct RevisionStatus {
    /// What every package revision has.
    #[serde(flatten)]
    pub package: package::RevisionStatus,
    /// Where its certificates are.
    #[serde(flatten)]
    pub secrets: package::RuntimeSecrets,
}

pub(crate) fn definition() -> Definition {
    package::definition::<Provider>(&PackageKind::Provider.kind(), "providers")
}

pub(crate) fn revision_definition() -> Definition {
    package::revision_definition::<Revision>(&PackageKind::Provider.revision_kind(), "providerrevisions")
}
