//! Cuts the rendered text into objects, and points into it when something is wrong with one.

use flatplane_function::Request;
use flatplane_object::{Object, gofmt::quote, yaml};
use serde_json::Value;

use super::{excerpt, release::Release, secrets::Secrets};
use crate::sdk;

pub(super) const NAME: &str = "gotemplating.fn.crossplane.io/composition-resource-name";

/// How many values one YAML text may have. Parsed, each takes up to a hundred times the room of its text.
pub(super) const MAX_VALUES: usize = 1_000_000;

/// One document of the output.
pub(super) struct Manifest {
    pub(super) object: Object,
    /// The line of the output that it starts at.
    pub(super) line: usize,
}

/// What a template made, and what from.
pub(super) struct Rendered<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) template: &'a str,
    pub(super) request: &'a Request,
    /// Whether the template drew random numbers, from which it may have made a password or a key.
    pub(super) is_random: bool,
}

impl Rendered<'_> {
    pub(super) fn manifests(&self, release: Release) -> Result<Vec<Manifest>, String> {
        let undecodable = |line, problem: &str| format!("cannot decode manifest: {problem}{}", self.point_at(line));
        let text = str::from_utf8(self.bytes).map_err(|error| {
            let line = self.bytes.iter().take(error.valid_up_to()).filter(|byte| **byte == b'\n').count() + 1;
            undecodable(line, "the text is not UTF-8; pass binary data through b64enc")
        })?;
        if possible_values(self.bytes) > MAX_VALUES {
            return Err(format!("cannot decode manifest: the rendered text has more than {MAX_VALUES} values"));
        }
        let mut manifests = Vec::new();
        for document in yaml::Stream::new(text, release.stream) {
            let (line, value) = document.map_err(|error| undecodable(error.line, &error.message))?;
            if value.is_null() {
                continue;
            }
            let object = Object::from_value(value)
                .ok_or_else(|| undecodable(line, "the document is a list or a single value, not an object"))?;
            if sdk::group_version_kind(&object).2.is_empty() {
                return Err(undecodable(line, "the document has no kind, or a malformed apiVersion"));
            }
            if let Some(problem) = annotation_problem(&object).filter(|_| release.checks_annotations) {
                let (group, version, kind) = sdk::group_version_kind(&object);
                let name = object.annotation(NAME).unwrap_or("<nil>");
                return Err(format!(
                    "invalid annotations in resource '{group}/{version}, Kind={kind} resource-name={name}': {problem}{}",
                    in_document(line)
                ));
            }
            manifests.push(Manifest { object, line });
        }
        Ok(manifests)
    }

    /// A remark that gives a line of the output, and as much of its text as cannot be secret.
    fn point_at(&self, number: usize) -> String {
        let text = String::from_utf8_lossy(self.bytes);
        let lines: Vec<_> = text.lines().collect();
        // The parser reports an unclosed quote or bracket just past the end.
        let number = number.min(lines.len());
        let (above, below) = lines.split_at(number.saturating_sub(1));
        let line = below.first().map_or("", |line| line.trim());

        let in_this_document = |line: &&&str| !line.starts_with("---");
        let mut document =
            above.iter().rev().take_while(in_this_document).chain(below.iter().take_while(in_this_document));
        let is_secret_document = document.any(|line| {
            let mut words = line.split(|c: char| !c.is_alphanumeric());
            words.any(|word| matches!(word, "Secret" | "stringData" | "CompositeConnectionDetails"))
        });
        let may_hold_secrets = self.is_random || !Secrets::of(self.request).is_empty();
        // What the template spells out itself did not come from a secret.
        if !is_secret_document && (!may_hold_secrets || self.template.contains(line)) {
            return format!(" (line {number} of the rendered text: {})", excerpt(line));
        }
        match line.split_inclusive(':').next().filter(|key| key.ends_with(':') && self.template.contains(key)) {
            Some(key) => format!(" (line {number} of the rendered text: {}, then what may be secret)", excerpt(key)),
            None => format!(" (line {number} of the rendered text, which may be secret)"),
        }
    }
}

/// An estimate from above, without parsing: every value but the first is announced by one of these marks.
pub(super) fn possible_values(yaml: &[u8]) -> usize {
    yaml.iter().filter(|byte| b":,-?[{".contains(byte)).count()
}

/// A remark that says which document is meant.
pub(super) fn in_document(line: usize) -> String {
    format!(" (in the document at line {line} of the rendered text)")
}

/// Why apimachinery cannot read the object's annotations. It then acts as if there were none.
pub(super) fn annotation_problem(object: &Object) -> Option<String> {
    let annotations = match object.get(&["metadata"])? {
        Value::Null => return None,
        Value::Object(metadata) => metadata.get("annotations")?,
        _ => return Some("metadata is not a map".into()),
    };
    match annotations {
        Value::Object(annotations) => {
            let (key, _) = annotations.iter().find(|(_, value)| !value.is_string())?;
            Some(format!("the value of {} is not a string; quote it", quote(key)))
        }
        Value::Null => Some("metadata.annotations is empty; leave it out, or write {}".into()),
        _ => Some("metadata.annotations is not a map".into()),
    }
}
