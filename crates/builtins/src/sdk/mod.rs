//! What the wire and function-sdk-go do to a request on its way in, and to the answer on its way out.

pub(crate) mod budget;
pub(crate) mod input;
pub(crate) mod numbers;
pub(crate) mod rendered;
pub(crate) mod secrets;
pub(crate) mod status;

use std::sync::Arc;

use flatplane_function::{Request, Response, SecretData, Severity};
use flatplane_object::Object;
use serde_json::Value;

/// As [`pass_through`], for a function that writes the desired children. The SDK has no place for their connection
/// details.
pub(crate) fn respond(request: &Request, function: impl FnOnce(&mut Response) -> Result<(), String>) -> Response {
    pass_through(request, |response| {
        function(response)?;
        response.desired.resources.values_mut().for_each(|child| child.connection_details = SecretData::default());
        Ok(())
    })
}

/// Answers `request` with what `function` makes of it. If that fails, the desired state and context pass through as
/// they came, and the error is the last result.
pub(crate) fn pass_through(request: &Request, function: impl FnOnce(&mut Response) -> Result<(), String>) -> Response {
    let mut response = Response::to(request);
    if let Err(message) = function(&mut response) {
        let Response { ttl, results, conditions, sources, .. } = response;
        response = Response { ttl, results, conditions, sources, ..Response::to(request) };
        response.report(Severity::Fatal, message);
    }
    for resource in response.desired.composite.iter_mut().chain(response.desired.resources.values_mut()) {
        if !numbers::are_as_received(resource.object.as_value()) {
            Arc::make_mut(&mut resource.object).fields_mut().values_mut().for_each(numbers::to_received);
        }
    }
    response.context.iter_mut().flat_map(|context| context.values_mut()).for_each(numbers::to_received);
    response
}

/// An object's group, version and kind as apimachinery reads them: all empty if its `apiVersion` is malformed.
pub(crate) fn group_version_kind(object: &Object) -> (&str, &str, &str) {
    let api_version = object.text(&["apiVersion"]).unwrap_or_default();
    match api_version.split_once('/').unwrap_or(("", api_version)) {
        (_, version) if version.contains('/') => ("", "", ""),
        (group, version) => (group, version, object.text(&["kind"]).unwrap_or_default()),
    }
}

/// Whether no message may quote its values.
pub(crate) fn is_secret(object: &Object) -> bool {
    matches!(group_version_kind(object), ("", _, "Secret"))
}

/// The text of a field that Go reads into a `string`: empty if it is missing or null, and none if it has another type.
pub(crate) fn string_field<'a>(parent: &'a Value, name: &str) -> Option<&'a str> {
    match parent {
        Value::Null => Some(""),
        parent => parent.as_object()?.get(name).filter(|value| !value.is_null()).map_or(Some(""), Value::as_str),
    }
}
