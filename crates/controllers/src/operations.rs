//! Operations, and the CronOperations and WatchOperations that make them.

mod cron;
mod once;
mod schedule;
mod series;
mod watch;

use std::sync::Arc;

use flatplane_engine::Controller;

use crate::functions::Resolver;

/// The controllers of all three kinds.
pub fn controllers(functions: Arc<Resolver>) -> Vec<Arc<dyn Controller>> {
    vec![
        Arc::new(once::Operations::new(functions)),
        Arc::new(cron::CronOperations),
        Arc::<watch::WatchOperations>::default(),
    ]
}

/// For `tests/fuzz`.
#[doc(hidden)]
pub fn fuzz_schedule(text: &str) {
    let last = jiff::Timestamp::constant(1_800_000_000, 0);
    let next = text.parse::<schedule::Schedule>().ok().and_then(|schedule| schedule.next(last, None));
    assert!(next.is_none_or(|next| next > last));
}
