//! Requests and responses in the protocol's JSON form, which is how the cases are written.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_builtins::{Builtin, Options};
use flatplane_function::{Ready, Request, Resource, Response, SecretData, State};
use flatplane_object::{Map, Object};
use futures::FutureExt;
use serde_json::{Value, json};

pub(crate) fn answer(builtin: Builtin, options: &Options, request: &Request) -> Response {
    builtin.function(builtin.releases().1, options).run(request).now_or_never().unwrap().unwrap()
}

pub(crate) fn run(builtin: Builtin, options: &Options, request: &Value) -> Value {
    let response = answer(builtin, options, &read_request(request));
    let results = response.results.iter().map(|result| {
        json!({"severity": format!("SEVERITY_{:?}", result.severity).to_uppercase(), "message": result.message})
    });
    let children = response.desired.resources.iter().map(|(key, child)| (key.to_string(), write_resource(child)));
    without_defaults(json!({
        "ttl": response.ttl.map(|ttl| format!("{}s", ttl.as_secs_f64())),
        "desired": without_defaults(json!({
            "composite": response.desired.composite.as_ref().map(write_resource),
            "resources": children.collect::<Map>(),
        })),
        "results": results.collect::<Vec<_>>(),
        "context": response.context,
    }))
}

pub(crate) fn read_request(request: &Value) -> Request {
    Request {
        observed: Arc::new(read_state(&request["observed"])),
        desired: read_state(&request["desired"]),
        input: Object::from_value(request["input"].clone()).map(Arc::new),
        context: request["context"].as_object().cloned(),
        ..Request::default()
    }
}

fn read_state(state: &Value) -> State {
    State {
        composite: state.get("composite").map(read_resource),
        resources: entries(&state["resources"])
            .map(|(key, child)| (key.as_str().into(), read_resource(child)))
            .collect(),
    }
}

fn read_resource(resource: &Value) -> Resource {
    let details = entries(&resource["connectionDetails"])
        .map(|(key, value)| (key.clone(), BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap()));
    Resource {
        object: Arc::new(Object::from_value(resource["resource"].clone()).unwrap()),
        connection_details: SecretData(details.collect()),
        ready: match resource["ready"].as_str() {
            Some("READY_TRUE") => Ready::True,
            Some("READY_FALSE") => Ready::False,
            _ => Ready::Unspecified,
        },
    }
}

fn write_resource(resource: &Resource) -> Value {
    let details =
        resource.connection_details.0.iter().map(|(key, value)| (key.clone(), BASE64_STANDARD.encode(value).into()));
    let ready = (resource.ready != Ready::Unspecified).then(|| format!("READY_{:?}", resource.ready).to_uppercase());
    without_defaults(
        json!({"resource": resource.object, "connectionDetails": details.collect::<Map>(), "ready": ready}),
    )
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn without_defaults(mut message: Value) -> Value {
    message.as_object_mut().unwrap().retain(|_, value| ![Value::Null, json!([]), json!({})].contains(value));
    message
}

/// A request in which the composite has `value` at `v`, and the child `db` has one patch.
pub(crate) fn one_patch(value: &Value, patch: &Value) -> Value {
    json!({
        "observed": {"composite": {"resource": {"apiVersion": "v1", "kind": "X", "v": value}}},
        "input": {"resources": [{"name": "db", "base": {"kind": "K"}, "patches": [patch]}]},
    })
}

/// A request in which the child `db` is observed as `object`, with a CEL check for its kind in the core group.
pub(crate) fn one_child(object: &Value, cel: Option<&str>) -> Value {
    let checks = cel.map(|cel| json!({format!("_v1_{}", object["kind"].as_str().unwrap()): cel}));
    json!({
        "observed": {"resources": {"db": {"resource": object}}},
        "desired": {"resources": {"db": {"resource": {"kind": "K"}}}},
        "input": {"celHealthCheckCustomization": checks},
    })
}
