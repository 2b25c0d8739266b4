//! Function and FunctionRevision: the package that holds a composition function.

use flatplane_object::Kind;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    crd::Definition,
    package::{self, PackageKind},
};

/// The annotation of a Function that holds its `HOST:PORT`.
pub const ENDPOINT: &str = "flatplane.dev/endpoint";

/// Function, at its stored version.
pub fn kind() -> Kind {
    PackageKind::Function.kind()
}

/// FunctionRevision, at its stored version.
pub fn revision_kind() -> Kind {
    PackageKind::Function.revision_kind()
}

/// Installs a function that pipelines can call.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Function {
    /// The package to install.
    pub spec: package::SpecWithRuntime,
    /// What is installed.
    #[serde(default)]
    pub status: package::Status,
}

/// One version of a Function, made when its image changes. Do not edit it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Revision {
    /// The image to install.
    pub spec: package::RevisionSpecWithRuntime,
    /// What is installed, and where it answers.
    #[serde(default)]
    pub status: RevisionStatus,
}

/// A FunctionRevision's status.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct RevisionStatus {
    /// What every package revision has.
    #[serde(flatten)]
    pub package: package::RevisionStatus,
    /// Where its certificates are.
    #[serde(flatten)]
    pub secrets: package::RuntimeSecrets,
    /// The gRPC address that calls are sent to.
    pub endpoint: Option<String>,
}

pub(crate) fn definition() -> Definition {
    package::definition::<Function>(&kind(), "functions").also_served_as("v1beta1", None)
}

pub(crate) fn revision_definition() -> Definition {
    package::revision_definition::<Revision>(&revision_kind(), "functionrevisions").also_served_as("v1beta1", None)
}
