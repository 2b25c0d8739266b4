//! Calls and answers as bytes, for those who carry them by other means than gRPC.

use std::{collections::BTreeMap, sync::Arc};

use flatplane_function::{Found, Request, Response, SecretData};
use flatplane_object::Object;
use prost::{Message, bytes::Bytes};

use crate::{decode, encode, json, wire};

/// Why [`Client::relay`](crate::Client::relay) has no answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unanswered {
    /// The function is not there, or went away. It may be back soon.
    Away(String),
    /// It failed the call, or its answer is unusable.
    Failed(String),
}

/// The RunFunctionRequest for `request`, which gets its tag here if it has none.
pub fn encode_request(request: &Request) -> Vec<u8> {
    encode::request(request).encode_to_vec()
}

/// The reverse of [`encode_request`].
pub fn decode_request(bytes: &[u8]) -> Result<Request, String> {
    let message = wire::Request::decode(bytes).map_err(|error| error.to_string())?;
    let state = |state: Option<_>| decode::state(state.unwrap_or_default()).map_err(|error| error.to_string());
    let credentials = message.credentials.into_iter().map(|(name, credentials)| {
        let values = credentials.credential_data.unwrap_or_default().data.into_iter();
        (name, SecretData(values.map(|(key, value)| (key, value.to_vec())).collect()))
    });
    let schemas =
        message.required_schemas.into_iter().map(|(name, it)| Ok((name, it.openapi_v3.map(object).transpose()?)));
    Ok(Request {
        tag: message.meta.unwrap_or_default().tag.into(),
        observed: Arc::new(state(message.observed)?),
        desired: state(message.desired)?,
        input: message.input.map(object).transpose()?,
        context: message.context.as_deref().map(json::decode).transpose().map_err(|error| error.to_string())?,
        credentials: credentials.collect(),
        required_resources: found(message.required_resources)?,
        extra_resources: found(message.extra_resources)?,
        required_schemas: schemas.collect::<Result<_, String>>()?,
    })
}

/// Reads the RunFunctionResponse to `request`.
pub fn decode_response(bytes: &[u8], request: &Request) -> Result<Response, String> {
    decode::answer(Bytes::copy_from_slice(bytes), !request.observed.resources.is_empty())
}

fn found(found: BTreeMap<String, wire::Resources>) -> Result<Found, String> {
    let objects = |all: wire::Resources| all.items.into_iter().map(|item| object(item.resource.unwrap_or_default()));
    found.into_iter().map(|(name, all)| Ok((name, objects(all).collect::<Result<_, _>>()?))).collect()
}

fn object(bytes: Bytes) -> Result<Arc<Object>, String> {
    json::decode(&bytes).map(|fields| Arc::new(fields.into())).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use flatplane_function::{Ready, Resource, State};
    use flatplane_object::object;

    use super::*;

    #[test]
    fn no_bytes_are_not_taken_for_a_wish_to_delete_every_child() {
        let mut request = Request::default();
        assert!(decode_response(&[], &request).is_ok());
        Arc::make_mut(&mut request.observed).resources.insert("a".into(), Resource::default());
        assert!(decode_response(&[], &request).unwrap_err().contains("it is empty"));
    }

    #[test]
    fn a_request_that_is_decoded_encodes_to_the_same_bytes() {
        let thing = Arc::new(object! {"a": [1, 2.5, null, {"b": "c"}]});
        let data = SecretData([("key".to_owned(), vec![0, 255])].into());
        let resource = Resource { object: thing.clone(), connection_details: data.clone(), ready: Ready::False };
        let state = State { composite: Some(resource.clone()), resources: [("k".into(), resource)].into() };
        let full = Request {
            observed: Arc::new(state.clone()),
            desired: state,
            input: Some(thing.clone()),
            context: thing.as_value().as_object().cloned(),
            credentials: [("c".to_owned(), data)].into(),
            required_resources: [("r".to_owned(), vec![thing.clone()]), ("none".to_owned(), vec![])].into(),
            extra_resources: [("e".to_owned(), vec![thing.clone()])].into(),
            required_schemas: [("s".to_owned(), Some(thing)), ("none".to_owned(), None)].into(),
            ..Request::default()
        };
        for bytes in [encode_request(&full), encode_request(&Request::default())] {
            assert_eq!(encode_request(&decode_request(&bytes).unwrap()), bytes);
        }
        assert!(decode_request(b"\xff").is_err());
    }
}
