//! Gets one document's text past the parser, or says what is wrong with it.

use std::borrow::Cow;

use saphyr_parser::Marker;
use serde_json::Value;

use super::{
    Error, lenient,
    load::{self, Root},
    scalar::pattern,
};

/// How much of a file may be read again after [`lenient`] rewrites. Beyond it, the parser's own error stands.
const MAX_REREAD_BYTES: usize = 16 << 20;

/// What a file's documents have used of the limits that they share, in bytes.
#[derive(Default)]
pub(super) struct Spent {
    copied: usize,
    reread: usize,
}

/// Reads one YAML or JSON document. A text with none is null.
pub fn parse(text: &str) -> Result<Value, Error> {
    Ok(document(text, &mut Spent::default())?.map_or(Value::Null, |root| root.value))
}

/// Reads the one document of `text` that is not null.
pub(super) fn document(text: &str, spent: &mut Spent) -> Result<Option<Root>, Error> {
    read(text, spent, load::root)
}

/// Reads `text` with `load`, which counts what aliases copy in its second argument.
pub(super) fn read<T>(
    text: &str,
    spent: &mut Spent,
    load: fn(&str, &mut usize) -> Result<T, Error>,
) -> Result<T, Error> {
    let original = characters(text)?;
    let mut text = Cow::Borrowed(&*original);
    loop {
        let mut copied = spent.copied;
        let error = match load(&text, &mut copied) {
            Ok(root) => {
                spent.copied = copied;
                return Ok(root);
            }
            Err(error) => error,
        };
        spent.reread += text.len() + (copied - spent.copied);
        match lenient::rewrite(&text, &error, MAX_REREAD_BYTES.saturating_sub(spent.reread)) {
            Some(rewritten) => text = rewritten.into(),
            None => return Err(explain(lenient::relocate(error, &original, &text), &original)),
        }
    }
}

/// The text with `\n` for every line break, unless it has a character that Kubernetes refuses or reads differently.
fn characters(text: &str) -> Result<Cow<'_, str>, Error> {
    // Compiling the patterns takes longer than reading most files.
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n' | b'\t')) {
        return Ok(text.into());
    }
    let text = pattern!(r"\r\n?|\x85").replace_all(text.trim_start_matches('\u{feff}'), "\n");
    // U+2028 and U+2029 end a line in YAML 1.1 only, which changes what the white space around them means.
    let refused = pattern!(
        r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\x{fffe}\x{ffff}]|[\x{2028}\x{2029}][ \t\n]|[ \t\n][\x{2028}\x{2029}]"
    );
    let Some(found) = refused.find(&text) else { return Ok(text) };
    let at = found.end() - found.as_str().trim_start_matches([' ', '\t', '\n']).len();
    let (before, rest) = text.split_at(at);
    let code = rest.chars().next().map_or(0, u32::from);
    Err(Error::after(
        before,
        format!("remove the character U+{code:04X}, or write it as \\u{code:04X} in double quotes"),
    ))
}

/// Says what to do about the parser's errors whose own words do not.
fn explain(error: Error, text: &str) -> Error {
    // The parser can notice a mistake a line late.
    let nearby = |test: fn(&str) -> bool| text.lines().take(error.line).skip(error.line.saturating_sub(2)).any(test);
    let starts_with = |prefix| text.trim_start().starts_with(prefix);
    let message = match error.message.as_str() {
        // The scanner reads ahead of the events, so it can reach its own, higher limit first.
        "recursion limit exceeded" => load::too_deep(Marker::default()).message,
        "invalid indentation" | "invalid indentation in flow construct" => {
            "a [ or { above is still open; close it, or indent this line more".into()
        }
        "did not find expected <document start>" => {
            "the document has ended; fix the indentation, or put --- before this".into()
        }
        "invalid indentation in quoted scalar" => "close this quote, or indent the lines that it spans more".into(),
        "tabs disallowed within this context (block indentation)" => "indent with spaces, not tabs".into(),
        _ if starts_with("```") => "remove the Markdown fence around the document".into(),
        _ if starts_with("//") => "the first line is not a comment; comments start with #".into(),
        message if nearby(|line| line.contains('\u{a0}')) => {
            format!("{message}; is a no-break space (U+00A0) meant as a space?")
        }
        _ => return error,
    };
    Error { message, ..error }
}
