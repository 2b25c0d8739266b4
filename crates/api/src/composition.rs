//! Composition: the pipeline that turns a composite resource into its children.
//!
//! [`Spec`] prints exactly the fields that Crossplane's Go type prints, because the hash is taken over them.

use std::sync::Arc;

use flatplane_object::{DecodeError, Kind, Labels, Object, yaml};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::{
    common::{NameRef, TypeRef, nullable},
    crd::{Column, Definition},
    schema::{self, immutable, rule},
};

/// Composition, at its stored version.
pub fn kind() -> Kind {
    Kind::new("apiextensions.crossplane.io/v1", "Composition")
}

/// Crossplane's hash of every Composition that Go cannot print: see [`yaml::go_can_print`].
///
/// Edits that keep a Composition unprintable keep this hash, and so make no new revision.
pub const UNKNOWN_HASH: &str = "unknown";

/// Crossplane's hash of a Composition's labels, annotations and spec, in hex. A new hash means a new revision.
pub fn hash(composition: &Object) -> Result<String, DecodeError> {
    Ok(composition.decode::<Content>()?.hash())
}

/// What a revision records of a Composition.
#[derive(Deserialize)]
pub(crate) struct Content {
    #[serde(default, deserialize_with = "nullable")]
    pub(crate) metadata: Metadata,
    pub(crate) spec: Spec,
}

/// An absent map prints as `null`, and so hashes differently from an empty one.
#[derive(Default, Deserialize)]
pub(crate) struct Metadata {
    pub(crate) labels: Option<Labels>,
    pub(crate) annotations: Option<Labels>,
}

impl Content {
    pub(crate) fn hash(&self) -> String {
        let parts = [json!(self.metadata.labels), json!(self.metadata.annotations), json!(self.spec)];
        if !parts.iter().all(yaml::go_can_print) {
            return UNKNOWN_HASH.into();
        }
        hex::encode(Sha256::digest(parts.iter().map(yaml::to_string).collect::<String>()))
    }
}

/// Says how composite resources of one type become composed resources.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Composition {
    /// The type to compose, and the pipeline that does it.
    pub spec: Spec,
}

/// A Composition's spec.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    rule("self.mode == 'Pipeline' && has(self.pipeline)", "an array of pipeline steps is required in Pipeline mode"),
]))]
pub struct Spec {
    /// The type of composite resource that this composes.
    #[schemars(extend("x-kubernetes-validations" = [immutable()]))]
    pub composite_type_ref: TypeRef,
    /// How resources are composed. Pipeline is the only mode.
    // Not an enum: a cluster may still store Compositions in a mode that has been removed.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "String::is_empty")]
    #[schemars(extend("default" = "Pipeline", "enum" = ["Pipeline"]))]
    pub mode: String,
    /// The functions to run, in order.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 99))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["step"]))]
    pub pipeline: Vec<Step>,
    /// The namespace for the connection Secrets of LegacyCluster composite resources that name none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub write_connection_secrets_to_namespace: Option<String>,
}

/// One call of a function.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    /// The step's name, unique in the pipeline.
    pub step: String,
    /// The Function to call.
    pub function_ref: NameRef,
    /// An object, with an apiVersion and a kind, that configures the function.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::any_object", extend("x-kubernetes-embedded-resource" = true))]
    pub input: Option<Arc<Object>>,
    /// Credentials to send to the function.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub credentials: Vec<Credentials>,
    /// What to send to the function without waiting for it to ask.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requirements: Option<Requirements>,
    /// The revision of the Function that it keeps to. See [`crate::pin`].
    #[serde(skip)]
    pub pin: Option<String>,
}

/// One set of credentials.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    rule("self.source == 'Secret' && has(self.secretRef)", "the Secret source requires a secretRef"),
]))]
pub struct Credentials {
    /// The name that the function knows them by.
    pub name: String,
    /// Where they come from.
    pub source: CredentialsSource,
    /// The Secret that holds them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<SecretRef>,
}

/// Where credentials come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum CredentialsSource {
    /// Nowhere.
    None,
    /// A Secret.
    Secret,
}

/// Names a Secret.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SecretRef {
    /// The Secret's namespace.
    pub namespace: String,
    /// The Secret's name.
    pub name: String,
}

/// What a step needs from the cluster.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Requirements {
    /// Objects to send.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["requirementName"]))]
    pub required_resources: Vec<RequiredResource>,
    /// OpenAPI schemas to send.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["requirementName"]))]
    pub required_schemas: Vec<RequiredSchema>,
}

/// Chooses objects by name or by labels.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    rule("!(has(self.name) && has(self.matchLabels))", "name and matchLabels are mutually exclusive"),
]))]
pub struct RequiredResource {
    /// The key that the function finds them under.
    pub requirement_name: String,
    /// Their group and version.
    pub api_version: String,
    /// Their kind.
    pub kind: String,
    /// The namespace to look in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The name of the one object to send.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The labels that the objects must have.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "Labels::is_empty")]
    pub match_labels: Labels,
}

/// Chooses the schema of a type.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RequiredSchema {
    /// The key that the function finds it under.
    pub requirement_name: String,
    /// The type's group and version.
    pub api_version: String,
    /// The type's kind.
    pub kind: String,
}

pub(crate) fn definition() -> Definition {
    Definition::new(&kind(), "compositions", schema::of::<Composition>(), columns().into())
        .categories(&["crossplane"])
        .short_names(&["comp"])
}

pub(crate) fn columns() -> [Column; 3] {
    [
        Column::text("XR-KIND", ".spec.compositeTypeRef.kind"),
        Column::text("XR-APIVERSION", ".spec.compositeTypeRef.apiVersion"),
        Column::age(),
    ]
}
