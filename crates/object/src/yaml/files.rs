//! Reads a file of objects as kubectl does: its encoding, its documents or JSON stream, and its lists.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{
    Error,
    load::Root,
    scalar,
    text::{Spent, document},
};
use crate::Object;

/// An object, and where in its file it starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Document {
    /// The object. Its `apiVersion` and `kind` are not checked.
    pub object: Object,
    /// The line of its first field, or of its opening brace, counted from 1.
    pub line: usize,
}

/// Reads every object of a YAML or JSON file, in order. Empty documents are skipped, and a `List` gives its items.
pub fn read_objects(bytes: &[u8]) -> Result<Vec<Document>, Error> {
    let text = decode(bytes)?;
    let mut roots = Vec::new();
    let (json_end, json_error) =
        if text.trim_start().starts_with('{') { read_json(&text, &mut roots) } else { (0, None) };
    // YAML can start with a brace too, so what is not JSON gets a second reading.
    let (json, yaml) = text.split_at(json_end);
    read_yaml(yaml, json.matches('\n').count(), &mut roots).map_err(|yaml_error| match json_error {
        // The reader that got further was the right one.
        Some(error) if (error.line, error.column) > (yaml_error.line, yaml_error.column) => error,
        _ => yaml_error,
    })?;
    let mut documents = Vec::new();
    for root in roots {
        flatten(root, &mut documents)?;
    }
    Ok(documents)
}

/// Reads a file that holds one YAML or JSON value of any type.
pub fn read_value(bytes: &[u8]) -> Result<Value, Error> {
    super::parse(&decode(bytes)?)
}

/// The text of a UTF-8 or UTF-16 file, with no byte order mark and with `\n` between its lines.
pub(super) fn decode(bytes: &[u8]) -> Result<String, Error> {
    let text = match bytes {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => {
            return Err(Error::new(1, 1, "the file is in UTF-32; save it as UTF-8"));
        }
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => Cow::Owned(utf16(bytes, u16::from_le_bytes)?),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => Cow::Owned(utf16(bytes, u16::from_be_bytes)?),
        _ => match bytes.utf8_chunks().next() {
            Some(chunk) if !chunk.invalid().is_empty() => {
                return Err(Error::after(chunk.valid(), "this is not UTF-8; save the file as UTF-8"));
            }
            chunk => Cow::Borrowed(chunk.map_or("", |chunk| chunk.valid())),
        },
    };
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Error> {
    let broken = |text: &str| Error::after(text, "this is not valid UTF-16; save the file as UTF-8");
    let (pairs, odd) = bytes.as_chunks();
    let mut text = String::new();
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(character.map_err(|_| broken(&text))?);
    }
    if odd.is_empty() { Ok(text) } else { Err(broken(&text)) }
}

/// Reads JSON values for as long as there are any. Returns where they end, and why if that is not the text's end.
fn read_json(text: &str, roots: &mut Vec<Root>) -> (usize, Option<Error>) {
    #[derive(Deserialize)]
    struct List<'a> {
        #[serde(borrow)]
        items: Vec<&'a RawValue>,
    }

    let mut lines = Lines { rest: text, line: 1 };
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let mut end = 0;
    while let Some(next) = stream.next() {
        let mut value = match next {
            Ok(value) => value,
            Err(cause) => return (end, Some(json_error(text, &cause))),
        };
        normalize_numbers(&mut value);
        let source = text.get(end..stream.byte_offset()).unwrap_or_default().trim_start();
        let items = value.get("items").and_then(|_| serde_json::from_str::<List<'_>>(source).ok());
        let line = lines.of(source);
        let item_lines = items.iter().flat_map(|list| &list.items).map(|item| lines.of(item.get())).collect();
        roots.push(Root { value, line, item_lines });
        end = stream.byte_offset();
    }
    (text.len(), None)
}

/// Finds the lines of slices of one text, which are asked for in order.
struct Lines<'a> {
    rest: &'a str,
    line: usize,
}

impl Lines<'_> {
    fn of(&mut self, slice: &str) -> usize {
        let offset = slice.as_ptr().addr().saturating_sub(self.rest.as_ptr().addr());
        if let Some((passed, rest)) = self.rest.split_at_checked(offset) {
            self.line += passed.matches('\n').count();
            self.rest = rest;
        }
        self.line
    }
}

pub(super) fn json_error(text: &str, cause: &serde_json::Error) -> Error {
    let message = cause.to_string();
    let message = message.split(" at line ").next().unwrap_or_default();
    let line = text.lines().nth(cause.line().saturating_sub(1)).unwrap_or_default();
    let column = line.char_indices().take_while(|(offset, _)| *offset < cause.column()).count();
    Error::new(cause.line(), column.max(1), format!("invalid JSON: {message}"))
}

pub(super) fn normalize_numbers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(normalize_numbers),
        Value::Object(map) => map.values_mut().for_each(normalize_numbers),
        Value::Number(number) if !number.is_i64() => {
            *value = number.as_f64().and_then(scalar::number).unwrap_or_default();
        }
        _ => {}
    }
}

/// Like kubectl, this cuts the text at each line that starts with `---` before it parses anything.
fn read_yaml(text: &str, mut lines_before: usize, roots: &mut Vec<Root>) -> Result<(), Error> {
    let mut spent = Spent::default();
    let mut source = String::new();
    for (index, line) in (lines_before..).zip(text.lines().chain(["---"])) {
        // Files that were joined keep their byte order marks.
        let line = line.trim_start_matches('\u{feff}');
        let Some(after) = line.strip_prefix("---").map(str::trim_start) else {
            source.extend([line, "\n"]);
            continue;
        };
        if let Some(mut root) = document(&source, &mut spent).map_err(|error| error.below(lines_before))? {
            root.item_lines.iter_mut().chain([&mut root.line]).for_each(|line| *line += lines_before);
            roots.push(root);
        }
        if !after.is_empty() && !after.starts_with('#') {
            return Err(Error::new(index + 1, 4, "only a comment can follow --- on its line"));
        }
        source.clear();
        lines_before = index + 1;
    }
    Ok(())
}

fn flatten(Root { value, line, item_lines }: Root, documents: &mut Vec<Document>) -> Result<(), Error> {
    let found = match value {
        Value::Null => return Ok(()),
        Value::Array(_) => "a list; separate objects with ---, or make them the items of a List",
        _ => "a single value",
    };
    let mut object =
        Object::from_value(value).ok_or_else(|| Error::new(line, 1, format!("expected an object, found {found}")))?;
    let kind = object.kind();
    // A type of its own, such as AllowList, has no items.
    let has_items = object.get(&["items"]).is_some();
    let Some(item_kind) = kind.name().strip_suffix("List").filter(|name| has_items || name.is_empty()) else {
        documents.push(Document { object, line });
        return Ok(());
    };
    let items = match object.remove(&["items"]) {
        Some(Value::Array(items)) => items,
        Some(Value::Null) | None => Vec::new(),
        Some(_) => return Err(Error::new(line, 1, "the items of a List must be a list")),
    };
    for (index, mut value) in items.into_iter().enumerate() {
        // The API server leaves the type out of the items of a typed list.
        if let Value::Object(item) = &mut value
            && !(item_kind.is_empty() || item.contains_key("kind") || item.contains_key("apiVersion"))
        {
            item.extend([("apiVersion".into(), kind.api_version().into()), ("kind".into(), item_kind.into())]);
        }
        flatten(
            Root { value, line: item_lines.get(index).copied().unwrap_or(line), item_lines: Vec::new() },
            documents,
        )?;
    }
    Ok(())
}
