//! Reads a text's first document as yaml.v3's `Unmarshal` into `any` does, within the limits of Kubernetes' reader.

use std::collections::{BTreeMap, HashMap, HashSet};

use base64::{Engine, prelude::BASE64_STANDARD};
use saphyr_parser::{Event, Marker, ScalarStyle, Tag};

use super::Node;
use crate::yaml::{
    Error, MAX_DEPTH,
    events::Events,
    load::{NODE_BYTES, Size, charge, core_type, is_merge_key, too_deep},
    scalar::{self, Scalar},
    text::{self, Spent},
};

/// The first document of `text`, or null if it has none.
pub fn parse(text: &str) -> Result<Node, Error> {
    text::read(text, &mut Spent::default(), |text, copied| {
        let mut loader = Loader { events: Events::new(text), anchors: HashMap::new(), copied };
        loader.events.first_value()?.map_or(Ok(Node::Null), |(event, at)| loader.node(event, at, 0))
    })
}

struct Loader<'a> {
    events: Events<'a>,
    /// Only finished nodes, so an alias inside its own anchor finds nothing.
    anchors: HashMap<usize, (Node, Size)>,
    copied: &'a mut usize,
}

impl<'a> Loader<'a> {
    /// The node that `event` starts, inside `depth` collections.
    fn node(&mut self, event: Event<'a>, at: Marker, depth: usize) -> Result<Node, Error> {
        let (node, anchor) = match event {
            Event::Alias(anchor) => {
                let inside = || Error::at(at, "this alias is inside its own anchor");
                let (node, size) = self.anchors.get(&anchor).ok_or_else(inside)?;
                if depth + size.depth > MAX_DEPTH {
                    return Err(too_deep(at));
                }
                charge(self.copied, *size, at)?;
                return Ok(node.clone());
            }
            Event::Scalar(text, style, anchor, tag) => (typed(&text, style, tag.as_deref(), at)?, anchor),
            Event::SequenceStart(..) | Event::MappingStart(..) if depth >= MAX_DEPTH => return Err(too_deep(at)),
            Event::SequenceStart(anchor, _) => (self.sequence(depth + 1)?, anchor),
            Event::MappingStart(anchor, _) => (self.mapping(depth + 1)?, anchor),
            _ => return Err(Error::at(at, "expected a value")),
        };
        if anchor != 0 {
            let size = size_of(&node);
            charge(self.copied, size, at)?;
            self.anchors.insert(anchor, (node.clone(), size));
        }
        Ok(node)
    }

    fn sequence(&mut self, depth: usize) -> Result<Node, Error> {
        let mut items = Vec::new();
        loop {
            match self.events.next()? {
                (Event::SequenceEnd, _) => return Ok(Node::List(items)),
                (event, at) => items.push(self.node(event, at, depth)?),
            }
        }
    }

    /// Two keys that are spelt alike are an error. Of two that only mean the same, the last wins. Merged keys never win.
    fn mapping(&mut self, depth: usize) -> Result<Node, Error> {
        let (mut spellings, mut entries, mut merged) = (HashSet::new(), BTreeMap::new(), Vec::new());
        loop {
            let (event, at) = self.events.next()?;
            self.events.check_key(&event)?;
            match &event {
                Event::MappingEnd => break,
                Event::Scalar(text, ..) if !spellings.insert(text.clone()) => {
                    return Err(Error::at(at, "this key is already in the map"));
                }
                _ => {}
            }
            let is_merge = is_merge_key(&event);
            let key = self.node(event, at, depth)?;
            let identity = identity(&key).ok_or_else(|| Error::at(at, "a key cannot be a list or a map"))?;
            let (event, at) = self.events.next()?;
            let value = self.node(event, at, depth)?;
            if is_merge {
                merged = merged_entries(value).ok_or_else(|| Error::at(at, "<< takes a map, or a list of maps"))?;
            } else {
                entries.insert(identity, (key, value));
            }
        }
        // Go has settled on a map of strings before it merges, and converts or skips the keys that are not.
        let only_text = entries.values().all(|(key, _)| matches!(key, Node::Text(_)));
        for (key, value) in merged {
            let key = if only_text { as_text(key) } else { Some(key) };
            if let Some((identity, key)) = key.and_then(|key| Some((identity(&key)?, key))) {
                entries.entry(identity).or_insert((key, value));
            }
        }
        Ok(Node::Map(entries.into_values().collect()))
    }
}

/// What tells a key from other keys. A collection cannot be one.
fn identity(key: &Node) -> Option<(bool, Vec<u8>)> {
    match key {
        Node::List(_) | Node::Map(_) | Node::Struct(_) => None,
        Node::Text(text) => Some((true, text.clone())),
        other => Some((false, format!("{other:?}").into())),
    }
}

fn as_text(key: Node) -> Option<Node> {
    match key {
        Node::Null => None,
        Node::Text(_) => Some(key),
        other => Some(super::to_string(&other, usize::MAX)?.trim_end().into()),
    }
}

fn merged_entries(value: Node) -> Option<Vec<(Node, Node)>> {
    let sources = if let Node::List(items) = value { items } else { vec![value] };
    let mut entries = Vec::new();
    for source in sources {
        let Node::Map(source) = source else { return None };
        entries.extend(source);
    }
    Some(entries)
}

fn size_of(node: &Node) -> Size {
    let collection = Size { bytes: NODE_BYTES, depth: 1 };
    let add = |sum: Size, child| {
        let child = size_of(child);
        Size { bytes: sum.bytes + child.bytes, depth: sum.depth.max(child.depth + 1) }
    };
    match node {
        Node::List(items) => items.iter().fold(collection, add),
        Node::Map(entries) => entries.iter().flat_map(|(key, value)| [key, value]).fold(collection, add),
        Node::Text(text) => Size { bytes: NODE_BYTES + text.len(), depth: 0 },
        _ => Size { bytes: NODE_BYTES, depth: 0 },
    }
}

fn typed(text: &str, style: ScalarStyle, tag: Option<&Tag>, at: Marker) -> Result<Node, Error> {
    // The tag `!` says nothing.
    let Some(tag) = tag.filter(|tag| format!("{}{}", tag.handle, tag.suffix) != "!") else {
        return Ok(if style == ScalarStyle::Plain { plain(text) } else { text.into() });
    };
    let name = core_type(tag).unwrap_or_default();
    let node = match (name, plain(text)) {
        ("null", node @ Node::Null)
        | ("bool", node @ Node::Bool(_))
        | ("int", node @ Node::Int(_))
        | ("float", node @ Node::Float(_))
        | ("timestamp", node @ Node::Time(..)) => Some(node),
        ("float", Node::Int(number)) => i64::try_from(number).ok().map(|number| Node::Float(number as f64)),
        ("null" | "bool" | "int" | "float" | "timestamp", _) => None,
        ("binary", _) => BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok().map(Node::Text),
        _ => Some(text.into()),
    };
    node.ok_or_else(|| Error::at(at, format!("this value is not a valid !!{name}")))
}

/// The meaning of an unquoted scalar.
pub(super) fn plain(text: &str) -> Node {
    match scalar::resolve(text) {
        Some(Scalar::Null) => Node::Null,
        Some(Scalar::Bool(flag)) if text.starts_with(['t', 'T', 'f', 'F']) => Node::Bool(flag),
        Some(Scalar::Int(number)) => Node::Int(number),
        Some(Scalar::Float(number)) => Node::Float(number),
        _ => scalar::timestamp(text)
            .map(|(local, offset)| Node::Time(local, offset))
            .or_else(|| signed_octal(text))
            .unwrap_or_else(|| text.into()),
    }
}

/// Version 3 takes a sign after `0o`, as both versions do after `0b`.
fn signed_octal(text: &str) -> Option<Node> {
    let digits = text.starts_with('0').then(|| text.replace('_', ""))?;
    i64::from_str_radix(digits.strip_prefix("0o")?, 8).ok().map(|number| Node::Int(number.into()))
}
