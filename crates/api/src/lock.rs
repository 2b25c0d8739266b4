//! Lock: the installed packages and what each depends on.

use flatplane_object::Kind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    common::{Status, nullable},
    crd::{Column, Definition},
    schema,
};

/// The name of the one Lock.
pub const NAME: &str = "lock";

/// Lock, at its stored version.
pub fn kind() -> Kind {
    Kind::new("pkg.crossplane.io/v1beta1", "Lock")
}

/// Records the installed packages and their dependencies.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Lock {
    /// One entry for each active package revision.
    #[serde(default, deserialize_with = "nullable")]
    pub packages: Vec<Package>,
    /// Whether the dependencies are resolved.
    #[serde(default)]
    pub status: Status,
}

/// An installed package.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Package {
    /// The name of its active revision.
    pub name: String,
    /// The group and version of its type.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_version: Option<String>,
    /// Its kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// Its kind. Deprecated: use apiVersion and kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r#type: Option<PackageType>,
    /// Its image, without the tag or digest.
    pub source: String,
    /// Its tag or digest.
    pub version: String,
    /// The packages that it needs.
    #[serde(deserialize_with = "nullable")]
    pub dependencies: Vec<Dependency>,
}

/// A package that another one needs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Dependency {
    /// Its image, without a tag or digest.
    pub package: String,
    /// The group and version of its type.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_version: Option<String>,
    /// Its kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// Its kind. Deprecated: use apiVersion and kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r#type: Option<PackageType>,
    /// A range of semantic versions, or a digest.
    pub constraints: String,
}

/// A kind of package.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PackageType {
    /// Definitions and Compositions.
    Configuration,
    /// Controllers and their types.
    Provider,
    /// A composition function.
    Function,
}

pub(crate) fn definition() -> Definition {
    Definition::new(&kind(), "locks", schema::of::<Lock>(), vec![Column::age()])
}
