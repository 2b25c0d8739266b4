//! YAML as Kubernetes reads and prints it: the rules of `sigs.k8s.io/yaml` 1.6, which are those of YAML 1.1.

mod events;
mod files;
mod lenient;
mod load;
mod locate;
mod order;
mod print;
mod scalar;
mod stream;
mod style;
#[cfg(test)]
mod tests;
mod text;
pub mod v3;

pub use files::{Document, read_objects, read_value};
pub use load::{MAX_ALIAS_BYTES, MAX_DEPTH};
pub use print::{go_can_print, to_string};
pub use stream::{Stream, StreamRules};
pub use text::parse;

/// Why a text cannot be read, and where. It never quotes the text, which may hold a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
pub struct Error {
    /// The line, counted from 1.
    pub line: usize,
    /// The character in that line, counted from 1.
    pub column: usize,
    /// What is wrong.
    pub message: String,
}

impl Error {
    fn new(line: usize, column: usize, message: impl Into<String>) -> Self {
        Self { line, column, message: message.into() }
    }

    fn at(at: saphyr_parser::Marker, message: impl Into<String>) -> Self {
        Self::new(at.line(), at.col() + 1, message)
    }

    /// An error at the character that follows `text`.
    fn after(text: &str, message: impl Into<String>) -> Self {
        let last_line = text.rsplit('\n').next().unwrap_or_default().trim_start_matches('\u{feff}');
        Self::new(text.matches('\n').count() + 1, last_line.chars().count() + 1, message)
    }

    /// The same error in a text that has `lines` more lines before it.
    fn below(self, lines: usize) -> Self {
        Self { line: self.line + lines, ..self }
    }
}
