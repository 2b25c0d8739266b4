//! The case conversions of huandu/xstrings 1.5.

use super::{
    text::{first_rune, runes},
    unicode::{is_letter, is_punctuation, is_upper, to_lower, to_upper},
};

pub(crate) fn pascal(text: &[u8]) -> String {
    let mut out = String::new();
    let mut rest = runes(text).peekable();
    while let Some(connector) = rest.next_if(|character| is_connector(*character)) {
        out.push(connector);
    }
    let Some(first) = rest.next() else {
        // Upstream writes the last of nothing but connectors twice.
        out.extend(out.chars().next_back());
        return out;
    };
    // While a word is in capitals from its start, they are lowered.
    let mut in_capitals = is_upper(first);
    let mut held = to_upper(first);
    for character in rest {
        if is_connector(held) && !is_connector(character) {
            in_capitals = is_upper(character);
            held = to_upper(character);
            continue;
        }
        out.push(held);
        in_capitals &= is_upper(character);
        held = if in_capitals { to_lower(character) } else { character };
    }
    out.push(held);
    out
}

/// `snake_case` or `kebab-case`, by the connector.
pub(crate) fn connected(text: &[u8], connector: char) -> Vec<u8> {
    let mut words = Words { class: Class::Invalid, word: &[], rest: text, out: Vec::new(), connector };
    words.advance();
    while !words.rest.is_empty() {
        let previous = words.class;
        words.keep();
        match previous {
            Class::Connector | Class::Punctuation => {}
            Class::Number => words.keep_lower_case_run(),
            _ if words.class != Class::Number => words.connect(),
            _ if words.rest.is_empty() => {}
            // A number goes with the lower-case word after it, or else with the word before it.
            _ if next_word(words.rest).0 == Class::Alphabet => {
                words.connect();
                words.keep_lower_case_run();
            }
            _ => {
                words.keep();
                words.connect();
            }
        }
    }
    words.keep();
    words.out
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Invalid,
    Number,
    Upper,
    Alphabet,
    Connector,
    Punctuation,
    Other,
}

struct Words<'a> {
    class: Class,
    word: &'a [u8],
    rest: &'a [u8],
    out: Vec<u8>,
    connector: char,
}

impl Words<'_> {
    fn advance(&mut self) {
        let (class, length) = next_word(self.rest);
        self.class = class;
        (self.word, self.rest) = self.rest.split_at_checked(length).unwrap_or((self.rest, &[]));
    }

    /// Writes the current word and reads the next.
    fn keep(&mut self) {
        if matches!(self.class, Class::Upper | Class::Connector) {
            let lower = |character| match character {
                _ if is_connector(character) => self.connector,
                _ if is_upper(character) => to_lower(character),
                _ => character,
            };
            self.out.extend(runes(self.word).map(lower).collect::<String>().bytes());
        } else {
            self.out.extend(self.word);
        }
        self.advance();
    }

    fn keep_lower_case_run(&mut self) {
        while matches!(self.class, Class::Alphabet | Class::Number) {
            self.keep();
        }
        if self.class != Class::Invalid {
            self.connect();
        }
    }

    fn connect(&mut self) {
        if !matches!(self.class, Class::Connector | Class::Punctuation) {
            self.out.push(self.connector as u8);
        }
    }
}

/// The class and length of the word that `text` starts with.
fn next_word(text: &[u8]) -> (Class, usize) {
    let (first, length) = next_valid(text, char::REPLACEMENT_CHARACTER);
    let is_small = |c| is_alphabet(c) && !is_upper(c);
    let is_other = |c: char| !(is_connector(c) || is_alphabet(c) || c.is_numeric() || is_punctuation(c));
    let mut scan = Scan { text, end: length, last_start: 0, current: first };
    let class = match first {
        char::REPLACEMENT_CHARACTER => Class::Invalid,
        _ if is_connector(first) => scan.take(is_connector, Class::Connector),
        _ if is_punctuation(first) => scan.take(is_punctuation, Class::Punctuation),
        _ if is_upper(first) => {
            scan.take(is_upper, Class::Upper);
            if scan.end == length {
                scan.take(is_small, Class::Upper);
            } else if scan.end < text.len() && is_alphabet(scan.current) {
                // The last of several capitals starts the next word.
                scan.end = scan.last_start;
            }
            Class::Upper
        }
        _ if is_alphabet(first) => scan.take(is_small, Class::Alphabet),
        _ if first.is_numeric() => scan.take(char::is_numeric, Class::Number),
        _ => scan.take(is_other, Class::Other),
    };
    (class, scan.end)
}

struct Scan<'a> {
    text: &'a [u8],
    end: usize,
    last_start: usize,
    /// The last character looked at, taken or not.
    current: char,
}

impl Scan<'_> {
    fn take(&mut self, wanted: impl Fn(char) -> bool, class: Class) -> Class {
        while let Some(rest) = self.text.get(self.end..).filter(|rest| !rest.is_empty()) {
            let (character, length) = next_valid(rest, self.current);
            self.current = character;
            if !wanted(character) {
                break;
            }
            (self.last_start, self.end) = (self.end, self.end + length);
        }
        class
    }
}

/// The next valid character, or `fallback`, and the length up to its end.
fn next_valid(text: &[u8], fallback: char) -> (char, usize) {
    let mut length = 0;
    while let Some((character, bytes)) = text.get(length..).and_then(first_rune) {
        length += bytes.len();
        if character != char::REPLACEMENT_CHARACTER {
            return (character, length);
        }
    }
    (fallback, length)
}

fn is_connector(character: char) -> bool {
    character == '-' || character == '_' || character.is_whitespace()
}

/// A letter, but not a Han ideograph.
fn is_alphabet(character: char) -> bool {
    is_letter(character) && !matches!(u32::from(character), 0x3400..=0x4d85 | 0x4e00..=0x9fcc | 0x20000..=0x2b81d)
}
