//! Random strings, numbers and identifiers.

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{Answer, INT, STRING, go::text, strings::size};
use crate::{Args, Call, Function, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("randAlpha", &[INT], |call, args| characters(call, args, u8::is_ascii_alphabetic)),
    Function::new("randAlphaNum", &[INT], |call, args| characters(call, args, u8::is_ascii_alphanumeric)),
    Function::new("randNumeric", &[INT], |call, args| characters(call, args, u8::is_ascii_digit)),
    Function::new("randAscii", &[INT], |call, args| characters(call, args, |byte| (b' '..=b'~').contains(byte))),
    Function::new("randBytes", &[INT], |call, args| {
        let count = usize::try_from(args.int(0)).map_err(|_| "the number of bytes is negative")?;
        call.check_string(count.div_ceil(3).saturating_mul(4))?;
        call.step(count / 16)?;
        let mut bytes = vec![0; count];
        call.fill_random(&mut bytes)?;
        Ok(BASE64_STANDARD.encode(bytes).into())
    }),
    Function::new("randInt", &[INT, INT], |call, args| match args.int(1).wrapping_sub(args.int(0)) {
        span @ 1.. => Ok(Value::Int(args.int(0).wrapping_add_unsigned(call.random_below(span.unsigned_abs())?))),
        _ => Err("the maximum must be greater than the minimum".into()),
    }),
    Function::new("shuffle", &[STRING], |call, args| {
        call.step(args.bytes(0).len().saturating_mul(10))?;
        let mut characters: Vec<_> = text::runes(args.bytes(0)).collect();
        for last in (1..characters.len()).rev() {
            characters.swap(last, call.random_below(last as u64 + 1)? as usize);
        }
        Ok(String::from_iter(characters).into())
    }),
    Function::new("uuidv4", &[], |call, _| {
        let mut bytes = [0; 16];
        call.fill_random(&mut bytes)?;
        bytes[6] = bytes[6] & 0x0f | 0x40;
        bytes[8] = bytes[8] & 0x3f | 0x80;
        Ok([&bytes[..4], &bytes[4..6], &bytes[6..8], &bytes[8..10], &bytes[10..]].map(hex::encode).join("-").into())
    }),
];

fn characters(call: &mut Call<'_>, args: &Args<'_>, wanted: fn(&u8) -> bool) -> Answer {
    let (count, mut out) = (size(args.int(0)), Vec::new());
    call.check_string(count)?;
    // Drawing again, rather than taking a remainder, leaves no bias.
    while out.len() < count {
        let mut bytes = [0; 256];
        call.step(32)?;
        call.fill_random(&mut bytes)?;
        out.extend(bytes.map(|byte| byte & 0x7f).into_iter().filter(wanted).take(count - out.len()));
    }
    Ok(out.into())
}
