//! `index`, `slice` and `len`.

use crate::{Args, Call, Failure, Value};

pub(super) fn index(call: &mut Call<'_>, args: &Args<'_>) -> Result<Value, Failure> {
    if args.get(0).is_nil() {
        return Err("index of untyped nil".into());
    }
    args.rest(1).iter().try_fold(args.get(0).clone(), |item, key| element(call, &item, key))
}

fn element(call: &mut Call<'_>, item: &Value, key: &Value) -> Result<Value, Failure> {
    let byte = |bytes: &[u8]| Ok::<_, Failure>(bytes.get(position(key, bytes.len())?).copied().map(Value::Uint8));
    match (&*item.underlying(), key) {
        (Value::Nil, _) => Err("index of nil pointer".into()),
        (Value::Map(map), Value::String(key)) => Ok(map.get(key).unwrap_or_else(|| map.element().zero())),
        (Value::Map(_), Value::Nil) => Err("value is nil; should be of type string".into()),
        (Value::Map(_), _) => Err(format!("value has type {}; should be string", key.type_name()).into()),
        (Value::List(items), _) => {
            items.get(position(key, items.len())?).cloned().ok_or_else(|| "reflect: slice index out of range".into())
        }
        (Value::Bytes(bytes), _) => byte(bytes)?.ok_or_else(|| "reflect: slice index out of range".into()),
        (Value::String(bytes), _) => byte(bytes)?.ok_or_else(|| "reflect: string index out of range".into()),
        (Value::Opaque(opaque), _) if let Some(entries) = opaque.entries() => {
            if matches!(key.kind(), "slice" | "map") {
                return Err(format!("runtime error: hash of unhashable type {}", key.type_name()).into());
            }
            for (known, value) in entries {
                if call.deep_equal(known, key)? {
                    return Ok(value.clone());
                }
            }
            Ok(Value::Nil)
        }
        _ => Err(format!("can't index item of type {}", item.type_name()).into()),
    }
}

/// An index from 0 to `most`, inclusive.
fn position(index: &Value, most: usize) -> Result<usize, Failure> {
    let Some(number) = index.underlying().as_int() else {
        let what = if index.is_nil() { "nil".into() } else { format!("type {}", index.type_name()) };
        return Err(format!("cannot index slice/array with {what}").into());
    };
    let position = usize::try_from(number).ok().filter(|position| *position <= most);
    position.ok_or_else(|| format!("index out of range: {number}").into())
}

/// A slice's capacity is taken to be its length.
pub(super) fn slice(_: &mut Call<'_>, args: &Args<'_>) -> Result<Value, Failure> {
    let (item, indexes) = (args.get(0).underlying(), args.rest(1));
    let len = match (&*item, indexes.len()) {
        (Value::Nil, _) => return Err("slice of untyped nil".into()),
        (_, count @ 4..) => return Err(format!("too many slice indexes: {count}").into()),
        (Value::String(_), 3) => return Err("cannot 3-index slice a string".into()),
        (Value::String(bytes) | Value::Bytes(bytes), _) => bytes.len(),
        (Value::List(items), _) => items.len(),
        _ => return Err(format!("can't slice item of type {}", args.get(0).type_name()).into()),
    };
    let mut bounds = [0, len, len];
    for ((bound, index), place) in bounds.iter_mut().zip(indexes).zip(1..) {
        // Unlike `index`, Go's `slice` does not look inside an interface.
        if args.is_boxed(place) {
            return Err("cannot index slice/array with type interface {}".into());
        }
        *bound = position(index, len)?;
    }
    let [start, end, capacity] = bounds;
    let part = match &*item {
        Value::List(items) => items.slice(start, end).map(Value::List),
        Value::Bytes(bytes) => bytes.get(start..end).map(|part| Value::Bytes(part.into())),
        other => other.as_str().and_then(|bytes| bytes.get(start..end)).map(Value::from),
    };
    let part = part.ok_or_else(|| format!("invalid slice index: {start} > {end}"))?;
    if end > capacity { Err(format!("invalid slice index: {end} > {capacity}").into()) } else { Ok(part) }
}

pub(super) fn len(_: &mut Call<'_>, args: &Args<'_>) -> Result<Value, Failure> {
    let len = match &*args.get(0).underlying() {
        Value::String(bytes) | Value::Bytes(bytes) => bytes.len(),
        Value::List(items) => items.len(),
        Value::Map(map) => map.len(),
        Value::Opaque(opaque) if let Some(entries) = opaque.entries() => entries.len(),
        Value::Nil if args.is_boxed(0) => return Err("len of nil pointer".into()),
        Value::Nil => return Err("reflect: call of reflect.Value.Type on zero Value".into()),
        _ => return Err(format!("len of type {}", args.get(0).type_name().trim_start_matches('*')).into()),
    };
    Ok(Value::Int(len as i64))
}
