//! Function packages, their revisions and the Lock.
//!
//! Nothing is pulled or deployed: a Function is either built in or called at an endpoint.

pub mod certificates;
mod function;
pub mod lock;
pub mod managed;
pub mod rbac;
pub mod runtime;
mod settings;
pub mod setup;

use std::sync::Arc;

use flatplane_controllers::functions::Resolver;
use flatplane_engine::Controller;

pub use self::settings::{Runtime, Runtimes, Settings};

/// The controllers of packages.
pub fn controllers(functions: Arc<Resolver>) -> Vec<Arc<dyn Controller>> {
    vec![
        Arc::new(function::Functions { resolver: functions }),
        Arc::new(lock::Locks),
        Arc::new(managed::Definitions),
        Arc::new(managed::Policies),
    ]
}
