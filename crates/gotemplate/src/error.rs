//! What can go wrong, and where in the source.

use std::fmt;

use crate::Limit;

/// Whether a template could not be parsed or could not be executed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stage {
    /// [`Template::parse`](crate::Template::parse).
    Parse,
    /// [`Template::execute`](crate::Template::execute).
    Execute {
        /// The template or `define` that was running.
        template: String,
        /// The expression that failed, as Go prints it.
        at: String,
    },
}

/// A mistake in a template. It displays as Go's error does.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    /// The name given to [`Template::parse`](crate::Template::parse).
    pub name: String,
    /// The line, from 1.
    pub line: usize,
    /// The column in characters, from 1.
    pub column: usize,
    /// The text of that line.
    pub source_line: String,
    /// When it happened.
    pub stage: Stage,
    /// The cause alone, without the position.
    pub message: String,
    /// The limit that was reached, if that is the cause.
    pub limit: Option<Limit>,
    /// Go's column: the bytes before the position on its line.
    pub(crate) offset: usize,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, line, offset, message, .. } = self;
        match &self.stage {
            Stage::Parse => write!(f, "template: {name}:{line}: {message}"),
            Stage::Execute { template, at } => {
                write!(f, "template: {name}:{line}:{offset}: executing {template:?} at <{at}>: {message}")
            }
        }
    }
}

/// Why a [`Function`](crate::Function) failed: what Go's would return as an error, or panic with.
///
/// `?` and `.into()` make one from a `String`, a `&str` or a [`Limit`]. A function that swallows errors, as sprig's
/// `toJson` does, must still pass on every variant but `Message`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// The function's own complaint. The executor puts `error calling NAME: ` before it.
    #[error("{0}")]
    Message(String),
    /// A limit was reached.
    #[error(transparent)]
    Limit(#[from] Limit),
    /// A template that the function executed failed.
    #[error(transparent)]
    Template(#[from] Box<Error>),
}

impl Failure {
    /// A failure with the text of any other error: `.map_err(Failure::new)`.
    pub fn new(cause: impl fmt::Display) -> Self {
        Self::Message(cause.to_string())
    }
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self::Message(message)
    }
}

impl From<&str> for Failure {
    fn from(message: &str) -> Self {
        Self::new(message)
    }
}
