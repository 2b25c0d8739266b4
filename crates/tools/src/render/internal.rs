//! `internal render`: the protobuf exchange through which Crossplane's own CLI has a binary render for it.
//!
//! The CLI starts the functions and gives their addresses, so no built-in is used. Each `Bytes` is a
//! `google.protobuf.Struct`.

use std::{sync::Arc, time::Duration};

use flatplane_function::{Match, ResourceSelector};
use flatplane_object::{Kind, Map, Object, object};
use flatplane_remote::json;
use prost::{Message, bytes::Bytes};

use super::{
    Notes,
    functions::Functions,
    scene::{Rendered, Scene},
};
use crate::Error;

/// The answer to a request.
pub struct Answer {
    /// An encoded `RenderResponse`.
    pub response: Vec<u8>,
    /// A function's fatal result. The response then holds what came before it.
    pub fatal: Option<String>,
}

/// A `RenderRequest`. Fields 3 to 5 ask for the kinds of operation.
#[derive(Message)]
struct Request {
    #[prost(message, tag = "2")]
    composite: Option<Input>,
}

#[derive(Message)]
struct Input {
    #[prost(bytes = "bytes", tag = "1")]
    composite: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    composition: Bytes,
    #[prost(message, repeated, tag = "3")]
    functions: Vec<FunctionAddress>,
    #[prost(bytes = "bytes", repeated, tag = "4")]
    observed: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "5")]
    required: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "6")]
    credentials: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "7")]
    schemas: Vec<Bytes>,
    #[prost(bytes = "bytes", optional, tag = "8")]
    xrd: Option<Bytes>,
}

#[derive(Message)]
struct FunctionAddress {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    address: String,
}

/// A `RenderResponse`.
#[derive(Message)]
struct Response {
    #[prost(message, tag = "1")]
    meta: Option<()>,
    #[prost(message, tag = "2")]
    composite: Option<Output>,
}

#[derive(Message)]
struct Output {
    #[prost(bytes = "bytes", tag = "1")]
    composite: Bytes,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    children: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "3")]
    deleted: Vec<Bytes>,
    #[prost(message, repeated, tag = "4")]
    events: Vec<Event>,
    #[prost(bytes = "bytes", repeated, tag = "5")]
    required_resources: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "6")]
    required_schemas: Vec<Bytes>,
}

#[derive(Message)]
struct Event {
    #[prost(string, tag = "1")]
    r#type: String,
    #[prost(string, tag = "2")]
    reason: String,
    #[prost(string, tag = "3")]
    message: String,
}

/// Answers one encoded `RenderRequest`.
pub async fn answer(request: &[u8], timeout: Duration, notes: Notes<'_>) -> Result<Answer, Error> {
    let request = Request::decode(request).map_err(|error| format!("the input is not a RenderRequest: {error}"))?;
    let input = request
        .composite
        .ok_or_else(|| "the request has no composite; this version of Flatplane renders no operations".to_owned())?;
    let scene = scene(&input, notes)?;
    let addresses = input.functions.into_iter().map(|function| (function.name, function.address));
    let mut rendered = scene.render(&Functions::from_addresses(addresses, timeout, notes)).await;
    let fatal = match rendered.failure.take() {
        Some(failure) if !failure.fatal => return Err(Error(failure.message)),
        failure => failure.map(|failure| failure.message),
    };
    Ok(Answer { response: Response { meta: Some(()), composite: Some(output(&rendered)) }.encode_to_vec(), fatal })
}

fn scene(input: &Input, notes: Notes<'_>) -> Result<Scene, Error> {
    let decode = |what: &str, bytes: &Bytes| {
        json::decode(bytes).map(Object::from).map_err(|error| Error(format!("{what} {error}")))
    };
    let (composite, composition) =
        (decode("the composite", &input.composite)?, decode("the Composition", &input.composition)?);
    let mut scene = Scene::new(composite, &composition).map_err(|error| format!("the Composition: {error}"))?;
    if let Some(xrd) = &input.xrd {
        scene.define(&decode("the XRD", xrd)?).map_err(|error| format!("the XRD: {error}"))?;
    }
    for bytes in &input.observed {
        let object = decode("an observed resource", bytes)?;
        let id = object.id();
        scene
            .observe(object)
            .into_iter()
            .for_each(|(_, oddity)| notes(format!("warning: observed resource {id}: {oddity}")));
    }
    for bytes in &input.required {
        scene.others.push(Arc::new(decode("a required resource", bytes)?));
    }
    for bytes in &input.credentials {
        scene.add_credentials(decode("a credential", bytes)?);
    }
    scene.schemas = input.schemas.iter().map(|bytes| decode("a schema", bytes)).collect::<Result<_, _>>()?;
    Ok(scene)
}

fn output(rendered: &Rendered) -> Output {
    let encode = |object: &Object| json::encode(object.as_value().as_object().unwrap_or(&Map::new()));
    let events = rendered.events.iter().map(|event| Event {
        r#type: event.r#type().to_owned(),
        reason: event.reason.clone(),
        message: event.message.clone(),
    });
    let selectors =
        rendered.required.iter().flat_map(|asked| asked.extra_resources.values().chain(asked.resources.values()));
    let kinds = rendered.required.iter().flat_map(|asked| asked.schemas.values());
    Output {
        composite: encode(&rendered.composite),
        children: rendered.children.iter().map(|child| encode(&child.desired)).collect(),
        deleted: rendered.deleted.iter().map(|object| encode(object)).collect(),
        events: events.collect(),
        required_resources: selectors.map(|asked| encode(&selector(asked))).collect(),
        required_schemas: kinds.map(|kind| encode(&type_of(kind))).collect(),
    }
}

fn type_of(kind: &Kind) -> Object {
    object! {"apiVersion": kind.api_version(), "kind": kind.name()}
}

/// A selector in protobuf's JSON form.
fn selector(asked: &ResourceSelector) -> Object {
    let mut selector = type_of(&asked.kind);
    selector.set_or_remove(&["namespace"], asked.namespace.as_deref());
    match &asked.matching {
        Match::Name(name) => selector.set(&["matchName"], name.as_str()),
        Match::Labels(labels) => {
            labels.iter().for_each(|(key, value)| selector.set(&["matchLabels", "labels", key], value.as_str()))
        }
    }
    selector
}
