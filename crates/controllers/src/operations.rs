//! Operations, and the CronOperations and WatchOperations that make them.

mod cron;
mod once;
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
