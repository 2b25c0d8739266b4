//! Composites: plan, execute, and report.

use std::sync::Arc;

use async_trait::async_trait;
use flatplane_api::{
    composition, function, revision, runtime_config,
    xrd::{self, Scope},
};
use flatplane_compose::{Definition, Planned, Polling, Watching};
use flatplane_engine::{Breaker, Controller, Engine, Failure, Run};
use flatplane_object::{Id, Kind, Object};
use flatplane_plan::Reader;

use crate::{
    functions::Resolver,
    intercepts::{Diversion, Table},
    restless::Restless,
};

/// What the controllers of all composites have in common.
#[derive(Clone)]
pub(crate) struct Shared {
    pub(crate) functions: Arc<Resolver>,
    pub(crate) intercepts: Arc<Table>,
    pub(crate) polling: Polling,
    pub(crate) breaker: Breaker,
}

/// The controller of one XRD's composites.
pub(crate) struct Composites {
    name: String,
    xrd: Id,
    kind: Kind,
    shared: Shared,
    restless: Restless,
}

pub(crate) fn controller_name(xrd: &str) -> String {
    format!("composite/{xrd}")
}

impl Composites {
    pub(crate) fn new(xrd: &str, kind: Kind, shared: Shared) -> Self {
        Self { name: controller_name(xrd), xrd: xrd::kind().named(xrd), kind, shared, restless: Restless::default() }
    }

    /// Why the composite's circuit is open, if it is. Only then are its functions' outputs kept and compared.
    fn open_circuit(&self, run: &Run, composite: &Id, planned: &Planned) -> Option<String> {
        let Some(why) = run.open_circuit() else {
            self.restless.forget(composite);
            return None;
        };
        Some(self.restless.observe(composite, planned.outputs()).map_or(why.clone(), |more| format!("{why} {more}")))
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

    fn breaker(&self) -> Option<Breaker> {
        Some(self.shared.breaker)
    }

    fn forget(&self, _: &Engine, composite: &Id) {
        self.restless.forget(composite);
    }

    async fn reconcile(&self, run: &Run, composite: Arc<Object>) -> Result<(), Failure> {
        // Without its XRD this controller is about to be stopped.
        let Some(xrd) = run.get(&self.xrd).await? else { return Ok(()) };
        let scope = match xrd.text(&["spec", "scope"]) {
            Some("Namespaced") => Scope::Namespaced,
            Some("Cluster") => Scope::Cluster,
            _ => Scope::LegacyCluster,
        };
        let Shared { functions, intercepts, polling, .. } = &self.shared;
        let id = composite.id();
        let diversion = Diversion::new(run, intercepts, functions.for_run(run), composite).await;
        let planned = diversion.plan(Definition::new(&xrd, scope)).await?;
        let mut outcomes = run.execute(&planned.plan).await;
        let open_circuit = self.open_circuit(run, &id, &planned);

        // A status that the server refuses, such as one with a field that the XRD lacks, is reported in a second one.
        let mut problem = None;
        for _ in 0..2 {
            if outcomes.conflicted() {
                return Err(Failure::Conflict);
            }
            let watching = Watching { blind_spot: run.blind_spot(), open_circuit: open_circuit.clone() };
            let mut status = planned.status(&outcomes, watching, *polling, &run.now());
            if status.is_provisional && !run.engine().is_dry() {
                status.plan.stages.clear();
            }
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
