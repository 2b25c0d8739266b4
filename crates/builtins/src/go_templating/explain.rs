//! The remarks that point from an error to a line of the template or of its output.

use flatplane_function::Request;

use super::source::Source;
use crate::sdk::secrets::{Secrets, shorten};

/// How many characters of a line a message shows.
const MAX_EXCERPT: usize = 120;

/// How many characters a message has that quotes a template's values. `fail` can be given any text.
const MAX_MESSAGE: usize = 2000;

/// A document with one of these words holds secret values, even if the template spells them out.
const SECRET_WORDS: [&str; 3] = ["Secret", "stringData", "CompositeConnectionDetails"];

/// What a template made, and what from.
pub(super) struct Rendered<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) template: &'a str,
    pub(super) request: &'a Request,
    /// Whether the template drew random numbers, from which it may have made a password or a key.
    pub(super) is_random: bool,
}

impl Rendered<'_> {
    /// Gives a line of the output, and as much of its text as cannot be secret.
    pub(super) fn at_line(&self, number: usize) -> String {
        let text = String::from_utf8_lossy(self.bytes);
        // The parser can report an unclosed quote or bracket just past the end.
        let number = number.min(text.lines().count());
        let start = text.split_inclusive('\n').take(number.saturating_sub(1)).map(str::len).sum();
        let (above, below) = text.split_at(start);
        let line = below.lines().next().unwrap_or_default().trim();

        let document = above.rsplit("\n---").take(1).chain(below.split("\n---").take(1));
        let mut words = document.flat_map(|part| part.split(|c: char| !c.is_alphanumeric()));
        let is_secret_document = words.any(|word| SECRET_WORDS.contains(&word));
        // A secret can be in any form by now, so the test is where the text came from, not what it looks like.
        let may_hold_secrets = self.is_random || !Secrets::of(self.request).is_empty();
        if !is_secret_document && (!may_hold_secrets || self.template.contains(line)) {
            return format!(" (line {number} of the rendered text: {})", excerpt(line));
        }
        match line.split_inclusive(':').next().filter(|key| key.ends_with(':') && self.template.contains(key)) {
            Some(key) => format!(" (line {number} of the rendered text: {}, then what may be secret)", excerpt(key)),
            None => format!(" (line {number} of the rendered text, which may be secret)"),
        }
    }
}

/// Gives the part, the line and the text at which a template failed.
pub(super) fn in_template(source: &Source, line: usize) -> String {
    let remark = |(part, line, text): (_, _, &str)| format!(" (line {line} of {part}: {})", excerpt(text.trim()));
    source.locate(line).map(remark).unwrap_or_default()
}

/// Says which document of the output is meant.
pub(super) fn in_document(line: usize) -> String {
    format!(" (in the document at line {line} of the rendered text)")
}

/// A message that quotes what a template made of `request`, fit to be shown.
pub(super) fn publishable(message: String, request: &Request) -> String {
    shorten(&Secrets::of(request).redact(message), MAX_MESSAGE)
}

fn excerpt(line: &str) -> String {
    format!("`{}`", shorten(line, MAX_EXCERPT).replace(|c: char| c.is_control() && c != '\t', "\u{fffd}"))
}
