//! Requests and responses in the protocol's JSON form, which is how the cases are written.

use std::sync::{Arc, LazyLock};

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_builtins::{Builtin, Options, Version};
use flatplane_function::{
    Finding, Found, Match, Ready, Request, Requirements, Resource, ResourceSelector, Response, SecretData, State,
    Target, TargetedCondition,
};
use flatplane_object::{Map, Object};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

/// The newest release's answer.
pub(crate) fn answer(builtin: Builtin, options: &Options, request: &Request) -> Response {
    answer_as(builtin, builtin.releases().1, options, request)
}

fn answer_as(builtin: Builtin, release: Version, options: &Options, request: &Request) -> Response {
    // One for all tests, since KCL's workers outlive a call.
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    RUNTIME.block_on(builtin.function(release, options).run(request)).unwrap()
}

/// The newest release's answer, in JSON.
pub(crate) fn run(builtin: Builtin, options: &Options, request: &Value) -> Value {
    run_as(builtin, builtin.releases().1, options, request)
}

/// One release's answer, in JSON. `meta.ttl` is written as `ttl`. Empty fields and the default target are left out.
pub(crate) fn run_as(builtin: Builtin, release: Version, options: &Options, request: &Value) -> Value {
    let response = answer_as(builtin, release, options, &read_request(request));
    let children = response.desired.resources.iter().map(|(key, child)| (key.to_string(), write_resource(child)));
    without_defaults(json!({
        "ttl": response.ttl.map(|ttl| format!("{}s", ttl.as_secs_f64())),
        "desired": without_defaults(json!({
            "composite": response.desired.composite.as_ref().map(write_resource),
            "resources": children.collect::<Map>(),
        })),
        "results": response.results.iter().map(write_result).collect::<Value>(),
        "context": response.context,
        "requirements": response.requirements.as_ref().map(write_requirements),
        "conditions": response.conditions.iter().map(write_condition).collect::<Value>(),
    }))
}

pub(crate) fn read_request(request: &Value) -> Request {
    Request {
        observed: Arc::new(read_state(&request["observed"])),
        desired: read_state(&request["desired"]),
        input: Object::from_value(request["input"].clone()).map(Arc::new),
        context: request["context"].as_object().cloned(),
        credentials: entries(&request["credentials"])
            .map(|(name, credential)| (name.clone(), read_secret(&credential["credentialData"]["data"])))
            .collect(),
        required_resources: read_found(&request["requiredResources"]),
        extra_resources: read_found(&request["extraResources"]),
        required_schemas: entries(&request["requiredSchemas"])
            .map(|(name, schema)| (name.clone(), Object::from_value(schema["openapiV3"].clone()).map(Arc::new)))
            .collect(),
        ..Request::default()
    }
}

fn read_found(found: &Value) -> Found {
    let objects =
        |items: &Value| items.as_array().into_iter().flatten().map(|item| read_resource(item).object).collect();
    entries(found).map(|(name, resources)| (name.clone(), objects(&resources["items"]))).collect()
}

fn read_secret(data: &Value) -> SecretData {
    let decode = |value: &Value| BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap();
    SecretData(entries(data).map(|(key, value)| (key.clone(), decode(value))).collect())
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
    Resource {
        object: Arc::new(Object::from_value(resource["resource"].clone()).unwrap()),
        connection_details: read_secret(&resource["connectionDetails"]),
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

fn write_result(result: &Finding) -> Value {
    without_defaults(json!({
        "severity": format!("SEVERITY_{:?}", result.severity).to_uppercase(),
        "message": result.message,
        "reason": result.reason,
        "target": write_target(result.target),
    }))
}

fn write_condition(TargetedCondition { condition, target }: &TargetedCondition) -> Value {
    without_defaults(json!({
        "type": condition.r#type,
        "status": format!("STATUS_CONDITION_{:?}", condition.status).to_uppercase(),
        "reason": Some(&condition.reason).filter(|reason| !reason.is_empty()),
        "message": Some(&condition.message).filter(|message| !message.is_empty()),
        "target": write_target(*target),
    }))
}

fn write_target(target: Target) -> Option<&'static str> {
    (target == Target::CompositeAndClaim).then_some("TARGET_COMPOSITE_AND_CLAIM")
}

fn write_requirements(requirements: &Requirements) -> Value {
    let write = |(name, selector): (&String, _)| (name.clone(), write_selector(selector));
    let schemas = requirements.schemas.iter();
    let schemas =
        schemas.map(|(name, kind)| (name.clone(), json!({"apiVersion": kind.api_version(), "kind": kind.name()})));
    without_defaults(json!({
        "resources": requirements.resources.iter().map(write).collect::<Map>(),
        "extraResources": requirements.extra_resources.iter().map(write).collect::<Map>(),
        "schemas": schemas.collect::<Map>(),
    }))
}

fn write_selector(ResourceSelector { kind, namespace, matching }: &ResourceSelector) -> Value {
    let mut selector =
        without_defaults(json!({"apiVersion": kind.api_version(), "kind": kind.name(), "namespace": namespace}));
    match matching {
        Match::Name(name) => selector["matchName"] = json!(name),
        Match::Labels(labels) => selector["matchLabels"] = without_defaults(json!({"labels": labels})),
    }
    selector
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
