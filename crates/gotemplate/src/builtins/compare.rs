//! `eq` and `lt`, from which the other comparisons follow.
//!
//! Integers of any kind compare with each other. Nothing else compares across kinds, not even an integer with a float.

use std::rc::Rc;

use crate::{Args, Call, Failure, Value};

#[derive(PartialEq)]
enum Basic<'v> {
    Bool(bool),
    Integer(i128),
    Float(f64),
    Complex(f64, f64),
    String(&'v [u8]),
}

fn basic(value: &Value) -> Option<Basic<'_>> {
    Some(match value {
        Value::Bool(flag) => Basic::Bool(*flag),
        Value::Int(number) | Value::Int64(number) => Basic::Integer((*number).into()),
        Value::Uint8(number) => Basic::Integer((*number).into()),
        Value::Uint64(number) => Basic::Integer((*number).into()),
        Value::Float(number) => Basic::Float(*number),
        Value::Complex(real, imaginary) => Basic::Complex(*real, *imaginary),
        Value::String(bytes) => Basic::String(bytes),
        _ => return None,
    })
}

pub(super) fn equal_to_any(call: &mut Call<'_>, args: &Args<'_>) -> Result<Value, Failure> {
    if args.rest(1).is_empty() {
        return Err("missing argument for comparison".into());
    }
    for other in args.rest(1) {
        if equal(call, args.get(0), other)? {
            return Ok(true.into());
        }
    }
    Ok(false.into())
}

pub(super) fn equal(call: &mut Call<'_>, left: &Value, right: &Value) -> Result<bool, Failure> {
    match (basic(&left.underlying()), basic(&right.underlying())) {
        (Some(a), Some(b)) if same_kind(&a, &b) => Ok(a == b),
        _ if left.is_nil() || right.is_nil() => Ok(is_nil(left) && is_nil(right)),
        (None, None) => equal_composites(call, left, right),
        _ => Err(incompatible(left, right)),
    }
}

/// Go's errors here print the values, but those may be secrets.
fn equal_composites(call: &mut Call<'_>, left: &Value, right: &Value) -> Result<bool, Failure> {
    match (left, right) {
        _ if left.kind() != right.kind() => {
            Err(format!("non-comparable types {} and {}", left.type_name(), right.type_name()).into())
        }
        _ if is_nil(left) || is_nil(right) => Ok(is_nil(left) && is_nil(right)),
        (Value::Opaque(a), Value::Opaque(b)) if left.kind() == "ptr" => Ok(Rc::ptr_eq(a, b)),
        _ if left.kind() == "struct" => Ok(call.deep_equal(left, right)?),
        _ => Err(format!("non-comparable type {}", right.type_name()).into()),
    }
}

pub(super) fn less(left: &Value, right: &Value) -> Result<bool, Failure> {
    match (basic(&left.underlying()), basic(&right.underlying())) {
        (Some(Basic::Integer(a)), Some(Basic::Integer(b))) => Ok(a < b),
        (Some(Basic::Float(a)), Some(Basic::Float(b))) => Ok(a < b),
        (Some(Basic::String(a)), Some(Basic::String(b))) => Ok(a < b),
        (Some(a), Some(b)) if !same_kind(&a, &b) => Err(incompatible(left, right)),
        _ => Err("invalid type for comparison".into()),
    }
}

pub(super) fn at_most(call: &mut Call<'_>, left: &Value, right: &Value) -> Result<bool, Failure> {
    Ok(less(left, right)? || equal(call, left, right)?)
}

fn same_kind(left: &Basic<'_>, right: &Basic<'_>) -> bool {
    std::mem::discriminant(left) == std::mem::discriminant(right)
}

fn is_nil(value: &Value) -> bool {
    match value {
        Value::List(list) => list.is_nil(),
        Value::Map(map) => map.is_nil(),
        _ => value.is_nil(),
    }
}

fn incompatible(left: &Value, right: &Value) -> Failure {
    format!("incompatible types for comparison: {} and {}", left.type_name(), right.type_name()).into()
}
