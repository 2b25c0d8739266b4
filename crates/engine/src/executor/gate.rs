//! How many writes are in flight.
//!
//! The API server takes them in no order, so each one that is sent delays every other. Bulk work therefore gets fewer
//! while there are fresh changes to answer.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use flatplane_object::Kind;
use parking_lot::Mutex;
use tokio::{sync::Semaphore, time::Instant};

use crate::{
    queue::Lane,
    seat::{Seat, after},
};

/// More than this make an API server no faster, and its watches later.
const ALL: usize = 16;
/// Fewer than all, so that a kind with a slow webhook leaves room for the others.
const OF_ONE_KIND: usize = 12;
/// Fewer again, so that a fresh write finds room in any kind.
const BULK: u32 = 9;
const NARROWED_BULK: u32 = 3;
/// How long after a fresh write the bulk stays narrow, since changes come in groups.
const LULL: Duration = Duration::from_secs(1);
/// A write that takes this long waits for something else than the server's processor, and counts only for its kind.
const SLOW: Duration = Duration::from_millis(500);

pub(crate) struct Gate {
    all: Semaphore,
    kinds: Mutex<HashMap<Kind, Arc<Line>>>,
    bulk: Semaphore,
    last_fresh: Mutex<Option<Instant>>,
}

/// The writes of one kind.
struct Line {
    in_flight: Semaphore,
    /// How many have been answered before they counted as slow.
    prompt: AtomicU64,
}

impl Gate {
    pub(crate) fn new() -> Self {
        let (kinds, last_fresh) = Default::default();
        Self { all: Semaphore::new(ALL), kinds, bulk: Semaphore::new(BULK as usize), last_fresh }
    }

    /// Makes `write` when its turn has come.
    pub(super) async fn pass<T>(&self, kind: &Kind, seat: &Seat, write: impl Future<Output = T>) -> T {
        let line = self.line(kind);
        let write = async {
            let began = Instant::now();
            let answer = seat.wait_for_server(write).await;
            line.prompt.fetch_add((began.elapsed() < SLOW).into(), Relaxed);
            answer
        };
        seat.wait_in_line(|| line.prompt.load(Relaxed), self.in_turn(&line, seat.lane, write)).await
    }

    async fn in_turn<T>(&self, line: &Line, lane: Lane, write: impl Future<Output = T>) -> T {
        let mut in_bulk = None;
        if lane == Lane::Bulk {
            let is_narrow = self.last_fresh.lock().is_some_and(|at| at.elapsed() < LULL);
            in_bulk = self.bulk.acquire_many(if is_narrow { BULK / NARROWED_BULK } else { 1 }).await.ok();
        } else {
            *self.last_fresh.lock() = Some(Instant::now());
        }
        let turn = async {
            let _of_kind = line.in_flight.acquire().await;
            let of_all = self.all.acquire().await;
            after(SLOW, || drop(of_all), write).await
        };
        after(SLOW, || drop(in_bulk), turn).await
    }

    fn line(&self, kind: &Kind) -> Arc<Line> {
        let mut kinds = self.kinds.lock();
        kinds.retain(|_, line| Arc::strong_count(line) > 1);
        let empty = || Arc::new(Line { in_flight: Semaphore::new(OF_ONE_KIND), prompt: AtomicU64::new(0) });
        kinds.entry(kind.clone()).or_insert_with(empty).clone()
    }
}

#[cfg(test)]
mod tests {
    use futures::future::{join, join_all};
    use tokio::time::sleep;

    use super::*;
    use crate::seat::Seats;

    /// The milliseconds that `count` writes take, each of which takes `millis` by itself.
    async fn writes(gate: &Gate, (kind, lane): (&str, Lane), count: usize, millis: u64) -> u128 {
        let (kind, began, mut seat) = (Kind::new("v1", kind), Instant::now(), Seat::default());
        seat.lane = lane;
        let write = || async move { sleep(Duration::from_millis(millis)).await };
        join_all((0..count).map(|_| gate.pass(&kind, &seat, write()))).await;
        began.elapsed().as_millis()
    }

    #[tokio::test(start_paused = true)]
    async fn a_fresh_write_passes_the_bulk_and_narrows_it_for_a_while() {
        let gate = Gate::new();
        let bulk = || writes(&gate, ("A", Lane::Bulk), 18, 10);
        assert_eq!(join(bulk(), writes(&gate, ("A", Lane::Fresh), 1, 10)).await, (20, 10));
        assert_eq!(bulk().await, 60);
        sleep(LULL).await;
        assert_eq!(bulk().await, 20);
    }

    #[tokio::test(start_paused = true)]
    async fn a_run_keeps_its_seat_in_a_moving_line_unless_that_is_slow_or_endless_or_its_own_write_hangs() {
        for (others, own, kept_for) in [(50, 50, 1550), (600, 50, 1000), (400, 50, 3000), (50, 10_000, 2500)] {
            let (gate, [_, seats], began) = (Gate::new(), Seats::new(100), Instant::now());
            let mut taken = join_all((0..8).map(|_| seats.fill(async {}))).await;
            let run = async {
                let ((), seat) = taken.pop().unwrap();
                gate.pass(&Kind::new("v1", "A"), &seat, async { sleep(Duration::from_millis(own)).await }).await;
            };
            let next = async {
                seats.fill(async {}).await;
                began.elapsed().as_millis()
            };
            let before = writes(&gate, ("A", Lane::Fresh), 30 * OF_ONE_KIND, others);
            let ((_, ()), seated) = join(join(before, run), next).await;
            assert_eq!(seated, kept_for);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn slow_kinds_do_not_hold_up_the_others() {
        let gate = Gate::new();
        let of = |kind, count, millis| writes(&gate, (kind, Lane::Fresh), count, millis);
        assert_eq!(join(of("Slow", 24, 10_000), of("Quick", 1, 10)).await, (20_000, 10));
        let slow = join(of("Slow", 24, 10_000), of("Slower", 24, 10_000));
        assert_eq!(join(slow, of("Quick", 1, 10)).await.1, 510);
    }
}
