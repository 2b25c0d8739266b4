//! The string transforms. Most take any value, and work on what `%v` prints for it.

use base64::{
    Engine, alphabet,
    engine::{GeneralPurpose, GeneralPurposeConfig},
};
use flatplane_object::{
    gofmt::{self, Arg, MAX_OUTPUT, TooLong},
    goregexp::Pattern,
};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use crate::{
    patch_and_transform::{
        input::{Regexp, Replace, StringTransform},
        validate,
    },
    sdk::input::suggest,
};

const CONVERSIONS: &[&str] =
    &["ToUpper", "ToLower", "ToJson", "ToBase64", "FromBase64", "ToSha1", "ToSha256", "ToSha512", "ToAdler32"];

/// Go ignores the unused bits of the last character.
const BASE64: GeneralPurpose =
    GeneralPurpose::new(&alphabet::STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));

pub(super) fn apply(settings: &StringTransform, value: Arg<'_>) -> Result<Vec<u8>, String> {
    let name = settings.r#type.as_str();
    let unset = |field| format!("string transform of type {name} {field} is not set");
    let result = match name {
        "Format" => {
            gofmt::sprintf(settings.fmt.as_ref().ok_or_else(|| unset("fmt"))?, &[value]).map_err(|e| e.to_string())?
        }
        "Convert" => convert(settings.convert.as_ref().ok_or_else(|| unset("convert"))?, value)?,
        "TrimPrefix" | "TrimSuffix" => {
            let (affix, text) = (settings.trim.as_ref().ok_or_else(|| unset("trim"))?.as_bytes(), display(value)?);
            let trimmed = if name == "TrimPrefix" { text.strip_prefix(affix) } else { text.strip_suffix(affix) };
            trimmed.unwrap_or(&text).to_vec()
        }
        "Regexp" => capture(settings.regexp.as_ref().ok_or_else(|| unset("regexp"))?, &display(value)?)?,
        "Join" => join(&settings.join.as_ref().ok_or_else(|| unset("join"))?.separator, value)?,
        "Replace" => replace(settings.replace.as_ref().ok_or_else(|| unset("replace"))?, &display(value)?)?,
        _ => {
            let hint = suggest(name, validate::STRING_TYPES);
            return Err(format!("type {name} is not supported for string transform type{hint}"));
        }
    };
    check_length(&result).map(|()| result)
}

fn convert(conversion: &str, value: Arg<'_>) -> Result<Vec<u8>, String> {
    let json = || gofmt::to_json(value).map_err(|error| format!("cannot marshal to JSON: {error}"));
    let hashed = |context| match value {
        Arg::String(text) => Ok(text.to_vec()),
        _ => json().map(String::into_bytes).map_err(|error| format!("{context}: {error}")),
    };
    let text = match conversion {
        "ToUpper" => gofmt::to_upper(&display(value)?),
        "ToLower" => gofmt::to_lower(&display(value)?),
        "ToJson" => json()?,
        "ToBase64" => BASE64.encode(display(value)?),
        "FromBase64" => {
            let mut text = display(value)?;
            text.retain(|byte| !matches!(byte, b'\r' | b'\n'));
            // The decoder's own error quotes a byte of what is probably a secret.
            return BASE64.decode(text).map_err(|_| "string is not valid base64".to_owned());
        }
        "ToSha1" => hex::encode(Sha1::digest(hashed("cannot generate hash")?)),
        "ToSha256" => hex::encode(Sha256::digest(hashed("cannot generate hash")?)),
        "ToSha512" => hex::encode(Sha512::digest(hashed("cannot generate hash")?)),
        "ToAdler32" => adler32(&hashed("unable to generate Adler checksum")?).to_string(),
        _ => {
            let hint = suggest(conversion, CONVERSIONS);
            return Err(format!("type {conversion} is not supported for string convert{hint}"));
        }
    };
    Ok(text.into_bytes())
}

fn adler32(bytes: &[u8]) -> u32 {
    const MODULUS: u32 = 65_521;
    let (low, high) = bytes.iter().fold((1, 0), |(low, high), byte| {
        let low = (low + u32::from(*byte)) % MODULUS;
        (low, (high + low) % MODULUS)
    });
    high << 16 | low
}

fn capture(settings: &Regexp, text: &[u8]) -> Result<Vec<u8>, String> {
    let unusable = |error| format!("could not compile regexp: {error}");
    let unmatched =
        || format!("regexp {} had no matches for group {}", gofmt::quote(&settings.r#match), settings.group);
    let pattern = Pattern::parse(&settings.r#match).map_err(unusable)?;
    let group = usize::try_from(settings.group).ok().filter(|group| *group <= pattern.groups).ok_or_else(unmatched)?;
    let valid = gofmt::to_utf8(text);
    let groups = pattern.compile().map_err(unusable)?.captures(&valid).ok_or_else(unmatched)?;
    // An invalid byte is matched as U+FFFD but captured as itself, so positions are carried over in characters.
    let found = groups.get(group).map_or(0..0, |found| found.range());
    let characters = valid.char_indices().zip(gofmt::chars(text));
    Ok(characters.filter(|((at, _), _)| found.contains(at)).flat_map(|(_, (_, bytes))| bytes).copied().collect())
}

fn join(separator: &str, value: Arg<'_>) -> Result<Vec<u8>, String> {
    let Arg::List(items) = value else { return Err("could not parse input array".to_owned()) };
    let mut joined = Vec::new();
    for item in items {
        joined.extend(display(item.into())?);
        joined.extend(separator.as_bytes());
        check_length(&joined)?;
    }
    // Upstream takes off one byte, however long the last separator is.
    if !separator.is_empty() {
        joined.pop();
    }
    Ok(joined)
}

fn replace(settings: &Replace, mut text: &[u8]) -> Result<Vec<u8>, String> {
    let (search, replacement) = (settings.search.as_bytes(), settings.replace.as_bytes());
    let mut replaced = Vec::new();
    let mut append = |before: &[u8], after: &[u8]| {
        replaced.extend(before.iter().chain(after));
        check_length(&replaced)
    };
    if search.is_empty() {
        gofmt::chars(text).try_for_each(|(_, character)| append(replacement, character))?;
        append(replacement, b"")?;
    } else {
        while let Some((before, rest)) = memchr::memmem::find(text, search).map(|at| text.split_at(at)) {
            append(before, replacement)?;
            text = rest.strip_prefix(search).unwrap_or_default();
        }
        append(text, b"")?;
    }
    Ok(replaced)
}

fn display(value: Arg<'_>) -> Result<Vec<u8>, String> {
    gofmt::display(value).map_err(|error| error.to_string())
}

fn check_length(text: &[u8]) -> Result<(), String> {
    if text.len() > MAX_OUTPUT { Err(TooLong.to_string()) } else { Ok(()) }
}
