//! Go's `strings` package, on bytes that need not be UTF-8.

use std::iter;

use flatplane_object::gofmt::chars;
use memchr::memmem;

pub(crate) fn runes(text: &[u8]) -> impl Iterator<Item = char> {
    chars(text).map(|(character, _)| character)
}

/// The parts before and after the first `separator`.
pub(crate) fn cut<'a>(text: &'a [u8], separator: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    let (before, rest) = text.split_at_checked(memmem::find(text, separator)?)?;
    Some((before, rest.get(separator.len()..)?))
}

/// The parts before and after the last `separator`.
pub(crate) fn cut_last(text: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let (before, rest) = text.split_at_checked(memchr::memrchr(separator, text)?)?;
    Some((before, rest.get(1..)?))
}

/// The first character and its bytes. It reads no further, however long the text is.
pub(crate) fn first_rune(text: &[u8]) -> Option<(char, &[u8])> {
    chars(text.get(..4).unwrap_or(text)).next()
}

/// `strings.SplitN`: at most `limit` parts, unless that is negative. An empty separator splits into characters.
pub(crate) fn split<'a>(text: &'a [u8], separator: &'a [u8], limit: i64) -> impl Iterator<Item = &'a [u8]> {
    let mut left = u64::try_from(limit).unwrap_or(u64::MAX);
    let mut rest = Some(text);
    let finder = memmem::Finder::new(separator);
    iter::from_fn(move || {
        let text = rest.take().filter(|text| !(text.is_empty() && separator.is_empty()))?;
        left = left.checked_sub(1)?;
        let end = if separator.is_empty() { first_rune(text).map(|(_, bytes)| bytes.len()) } else { finder.find(text) };
        let Some(end) = end.filter(|_| left > 0) else { return Some(text) };
        rest = text.get(end + separator.len()..);
        text.get(..end)
    })
}

/// `strings.TrimFunc`.
pub(crate) fn trim(text: &[u8], unwanted: impl Fn(char) -> bool) -> &[u8] {
    let (mut start, mut end, mut at) = (None, 0, 0);
    for (character, bytes) in chars(text) {
        if !unwanted(character) {
            start = start.or(Some(at));
            end = at + bytes.len();
        }
        at += bytes.len();
    }
    text.get(start.unwrap_or(0)..end).unwrap_or_default()
}
