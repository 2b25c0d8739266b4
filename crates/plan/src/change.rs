//! What a write would do, fit to show.

use std::fmt;

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_object::{Id, Object, fieldpath::Segment};
use serde::Serialize;
use serde_json::Value;

use crate::{
    Redactor, Write,
    diff::{Difference, differences},
    skip::{self, Part},
};

const REDACTED: &str = "<redacted>";
/// kubectl keeps a whole copy of what it applied here, a Secret's values too.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// The most characters of one value that are printed.
const LONGEST_VALUE: usize = 160;

/// One write that was not made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// The object.
    pub target: Id,
    /// The object, or its status.
    pub part: Part,
    /// What becomes of it.
    pub verb: Verb,
    /// How well that is known.
    pub basis: Basis,
    /// The write's purpose.
    pub purpose: String,
    /// The fields that differ. A delete has none.
    pub fields: Vec<Field>,
}

/// What becomes of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    /// It is deleted.
    Delete,
    /// Its Pods are replaced, since their template changes.
    Restart,
    /// It is created.
    Create,
    /// It is changed in some other way.
    Update,
}

/// How well a change is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    /// The API server has shown it, or there is nothing to ask.
    Known,
    /// The write would be sent, and the API server was not asked what it would make of it.
    Estimated,
    /// Only the API server can tell whether anything changes, and it was not asked.
    Unsure,
}

/// One field that differs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Field {
    /// Where it is.
    pub path: String,
    /// What it is, if it is there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    /// What it would be, if it would be there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
}

impl Change {
    /// `write`, which turns `before` into `after`. A Secret's values are left out; see [`Self::redact`] for others.
    pub fn new(write: &Write, before: Option<&Object>, after: Option<&Object>, basis: Basis) -> Self {
        let (target, bare) = (write.action.target(), Object::new(&write.action.target()));
        let found = after.map(|after| differences(before.unwrap_or(&bare), after)).unwrap_or_default();
        let found: Vec<Difference<'_>> = found.into_iter().flat_map(Difference::leaves).collect();
        let verb = match (before, after) {
            (None, _) => Verb::Create,
            (_, None) => Verb::Delete,
            _ if target.kind.group() == "apps" && found.iter().any(|it| is_under(it, &["spec", "template"])) => {
                Verb::Restart
            }
            _ => Verb::Update,
        };
        let field = |found: Difference<'_>| {
            let is_secret = before.into_iter().chain(after).any(|it| is_secret(it.as_value(), found.path.segments()));
            let [before, after] = [found.before, found.after]
                .map(|value| value.map(|value| if is_secret { REDACTED.into() } else { value.clone() }));
            Field { path: found.path.to_string(), before, after }
        };
        let mut fields: Vec<Field> = found.into_iter().map(field).collect();
        if let Some((before, after)) = before.zip(after).filter(|_| fields.is_empty() && basis != Basis::Unsure) {
            let [before, after] = [before, after].map(|object| Some(skip::managers(object).into()));
            fields.push(Field { path: "metadata.managedFields".to_owned(), before, after });
        }
        Self { target, part: write.action.part(), verb, basis, purpose: write.purpose.clone(), fields }
    }

    /// Hides the secret values that `redactor` knows, wherever they are.
    pub fn redact(&mut self, redactor: &Redactor) {
        for value in self.fields.iter_mut().flat_map(|field| field.before.iter_mut().chain(&mut field.after)) {
            let text = value.to_string();
            match (&*value, redactor.redact(&text)) {
                (Value::String(text), _) if holds_in_base64(text, redactor) => *value = REDACTED.into(),
                (Value::String(text), _) => *value = redactor.redact(text).into(),
                (_, redacted) if redacted != text => *value = redacted.into(),
                _ => {}
            }
        }
    }
}

/// Whether `path` leads to the values of a Secret, which may be a manifest inside another object.
fn is_secret(value: &Value, path: &[Segment]) -> bool {
    let is_holder = value["apiVersion"] == "v1" && value["kind"] == "Secret";
    match path {
        [Segment::Field(name), ..] if is_holder && matches!(&**name, "data" | "stringData") => true,
        [.., Segment::Field(name)] if &**name == LAST_APPLIED => true,
        [Segment::Field(name), rest @ ..] => value.get(&**name).is_some_and(|inner| is_secret(inner, rest)),
        [Segment::Index(at), rest @ ..] => value.get(at).is_some_and(|inner| is_secret(inner, rest)),
        [] => false,
    }
}

fn holds_in_base64(text: &str, redactor: &Redactor) -> bool {
    let decoded = BASE64_STANDARD.decode(text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    decoded.is_some_and(|decoded| redactor.redact(&decoded) != decoded)
}

fn is_under(difference: &Difference<'_>, path: &[&str]) -> bool {
    let mut segments = difference.path.segments().iter();
    path.iter().all(|name| matches!(segments.next(), Some(Segment::Field(field)) if &**field == *name))
}

impl Verb {
    /// Every one, the gravest first.
    pub const ALL: [Self; 4] = [Self::Delete, Self::Restart, Self::Create, Self::Update];

    /// As a command.
    pub fn name(self) -> &'static str {
        match self {
            Self::Delete => "delete",
            Self::Restart => "restart",
            Self::Create => "create",
            Self::Update => "update",
        }
    }
}

/// Its heading, without the fields.
impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = if self.part == Part::Status { "the status of " } else { "" };
        write!(f, "{} {part}{}", self.verb.name(), self.target)?;
        f.write_str(match self.basis {
            Basis::Known => "",
            Basis::Estimated => " (estimated)",
            Basis::Unsure => " (perhaps: only a dry run can tell)",
        })
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [before, after] = [&self.before, &self.after].map(|value| value.as_ref().map(Value::to_string));
        // Of two long values, the part where they differ is shown.
        let pairs = before.iter().flat_map(|text| text.chars()).zip(after.iter().flat_map(|text| text.chars()));
        let shared = pairs.take_while(|(before, after)| before == after).count();
        let skipped = if shared < LONGEST_VALUE / 2 { 0 } else { shared - LONGEST_VALUE / 4 };
        let excerpt = |text: String| {
            let mut rest = text.chars().skip(skipped);
            let shown: String = rest.by_ref().take(LONGEST_VALUE).collect();
            format!("{}{shown}{}", if skipped > 0 { "…" } else { "" }, rest.next().map_or("", |_| "…"))
        };
        // A key is its author's text, and must not reach a terminal as a command.
        let path: String = self.path.chars().map(|c| if c.is_control() { '\u{fffd}' } else { c }).collect();
        match (before.map(excerpt), after.map(excerpt)) {
            (Some(before), Some(after)) => write!(f, "~ {path}: {before} → {after}"),
            (Some(before), None) => write!(f, "- {path}: {before}"),
            (None, after) => write!(f, "+ {path}: {}", after.unwrap_or_default()),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use flatplane_object::object;
    use serde_json::json;

    use super::*;
    use crate::Action;

    fn change(api_version: &str, kind: &str, before: Object, after: Object) -> Change {
        let [before, after] = [before, after].map(|mut object| {
            object.set(&["apiVersion"], api_version);
            object.set(&["kind"], kind);
            object.set(&["metadata", "name"], "a");
            Arc::new(object)
        });
        Change::new(&Action::patch(&before, Object::default()).to(""), Some(&before), Some(&after), Basis::Known)
    }

    fn lines(change: &Change) -> Vec<String> {
        [change.to_string()].into_iter().chain(change.fields.iter().map(Field::to_string)).collect()
    }

    #[test]
    fn a_changed_template_is_a_restart_and_more_replicas_are_not() {
        let before = object! {"spec": {"replicas": 1, "template": {"spec": {"old": {"a": [1]}}}}};
        let mut after = before.clone();
        after.set(&["spec", "replicas"], 2);
        let scaled = change("apps/v1", "Deployment", before.clone(), after.clone());
        assert_eq!(lines(&scaled), ["update Deployment a", "~ spec.replicas: 1 → 2"]);
        after.set(&["spec"], json!({"replicas": 1, "template": {"spec": {"new": "x"}}}));
        assert_eq!(
            lines(&change("apps/v1", "Deployment", before, after)),
            ["restart Deployment a", "+ spec.template.spec.new: \"x\"", "- spec.template.spec.old.a[0]: 1"]
        );
    }

    #[test]
    fn no_secret_value_is_kept() {
        let after = object! {"metadata": {"annotations": {LAST_APPLIED: "pin"}}, "data": {"pin": "MQ=="}};
        let secret = change("v1", "Secret", object! {"data": {"pin": "Mg=="}}, after);
        let values: Vec<_> = secret.fields.iter().flat_map(|it| it.before.iter().chain(&it.after)).collect();
        assert_eq!(values, [REDACTED; 3]);

        let wrapped =
            |pin: &str| object! {"spec": [{"apiVersion": "v1", "kind": "Secret", "stringData": {"pin": pin}}]};
        let inner = change("v1", "Object", wrapped("1"), wrapped("2"));
        assert_eq!(lines(&inner)[1], "~ spec[0].stringData.pin: \"<redacted>\" → \"<redacted>\"");

        let mut redactor = Redactor::default();
        ["hunter22", "12345678"].iter().for_each(|value| redactor.hide(value.as_bytes()));
        let mut other = change("v1", "Thing", object! {"pin": 1}, object! {"pin": 12345678, "url": "db://hunter22@x"});
        other.redact(&redactor);
        assert_eq!(lines(&other)[1..], ["~ pin: 1 → \"<redacted>\"", "+ url: \"db://<redacted>@x\""]);
        let mut encoded = change("v1", "Thing", object! {}, object! {"auth": BASE64_STANDARD.encode("me:hunter22")});
        encoded.redact(&redactor);
        assert_eq!(lines(&encoded)[1], "+ auth: \"<redacted>\"");
    }

    #[test]
    fn long_values_are_shown_where_they_differ() {
        let text = |middle: &str| object! {"script": format!("{}{middle}{}", "é".repeat(500), "z".repeat(500))};
        let line = change("v1", "Thing", text("old"), text("new")).fields[0].to_string();
        assert!(line.contains("éoldz") && line.contains("énewz") && line.chars().count() < 400, "{line}");
    }
}
