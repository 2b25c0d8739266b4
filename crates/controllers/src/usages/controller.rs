//! The controller of one kind of usage.

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use flatplane_api::usage;
use flatplane_engine::{Controller, Engine, Failure, Run};
use flatplane_object::{Id, Kind, Object};
use flatplane_plan::{Deadline, Event, Plan, Reader};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{
    FINALIZER, hold,
    link::{Link, find},
    release::{self, REPLAY_REASON},
    webhook_configuration,
};
use crate::status::{execute, warn_on_failure};

/// How long a replay that fails may hold up its usage, and whatever waits for that.
const REPLAY_PATIENCE: Duration = Duration::from_secs(30);

/// The controllers of the three kinds.
pub fn controllers() -> [Arc<dyn Controller>; 3] {
    usage::kinds().map(|kind| {
        let name = format!("usage/{}.{}", kind.name().to_lowercase(), kind.group());
        Arc::new(Usages { name, kind, failing: Mutex::default() }) as _
    })
}

struct Usages {
    name: String,
    kind: Kind,
    /// Since when each usage's replay has failed.
    failing: Mutex<HashMap<Id, Instant>>,
}

#[async_trait]
impl Controller for Usages {
    fn name(&self) -> &str {
        &self.name
    }

    fn kind(&self) -> Kind {
        self.kind.clone()
    }

    /// An account that has no rights on Usages can still compose.
    fn is_vital(&self) -> bool {
        false
    }

    async fn reconcile(&self, run: &Run, usage: Arc<Object>) -> Result<(), Failure> {
        let link = Link::new(usage).map_err(Failure::Error)?;
        if !link.object.is_deleting() {
            self.forget(run.engine(), &link.object.id());
            hold(run, &link).await?;
        } else if link.object.has_finalizer(FINALIZER) {
            warn_on_failure(run, "RemoveFinalizer", self.release(run, &link).await).await?;
        }
        // An object that may be read but not watched.
        run.execute(&Plan { deadline: run.blind_spot().map(|_| Deadline::Backoff), ..Plan::default() }).await;
        Ok(())
    }

    fn forget(&self, _: &Engine, usage: &Id) {
        self.failing.lock().remove(usage);
    }
}

async fn hold(run: &Run, link: &Link) -> Result<(), Failure> {
    let mut plan = Plan::default();
    let hindrance = hold::plan(link, run, &run.now(), &mut plan).await.err();
    plan.events.extend(hindrance.clone());
    if let Ok(None) = run.get(&webhook_configuration()).await {
        let message = format!("nothing refuses a delete, since the cluster has no {}", webhook_configuration());
        plan.events.push(Event::warning("NoWebhook", message));
    }
    warn_on_failure(run, "ConfigureUsage", execute(run, &plan).await.map(drop)).await?;
    hindrance.map_or(Ok(()), |warning| Err(Failure::Error(warning.message)))
}

impl Usages {
    async fn release(&self, run: &Run, link: &Link) -> Result<(), Failure> {
        if let Some(user) = link.awaited_user(run).await? {
            return execute(run, &release::wait_for(&user)).await.map(drop);
        }
        // A miss would lead to a delete, so the API server is asked.
        let live = run.engine().once();
        if let Some(id) = link.id(&link.spec.of)
            && let Some(used) = find(&live, &id).await?
            && !release::is_held(link, &used, &live).await?
        {
            let unlabelled = execute(run, &release::unlabel(&used)).await?.latest(&used);
            // Invariant: a usage that is ready is never overlooked. One that comes after this second look has to put
            // the label back first, and the delete is conditional on the copy without it.
            if let Some(replay) = unlabelled.and_then(|used| release::replay(link, &used))
                && !release::is_held(link, &used, &live).await?
            {
                self.replay(run, link, &replay).await?;
            }
        }
        execute(run, &release::let_go(link)).await.map(drop)
    }

    async fn replay(&self, run: &Run, link: &Link, plan: &Plan) -> Result<(), Failure> {
        let result = execute(run, plan).await.map(drop);
        let Err(Failure::Error(why)) = &result else { return result };
        if self.failing.lock().entry(link.object.id()).or_insert_with(Instant::now).elapsed() < REPLAY_PATIENCE {
            return result;
        }
        tracing::warn!("giving up: {why}");
        let events = vec![Event::warning(REPLAY_REASON, format!("giving up: {why}"))];
        execute(run, &Plan { events, ..Plan::default() }).await.map(drop)
    }
}
