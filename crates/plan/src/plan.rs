//! The Plan: everything that one look at an owner decided, as data.

use std::time::Duration;

use crate::{Event, Write};

/// What to write, what is held back, and when to look again.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// The writes of one stage may go at once. A stage starts only if every write before it succeeded.
    pub stages: Vec<Vec<Write>>,
    /// What was wanted but is not written.
    pub holds: Vec<Hold>,
    /// What to tell, whatever becomes of the writes.
    pub events: Vec<Event>,
    /// When to plan again although nothing that was read has changed.
    pub deadline: Option<Deadline>,
}

/// Something that a plan does not write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hold {
    /// What is held, such as a composed resource's key.
    pub subject: String,
    /// Why, for a person.
    pub reason: String,
}

/// When to plan again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deadline {
    /// An answer expires after about this long, or it is the time between polls.
    After(Duration),
    /// Something is due after just this long.
    Exactly(Duration),
    /// Something is awaited that no watch reports: soon at first, then less often.
    Backoff,
}

impl Plan {
    /// A plan of one stage.
    pub fn of(writes: impl IntoIterator<Item = Write>) -> Self {
        let mut plan = Self::default();
        plan.stage(writes);
        plan
    }

    /// Adds a stage, unless it is empty.
    pub fn stage(&mut self, writes: impl IntoIterator<Item = Write>) {
        let writes: Vec<Write> = writes.into_iter().collect();
        if !writes.is_empty() {
            self.stages.push(writes);
        }
    }

    /// Every write, in order.
    pub fn writes(&self) -> impl Iterator<Item = &Write> {
        self.stages.iter().flatten()
    }
}
