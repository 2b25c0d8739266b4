//! How many runs of one controller are under way, and how many of those are at work.
//!
//! A few runs keep the API server busy. More would only hold their objects parsed while they wait in line, and would
//! stand before the next fresh change at a function. So each lane has few seats, and a run that waits gives its seat up.
//! It keeps it in a line that is moving, which its successor would only lengthen.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use crate::queue::Lane;

const BULK_SEATS: usize = 4;
const FRESH_SEATS: usize = 8;
/// A run that has waited this long on something outside leaves its seat,
const BRIEF: Duration = Duration::from_millis(100);
/// and after this long it no longer counts as under way.
const LONG: Duration = Duration::from_millis(500);
/// It also leaves its seat when a request to the API server takes this long, or the line for one stands still this long.
/// It still counts as under way, or an overloaded server would get ever more.
const STUCK: Duration = Duration::from_secs(1);
/// A line that moves excuses no longer a wait than this, since an owner with many children makes its own line.
const LONGEST_LINE: Duration = Duration::from_secs(3);

/// The seats of one lane.
pub(crate) struct Seats {
    pub(crate) lane: Lane,
    at_work: Arc<Semaphore>,
    /// Shared with the other lane.
    under_way: Arc<Semaphore>,
}

/// A run's place. Work that is done once has the default, which takes up none.
#[derive(Default)]
pub(crate) struct Seat {
    pub(crate) lane: Lane,
    at_work: Mutex<Option<OwnedSemaphorePermit>>,
    under_way: Mutex<Option<OwnedSemaphorePermit>>,
}

impl Seats {
    /// Those of both lanes, which together have at most `concurrency` runs under way.
    pub(crate) fn new(concurrency: usize) -> [Self; 2] {
        let under_way = Arc::new(Semaphore::new(concurrency));
        [(Lane::Bulk, BULK_SEATS), (Lane::Fresh, FRESH_SEATS)].map(|(lane, seats)| Self {
            lane,
            at_work: Arc::new(Semaphore::new(seats)),
            under_way: under_way.clone(),
        })
    }

    /// Waits for a free seat, and then for the `next` to take it.
    pub(crate) async fn fill<T>(&self, next: impl Future<Output = T>) -> (T, Seat) {
        let at_work = Mutex::new(self.at_work.clone().acquire_owned().await.ok());
        let next = next.await;
        let under_way = Mutex::new(self.under_way.clone().acquire_owned().await.ok());
        (next, Seat { lane: self.lane, at_work, under_way })
    }
}

impl Seat {
    /// Waits for a function, a registry or the like.
    pub(crate) fn wait_outside<T>(&self, future: impl Future<Output = T>) -> impl Future<Output = T> {
        after(LONG, || drop(self.under_way.lock().take()), after(BRIEF, || self.leave(), future))
    }

    /// Waits for workers of our own, whose answers to like calls `served` counts. Those excuse a wait only for a while.
    pub(crate) fn wait_for_workers<T>(
        &self,
        served: impl Fn() -> u64,
        future: impl Future<Output = T>,
    ) -> impl Future<Output = T> {
        let step_out = || drop((self.at_work.lock().take(), self.under_way.lock().take()));
        after(STUCK, step_out, once_stalled(BRIEF, served, || self.leave(), future))
    }

    /// Waits in line for the API server, whose prompt answers so far `served` counts.
    pub(crate) fn wait_in_line<T>(
        &self,
        served: impl Fn() -> u64,
        future: impl Future<Output = T>,
    ) -> impl Future<Output = T> {
        after(LONGEST_LINE, || self.leave(), once_stalled(STUCK, served, || self.leave(), future))
    }

    /// Waits for the API server.
    pub(crate) fn wait_for_server<T>(&self, future: impl Future<Output = T>) -> impl Future<Output = T> {
        after(STUCK, || self.leave(), future)
    }

    fn leave(&self) {
        drop(self.at_work.lock().take());
    }
}

/// Awaits `future`, and does something meanwhile if it takes longer than `patience`.
pub(crate) fn after<T>(
    patience: Duration,
    meanwhile: impl FnOnce(),
    future: impl Future<Output = T>,
) -> impl Future<Output = T> {
    once_stalled(patience, || 0, meanwhile, future)
}

/// Awaits `future`, and does something meanwhile once `progress` has stayed the same for `patience`.
///
/// It is boxed at once: each `async` layer around it would hold another copy, and together they overflow the stack.
fn once_stalled<T>(
    patience: Duration,
    progress: impl Fn() -> u64,
    meanwhile: impl FnOnce(),
    future: impl Future<Output = T>,
) -> impl Future<Output = T> {
    let mut future = Box::pin(future);
    async move {
        let mut seen = None;
        while seen.replace(progress()) != seen {
            if let Ok(output) = timeout(patience, &mut future).await {
                return output;
            }
        }
        meanwhile();
        future.await
    }
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use tokio::time::Instant;

    use super::*;

    /// The milliseconds until `count` runs that wait for ever have each had a seat.
    async fn hang(seats: &Seats, count: usize) -> u128 {
        let began = Instant::now();
        for _ in 0..count {
            let ((), seat) = seats.fill(ready(())).await;
            tokio::spawn(async move { seat.wait_outside(pending::<()>()).await });
        }
        began.elapsed().as_millis()
    }

    #[tokio::test(start_paused = true)]
    async fn a_run_keeps_its_seat_while_the_workers_serve_others_but_not_for_ever() {
        for (serving_for, kept_for) in [(0, 100), (250, 400), (5000, 1000)] {
            let ([bulk, _], began) = (Seats::new(100), Instant::now());
            for _ in 0..BULK_SEATS {
                let ((), seat) = bulk.fill(ready(())).await;
                let served = move || u64::try_from(began.elapsed().as_millis()).unwrap().min(serving_for);
                tokio::spawn(async move { seat.wait_for_workers(served, pending::<()>()).await });
            }
            assert_eq!(hang(&bulk, 1).await, kept_for);
        }
    }

    #[test]
    fn waiting_does_not_grow_with_what_is_awaited() {
        let seat = Seat::default();
        assert!(size_of_val(&seat.wait_outside(seat.wait_for_server(ready([0_u8; 8192])))) < 1024);
    }

    #[tokio::test(start_paused = true)]
    async fn a_full_lane_does_not_hold_up_the_other_and_waiting_runs_make_room() {
        let [bulk, fresh] = Seats::new(100);
        assert_eq!([hang(&bulk, BULK_SEATS).await, hang(&fresh, FRESH_SEATS).await], [0, 0]);
        assert_eq!(hang(&bulk, BULK_SEATS).await, 100);
        let [bulk, fresh] = Seats::new(1);
        assert_eq!([hang(&bulk, 1).await, hang(&fresh, 1).await], [0, 500]);
    }
}
