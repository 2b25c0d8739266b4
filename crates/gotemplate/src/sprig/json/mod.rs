//! Values to and from JSON text.

mod decode;

use super::{ANY, Answer, STRING, or_else};
use crate::{Args, Call, Function, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("toJson", &[ANY], |call, args| or_else(compact(call, args), "")),
    Function::new("mustToJson", &[ANY], compact),
    Function::new("toPrettyJson", &[ANY], |call, args| or_else(pretty(call, args), "")),
    Function::new("mustToPrettyJson", &[ANY], pretty),
    Function::new("toRawJson", &[ANY], raw),
    Function::new("fromJson", &[STRING], |call, args| {
        or_else(decode::decode(call, args.bytes(0)).map(|decoded| decoded.value), Value::Nil)
    }),
    Function::new("mustFromJson", &[STRING], |call, args| match decode::decode(call, args.bytes(0))? {
        decoded if decoded.overflowed => Err("json: cannot unmarshal number into Go value of type float64".into()),
        decoded => Ok(decoded.value),
    }),
];

fn compact(call: &mut Call<'_>, args: &Args<'_>) -> Answer {
    Ok(call.json_text(args.get(0))?.into())
}

/// Leaves `<`, `>` and `&` unescaped.
fn raw(call: &mut Call<'_>, args: &Args<'_>) -> Answer {
    let text = call.json_text(args.get(0))?;
    // Between escaped backslashes, every backslash starts an escape.
    let parts =
        text.split(r"\\").map(|part| part.replace(r"\u003c", "<").replace(r"\u003e", ">").replace(r"\u0026", "&"));
    call.step(text.len() / 16)?;
    Ok(parts.collect::<Vec<_>>().join(r"\\").into())
}

/// `json.Indent` by two spaces.
fn pretty(call: &mut Call<'_>, args: &Args<'_>) -> Answer {
    let text = call.json_text(args.get(0))?;
    let (mut out, mut depth) = (Vec::new(), 0);
    let (mut in_string, mut escaped, mut previous) = (false, false, b' ');
    for byte in text.bytes() {
        if !in_string {
            let (opened, closes) = (matches!(previous, b'[' | b'{'), matches!(byte, b']' | b'}'));
            depth = depth + usize::from(opened) - usize::from(closes);
            if opened != closes || previous == b',' {
                out.push(b'\n');
                out.resize(out.len() + 2 * depth, b' ');
                call.check_string(out.len())?;
            }
            out.extend((previous == b':').then_some(b' '));
            previous = byte;
        }
        out.push(byte);
        in_string ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
    }
    Ok(out.into())
}
