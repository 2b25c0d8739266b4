//! The patterns of an activation policy, which are those of Go's `filepath.Match`.

use std::str::Chars;

use regex::Regex;

/// `pattern` as an expression for whole names, unless it is malformed.
pub(super) fn compile(pattern: &str) -> Option<Regex> {
    let (mut rest, mut expression) = (pattern.chars(), String::new());
    while let Some(next) = rest.next() {
        expression += &match next {
            '*' => ".*".to_owned(),
            '?' => ".".to_owned(),
            '[' => class(&mut rest)?,
            '\\' => literal(rest.next()?),
            other => literal(other),
        };
    }
    Regex::new(&format!("^{expression}$")).ok()
}

/// The class whose `[` has been read.
fn class(rest: &mut Chars<'_>) -> Option<String> {
    let mut class = if skip(rest, '^') { "[^" } else { "[" }.to_owned();
    loop {
        class += &member(rest)?;
        if skip(rest, '-') {
            class = format!("{class}-{}", member(rest)?);
        }
        if skip(rest, ']') {
            return Some(class + "]");
        }
    }
}

fn member(rest: &mut Chars<'_>) -> Option<String> {
    match rest.next()? {
        '-' | ']' => None,
        '\\' => rest.next().map(literal),
        other => Some(literal(other)),
    }
}

fn skip(rest: &mut Chars<'_>, mark: char) -> bool {
    rest.as_str().starts_with(mark) && rest.next().is_some()
}

fn literal(character: char) -> String {
    regex::escape(&character.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_whole_names() {
        let matches = |pattern| compile(pattern).unwrap().is_match("buckets.s3.example.org");
        for pattern in ["*", "**.org", "*.s3.*", "bucket?.s[0-9].example.org", "[^c-z]*", r"buckets\.*", "[ab]*"] {
            assert!(matches(pattern), "{pattern}");
        }
        for pattern in ["", "buckets", "*.example", "bucket..s3.*", "[!c]*", "[^b]*", r"\*", "(buckets|a).*"] {
            assert!(!matches(pattern), "{pattern}");
        }
        for pattern in ["[", "[]", "[a-]", "[-a]", "[a", "a\\"] {
            assert!(compile(pattern).is_none(), "{pattern}");
        }
    }
}
