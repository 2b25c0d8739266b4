//! The Queue: which owners are due, with no owner running twice at once and no wake lost.

use std::{
    collections::{HashMap, VecDeque},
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

/// How urgent a run is. Each lane has its own line and its own seats, so that neither waits for the other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Lane {
    /// What many owners have to do at once, or no change has asked for: a roll-out, a start, a TTL, a retry.
    Bulk,
    /// The answer to a change that concerns few owners.
    #[default]
    Fresh,
}

/// The wakes that came during a run.
pub(crate) type Causes = HashMap<Cause, Lane>;

/// The queue of each kind that has a controller.
#[derive(Default)]
pub(crate) struct Queues(pub(crate) RwLock<HashMap<Kind, Arc<Queue>>>);

#[derive(Default)]
pub(crate) struct Queue {
    state: Mutex<State>,
    /// For each lane.
    arrived: [Notify; 2],
}

#[derive(Default)]
struct State {
    /// The owners that are due in each lane, oldest first, and some that have since moved to the other.
    due: [VecDeque<Id>; 2],
    /// An owner that is not here is idle.
    owners: HashMap<Id, Phase>,
    circuits: Circuits,
    woken: HashMap<Id, Woken>,
}

/// What has woken an owner since its last run began.
#[derive(Default)]
pub(crate) struct Woken {
    /// The first few, for the journal.
    pub(crate) by: Vec<Wake>,
    /// Whether news came while it waited for its turn.
    pub(crate) while_due: bool,
}

enum Phase {
    Due(Lane),
    Running(Causes),
    Sleeping { until: Instant, _timer: AbortOnDropHandle<()> },
}

impl Lane {
    fn of<T>(self, [bulk, fresh]: &[T; 2]) -> &T {
        if self == Self::Bulk { bulk } else { fresh }
    }

    fn of_mut<T>(self, [bulk, fresh]: &mut [T; 2]) -> &mut T {
        if self == Self::Bulk { bulk } else { fresh }
    }
}

impl Queues {
    pub(crate) fn wake(&self, owner: &Id, cause: Cause, lane: Lane) {
        if let Some(queue) = self.0.read().get(&owner.kind) {
            queue.wake(owner, cause, lane);
        }
    }
}

impl Queue {
    pub(crate) fn new(circuits: Circuits) -> Self {
        Self { state: Mutex::new(State { circuits, ..State::default() }), arrived: Default::default() }
    }

    pub(crate) fn wake(self: &Arc<Self>, owner: &Id, cause: Cause, lane: Lane) {
        let state = &mut *self.state.lock();
        let (woken, wake) = (state.woken.entry(owner.clone()).or_default(), Wake::from(&cause));
        if woken.by.len() < journal::NAMED && !woken.by.contains(&wake) {
            woken.by.push(wake);
        }
        let sleeps_until = match state.owners.get_mut(owner) {
            // Whether it is the run's own write is known only at its end.
            Some(Phase::Running(causes)) => {
                causes.insert(cause, lane);
                return;
            }
            Some(Phase::Due(current)) => {
                // An object that has gone may be one that its last run deleted.
                let is_news = !matches!(cause, Cause::Gone(_));
                if cause.into_edit().is_none_or(|edit| state.circuits.admits(owner, &edit)) {
                    woken.while_due |= is_news;
                    if lane > *current {
                        self.make_due(state, owner, lane);
                    }
                }
                return;
            }
            Some(Phase::Sleeping { until, .. }) => Some(*until),
            None => None,
        };
        if cause.into_edit().is_none_or(|edit| state.circuits.admits(owner, &edit)) {
            self.make_due(state, owner, lane);
        } else if state.circuits.due(owner) != sleeps_until {
            self.schedule(state, owner, sleeps_until, Lane::Bulk);
        }
    }

    /// What has woken `owner` since this was last asked.
    pub(crate) fn take_woken(&self, owner: &Id) -> Woken {
        self.state.lock().woken.remove(owner).unwrap_or_default()
    }

    /// The wakes that have come during the run that `owner` is in.
    pub(crate) fn during_run(&self, owner: &Id) -> Vec<Cause> {
        match self.state.lock().owners.get(owner) {
            Some(Phase::Running(causes)) => causes.keys().cloned().collect(),
            _ => Vec::new(),
        }
    }

    pub(crate) fn circuits<T>(&self, with: impl FnOnce(&mut Circuits) -> T) -> T {
        with(&mut self.state.lock().circuits)
    }

    /// Waits for an owner that is due in `lane`, which then runs until [`Self::finish`].
    pub(crate) async fn next(&self, lane: Lane) -> Id {
        loop {
            {
                let mut state = self.state.lock();
                while let Some(owner) = lane.of_mut(&mut state.due).pop_front() {
                    if matches!(state.owners.get(&owner), Some(Phase::Due(due)) if *due == lane) {
                        state.owners.insert(owner.clone(), Phase::Running(Causes::new()));
                        state.circuits.begin_run(&owner);
                        return owner;
                    }
                }
            }
            lane.of(&self.arrived).notified().await;
        }
    }

    /// Ends a run. `next` is given the wakes that came during it, and says when the next is due, and in which lane if
    /// that is at once.
    pub(crate) fn finish(
        self: &Arc<Self>,
        owner: &Id,
        next: impl FnOnce(Causes, &mut Circuits) -> (Option<Duration>, Lane),
    ) {
        let state = &mut *self.state.lock();
        let Some(Phase::Running(causes)) = state.owners.remove(owner) else { return };
        let (delay, lane) = next(causes, &mut state.circuits);
        let wanted = delay.and_then(|delay| Instant::now().checked_add(delay));
        // The run has seen to what came during it, unless another follows at once.
        if wanted.is_none_or(|at| at > Instant::now()) {
            state.woken.remove(owner);
        }
        self.schedule(state, owner, wanted, lane);
    }

    /// Has the owner run when that is `wanted`, or when its circuit asks for it.
    fn schedule(self: &Arc<Self>, state: &mut State, owner: &Id, wanted: Option<Instant>, lane: Lane) {
        let Some(until) = wanted.into_iter().chain(state.circuits.due(owner)).min() else { return };
        if until <= Instant::now() {
            return self.make_due(state, owner, lane);
        }
        let (queue, sleeper) = (Arc::downgrade(self), owner.clone());
        let timer = tokio::spawn(async move {
            tokio::time::sleep_until(until).await;
            queue.upgrade().inspect(|queue| queue.wake(&sleeper, Cause::Due, Lane::Bulk));
        });
        state.owners.insert(owner.clone(), Phase::Sleeping { until, _timer: AbortOnDropHandle::new(timer) });
    }

    /// How many owners are due, and how many are running.
    pub(crate) fn load(&self) -> [usize; 2] {
        let state = self.state.lock();
        let count = |is_it: fn(&&Phase) -> bool| state.owners.values().filter(is_it).count();
        [count(|phase| matches!(phase, Phase::Due(_))), count(|phase| matches!(phase, Phase::Running(_)))]
    }

    fn make_due(&self, state: &mut State, owner: &Id, lane: Lane) {
        state.owners.insert(owner.clone(), Phase::Due(lane));
        lane.of_mut(&mut state.due).push_back(owner.clone());
        lane.of(&self.arrived).notify_one();
    }
}

#[cfg(test)]
mod tests;
