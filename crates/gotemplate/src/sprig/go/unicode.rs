//! Go's `unicode` package. Rust's tests of the same names go by wider properties than the general category.

use std::sync::LazyLock;

use flatplane_object::gofmt;
use regex::Regex;

macro_rules! category {
    ($name:ident, $class:literal, $ascii:expr) => {
        pub(crate) fn $name(character: char) -> bool {
            static CLASS: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new($class).ok());
            if character.is_ascii() {
                return $ascii(&character);
            }
            CLASS.as_ref().is_some_and(|class| class.is_match(character.encode_utf8(&mut [0; 4])))
        }
    };
}

category!(is_letter, r"\pL", char::is_ascii_alphabetic);
category!(is_upper, r"\p{Lu}", char::is_ascii_uppercase);
category!(is_lower, r"\p{Ll}", char::is_ascii_lowercase);
category!(is_title, r"\p{Lt}", |_| false);
category!(is_digit, r"\p{Nd}", char::is_ascii_digit);
category!(is_punctuation, r"\pP", |c: &char| c.is_ascii_punctuation() && !"$+<=>^`|~".contains(*c));

pub(crate) fn to_lower(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

pub(crate) fn to_upper(character: char) -> char {
    if character.is_ascii() {
        return character.to_ascii_uppercase();
    }
    gofmt::to_upper(character.encode_utf8(&mut [0; 4]).as_bytes()).chars().next().unwrap_or(character)
}

pub(crate) fn to_title(character: char) -> char {
    match character {
        'Ǆ'..='ǆ' => 'ǅ',
        'Ǉ'..='ǉ' => 'ǈ',
        'Ǌ'..='ǌ' => 'ǋ',
        'Ǳ'..='ǳ' => 'ǲ',
        // Georgian has capitals, but starts no word with one.
        '\u{10d0}'..='\u{10ff}' => character,
        _ => to_upper(character),
    }
}
