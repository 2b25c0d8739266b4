//! ManagedResourceActivationPolicy: which ManagedResourceDefinitions become active.

use flatplane_object::Kind;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    common,
    crd::{Column, Definition},
    schema,
};

/// ManagedResourceActivationPolicy, at its stored version.
pub fn kind() -> Kind {
    Kind::new("apiextensions.crossplane.io/v1alpha1", "ManagedResourceActivationPolicy")
}

/// Activates ManagedResourceDefinitions by name. They stay active when the policy changes or goes.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Policy {
    /// What to activate.
    pub spec: Spec,
    /// What is active.
    #[serde(default)]
    pub status: Status,
}

/// A policy's spec.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Spec {
    /// Names of definitions, or patterns such as `*.s3.example.org`.
    #[schemars(length(min = 1))]
    pub activate: Vec<String>,
}

/// A policy's status.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Status {
    /// Its conditions.
    #[serde(flatten)]
    pub common: common::Status,
    /// The active definitions that the policy matches.
    #[serde(default)]
    pub activated: Vec<String>,
}

pub(crate) fn definition() -> Definition {
    Definition::new(&kind(), "managedresourceactivationpolicies", schema::of::<Policy>(), vec![Column::age()])
        .categories(&["crossplane"])
        .short_names(&["mrap"])
}
