//! JSON as Go's `json.Marshal` writes it. Compositions hash this text, so every byte counts.

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{Arg, chars, float::Decimal};

/// JSON cannot hold an infinity or a NaN, nor what only `fmt` can print.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("json: unsupported value: {0}")]
pub struct UnsupportedFloat(&'static str);

/// `json.Marshal`: compact, with sorted keys, and with `<`, `>` and `&` escaped.
pub fn to_json(arg: Arg<'_>) -> Result<String, UnsupportedFloat> {
    let mut out = String::new();
    write(&mut out, arg)?;
    Ok(out)
}

fn write(out: &mut String, arg: Arg<'_>) -> Result<(), UnsupportedFloat> {
    match arg {
        Arg::Nil => *out += "null",
        Arg::Bool(flag) => *out += &flag.to_string(),
        Arg::Int(number) | Arg::Int64(number) => *out += &number.to_string(),
        Arg::Uint8(number) => *out += &number.to_string(),
        Arg::Uint64(number) => *out += &number.to_string(),
        Arg::Bytes(bytes) => write_string(out, BASE64_STANDARD.encode(bytes).as_bytes()),
        Arg::Complex(..) => return Err(UnsupportedFloat("a complex number")),
        Arg::Composite(_) => return Err(UnsupportedFloat("a composite")),
        Arg::Float(number) => *out += &float(number)?,
        Arg::String(bytes) => write_string(out, bytes),
        Arg::List(items) => {
            out.push('[');
            for (position, item) in items.iter().enumerate() {
                out.extend((position > 0).then_some(','));
                write(out, item.into())?;
            }
            out.push(']');
        }
        Arg::Map(fields) => {
            out.push('{');
            for (position, (key, value)) in fields.iter().enumerate() {
                out.extend((position > 0).then_some(','));
                write_string(out, key.as_bytes());
                out.push(':');
                write(out, value.into())?;
            }
            out.push('}');
        }
    }
    Ok(())
}

fn float(number: f64) -> Result<String, UnsupportedFloat> {
    match number {
        f64::INFINITY => Err(UnsupportedFloat("+Inf")),
        f64::NEG_INFINITY => Err(UnsupportedFloat("-Inf")),
        _ if number.is_nan() => Err(UnsupportedFloat("NaN")),
        _ => {
            let sign = if number.is_sign_negative() { "-" } else { "" };
            let decimal = Decimal::shortest(number.abs());
            Ok(match decimal.exponent {
                -6..21 => format!("{sign}{}", decimal.plain()),
                exponent => format!("{sign}{}e{exponent:+}", decimal.mantissa(0)),
            })
        }
    }
}

fn write_string(out: &mut String, bytes: &[u8]) {
    out.push('"');
    for (character, bytes) in chars(bytes) {
        match (character, bytes.len()) {
            ('"' | '\\', _) => out.extend(['\\', character]),
            ('\u{8}', _) => *out += "\\b",
            ('\u{c}', _) => *out += "\\f",
            ('\n', _) => *out += "\\n",
            ('\r', _) => *out += "\\r",
            ('\t', _) => *out += "\\t",
            (..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}', _) | (char::REPLACEMENT_CHARACTER, 1) => {
                *out += &format!("\\u{:04x}", u32::from(character));
            }
            _ => out.push(character),
        }
    }
    out.push('"');
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn writes_what_go_writes() {
        let value = json!({"b": [2.0, 1e20, 1e21, 0.000001, 1.5e-7, -0.0, 7], "a": "<é>\n\u{1}"});
        let expected = r#"{"a":"\u003cé\u003e\n\u0001","b":[2,100000000000000000000,1e+21,0.000001,1.5e-7,-0,7]}"#;
        assert_eq!(to_json((&value).into()).unwrap(), expected);
        assert_eq!(to_json(Arg::Float(f64::NAN)), Err(UnsupportedFloat("NaN")));
    }
}
