//! Go's `json.Unmarshal` into an `interface {}`.
//!
//! serde_json would refuse what Go repairs (invalid UTF-8, half a surrogate pair) and cannot be held to a budget.

use flatplane_object::gofmt;

use crate::{Call, Failure, Limit, List, Map, Str, Value, call::ENTRY_SIZE, limits::MAX_VALUE_DEPTH};

pub(super) struct Decoded {
    pub(super) value: Value,
    /// A number was too large. Go reports that, but goes on with nil in its place.
    pub(super) overflowed: bool,
}

pub(super) fn decode(call: &mut Call<'_>, text: &[u8]) -> Result<Decoded, Failure> {
    call.step(text.len() / 16)?;
    let mut decoder = Decoder { call, length: text.len(), rest: text, overflowed: false };
    let value = decoder.value(0)?;
    decoder.skip_space();
    if !decoder.rest.is_empty() {
        return Err(decoder.unexpected("after top-level value"));
    }
    Ok(Decoded { value, overflowed: decoder.overflowed })
}

struct Decoder<'a, 'c> {
    call: &'a mut Call<'c>,
    length: usize,
    rest: &'a [u8],
    overflowed: bool,
}

impl Decoder<'_, '_> {
    fn value(&mut self, depth: usize) -> Result<Value, Failure> {
        if depth > MAX_VALUE_DEPTH {
            return Err(Limit::ValueDepth.into());
        }
        self.call.step(1)?;
        self.call.allocate(ENTRY_SIZE)?;
        Ok(if self.token(b"{") {
            let entries = self.items(b"}", |decoder| {
                decoder.expect(b"\"", "looking for beginning of object key string")?;
                let key = decoder.string()?;
                decoder.expect(b":", "after object key")?;
                Ok((key, decoder.value(depth + 1)?))
            })?;
            Map::any(entries).into()
        } else if self.eat(b"[") {
            List::any(self.items(b"]", |decoder| decoder.value(depth + 1))?).into()
        } else if self.eat(b"\"") {
            self.string()?.into()
        } else if self.eat(b"true") {
            true.into()
        } else if self.eat(b"false") {
            false.into()
        } else if self.eat(b"null") {
            Value::Nil
        } else {
            self.number().ok_or_else(|| self.unexpected("looking for a value"))?
        })
    }

    fn items<T>(&mut self, end: &[u8], item: impl Fn(&mut Self) -> Result<T, Failure>) -> Result<Vec<T>, Failure> {
        let mut items = Vec::new();
        while !self.token(end) {
            if !items.is_empty() {
                self.expect(b",", "after an element")?;
            }
            self.call.check_list(items.len() + 1)?;
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn number(&mut self) -> Option<Value> {
        let start = self.rest;
        self.eat(b"-");
        if !self.eat(b"0") {
            self.digits()?;
        }
        if self.eat(b".") {
            self.digits()?;
        }
        if self.eat(b"e") || self.eat(b"E") {
            let _ = self.eat(b"+") || self.eat(b"-");
            self.digits()?;
        }
        let number: f64 = str::from_utf8(start.get(..start.len() - self.rest.len())?).ok()?.parse().ok()?;
        self.overflowed |= number.is_infinite();
        Some(if number.is_infinite() { Value::Nil } else { number.into() })
    }

    fn digits(&mut self) -> Option<()> {
        let count = self.rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.rest.split_off(..count).filter(|digits| !digits.is_empty()).map(drop)
    }

    /// Reads on from the opening quote.
    fn string(&mut self) -> Result<Str, Failure> {
        let mut out = String::new();
        loop {
            let plain = self.rest.iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..b' ')).count();
            out += &gofmt::to_utf8(self.rest.split_off(..plain).unwrap_or_default());
            if self.eat(b"\"") {
                self.call.allocate(out.len())?;
                return Ok(out.into());
            }
            out.push(self.escape().ok_or_else(|| self.unexpected("in string literal"))?);
        }
    }

    fn escape(&mut self) -> Option<char> {
        if let Some(first) = code_unit(self.rest) {
            let units = [first].into_iter().chain(self.rest.get(6..).and_then(code_unit));
            let character = char::decode_utf16(units).next()?.unwrap_or(char::REPLACEMENT_CHARACTER);
            return self.rest.split_off(..6 * character.len_utf16()).map(|_| character);
        }
        self.eat(b"\\").then_some(())?;
        let escapes = br#""\/bfnrt"#.iter().zip("\"\\/\u{8}\u{c}\n\r\t".chars());
        escapes.into_iter().find(|(letter, _)| self.eat(&[**letter])).map(|(_, character)| character)
    }

    fn skip_space(&mut self) {
        while let [b' ' | b'\t' | b'\n' | b'\r', rest @ ..] = self.rest {
            self.rest = rest;
        }
    }

    fn eat(&mut self, prefix: &[u8]) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn token(&mut self, token: &[u8]) -> bool {
        self.skip_space();
        self.eat(token)
    }

    fn expect(&mut self, token: &[u8], context: &str) -> Result<(), Failure> {
        if self.token(token) { Ok(()) } else { Err(self.unexpected(context)) }
    }

    fn unexpected(&self, context: &str) -> Failure {
        if self.rest.is_empty() {
            return "unexpected end of JSON input".into();
        }
        format!("invalid character at byte {} {context}", self.length - self.rest.len()).into()
    }
}

/// The `\uXXXX` that `text` starts with.
fn code_unit(text: &[u8]) -> Option<u16> {
    let digits = text.strip_prefix(br"\u")?.get(..4)?;
    digits.iter().try_fold(0, |unit, digit| Some(unit << 4 | char::from(*digit).to_digit(16)? as u16))
}
