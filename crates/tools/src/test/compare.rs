//! How what was rendered differs from what was expected, with no secret value in it.

use flatplane_object::{
    Kind, Map, Object,
    fieldpath::{Path, Segment},
};
use flatplane_plan::{Field, Redactor, diff};
use serde_json::Value;

const HIDDEN: &str = "(hidden)";

/// The values of a case's credentials, and of the Secrets that it renders.
#[derive(Default)]
pub(super) struct Secrets(Redactor);

impl Secrets {
    pub(super) fn add(&mut self, object: &Object) {
        self.0.hide_secret(object);
    }

    /// A credential need not say that it is a Secret.
    pub(super) fn add_credentials(&mut self, object: &Object) {
        let mut secret = object.clone();
        secret.set(&["apiVersion"], Kind::secret().api_version());
        secret.set(&["kind"], Kind::secret().name());
        self.add(&secret);
    }

    pub(super) fn hide(&self, text: &str) -> String {
        self.0.replace(text, HIDDEN)
    }

    pub(super) fn hide_in(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.hide(text).into(),
            Value::Array(items) => items.iter().map(|item| self.hide_in(item)).collect(),
            Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), self.hide_in(value))).collect(),
            other => other.clone(),
        }
    }

    /// A line of a diff of `object`, from what was expected to what was rendered.
    fn field(&self, object: &Object, path: &Path, expected: Option<&Value>, found: Option<&Value>) -> Field {
        let is_data =
            matches!(path.segments().first(), Some(Segment::Field(name)) if ["data", "stringData"].contains(&&**name));
        let is_secret = is_data && object.kind() == Kind::secret();
        let show = |value: &Value| if is_secret { HIDDEN.into() } else { self.hide_in(value) };
        Field { path: path.to_string(), before: expected.map(show), after: found.map(show) }
    }
}

/// Every field in which the two differ.
pub(super) fn whole(expected: &Object, found: &Object, secrets: &Secrets) -> Vec<Field> {
    let differences = diff::differences(expected, found).into_iter().flat_map(diff::Difference::leaves);
    differences.map(|it| secrets.field(found, &it.path, it.before, it.after)).collect()
}

/// The fields of `expected` that `found` does not have so.
pub(super) fn subset(expected: &Map, found: &Object, secrets: &Secrets) -> Vec<Field> {
    let mut fields = Vec::new();
    let mut differs = |path: &[Segment], expected: Option<&Value>, value: Option<&Value>| {
        fields.push(secrets.field(found, &path.to_vec().into(), expected, value));
    };
    walk(&[], Some(&expected.clone().into()), Some(found.as_value()), &mut differs);
    fields
}

type Differs<'a> = &'a mut dyn FnMut(&[Segment], Option<&Value>, Option<&Value>);

/// A map may have more fields, and a null asks that one be absent. Lists go by position, and conditions by type.
fn walk(path: &[Segment], expected: Option<&Value>, found: Option<&Value>, differs: Differs<'_>) {
    let below = |segment| [path, &[segment]].concat();
    let type_of = |item: &Value| item.get("type").and_then(Value::as_str).map(str::to_owned);
    let [expected, found] = [expected, found].map(|value| value.filter(|value| !value.is_null()));
    match (expected, found) {
        (Some(Value::Object(expected)), Some(Value::Object(_)) | None) if found.is_some() || !expected.is_empty() => {
            for (name, value) in expected {
                walk(
                    &below(Segment::Field(name.as_str().into())),
                    Some(value),
                    found.and_then(|it| it.get(name)),
                    differs,
                );
            }
        }
        (Some(Value::Array(expected)), Some(Value::Array(found))) => {
            let is_conditions = matches!(path.last(), Some(Segment::Field(name)) if &**name == "conditions");
            let types: Option<Vec<String>> = expected.iter().map(type_of).collect();
            if let Some(types) = types.filter(|types| is_conditions && !types.is_empty()) {
                for (expected, name) in expected.iter().zip(types) {
                    let found = found.iter().find(|item| type_of(item).as_ref() == Some(&name));
                    walk(&below(Segment::Field(name.as_str().into())), Some(expected), found, differs);
                }
            } else {
                for at in 0..expected.len().max(found.len()) {
                    walk(&below(Segment::Index(at)), expected.get(at), found.get(at), differs);
                }
            }
        }
        _ if expected == found => {}
        _ => differs(path, expected, found),
    }
}
