//! Why a program gave no result.

use std::{fmt, time::Duration};

use crate::{protocol::MAX_OUTPUT, worker::STACK};

/// Why no program can be evaluated here.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unavailable {
    /// The library is not here and could not be downloaded, or does not load.
    #[error("{0}")]
    Library(String),
    /// Confinement is required and cannot be had.
    #[error("KCL programs cannot be confined here: {0}")]
    Confinement(String),
    /// A worker process did not start.
    #[error("cannot start a KCL worker: {0}")]
    Worker(String),
}

/// Why one call failed. The text is the same at each try.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The fault is not the program's.
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
    /// KCL's own report, with the file and line.
    #[error("{0}")]
    Kcl(String),
    /// It ran for this long.
    #[error("the KCL program did not end within {0:?}: look for a loop that is too long, or raise --kcl-timeout")]
    Deadline(Duration),
    /// It wanted more than this many bytes.
    #[error(
        "the KCL program needs more than {} of memory: look for a value that is too large, or raise --kcl-memory-limit",
        Size(*.0)
    )]
    Memory(u64),
    /// It used up its stack.
    #[error(
        "the KCL program recursed too deeply for its stack of {}: look for a lambda or schema that calls itself \
         without end",
        Size(STACK as u64)
    )]
    Recursion,
    /// It put out too much.
    #[error("the KCL program's output is larger than {}", Size(MAX_OUTPUT as u64))]
    OutputTooLarge,
    /// Somebody removed some of its files.
    #[error("some of the KCL program's files were removed from the cache; the next try fetches them again")]
    Incomplete,
    /// Its process ended for another reason.
    #[error("the process that ran the KCL program {0}")]
    Crashed(String),
}

struct Size(u64);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MIB: u64 = 1 << 20;
        if self.0.is_multiple_of(MIB) { write!(f, "{} MiB", self.0 / MIB) } else { write!(f, "{} bytes", self.0) }
    }
}
