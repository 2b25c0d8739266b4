//! One thing that is wrong with a resource, and where.

use std::fmt::Display;

use flatplane_object::fieldpath::{Path, Segment};
use serde::Serialize;
use serde_json::Value;

/// The path of a value in its resource.
#[derive(Clone, Debug, Default)]
pub(super) struct Spot(Vec<Segment>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Class {
    Schema,
    Cel,
    UnknownField,
    /// A rule or a pattern that gave no verdict.
    Unevaluated,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct Problem {
    #[serde(rename = "type")]
    pub(super) class: Class,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) field: String,
    /// It begins with the field.
    pub(super) message: String,
    /// The value at fault, unless that is a list or a map.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) value: Option<Value>,
    #[serde(skip)]
    pub(super) is_wrong_type: bool,
}

impl Spot {
    pub(super) fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn field(&self, name: &str) -> Self {
        Self([self.0.as_slice(), &[Segment::Field(name.into())]].concat())
    }

    pub(super) fn item(&self, index: usize) -> Self {
        Self([self.0.as_slice(), &[Segment::Index(index)]].concat())
    }

    pub(super) fn problem(&self, class: Class, what: impl Display) -> Problem {
        let field = Path::from(self.0.clone()).to_string();
        let message = if self.is_root() { what.to_string() } else { format!("{field}: {what}") };
        Problem { class, field, message, value: None, is_wrong_type: false }
    }

    /// A problem that begins with one of the API server's reasons, and quotes the value if it is a plain one.
    pub(super) fn about(&self, class: Class, reason: &str, value: &Value, why: impl Display) -> Problem {
        let value = Some(value).filter(|value| !value.is_array() && !value.is_object());
        let quoted = value.map(|value| format!("{}: ", excerpt(value))).unwrap_or_default();
        Problem { value: value.cloned(), ..self.problem(class, format!("{reason}: {quoted}{why}")) }
    }

    pub(super) fn invalid(&self, value: &Value, why: impl Display) -> Problem {
        self.about(Class::Schema, "Invalid value", value, why)
    }
}

fn excerpt(value: &Value) -> String {
    const LONGEST: usize = 80;
    let text = value.to_string();
    if text.chars().count() > LONGEST { text.chars().take(LONGEST).chain(['…']).collect() } else { text }
}
