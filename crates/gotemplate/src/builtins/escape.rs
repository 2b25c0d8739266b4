//! `html`, `js` and `urlquery`.

use flatplane_object::gofmt;

use crate::{Args, Call, Failure, Value};

pub(super) fn html(call: &mut Call<'_>, args: &Args<'_>) -> Result<Value, Failure> {
    escape(call, args, |out, character, bytes| {
        out.extend_from_slice(match character {
            '\0' => "\u{fffd}".as_bytes(),
            '"' => b"&#34;",
            '\'' => b"&#39;",
            '&' => b"&amp;",
            '<' => b"&lt;",
            '>' => b"&gt;",
            _ => bytes,
        });
    })
}

pub(super) fn js(call: &mut Call<'_>, args: &Args<'_>) -> Result<Value, Failure> {
    escape(call, args, |out, character, bytes| match character {
        '\\' | '\'' | '"' => out.extend(b"\\".iter().chain(bytes)),
        _ if matches!(character, '<' | '>' | '&' | '=') || (character != '\x7f' && !gofmt::is_printable(character)) => {
            out.extend(format!("\\u{:04X}", u32::from(character)).bytes());
        }
        _ => out.extend_from_slice(bytes),
    })
}

pub(super) fn url_query(call: &mut Call<'_>, args: &Args<'_>) -> Result<Value, Failure> {
    escape(call, args, |out, character, bytes| match character {
        ' ' => out.push(b'+'),
        'a'..='z' | 'A'..='Z' | '0'..='9' | '-' | '_' | '.' | '~' => out.extend_from_slice(bytes),
        _ => out.extend(bytes.iter().flat_map(|byte| format!("%{byte:02X}").into_bytes())),
    })
}

/// Prints the arguments as an action would, and passes each character through `write`.
fn escape(call: &mut Call<'_>, args: &Args<'_>, write: fn(&mut Vec<u8>, char, &[u8])) -> Result<Value, Failure> {
    let shown = |arg: &Value| if arg.is_nil() { "<no value>".into() } else { arg.clone() };
    let text = call.sprint(&args.rest(0).iter().map(shown).collect::<Vec<_>>())?;
    call.step(text.len() / 4)?;
    let mut out = Vec::with_capacity(text.len());
    for (character, bytes) in gofmt::chars(&text) {
        write(&mut out, character, bytes);
    }
    Ok(out.into())
}
