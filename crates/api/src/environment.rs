//! EnvironmentConfig: free-form data that functions read.

use flatplane_object::{Kind, Map};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    common::nullable,
    crd::{Column, Definition},
    schema,
};

/// EnvironmentConfig, at its stored version.
pub fn kind() -> Kind {
    Kind::new("apiextensions.crossplane.io/v1beta1", "EnvironmentConfig")
}

/// Holds values for composition functions to read.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct EnvironmentConfig {
    /// The values, of any shape.
    #[serde(default, deserialize_with = "nullable")]
    #[schemars(extend("additionalProperties" = {"x-kubernetes-preserve-unknown-fields": true}))]
    pub data: Map,
}

pub(crate) fn definition() -> Definition {
    Definition::new(&kind(), "environmentconfigs", schema::of::<EnvironmentConfig>(), vec![Column::age()])
        .categories(&["crossplane"])
        .short_names(&["envcfg"])
}
