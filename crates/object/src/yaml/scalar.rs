//! What an unquoted scalar means to Kubernetes, and how Go writes numbers.

use jiff::civil::DateTime;
use regex::Regex;
use serde_json::{Number, Value};

use crate::gofmt::{self, Arg};

/// A regular expression that is compiled on first use.
macro_rules! pattern {
    ($pattern:literal) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| $crate::yaml::scalar::compile($pattern));
        &*PATTERN
    }};
}
pub(super) use pattern;

#[expect(clippy::expect_used, reason = "every pattern is a literal that the tests use")]
pub(super) fn compile(pattern: &'static str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

/// A scalar with its type.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Scalar {
    Null,
    Bool(bool),
    /// In the range of an `i64` or a `u64`.
    Int(i128),
    Float(f64),
    String(String),
}

impl Scalar {
    /// The value as a Kubernetes object would hold it. JSON has no infinity and no NaN.
    pub(super) fn into_value(self) -> Option<Value> {
        match self {
            Self::Null => Some(Value::Null),
            Self::Bool(value) => Some(value.into()),
            Self::Int(value) => i64::try_from(value).map(Value::from).ok().or_else(|| number(value as f64)),
            Self::Float(value) => number(value),
            Self::String(value) => Some(value.into()),
        }
    }

    /// The text that it becomes as a key, if it can be one.
    pub(super) fn into_key(self) -> Option<String> {
        match self {
            Self::Null => None,
            Self::Bool(value) => Some(value.to_string()),
            Self::Int(value) => i64::try_from(value).ok().map(|value| value.to_string()),
            Self::Float(value) => Some(match value as f32 {
                f32::INFINITY => ".inf".into(),
                f32::NEG_INFINITY => "-.inf".into(),
                value if value.is_nan() => ".nan".into(),
                // Through text, to keep only the digits that a 32-bit float has.
                value => shortest(value.to_string().parse().ok()?),
            }),
            Self::String(value) => Some(value),
        }
    }
}

/// A float after a trip through Go's JSON, which makes a whole number an integer.
pub(super) fn number(value: f64) -> Option<Value> {
    value.to_string().parse::<i64>().map(Value::from).ok().or_else(|| Number::from_f64(value).map(Value::Number))
}

/// The meaning of an unquoted scalar, or `None` if it is a string. A timestamp is a string.
pub(super) fn resolve(text: &str) -> Option<Scalar> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Scalar::Null),
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some(Scalar::Bool(true)),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            Some(Scalar::Bool(false))
        }
        ".nan" | ".NaN" | ".NAN" => Some(Scalar::Float(f64::NAN)),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Some(Scalar::Float(f64::INFINITY)),
        "-.inf" | "-.Inf" | "-.INF" => Some(Scalar::Float(f64::NEG_INFINITY)),
        // Only here must each underscore stand between two digits.
        _ if text.starts_with('.') => gofmt::parse_float(text).ok().map(Scalar::Float),
        _ if text.starts_with(|c: char| c.is_ascii_digit() || c == '+' || c == '-') => {
            let text = text.replace('_', "");
            integer(&text).map(Scalar::Int).or_else(|| float(&text))
        }
        _ => None,
    }
}

fn integer(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with(['+', '-']) {
        // Go's reader takes a sign after this one prefix.
        return i64::from_str_radix(text.strip_prefix("0b")?, 2).ok().map(i128::from);
    }
    let magnitude = i128::from(u64::from_str_radix(digits, radix).ok()?);
    let value = if text.starts_with('-') { -magnitude } else { magnitude };
    (unsigned.len() == text.len() || i64::try_from(value).is_ok()).then_some(value)
}

/// Rust's grammar for floats is YAML's, but for the words `inf` and `nan`, which are not finite.
fn float(text: &str) -> Option<Scalar> {
    text.parse().ok().filter(|value: &f64| value.is_finite()).map(Scalar::Float)
}

/// Whether Go's reader takes the text for a date or a time.
pub(super) fn is_timestamp(text: &str) -> bool {
    timestamp(text).is_some()
}

/// The time that Go's reader takes the text for, and its zone in seconds east of UTC.
pub(super) fn timestamp(text: &str) -> Option<(DateTime, i32)> {
    if text.as_bytes().get(4) != Some(&b'-') {
        return None;
    }
    let timestamp = pattern!(
        r"(?x) ^([0-9]{4}) - ([0-9]{1,2}) - ([0-9]{1,2}) (?:
            ([Tt] | \x20+) ([01]?[0-9] | 2[0-3]) : ([0-5]?[0-9]) : ([0-5]?[0-9]) (?:[.,]([0-9]+))?
            (Z | [-+] ([01][0-9] | 2[0-4]) : ([0-5][0-9] | 60))?
        )?$"
    );
    let parts = timestamp.captures(text)?;
    let part = |index| parts.get(index).map_or("", |part| part.as_str());
    let small = |index| part(index).parse::<i8>().unwrap_or_default();
    if part(9).is_empty() == part(4).eq_ignore_ascii_case("t") {
        return None;
    }
    let nanos = format!("{:0<9.9}", part(8)).parse().ok()?;
    let local = DateTime::new(part(1).parse().ok()?, small(2), small(3), small(5), small(6), small(7), nanos).ok()?;
    let offset = (i32::from(small(10)) * 60 + i32::from(small(11))) * 60;
    Some((local, if part(9).starts_with('-') { -offset } else { offset }))
}

/// A finite float as Go's YAML library writes it.
pub(super) fn shortest(value: f64) -> String {
    gofmt::to_utf8(&gofmt::sprintf("%g", &[Arg::Float(value)]).unwrap_or_default()).into()
}
