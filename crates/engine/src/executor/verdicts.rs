//! What the server has shown about an owner's writes, for when the schema cannot tell.

use std::collections::HashMap;

/// Names one write of an owner from run to run: a hash of its target, its part and the form of the target's CRD.
pub(super) type WriteKey = u64;

/// What is known of a write that has been made or skipped before.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Precedent {
    /// The [`fingerprint`](flatplane_plan::skip::fingerprint) with which it changes nothing.
    pub(super) needless_at: Option<[u8; 32]>,
    /// It has looked like a change and been none, because admission control rewrites it.
    pub(super) rewritten: bool,
}

#[derive(Default)]
pub(crate) struct Verdicts {
    earlier: HashMap<WriteKey, Precedent>,
    this_run: HashMap<WriteKey, Precedent>,
}

impl Verdicts {
    pub(super) fn get(&self, key: WriteKey) -> Option<Precedent> {
        self.this_run.get(&key).or(self.earlier.get(&key)).copied()
    }

    pub(super) fn update(&mut self, key: WriteKey, change: impl FnOnce(&mut Precedent)) {
        let mut precedent = self.get(key).unwrap_or_default();
        change(&mut precedent);
        self.this_run.insert(key, precedent);
    }

    /// What the next run starts with. Only a `complete` run shows which writes are no longer made, and not one
    /// that applied nothing, as when it only moves to another revision.
    pub(crate) fn hand_on(mut self, complete: bool) -> Self {
        if complete && !self.this_run.is_empty() {
            self.earlier.clear();
        }
        self.earlier.extend(self.this_run);
        Self { earlier: self.earlier, this_run: HashMap::new() }
    }
}
