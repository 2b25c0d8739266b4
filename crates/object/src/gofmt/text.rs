//! Go's view of a string: bytes that are usually UTF-8.

use std::borrow::Cow;

/// Each character with its bytes, as Go's `range` reads them: every invalid byte is a U+FFFD of its own.
pub fn chars(bytes: &[u8]) -> impl Iterator<Item = (char, &[u8])> {
    bytes.utf8_chunks().flat_map(|chunk| {
        let valid = chunk.valid();
        let characters = valid.chars().zip(valid.split_inclusive(|_| true).map(str::as_bytes));
        characters.chain(chunk.invalid().chunks(1).map(|byte| (char::REPLACEMENT_CHARACTER, byte)))
    })
}

/// The text as it is after a trip through JSON.
pub fn to_utf8(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| chars(bytes).map(|(character, _)| character).collect(), Cow::Borrowed)
}

/// `strings.ToUpper`, which maps each character to exactly one.
pub fn to_upper(bytes: &[u8]) -> String {
    let upper = |character: char| match u32::from(character) {
        // Greek vowels with a subscript iota have a single capital, though Unicode's full mapping gives two letters.
        code @ (0x1f80..=0x1f87 | 0x1f90..=0x1f97 | 0x1fa0..=0x1fa7) => char::from_u32(code + 8),
        code @ (0x1fb3 | 0x1fc3 | 0x1ff3) => char::from_u32(code + 9),
        _ => Some(character.to_uppercase()).filter(|upper| upper.len() == 1)?.next(),
    };
    chars(bytes).map(|(character, _)| upper(character).unwrap_or(character)).collect()
}

/// `strings.ToLower`, which maps each character to exactly one.
pub fn to_lower(bytes: &[u8]) -> String {
    chars(bytes).filter_map(|(character, _)| character.to_lowercase().next()).collect()
}

/// What `%q` prints.
pub fn quote(bytes: impl AsRef<[u8]>) -> String {
    quote_with(bytes.as_ref(), '"', false)
}

pub(super) fn quote_with(bytes: &[u8], mark: char, ascii_only: bool) -> String {
    let mut out = String::from(mark);
    for (character, bytes) in chars(bytes) {
        match (character, bytes) {
            _ if character == mark || character == '\\' => out.extend(['\\', character]),
            (_, [byte @ 7..=13]) => out.extend("\\".chars().chain("abtnvfr".chars().nth(usize::from(byte - 7)))),
            (_, [byte @ (..b' ' | 0x7f..)]) => out += &format!("\\x{byte:02x}"),
            _ if character.is_ascii() || (!ascii_only && is_printable(character)) => out.push(character),
            (..='\u{ffff}', _) => out += &format!("\\u{:04x}", u32::from(character)),
            _ => out += &format!("\\U{:08x}", u32::from(character)),
        }
    }
    out.push(mark);
    out
}

pub(super) fn can_backquote(bytes: &[u8]) -> bool {
    let awkward = |c: char| matches!(c, '`' | '\u{feff}') || (c.is_ascii_control() && c != '\t');
    str::from_utf8(bytes).is_ok_and(|text| !text.contains(awkward))
}

/// Whether it is a letter, mark, number, punctuation, symbol or the ASCII space.
pub fn is_printable(character: char) -> bool {
    if character.is_ascii() {
        return !character.is_ascii_control();
    }
    // Rust escapes by the same rule, except at the start of a string, where it escapes marks too.
    String::from_iter([' ', character]).escape_debug().count() == 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_case_one_character_at_a_time() {
        assert_eq!(to_upper("straße ᾳ".as_bytes()), "STRAßE ᾼ");
        assert_eq!(to_lower("İΟΣ".as_bytes()), "iοσ");
    }

    #[test]
    fn replaces_each_invalid_byte() {
        assert_eq!(to_utf8(b"a\xe2\x82"), "a\u{fffd}\u{fffd}");
    }
}
