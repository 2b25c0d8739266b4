//! Base64, base32 and checksums.

use base64::{Engine, prelude::BASE64_STANDARD};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use super::{Answer, STRING, go::base, strings::by_character};
use crate::{Args, Call, Function, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("b64enc", &[STRING], |_, args| Ok(BASE64_STANDARD.encode(args.bytes(0)).into())),
    Function::new("b64dec", &[STRING], |call, args| by_character(call, args, |text| or_error(base::decode64(text)))),
    Function::new("b32enc", &[STRING], |call, args| by_character(call, args, base::encode32)),
    Function::new("b32dec", &[STRING], |call, args| by_character(call, args, |text| or_error(base::decode32(text)))),
    Function::new("sha1sum", &[STRING], digest::<Sha1>),
    Function::new("sha256sum", &[STRING], digest::<Sha256>),
    Function::new("sha512sum", &[STRING], digest::<Sha512>),
    Function::new("adler32sum", &[STRING], |call, args| by_character(call, args, adler32)),
];

/// Sprig returns the error as if it were the decoded text.
fn or_error(decoded: Result<Vec<u8>, base::Corrupt>) -> Value {
    decoded.map_or_else(|error| error.to_string().into(), Value::from)
}

fn digest<D: Digest>(call: &mut Call<'_>, args: &Args<'_>) -> Answer {
    call.step(args.bytes(0).len() / 16)?;
    Ok(hex::encode(D::digest(args.bytes(0))).into())
}

fn adler32(bytes: &[u8]) -> String {
    const MODULUS: u32 = 65_521;
    let (low, high) = bytes.iter().fold((1, 0), |(low, high), byte| {
        let low = (low + u32::from(*byte)) % MODULUS;
        (low, (high + low) % MODULUS)
    });
    (high << 16 | low).to_string()
}
