//! How sprig turns any value into a number, a string or a list. For numbers it uses spf13/cast, where failure is zero.

use flatplane_object::gofmt;

use super::{go::number, time_values::Unit};
use crate::{Call, Failure, Limit, List, Str, Type, Value};

pub(super) fn int(value: &Value) -> i64 {
    match value {
        Value::Bool(flag) => (*flag).into(),
        Value::Float(number) => number::truncate(*number),
        Value::String(text) => number::parse_literal(without_zero_fraction(&text.text())).unwrap_or(0),
        _ => match value.downcast() {
            Some(Unit::Month(number) | Unit::Weekday(number)) => *number,
            _ => value.as_int().unwrap_or(0),
        },
    }
}

fn without_zero_fraction(text: &str) -> &str {
    let last_zero = text.trim_end_matches('.');
    last_zero.strip_suffix('0').and_then(|rest| rest.trim_end_matches('0').strip_suffix('.')).unwrap_or(text)
}

pub(super) fn float(value: &Value) -> f64 {
    match value {
        Value::Float(number) => *number,
        Value::Uint64(number) => *number as f64,
        Value::String(text) => gofmt::parse_float(&text.text()).unwrap_or(0.0),
        _ => int(value) as f64,
    }
}

pub(super) fn string(call: &mut Call<'_>, value: &Value) -> Result<Str, Limit> {
    match value {
        Value::String(bytes) | Value::Bytes(bytes) => Ok(bytes.clone()),
        _ => {
            let text = call.display(value)?;
            call.allocate(text.len())?;
            Ok(text.into())
        }
    }
}

/// The items of a list, or else the value alone, as strings. Nils are left out.
pub(super) fn strings(call: &mut Call<'_>, value: &Value) -> Result<List, Failure> {
    let items = if value.kind() == "slice" { list(call, value)? } else { List::any([value.clone()]) };
    if items.element() == Type::String {
        return Ok(items);
    }
    let texts = items.iter().filter(|item| !item.is_nil()).map(|item| string(call, item));
    Ok(List::strings(texts.collect::<Result<Vec<_>, _>>()?))
}

/// The items of a slice of any type.
pub(super) fn list(call: &mut Call<'_>, value: &Value) -> Result<List, Failure> {
    match &*value.underlying() {
        Value::List(items) => Ok(items.clone()),
        Value::Bytes(bytes) => {
            call.check_list(bytes.len())?;
            call.step(bytes.len())?;
            Ok(List::any(bytes.iter().copied().map(Value::Uint8)))
        }
        Value::Nil => Err("expected a list, but the value is nil or missing".into()),
        _ => Err(format!("expected a list, not a value of type {}", value.type_name()).into()),
    }
}
