//! Ordering the objects that a selector found, by one of their fields.

use flatplane_object::{
    Object,
    fieldpath::{self, Path},
    gofmt::{Arg, quote},
};
use serde_json::Value;

use super::pdqsort;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum SortKey<'a> {
    Number(f64),
    Text(&'a str),
}

/// The field must be a number in all of them or a string in all. Where it is missing or null it counts as zero or empty.
pub(super) fn by_field(objects: &mut [&Object], path: &str) -> Result<(), String> {
    // With nothing to sort, even a malformed path is accepted.
    if objects.is_empty() {
        return Ok(());
    }
    let path: Path = path.parse().map_err(|error: fieldpath::Error| error.to_string())?;
    let mut first: Option<&Value> = None;
    let mut values = Vec::with_capacity(objects.len());
    for object in objects.iter().copied() {
        let value = match path.get(object.as_value()) {
            Err(fieldpath::Error::NotFound(_)) => &Value::Null,
            other => other.map_err(|error| error.to_string())?,
        };
        if !value.is_null() {
            let [expected, found] = [*first.get_or_insert(value), value].map(go_type);
            if expected != found {
                return Err(format!("cannot sort values of different types {} and {}", quote(expected), quote(found)));
            }
        }
        values.push((value, object));
    }
    let key: fn(&Value) -> SortKey<'_> = match first {
        Some(Value::Number(_)) => |value| SortKey::Number(value.as_f64().unwrap_or_default()),
        Some(Value::String(_)) => |value| SortKey::Text(value.as_str().unwrap_or_default()),
        Some(other) if objects.len() > 1 => {
            return Err(format!("unsupported type {} for sorting", quote(go_type(other))));
        }
        _ => return Ok(()),
    };
    pdqsort::sort(&mut values, |(left, _), (right, _)| key(left) < key(right));
    objects.iter_mut().zip(values).for_each(|(slot, (_, object))| *slot = object);
    Ok(())
}

fn go_type(value: &Value) -> &'static str {
    if value.is_number() { "float64" } else { Arg::from(value).type_name() }
}
