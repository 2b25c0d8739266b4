//! Go's `fmt.Sprintf`, `strconv` and `encoding/json`, over JSON values.
//!
//! Go's strings are bytes, so the results are too. A JSON number held as an integer is an `int64` and any other is a
//! `float64`: the caller decides which it has, and the two print differently.

mod composite;
mod directive;
mod float;
mod json;
mod printer;
mod text;

use std::borrow::Cow;

pub use composite::{Composite, Label, Shape, Visitor};
pub use float::{ParseFloatError, parse_float, plain_float};
pub use json::{UnsupportedFloat, to_json};
use serde_json::Value;
pub use text::{chars, is_printable, quote, to_lower, to_upper, to_utf8};

use crate::Map;

/// The most that one call prints, in bytes. A short format can ask for gigabytes of padding.
pub const MAX_OUTPUT: usize = 4 << 20;

/// A Go value to print.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arg<'a> {
    /// `nil`.
    Nil,
    /// A `bool`.
    Bool(bool),
    /// An `int`, such as a template's literal. It differs from an `int64` only in its name.
    Int(i64),
    /// An `int64`.
    Int64(i64),
    /// A `uint8`.
    Uint8(u8),
    /// A `uint64`.
    Uint64(u64),
    /// A `float64`.
    Float(f64),
    /// A `complex128`: the real and the imaginary part.
    Complex(f64, f64),
    /// A `[]byte`.
    Bytes(&'a [u8]),
    /// A `string`.
    String(&'a [u8]),
    /// A `[]any`.
    List(&'a [Value]),
    /// A `map[string]any`.
    Map(&'a Map),
    /// A value of any other type.
    Composite(&'a dyn Composite),
}

/// The result would be longer than [`MAX_OUTPUT`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the resulting string would be longer than {} MiB", MAX_OUTPUT >> 20)]
pub struct TooLong;

impl<'a> From<&'a Value> for Arg<'a> {
    fn from(value: &'a Value) -> Self {
        match value {
            Value::Null => Self::Nil,
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Number(number) => {
                number.as_i64().map_or_else(|| Self::Float(number.as_f64().unwrap_or(f64::NAN)), Self::Int64)
            }
            Value::String(text) => text.as_str().into(),
            Value::Array(items) => Self::List(items),
            Value::Object(fields) => Self::Map(fields),
        }
    }
}

impl<'a> From<&'a str> for Arg<'a> {
    fn from(text: &'a str) -> Self {
        Self::String(text.as_bytes())
    }
}

impl Arg<'_> {
    /// What `%T` prints. For the name of a [`Composite`], ask it.
    pub fn type_name(self) -> &'static str {
        match self {
            Self::Nil => "<nil>",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Int64(_) => "int64",
            Self::Uint8(_) => "uint8",
            Self::Uint64(_) => "uint64",
            Self::Float(_) => "float64",
            Self::Complex(..) => "complex128",
            Self::Bytes(_) => "[]uint8",
            Self::String(_) => "string",
            Self::List(_) => "[]interface {}",
            Self::Map(_) => "map[string]interface {}",
            Self::Composite(_) => "interface {}",
        }
    }

    fn exact_type_name(self) -> Cow<'static, str> {
        if let Self::Composite(composite) = self { composite.type_name() } else { self.type_name().into() }
    }

    fn integer(self) -> Option<i128> {
        match self {
            Self::Int(number) | Self::Int64(number) => Some(number.into()),
            Self::Uint8(number) => Some(number.into()),
            Self::Uint64(number) => Some(number.into()),
            _ => None,
        }
    }
}

/// `fmt.Sprintf`. As in Go, a mistake in the format is printed, not returned. `%p` has no address to print, and is a
/// bad verb for every type.
pub fn sprintf(format: impl AsRef<[u8]>, args: &[Arg<'_>]) -> Result<Vec<u8>, TooLong> {
    sprintf_within(MAX_OUTPUT, format.as_ref(), args)
}

/// [`sprintf`] with another limit than [`MAX_OUTPUT`].
pub fn sprintf_within(limit: usize, format: &[u8], args: &[Arg<'_>]) -> Result<Vec<u8>, TooLong> {
    directive::run(limit, format, args)
}

/// What `%v` prints.
pub fn display(arg: Arg<'_>) -> Result<Vec<u8>, TooLong> {
    sprintf("%v", &[arg])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each line is a format, its arguments, and what Go 1.26 printed.
    #[test]
    fn prints_what_go_prints() {
        for line in include_str!("sprintf.jsonl").lines() {
            let (format, args, expected): (String, Vec<Value>, String) = serde_json::from_str(line).unwrap();
            let args: Vec<_> = args.iter().map(Arg::from).collect();
            assert_eq!(to_utf8(&sprintf(&format, &args).unwrap()), expected, "{line}");
        }
    }

    #[test]
    fn keeps_bytes_that_are_not_utf8() {
        let bytes = Arg::String(b"a\xff");
        assert_eq!(sprintf("%3s %[1]q %[1]x", &[bytes]).unwrap(), b" a\xff \"a\\xff\" 61ff");
    }

    #[test]
    fn stops_at_the_limit() {
        let list = vec![Value::from(1); 100_000];
        assert_eq!(sprintf("%999999d", &[Arg::List(&list)]), Err(TooLong));
        assert_eq!(sprintf("%.999999[1]f".repeat(100_000), &[Arg::Float(0.1)]), Err(TooLong));
    }
}
