//! Stops an engine's writes, or only its deletes, at once.
//!
//! Invariant: no write gets past the brake. No controller that heeds it runs before its state is known, and the Executor
//! asks again as it sends each write.

use std::{collections::VecDeque, time::Duration};

use futures::FutureExt;
use tokio::{sync::watch, time::Instant};

use crate::{Change, Engine};

const WINDOW: Duration = Duration::from_secs(60);

/// What the brake stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// Every write.
    All,
    /// Deletes, and what would make the garbage collector delete.
    Deletes,
}

pub(crate) struct Brake(watch::Sender<State>);

#[derive(Default)]
struct State {
    is_unknown: bool,
    applied: Option<Stop>,
    /// Why the budget has stopped deletes, until the cluster says so too.
    tripped: Option<String>,
    /// How many composed resources may go in a minute.
    budget: Option<usize>,
    recent: VecDeque<(Instant, usize)>,
}

impl State {
    fn stop(&self) -> Option<Stop> {
        self.applied.or(self.tripped.as_ref().map(|_| Stop::Deletes))
    }

    /// A deletion that is larger than the whole budget passes when it is the only one, or it never would.
    fn spend(&mut self, count: usize) {
        let Some(budget) = self.budget.filter(|_| count > 0) else { return };
        while self.recent.pop_front_if(|(at, _)| at.elapsed() >= WINDOW).is_some() {}
        let spent: usize = self.recent.iter().map(|(_, count)| count).sum();
        if spent > 0 && spent + count > budget {
            self.tripped = Some(format!("more than {budget} composed resources were to be deleted within a minute"));
        } else {
            self.recent.push_back((Instant::now(), count));
        }
    }
}

impl Brake {
    pub(crate) fn new() -> Self {
        Self(watch::Sender::new(State::default()))
    }

    /// Returns once reconciles may begin.
    pub(crate) async fn lets_run(&self) {
        self.when(|state| !state.is_unknown && state.applied != Some(Stop::All)).await;
    }

    /// Whether a write may be sent now that is a step of a deletion, or is none. The error is for a person, with what
    /// ends when the write is worth trying again.
    pub(crate) fn admit(&self, deletions: Option<usize>) -> Result<(), (&'static str, Change)> {
        let mut stop = None;
        self.0.send_if_modified(|state| {
            let before = state.stop();
            deletions.filter(|_| before.is_none()).into_iter().for_each(|count| state.spend(count));
            stop = state.stop();
            stop != before
        });
        let why = match (stop, deletions) {
            (Some(Stop::All), _) => "writes are paused until `flatplane resume`",
            (Some(Stop::Deletes), Some(_)) => "deletes are paused until `flatplane resume`",
            _ => return Ok(()),
        };
        Err((why, self.when(move |state| state.stop() != stop)))
    }

    /// Gives back what was admitted, since the server has refused it.
    pub(crate) fn refund(&self, deletions: Option<usize>) {
        self.0.send_if_modified(|state| {
            let spent = state.recent.iter().rposition(|(_, count)| Some(*count) == deletions);
            _ = spent.and_then(|index| state.recent.remove(index));
            false
        });
    }

    fn when(&self, condition: impl Fn(&State) -> bool + Send + 'static) -> Change {
        let mut receiver = self.0.subscribe();
        async move { _ = receiver.wait_for(condition).await.is_ok() }.boxed().shared()
    }
}

impl Engine {
    /// Holds the controllers back until [`Self::set_brake`] is first called, and sets a `budget` of deletions a minute.
    pub fn expect_brake(&self, budget: Option<usize>) {
        self.0.brake.0.send_modify(|state| (state.is_unknown, state.budget) = (true, budget));
    }

    /// Says what the cluster asks for. Releasing the brake also refills the budget.
    pub fn set_brake(&self, stop: Option<Stop>) {
        self.0.brake.0.send_modify(|state| {
            if stop.is_some() {
                (state.tripped, state.recent) = (None, VecDeque::new());
            }
            (state.is_unknown, state.applied) = (false, stop);
        });
    }

    /// Why the budget has stopped deletes, if the cluster does not say so yet. Otherwise, what ends when it has.
    pub fn tripped_brake(&self) -> Result<String, Change> {
        let tripped = self.0.brake.0.borrow().tripped.clone();
        tripped.ok_or_else(|| self.0.brake.when(|state| state.tripped.is_some()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_budget_is_of_the_last_minute_and_stops_only_deletions() {
        let brake = Brake(watch::Sender::new(State { budget: Some(3), ..State::default() }));
        assert!(brake.admit(Some(10)).is_ok(), "one alone may be larger");
        tokio::time::advance(WINDOW).await;
        let admitted = [Some(2), Some(0), Some(1), None, Some(1), Some(0), None].map(|it| brake.admit(it).is_ok());
        assert_eq!(admitted, [true, true, true, true, false, false, true]);
        tokio::time::advance(WINDOW).await;
        assert!(brake.admit(Some(1)).is_err(), "it does not release itself");
    }

    #[test]
    fn a_deletion_that_is_refused_again_and_again_spends_nothing() {
        let brake = Brake(watch::Sender::new(State { budget: Some(2), ..State::default() }));
        assert!(brake.admit(Some(1)).is_ok());
        for _ in 0..5 {
            assert!(brake.admit(Some(1)).is_ok());
            brake.refund(Some(1));
        }
        assert_eq!([Some(1), Some(1)].map(|it| brake.admit(it).is_ok()), [true, false]);
    }
}
