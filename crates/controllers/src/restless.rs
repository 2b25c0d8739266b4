//! Finds the function whose output differs on every run of a composite.

use std::collections::HashMap;

use flatplane_compose::Output;
use flatplane_object::Id;
use parking_lot::Mutex;

/// How many runs in a row must each differ from the last. An output that follows its input repeats itself sooner.
const STREAK: u32 = 3;

/// The last outputs of the composites that are under suspicion, and how often in a row each step's has differed.
#[derive(Default)]
pub(crate) struct Restless(Mutex<HashMap<Id, Vec<(Output, u32)>>>);

impl Restless {
    /// Takes down one run, and returns a sentence on the first step that never repeats itself. Those after it only
    /// pass its output on.
    pub(crate) fn observe(&self, composite: &Id, outputs: &[Output]) -> Option<String> {
        let mut trails = self.0.lock();
        let trail = trails.entry(composite.clone()).or_default();
        let streak = |now: &Output| {
            let earlier = trail.iter().find(|(earlier, _)| earlier.step == now.step && earlier.desired != now.desired);
            (now.clone(), earlier.map_or(0, |(_, streak)| streak.saturating_add(1)))
        };
        *trail = outputs.iter().map(streak).collect();
        let (Output { step, function, .. }, _) = trail.iter().find(|(_, streak)| *streak >= STREAK)?;
        Some(format!("The output of Function {function:?} in pipeline step {step:?} differs on every run."))
    }

    pub(crate) fn forget(&self, composite: &Id) {
        self.0.lock().remove(composite);
    }
}
