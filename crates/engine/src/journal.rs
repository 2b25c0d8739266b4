//! Each owner's last reconciles, kept in memory for whoever asks why something happened.

use std::{
    collections::{HashMap, VecDeque},
    fmt,
    time::Duration,
};

use flatplane_object::Id;
use parking_lot::Mutex;

use crate::{Run, queue::Cause};

/// How many reconciles are kept of each owner.
const KEPT: usize = 6;
/// How many wakes, and how many writes, are kept of each.
pub(crate) const NAMED: usize = 12;

/// What made an owner run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wake {
    /// This object was made or changed.
    Changed(Id),
    /// This object has gone.
    Gone(Id),
    /// Something of this name outside the cluster has changed.
    Outside(String),
    /// A TTL, a poll or a retry was due.
    Due,
    /// The engine or a watch has started, or a kind's definition has changed.
    Start,
}

/// One reconcile that has ended.
#[derive(Clone, Debug, Default)]
pub struct Reconcile {
    /// When it began.
    pub began: jiff::Timestamp,
    /// How long it took.
    pub took: Duration,
    /// What it was for.
    pub wakes: Vec<Wake>,
    /// The calls of functions, by step.
    pub steps: Vec<(String, Duration)>,
    /// The first of the writes that changed something, each with its verb.
    pub writes: Vec<(&'static str, Id)>,
    /// How many of them there were.
    pub written: usize,
    /// Why it did not finish.
    pub failure: Option<String>,
}

#[derive(Default)]
pub(crate) struct Journal(Mutex<HashMap<Id, VecDeque<Reconcile>>>);

impl Journal {
    pub(crate) fn add(&self, owner: &Id, mut reconcile: Reconcile) {
        reconcile.wakes.shrink_to_fit();
        reconcile.steps.shrink_to_fit();
        reconcile.writes.shrink_to_fit();
        let mut owners = self.0.lock();
        let kept = owners.entry(owner.clone()).or_default();
        if kept.len() == KEPT {
            // One that found nothing to do says least.
            let idle = kept.iter().position(|it| it.written == 0 && it.failure.is_none());
            kept.remove(idle.unwrap_or(0));
        }
        kept.push_back(reconcile);
    }

    pub(crate) fn of(&self, owner: &Id) -> Vec<Reconcile> {
        self.0.lock().get(owner).into_iter().flatten().cloned().collect()
    }

    pub(crate) fn forget(&self, owner: &Id) {
        self.0.lock().remove(owner);
    }
}

impl From<&Cause> for Wake {
    fn from(cause: &Cause) -> Self {
        match cause {
            Cause::Changed(id, _) => Self::Changed(id.clone()),
            Cause::Edited(edit) => Self::Changed(edit.id.clone()),
            Cause::Gone(id) => Self::Gone(id.clone()),
            Cause::Outside(name) => Self::Outside(name.clone()),
            Cause::Due => Self::Due,
            Cause::Other => Self::Start,
        }
    }
}

impl fmt::Display for Wake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Changed(id) => write!(f, "{id} changed"),
            Self::Gone(id) => write!(f, "{id} went"),
            Self::Outside(name) => write!(f, "{name} changed"),
            Self::Due => f.write_str("a TTL, a poll or a retry was due"),
            Self::Start => f.write_str("a watch started"),
        }
    }
}

impl Run {
    /// Takes down that a call of this pipeline step has ended.
    pub fn note_step(&self, step: &str, took: Duration) {
        self.record.lock().journal.steps.push((step.to_owned(), took));
    }
}
