//! Masterminds/goutils and `strings.Title`. Widths count bytes, and some functions read UTF-8 as if it were Latin-1.

use super::{
    text::{cut_last, runes},
    unicode,
};

const ELLIPSIS: &[u8] = b"...";

/// Shortens to `width`, which is at least 4, keeping the byte at `offset` in view.
pub(crate) fn abbreviate(text: &[u8], offset: i64, width: usize) -> Vec<u8> {
    if text.len() <= width {
        return text.to_vec();
    }
    let kept = width.saturating_sub(ELLIPSIS.len());
    let offset = usize::try_from(offset).unwrap_or(0).min(text.len() - kept);
    if offset <= 4 {
        [text.split_at(kept).0, ELLIPSIS].concat()
    } else {
        [ELLIPSIS, &abbreviate(text.split_at(offset).1, 0, kept)].concat()
    }
}

pub(crate) fn delete_whitespace(text: &[u8]) -> Vec<u8> {
    let latin1 = text.iter().copied().map(char::from);
    if !latin1.clone().any(char::is_whitespace) {
        return text.to_vec();
    }
    latin1.filter(|character| !character.is_whitespace()).collect::<String>().into_bytes()
}

pub(crate) fn initials(text: &[u8]) -> String {
    let words = text.split(|byte| char::from(*byte).is_whitespace());
    words.filter_map(|word| word.first().copied().map(char::from)).collect()
}

/// The lines that `text` wraps into.
pub(crate) fn wrap(text: &[u8], width: i64, break_words: bool) -> impl Iterator<Item = &[u8]> {
    let width = usize::try_from(width).unwrap_or(0).max(1);
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let mut text = rest.take()?;
        while let Some(after) = text.strip_prefix(b" ").filter(|_| text.len() > width) {
            text = after;
        }
        let Some(window) = text.get(..=width) else { return Some(text) };
        let (end, gap) = match cut_last(window, b' ') {
            Some((line, _)) => (line.len(), 1),
            None if break_words => (width, 0),
            None => (memchr::memchr(b' ', text).unwrap_or(text.len()), 1),
        };
        rest = text.get(end + gap..);
        text.get(..end)
    })
}

pub(crate) fn title(text: &[u8]) -> String {
    let separates = |c: char| if c.is_ascii() { !c.is_ascii_alphanumeric() && c != '_' } else { c.is_whitespace() };
    change_initials(text, separates, unicode::to_title)
}

pub(crate) fn untitle(text: &[u8]) -> String {
    change_initials(text, char::is_whitespace, unicode::to_lower)
}

fn change_initials(text: &[u8], separates: fn(char) -> bool, change: fn(char) -> char) -> String {
    let mut previous = ' ';
    runes(text).map(|c| if separates(std::mem::replace(&mut previous, c)) { change(c) } else { c }).collect()
}

pub(crate) fn swap_case(text: &[u8]) -> String {
    let mut previous = ' ';
    let swap = |character| match std::mem::replace(&mut previous, character) {
        _ if unicode::is_upper(character) || unicode::is_title(character) => unicode::to_lower(character),
        _ if !unicode::is_lower(character) => character,
        previous if previous.is_whitespace() => unicode::to_title(character),
        _ => unicode::to_upper(character),
    };
    runes(text).map(swap).collect()
}
