//! Which of YAML's ways of writing a string Go's library picks.

use super::scalar::{self, pattern};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Style {
    Plain,
    SingleQuoted,
    DoubleQuoted,
    Literal,
}

pub(super) fn choose(text: &str) -> Style {
    let mut pairs = text.chars().zip(text.chars().skip(1));
    if !text.chars().all(is_printable) || pairs.clone().any(|(a, b)| a == ' ' && is_break(b)) {
        Style::DoubleQuoted
    } else if text.contains('\n') {
        if text.ends_with(' ') { Style::DoubleQuoted } else { Style::Literal }
    } else if looks_typed(text) || pairs.any(|(a, b)| is_break(a) && b == ' ') {
        Style::DoubleQuoted
    } else if looks_like_syntax(text) {
        Style::SingleQuoted
    } else {
        Style::Plain
    }
}

/// Whether some YAML reader would take the text, unquoted, for something other than a string.
fn looks_typed(text: &str) -> bool {
    let is_base_60 =
        || text.contains(':') && pattern!(r"^[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?$").is_match(text);
    let starts_like_a_number = text.starts_with(|c: char| c.is_ascii_digit() || c == '+' || c == '-');
    scalar::resolve(text).is_some() || starts_like_a_number && (scalar::is_timestamp(text) || is_base_60())
}

fn looks_like_syntax(text: &str) -> bool {
    text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
        || text.ends_with([' ', ':'])
        || ["---", "...", "- ", "? "].iter().any(|start| text.starts_with(start))
        || matches!(text, "-" | "?")
        || text.contains(": ")
        || text.contains(" #")
        || text.contains(is_break)
}

/// Whether a character is written as itself. Tabs and everything beyond U+FFFF are not.
pub(super) fn is_printable(c: char) -> bool {
    matches!(c, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}') && c != '\u{feff}'
}

/// Whether a character ends a line in YAML 1.1.
pub(super) fn is_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// How a character is escaped between double quotes.
pub(super) fn escape(c: char) -> String {
    let letter = match c {
        '\0' => '0',
        '\u{7}' => 'a',
        '\u{8}' => 'b',
        '\t' => 't',
        '\n' => 'n',
        '\u{b}' => 'v',
        '\u{c}' => 'f',
        '\r' => 'r',
        '\u{1b}' => 'e',
        '"' | '\\' => c,
        '\u{85}' => 'N',
        '\u{a0}' => '_',
        '\u{2028}' => 'L',
        '\u{2029}' => 'P',
        ..='\u{ff}' => return format!("\\x{:02X}", u32::from(c)),
        ..='\u{ffff}' => return format!("\\u{:04X}", u32::from(c)),
        _ => return format!("\\U{:08X}", u32::from(c)),
    };
    format!("\\{letter}")
}
