//! Just enough of KCL's lexer to tell code from comments and strings.
//!
//! It need agree with KCL only on valid code: a program that does not parse fails whatever its arguments are.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    /// A name, keyword or number, without the `$` that may escape it.
    Word(&'a str),
    /// A string, with its value if that is exactly as written.
    Text(Option<&'a str>),
    /// The end of a line, before one that starts a statement of the file itself: not indented, and in no bracket.
    TopLevel,
    /// The end of any other line, or of the code in a string.
    Break,
    /// `==`.
    Equals,
    /// Any other byte.
    Mark(u8),
}

/// The tokens of `code`, between two `TopLevel`s, and then those of each `${…}` in its strings.
pub(super) fn tokens(code: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut interpolations) = (vec![Token::TopLevel], Vec::new());
    lex(code, 0, &mut tokens, &mut interpolations);
    tokens.push(Token::TopLevel);
    while let Some(code) = interpolations.pop() {
        tokens.push(Token::Break);
        // Each ends at its first `}`, so none holds another.
        lex(code, 1, &mut tokens, &mut Vec::new());
    }
    tokens.push(Token::Break);
    tokens
}

fn lex<'a>(mut rest: &'a str, mut depth: usize, tokens: &mut Vec<Token<'a>>, interpolations: &mut Vec<&'a str>) {
    let is_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    loop {
        let (token, length) = match *rest.as_bytes() {
            [] => return,
            [b' ' | b'\t' | b'\r' | b'$', ..] => (None, 1),
            [b'\\', b'\n', ..] => (None, 2),
            [b'\\', b'\r', b'\n', ..] => (None, 3),
            [b'#', ..] => (None, rest.find('\n').unwrap_or(rest.len())),
            [b'\n', b' ' | b'\t' | b'\r', ..] => (Some(Token::Break), 1),
            [b'\n', ..] => (Some(if depth == 0 { Token::TopLevel } else { Token::Break }), 1),
            [b'=', b'=', ..] => (Some(Token::Equals), 2),
            [b'r' | b'R', quote @ (b'"' | b'\''), ..] => {
                let (_, length) = string(rest.split_at(1).1, quote);
                (Some(Token::Text(None)), 1 + length)
            }
            [quote @ (b'"' | b'\''), ..] => {
                let (body, length) = string(rest, quote);
                interpolations.extend(interpolated(body));
                let plain = length == body.len() + 2 && !body.contains(['\\', '$']);
                (Some(Token::Text(plain.then_some(body))), length)
            }
            [byte, ..] if is_word(byte) => {
                let length = rest.bytes().take_while(|&byte| is_word(byte)).count();
                (Some(Token::Word(rest.split_at(length).0)), length)
            }
            [byte, ..] => {
                match byte {
                    b'(' | b'[' | b'{' => depth += 1,
                    b')' | b']' | b'}' => depth = depth.saturating_sub(1),
                    _ => {}
                }
                (Some(Token::Mark(byte)), rest.ceil_char_boundary(1))
            }
        };
        tokens.extend(token);
        rest = rest.split_at(length).1;
    }
}

/// What is between the quotes of the string that starts `code`, and the length of all of it.
fn string(code: &str, quote: u8) -> (&str, usize) {
    let width = if code.as_bytes().starts_with(&[quote; 3]) { 3 } else { 1 };
    let (delimiter, rest) = code.split_at(width);
    let mut from = 0;
    while let Some(found) = rest.split_at(from).1.find(char::from(quote)) {
        let (body, after) = rest.split_at(from + found);
        let escaped = body.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1;
        if !escaped && after.starts_with(delimiter) {
            return (body, body.len() + 2 * width);
        }
        from += found + 1;
    }
    (rest, code.len())
}

/// The code from each `${` to the next `}`, which is where KCL ends it too. Escaped ones are taken as well.
fn interpolated(body: &str) -> impl Iterator<Item = &str> {
    let mut rest = body;
    std::iter::from_fn(move || {
        let (code, after) = rest.split_once("${")?.1.split_once('}')?;
        rest = after;
        Some(code)
    })
    // After an escaped `${`, the real one may come before the same `}`.
    .flat_map(|code| [code].into_iter().chain(code.split("${").skip(1)))
}
