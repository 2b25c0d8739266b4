//! Kubeless's Function: a handler's source, and how to run it.

use flatplane_object::{Kind, Map};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::Value;

use super::Status;
use crate::{
    common::nullable,
    crd::{Column, Definition},
    schema,
};

/// The keys of the spec that no Bundle can claim.
pub const OWN_KEYS: [&str; 11] = [
    "checksum",
    "deployment",
    "deps",
    EXTRA_RESOURCES,
    "function",
    "function-content-type",
    "handler",
    "horizontalPodAutoscaler",
    "runtime",
    "service",
    "timeout",
];
/// The key of the objects that are made as the function's author.
pub const EXTRA_RESOURCES: &str = "extraResources";
/// The annotation that names Bundles, separated by commas.
pub const BUNDLES: &str = "flatplane.dev/bundles";

/// Function, at its stored version.
pub fn kind() -> Kind {
    super::kubeless("Function")
}

/// Runs a handler from its source, behind a Service.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Function {
    /// What to run. Bundles give a meaning to further keys.
    #[serde(default, deserialize_with = "nullable")]
    #[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
    pub spec: Spec,
    /// Whether it serves, and why not.
    #[serde(default, deserialize_with = "nullable")]
    pub status: Status,
}

/// A function's spec.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// The name or an alias of a Runtime, such as python3.13.
    pub runtime: Option<String>,
    /// MODULE.FUNCTION.
    pub handler: Option<String>,
    /// The source, or its URL.
    pub function: Option<String>,
    /// text, base64 or url, then optionally +zip or +compressedtar, then optionally +deps if the archive has them.
    #[serde(rename = "function-content-type")]
    pub content_type: Option<String>,
    /// sha256:HEX of the decoded or downloaded source.
    pub checksum: Option<String>,
    /// The text of the runtime's dependency file.
    pub deps: Option<String>,
    /// The seconds that one call may take. The default is 180.
    #[serde(default)]
    #[schemars(schema_with = "int_or_string")]
    pub timeout: Value,
    /// Part of a Deployment, laid over the generated one. Its first container is the function's.
    #[serde(default)]
    #[schemars(schema_with = "schema::any_object")]
    pub deployment: Option<Map>,
    /// Part of a Service's spec, likewise.
    #[serde(default)]
    #[schemars(schema_with = "schema::any_object")]
    pub service: Option<Map>,
    /// A HorizontalPodAutoscaler. Its name and target are filled in.
    #[serde(default)]
    #[schemars(schema_with = "schema::any_object")]
    pub horizontal_pod_autoscaler: Option<Map>,
    /// Further objects in the function's namespace. They are written as the user who last changed this spec.
    #[serde(default, deserialize_with = "nullable")]
    #[schemars(schema_with = "objects")]
    pub extra_resources: Vec<Map>,
}

fn int_or_string(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"x-kubernetes-int-or-string": true})
}

pub(super) fn objects(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "array", "items": schema::any_object(generator)})
}

pub(super) fn definition() -> Definition {
    let own = [Column::text("RUNTIME", ".spec.runtime"), Column::text("HANDLER", ".spec.handler")];
    let columns = own.into_iter().chain(super::state_columns()).collect();
    Definition::new(&kind(), "functions", schema::of::<Function>(), columns).namespaced()
}
