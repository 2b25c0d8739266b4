//! How soon an owner runs again.

use std::time::Duration;

use flatplane_plan::Deadline;

use crate::Failure;

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LAST_RETRY: Duration = Duration::from_secs(30);
/// How many runs in a row an owner's own writes may start at once. A long chain of children needs some dozens.
const ECHOES: u32 = 50;
/// The same for runs that fail, whose message may differ each time.
const FAILED_ECHOES: u32 = 3;

/// What woke an owner while it ran, apart from changes that the run had already read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stir {
    Nothing,
    OwnWrite,
    Outside,
}

#[derive(Debug, Default)]
pub(crate) struct Pace {
    retries: u32,
    echoes: u32,
    /// How many echoes do not count, because the plans hold things back that take their turns.
    spare: u32,
    holds: usize,
}

impl Pace {
    /// Takes down how much a run has held back. Each of those may take a few runs of its own.
    pub(crate) fn allow_for(&mut self, holds: usize) {
        let more = u32::try_from(holds.saturating_sub(self.holds)).unwrap_or(u32::MAX);
        (self.spare, self.holds) = (self.spare.saturating_add(more.saturating_mul(3)), self.holds.max(holds));
    }

    /// Counts echoes from none again, because something else has broken their row.
    pub(crate) fn forget_echoes(&mut self) {
        (self.echoes, self.spare, self.holds) = (0, 0, 0);
    }

    /// The time until the next run, if one is due at all. A wake from outside cuts it short.
    pub(crate) fn next(
        &mut self,
        result: &Result<(), Failure>,
        deadline: Option<Deadline>,
        stir: Stir,
    ) -> Option<Duration> {
        let failed = matches!(result, Err(Failure::Error(_)));
        let retry = failed || deadline == Some(Deadline::Backoff);
        if !retry {
            self.retries = 0;
        }
        let echo = stir == Stir::OwnWrite || *result == Err(Failure::Conflict);
        match (echo, self.spare.checked_sub(1).filter(|_| !failed)) {
            (true, Some(spare)) => self.spare = spare,
            (true, None) => self.echoes = self.echoes.saturating_add(1),
            (false, _) => self.forget_echoes(),
        }
        let allowed = if failed { FAILED_ECHOES } else { ECHOES };
        if stir == Stir::Outside || (echo && self.echoes <= allowed) {
            return Some(Duration::ZERO);
        }
        let planned = match deadline {
            Some(Deadline::After(delay)) => Some(delay.mul_f64(0.9 + 0.2 * fastrand::f64())),
            Some(Deadline::Exactly(delay)) => Some(delay),
            Some(Deadline::Backoff) | None => None,
        };
        let backoff = if retry {
            self.retries = self.retries.saturating_add(1);
            Some(backoff(self.retries))
        } else {
            echo.then(|| backoff(self.echoes - allowed))
        };
        planned.into_iter().chain(backoff).min()
    }

    /// Whether the owner is slowed because its runs never settle.
    pub(crate) fn spins(&self) -> bool {
        self.echoes > ECHOES
    }

    /// Whether the owner has just begun to spin.
    pub(crate) fn began_to_spin(&self) -> bool {
        self.echoes == ECHOES + 1
    }
}

fn backoff(attempt: u32) -> Duration {
    FIRST_RETRY.saturating_mul(2_u32.saturating_pow(attempt - 1)).min(LAST_RETRY)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(pace: &mut Pace, result: &Result<(), Failure>, stir: Stir, runs: usize) -> Vec<Option<u64>> {
        (0..runs).map(|_| pace.next(result, None, stir).map(|delay| delay.as_secs())).collect()
    }

    #[test]
    fn failures_back_off_to_thirty_seconds_and_success_resets() {
        let (mut pace, failure) = (Pace::default(), Err(Failure::Error("no".into())));
        assert_eq!(seconds(&mut pace, &failure, Stir::Nothing, 7), [1, 2, 4, 8, 16, 30, 30].map(Some));
        assert_eq!(seconds(&mut pace, &failure, Stir::Outside, 1), [Some(0)]);
        assert_eq!(seconds(&mut pace, &Ok(()), Stir::Nothing, 1), [None]);
        assert_eq!(seconds(&mut pace, &failure, Stir::Nothing, 1), [Some(1)]);
    }

    #[test]
    fn an_owner_that_never_settles_is_slowed_but_not_dropped() {
        let mut pace = Pace::default();
        assert_eq!(seconds(&mut pace, &Ok(()), Stir::OwnWrite, 50), [Some(0); 50]);
        assert_eq!(seconds(&mut pace, &Ok(()), Stir::OwnWrite, 3), [1, 2, 4].map(Some));
        assert_eq!(seconds(&mut pace, &Ok(()), Stir::Nothing, 1), [None]);
        assert_eq!(seconds(&mut pace, &Err(Failure::Conflict), Stir::Nothing, 1), [Some(0)]);
    }

    #[test]
    fn a_long_chain_is_not_slowed_and_one_that_never_ends_is() {
        let mut pace = Pace::default();
        let run = |holds| {
            pace.allow_for(holds);
            pace.next(&Ok(()), None, Stir::OwnWrite) == Some(Duration::ZERO)
        };
        assert_eq!((0..100).rev().cycle().map(run).take_while(|at_once| *at_once).count(), 3 * 99 + 50);
    }

    #[test]
    fn a_deadline_is_jittered_by_a_tenth() {
        let delay = Pace::default().next(&Ok(()), Some(Deadline::After(Duration::from_secs(100))), Stir::Nothing);
        assert!((90..=110).contains(&delay.unwrap().as_secs()));
    }
}
