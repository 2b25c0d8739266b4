//! Builds one document's value from the parser's events: scalars, tags, anchors and merge keys, within limits.

use std::collections::HashMap;

use base64::Engine;
use saphyr_parser::{Event, Marker, ScalarStyle, Tag};
use serde_json::Value;

use super::{
    Error,
    events::Events,
    scalar::{self, Scalar},
};
use crate::{Map, gofmt};

/// How deep lists and maps may nest, counting what aliases bring in.
pub const MAX_DEPTH: usize = 128;

/// How much data the anchors and aliases of one file may copy.
pub const MAX_ALIAS_BYTES: usize = 32 << 20;

/// What a value counts for against [`MAX_ALIAS_BYTES`], besides its text.
pub(super) const NODE_BYTES: usize = 64;

/// A document's value, and where it was written.
pub(super) struct Root {
    pub(super) value: Value,
    pub(super) line: usize,
    /// The line of each entry of its `items`, where that is known.
    pub(super) item_lines: Vec<usize>,
}

/// The one document of `text` that is not null. `copied` counts the file's bytes towards the alias limit.
pub(super) fn root(text: &str, copied: &mut usize) -> Result<Option<Root>, Error> {
    let mut loader = Loader::new(text, copied);
    let mut root = None;
    loop {
        match loader.events.next()? {
            (Event::StreamEnd, _) => return Ok(root),
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
            (event, at) => match loader.node(event, at, 0, false)? {
                Value::Null => {}
                _ if root.is_some() => {
                    return Err(Error::at(at, "a second document starts here, where one is expected"));
                }
                value => {
                    root = Some(Root { value, line: at.line(), item_lines: std::mem::take(&mut loader.item_lines) });
                }
            },
        }
    }
}

/// The first document of `text`. What follows it is not read.
pub(super) fn first(text: &str, copied: &mut usize) -> Result<Value, Error> {
    let mut loader = Loader::new(text, copied);
    loader.events.first_value()?.map_or(Ok(Value::Null), |(event, at)| loader.node(event, at, 0, false))
}

struct Loader<'a> {
    events: Events<'a>,
    /// Only finished nodes, so an alias inside its own anchor finds nothing.
    anchors: HashMap<usize, (Value, Size)>,
    copied: &'a mut usize,
    item_lines: Vec<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Size {
    pub(super) bytes: usize,
    pub(super) depth: usize,
}

impl<'a> Loader<'a> {
    fn new(text: &'a str, copied: &'a mut usize) -> Self {
        Self { events: Events::new(text), anchors: HashMap::new(), copied, item_lines: Vec::new() }
    }

    /// The node that `event` starts, inside `depth` collections. `is_items` marks the root's `items`.
    fn node(&mut self, event: Event<'a>, at: Marker, depth: usize, is_items: bool) -> Result<Value, Error> {
        let (value, anchor) = match event {
            Event::Alias(anchor) => return self.alias(anchor, at, depth),
            Event::Scalar(text, style, anchor, tag) => {
                let value = typed(&text, style, tag.as_deref(), at)?.into_value();
                (value.ok_or_else(|| Error::at(at, "JSON has no infinity or NaN; quote this if it is text"))?, anchor)
            }
            Event::SequenceStart(..) | Event::MappingStart(..) if depth >= MAX_DEPTH => return Err(too_deep(at)),
            Event::SequenceStart(anchor, _) => (self.sequence(depth + 1, is_items)?.into(), anchor),
            Event::MappingStart(anchor, _) => (self.mapping(depth + 1)?.into(), anchor),
            _ => return Err(Error::at(at, "expected a value")),
        };
        self.remember(anchor, &value, at)?;
        Ok(value)
    }

    fn sequence(&mut self, depth: usize, is_items: bool) -> Result<Vec<Value>, Error> {
        let mut items = Vec::new();
        loop {
            let (event, at) = self.events.next()?;
            if event == Event::SequenceEnd {
                return Ok(items);
            }
            if is_items {
                self.item_lines.push(at.line());
            }
            items.push(self.node(event, at, depth, false)?);
        }
    }

    /// As in Kubernetes, the last of two equal keys wins, and a merge overrides the keys that are written above it.
    fn mapping(&mut self, depth: usize) -> Result<Map, Error> {
        let mut map = Map::new();
        loop {
            let key = match self.events.next()? {
                (Event::MappingEnd, _) => return Ok(map),
                (event, _) if is_merge_key(&event) => None,
                (event, at) => Some(self.key(event, at, depth)?),
            };
            let (event, at) = self.events.next()?;
            let value = self.node(event, at, depth, depth == 1 && key.as_deref() == Some("items"))?;
            match key {
                Some(key) => drop(map.insert(key, value)),
                None => merge(&mut map, value).ok_or_else(|| Error::at(at, "<< takes a map, or a list of maps"))?,
            }
        }
    }

    fn key(&mut self, event: Event<'a>, at: Marker, depth: usize) -> Result<String, Error> {
        self.events.check_key(&event)?;
        let scalar = match event {
            Event::Scalar(text, style, anchor, tag) => {
                let scalar = typed(&text, style, tag.as_deref(), at)?;
                if anchor != 0 {
                    self.remember(anchor, &scalar.clone().into_value().unwrap_or_default(), at)?;
                }
                Some(scalar)
            }
            Event::Alias(anchor) => match self.alias(anchor, at, depth)? {
                Value::String(text) => Some(Scalar::String(text)),
                other => scalar::resolve(&other.to_string()),
            },
            _ => {
                let message =
                    "a key cannot be a list or a map; if this is a template such as {{ x }}, render or quote it";
                return Err(Error::at(at, message));
            }
        };
        scalar.and_then(Scalar::into_key).ok_or_else(|| Error::at(at, "this cannot be a key; quote it if it is text"))
    }

    fn remember(&mut self, anchor: usize, value: &Value, at: Marker) -> Result<(), Error> {
        if anchor != 0 {
            let size = size_of(value);
            charge(self.copied, size, at)?;
            self.anchors.insert(anchor, (value.clone(), size));
        }
        Ok(())
    }

    fn alias(&mut self, anchor: usize, at: Marker, depth: usize) -> Result<Value, Error> {
        let (value, size) =
            self.anchors.get(&anchor).ok_or_else(|| Error::at(at, "this alias is inside its own anchor"))?;
        if depth + size.depth > MAX_DEPTH {
            return Err(too_deep(at));
        }
        charge(self.copied, *size, at)?;
        Ok(value.clone())
    }
}

pub(super) fn charge(copied: &mut usize, size: Size, at: Marker) -> Result<(), Error> {
    *copied += size.bytes;
    if *copied > MAX_ALIAS_BYTES {
        return Err(Error::at(at, format!("aliases expand to more than the limit of {} MiB", MAX_ALIAS_BYTES >> 20)));
    }
    Ok(())
}

fn size_of(value: &Value) -> Size {
    let collection = Size { bytes: NODE_BYTES, depth: 1 };
    let add = |sum: Size, key: usize, child| {
        let child = size_of(child);
        Size { bytes: sum.bytes + key + child.bytes, depth: sum.depth.max(child.depth + 1) }
    };
    match value {
        Value::Array(items) => items.iter().fold(collection, |sum, item| add(sum, 0, item)),
        Value::Object(map) => map.iter().fold(collection, |sum, (key, item)| add(sum, NODE_BYTES + key.len(), item)),
        other => Size { bytes: NODE_BYTES + other.as_str().map_or(0, str::len), depth: 0 },
    }
}

pub(super) fn is_merge_key(event: &Event<'_>) -> bool {
    let Event::Scalar(text, style, _, tag) = event else { return false };
    text == "<<" && tag.as_deref().map_or(*style == ScalarStyle::Plain, |tag| core_type(tag) == Some("merge"))
}

/// Of several merged maps, the first wins.
fn merge(into: &mut Map, value: Value) -> Option<()> {
    let sources = if let Value::Array(items) = value { items } else { vec![value] };
    for source in sources.into_iter().rev() {
        let Value::Object(source) = source else { return None };
        into.extend(source);
    }
    Some(())
}

/// The `int` of `!!int`, and of the same tag written out.
pub(super) fn core_type(tag: &Tag) -> Option<&str> {
    if tag.is_yaml_core_schema() { Some(&tag.suffix) } else { tag.suffix.strip_prefix("tag:yaml.org,2002:") }
}

fn typed(text: &str, style: ScalarStyle, tag: Option<&Tag>, at: Marker) -> Result<Scalar, Error> {
    let string = || Scalar::String(text.to_owned());
    let Some(tag) = tag else {
        return Ok(if style == ScalarStyle::Plain { scalar::resolve(text).unwrap_or_else(string) } else { string() });
    };
    let name = core_type(tag).unwrap_or_default();
    let scalar = match (name, scalar::resolve(text)) {
        ("null", Some(scalar @ Scalar::Null))
        | ("bool", Some(scalar @ Scalar::Bool(_)))
        | ("int", Some(scalar @ Scalar::Int(_)))
        | ("float", Some(scalar @ Scalar::Float(_))) => Some(scalar),
        ("float", Some(Scalar::Int(value))) => Some(Scalar::Float(value as f64)),
        ("null" | "bool" | "int" | "float", _) => None,
        ("timestamp", _) => scalar::is_timestamp(text).then(string),
        ("binary", _) => binary(text).map(Scalar::String),
        _ => Some(string()),
    };
    scalar.ok_or_else(|| Error::at(at, format!("this value is not a valid !!{name}")))
}

/// Decodes base64. Like Go's JSON, it puts U+FFFD for each byte that is not UTF-8.
fn binary(text: &str) -> Option<String> {
    let bytes = base64::prelude::BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok()?;
    Some(gofmt::to_utf8(&bytes).into())
}

pub(super) fn too_deep(at: Marker) -> Error {
    Error::at(at, format!("lists and maps nest deeper than the limit of {MAX_DEPTH} levels"))
}
