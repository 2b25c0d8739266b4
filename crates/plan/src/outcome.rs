//! What became of a plan's writes.

use std::sync::Arc;

use flatplane_object::{Id, Object};

/// What became of one write that was attempted.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The object that was written.
    pub target: Id,
    /// The write's purpose.
    pub purpose: String,
    /// The object as it now is (`None` if it is gone), or why the write failed.
    pub result: Result<Option<Arc<Object>>, WriteError>,
}

/// Why a write failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WriteError {
    /// The plan was made from a copy that is out of date, or the right to write is gone. Plan again.
    #[error("{0}")]
    Conflict(String),
    /// The server will refuse this object every time.
    #[error("{0}")]
    Invalid(String),
    /// Anything else. The write may have happened.
    #[error("{0}")]
    Failed(String),
}

/// The outcomes of a plan's writes in order. The stages after a failed one were not attempted and have none.
#[derive(Clone, Debug, Default)]
pub struct Outcomes(pub Vec<Outcome>);

impl Outcome {
    /// The failure, for a person.
    pub fn complaint(&self) -> Option<String> {
        self.result.as_ref().err().map(|error| format!("cannot {}: {error}", self.purpose))
    }
}

impl Outcomes {
    /// Whether the plan turned out to be stale.
    pub fn conflicted(&self) -> bool {
        self.0.iter().any(|outcome| matches!(outcome.result, Err(WriteError::Conflict(_))))
    }

    /// The first failure, for a person.
    pub fn complaint(&self) -> Option<String> {
        self.0.iter().find_map(Outcome::complaint)
    }

    /// `object` as the writes left it, or `None` if they removed it.
    pub fn latest(&self, object: &Arc<Object>) -> Option<Arc<Object>> {
        let id = object.id();
        let mut results = self.0.iter().rev().filter(|outcome| outcome.target == id);
        results.find_map(|outcome| outcome.result.clone().ok()).unwrap_or_else(|| Some(object.clone()))
    }
}
