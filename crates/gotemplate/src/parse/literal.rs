//! The values of numbers, characters and strings in the source.

use flatplane_object::gofmt;

const INVALID: &str = "invalid syntax";

/// An untyped constant: its value as each type that can hold it exactly.
#[derive(Debug, Default)]
pub(crate) struct Number {
    pub(crate) text: Box<str>,
    pub(crate) int: Option<i64>,
    pub(crate) uint: Option<u64>,
    pub(crate) float: Option<f64>,
    pub(crate) complex: Option<(f64, f64)>,
    /// It is a `float64` where any type will do.
    pub(crate) prefers_float: bool,
}

impl Number {
    pub(super) fn character(text: &str) -> Result<Self, String> {
        let mut rest = text.get(1..).unwrap_or_default();
        let code = match unescape(&mut rest, '\'').ok_or(INVALID)? {
            Unit::Byte(byte) => u32::from(byte),
            Unit::Character(character) => u32::from(character),
        };
        if rest != "'" {
            return Err(format!("malformed character constant: {text}"));
        }
        Ok(Self::from_float(text, code.into()))
    }

    /// Reads the likes of `1+2i`.
    pub(super) fn complex(text: &str) -> Result<Self, String> {
        let parts = text.strip_suffix('i').unwrap_or(text);
        let mut splits = parts.match_indices(['+', '-']).filter_map(|(sign, _)| parts.split_at_checked(sign));
        let both = splits.find_map(|(real, imaginary)| Some((float(real)?, float(imaginary)?)));
        both.map(|(real, imaginary)| Self::from_complex(text, real, imaginary)).ok_or_else(|| illegal(text))
    }

    pub(super) fn parse(text: &str) -> Result<Self, String> {
        if let Some(imaginary) = text.strip_suffix('i').and_then(float) {
            return Ok(Self::from_complex(text, 0.0, imaginary));
        }
        // Go looks for a hexadecimal prefix only at the very start, so `-0x1e` is a float.
        let is_hex_integer = (text.starts_with("0x") || text.starts_with("0X")) && !text.contains(['p', 'P']);
        let looks_float = text.contains(['.', 'e', 'E', 'p', 'P']);
        let prefers_float = looks_float && !is_hex_integer;

        let whole = integer(text);
        let int = whole.and_then(|whole| i64::try_from(whole).ok());
        let uint = whole.filter(|whole| *whole == 0 || !text.starts_with('+')).and_then(|whole| whole.try_into().ok());
        if let Some(float) = int.map(|int| int as f64).or(uint.map(|uint: u64| uint as f64)) {
            return Ok(Self { text: text.into(), int, uint, float: Some(float), complex: None, prefers_float });
        }
        match float(text) {
            Some(float) if looks_float => Ok(Self { prefers_float, ..Self::from_float(text, float) }),
            Some(_) => Err(format!("integer overflow: {}", gofmt::quote(text))),
            None => Err(illegal(text)),
        }
    }

    fn from_float(text: &str, float: f64) -> Self {
        let whole = (float.fract() == 0.0).then_some(float as i128);
        let (int, uint) =
            (whole.and_then(|whole| whole.try_into().ok()), whole.and_then(|whole| whole.try_into().ok()));
        Self { text: text.into(), int, uint, float: Some(float), ..Self::default() }
    }

    fn from_complex(text: &str, real: f64, imaginary: f64) -> Self {
        let simple = if imaginary == 0.0 { Self::from_float(text, real) } else { Self::default() };
        Self { text: text.into(), complex: Some((real, imaginary)), ..simple }
    }
}

fn illegal(text: &str) -> String {
    format!("illegal number syntax: {}", gofmt::quote(text))
}

fn float(text: &str) -> Option<f64> {
    gofmt::parse_float(text).ok()
}

/// An integer in Go's syntax: a sign, a base prefix, and underscores that each stand before a digit.
fn integer(text: &str) -> Option<i128> {
    let size = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match size.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ => (if size.starts_with('0') { 8 } else { 10 }, size),
    };
    if size.starts_with('_') || size.ends_with('_') || size.contains("__") {
        return None;
    }
    let size = i128::from_str_radix(&digits.replace('_', ""), radix).ok()?;
    Some(if text.starts_with('-') { -size } else { size })
}

/// The bytes of a quoted or raw string, which the lexer has found to be closed.
pub(super) fn unquote(text: &str) -> Result<Vec<u8>, String> {
    let mut rest = text.get(1..text.len().saturating_sub(1)).unwrap_or_default();
    if text.starts_with('`') {
        return Ok(rest.replace('\r', "").into_bytes());
    }
    let mut bytes = Vec::with_capacity(rest.len());
    while !rest.is_empty() {
        match unescape(&mut rest, '"').ok_or(INVALID)? {
            Unit::Byte(byte) => bytes.push(byte),
            Unit::Character(character) => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    Ok(bytes)
}

enum Unit {
    Byte(u8),
    Character(char),
}

/// Reads one character or escape of a literal between `mark`s.
fn unescape(rest: &mut &str, mark: char) -> Option<Unit> {
    let mut characters = rest.chars();
    let first = characters.next().filter(|first| *first != mark)?;
    let escape = if first == '\\' { Some(characters.next()?) } else { None };
    let mut digits = |count, radix, start| {
        (0..count).try_fold(start, |code, _| Some(code * radix + characters.next()?.to_digit(radix)?))
    };
    let unit = match escape {
        None => Unit::Character(first),
        Some('x') => Unit::Byte(digits(2, 16, 0)?.try_into().ok()?),
        Some(high @ '0'..='7') => Unit::Byte(digits(2, 8, high.to_digit(8)?)?.try_into().ok()?),
        Some('u') => Unit::Character(char::from_u32(digits(4, 16, 0)?)?),
        Some('U') => Unit::Character(char::from_u32(digits(8, 16, 0)?)?),
        Some(itself) if itself == mark || itself == '\\' => Unit::Character(itself),
        Some(letter) => Unit::Byte("abtnvfr".chars().zip(7..).find(|(known, _)| *known == letter)?.1),
    };
    *rest = characters.as_str();
    Some(unit)
}
