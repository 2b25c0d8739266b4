//! The Queue: which owners are due, with no owner running twice at once and no wake lost.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use flatplane_object::{Id, Kind};
use parking_lot::{Mutex, RwLock};
use tokio::{sync::Notify, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    circuit::{Circuits, Edit},
    journal::{self, Wake},
    store::Version,
};

/// Why an owner is woken.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Cause {
    /// This object is now at this version. A run that has read that version need not be repeated for it.
    Changed(Id, Version),
    /// The same, of an object that was there before and is not being deleted. The circuit breaker may delay it.
    Edited(Edit),
    /// A write to this object has failed in a way that leaves its state unknown.
    Doubted(Id),
    /// This object is gone.
    Gone(Id),
    /// Something of this name outside the cluster has changed.
    Outside(String),
    /// A deadline has come.
    Due,
    /// Anything else.
    Other,
}

impl Cause {
    pub(crate) fn into_edit(self) -> Option<Edit> {
        if let Self::Edited(edit) = self { Some(edit) } else { None }
    }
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
    circuits: Circuits,
    /// What has woken each owner since its last run began, for the journal.
    wakes: HashMap<Id, Vec<Wake>>,
}

enum Phase {
    Due,
    /// With the wakes that have come since it started.
    Running(HashSet<Cause>),
    Sleeping {
        until: Instant,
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
    pub(crate) fn new(circuits: Circuits) -> Self {
        Self { state: Mutex::new(State { circuits, ..State::default() }), arrived: Notify::new() }
    }

    pub(crate) fn wake(self: &Arc<Self>, owner: &Id, cause: Cause) {
        let state = &mut *self.state.lock();
        let (known, wake) = (state.wakes.entry(owner.clone()).or_default(), Wake::from(&cause));
        if known.len() < journal::NAMED && !known.contains(&wake) {
            known.push(wake);
        }
        let sleeps_until = match state.owners.get_mut(owner) {
            // Whether it is the run's own write is known only at its end.
            Some(Phase::Running(causes)) => {
                causes.insert(cause);
                return;
            }
            Some(Phase::Due) => {
                cause.into_edit().inspect(|edit| _ = state.circuits.admits(owner, edit));
                return;
            }
            Some(Phase::Sleeping { until, .. }) => Some(*until),
            None => None,
        };
        if cause.into_edit().is_none_or(|edit| state.circuits.admits(owner, &edit)) {
            self.make_due(state, owner);
        } else if state.circuits.due(owner) != sleeps_until {
            self.schedule(state, owner, sleeps_until);
        }
    }

    /// What has woken `owner` since this was last asked.
    pub(crate) fn take_wakes(&self, owner: &Id) -> Vec<Wake> {
        self.state.lock().wakes.remove(owner).unwrap_or_default()
    }

    pub(crate) fn circuits<T>(&self, with: impl FnOnce(&mut Circuits) -> T) -> T {
        with(&mut self.state.lock().circuits)
    }

    /// Waits for an owner that is due, which then runs until [`Self::finish`].
    pub(crate) async fn next(&self) -> Id {
        loop {
            {
                let mut state = self.state.lock();
                if let Some(owner) = state.due.pop_front() {
                    state.owners.insert(owner.clone(), Phase::Running(HashSet::new()));
                    state.circuits.begin_run(&owner);
                    return owner;
                }
            }
            self.arrived.notified().await;
        }
    }

    /// Ends a run. `next` is given the wakes that came during it, and says when the next is due.
    pub(crate) fn finish(
        self: &Arc<Self>,
        owner: &Id,
        next: impl FnOnce(HashSet<Cause>, &mut Circuits) -> Option<Duration>,
    ) {
        let state = &mut *self.state.lock();
        let Some(Phase::Running(causes)) = state.owners.remove(owner) else { return };
        let wanted = next(causes, &mut state.circuits).and_then(|delay| Instant::now().checked_add(delay));
        // The run has seen to what came during it, unless another follows at once.
        if wanted.is_none_or(|at| at > Instant::now()) {
            state.wakes.remove(owner);
        }
        self.schedule(state, owner, wanted);
    }

    /// Has the owner run when that is `wanted`, or when its circuit asks for it.
    fn schedule(self: &Arc<Self>, state: &mut State, owner: &Id, wanted: Option<Instant>) {
        let Some(until) = wanted.into_iter().chain(state.circuits.due(owner)).min() else { return };
        if until <= Instant::now() {
            return self.make_due(state, owner);
        }
        let (queue, sleeper) = (Arc::downgrade(self), owner.clone());
        let timer = tokio::spawn(async move {
            tokio::time::sleep_until(until).await;
            queue.upgrade().inspect(|queue| queue.wake(&sleeper, Cause::Due));
        });
        state.owners.insert(owner.clone(), Phase::Sleeping { until, _timer: AbortOnDropHandle::new(timer) });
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
mod tests;
