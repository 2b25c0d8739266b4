//! Reduces a user's schema to what survives Go's `JSONSchemaProps`: known keywords, less their zero values.
//!
//! The API server stores a CRD through the same type, so anything else would differ from the stored CRD for ever.

use flatplane_object::{DecodeError, Map};
use serde_json::{Number, Value};

/// The type of a keyword's value.
#[derive(Clone, Copy)]
enum Shape {
    Text,
    Flag,
    Integer,
    Float,
    Any,
    Struct(Fields),
    List(&'static Shape),
    Map(&'static Shape),
    SchemaOrFlag,
    /// A schema, or a list of this. Go reads anything else as nothing.
    SchemaOrList(&'static Shape),
}

/// When a field is printed.
#[derive(Clone, Copy, PartialEq)]
enum Kept {
    /// Unless it is empty or false: a plain Go field.
    NonZero,
    /// Unless it is null: a pointer.
    NonNull,
    Always,
}

/// A function, since the schema's fields refer to the schema.
type Fields = fn() -> &'static [(&'static str, Shape, Kept)];

const SCHEMA: Shape = Shape::Struct(schema_fields);

fn schema_fields() -> &'static [(&'static str, Shape, Kept)] {
    use {Kept::*, Shape::*};
    &[
        ("$ref", Text, NonNull),
        ("$schema", Text, NonZero),
        ("additionalItems", SchemaOrFlag, NonNull),
        ("additionalProperties", SchemaOrFlag, NonNull),
        ("allOf", List(&SCHEMA), NonZero),
        ("anyOf", List(&SCHEMA), NonZero),
        ("default", Any, NonNull),
        ("definitions", Map(&SCHEMA), NonZero),
        ("dependencies", Map(&SchemaOrList(&Text)), NonZero),
        ("description", Text, NonZero),
        ("enum", List(&Any), NonZero),
        ("example", Any, NonNull),
        ("exclusiveMaximum", Flag, NonZero),
        ("exclusiveMinimum", Flag, NonZero),
        ("externalDocs", Struct(external_docs_fields), NonNull),
        ("format", Text, NonZero),
        ("id", Text, NonZero),
        ("items", SchemaOrList(&SCHEMA), NonNull),
        ("maxItems", Integer, NonNull),
        ("maxLength", Integer, NonNull),
        ("maxProperties", Integer, NonNull),
        ("maximum", Float, NonNull),
        ("minItems", Integer, NonNull),
        ("minLength", Integer, NonNull),
        ("minProperties", Integer, NonNull),
        ("minimum", Float, NonNull),
        ("multipleOf", Float, NonNull),
        ("not", SCHEMA, NonNull),
        ("nullable", Flag, NonZero),
        ("oneOf", List(&SCHEMA), NonZero),
        ("pattern", Text, NonZero),
        ("patternProperties", Map(&SCHEMA), NonZero),
        ("properties", Map(&SCHEMA), NonZero),
        ("required", List(&Text), NonZero),
        ("title", Text, NonZero),
        ("type", Text, NonZero),
        ("uniqueItems", Flag, NonZero),
        ("x-kubernetes-embedded-resource", Flag, NonZero),
        ("x-kubernetes-int-or-string", Flag, NonZero),
        ("x-kubernetes-list-map-keys", List(&Text), NonZero),
        ("x-kubernetes-list-type", Text, NonNull),
        ("x-kubernetes-map-type", Text, NonNull),
        ("x-kubernetes-preserve-unknown-fields", Flag, NonNull),
        ("x-kubernetes-validations", List(&Struct(rule_fields)), NonZero),
    ]
}

fn external_docs_fields() -> &'static [(&'static str, Shape, Kept)] {
    &[("description", Shape::Text, Kept::NonZero), ("url", Shape::Text, Kept::NonZero)]
}

fn rule_fields() -> &'static [(&'static str, Shape, Kept)] {
    use {Kept::*, Shape::*};
    &[
        ("fieldPath", Text, NonZero),
        ("message", Text, NonZero),
        ("messageExpression", Text, NonZero),
        ("optionalOldSelf", Flag, NonNull),
        ("reason", Text, NonNull),
        ("rule", Text, Always),
    ]
}

/// How keywords are matched. Go ignores their case until it passes one that takes values of two types, such as `items`.
#[derive(Clone, Copy)]
enum Case {
    Ignored,
    Exact,
}

/// The schema as Go would print it after reading it. An error's path starts with a dot.
pub(super) fn normalize(schema: &Map) -> Result<Map, DecodeError> {
    read_struct(schema, schema_fields, Case::Ignored)
}

fn read_struct(from: &Map, fields: Fields, case: Case) -> Result<Map, DecodeError> {
    let always = fields().iter().filter(|(.., kept)| *kept == Kept::Always);
    let mut to: Map = always.map(|(name, ..)| ((*name).into(), "".into())).collect();
    for (key, value) in from.iter().filter(|(_, value)| !value.is_null()) {
        let is_key = |name: &str| match case {
            Case::Ignored => name.eq_ignore_ascii_case(key),
            Case::Exact => name == key,
        };
        let Some(&(name, shape, kept)) = fields().iter().find(|(name, ..)| is_key(name)) else { continue };
        let value = read(value, shape, case).map_err(under(format_args!(".{key}")))?;
        if value.is_null() || kept == Kept::NonZero && is_zero(&value) {
            to.remove(name);
        } else {
            to.insert(name.into(), value);
        }
    }
    Ok(to)
}

fn read(value: &Value, shape: Shape, case: Case) -> Result<Value, DecodeError> {
    match (shape, value) {
        (Shape::Any, _) | (Shape::Text, Value::String(_)) | (Shape::Flag | Shape::SchemaOrFlag, Value::Bool(_)) => {
            Ok(value.clone())
        }
        (Shape::Integer, Value::Number(number)) if number.is_i64() => Ok(value.clone()),
        // Go rounds to a float, and prints a whole one without a fraction.
        (Shape::Float, Value::Number(number)) => {
            Ok(number.as_f64().and_then(|float| float.to_string().parse::<Number>().ok()).into())
        }
        (Shape::Struct(fields), Value::Object(map)) => read_struct(map, fields, case).map(Value::from),
        (Shape::List(shape), Value::Array(items)) => (items.iter().enumerate())
            .map(|(index, item)| read(item, *shape, case).map_err(under(format_args!("[{index}]"))))
            .collect(),
        (Shape::Map(shape), Value::Object(map)) => (map.iter())
            .map(|(key, item)| Ok((key, read(item, *shape, case).map_err(under(format_args!(".{key}")))?)))
            .collect(),
        (Shape::SchemaOrFlag | Shape::SchemaOrList(_), Value::Object(_)) => read(value, SCHEMA, Case::Exact),
        (Shape::SchemaOrList(item), Value::Array(items)) if !items.is_empty() => {
            read(value, Shape::List(item), Case::Exact)
        }
        (Shape::SchemaOrList(_), _) => Ok(Value::Null),
        // A null in a list or a map stays there, as a zero value.
        (Shape::Text, Value::Null) => Ok("".into()),
        (Shape::Struct(fields), Value::Null) => read_struct(&Map::new(), fields, case).map(Value::from),
        (Shape::Text, _) => Err(expected("a string")),
        (Shape::Flag, _) => Err(expected("true or false")),
        (Shape::Integer, _) => Err(expected("an integer")),
        (Shape::Float, _) => Err(expected("a number")),
        (Shape::List(_), _) => Err(expected("a list")),
        (Shape::Struct(_) | Shape::Map(_), _) => Err(expected("a map")),
        (Shape::SchemaOrFlag, _) => Err(expected("a schema, true or false")),
    }
}

fn is_zero(value: &Value) -> bool {
    match value {
        Value::Bool(flag) => !flag,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.is_empty(),
        Value::Null | Value::Number(_) => false,
    }
}

fn expected(what: &str) -> DecodeError {
    DecodeError { path: String::new(), message: format!("must be {what}") }
}

fn under(parent: std::fmt::Arguments<'_>) -> impl FnOnce(DecodeError) -> DecodeError {
    move |error| DecodeError { path: format!("{parent}{}", error.path), ..error }
}
