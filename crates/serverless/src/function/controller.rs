//! Functions: expand, write, and report.

use std::sync::Arc;

use async_trait::async_trait;
use flatplane_api::serverless::function;
use flatplane_engine::{Controller, Failure, Run};
use flatplane_object::{Condition, Id, Kind, Object};
use flatplane_plan::{Reader, User};

use super::{
    Expansion,
    deployment::{SOURCE_KEY, TEMPLATE_HASH},
    expand,
    readiness::{is_observed, is_rolled_out, not_ready, readiness},
};
use crate::{
    Settings,
    author::Notary,
    children::{self, Report},
};

pub(crate) struct Functions {
    pub(crate) settings: Arc<Settings>,
    /// `None` in a simulation, which impersonates nobody and so takes anybody for an author.
    pub(crate) notary: Option<Arc<Notary>>,
}

#[async_trait]
impl Controller for Functions {
    fn name(&self) -> &'static str {
        "serverless/function"
    }

    fn kind(&self) -> Kind {
        function::kind()
    }

    async fn reconcile(&self, run: &Run, function: Arc<Object>) -> Result<(), Failure> {
        if function.is_paused() {
            return Ok(());
        }
        if function.is_deleting() {
            return children::release(run, &function).await;
        }
        let id = Kind::new("apps/v1", "Deployment").in_namespace(function.namespace(), function.name());
        let (before, mut moved) = (run.get(&id).await?, Vec::new());
        let expanded = run.wait_for(expand(&function, run, &self.settings, &mut moved)).await;
        moved.iter().for_each(|(name, change)| run.wake_on(name, change));
        let report = match expanded {
            Ok(expansion) => self.write(run, function, expansion, &id, before.as_deref()).await?,
            Err(problem) => Report::failed(function, problem),
        };
        let ready = ready(run, &report, &id, before.as_deref()).await?;
        report.publish(run, [ready]).await
    }
}

impl Functions {
    async fn write(
        &self,
        run: &Run,
        function: Arc<Object>,
        Expansion { wanted, ignored, misspelt }: Expansion,
        id: &Id,
        before: Option<&Object>,
    ) -> Result<Report, Failure> {
        // An earlier version's source stays for as long as a Pod of that version may have to start.
        let desired = wanted.iter().find(|wanted| wanted.object.id() == *id).and_then(|wanted| hash(&wanted.object));
        let is_current = before.is_some_and(|live| hash(live) == desired && is_rolled_out(live));
        let keep: Vec<&str> = misspelt.iter().map(String::as_str).chain((!is_current).then_some(SOURCE_KEY)).collect();
        let author = self.notary.as_ref().map_or_else(|| Ok(User::default()), |notary| notary.author(&function));
        let mut report = children::reconcile(run, function, wanted, author, &keep).await?;
        report.problems.extend(ignored);
        Ok(report)
    }
}

async fn ready(run: &Run, report: &Report, id: &Id, before: Option<&Object>) -> Result<Condition, Failure> {
    let Some(deployment) = report.applied(id) else {
        let first = report.problems.first();
        return Ok(first.map_or(not_ready("RollingOut", ""), |problem| not_ready(problem.reason, &problem.message)));
    };
    // Each step of an autoscaler leaves the Deployment unobserved for a moment.
    let is_only_scaled = !is_observed(deployment) && before.is_some_and(|before| hash(before) == hash(deployment));
    let was = report.owner.condition("Ready").filter(|was| was.observed_generation == report.owner.generation());
    match was.filter(|was| was.is_true() && is_only_scaled) {
        Some(was) => Ok(was),
        None => Ok(readiness(deployment, run).await?),
    }
}

fn hash(deployment: &Object) -> Option<&str> {
    deployment.text(&["spec", "template", "metadata", "annotations", TEMPLATE_HASH])
}
