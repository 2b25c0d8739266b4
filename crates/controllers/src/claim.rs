//! Claims: plan, execute, and report.

use std::sync::Arc;

use async_trait::async_trait;
use flatplane_api::xrd;
use flatplane_compose::claim;
use flatplane_engine::{Controller, Failure, Run};
use flatplane_object::{Id, Kind, Object};
use flatplane_plan::Reader;

/// The controller of one XRD's claims.
pub(crate) struct Claims {
    name: String,
    xrd: Id,
    kind: Kind,
}

pub(crate) fn controller_name(xrd: &str) -> String {
    format!("claim/{xrd}")
}

impl Claims {
    pub(crate) fn new(xrd: &str, kind: Kind) -> Self {
        Self { name: controller_name(xrd), xrd: xrd::kind().named(xrd), kind }
    }
}

#[async_trait]
impl Controller for Claims {
    fn name(&self) -> &str {
        &self.name
    }

    fn kind(&self) -> Kind {
        self.kind.clone()
    }

    async fn reconcile(&self, run: &Run, claim: Arc<Object>) -> Result<(), Failure> {
        // Without its XRD this controller is about to be stopped.
        let Some(xrd) = run.get(&self.xrd).await? else { return Ok(()) };
        let planned = claim::plan(claim, &xrd, run).await;
        let outcomes = run.execute(&planned.plan).await;
        if outcomes.conflicted() {
            return Err(Failure::Conflict);
        }
        let status = planned.status(&outcomes, run.blind_spot(), &run.now());
        let reported = Failure::check(&run.execute(&status.plan).await);
        status.problem.map_or(reported, |problem| Err(Failure::Error(problem.message)))
    }
}
