//! What each revision last established, so that a run with nothing new to do reads none of its objects.

use std::{collections::HashMap, time::Duration};

use flatplane_engine::{Failure, Run};
use flatplane_plan::{Deadline, Plan};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::Instant;

use crate::context::RESYNC;

/// A deadline may come a tenth early.
const EARLY: Duration = Duration::from_secs(400);

/// By the revision's name.
#[derive(Default)]
pub(crate) struct Memory(Mutex<HashMap<String, Done>>);

#[derive(Clone)]
struct Done {
    inputs: u64,
    at: Instant,
    objects: Vec<Value>,
}

impl Memory {
    /// The result of `work`, or what it was if it has lately succeeded with the same `inputs`.
    pub(super) async fn unless_done(
        &self,
        run: &Run,
        revision: &str,
        inputs: u64,
        work: impl Future<Output = Result<Vec<Value>, Failure>>,
    ) -> Result<Vec<Value>, Failure> {
        let last = self.0.lock().remove(revision);
        let done = match last.filter(|last| last.inputs == inputs && last.at.elapsed() + EARLY < RESYNC) {
            Some(last) => last,
            None => Done { inputs, objects: work.await?, at: Instant::now() },
        };
        let deadline = Deadline::After(RESYNC.saturating_sub(done.at.elapsed()));
        run.execute(&Plan { deadline: Some(deadline), ..Plan::default() }).await;
        if !run.has_foreseen() {
            self.0.lock().insert(revision.to_owned(), done.clone());
        }
        Ok(done.objects)
    }

    pub(crate) fn forget(&self, revision: &str) {
        self.0.lock().remove(revision);
    }
}
