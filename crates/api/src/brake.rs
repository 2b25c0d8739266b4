//! Brake: stops Flatplane's writes across the cluster for as long as it exists.

use flatplane_object::{Id, Kind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    crd::{Column, Definition},
    schema::{self, rule},
};

/// Brake, at its stored version.
pub fn kind() -> Kind {
    Kind::new("flatplane.dev/v1alpha1", "Brake")
}

/// The only one.
pub fn id() -> Id {
    kind().named("default")
}

/// Stops Flatplane's writes, or only its deletes, until it is deleted. `flatplane pause` makes it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [rule("self.metadata.name == 'default'", "the Brake is named default")]))]
pub struct Brake {
    /// What is stopped, and why.
    #[serde(default)]
    pub spec: Spec,
    /// Whether the engine heeds it.
    pub status: Option<Status>,
}

/// A Brake's spec.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Spec {
    /// What is stopped.
    #[schemars(extend("default" = "All"))]
    pub stops: Stops,
    /// Why, for whoever finds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// What a Brake stops.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Stops {
    /// Every write.
    #[default]
    All,
    /// Deletes alone.
    Deletes,
}

/// A Brake's status.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// The generation that the engine heeds.
    pub observed_generation: Option<i64>,
}

pub(crate) fn definition() -> Definition {
    let columns = vec![Column::text("STOPS", ".spec.stops"), Column::text("REASON", ".spec.reason"), Column::age()];
    let mut schema = schema::of::<Brake>();
    schema.as_object_mut().map(|root| root.insert("required".into(), json!(["spec"])));
    Definition::new(&kind(), "brakes", schema, columns)
}
