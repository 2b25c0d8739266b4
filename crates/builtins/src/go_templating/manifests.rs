//! Cuts the rendered text into objects.

use flatplane_object::{Object, gofmt::quote, yaml};
use serde_json::Value;

use super::{
    explain::{self, Rendered},
    release::Release,
};
use crate::sdk::{
    self,
    rendered::{MAX_VALUES, possible_values},
};

pub(super) const NAME: &str = "gotemplating.fn.crossplane.io/composition-resource-name";

/// One document of the output.
pub(super) struct Manifest {
    pub(super) object: Object,
    /// The line of the output that it starts at.
    pub(super) line: usize,
}

/// The documents that are not empty.
pub(super) fn read(rendered: &Rendered<'_>, release: Release) -> Result<Vec<Manifest>, String> {
    let undecodable = |line, problem: &str| format!("cannot decode manifest: {problem}{}", rendered.at_line(line));
    let text = str::from_utf8(rendered.bytes).map_err(|error| {
        let line = rendered.bytes.iter().take(error.valid_up_to()).filter(|byte| **byte == b'\n').count() + 1;
        undecodable(line, "the text is not UTF-8; pass binary data through b64enc")
    })?;
    if possible_values(rendered.bytes) > MAX_VALUES {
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
        let (group, version, kind) = sdk::group_version_kind(&object);
        if kind.is_empty() {
            return Err(undecodable(line, "the document has no kind, or a malformed apiVersion"));
        }
        if let Some(problem) = annotation_problem(&object).filter(|_| release.checks_annotations) {
            let (name, place) = (object.annotation(NAME).unwrap_or("<nil>"), explain::in_document(line));
            let resource = format!("{group}/{version}, Kind={kind} resource-name={name}");
            return Err(format!("invalid annotations in resource '{resource}': {problem}{place}"));
        }
        manifests.push(Manifest { object, line });
    }
    Ok(manifests)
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
