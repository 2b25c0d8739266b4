//! Triggers: what calls a function. HTTP and cron triggers want objects; Kafka and NATS triggers run subscriptions.

mod controller;
mod cron;
mod http;
mod messages;
mod target;

use flatplane_api::serverless::trigger::{cron_kind, http_kind};
use flatplane_object::{Kind, Map, Object};
use flatplane_plan::Reader;

pub use self::messages::{Brokers, Subscriptions};
use self::target::Target;
pub(crate) use self::{controller::Triggers, messages::MessageTriggers};
use crate::{
    Problem, Settings, Wanted,
    function::place,
    overlay::{overlay, without_nulls},
};

const OVERRIDE: &str = "spec.override";

/// Whether objects of this kind are triggers that want objects.
pub fn makes_objects(kind: &Kind) -> bool {
    [http_kind(), cron_kind()].contains(kind)
}

/// The objects of an HTTP or cron trigger. The last is the one that leads to the function.
pub(crate) async fn expand(
    trigger: &Object,
    reader: &dyn Reader,
    settings: &Settings,
) -> Result<(Vec<Wanted>, Target), Problem> {
    let target = Target::named_by(trigger, reader).await?;
    let wanted = if trigger.kind() == http_kind() {
        http::expand(trigger, &target, reader).await?
    } else {
        vec![cron::expand(trigger, &target, reader, settings).await?]
    };
    Ok((wanted, target))
}

/// Kubeless writes an empty string for what is not set.
fn given(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.is_empty())
}

/// An object beside `trigger`, with its labels.
fn generated(trigger: &Object, kind: &Kind, name: &str) -> Object {
    let mut object = Object::new(&kind.in_namespace(trigger.namespace(), name));
    trigger.labels().into_iter().for_each(|(key, value)| object.set(&["metadata", "labels", &key], value));
    object
}

fn read_override(fields: &Option<Map>) -> Object {
    Object::from_value(without_nulls(&serde_json::json!(fields))).unwrap_or_default()
}

/// Lays `top` over `object`, which keeps its kind and its name.
fn overridden(mut object: Object, top: &Object, trigger: &Object) -> Result<Object, Problem> {
    let id = object.id();
    if let Some(other) = top.text(&["kind"]).filter(|kind| *kind != id.kind.name()) {
        return Err(Problem::invalid(format!("{OVERRIDE} is of the kind {other}, but this trigger makes {id}")));
    }
    overlay(&mut object, top);
    overlay(&mut object, &Object::new(&id));
    object.remove(&["metadata", "finalizers"]);
    place(object, trigger).map_err(Problem::invalid)
}
