//! A request, as it is sent.

use std::collections::BTreeMap;

use flatplane_function::{Found, Ready, Request, Resource, SecretData, State};
use flatplane_object::Object;
use prost::{Message, bytes::Bytes};
use sha2::{Digest, Sha256};

use crate::{
    json,
    wire::{self, request_meta::Capability},
};

const CAPABILITIES: [Capability; 5] = [
    Capability::Capabilities,
    Capability::RequiredResources,
    Capability::Credentials,
    Capability::Conditions,
    Capability::RequiredSchemas,
];

/// The message for `request`, which gets its tag here if it has none.
pub(crate) fn request(request: &Request) -> wire::Request {
    let credentials =
        |data| wire::Credentials { credential_data: Some(wire::credentials::Data { data: secrets(data) }) };
    let mut message = wire::Request {
        meta: None,
        observed: Some(state(&request.observed)),
        desired: Some(state(&request.desired)),
        input: request.input.as_deref().map(object),
        context: request.context.as_ref().map(json::encode),
        extra_resources: found(&request.extra_resources),
        credentials: map_values(&request.credentials, credentials),
        required_resources: found(&request.required_resources),
        required_schemas: map_values(&request.required_schemas, |schema| wire::Schema {
            openapi_v3: schema.as_deref().map(object),
        }),
    };
    let tag = request.tag.get_or_init(|| hex::encode(Sha256::digest(message.encode_to_vec())));
    message.meta = Some(wire::RequestMeta { tag: tag.clone(), capabilities: CAPABILITIES.map(Into::into).into() });
    message
}

fn state(state: &State) -> wire::State {
    wire::State { composite: state.composite.as_ref().map(resource), resources: map_values(&state.resources, resource) }
}

fn resource(resource: &Resource) -> wire::Resource {
    let ready = match resource.ready {
        Ready::Unspecified => wire::resource::Ready::Unspecified,
        Ready::True => wire::resource::Ready::True,
        Ready::False => wire::resource::Ready::False,
    };
    wire::Resource {
        resource: Some(object(&resource.object)),
        connection_details: secrets(&resource.connection_details),
        ready: ready.into(),
    }
}

fn found(found: &Found) -> BTreeMap<String, wire::Resources> {
    map_values(found, |objects| wire::Resources {
        items: objects.iter().map(|it| wire::Resource { resource: Some(object(it)), ..Default::default() }).collect(),
    })
}

fn object(object: &Object) -> Bytes {
    object.as_value().as_object().map(json::encode).unwrap_or_default()
}

fn secrets(data: &SecretData) -> BTreeMap<String, Bytes> {
    map_values(&data.0, |value| Bytes::copy_from_slice(value))
}

fn map_values<'a, K: ToString, V, W>(map: &'a BTreeMap<K, V>, convert: impl Fn(&'a V) -> W) -> BTreeMap<String, W> {
    map.iter().map(|(key, value)| (key.to_string(), convert(value))).collect()
}
