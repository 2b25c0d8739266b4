//! JSON to and from the encoding of `google.protobuf.Struct`.
//!
//! Generated code would build a second tree on the way, and spends three of its hundred levels of recursion on each
//! level of JSON: too few for a CRD.
//!
//! ```text
//! Struct    { repeated Entry = 1 }       Entry { string key = 1; Value = 2 }
//! ListValue { repeated Value = 1 }       Value { null = 1 | double = 2 | string = 3 | bool = 4 | Struct = 5 | ListValue = 6 }
//! ```

use flatplane_object::Map;
use prost::{
    bytes::Bytes,
    encoding::{DecodeContext, WireType, decode_key, decode_varint, encode_varint, skip_field},
};
use serde_json::Value;

/// The deepest JSON accepted. `serde_json` reads 127 levels, and an object must still be readable when the API server
/// has added its `managedFields` and put it in a list.
pub(crate) const MAX_DEPTH: usize = 100;

const ITEM: u32 = 1;
const ENTRY_KEY: u32 = 1;
const ENTRY_VALUE: u32 = 2;
const NULL: u32 = 1;
const NUMBER: u32 = 2;
const STRING: u32 = 3;
const BOOL: u32 = 4;
const STRUCT: u32 = 5;
const LIST: u32 = 6;

/// Some bytes are not a usable `Struct`.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// They are not one at all.
    #[error("is not a valid protobuf Struct")]
    Malformed,
    /// They are one, but too deep to be an object.
    #[error("is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
}

/// Encodes `fields`, in the order of their keys.
pub fn encode(fields: &Map) -> Bytes {
    let mut writer = Writer::default();
    writer.fields(fields);
    writer.reversed.reverse();
    writer.reversed.into()
}

/// Writes from the last byte to the first, so that a message's length is known by the time its prefix is due.
#[derive(Default)]
struct Writer {
    reversed: Vec<u8>,
}

impl Writer {
    fn fields(&mut self, fields: &Map) {
        for (key, value) in fields.iter().rev() {
            self.delimited(ITEM, |entry| {
                entry.delimited(ENTRY_VALUE, |writer| writer.value(value));
                entry.delimited(ENTRY_KEY, |writer| writer.bytes(key.as_bytes()));
            });
        }
    }

    fn value(&mut self, value: &Value) {
        match value {
            Value::Null => self.fixed(NULL, WireType::Varint, &[0]),
            Value::Bool(flag) => self.fixed(BOOL, WireType::Varint, &[u8::from(*flag)]),
            Value::Number(number) => {
                self.fixed(NUMBER, WireType::SixtyFourBit, &number.as_f64().unwrap_or_default().to_le_bytes());
            }
            Value::String(text) => self.delimited(STRING, |writer| writer.bytes(text.as_bytes())),
            Value::Object(fields) => self.delimited(STRUCT, |writer| writer.fields(fields)),
            Value::Array(items) => self.delimited(LIST, |list| {
                items.iter().rev().for_each(|item| list.delimited(ITEM, |writer| writer.value(item)));
            }),
        }
    }

    fn fixed(&mut self, field: u32, wire_type: WireType, payload: &[u8]) {
        self.bytes(payload);
        self.varint(u64::from(field << 3 | wire_type as u32));
    }

    fn delimited(&mut self, field: u32, write: impl FnOnce(&mut Self)) {
        let end = self.reversed.len();
        write(self);
        self.varint((self.reversed.len() - end) as u64);
        self.fixed(field, WireType::LengthDelimited, &[]);
    }

    fn varint(&mut self, value: u64) {
        let start = self.reversed.len();
        encode_varint(value, &mut self.reversed);
        self.reversed.split_at_mut(start).1.reverse();
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.reversed.extend(bytes.iter().rev());
    }
}

/// Decodes a `Struct` to the JSON that Crossplane would make of it.
pub fn decode(bytes: &[u8]) -> Result<Map, Error> {
    read_struct(bytes, MAX_DEPTH)
}

pub(crate) enum Payload<'a> {
    Varint(u64),
    Double(f64),
    Delimited(&'a [u8]),
    Other,
}

/// Takes the next field off `message`.
pub(crate) fn next<'a>(message: &mut &'a [u8]) -> Result<Option<(u32, Payload<'a>)>, Error> {
    if message.is_empty() {
        return Ok(None);
    }
    let mut read = || {
        let (field, wire_type) = decode_key(message).ok()?;
        let payload = match wire_type {
            WireType::Varint => Payload::Varint(decode_varint(message).ok()?),
            WireType::SixtyFourBit => Payload::Double(f64::from_le_bytes(message.split_off(..8)?.try_into().ok()?)),
            WireType::LengthDelimited => {
                let length = usize::try_from(decode_varint(message).ok()?).ok()?;
                Payload::Delimited(message.split_off(..length)?)
            }
            _ => skip_field(wire_type, field, message, DecodeContext::default()).ok().map(|()| Payload::Other)?,
        };
        Some((field, payload))
    };
    read().map(Some).ok_or(Error::Malformed)
}

fn read_struct(mut message: &[u8], levels: usize) -> Result<Map, Error> {
    let levels = levels.checked_sub(1).ok_or(Error::TooDeep)?;
    let mut fields = Map::new();
    while let Some(field) = next(&mut message)? {
        let (ITEM, Payload::Delimited(mut entry)) = field else { continue };
        let (mut key, mut value) = (String::new(), Value::Null);
        while let Some(field) = next(&mut entry)? {
            match field {
                (ENTRY_KEY, Payload::Delimited(bytes)) => key = read_string(bytes)?,
                (ENTRY_VALUE, Payload::Delimited(bytes)) => value = read_value(bytes, levels)?,
                _ => {}
            }
        }
        fields.insert(key, value);
    }
    Ok(fields)
}

fn read_list(mut message: &[u8], levels: usize) -> Result<Vec<Value>, Error> {
    let levels = levels.checked_sub(1).ok_or(Error::TooDeep)?;
    let mut items = Vec::new();
    while let Some(field) = next(&mut message)? {
        if let (ITEM, Payload::Delimited(bytes)) = field {
            items.push(read_value(bytes, levels)?);
        }
    }
    Ok(items)
}

fn read_value(mut message: &[u8], levels: usize) -> Result<Value, Error> {
    let mut value = Value::Null;
    while let Some(field) = next(&mut message)? {
        value = match field {
            (NULL, Payload::Varint(_)) => Value::Null,
            (NUMBER, Payload::Double(double)) => number(double),
            (STRING, Payload::Delimited(bytes)) => read_string(bytes)?.into(),
            (BOOL, Payload::Varint(flag)) => Value::Bool(flag != 0),
            (STRUCT, Payload::Delimited(bytes)) => read_struct(bytes, levels)?.into(),
            (LIST, Payload::Delimited(bytes)) => read_list(bytes, levels)?.into(),
            _ => continue,
        };
    }
    Ok(value)
}

fn read_string(bytes: &[u8]) -> Result<String, Error> {
    str::from_utf8(bytes).map(str::to_owned).map_err(|_| Error::Malformed)
}

/// A double as Go puts it in JSON: a whole one has no fraction, and one that JSON cannot hold is a string.
fn number(double: f64) -> Value {
    const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    match double {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if double.is_nan() => "NaN".into(),
        _ if double.fract() != 0.0 => double.into(),
        _ if double.abs() <= EXACT => (double as i64).into(),
        // Beyond that, Go and Rust both print the shortest digits that read back the same, then zeros.
        _ => double.to_string().parse().map_or(double.into(), Value::Number),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn fields(value: Value) -> Map {
        value.as_object().unwrap().clone()
    }

    fn nested(levels: usize) -> Map {
        let wrap = |inner, level| if level % 2 == 0 { json!([inner]) } else { json!({"a": inner}) };
        fields(json!({"a": (1..levels).fold(json!(1), wrap)}))
    }

    #[test]
    fn numbers_read_as_go_prints_them() {
        let cases = [
            (3.0, json!(3)),
            (-0.0, json!(0)),
            (0.1, json!(0.1)),
            (-9_007_199_254_740_992.0, json!(-9_007_199_254_740_992_i64)),
            (2_f64.powi(62), json!(4_611_686_018_427_388_000_i64)),
            (1e19, json!(10_000_000_000_000_000_000_u64)),
            (1e300, json!(1e300)),
            (f64::NAN, json!("NaN")),
            (f64::INFINITY, json!("Infinity")),
            (f64::NEG_INFINITY, json!("-Infinity")),
        ];
        for (double, expected) in cases {
            assert_eq!(number(double), expected);
        }
    }

    #[test]
    fn depth_is_limited() {
        assert_eq!(decode(&encode(&nested(MAX_DEPTH))), Ok(nested(MAX_DEPTH)));
        assert_eq!(decode(&encode(&nested(MAX_DEPTH + 1))), Err(Error::TooDeep));
    }

    #[test]
    fn unknown_fields_are_skipped() {
        let original = fields(json!({"a": 1}));
        let unknown = [7 << 3, 1, 7 << 3 | 2, 1, 0, 7 << 3 | 5, 0, 0, 0, 0];
        assert_eq!(decode(&[&unknown[..], &encode(&original)].concat()), Ok(original));
    }

    #[test]
    fn damaged_bytes_are_refused_or_read_but_never_panic() {
        let intact = encode(&fields(json!({"a": [1.5, "é", null, true, {"b": "c".repeat(200)}]})));
        for length in 1..intact.len() {
            assert_eq!(decode(&intact[..length]), Err(Error::Malformed));
        }
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let mut bytes = intact.to_vec();
            bytes[rng.usize(..60)] = rng.u8(..);
            if let Ok(read) = decode(&bytes) {
                assert_eq!(decode(&encode(&read)), Ok(read));
            }
        }
    }
}
