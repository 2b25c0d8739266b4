//! The Queue: which owners are due, with no owner running twice at once and no wake lost.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use flatplane_object::{Id, Kind};
use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use crate::store::Version;

/// Why an owner is woken.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Cause {
    /// This object is now at this version. A run that has read that version need not be repeated for it.
    Changed(Id, Version),
    /// A write to this object has failed in a way that leaves its state unknown.
    Doubted(Id),
    /// Anything else.
    Other,
}

/// The queue of each kind that has a controller.
#[derive(Default)]
pub(crate) struct Queues(pub(crate) RwLock<HashMap<Kind, Arc<Queue>>>);

#[derive(Default)]
pub(crate) struct Queue {
    state: Mutex<State>,
    arrived: Notify,
}

#[derive(Default)]
struct State {
    /// The owners whose phase is `Due`, oldest first.
    due: VecDeque<Id>,
    /// An owner that is not here is idle.
    owners: HashMap<Id, Phase>,
}

enum Phase {
    Due,
    /// With the wakes that have come since it started.
    Running(HashSet<Cause>),
    Sleeping {
        _timer: AbortOnDropHandle<()>,
    },
}

impl Queues {
    pub(crate) fn wake(&self, owner: &Id, cause: Cause) {
        if let Some(queue) = self.0.read().get(&owner.kind) {
            queue.wake(owner, cause);
        }
    }
}

impl Queue {
    pub(crate) fn wake(&self, owner: &Id, cause: Cause) {
        let mut state = self.state.lock();
        match state.owners.get_mut(owner) {
            Some(Phase::Due) => {}
            Some(Phase::Running(causes)) => _ = causes.insert(cause),
            Some(Phase::Sleeping { .. }) | None => self.make_due(&mut state, owner),
        }
    }

    /// Waits for an owner that is due, which then runs until [`Self::finish`].
    pub(crate) async fn next(&self) -> Id {
        loop {
            {
                let mut state = self.state.lock();
                if let Some(owner) = state.due.pop_front() {
                    state.owners.insert(owner.clone(), Phase::Running(HashSet::new()));
                    return owner;
                }
            }
            self.arrived.notified().await;
        }
    }

    /// Ends a run. `next` is given the wakes that came during it, and says when the next is due.
    pub(crate) fn finish(self: &Arc<Self>, owner: &Id, next: impl FnOnce(HashSet<Cause>) -> Option<Duration>) {
        let mut state = self.state.lock();
        let Some(Phase::Running(causes)) = state.owners.remove(owner) else { return };
        match next(causes) {
            None => {}
            Some(Duration::ZERO) => self.make_due(&mut state, owner),
            Some(delay) => {
                let (queue, sleeper) = (Arc::downgrade(self), owner.clone());
                let timer = tokio::spawn(async move {
                    tokio::time::sleep(delay).await;
                    queue.upgrade().inspect(|queue| queue.wake(&sleeper, Cause::Other));
                });
                state.owners.insert(owner.clone(), Phase::Sleeping { _timer: AbortOnDropHandle::new(timer) });
            }
        }
    }

    /// How many owners are due, and how many are running.
    pub(crate) fn load(&self) -> [usize; 2] {
        let state = self.state.lock();
        [state.due.len(), state.owners.values().filter(|phase| matches!(phase, Phase::Running(_))).count()]
    }

    fn make_due(&self, state: &mut State, owner: &Id) {
        state.owners.insert(owner.clone(), Phase::Due);
        state.due.push_back(owner.clone());
        self.arrived.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, timeout};

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn owner(name: &str) -> Id {
        Kind::new("test/v1", "Owner").named(name)
    }

    #[tokio::test(start_paused = true)]
    async fn wakes_merge_and_wait_for_the_run_to_end() {
        let queue = Arc::new(Queue::default());
        for name in ["a", "b", "a"] {
            queue.wake(&owner(name), Cause::Other);
        }
        assert_eq!([queue.next().await, queue.next().await], [owner("a"), owner("b")]);
        let cause = Cause::Changed(owner("child"), 7);
        queue.wake(&owner("a"), cause.clone());
        assert!(timeout(MINUTE, queue.next()).await.is_err(), "it is still running");
        queue.finish(&owner("a"), |causes| (causes == HashSet::from([cause])).then_some(Duration::ZERO));
        assert_eq!(queue.next().await, owner("a"));
    }

    #[tokio::test(start_paused = true)]
    async fn a_deadline_wakes_unless_something_else_does_first() {
        let queue = Arc::new(Queue::default());
        queue.wake(&owner("a"), Cause::Other);
        queue.finish(&queue.next().await, |_| Some(MINUTE));
        let start = Instant::now();
        queue.finish(&queue.next().await, |_| Some(MINUTE));
        assert_eq!(start.elapsed(), MINUTE);

        queue.wake(&owner("a"), Cause::Other);
        queue.finish(&queue.next().await, |_| None);
        assert_eq!(start.elapsed(), MINUTE);
        assert!(timeout(10 * MINUTE, queue.next()).await.is_err(), "the deadline was cancelled");
    }
}
