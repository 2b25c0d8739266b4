//! Operations: each is tried until it succeeds or has used up its attempts.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use flatplane_api::operation::{self, Operation};
use flatplane_compose::operation::{SUCCEEDED, attempt, failures};
use flatplane_engine::{Controller, Engine, Failure, Run};
use flatplane_object::{Condition, Id, Kind, Object, condition::Status};
use flatplane_plan::{Deadline, Plan};
use parking_lot::Mutex;

use super::series::verdict;
use crate::{
    functions::Resolver,
    status::{self, decode, execute},
};

const RETRY_LIMIT: i64 = 5;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// How often the note of an attempt is written anew because the Operation has changed meanwhile.
const REWRITES: usize = 5;

pub(super) struct Operations {
    functions: Arc<Resolver>,
    /// When each that has failed may try again. Attempts are counted, so a wake must not spend one.
    pauses: Mutex<HashMap<Id, Instant>>,
}

impl Operations {
    pub(super) fn new(functions: Arc<Resolver>) -> Self {
        Self { functions, pauses: Mutex::default() }
    }
}

#[async_trait]
impl Controller for Operations {
    fn name(&self) -> &str {
        "ops/operation.ops.crossplane.io"
    }

    fn kind(&self) -> Kind {
        operation::kind()
    }

    fn forget(&self, _: &Engine, operation: &Id) {
        self.pauses.lock().remove(operation);
    }

    async fn reconcile(&self, run: &Run, operation: Arc<Object>) -> Result<(), Failure> {
        let id = operation.id();
        if operation.is_deleting() || verdict(&operation).is_some() {
            self.forget(run.engine(), &id);
            return Ok(());
        }
        // An Operation's functions may act on the world, and would do so a second time.
        if run.is_dry() {
            run.leave_undecided("it has not ended, and a dry run calls no function of an Operation");
            return Ok(());
        }
        let Operation { spec, .. } = decode(&operation)?;
        let (limit, failed) = (spec.retry_limit.unwrap_or(RETRY_LIMIT), failures(&operation));
        let conditions = if failed >= limit {
            let ended = Condition::new(SUCCEEDED, Status::False, "PipelineError");
            vec![Condition::synced(), ended.with_message(format!("failure limit of {limit} reached"))]
        } else {
            vec![Condition::new(SUCCEEDED, Status::Unknown, "PipelineRunning")]
        };
        if let Some(update) = status::update(&operation, conditions, &run.now(), |_| {}) {
            return execute(run, &Plan::of([update])).await.map(drop);
        }
        let pause = self.pauses.lock().get(&id).and_then(|end| end.checked_duration_since(Instant::now()));
        if let Some(left) = pause.filter(|_| failed > 0) {
            return execute(run, &Plan { deadline: Some(Deadline::Exactly(left)), ..Plan::default() }).await.map(drop);
        }

        let attempt = attempt(&operation, &spec, run, &self.functions.for_run(run).patient()).await;
        let outcomes = run.execute(&attempt.plan).await;
        let problem = attempt.problem(&outcomes);
        let pause = Duration::from_secs(1 << failed.clamp(0, 6)).min(LONGEST_PAUSE);
        self.pauses.lock().insert(id.clone(), Instant::now() + pause);
        // An attempt that is not noted would be repeated, so a conflict must not end the run.
        let mut noted = Err(Failure::Conflict);
        for _ in 0..REWRITES {
            let Some(live) = run.get_live(&id).await?.filter(|live| live.uid() == operation.uid()) else {
                return Ok(());
            };
            noted = execute(run, &attempt.status(&live, &outcomes, &run.now())).await.map(drop);
            if noted != Err(Failure::Conflict) {
                break;
            }
        }
        noted.and(problem.map_or(Ok(()), |problem| Err(Failure::Error(problem.message))))
    }
}
