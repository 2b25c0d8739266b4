//! HTTP and cron triggers: expand, write, and report.

use std::sync::Arc;

use async_trait::async_trait;
use flatplane_api::serverless::trigger::http_kind;
use flatplane_controllers::status::execute;
use flatplane_engine::{Controller, Failure, Run};
use flatplane_object::{Condition, Kind, Object};
use flatplane_plan::Plan;

use super::{
    cron, expand, http,
    target::{FOREIGN, MISSING},
};
use crate::{
    Problem, Settings,
    author::Notary,
    children::{self, Report},
};

pub(crate) struct Triggers {
    pub(crate) name: &'static str,
    pub(crate) kind: Kind,
    pub(crate) settings: Arc<Settings>,
    pub(crate) notary: Arc<Notary>,
}

#[async_trait]
impl Controller for Triggers {
    fn name(&self) -> &str {
        self.name
    }

    fn kind(&self) -> Kind {
        self.kind.clone()
    }

    async fn reconcile(&self, run: &Run, trigger: Arc<Object>) -> Result<(), Failure> {
        if trigger.is_paused() {
            return Ok(());
        }
        if trigger.is_deleting() {
            return children::release(run, &trigger).await;
        }
        let (author, is_http) = (self.notary.author(&trigger), self.kind == http_kind());
        let (report, made, unserved) = match expand(&trigger, run, &self.settings).await {
            Ok((wanted, target)) => {
                let id = wanted.last().map(|last| last.object.id());
                let report = children::reconcile(run, trigger, wanted, author, &[]).await?;
                let made = id.and_then(|id| report.applied(&id).cloned());
                (report, made, target.lacks_service())
            }
            // What is left would lead to whichever Service has the function's name.
            Err(problem) if [MISSING, FOREIGN].contains(&problem.reason) => {
                let mut report = children::reconcile(run, trigger, Vec::new(), author, &[]).await?;
                report.problems.insert(0, problem);
                (report, None, None)
            }
            Err(problem) => (Report::failed(trigger, problem), None, None),
        };
        if is_http && made.is_none() {
            execute(run, &Plan::of(http::close_if_unguarded(&report.owner, run).await?)).await?;
        }
        let ready = ready(&report, made.as_deref(), unserved, if is_http { http::readiness } else { cron::readiness });
        report.publish(run, [ready]).await
    }
}

fn ready(report: &Report, made: Option<&Object>, unserved: Option<Problem>, of: fn(&Object) -> Condition) -> Condition {
    match (made, unserved) {
        (Some(made), None) => of(made),
        (Some(_), Some(problem)) => problem.not_ready(),
        (None, _) => report.problems.first().cloned().unwrap_or(Problem::new("Pending", "")).not_ready(),
    }
}
