//! The request as a template sees it: protobuf's JSON form of it, read back by Kubernetes' decoder.
//!
//! So names are in camel case, an empty map or default value is absent, bytes are base64, and whole numbers are `int64`.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_function::{Found, Ready, Request, Resource, SecretData, State};
use flatplane_gotemplate::{List, Map, Value};
use flatplane_object::Object;
use serde_json::Number;
use sha2::{Digest, Sha256};

use super::release::Release;
use crate::sdk::numbers;

const CAPABILITIES: [&str; 5] = [
    "CAPABILITY_CAPABILITIES",
    "CAPABILITY_REQUIRED_RESOURCES",
    "CAPABILITY_CREDENTIALS",
    "CAPABILITY_CONDITIONS",
    "CAPABILITY_REQUIRED_SCHEMAS",
];

pub(super) fn of(request: &Request, release: Release, template: &str) -> Value {
    let required = found(&request.required_resources).filter(|_| release.sees("requiredResources"));
    let capabilities = || List::any(CAPABILITIES.map(Value::from)).into();
    let meta = [("tag", tag(request, template)), ("capabilities", release.sees("capabilities").then(capabilities))];
    let credential = |data| message([("credentialData", Some(message([("data", secrets(data))])))]);
    let schema = |schema: &Option<_>| message([("openapiV3", schema.as_deref().map(object))]);
    let fields = [
        ("meta", Some(message(meta))),
        ("observed", Some(state(&request.observed))),
        ("desired", Some(state(&request.desired))),
        ("input", request.input.as_deref().map(object)),
        (
            "context",
            request
                .context
                .as_ref()
                .map(|context| Map::any(context.iter().map(|(key, value)| (key.as_str(), json(value)))).into()),
        ),
        ("credentials", map(&request.credentials, credential)),
        ("extraResources", found(&request.extra_resources).or_else(|| required.clone())),
        ("requiredResources", required),
        ("requiredSchemas", map(&request.required_schemas, schema)),
    ];
    message(fields.into_iter().filter(|(name, _)| release.sees(name)))
}

/// A JSON value as it is after a trip through protobuf.
pub(super) fn json(value: &serde_json::Value) -> Value {
    Value::from_json_with(value, &|number: &Number| {
        let number = numbers::received(number);
        number.as_i64().map_or_else(|| Value::Float(number.as_f64().unwrap_or_default()), Value::Int64)
    })
}

/// The tag is an opaque hash of the request. Hashing costs more than all the rest, so it is done only for a template
/// that names it.
fn tag(request: &Request, template: &str) -> Option<Value> {
    if let Some(tag) = request.tag.get() {
        return Some(tag.as_str().into());
    }
    [".meta.tag", "\"tag\""]
        .into_iter()
        .find(|name| memchr::memmem::find(template.as_bytes(), name.as_bytes()).is_some())?;
    let mut hash = Sha256::new();
    for state in [&*request.observed, &request.desired] {
        for resource in state.composite.iter().chain(state.resources.values()) {
            hash.update(resource.object.as_value().to_string());
        }
    }
    hash.update(serde_json::to_vec(&(&request.input, &request.context)).ok()?);
    Some(hex::encode(hash.finalize()).into())
}

fn state(state: &State) -> Value {
    let resources = state.resources.iter().map(|(key, child)| (key.as_str(), resource(child)));
    let resources = (!state.resources.is_empty()).then(|| Map::any(resources).into());
    message([("composite", state.composite.as_ref().map(resource)), ("resources", resources)])
}

fn resource(resource: &Resource) -> Value {
    let ready = match resource.ready {
        Ready::Unspecified => None,
        Ready::True => Some("READY_TRUE".into()),
        Ready::False => Some("READY_FALSE".into()),
    };
    let details = secrets(&resource.connection_details);
    message([("resource", Some(object(&resource.object))), ("connectionDetails", details), ("ready", ready)])
}

fn found(found: &Found) -> Option<Value> {
    map(found, |objects| {
        let items = objects.iter().map(|item| message([("resource", Some(object(item)))]));
        message([("items", (!objects.is_empty()).then(|| List::any(items).into()))])
    })
}

fn secrets(data: &SecretData) -> Option<Value> {
    map(&data.0, |bytes| BASE64_STANDARD.encode(bytes).into())
}

fn object(object: &Object) -> Value {
    json(object.as_value())
}

/// A protobuf map, which is absent if it is empty.
fn map<'a, T>(entries: &'a BTreeMap<String, T>, value: impl Fn(&'a T) -> Value) -> Option<Value> {
    (!entries.is_empty()).then(|| Map::any(entries.iter().map(|(key, entry)| (key.as_str(), value(entry)))).into())
}

/// A protobuf message with those fields that are present.
fn message(fields: impl IntoIterator<Item = (&'static str, Option<Value>)>) -> Value {
    Map::any(fields.into_iter().filter_map(|(name, value)| Some((name, value?)))).into()
}
