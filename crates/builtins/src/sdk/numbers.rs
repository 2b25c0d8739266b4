//! Numbers on the wire, where all are doubles, and in Kubernetes' JSON, where whole ones are integers.

use flatplane_object::gofmt::{self, Arg};
use serde_json::{Number, Value};

/// Every integer up to this size is a double.
const EXACT: f64 = (1_u64 << 53) as f64;

/// Makes every number a float, as a function receives it.
pub(crate) fn to_doubles(value: &mut Value) {
    convert(value, double);
}

/// Makes whole numbers integers, as writing JSON in Go and reading it with Kubernetes' decoder does.
pub(crate) fn to_integers(value: &mut Value) {
    convert(value, integer);
}

/// Makes every number what Crossplane would have after receiving it from a function.
pub(crate) fn to_received(value: &mut Value) {
    convert(value, received);
}

/// Whether [`to_received`] would change nothing.
pub(crate) fn are_as_received(value: &Value) -> bool {
    match value {
        Value::Number(number) => received(number) == *number,
        Value::Array(items) => items.iter().all(are_as_received),
        Value::Object(fields) => fields.values().all(are_as_received),
        _ => true,
    }
}

/// What [`to_received`] makes of one number.
pub(crate) fn received(number: &Number) -> Number {
    integer(&double(number))
}

/// Go's `int64(number)` on amd64.
pub(crate) fn truncate(number: f64) -> i64 {
    if number < i64::MAX as f64 { number as i64 } else { i64::MIN }
}

fn double(number: &Number) -> Number {
    number.as_f64().and_then(Number::from_f64).unwrap_or_else(|| number.clone())
}

fn integer(number: &Number) -> Number {
    let whole = number.as_f64().filter(|float| float.fract() == 0.0 && !number.is_i64()).and_then(|float| {
        // Go writes a larger one as its shortest digits and then zeros, which is not its exact value.
        if float.abs() <= EXACT { Some(float as i64) } else { gofmt::to_json(Arg::Float(float)).ok()?.parse().ok() }
    });
    whole.map_or_else(|| number.clone(), Number::from)
}

fn convert(value: &mut Value, conversion: fn(&Number) -> Number) {
    match value {
        Value::Number(number) => *number = conversion(number),
        Value::Array(items) => items.iter_mut().for_each(|item| convert(item, conversion)),
        Value::Object(fields) => fields.values_mut().for_each(|field| convert(field, conversion)),
        _ => {}
    }
}
