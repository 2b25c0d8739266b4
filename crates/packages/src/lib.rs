//! Function packages, their revisions and the Lock.
//!
//! Nothing is pulled or deployed: a Function is either built in or called at an endpoint.

mod function;
mod lock;

use std::sync::Arc;

use flatplane_controllers::functions::Resolver;
use flatplane_engine::Controller;

/// The controllers of packages.
pub fn controllers(functions: Arc<Resolver>) -> Vec<Arc<dyn Controller>> {
    vec![Arc::new(function::Functions { resolver: functions }), Arc::new(lock::Locks)]
}
