//! DeploymentRuntimeConfig: how a package's Pod differs from the default.

use flatplane_object::{Kind, Labels, Map};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    common::nullable,
    crd::{Column, Definition},
    schema,
};

/// The one that a package uses unless it names another.
pub const DEFAULT: &str = "default";

/// DeploymentRuntimeConfig, at its stored version.
pub fn kind() -> Kind {
    Kind::new("pkg.crossplane.io/v1beta1", "DeploymentRuntimeConfig")
}

/// Changes the Deployment, Service and ServiceAccount of the packages that refer to it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct RuntimeConfig {
    /// The templates.
    #[serde(default)]
    pub spec: Option<Spec>,
}

/// The templates.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// What the Deployment starts from.
    #[serde(default)]
    pub deployment_template: Option<DeploymentTemplate>,
    /// What the Service starts from.
    #[serde(default)]
    pub service_template: Option<Template>,
    /// What the ServiceAccount starts from.
    #[serde(default)]
    pub service_account_template: Option<Template>,
}

/// Part of a Deployment.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct DeploymentTemplate {
    /// Its name, labels and annotations.
    #[serde(default)]
    pub metadata: Option<Metadata>,
    /// Its spec. The package runs in the container named package-runtime.
    // Open, where Crossplane has one Kubernetes release's schema, so that no newer field is pruned.
    #[serde(default)]
    #[schemars(schema_with = "schema::any_object")]
    pub spec: Option<Map>,
}

/// Part of an object.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Template {
    /// Its name, labels and annotations.
    #[serde(default)]
    pub metadata: Option<Metadata>,
}

/// The metadata that a template can set.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Metadata {
    /// The object's name.
    #[serde(default)]
    pub name: Option<String>,
    /// Its labels.
    #[serde(default, deserialize_with = "nullable")]
    pub labels: Labels,
    /// Its annotations.
    #[serde(default, deserialize_with = "nullable")]
    pub annotations: Labels,
}

pub(crate) fn definition() -> Definition {
    Definition::new(&kind(), "deploymentruntimeconfigs", schema::of::<RuntimeConfig>(), vec![Column::age()])
        .categories(&["crossplane"])
}
