//! One module per kind: definitions, revisions, composites, claims, Usages and Operations.

pub mod brake;
mod claim;
mod composite;
mod composition;
pub mod crd;
mod definition;
pub mod functions;
pub mod inquiries;
mod intercepts;
pub mod operations;
mod restless;
mod revision;
pub mod status;
pub mod usages;

use std::{sync::Arc, time::Duration};

pub use flatplane_compose::Polling;
use flatplane_engine::{Breaker, Controller};

use flatplane_object::{Kind, Object};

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

/// For a simulated engine, the controllers of Compositions, and of the composites and claims of these `xrds`.
pub fn composing(functions: Arc<Resolver>, xrds: &[Arc<Object>]) -> Vec<Arc<dyn Controller>> {
    let intercepts = Arc::new(intercepts::Table::empty());
    let polling = Polling { interval: None, min_interval: Duration::ZERO };
    let breaker = Breaker { burst: f64::MAX, refill_rate: f64::MAX, cooldown: Duration::ZERO };
    let shared = composite::Shared { functions, intercepts, polling, breaker };
    let mut controllers: Vec<Arc<dyn Controller>> = vec![Arc::new(composition::Compositions)];
    for xrd in xrds {
        let kind = |field| {
            let text = |name| xrd.text(&["status", "controllers", field, name]);
            Some(Kind::new(text("apiVersion")?, text("kind")?))
        };
        let composites = |kind| Arc::new(composite::Composites::new(xrd.name(), kind, shared.clone())) as _;
        controllers.extend(kind("compositeResourceType").map(composites));
        controllers
            .extend(kind("compositeResourceClaimType").map(|it| Arc::new(claim::Claims::new(xrd.name(), it)) as _));
    }
    controllers
}

use flatplane_xpkg::pull_secrets;
