//! Rewrites what Kubernetes' YAML 1.1 reader accepts, and our YAML 1.2 parser refuses, into a form both read alike.
//!
//! Go ignores indentation between brackets and between quotes, and real files rely on it. Only the parser knows where
//! those start, so each rewrite answers one of its errors. No rewrite moves anything to another line.

use saphyr_parser::Parser;

use super::Error;

/// `text` with the cause of `error` rewritten, if Kubernetes would have read past it and the result fits `room` bytes.
pub(super) fn rewrite(text: &str, error: &Error, room: usize) -> Option<String> {
    let line_start = text.split_inclusive('\n').take(error.line.checked_sub(1)?).map(str::len).sum();
    let (above, line) = text.split_at_checked(line_start)?;
    let (column, _) = line.char_indices().nth(error.column.checked_sub(1)?)?;
    let (before, rest) = text.split_at_checked(line_start + column)?;
    match error.message.as_str() {
        "comments must be separated from other tokens by whitespace" => Some(format!("{before} {rest}")),
        "invalid indentation in quoted scalar" | "while parsing a quoted scalar, found unknown escape character" => {
            let (quoted, after) = rest.split_at_checked(quoted_length(rest)?)?;
            Some([before, &indent(&unescape_apostrophes(quoted), before, room)?, after].concat())
        }
        // Inside quotes: as spaces, the line is either fine or the case above.
        "tab cannot be used as indentation" => Some([before, " ", rest.strip_prefix('\t')?].concat()),
        "invalid indentation" | "invalid indentation in flow construct" => {
            indent_to_closing_bracket(text, line_start, room)
        }
        // The lines above fail to parse only if they leave a bracket open.
        "tabs disallowed within this context (block indentation)"
            if Parser::new_from_str(above).any(|e| e.is_err()) =>
        {
            indent_to_closing_bracket(text, line_start, room)
        }
        _ => None,
    }
    .filter(|rewritten| rewritten != text && rewritten.len() <= room)
}

/// `error`, which was found in `rewritten`, at its column in `original`.
pub(super) fn relocate(error: Error, original: &str, rewritten: &str) -> Error {
    let length = |text: &str| text.lines().nth(error.line.saturating_sub(1)).map_or(0, |line| line.chars().count());
    Error { column: (error.column + length(original)).saturating_sub(length(rewritten)).max(1), ..error }
}

fn indent_to_closing_bracket(text: &str, line_start: usize, room: usize) -> Option<String> {
    let (before, rest) = text.split_at_checked(line_start.checked_sub(1)?)?;
    let (inside, after) = rest.split_at_checked(bracketed_length(rest)?)?;
    Some([before, &indent(inside, before, room)?, after].concat())
}

/// Indents all lines of `text` but the first beyond any block that `before` can have opened.
fn indent(text: &str, before: &str, room: usize) -> Option<String> {
    let margin = |line: &str| line.len() - line.trim_start_matches([' ', '-', '?', ':']).len();
    let separator = format!("\n{}", " ".repeat(before.lines().map(margin).max().unwrap_or_default() + 1));
    let lines: Vec<_> = text.split('\n').map(|line| line.trim_start_matches([' ', '\t'])).collect();
    (lines.len().saturating_mul(separator.len()) <= room).then(|| lines.join(&separator))
}

/// The length of the quoted scalar that `text` starts with.
fn quoted_length(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate().peekable();
    let (_, quote) = bytes.next().filter(|(_, byte)| matches!(byte, b'"' | b'\''))?;
    while let Some((at, byte)) = bytes.next() {
        match (quote, byte) {
            (b'"', b'\\') => drop(bytes.next()),
            (b'\'', b'\'') if bytes.next_if(|(_, next)| *next == b'\'').is_some() => {}
            _ if byte == quote => return Some(at + 1),
            _ => {}
        }
    }
    None
}

/// The length of `text` up to and including the bracket that closes one which was opened before it.
fn bracketed_length(text: &str) -> Option<usize> {
    let (mut at, mut depth) = (0, 0_usize);
    let (mut token_starts, mut after_blank) = (true, true);
    loop {
        let rest = text.get(at..)?;
        let c = rest.chars().next()?;
        at += match c {
            '"' | '\'' if token_starts => quoted_length(rest)?,
            '#' if after_blank => rest.find('\n')?,
            ']' | '}' if depth == 0 => return Some(at + 1),
            _ => c.len_utf8(),
        };
        match c {
            '[' | '{' => depth += 1,
            ']' | '}' => depth -= 1,
            _ => {}
        }
        let is_comment = c == '#' && after_blank;
        after_blank = c.is_ascii_whitespace();
        token_starts = matches!(c, '[' | '{' | ',' | ':') || token_starts && (after_blank || is_comment);
    }
}

/// Go reads `\'` between double quotes.
fn unescape_apostrophes(quoted: &str) -> String {
    if quoted.starts_with('\'') {
        return quoted.to_owned();
    }
    quoted.split(r"\\").map(|part| part.replace(r"\'", "'")).collect::<Vec<_>>().join(r"\\")
}
