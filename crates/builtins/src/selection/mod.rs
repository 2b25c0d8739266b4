//! Asking for objects by name or by labels, and choosing among those found.
//!
//! function-environment-configs and function-extra-resources have this part of their input in common. Both are called
//! at least twice: first they only ask, and once the request has answers they write them to the context.

mod pdqsort;
mod sort;

use std::{collections::BTreeMap, sync::LazyLock};

use flatplane_function::{Found, Match, Request, Requirements, ResourceSelector};
use flatplane_object::{Labels, Object, fieldpath::Path, gofmt::quote};
use serde::Deserialize;
use serde_json::Value;

use crate::sdk::budget::Budget;

/// Which of the protocol's two spellings a release asks in, and so where it finds the answers.
#[derive(Clone, Copy)]
pub(crate) enum Channel {
    Extra,
    Required,
}

impl Channel {
    pub(crate) fn ask(self, selectors: BTreeMap<String, ResourceSelector>) -> Requirements {
        match self {
            Self::Extra => Requirements { extra_resources: selectors, ..Requirements::default() },
            Self::Required => Requirements { resources: selectors, ..Requirements::default() },
        }
    }

    /// On the wire there is no difference between not having asked yet and having asked for nothing.
    pub(crate) fn answers(self, request: &Request) -> Option<&Found> {
        let found = match self {
            Self::Extra => &request.extra_resources,
            Self::Required => &request.required_resources,
        };
        (!found.is_empty()).then_some(found)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Reference {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Selector {
    /// Only function-environment-configs has it.
    pub(crate) mode: Option<String>,
    min_match: Option<u64>,
    max_match: Option<u64>,
    sort_by_field_path: String,
    match_labels: Vec<Label>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Label {
    r#type: String,
    key: String,
    value: Option<String>,
    value_from_field_path: Option<String>,
    from_field_path_policy: String,
}

/// How an entry of the input chooses its objects.
#[derive(Clone, Copy)]
pub(crate) enum Choice<'a> {
    Named(&'a str),
    Selected(&'a Selector),
    /// Its `type` is neither. It asks for nothing.
    Unknown,
}

impl<'a> Choice<'a> {
    pub(crate) fn new(
        r#type: &str,
        reference: Option<&'a Reference>,
        selector: Option<&'a Selector>,
    ) -> Result<Self, String> {
        match (r#type, reference, selector) {
            ("" | "Reference", Some(reference), _) => Ok(Self::Named(&reference.name)),
            ("" | "Reference", None, _) => Err("ref is required for type Reference, which is the default".to_owned()),
            ("Selector", _, Some(selector)) => Ok(Self::Selected(selector)),
            ("Selector", _, None) => Err("selector is required for type Selector".to_owned()),
            _ => Ok(Self::Unknown),
        }
    }

    /// What to ask for. A selector that is left with no labels asks for nothing, not for everything.
    pub(crate) fn matching(self, request: &Request, budget: &mut Budget) -> Result<Option<Match>, String> {
        let selector = match self {
            Self::Named(name) => return Ok(Some(Match::Name(name.to_owned()))),
            Self::Selected(selector) => selector,
            Self::Unknown => return Ok(None),
        };
        let composite =
            request.observed.composite.as_ref().map_or(&Value::Null, |composite| composite.object.as_value());
        let mut labels = Labels::new();
        for label in &selector.match_labels {
            if let Some(value) = label.value(composite)? {
                budget.spend(value.len())?;
                labels.insert(label.key.clone(), value.to_owned());
            }
        }
        Ok((!labels.is_empty()).then_some(Match::Labels(labels)))
    }
}

impl Selector {
    /// Sorts `found`, and returns as much of it as `maxMatch` allows. `what` names the objects in an error.
    pub(crate) fn choose<'a, 'o>(&self, found: &'a mut [&'o Object], what: &str) -> Result<&'a [&'o Object], String> {
        if let Some(least) = self.min_match.filter(|least| (found.len() as u64) < *least) {
            return Err(format!("expected at least {least} {what}, got {}", found.len()));
        }
        let path = if self.sort_by_field_path.is_empty() { "metadata.name" } else { &self.sort_by_field_path };
        sort::by_field(found, path).map_err(|error| format!("{error} (sorting {what} by {path})"))?;
        let most = self.max_match.and_then(|most| usize::try_from(most).ok());
        Ok(most.and_then(|most| found.get(..most)).unwrap_or(found))
    }
}

impl Label {
    /// A label of an unknown type is left out.
    fn value<'a>(&'a self, composite: &'a Value) -> Result<Option<&'a str>, String> {
        let missing = |field, r#type| format!("{field} cannot be nil for type '{type}' (label {})", quote(&self.key));
        let r#type = match self.r#type.as_str() {
            "Value" => return self.value.as_deref().map(Some).ok_or_else(|| missing("Value", "Value")),
            "" | "FromCompositeFieldPath" => "FromCompositeFieldPath",
            _ => return Ok(None),
        };
        let path = self.value_from_field_path.as_deref().ok_or_else(|| missing("ValueFromFieldPath", r#type))?;
        match text_at(composite, path) {
            Ok(text) => Ok(Some(text)),
            Err(_) if self.from_field_path_policy == "Optional" => Ok(None),
            Err(error) => Err(format!("cannot get value from field path {}: {error}", quote(path))),
        }
    }
}

/// A `root` that is not an object has no fields.
fn text_at<'a>(root: &'a Value, path: &str) -> Result<&'a str, String> {
    static EMPTY: LazyLock<Object> = LazyLock::new(Object::default);
    let root = if root.is_object() { root } else { EMPTY.as_value() };
    let value = path.parse::<Path>().and_then(|path| path.get(root)).map_err(|error| error.to_string())?;
    value.as_str().ok_or_else(|| format!("{path}: not a string"))
}
