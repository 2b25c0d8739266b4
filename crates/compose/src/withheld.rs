//! Keeps secret values from a function, and keeps what it makes without them from being written.
//!
//! Invariant: the placeholder reaches no object in the cluster, and no Secret is changed by a run that withheld
//! something, since its data may be derived from the placeholder in a way that we cannot see.

mod request;

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_function::{Resource, State};
use flatplane_object::{Map, Object};
use flatplane_plan::Hold;
use serde_json::Value;

pub use self::request::{Withheld, secret_holders};
use crate::children::Child;

/// What stands in for a secret value begins with this.
pub const PLACEHOLDER: &str = "flatplane-withheld";
const VALUE_FIELDS: [&str; 2] = ["data", "stringData"];

/// Whether these are the fields of a Secret, which may be a manifest inside another object.
fn is_secret(fields: &Map) -> bool {
    fields.get("kind").is_some_and(|kind| kind == "Secret") && fields.get("apiVersion").is_some_and(|it| it == "v1")
}

/// Calls `visit` for `value` and all that is in it.
fn walk<'a>(value: &'a Value, visit: &mut impl FnMut(&'a Value)) {
    visit(value);
    match value {
        Value::Array(items) => items.iter().for_each(|item| walk(item, visit)),
        Value::Object(fields) => fields.values().for_each(|field| walk(field, visit)),
        _ => {}
    }
}

/// The data of each Secret in `object`, as the API server would store it.
fn secret_data(object: &Object) -> Vec<Map> {
    let mut found = Vec::new();
    walk(object.as_value(), &mut |value| {
        let Some(fields) = value.as_object().filter(|fields| is_secret(fields)) else { return };
        let [data, texts] = VALUE_FIELDS.map(|field| fields.get(field).and_then(Value::as_object).cloned());
        let encode = |text: Value| text.as_str().map_or(text.clone(), |text| BASE64_STANDARD.encode(text).into());
        let texts = texts.into_iter().flatten().map(|(key, text)| (key, encode(text)));
        found.push(data.into_iter().flatten().chain(texts).collect::<Map>());
    });
    found.retain(|data| !data.is_empty());
    found
}

/// Whether `text` has the placeholder, plain or anywhere in base64.
fn has_placeholder(text: &str) -> bool {
    let encoded = |skip: usize| {
        let whole_groups = (PLACEHOLDER.len() - skip) / 3 * 3;
        BASE64_STANDARD.encode(PLACEHOLDER.get(skip..skip + whole_groups).unwrap_or(PLACEHOLDER))
    };
    text.contains(PLACEHOLDER) || (0..3).any(|skip| text.contains(&encoded(skip)))
}

fn is_tainted(value: &Value) -> bool {
    let mut tainted = false;
    walk(value, &mut |value| match value {
        Value::String(text) => tainted |= has_placeholder(text),
        Value::Object(fields) => tainted |= fields.keys().any(|key| has_placeholder(key)),
        _ => {}
    });
    tainted
}

/// The same outside its status, where a provider may repeat a manifest.
fn written_secret_data(object: &Object) -> Vec<Map> {
    let mut written = object.clone();
    written.remove(&["status"]);
    secret_data(&written)
}

/// Holds the children that may be made from withheld values. `trusted` is the desired state from before any were.
///
/// That vouches only for new data. What exists may be there because the function, given real values, adds to an earlier
/// step's data or overwrites it.
pub(crate) fn hold_children(children: &mut [Child], trusted: &State) -> Vec<Hold> {
    let mut held = Vec::new();
    for child in children.iter_mut().filter(|child| child.hold.is_none()) {
        let data = written_secret_data(&child.desired);
        let live = child.live.as_deref().map(written_secret_data).unwrap_or_default();
        let early = trusted.resources.get(&child.key);
        let is_trusted = live.is_empty() && early.is_some_and(|early| written_secret_data(&early.object) == data);
        let reason = if is_tainted(child.desired.as_value()) {
            "it is made from a withheld value, and is not written without --with-secrets"
        } else if data != live && !is_trusted {
            "its secret data may be made from a withheld value, and is not written without --with-secrets"
        } else {
            continue;
        };
        (child.hold, child.withheld) = (Some(reason.to_owned()), true);
        held.push(Hold { subject: child.id.to_string(), reason: reason.to_owned() });
    }
    held
}

/// The same for the composite, whose status keeps its `observed` values, and whose Secret keeps its details.
pub(crate) fn hold_composite(desired: &mut Resource, observed: &Resource, trusted: &State) -> Vec<Hold> {
    let hold = |subject: String| Hold {
        subject,
        reason: "it may be made from a withheld value, and is not written without --with-secrets".to_owned(),
    };
    let mut held = Vec::new();
    if let Some(status) = desired.object.get(&["status"]).filter(|status| is_tainted(status)) {
        let kept = untainted(status, observed.object.get(&["status"]));
        std::sync::Arc::make_mut(&mut desired.object).set_or_remove(&["status"], kept);
        held.push(hold("Part of the status".to_owned()));
    }
    desired.connection_details.0.retain(|key, value| {
        let has = |resource: &Resource| resource.connection_details.0.get(key) == Some(value);
        let is_new = !observed.connection_details.0.contains_key(key);
        let is_safe = has(observed) || (is_new && trusted.composite.as_ref().is_some_and(has));
        held.extend((!is_safe).then(|| hold(format!("Connection detail {key:?}"))));
        is_safe
    });
    held
}

/// `value`, with each tainted field as it is in `live`. A list goes as a whole.
fn untainted(value: &Value, live: Option<&Value>) -> Option<Value> {
    match value {
        _ if !is_tainted(value) => Some(value.clone()),
        Value::Object(fields) if !fields.keys().any(|key| has_placeholder(key)) => {
            let kept = fields
                .iter()
                .filter_map(|(key, field)| Some((key.clone(), untainted(field, live.and_then(|live| live.get(key)))?)));
            Some(Value::Object(kept.collect()))
        }
        _ => live.cloned(),
    }
}

#[cfg(test)]
mod tests;
