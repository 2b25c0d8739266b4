//! Inquiry: asks the engine for the last reconciles of some objects, which only its memory has.

use flatplane_object::{Id, Kind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    crd::{Column, Definition},
    schema,
};

/// The most objects that one Inquiry is answered for.
pub const MOST_SUBJECTS: usize = 100;

/// Inquiry, at its stored version.
pub fn kind() -> Kind {
    Kind::new("flatplane.dev/v1alpha1", "Inquiry")
}

/// Asks for the last reconciles of some objects. `flatplane trace --why` makes and deletes it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Inquiry {
    /// What is asked.
    #[serde(default)]
    pub spec: Spec,
    /// The answer.
    pub status: Option<Status>,
}

/// An Inquiry's spec.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Spec {
    /// The objects.
    #[schemars(length(max = MOST_SUBJECTS))]
    pub subjects: Vec<Subject>,
}

/// One object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Subject {
    /// Its group and version.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// Its namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Its name.
    pub name: String,
}

/// An Inquiry's status.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    /// One for each subject that the engine has reconciled since it started.
    pub histories: Vec<History>,
}

/// What the engine remembers of one object.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct History {
    /// The object.
    pub subject: Subject,
    /// The oldest first.
    pub reconciles: Vec<Reconcile>,
}

/// One reconcile.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Reconcile {
    /// When it began.
    pub began: String,
    /// How long it took.
    pub microseconds: i64,
    /// What woke it.
    pub woken_by: Vec<String>,
    /// Its calls of functions.
    pub steps: Vec<Step>,
    /// What it wrote.
    pub writes: Vec<String>,
    /// Why it did not finish.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

/// One call of a function.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    /// The pipeline step.
    pub name: String,
    /// How long it took.
    pub microseconds: i64,
}

impl Subject {
    /// The object.
    pub fn id(&self) -> Id {
        Kind::new(&self.api_version, &self.kind).in_namespace(self.namespace.as_deref(), &self.name)
    }
}

impl From<&Id> for Subject {
    fn from(Id { kind, namespace, name }: &Id) -> Self {
        let namespace = namespace.as_deref().map(str::to_owned);
        Self { api_version: kind.api_version().into(), kind: kind.name().into(), namespace, name: name.to_string() }
    }
}

pub(crate) fn definition() -> Definition {
    Definition::new(&kind(), "inquiries", schema::of::<Inquiry>(), vec![Column::age()])
}
