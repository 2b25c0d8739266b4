//! The circuit breaker: spaces out the runs of an owner for which some object keeps changing.
//!
//! Invariant: a wake is delayed, and never dropped.

mod edit;

use std::{
    collections::{HashMap, VecDeque},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    time::Duration,
};

use flatplane_object::Id;
use tokio::time::Instant;

pub(crate) use self::edit::Edit;
use crate::metrics::CircuitCounters;

/// The tokens that an edit takes. Crossplane takes one for the old form and one for the new.
const COST: f64 = 2.0;
/// How often each object may change for nothing, open or closed. Children that come up one by one are no loop.
const FREE_EDITS: u32 = 4;
/// While a circuit is open, the time between the runs that its edits start.
const HALF_OPEN: Duration = Duration::from_secs(30);
/// How many of the latest edits are looked at, to find the object that is to blame.
const SUSPECTS: usize = 16;

/// The terms of each owner's token bucket.
#[derive(Clone, Copy, Debug)]
pub struct Breaker {
    /// How many tokens it holds.
    pub burst: f64,
    /// How many come back each second.
    pub refill_rate: f64,
    /// How long the circuit stays open once the bucket is empty.
    pub cooldown: Duration,
}

/// The circuits of one controller's owners.
#[derive(Default)]
pub(crate) struct Circuits {
    /// With none, every edit is admitted.
    breaker: Option<(Breaker, CircuitCounters)>,
    owners: HashMap<Id, Circuit>,
}

enum Circuit {
    Closed(Bucket),
    Open(Open),
}

struct Bucket {
    tokens: f64,
    filled: Instant,
    tally: Tally,
    /// Kept only while the bucket is low, since an edit holds two whole objects.
    suspects: VecDeque<Edit>,
}

struct Open {
    culprit: Edit,
    until: Instant,
    tally: Tally,
    last_run: Instant,
    /// An edit waits for the next run.
    holding: bool,
}

/// How often each object, by the hash of its name, has changed.
#[derive(Default)]
struct Tally(HashMap<u64, u32>);

impl Tally {
    fn is_free(&mut self, edit: &Edit) -> bool {
        let count = self.0.entry(BuildHasherDefault::<DefaultHasher>::default().hash_one(&edit.id)).or_default();
        *count = count.saturating_add(1);
        *count <= FREE_EDITS
    }
}

impl Bucket {
    fn full(breaker: &Breaker) -> Self {
        Self { tokens: breaker.burst, filled: Instant::now(), tally: Tally::default(), suspects: VecDeque::new() }
    }

    /// Takes the edit's tokens. If there are too few, returns an edit of the object that changed most.
    fn charge(&mut self, edit: &Edit, breaker: &Breaker) -> Option<Edit> {
        let refill = self.filled.elapsed().as_secs_f64() * breaker.refill_rate;
        if refill >= breaker.burst {
            *self = Self::full(breaker);
        }
        (self.tokens, self.filled) = (breaker.burst.min(self.tokens + refill), Instant::now());
        if self.tally.is_free(edit) {
            return None;
        }
        self.tokens -= COST;
        if self.tokens > breaker.burst / 2.0 {
            self.suspects.clear();
            return None;
        }
        self.suspects.truncate(SUSPECTS - 1);
        self.suspects.push_front(edit.clone());
        let count = |one: &&Edit| self.suspects.iter().filter(|other| other.id == one.id).count();
        (self.tokens < 0.0).then(|| self.suspects.iter().rev().max_by_key(count).cloned()).flatten()
    }
}

impl Circuits {
    pub(crate) fn new(breaker: Option<(Breaker, CircuitCounters)>) -> Self {
        Self { breaker, owners: HashMap::new() }
    }

    /// Whether somebody else's `edit` wakes `owner` at once. If not, it must run when it is [due](Self::due).
    pub(crate) fn admits(&mut self, owner: &Id, edit: &Edit) -> bool {
        let Some((breaker, counters)) = &self.breaker else { return true };
        let circuit = self.owners.entry(owner.clone()).or_insert_with(|| Circuit::Closed(Bucket::full(breaker)));
        let (admitted, culprit) = match circuit {
            Circuit::Closed(bucket) => (true, bucket.charge(edit, breaker)),
            Circuit::Open(open) => {
                let is_free = open.tally.is_free(edit);
                open.holding |= !is_free;
                (is_free, None)
            }
        };
        if admitted { &counters.allowed } else { &counters.delayed }.inc();
        culprit.into_iter().for_each(|culprit| self.open(owner, culprit));
        admitted
    }

    /// Opens the circuit for a whole cooldown from now. One that is open keeps its culprit, and so its message.
    pub(crate) fn open(&mut self, owner: &Id, culprit: Edit) {
        let Some((breaker, counters)) = &self.breaker else { return };
        let (now, until) = (Instant::now(), Instant::now() + breaker.cooldown);
        let tally = match self.owners.get_mut(owner) {
            Some(Circuit::Open(open)) => {
                open.until = until;
                return;
            }
            Some(Circuit::Closed(bucket)) => std::mem::take(&mut bucket.tally),
            None => Tally::default(),
        };
        counters.opens.inc();
        self.owners.insert(owner.clone(), Circuit::Open(Open { culprit, until, tally, last_run: now, holding: false }));
    }

    /// A run begins, and will see every edit that was held.
    pub(crate) fn begin_run(&mut self, owner: &Id) {
        let (Some((_, counters)), Some(Circuit::Open(open))) = (&self.breaker, self.owners.get_mut(owner)) else {
            return;
        };
        open.last_run = Instant::now();
        if open.until <= open.last_run {
            counters.closes.inc();
            self.owners.remove(owner);
        } else if std::mem::take(&mut open.holding) {
            counters.half_open.inc();
        }
    }

    /// When an owner whose circuit is open must run: for the edits that are held, or to say that it has closed.
    pub(crate) fn due(&self, owner: &Id) -> Option<Instant> {
        let Circuit::Open(open) = self.owners.get(owner)? else { return None };
        Some(if open.holding { open.until.min(open.last_run + HALF_OPEN) } else { open.until })
    }

    /// An edit of the kind that opened the circuit, if it is open.
    pub(crate) fn culprit(&self, owner: &Id) -> Option<Edit> {
        let Circuit::Open(open) = self.owners.get(owner)? else { return None };
        Some(open.culprit.clone())
    }

    /// The owner is gone. Another of its name starts afresh.
    pub(crate) fn forget(&mut self, owner: &Id) {
        self.owners.remove(owner);
    }
}
