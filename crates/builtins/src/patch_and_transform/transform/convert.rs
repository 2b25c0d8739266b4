//! The convert transform.

use std::num::IntErrorKind;

use flatplane_object::{
    gofmt::{self, Arg, ParseFloatError},
    quantity::Quantity,
};
use serde_json::Value;

use super::{Operand, REDACTED};
use crate::{
    patch_and_transform::{input::Convert, validate},
    sdk::numbers,
};

pub(super) fn apply(settings: &Convert, value: Operand, secret: bool) -> Result<Operand, String> {
    validate::convert(settings)?;
    let from = value.arg().type_name();
    let to = if settings.to_type == "int" { "int64" } else { &settings.to_type };
    let format = settings.format.as_deref().unwrap_or("none");
    let unparsed = |function: &str, text: &[u8], cause: ParseFloatError| {
        let shown = if secret { REDACTED.to_owned() } else { gofmt::quote(text) };
        format!("strconv.{function}: parsing {shown}: {cause}")
    };
    let converted: Value = match (value.arg(), to, format) {
        (Arg::Nil | Arg::List(_) | Arg::Map(_), ..) => return Err(format!("invalid input type {from}")),
        _ if from == to => return Ok(value),

        (Arg::String(text), "int64", "none") => {
            parse_int(text).map_err(|cause| unparsed("ParseInt", text, cause))?.into()
        }
        (Arg::String(b"1" | b"t" | b"T" | b"true" | b"TRUE" | b"True"), "bool", "none") => true.into(),
        (Arg::String(b"0" | b"f" | b"F" | b"false" | b"FALSE" | b"False"), "bool", "none") => false.into(),
        (Arg::String(text), "bool", "none") => return Err(unparsed("ParseBool", text, ParseFloatError::Syntax)),
        (Arg::String(text), "float64", "none") => {
            let number = gofmt::parse_float(&gofmt::to_utf8(text));
            return number.map(Operand::Float).map_err(|cause| unparsed("ParseFloat", text, cause));
        }
        (Arg::String(text), "float64", "quantity") => {
            let quantity = gofmt::to_utf8(text).parse::<Quantity>().map_err(|error| error.to_string())?;
            return Ok(Operand::Float(quantity.to_f64()));
        }
        (Arg::String(text), "object" | "array", "json") => parse_json(text, to)?,

        (Arg::Int64(number), "string", "none") => number.to_string().into(),
        (Arg::Int64(number), "bool", "none") => (number == 1).into(),
        (Arg::Int64(number), "float64", "none") => (number as f64).into(),

        (Arg::Bool(flag), "string", "none") => flag.to_string().into(),
        (Arg::Bool(flag), "int64", "none") => i64::from(flag).into(),
        (Arg::Bool(flag), "float64", "none") => f64::from(flag).into(),

        (Arg::Float(number), "string", "none") => gofmt::plain_float(number).into(),
        (Arg::Float(number), "int64", "none") => numbers::truncate(number).into(),
        (Arg::Float(number), "bool", "none") => (number == 1.0).into(),

        _ => return Err(format!("conversion from {from} to {to} is not supported with format {format}")),
    };
    Ok(converted.into())
}

fn parse_int(text: &[u8]) -> Result<i64, ParseFloatError> {
    gofmt::to_utf8(text).parse::<i64>().map_err(|error| match error.kind() {
        IntErrorKind::PosOverflow | IntErrorKind::NegOverflow => ParseFloatError::Range,
        _ => ParseFloatError::Syntax,
    })
}

fn parse_json(text: &[u8], wanted: &str) -> Result<Value, String> {
    // Reading into a `Value` fails only on syntax, and those errors give a position, not the text.
    let mut value = serde_json::from_str(&gofmt::to_utf8(text)).map_err(|error| format!("invalid JSON: {error}"))?;
    numbers::to_doubles(&mut value);
    match (&value, wanted) {
        (Value::Null, _) | (Value::Object(_), "object") | (Value::Array(_), "array") => Ok(value),
        _ => Err(format!("invalid JSON: it is not an {wanted}")),
    }
}
