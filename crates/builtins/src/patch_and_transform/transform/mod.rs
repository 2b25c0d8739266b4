//! A patch's transforms, and the simple ones among them: math, map and match.

mod convert;
mod string;

use flatplane_object::{
    Map,
    gofmt::{self, Arg, UnsupportedFloat},
    goregexp::Pattern,
};
use serde_json::Value;

use super::{
    input::{Match, MatchPattern, Math, Transform},
    validate,
};
use crate::sdk::{input::suggest, numbers};

/// What a message shows in place of a value that goes to or comes from a Secret.
const REDACTED: &str = "(redacted)";

/// A value between two transforms. Unlike JSON, it can be binary data or an infinity.
pub(super) enum Operand {
    String(Vec<u8>),
    Float(f64),
    /// Neither a string nor a float.
    Other(Value),
}

impl From<Value> for Operand {
    fn from(value: Value) -> Self {
        match value {
            Value::String(text) => Self::String(text.into_bytes()),
            other => other.as_f64().filter(|_| !other.is_i64()).map_or(Self::Other(other), Self::Float),
        }
    }
}

impl Operand {
    /// A value written in the input. Its numbers are floats.
    fn from_input(value: &Value) -> Self {
        let mut value = value.clone();
        numbers::to_doubles(&mut value);
        value.into()
    }

    fn arg(&self) -> Arg<'_> {
        match self {
            Self::String(bytes) => Arg::String(bytes),
            Self::Float(number) => Arg::Float(*number),
            Self::Other(value) => value.into(),
        }
    }

    pub(super) fn into_value(self) -> Result<Value, UnsupportedFloat> {
        match self {
            Self::String(bytes) => Ok(gofmt::to_utf8(&bytes).into()),
            Self::Float(number) => gofmt::to_json(Arg::Float(number)).map(|_| number.into()),
            Self::Other(value) => Ok(value),
        }
    }
}

/// Runs `value` through the transforms. If it is `secret`, no error quotes it.
pub(super) fn apply(transforms: &[Transform], value: Operand, secret: bool) -> Result<Operand, String> {
    transforms.iter().enumerate().try_fold(value, |value, (index, transform)| {
        apply_one(transform, value, secret)
            .map_err(|error| format!("transform at index {index} returned error: {error}"))
    })
}

fn apply_one(transform: &Transform, value: Operand, secret: bool) -> Result<Operand, String> {
    let name = transform.r#type.as_str();
    let result = match name {
        "math" => transform.math.as_ref().map(|settings| math(settings, value)),
        "map" => transform.map.as_ref().map(|pairs| map(pairs, value.arg(), secret)),
        "match" => transform.r#match.as_ref().map(|settings| first_match(settings, value)),
        "string" => transform.string.as_ref().map(|settings| string::apply(settings, value.arg()).map(Operand::String)),
        "convert" => transform.convert.as_ref().map(|settings| convert::apply(settings, value, secret)),
        _ => return Err(format!("transform type {name} is not supported{}", suggest(name, validate::TRANSFORM_TYPES))),
    };
    let result = result.ok_or_else(|| format!("given transform type {name} requires configuration"))?;
    result.map_err(|error| format!("{name} transform could not resolve: {error}"))
}

fn math(math: &Math, value: Operand) -> Result<Operand, String> {
    validate::math(math)?;
    let whole = match value.arg() {
        Arg::Int64(number) => number,
        Arg::Float(number) => numbers::truncate(number),
        other => {
            return Err(format!("input is required to be a number for math transformer, got {}", other.type_name()));
        }
    };
    let (factor, least, most) =
        (math.multiply.unwrap_or(1), math.clamp_min.unwrap_or(whole), math.clamp_max.unwrap_or(whole));
    Ok(match (math.r#type.as_str(), value) {
        ("Multiply", Operand::Float(number)) => Operand::Float(number * factor as f64),
        ("Multiply", _) => Operand::Other(whole.wrapping_mul(factor).into()),
        ("ClampMin", _) if whole < least => Operand::Other(least.into()),
        ("ClampMax", _) if whole > most => Operand::Other(most.into()),
        (_, value) => value,
    })
}

fn map(pairs: &Map, value: Arg<'_>, secret: bool) -> Result<Operand, String> {
    let Arg::String(key) = value else {
        return Err(format!("type {} is not supported for map transform", value.type_name()));
    };
    let shown = if secret { REDACTED.into() } else { gofmt::to_utf8(key) };
    match str::from_utf8(key).ok().and_then(|key| pairs.get(key)) {
        None => Err(format!("key {shown} is not found in map")),
        Some(Value::Null) => Err(format!("value for key {shown} is not valid JSON: unexpected end of JSON input")),
        Some(found) => Ok(Operand::from_input(found)),
    }
}

fn first_match(settings: &Match, value: Operand) -> Result<Operand, String> {
    for (index, pattern) in settings.patterns.iter().enumerate() {
        if matches(pattern, value.arg()).map_err(|error| format!("cannot match pattern at index {index}: {error}"))? {
            return Ok(Operand::from_input(&pattern.result));
        }
    }
    match (settings.fallback_to.as_str(), &settings.fallback_value) {
        ("Input", Value::Null) => Ok(value),
        ("Input", _) => Err("cannot set both a fallback value and the fallback to input flag".to_owned()),
        (_, fallback) => Ok(Operand::from_input(fallback)),
    }
}

fn matches(pattern: &MatchPattern, value: Arg<'_>) -> Result<bool, String> {
    let text = |nil| match value {
        Arg::String(text) => Ok(text),
        other => Err(format!("unsupported input type '{}'", if other == Arg::Nil { nil } else { other.type_name() })),
    };
    match (pattern.r#type.as_str(), &pattern.literal, &pattern.regexp) {
        ("literal", Some(literal), _) => Ok(text("<nil>")? == literal.as_bytes()),
        ("regexp", _, Some(regexp)) => {
            let regex = Pattern::parse(regexp).and_then(|pattern| pattern.compile());
            Ok(regex
                .map_err(|error| format!("cannot compile regexp: {error}"))?
                .is_match(&gofmt::to_utf8(text("null")?)))
        }
        (name @ ("literal" | "regexp"), ..) => Err(format!("{name} is required by type {name}")),
        (other, ..) => Err(format!("unsupported pattern type '{other}'{}", suggest(other, validate::PATTERN_TYPES))),
    }
}
