//! What can go wrong, and where in the source.

use std::fmt;

use flatplane_object::gofmt;

use crate::{Limit, parse::tree::Position};

/// How many of the `include`s around a mistake are named. Endless recursion makes thousands.
const CALLERS_SHOWN: usize = 8;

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
///
/// If it is inside an `include`, the fields describe the innermost place, and only the display names the callers.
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
    /// The line and the byte within it that Go reports.
    reported: (usize, usize),
    /// What Go prints for each `include` around the place, the innermost first.
    callers: Vec<String>,
}

impl Error {
    pub(crate) fn new(name: &str, source: &str, position: Position, stage: Stage, message: String) -> Box<Self> {
        let before = line_before(source, position.start);
        let source_line = source.get(position.start - before.len()..).and_then(|rest| rest.lines().next());
        Box::new(Self {
            name: name.into(),
            line: line_of(source, position.start),
            column: before.chars().count() + 1,
            source_line: source_line.unwrap_or_default().into(),
            stage,
            message,
            limit: None,
            reported: (line_of(source, position.reported), line_before(source, position.reported).len()),
            callers: Vec::new(),
        })
    }

    pub(crate) fn called_from(&mut self, caller: impl FnOnce() -> Box<Self>) {
        if self.callers.len() < CALLERS_SHOWN {
            self.callers.push(caller().to_string());
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, message, reported: (line, byte), .. } = self;
        self.callers.iter().rev().try_for_each(|caller| f.write_str(caller))?;
        match &self.stage {
            Stage::Parse => write!(f, "template: {name}:{line}: {message}"),
            Stage::Execute { template, at } => {
                write!(f, "template: {name}:{line}:{byte}: executing {} at <{at}>: {message}", gofmt::quote(template))
            }
        }
    }
}

/// The number of the line that holds the byte at `offset`.
pub(crate) fn line_of(source: &str, offset: usize) -> usize {
    source.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}

fn line_before(source: &str, offset: usize) -> &str {
    source.get(..offset).and_then(|before| before.rsplit('\n').next()).unwrap_or_default()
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
