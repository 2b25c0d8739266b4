//! Runtime: how source in one language is run.

use flatplane_object::{Kind, Labels};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    common::nullable,
    crd::{Column, Definition},
    schema,
};

/// Runtime, at its stored version.
pub fn kind() -> Kind {
    Kind::new("flatplane.dev/v1alpha1", "Runtime")
}

/// Runs the source of Functions in one language.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Runtime {
    /// How.
    pub spec: Spec,
}

/// A runtime's spec.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// Other names that a Function may use, as patterns such as python3*. A Runtime's own name comes before any alias.
    #[serde(default, deserialize_with = "nullable")]
    pub aliases: Vec<String>,
    /// The image in which the source is prepared and served.
    pub image: String,
    /// The end of a source file's name, such as .py.
    pub suffix: String,
    /// The name of the file that holds a Function's deps.
    pub deps_file: Option<String>,
    /// The command that copies the source, installs its dependencies and compiles it, before the server starts.
    #[serde(default, deserialize_with = "nullable")]
    pub prepare: Vec<String>,
    /// The command that serves.
    #[schemars(length(min = 1))]
    pub command: Vec<String>,
    /// Variables for both commands.
    #[serde(default, deserialize_with = "nullable")]
    pub env: Labels,
    /// Files by name, which both find in $(FUNC_SERVER_DIR).
    #[serde(default, deserialize_with = "nullable")]
    pub files: Labels,
}

pub(super) fn definition() -> Definition {
    let columns = vec![Column::text("IMAGE", ".spec.image"), Column::text("ALIASES", ".spec.aliases"), Column::age()];
    Definition::new(&kind(), "runtimes", schema::of::<Runtime>(), columns)
}
