//! Values from and to JSON.

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_object::gofmt::{self, Arg};

use super::{Json, List, Map, Opaque, Value};
use crate::{Call, Failure, stack};

impl Value {
    /// What Kubernetes' JSON decoder gives after a trip through protobuf, where `2.0` is written `2`: a whole number
    /// that fits is an `int64`, and any other number a `float64`.
    pub fn from_json(json: &serde_json::Value) -> Self {
        Self::from_json_with(json, &|number| {
            let float = number.as_f64().unwrap_or(f64::NAN);
            let whole = float.fract() == 0.0 && float.abs() < i64::MAX as f64;
            number.as_i64().or(whole.then_some(float as i64)).map_or(Self::Float(float), Self::Int64)
        })
    }

    /// The same with another rule for numbers. Go's own decoder makes a `float64` of each.
    pub fn from_json_with(json: &serde_json::Value, number: &impl Fn(&serde_json::Number) -> Self) -> Self {
        stack::enter(|| Self::convert(json, number))
    }

    fn convert(json: &serde_json::Value, number: &impl Fn(&serde_json::Number) -> Self) -> Self {
        let inner = |item| stack::ensure(|| Self::convert(item, number));
        match json {
            serde_json::Value::Null => Self::Nil,
            serde_json::Value::Bool(flag) => Self::Bool(*flag),
            serde_json::Value::Number(value) => number(value),
            serde_json::Value::String(text) => text.as_str().into(),
            serde_json::Value::Array(items) => List::any(items.iter().map(inner)).into(),
            serde_json::Value::Object(fields) => {
                Map::any(fields.iter().map(|(key, item)| (key.as_str(), inner(item)))).into()
            }
        }
    }
}

impl Call<'_> {
    /// The JSON form of `value`. An integer stays an integer and a `float64` a float, even if it is whole.
    pub fn to_json(&mut self, value: &Value) -> Result<serde_json::Value, Failure> {
        let size = self.measure(value)?;
        self.allocate(size)?;
        tree(value)
    }

    /// What `json.Marshal` writes: compact, with `<`, `>` and `&` escaped, and with a struct's fields in order.
    pub fn json_text(&mut self, value: &Value) -> Result<String, Failure> {
        self.measure(value)?;
        let mut out = String::new();
        self.write_json(&mut out, value)?;
        Ok(out)
    }

    fn write_json(&self, out: &mut String, value: &Value) -> Result<(), Failure> {
        match value {
            Value::Uint64(number) => *out += &number.to_string(),
            Value::String(bytes) => *out += &scalar(Arg::String(bytes))?,
            Value::List(items) if !items.is_nil() => {
                out.push('[');
                for (position, item) in items.iter().enumerate() {
                    out.extend((position > 0).then_some(','));
                    self.write_json(out, item)?;
                }
                out.push(']');
            }
            Value::Map(map) if !map.is_nil() => {
                self.write_object(out, map.entries().iter().map(|(key, item)| (&**key, item)))?;
            }
            Value::Opaque(opaque) => match opaque.json() {
                Json::Value(value) => self.write_json(out, &value)?,
                Json::Struct(fields) => {
                    self.write_object(out, fields.iter().map(|(key, item)| (key.as_bytes(), item)))?
                }
                Json::Unsupported => return Err(unsupported(&**opaque)),
            },
            _ => *out += &scalar((&tree(value)?).into())?,
        }
        Ok(self.check_string(out.len())?)
    }

    fn write_object<'v>(
        &self,
        out: &mut String,
        fields: impl Iterator<Item = (&'v [u8], &'v Value)>,
    ) -> Result<(), Failure> {
        out.push('{');
        for (position, (key, item)) in fields.enumerate() {
            out.extend((position > 0).then_some(','));
            *out += &scalar(Arg::String(key))?;
            out.push(':');
            self.write_json(out, item)?;
        }
        out.push('}');
        Ok(())
    }
}

fn tree(value: &Value) -> Result<serde_json::Value, Failure> {
    Ok(match value {
        Value::Nil => serde_json::Value::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Int(number) | Value::Int64(number) => (*number).into(),
        Value::Uint8(number) => (*number).into(),
        Value::Uint64(number) => (*number).into(),
        Value::Float(number) if number.is_finite() => (*number).into(),
        Value::Float(number) => scalar(Arg::Float(*number))?.into(),
        Value::Complex(..) => return Err("json: unsupported type: complex128".into()),
        Value::String(bytes) => bytes.text().into(),
        Value::Bytes(bytes) => BASE64_STANDARD.encode(bytes).into(),
        Value::List(items) if items.is_nil() => serde_json::Value::Null,
        Value::List(items) => items.iter().map(tree).collect::<Result<_, _>>()?,
        Value::Map(map) if map.is_nil() => serde_json::Value::Null,
        Value::Map(map) => map
            .entries()
            .iter()
            .map(|(key, item)| tree(item).map(|item| (key.text(), item)))
            .collect::<Result<_, _>>()?,
        Value::Opaque(opaque) => match opaque.json() {
            Json::Value(value) => tree(&value)?,
            Json::Struct(fields) => {
                fields.iter().map(|(key, item)| tree(item).map(|item| (*key, item))).collect::<Result<_, _>>()?
            }
            Json::Unsupported => return Err(unsupported(&**opaque)),
        },
    })
}

fn scalar(arg: Arg<'_>) -> Result<String, Failure> {
    gofmt::to_json(arg).map_err(Failure::new)
}

fn unsupported(opaque: &dyn Opaque) -> Failure {
    format!("json: unsupported type: {}", opaque.type_name()).into()
}
