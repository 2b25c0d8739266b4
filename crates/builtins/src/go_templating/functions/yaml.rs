//! `toYaml` and `fromYaml`: a template's values to and from yaml.v3's.

use std::cmp::Ordering;

use flatplane_gotemplate::{Args, Call, Failure, Json, Limit, List, Map, Opaque, Value, limits::MAX_STRING, sprig};
use flatplane_object::yaml::v3::{self, Node};

use super::condition;
use crate::sdk::rendered::{MAX_VALUES, possible_values};

/// Parsing or printing this many bytes is one step.
const BYTES_PER_STEP: usize = 8;

pub(super) fn to_yaml(call: &mut Call<'_>, args: &Args<'_>) -> Result<Value, Failure> {
    let size = call.measure(args.get(0))?;
    call.allocate(size)?;
    let text = v3::to_string(&node(call, args.get(0))?, MAX_STRING).ok_or(Limit::String)?;
    call.step(text.len() / BYTES_PER_STEP)?;
    Ok(text.into())
}

pub(super) fn from_yaml(call: &mut Call<'_>, args: &Args<'_>) -> Result<Value, Failure> {
    let bytes = args.bytes(0);
    call.step(bytes.len() / BYTES_PER_STEP)?;
    if possible_values(bytes) > MAX_VALUES {
        return Err(format!("yaml: the text has more than {MAX_VALUES} values").into());
    }
    let text = str::from_utf8(bytes).map_err(|_| "yaml: the text is not UTF-8")?;
    let value = value(v3::parse(text).map_err(|error| format!("yaml: line {}: {}", error.line, error.message))?);
    let size = call.measure(&value)?;
    call.allocate(size)?;
    Ok(value)
}

fn node(call: &mut Call<'_>, value: &Value) -> Result<Node, Failure> {
    Ok(match value {
        Value::Nil => Node::Null,
        Value::Bool(flag) => Node::Bool(*flag),
        Value::Int(number) | Value::Int64(number) => Node::Int((*number).into()),
        Value::Uint8(number) => Node::Int((*number).into()),
        Value::Uint64(number) => Node::Int((*number).into()),
        Value::Float(number) => Node::Float(*number),
        Value::Complex(..) => return Err("cannot marshal type: complex128".into()),
        Value::String(bytes) => Node::Text(bytes.to_vec()),
        Value::Bytes(bytes) => {
            call.allocate(bytes.len().saturating_mul(size_of::<Node>()))?;
            Node::List(bytes.iter().map(|byte| Node::Int((*byte).into())).collect())
        }
        Value::List(items) => Node::List(items.iter().map(|item| node(call, item)).collect::<Result<_, _>>()?),
        Value::Map(map) => {
            let entry = |(key, item): (&_, _)| Ok((Node::Text(<[u8]>::to_vec(key)), node(call, item)?));
            Node::Map(
                map.entries().iter().map(|(key, item)| (&**key, item)).map(entry).collect::<Result<_, Failure>>()?,
            )
        }
        Value::Opaque(opaque) => match value.downcast::<condition::Time>() {
            Some(time) => format!("{}Z", time.civil()).as_str().into(),
            None => opaque_node(call, &**opaque)?,
        },
    })
}

fn opaque_node(call: &mut Call<'_>, opaque: &dyn Opaque) -> Result<Node, Failure> {
    if let Some(entries) = opaque.entries() {
        let entries = entries.iter().map(|(key, item)| Ok((node(call, key)?, node(call, item)?)));
        return Ok(Node::Map(entries.collect::<Result<_, Failure>>()?));
    }
    match (opaque.type_name(), opaque.json()) {
        ("time.Duration", _) => Ok(opaque.string().unwrap_or_default().as_str().into()),
        ("time.Time", Json::Value(Value::String(text))) => v3::parse(&text.text()).map_err(Failure::new),
        // A named basic type, or one that writes itself as text.
        (_, Json::Value(value)) => node(call, &value),
        _ => {
            let exported = opaque.fields().into_iter().filter(|(name, _)| name.starts_with(char::is_uppercase));
            let fields = exported.map(|(name, field)| Ok((name.to_lowercase().as_str().into(), node(call, &field)?)));
            Ok(Node::Struct(fields.collect::<Result<_, Failure>>()?))
        }
    }
}

fn value(node: Node) -> Value {
    match node {
        Node::Null => Value::Nil,
        Node::Bool(flag) => flag.into(),
        Node::Int(number) => i64::try_from(number).map_or(Value::Uint64(number as u64), Value::Int),
        Node::Float(number) => number.into(),
        Node::Text(bytes) => bytes.into(),
        Node::Time(local, offset) => sprig::time(local, offset),
        Node::List(items) => List::any(items.into_iter().map(value)).into(),
        Node::Map(entries) | Node::Struct(entries) => {
            let mut entries: Vec<_> = entries.into_iter().map(|(key, item)| (value(key), value(item))).collect();
            if entries.iter().all(|(key, _)| key.as_str().is_some()) {
                return Map::any(entries.into_iter().filter_map(|(key, item)| Some((key.as_str()?.clone(), item))))
                    .into();
            }
            entries.sort_by(|a, b| compare_keys(&a.0, &b.0));
            Value::opaque(AnyKeys(entries))
        }
    }
}

/// The order of `range`. Go orders keys of different types by where the types are in memory, which varies by build.
fn compare_keys(a: &Value, b: &Value) -> Ordering {
    match (a, b) {
        (Value::Int(a), Value::Int(b)) => a.cmp(b),
        (Value::Uint64(a), Value::Uint64(b)) => a.cmp(b),
        (Value::Float(a), Value::Float(b)) => a.total_cmp(b),
        (Value::Bool(a), Value::Bool(b)) => a.cmp(b),
        (Value::String(a), Value::String(b)) => a.cmp(b),
        _ => (!a.is_nil(), b.type_name()).cmp(&(!b.is_nil(), a.type_name())),
    }
}

/// A map with a key that is not a string.
#[derive(Debug)]
struct AnyKeys(Vec<(Value, Value)>);

impl Opaque for AnyKeys {
    fn type_name(&self) -> &'static str {
        "map[interface {}]interface {}"
    }

    fn entries(&self) -> Option<&[(Value, Value)]> {
        Some(&self.0)
    }
}
