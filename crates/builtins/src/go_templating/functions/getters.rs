//! The functions that fetch a part of the request. Each returns a copy, or nil if anything is amiss.

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_gotemplate::{Args, Call, Failure, Map, Type, Value};
use flatplane_object::fieldpath::{Path, Segment};

use super::State;
use crate::go_templating::EXTRA_RESOURCES;

/// The names that protobuf's JSON form allows at the top of a request.
const REQUEST_FIELDS: [&str; 12] = [
    "meta",
    "observed",
    "desired",
    "input",
    "context",
    "credentials",
    "extraResources",
    "extra_resources",
    "requiredResources",
    "required_resources",
    "requiredSchemas",
    "required_schemas",
];

pub(super) fn composite(call: &mut Call<'_>, args: &Args<'_>) -> Result<Value, Failure> {
    first_of(call, args, Type::MAP, &["observed.composite.resource"])
}

pub(super) fn composed(call: &mut Call<'_>, args: &Args<'_>) -> Result<Value, Failure> {
    let (state, key) = (call.state::<State>()?, args.text(1));
    let bracketed = format!("observed.resources[{key}]resource");
    if state.release.dotted_keys {
        return first_of(call, args, Type::MAP, &[&bracketed]);
    }
    if key.contains('.') && find(args.get(0), &bracketed).is_some() {
        state.warn("getComposedResource finds nothing under a name that has a dot in it; v0.9.0 and later do");
    }
    first_of(call, args, Type::MAP, &[&format!("observed.resources.{key}.resource")])
}

pub(super) fn connection_details(call: &mut Call<'_>, args: &Args<'_>) -> Result<Value, Failure> {
    first_of(call, args, Type::MAP, &[&format!("observed.resources[{}]connectionDetails", args.text(1))])
}

pub(super) fn extra_resources(call: &mut Call<'_>, args: &Args<'_>) -> Result<Value, Failure> {
    let [required, extra] =
        ["requiredResources", "extraResources"].map(|field| format!("{field}[{}].items", args.text(1)));
    first_of(call, args, Type::LIST, &[&required, &extra])
}

pub(super) fn extra_resources_from_context(call: &mut Call<'_>, args: &Args<'_>) -> Result<Value, Failure> {
    first_of(call, args, Type::LIST, &[&format!("context[{EXTRA_RESOURCES}][{}].items", args.text(1))])
}

/// Upstream turns its argument back into a request first, which fails if the template has added a key to it.
pub(super) fn credential_data(call: &mut Call<'_>, args: &Args<'_>) -> Result<Value, Failure> {
    let request = args.map(0);
    let is_request = request.entries().keys().all(|key| REQUEST_FIELDS.contains(&&*key.text()));
    let path: [&[u8]; 4] = [b"credentials", args.bytes(1), b"credentialData", b"data"];
    let data = path.into_iter().try_fold(request, |map, key| map.get(key)?.as_map().cloned());
    let Some(data) = data.filter(|data| is_request && !data.is_empty()) else {
        return Ok(Map::nil(Type::Bytes).into());
    };
    let size = call.measure(&data.clone().into())?;
    call.allocate(size)?;
    let decode = |value: &Value| BASE64_STANDARD.decode(value.as_str()?).ok().map(|bytes| Value::Bytes(bytes.into()));
    let entries: Option<Vec<_>> =
        data.entries().iter().map(|(key, value)| Some((key.clone(), decode(value)?))).collect();
    Ok(entries.map_or_else(|| Map::nil(Type::Bytes), |entries| Map::new(Type::Bytes, entries)).into())
}

/// A copy of the first value of type `wanted` at one of these paths of the first argument. The copy is made through
/// JSON, so its whole numbers are `int64`.
fn first_of(call: &mut Call<'_>, args: &Args<'_>, wanted: Type, paths: &[&str]) -> Result<Value, Failure> {
    for path in paths {
        match json_at(call, args.get(0), path)?.as_ref().map(Value::from_json) {
            Some(Value::Nil) => break,
            Some(value) if wanted.accepts(&value) => return Ok(value),
            _ => {}
        }
    }
    Ok(wanted.zero())
}

/// The JSON form of what is at `path`, if there is something and it has one.
pub(super) fn json_at(call: &mut Call<'_>, root: &Value, path: &str) -> Result<Option<serde_json::Value>, Failure> {
    match find(root, path).map(|value| call.to_json(&value)).transpose() {
        Err(Failure::Message(_)) => Ok(None),
        other => other,
    }
}

/// A name goes into the path as it is, so one that is a number is an index, and finds nothing in a map.
fn find(root: &Value, path: &str) -> Option<Value> {
    path.parse::<Path>().ok()?.segments().iter().try_fold(root.clone(), |value, segment| match segment {
        Segment::Field(name) => value.as_map().filter(|map| map.element() == Type::Any)?.get(name.as_bytes()),
        Segment::Index(index) => value.as_list().filter(|list| list.element() == Type::Any)?.get(*index).cloned(),
    })
}
