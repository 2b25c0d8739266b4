//! What go-templating and kcl both make of the documents that a user's code gives them.

use std::collections::BTreeMap;

use base64::{
    Engine, alphabet,
    engine::{GeneralPurpose, general_purpose::PAD},
};
use flatplane_function::{Match, Ready, ResourceSelector};
use flatplane_object::{Kind, Labels, Object, fieldpath::MergeOptions, gofmt::quote};
use serde_json::Value;

use super::string_field;

/// How many values one YAML text may have. Parsed, each takes up to a hundred times the room of its text.
pub(crate) const MAX_VALUES: usize = 1_000_000;

/// An estimate from above, without parsing: every value but the first is announced by one of these marks.
pub(crate) fn possible_values(yaml: &[u8]) -> usize {
    yaml.iter().filter(|byte| b":,-?[{".contains(byte)).count()
}

/// The `data` of a CompositeConnectionDetails. One value that is not a string makes upstream skip all of them.
pub(crate) fn details(document: &Object) -> BTreeMap<String, Vec<u8>> {
    let data = document.get(&["data"]).and_then(Value::as_object).into_iter().flatten();
    let decoded = data.map(|(key, value)| Some((key.clone(), decode_what_is_valid(value.as_str()?))));
    decoded.collect::<Option<_>>().unwrap_or_default()
}

/// Upstream ignores Go's base64 error, and so keeps the groups of four that came before it.
fn decode_what_is_valid(text: &str) -> Vec<u8> {
    const GO: GeneralPurpose = GeneralPurpose::new(&alphabet::STANDARD, PAD.with_decode_allow_trailing_bits(true));
    let mut bytes = Vec::new();
    for group in text.replace(['\r', '\n'], "").as_bytes().chunks(4) {
        let Ok(decoded) = GO.decode(group) else { break };
        bytes.extend(&decoded);
        if decoded.len() < 3 {
            break;
        }
    }
    bytes
}

/// A requirement, but for its namespace. It is by labels unless it has the field `name`.
pub(crate) fn selector(entry: &Value, name: &str) -> Result<ResourceSelector, String> {
    let kind = Kind::new(text(entry, "apiVersion")?, text(entry, "kind")?);
    let labels = match entry.get("matchLabels") {
        None | Some(Value::Null) => Labels::new(),
        Some(labels @ Value::Object(fields)) => {
            fields.keys().map(|key| Ok((key.clone(), text(labels, key)?.into()))).collect::<Result<_, String>>()?
        }
        Some(_) => return Err("matchLabels is not a map".into()),
    };
    let matching = match text(entry, name)? {
        "" => Match::Labels(labels),
        name => Match::Name(name.into()),
    };
    Ok(ResourceSelector { kind, namespace: None, matching })
}

/// A field that Go reads into a `string`.
pub(crate) fn text<'a>(parent: &'a Value, name: &str) -> Result<&'a str, String> {
    string_field(parent, name).ok_or_else(|| {
        if parent.is_object() { format!("{name} is not a string; quote it") } else { "not a map".into() }
    })
}

/// The verdict that the annotation `key` gives.
pub(crate) fn readiness(key: &str, annotation: &str) -> Result<Ready, String> {
    match annotation {
        "True" => Ok(Ready::True),
        "False" => Ok(Ready::False),
        "Unspecified" => Ok(Ready::Unspecified),
        other => Err(format!(
            "invalid function input: invalid {} annotation value {}: must be True, False, or Unspecified",
            quote(key),
            quote(other)
        )),
    }
}

/// mergo with `WithOverride`: maps are merged, and anything else is replaced. Merging a nil map changes nothing.
pub(crate) fn merge(old: Value, new: Value) -> Result<Value, String> {
    if new.is_null() { Ok(old) } else { MergeOptions::default().merge(old, new).map_err(|error| error.to_string()) }
}
