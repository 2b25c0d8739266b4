//! The order in which Go's YAML library prints keys: runs of digits by value, and letters after everything else.

use serde_json::Value;

use super::scalar::pattern;
use crate::Map;

/// The entries of `map`, in that order.
pub(super) fn sorted(map: &Map) -> Vec<(&str, &Value)> {
    sort(map.iter().map(|(key, value)| (key.as_str(), value)), |a, b| is_before(a.0, b.0, Library::V2))
}

/// The major version of Go's library.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Library {
    V2,
    /// Right after a digit, it puts letters first.
    V3,
}

pub(super) fn sort<T>(items: impl Iterator<Item = T>, is_before: impl Fn(&T, &T) -> bool) -> Vec<T> {
    // The order has cycles (a2 < a10 < a1b < a2), on which the standard sorts may panic. Insertion cannot.
    let mut sorted = Vec::new();
    for item in items {
        sorted.insert(sorted.partition_point(|earlier| !is_before(&item, earlier)), item);
    }
    sorted
}

pub(super) fn is_before(a: &str, b: &str, library: Library) -> bool {
    let Some(((at, x), y)) = a.char_indices().zip(b.chars()).find(|((_, x), y)| x != y) else {
        return a.len() < b.len();
    };
    let ((shared, a), (_, b)) = (a.split_at(at), b.split_at(at));
    let letters_first = library == Library::V3 && shared.ends_with(is_digit);
    match (is_letter(x), is_letter(y)) {
        (true, true) => x < y,
        (true, false) => letters_first,
        (false, true) => !letters_first,
        (false, false) => {
            // A zero inside a number counts, where a leading one does not.
            let inside = (x == '0' || y == '0') && shared.chars().rev().take_while(|&c| is_digit(c)).any(|c| c != '0');
            (digits(a, inside.into()), x) < (digits(b, inside.into()), y)
        }
    }
}

/// The value and length of the digits that `text` starts with, which wraps around as in Go.
fn digits(text: &str, start: i64) -> (i64, usize) {
    text.chars().take_while(|&c| is_digit(c)).fold((start, 0), |(value, length), digit| {
        (value.wrapping_mul(10).wrapping_add(digit as i64 - '0' as i64), length + 1)
    })
}

// Go's letters and digits are Unicode's categories L and Nd. `char`'s own tests take in more.

fn is_letter(c: char) -> bool {
    if c.is_ascii() { c.is_ascii_alphabetic() } else { pattern!(r"\p{L}").is_match(c.encode_utf8(&mut [0; 4])) }
}

fn is_digit(c: char) -> bool {
    if c.is_ascii() { c.is_ascii_digit() } else { pattern!(r"\p{Nd}").is_match(c.encode_utf8(&mut [0; 4])) }
}
