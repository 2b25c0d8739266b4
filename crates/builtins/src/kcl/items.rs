//! Takes the items out of a program's output, with what kyaml does to them on the way.

use flatplane_object::{Map, Object, gofmt::quote, yaml};
use serde_json::Value;

use super::{
    endings::{self, Endings},
    release::{Release, Route},
};
use crate::sdk::rendered::{MAX_VALUES, possible_values};

/// The annotations that kyaml's pipeline puts on what it reads. The last is taken off again only by the pipeline.
pub(super) const BOOKKEEPING: [&str; 3] = [
    "config.kubernetes.io/index",
    "internal.config.kubernetes.io/index",
    "internal.config.kubernetes.io/annotations-migration-resource-id",
];

const SEQUENCE_INDENT: &str = "internal.config.kubernetes.io/seqindent";

/// The annotations that the pipeline keeps under an old and a new name.
const TWINS: [[&str; 2]; 3] = [
    ["config.kubernetes.io/path", "internal.config.kubernetes.io/path"],
    ["config.k8s.io/id", "internal.config.kubernetes.io/id"],
    [BOOKKEEPING[0], BOOKKEEPING[1]],
];

/// A part of one of the output's documents.
struct Node<'a> {
    value: Value,
    pointer: String,
    endings: &'a Endings,
    is_in_last_document: bool,
}

pub(super) fn read(
    output: &str,
    release: Release,
    route: Route,
    warnings: &mut Vec<String>,
) -> Result<Vec<Object>, String> {
    if possible_values(output.as_bytes()) > MAX_VALUES {
        return Err(format!("the output has more than {MAX_VALUES} values"));
    }
    // The library leaves out the last line break. The lines of a value are indented, so none is a separator.
    let texts: Vec<_> = output.split("\n---\n").map(|text| format!("{text}\n")).collect();
    let endings: Vec<_> =
        texts.iter().map(|it| if release.lossless { Endings::new() } else { endings::of(it) }).collect();
    let mut documents = Vec::new();
    for (index, (text, endings)) in texts.iter().zip(&endings).enumerate() {
        let value = yaml::parse(text).map_err(|error| format!("cannot read the output: {error}"))?;
        documents.push(Node { value, pointer: String::new(), endings, is_in_last_document: index + 1 == texts.len() });
    }

    let mut items = Vec::new();
    let nodes = unwrap(documents, warnings)?;
    let count = nodes.len();
    for (index, mut node) in nodes.into_iter().enumerate() {
        let cut = node.cut(index + 1 == count, route);
        match node.value {
            Value::Object(mut fields) => {
                tidy(&mut fields, route).map_err(|problem| format!("item {index} of the output: {problem}"))?;
                let object = Object::from(fields);
                warnings.extend(cut.map(|field| {
                    format!(
                        "the text at {field} of item {index}, {} {}, loses its last line break because nothing \
                         follows it; put another field after it",
                        object.kind().name(),
                        quote(object.name())
                    )
                }));
                items.push(object);
            }
            Value::Null if release.skips_nulls => {}
            Value::Null => return Err(format!("item {index} of the output is None; v0.12.1 and later skip it")),
            Value::Array(_) => {
                return Err(format!("item {index} of the output is a list, not an object"));
            }
            _ => return Err(format!("item {index} of the output is a single value, not an object")),
        }
    }
    Ok(items)
}

/// Of one document, its `items` or else itself. Of several, each. One that is a `List` counts as what it holds.
fn unwrap<'a>(documents: Vec<Node<'a>>, warnings: &mut Vec<String>) -> Result<Vec<Node<'a>>, String> {
    let mut nodes = match <[_; 1]>::try_from(documents) {
        Ok([only]) if only.is_list() => only.items()?,
        Ok([only]) => vec![only],
        Err(several) => several.into_iter().filter(|node| !node.value.is_null()).collect(),
    };
    if nodes.len() > 1 {
        let count = nodes.len();
        nodes.retain(|node| node.field("apiVersion") != "krm.kcl.dev/v1alpha1" || node.field("kind") != "KCLRun");
        if nodes.len() < count {
            warnings.push("a KCLRun in a stream of documents is left out; return it in items".into());
        }
        return Ok(nodes);
    }
    match nodes.pop() {
        Some(only) if only.value.get("items").is_some() => only.items(),
        only => Ok(only.into_iter().filter(|node| !node.value.is_null()).collect()),
    }
}

impl Node<'_> {
    fn field(&self, name: &str) -> &str {
        self.value.get(name).and_then(Value::as_str).unwrap_or_default()
    }

    fn is_list(&self) -> bool {
        matches!(self.field("kind"), "List" | "ResourceList")
            && (self.value.get("items").is_some() || self.value.get("functionConfig").is_some())
    }

    fn items(mut self) -> Result<Vec<Self>, String> {
        let items = match self.value.get_mut("items").map(Value::take) {
            Some(Value::Array(items)) => items,
            Some(Value::Null) | None => Vec::new(),
            Some(_) => return Err("the output's items is not a list".into()),
        };
        let node = |(index, value)| Self { value, pointer: format!("{}/items/{index}", self.pointer), ..self };
        Ok(items.into_iter().enumerate().map(node).collect())
    }

    /// Takes off the line break that upstream loses at the end of this item, and says where.
    fn cut(&mut self, is_last: bool, route: Route) -> Option<String> {
        let block = self.endings.get(&self.pointer)?;
        let field = block.strip_prefix(&self.pointer)?;
        let Value::String(text) = self.value.pointer_mut(field)? else { return None };
        let ends_output = route == Route::Direct && self.is_in_last_document && self.endings.get("") == Some(block);
        // kyaml writes the items again before they are cut, and quotes a text with an emoji in it.
        let ends_item = !is_last && text.chars().all(|character| character <= '\u{ffff}');
        if !(ends_output || ends_item) || !text.ends_with('\n') {
            return None;
        }
        text.pop();
        Some(field.trim_start_matches('/').replace('/', ".").replace("~1", "/").replace("~0", "~"))
    }
}

/// Removes kyaml's own annotations, and then `annotations` and `metadata` if they are empty.
fn tidy(item: &mut Map, route: Route) -> Result<(), String> {
    let Some(metadata) = map_at(item, "metadata")? else { return Ok(()) };
    if let Some(annotations) = map_at(metadata, "annotations")? {
        if route == Route::Pipeline {
            TWINS.into_iter().try_for_each(|twins| pair(annotations, twins))?;
            annotations.remove(BOOKKEEPING[2]);
        }
        for key in [BOOKKEEPING[0], BOOKKEEPING[1], SEQUENCE_INDENT] {
            annotations.remove(key);
        }
        if annotations.is_empty() {
            metadata.remove("annotations");
        }
    }
    if metadata.is_empty() {
        item.remove("metadata");
    }
    Ok(())
}

/// The map under `key`. A null there is removed.
fn map_at<'a>(parent: &'a mut Map, key: &str) -> Result<Option<&'a mut Map>, String> {
    if parent.get(key).is_some_and(Value::is_null) {
        parent.remove(key);
    }
    parent.get_mut(key).map(|value| value.as_object_mut().ok_or_else(|| format!("{key} is not a map"))).transpose()
}

fn pair(annotations: &mut Map, [old, new]: [&str; 2]) -> Result<(), String> {
    let value = |key| annotations.get(key).and_then(Value::as_str).filter(|it| !it.is_empty()).map(str::to_owned);
    match (value(old), value(new)) {
        (Some(one), Some(other)) if one != other => return Err(format!("the annotations {old} and {new} differ")),
        (Some(value), None) => drop(annotations.insert(new.into(), value.into())),
        (None, Some(value)) => drop(annotations.insert(old.into(), value.into())),
        _ => {}
    }
    Ok(())
}
