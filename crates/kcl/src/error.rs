//! Why a program could not be loaded. These texts go into conditions, so they hold no secret.

use std::{fmt, io};

use flatplane_oci::Host;

const ANNOTATION: &str = "krm.kcl.dev/allow-insecure-source";

/// Why a program could not be loaded. Its text says what failed, who wanted that, and what to do.
#[derive(Debug, thiserror::Error)]
#[error("{subject}{problem}")]
pub struct Error {
    subject: String,
    problem: Box<Problem>,
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self { subject: String::new(), problem: Box::new(problem) }
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error("{0}")]
    Address(String),
    #[error("{position}: {message}")]
    Invalid { position: Position, message: String },
    #[error("{0}")]
    Layout(String),
    #[error("cannot read {path}: {cause}")]
    Unreadable { path: String, cause: io::Error },
    #[error("{0}")]
    Io(io::Error),
    #[error("files may be read only in the folders that --kcl-source-dir names")]
    NotAllowed,
    #[error("{0} leads out of what was downloaded")]
    Escapes(String),

    #[error(transparent)]
    Remote(#[from] flatplane_oci::Error),
    #[error(
        "{0} speaks plain HTTP, not HTTPS; to permit that, set the annotation {ANNOTATION}: \"true\" on the step's input"
    )]
    InsecureSource(Host),
    #[error(
        "{0} speaks plain HTTP, not HTTPS, and the annotation {ANNOTATION} covers only the source's own registry; to \
         permit it, pass --insecure-registry {0}"
    )]
    InsecureDependency(Host),
    #[error("{0}; if it speaks plain HTTP on port 80, set the annotation {ANNOTATION}: \"true\" on the step's input")]
    PerhapsInsecureSource(flatplane_oci::Error),
    #[error("{0}; if it speaks plain HTTP on port 80, pass --insecure-registry {1}")]
    PerhapsInsecure(flatplane_oci::Error, Host),

    #[error("{0}; if it was published again on purpose, delete that entry and run `kcl mod update`")]
    Sum(Mismatch),
    #[error("modules depend on each other in a circle: {0}")]
    Cycle(String),
    #[error("the dependencies {0} and {1} are both imported as {2}; give one another name, with `package`")]
    SameName(String, String, String),
    #[error("dependencies may be at most {0} deep")]
    TooDeep(usize),
    #[error("a program may have at most {0} dependencies")]
    TooMany(usize),
}

impl Problem {
    /// Says what had this problem.
    pub(crate) fn of(self, subject: impl fmt::Display) -> Error {
        Error { subject: format!("{subject}: "), problem: Box::new(self) }
    }

    /// As [`Self::of`], with the address as well, unless that is a path which may not be read.
    pub(crate) fn at(self, subject: impl fmt::Display, address: &str) -> Error {
        if matches!(self, Self::NotAllowed) { self.of(subject) } else { self.of(format!("{subject} {address}")) }
    }
}

/// A lock's sum, and the other one that a dependency's files have.
#[derive(Debug, thiserror::Error)]
#[error("its sum is {found}, but {position} has {expected}")]
pub(crate) struct Mismatch {
    pub(crate) position: Position,
    pub(crate) expected: String,
    pub(crate) found: String,
}

/// A line of a file.
#[derive(Clone, Debug)]
pub(crate) struct Position {
    pub(crate) file: String,
    pub(crate) line: usize,
}

impl Position {
    pub(crate) fn invalid(self, message: impl Into<String>) -> Problem {
        Problem::Invalid { position: self, message: message.into() }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}
