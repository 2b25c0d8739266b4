//! Takes the secret values out of a request, and puts back those that the answer merely passes on.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_function::{Request, Resource, Response, SecretData, State, Tag};
use flatplane_object::{Map, Object};
use flatplane_plan::Redactor;
use serde_json::Value;

use super::{PLACEHOLDER, VALUE_FIELDS, is_secret, secret_data, walk};

/// kubectl keeps a whole copy of a Secret here.
const LAST_APPLIED: &str = "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration";

/// A request without its secret values.
#[derive(Debug)]
pub struct Withheld<'a> {
    original: &'a Request,
    /// What may be sent. It has no tag yet: the original's is a hash of the secrets too.
    pub request: Request,
    /// Whether it differs from the original.
    pub differs: bool,
}

/// Hands out a placeholder of its own for each place. Were they alike, a function that overwrites one secret with
/// another would seem to pass the first on, and that would be put back.
#[derive(Default)]
struct StandIns(usize);

impl StandIns {
    fn take(&mut self) -> String {
        self.0 += 1;
        format!("{PLACEHOLDER}-{}", self.0)
    }

    /// `text` without the hidden values, if it has any.
    fn put_in(&mut self, text: &str, redactor: &Redactor) -> Option<String> {
        (redactor.redact(text) != text).then(|| redactor.replace(text, &self.take()))
    }
}

impl<'a> Withheld<'a> {
    /// Withholds credentials, connection details and the data of Secrets, and also the copies that earlier steps made
    /// of those and of the `known` Secrets' values.
    ///
    /// A copy stays if its value is public anyway, like a host name that is both a connection detail and in a status.
    pub fn new(original: &'a Request, known: &[Arc<Object>]) -> Self {
        let (mut request, mut redactor) = (Request { tag: Tag::new(), ..original.clone() }, Redactor::default());
        let mut stand_ins = StandIns::default();
        known.iter().for_each(|secret| redactor.hide_secret(secret));
        for values in secret_values(&mut request) {
            for value in values.0.values_mut() {
                redactor.hide(value);
                *value = stand_ins.take().into();
            }
        }
        edit_json(&mut request, |fields| blank_secrets(fields, &mut redactor, &mut stand_ins));
        let public = public_text(&request);
        redactor.reveal(|value| public.iter().any(|text| text.contains(value)));
        edit_json(&mut request, |fields| fields.values_mut().for_each(|field| scrub(field, &redactor, &mut stand_ins)));

        let differs = request.observed != original.observed
            || request.desired != original.desired
            || request.context != original.context
            || request.credentials != original.credentials
            || request.required_resources != original.required_resources
            || request.extra_resources != original.extra_resources;
        Self { original, request, differs }
    }

    /// Puts the real values back wherever `response` has what was sent in their place.
    pub fn restore(&self, response: &mut Response) {
        let (sent, real) = (&self.request, self.original);
        if let (Some(answer), Some(sent), Some(real)) = (&mut response.context, &sent.context, &real.context) {
            restore_fields(answer, sent, real);
        }
        let (answer, sent, real) = (&mut response.desired, &sent.desired, &real.desired);
        let own = (answer.composite.as_mut(), sent.composite.as_ref(), real.composite.as_ref());
        let children =
            answer.resources.iter_mut().map(|(key, it)| (Some(it), sent.resources.get(key), real.resources.get(key)));
        for triple in children.chain([own]) {
            if let (Some(answer), Some(sent), Some(real)) = triple {
                restore_resource(answer, sent, real);
            }
        }
    }
}

/// The objects in `request` that are Secrets with data, or have one inside.
pub fn secret_holders(request: &Request) -> impl Iterator<Item = &Arc<Object>> {
    let states = [&*request.observed, &request.desired].into_iter().flat_map(resources);
    let required = request.required_resources.values().chain(request.extra_resources.values()).flatten();
    states.map(|resource| &resource.object).chain(required).filter(|object| !secret_data(object).is_empty())
}

fn resources(state: &State) -> impl Iterator<Item = &Resource> {
    state.composite.iter().chain(state.resources.values())
}

fn resources_mut<'a>(observed: &'a mut Arc<State>, desired: &'a mut State) -> impl Iterator<Item = &'a mut Resource> {
    let states = [Arc::make_mut(observed), desired].into_iter();
    states.flat_map(|state| state.composite.iter_mut().chain(state.resources.values_mut()))
}

fn secret_values(request: &mut Request) -> impl Iterator<Item = &mut SecretData> {
    let resources = resources_mut(&mut request.observed, &mut request.desired);
    resources.map(|resource| &mut resource.connection_details).chain(request.credentials.values_mut())
}

/// The input is left alone: it comes from the Composition.
fn edit_json(request: &mut Request, edit: impl FnMut(&mut Map)) {
    let required = request.required_resources.values_mut().chain(request.extra_resources.values_mut()).flatten();
    let resources = resources_mut(&mut request.observed, &mut request.desired).map(|resource| &mut resource.object);
    let objects = resources.chain(required).map(|object| Arc::make_mut(object).fields_mut());
    objects.chain(&mut request.context).for_each(edit);
}

/// Replaces the data of each Secret at or under `fields`, and tells `redactor` what it was.
fn blank_secrets(fields: &mut Map, redactor: &mut Redactor, stand_ins: &mut StandIns) {
    fn descend(value: &mut Value, redactor: &mut Redactor, stand_ins: &mut StandIns) {
        match value {
            Value::Object(fields) => blank_secrets(fields, redactor, stand_ins),
            Value::Array(items) => items.iter_mut().for_each(|item| descend(item, redactor, stand_ins)),
            _ => {}
        }
    }
    if !is_secret(fields) {
        return fields.values_mut().for_each(|field| descend(field, redactor, stand_ins));
    }
    redactor.hide_secret(&fields.clone().into());
    for field in VALUE_FIELDS {
        let blank = |value: &mut Value| {
            let text = stand_ins.take();
            *value = if field == "data" { BASE64_STANDARD.encode(text) } else { text }.into();
        };
        match fields.get_mut(field) {
            Some(Value::Object(entries)) => entries.values_mut().for_each(blank),
            malformed => malformed.into_iter().filter(|value| !value.is_null()).for_each(blank),
        }
    }
    let mut secret = Value::Object(std::mem::take(fields));
    secret.pointer_mut(LAST_APPLIED).into_iter().for_each(|copy| *copy = PLACEHOLDER.into());
    if let Value::Object(blanked) = secret {
        *fields = blanked;
    }
}

/// What the composite's author, the Composition and the providers have said in the open, and all names.
fn public_text(request: &Request) -> Vec<String> {
    let mut parts: Vec<Option<&Value>> = vec![request.input.as_deref().map(Object::as_value)];
    if let Some(own) = &request.observed.composite {
        parts.extend(["metadata", "spec"].map(|field| own.object.get(&[field])));
    }
    parts.extend(request.observed.resources.values().map(|child| child.object.get(&["status"])));
    let mut texts = Vec::new();
    for state in [&*request.observed, &request.desired] {
        texts.extend(state.resources.keys().map(ToString::to_string));
        parts.extend(resources(state).flat_map(|it| [it.object.get(&["apiVersion"]), it.object.get(&["kind"])]));
    }
    for part in parts.into_iter().flatten() {
        walk(part, &mut |value| texts.extend(value.as_str().map(str::to_owned)));
    }
    texts
}

fn scrub(value: &mut Value, redactor: &Redactor, stand_ins: &mut StandIns) {
    match value {
        Value::String(text) => {
            if let Some(scrubbed) = stand_ins.put_in(text, redactor) {
                *text = scrubbed;
            }
            // A copy that was made in base64, as part of a longer text.
            let decoded = BASE64_STANDARD.decode(&*text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            if let Some(scrubbed) = decoded.and_then(|decoded| stand_ins.put_in(&decoded, redactor)) {
                *text = BASE64_STANDARD.encode(scrubbed);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| scrub(item, redactor, stand_ins)),
        Value::Object(fields) => fields.values_mut().for_each(|field| scrub(field, redactor, stand_ins)),
        _ => {}
    }
}

fn restore_resource(answer: &mut Resource, sent: &Resource, real: &Resource) {
    for (key, value) in &mut answer.connection_details.0 {
        let is_passed_on = sent.connection_details.0.get(key) == Some(&*value);
        if let Some(real) = real.connection_details.0.get(key).filter(|_| is_passed_on) {
            value.clone_from(real);
        }
    }
    if let (Value::Object(sent), Value::Object(real)) = (sent.object.as_value(), real.object.as_value()) {
        restore_fields(Arc::make_mut(&mut answer.object).fields_mut(), sent, real);
    }
}

fn restore_fields(answer: &mut Map, sent: &Map, real: &Map) {
    // Its values would be in the open in an object of another kind.
    if is_secret(sent) && !is_secret(answer) {
        return;
    }
    for (key, field) in answer {
        sent.get(key).zip(real.get(key)).into_iter().for_each(|(sent, real)| restore(field, sent, real));
    }
}

fn restore(answer: &mut Value, sent: &Value, real: &Value) {
    match (answer, sent, real) {
        _ if sent == real => {}
        (Value::Object(answer), Value::Object(sent), Value::Object(real)) => restore_fields(answer, sent, real),
        // Places in a list mean nothing once it has been edited: one secret could take another's.
        (answer, ..) if is_same(answer, sent) => answer.clone_from(real),
        _ => {}
    }
}

/// On the wire every number is a double.
fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| is_same(a, b))
        }
        _ => a == b,
    }
}
