//! The kinds of source functions: Kubeless's, and our Runtime and Bundle. They are installed only on request.

pub mod bundle;
pub mod function;
pub mod runtime;
pub mod trigger;

use flatplane_object::{Kind, Object};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{common, crd};

/// The group of functions and triggers.
pub const GROUP: &str = "kubeless.io";

/// Their CRDs, each with its spec as the API server would store it.
pub fn crds() -> Vec<Object> {
    let definitions = [function::definition(), runtime::definition(), bundle::definition()];
    definitions.into_iter().chain(trigger::definitions()).map(crd::Definition::into_object).collect()
}

fn kubeless(kind: &str) -> Kind {
    Kind::new(&format!("{GROUP}/v1beta1"), kind)
}

/// The last columns of a function or a trigger.
fn state_columns() -> [crd::Column; 4] {
    [
        crd::Column::condition("SYNCED", "Synced"),
        crd::Column::condition("READY", "Ready"),
        crd::Column::text("REASON", ".status.conditions[?(@.type=='Ready')].reason"),
        crd::Column::age(),
    ]
}

/// The status of something that makes objects.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Status {
    /// Its conditions.
    #[serde(flatten)]
    pub common: common::Status,
    /// The objects that it has made, or is about to, in its namespace.
    #[serde(default)]
    pub resources: Vec<Made>,
}

/// An object that was made.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Made {
    /// The group and version of its type.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// The key of the spec that it stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}
