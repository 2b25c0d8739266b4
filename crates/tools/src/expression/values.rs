//! Values on their way into CEL and out of it.

use std::{collections::HashMap, net::IpAddr, sync::Arc};

use cel::{
    Value,
    objects::{Opaque, OptionalValue},
};
use chrono::TimeDelta;
use serde_json::Value as Json;

use crate::formats::{self, Url};

/// A value of one of the types that Kubernetes adds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Special {
    Url(Url),
    Ip(IpAddr),
    Cidr(IpAddr, u8),
    /// In billionths.
    Quantity(i128),
    /// Without its build, which does not count.
    Semver(String),
    Format(String),
}

impl Opaque for Special {
    fn runtime_type_name(&self) -> &str {
        match self {
            Self::Url(_) => "kubernetes.URL",
            Self::Ip(_) => "net.IP",
            Self::Cidr(..) => "net.CIDR",
            Self::Quantity(_) => "kubernetes.Quantity",
            Self::Semver(_) => "kubernetes.Semver",
            Self::Format(_) => "kubernetes.NamedFormat",
        }
    }
}

impl Special {
    pub(super) fn of(value: &Value) -> Option<&Self> {
        if let Value::Opaque(opaque) = value { opaque.downcast_ref() } else { None }
    }

    pub(super) fn into_value(self) -> Value {
        Value::Opaque(Arc::new(self))
    }
}

pub(crate) fn optional(value: Option<Value>) -> Value {
    Value::Opaque(Arc::new(value.map_or_else(OptionalValue::none, OptionalValue::of)))
}

/// `value` with the types that `schema` gives it. With a null schema they are JSON's own.
pub(crate) fn from_json(value: &Json, schema: &Json) -> Value {
    let part = |keyword| schema.get(keyword).unwrap_or(&Json::Null);
    match value {
        Json::Null => Value::Null,
        Json::Bool(flag) => Value::Bool(*flag),
        Json::Number(number) => match number.as_i64().filter(|_| part("type") != "number") {
            Some(whole) => Value::Int(whole),
            None => number.as_f64().map_or(Value::Null, Value::Float),
        },
        Json::String(text) => {
            let typed = match part("format").as_str() {
                Some("byte") => formats::bytes(text).map(|bytes| Value::Bytes(bytes.into())),
                Some("date") => formats::date(text).map(Value::Timestamp),
                Some("date-time") => formats::time(text).map(Value::Timestamp),
                Some("duration") => formats::nanoseconds(text).map(TimeDelta::nanoseconds).map(Value::Duration),
                _ => None,
            };
            typed.unwrap_or_else(|| text.as_str().into())
        }
        Json::Array(items) => items.iter().map(|item| from_json(item, part("items"))).collect::<Vec<_>>().into(),
        Json::Object(fields) => {
            let fields = fields.iter().filter_map(|(name, value)| match part("properties").get(name) {
                // A property that is null counts as absent.
                Some(_) if value.is_null() => None,
                own => Some((name.clone(), from_json(value, own.unwrap_or(part("additionalProperties"))))),
            });
            fields.collect::<HashMap<String, Value>>().into()
        }
    }
}

/// `value`, if JSON can hold it.
pub(crate) fn to_json(value: &Value) -> Option<Json> {
    Some(match value {
        Value::Null => Json::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Int(number) => (*number).into(),
        Value::UInt(number) => (*number).into(),
        Value::Float(number) => (*number).into(),
        Value::String(text) => text.as_str().into(),
        Value::List(items) => items.iter().map(to_json).collect::<Option<_>>()?,
        Value::Map(map) => {
            let entry = |(key, value)| Some((to_json(&Value::from(key))?.as_str()?.to_owned(), to_json(value)?));
            Json::Object(map.map.iter().map(entry).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}
