//! Composites: plan, execute, and report.

use std::sync::Arc;

use async_trait::async_trait;
use flatplane_api::{
    composition, function, revision, runtime_config,
    xrd::{self, Scope},
};
use flatplane_compose::{Definition, Polling};
use flatplane_engine::{Controller, Failure, Run};
use flatplane_object::{Id, Kind, Object};
use flatplane_plan::Reader;

use crate::{
    functions::Resolver,
    intercepts::{Diversion, Table},
};

/// What the controllers of all composites have in common.
#[derive(Clone)]
pub(crate) struct Shared {
    pub(crate) functions: Arc<Resolver>,
    pub(crate) intercepts: Arc<Table>,
    pub(crate) polling: Polling,
}

/// The controller of one XRD's composites.
pub(crate) struct Composites {
    name: String,
    xrd: Id,
    kind: Kind,
    shared: Shared,
}

pub(crate) fn controller_name(xrd: &str) -> String {
    format!("composite/{xrd}")
}

impl Composites {
    pub(crate) fn new(xrd: &str, kind: Kind, shared: Shared) -> Self {
        Self { name: controller_name(xrd), xrd: xrd::kind().named(xrd), kind, shared }
    }
}

#[async_trait]
impl Controller for Composites {
    fn name(&self) -> &str {
        &self.name
    }

    fn kind(&self) -> Kind {
        self.kind.clone()
    }

    /// When polling, children and required resources are not watched.
    fn follows(&self, kind: &Kind) -> bool {
        self.shared.polling.interval.is_none()
            || [
                self.kind(),
                xrd::kind(),
                composition::kind(),
                revision::kind(),
                function::kind(),
                runtime_config::kind(),
            ]
            .contains(kind)
    }

    async fn reconcile(&self, run: &Run, composite: Arc<Object>) -> Result<(), Failure> {
        // Without its XRD this controller is about to be stopped.
        let Some(xrd) = run.get(&self.xrd).await? else { return Ok(()) };
        let scope = match xrd.text(&["spec", "scope"]) {
            Some("Namespaced") => Scope::Namespaced,
            Some("Cluster") => Scope::Cluster,
            _ => Scope::LegacyCluster,
        };
        let Shared { functions, intercepts, polling } = &self.shared;
        let diversion = Diversion::new(run, intercepts, functions.for_run(run), composite).await;
        let planned = diversion.plan(Definition::new(&xrd, scope)).await?;
        let mut outcomes = run.execute(&planned.plan).await;

        // A status that the server refuses, such as one with a field that the XRD lacks, is reported in a second one.
        let mut problem = None;
        for _ in 0..2 {
            if outcomes.conflicted() {
                return Err(Failure::Conflict);
            }
            let status = planned.status(&outcomes, run.blind_spot(), *polling, &run.now());
            let mut reported = run.execute(&status.plan).await;
            problem = status.problem;
            if reported.complaint().is_none() {
                break;
            }
            outcomes.0.append(&mut reported.0);
        }
        diversion.report(&planned, problem.as_ref().map(|problem| problem.message.as_str())).await;
        problem.map_or(Ok(()), |problem| Err(Failure::Error(problem.message)))
    }
}
