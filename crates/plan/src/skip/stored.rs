//! Whether a value that replaces another whole would be stored as the same, after defaults and normalisation.

use flatplane_object::{is_zero, quantity::Quantity};
use serde_json::{Number, Value};

use super::{
    Verdict, greatest,
    schema::{Scalar, Schema, Slot, Storage, Type, TypeId},
};

/// Whether two values are the same JSON, with numbers compared by value.
pub(super) fn identical(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => match (whole_number(a), whole_number(b)) {
            (None, None) => a.as_f64() == b.as_f64(),
            (a, b) => a == b,
        },
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| identical(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|((key, a), (other, b))| key == other && identical(a, b))
        }
        _ => a == b,
    }
}

/// The integer that Go reads this number as, if any.
pub(super) fn whole_number(number: &Number) -> Option<i64> {
    number.as_i64().or_else(|| number.as_f64().filter(|float| float.fract() == 0.0)?.to_string().parse().ok())
}

/// The quantity that a string or number spells.
pub(super) fn quantity(value: &Value) -> Option<Quantity> {
    match value {
        Value::String(text) => text.parse().ok(),
        Value::Number(number) => number.to_string().parse().ok(),
        _ => None,
    }
}

/// The verdict on putting `desired` in a slot that holds `live`. `None` is a field left out.
pub(super) fn compare(schema: &Schema, slot: &Slot, desired: Option<&Value>, live: Option<&Value>) -> Verdict {
    let r#type = schema.get(slot.r#type);
    let is_absence = |value: &Value| match slot.storage {
        Storage::Json => value.is_null() && slot.default.is_some(),
        Storage::GoField => value.is_null() || is_empty_collection(r#type, value),
        Storage::GoPlainField => value.is_null() || is_zero(value),
        Storage::NullableJson | Storage::Doubtful | Storage::GoEntry => false,
    };
    let (desired, live) = (desired.filter(|value| !is_absence(value)), live.filter(|value| !is_absence(value)));
    if desired.is_none() && live.is_none() {
        // The live object has its defaults, so none applies here.
        return Verdict::Unchanged;
    }
    // Go code fills in fields that are absent or zero, and says so nowhere.
    let unless_defaulted = if slot.storage.is_json() { Verdict::Changed } else { Verdict::Unsure };
    let verdict = match (desired.or(slot.default.as_deref()), live) {
        (None, _) => unless_defaulted,
        (Some(desired), None) if is_zero(desired) => match slot.default.as_deref() {
            Some(default) if slot.storage.is_go_field() && identical(default, desired) => Verdict::Unchanged,
            _ => unless_defaulted,
        },
        (Some(_), None) => Verdict::Changed,
        (Some(desired), Some(live)) => match values(schema, r#type, desired, live) {
            Verdict::Changed if is_zero(desired) => unless_defaulted,
            verdict => verdict,
        },
    };
    if slot.storage == Storage::Doubtful { verdict.min(Verdict::Unsure) } else { verdict }
}

fn values(schema: &Schema, r#type: &Type, desired: &Value, live: &Value) -> Verdict {
    match (desired, live, &r#type.map, &r#type.list) {
        (Value::Object(desired), Value::Object(live), Some(map), _) => {
            let names = desired.keys().chain(live.keys().filter(|name| !desired.contains_key(*name)));
            greatest(names.map(|name| match map.slot(name) {
                Some(slot) => compare(schema, slot, desired.get(name), live.get(name)),
                None => Verdict::Unsure,
            }))
        }
        (Value::Array(desired), Value::Array(live), _, Some(list)) if desired.len() == live.len() => {
            let items = schema.get(list.items);
            greatest(desired.iter().zip(live).map(|(desired, live)| values(schema, items, desired, live)))
        }
        _ if identical(desired, live) => Verdict::Unchanged,
        _ => match r#type.scalar {
            Some(Scalar::Quantity) => quantities(desired, live),
            Some(Scalar::Time) => Verdict::Unsure,
            // Go's base64 skips line breaks.
            Some(Scalar::Bytes) if desired.as_str().is_some_and(|text| text.contains(['\r', '\n'])) => Verdict::Unsure,
            _ => Verdict::Changed,
        },
    }
}

/// The server respells a quantity but keeps its notation: `1024Mi` is stored as `1Gi`, and `1073741824` as it is.
fn quantities(desired: &Value, live: &Value) -> Verdict {
    let notation = |value: &Value| {
        let text = value.as_str().unwrap_or_default();
        let is_binary = text.ends_with('i');
        (is_binary, !is_binary && text.trim_end_matches('E').contains(['e', 'E']))
    };
    match (quantity(desired), quantity(live)) {
        (Some(a), Some(b)) if a != b => Verdict::Changed,
        (Some(_), Some(_)) if notation(desired) == notation(live) => Verdict::Unchanged,
        _ => Verdict::Unsure,
    }
}

/// The verdict on a value that the server throws away. It decodes it first, and Go refuses more than the schema does.
pub(super) fn discarded(schema: &Schema, id: TypeId, value: &Value, live: Option<&Value>) -> Verdict {
    if surely_decodes(schema, id, value, live) { Verdict::Unchanged } else { Verdict::Unsure }
}

fn surely_decodes(schema: &Schema, id: TypeId, value: &Value, live: Option<&Value>) -> bool {
    let r#type = schema.get(id);
    match value {
        _ if live == Some(value) => true,
        Value::Object(fields) => fields.iter().all(|(name, field)| {
            let slot = r#type.map.as_ref().and_then(|map| map.slot(name));
            slot.is_some_and(|slot| surely_decodes(schema, slot.r#type, field, live.and_then(|live| live.get(name))))
        }),
        Value::Array(items) => {
            r#type.list.as_ref().is_some_and(|list| items.iter().all(|it| surely_decodes(schema, list.items, it, None)))
        }
        Value::String(_) => !matches!(r#type.scalar, Some(Scalar::Time | Scalar::Bytes)),
        Value::Number(number) if r#type.scalar == Some(Scalar::Integer) => {
            whole_number(number).is_some_and(|whole| i32::try_from(whole).is_ok())
        }
        _ => true,
    }
}

/// Whether `value` is an empty Go slice or map. An empty struct is neither: a pointer to one is kept.
fn is_empty_collection(r#type: &Type, value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty() && r#type.scalar.is_none(),
        Value::Object(entries) => {
            let rest = r#type.map.as_ref().and_then(|map| map.rest.as_ref());
            entries.is_empty() && rest.is_some_and(|rest| rest.storage == Storage::GoEntry)
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn numbers_compare_by_value_without_losing_digits() {
        assert!(identical(&json!({"a": [2.0, -0.0, 1e19]}), &json!({"a": [2, 0, 10_000_000_000_000_000_000_u64]})));
        assert!(!identical(&json!(2.5), &json!(2)));
        assert!(!identical(&json!(9_007_199_254_740_992.0), &json!(9_007_199_254_740_993_i64)));
    }
}
