//! Whose turn it is to run, so that one slow program holds up no other.
//!
//! A call needs three things, in this order:
//!
//! 1. A seat. Every program has one of its own, and all share `workers - 1` more. However many composites a program
//!    has, they queue here, out of the way of other programs.
//! 2. A process, of which there is a hard limit.
//! 3. A turn, which keeps a burst from starting more processes than there are cores for. There is one more than a
//!    program can take, and a call that proves slow gives its turn up.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::sync::Semaphore;

const SLOW: Duration = Duration::from_millis(250);
const PROCESSES_PER_WORKER: usize = 4;

pub(crate) struct Slots {
    own_seats: Mutex<HashMap<[u8; 32], Weak<Semaphore>>>,
    shared_seats: Semaphore,
    processes: Semaphore,
    turns: Semaphore,
}

impl Slots {
    pub(crate) fn new(workers: usize) -> Self {
        let workers = workers.clamp(1, Semaphore::MAX_PERMITS / PROCESSES_PER_WORKER);
        Self {
            own_seats: Mutex::default(),
            shared_seats: Semaphore::new(workers - 1),
            processes: Semaphore::new(workers * PROCESSES_PER_WORKER),
            turns: Semaphore::new(workers + 1),
        }
    }

    /// Runs `call` of the program `identity` when its turn comes.
    pub(crate) async fn run<T>(&self, identity: [u8; 32], call: impl Future<Output = T>) -> T {
        let own_seat = self.own_seat(identity);
        let _seat = tokio::select! {
            biased;
            seat = own_seat.acquire() => seat,
            seat = self.shared_seats.acquire() => seat,
        };
        let _process = self.processes.acquire().await;
        let turn = self.turns.acquire().await;
        tokio::pin!(call);
        if let Ok(result) = tokio::time::timeout(SLOW, &mut call).await {
            return result;
        }
        drop(turn);
        call.await
    }

    fn own_seat(&self, identity: [u8; 32]) -> Arc<Semaphore> {
        let mut seats = self.own_seats.lock();
        seats.get(&identity).and_then(Weak::upgrade).unwrap_or_else(|| {
            let seat = Arc::new(Semaphore::new(1));
            seats.retain(|_, seat| seat.strong_count() > 0);
            seats.insert(identity, Arc::downgrade(&seat));
            seat
        })
    }
}
