//! One module per kind: definitions, revisions, composites, claims, Usages and Operations.

mod claim;
mod composite;
mod composition;
pub mod crd;
mod definition;
pub mod functions;
mod intercepts;
pub mod operations;
mod restless;
mod revision;
pub mod status;
pub mod usages;

use std::sync::Arc;

pub use flatplane_compose::Polling;
use flatplane_engine::{Breaker, Controller};

use crate::functions::Resolver;

/// The controllers that always run. Those of composites and claims are started by their definitions.
pub fn controllers(functions: Arc<Resolver>, polling: Polling, breaker: Breaker) -> Vec<Arc<dyn Controller>> {
    let intercepts = Arc::<intercepts::Table>::default();
    vec![
        Arc::new(intercepts::Intercepts::new(intercepts.clone())),
        Arc::new(definition::Definitions { shared: composite::Shared { functions, intercepts, polling, breaker } }),
        Arc::new(composition::Compositions),
        Arc::new(revision::Revisions),
    ]
}

use flatplane_xpkg::pull_secrets;
