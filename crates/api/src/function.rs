//! Function and FunctionRevision: the package that holds a composition function.

use flatplane_object::Kind;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{crd::Definition, package};

/// On a revision, the name of its package.
pub const PACKAGE_LABEL: &str = "pkg.crossplane.io/package";

/// Function, at its stored version.
pub fn kind() -> Kind {
    Kind::new("pkg.crossplane.io/v1", "Function")
}

/// FunctionRevision, at its stored version.
pub fn revision_kind() -> Kind {
    Kind::new("pkg.crossplane.io/v1", "FunctionRevision")
}

/// Installs a function that pipelines can call.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Function {
    /// The package to install.
    pub spec: Spec,
    /// What is installed.
    #[serde(default)]
    pub status: package::Status,
}

/// A Function's spec.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Spec {
    /// What every package has.
    #[serde(flatten)]
    pub package: package::Spec,
    /// How it is run.
    #[serde(flatten)]
    pub runtime: package::Runtime,
}

/// One version of a Function, made when its image changes. Do not edit it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Revision {
    /// The image to install.
    pub spec: RevisionSpec,
    /// What is installed, and where it answers.
    #[serde(default)]
    pub status: RevisionStatus,
}

/// A FunctionRevision's spec.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct RevisionSpec {
    /// What every package revision has.
    #[serde(flatten)]
    pub package: package::RevisionSpec,
    /// How it is run.
    #[serde(flatten)]
    pub runtime: package::Runtime,
    /// Where its certificates go.
    #[serde(flatten)]
    pub secrets: package::RuntimeSecrets,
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
