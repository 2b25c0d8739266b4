//! Package revisions: the active one installs its package's objects and runs it, and the others let go.
//!
//! ```text
//! active:   pull → check → certificates → Lock → establish → deploy
//! inactive: leave the Lock → release → retire
//! ```

mod active;
mod content;
mod inactive;
mod pinned;

use std::sync::Arc;

use async_trait::async_trait;
use flatplane_api::package::PackageKind;
use flatplane_controllers::{
    functions::Placement,
    status::{execute, warn_on_failure},
};
use flatplane_engine::{Controller, Engine, Failure, Run};
use flatplane_object::{Condition, Id, Kind, Object};
use flatplane_plan::{Action, Deadline, Event, Plan, ReadError, Reader, Write, skip::Part};

use crate::{
    Runtime, certificates,
    context::{Context, health, heed_pause},
    establish::{self, Establisher, Memory},
    lock,
    revisions::{self, HEALTHY},
    runtime,
};

const FINALIZER: &str = "revision.pkg.crossplane.io";
const SYNC: &str = "SyncPackage";

pub(crate) struct Revisions {
    name: String,
    context: Arc<Context>,
    memory: Memory,
}

/// One run for one revision.
struct Pass<'a> {
    run: &'a Run,
    context: &'a Context,
    memory: &'a Memory,
    /// As it was read, or last written.
    revision: Arc<Object>,
    /// Holds the status that it is to have.
    draft: Object,
    /// What to announce with that status.
    news: Vec<Event>,
}

/// Why a step did not succeed.
struct Setback {
    /// For the event.
    reason: &'static str,
    failure: Failure,
    /// Whether it can pass although nothing that was read changes.
    may_pass: bool,
}

#[async_trait]
impl Controller for Revisions {
    fn name(&self) -> &str {
        &self.name
    }

    fn kind(&self) -> Kind {
        self.context.kind.revision_kind()
    }

    fn follows(&self, kind: &Kind) -> bool {
        establish::is_followed(kind)
    }

    async fn reconcile(&self, run: &Run, revision: Arc<Object>) -> Result<(), Failure> {
        if heed_pause(run, &revision).await? {
            return Ok(());
        }
        let (context, memory, draft) = (&*self.context, &self.memory, (*revision).clone());
        let pass = Pass { run, context, memory, revision, draft, news: Vec::new() };
        if pass.revision.is_deleting() {
            warn_on_failure(run, SYNC, pass.finalize().await).await
        } else {
            pass.sync().await
        }
    }

    fn forget(&self, _: &Engine, revision: &Id) {
        self.memory.forget(&revision.name);
    }
}

impl Revisions {
    pub(crate) fn new(context: Arc<Context>) -> Self {
        let name = format!("packages/{}revision.pkg.crossplane.io", context.kind.name().to_lowercase());
        Self { name, context, memory: Memory::default() }
    }
}

impl Pass<'_> {
    async fn finalize(mut self) -> Result<(), Failure> {
        if !self.revision.has_finalizer(FINALIZER) {
            return Ok(());
        }
        self.execute(&Plan::of(lock::leave(self.run, &self.revision).await?)).await?;
        let mut released = (*self.revision).clone();
        released.remove_finalizer(FINALIZER);
        // What it has installed goes with it.
        let update = Action::update(&self.revision, released, Part::Main);
        self.execute(&Plan::of(update.map(|update| update.to("remove the finalizer").deleting(0)))).await
    }

    async fn sync(mut self) -> Result<(), Failure> {
        let held = self.update("add the finalizer", |revision| revision.add_finalizer(FINALIZER)).await;
        warn_on_failure(self.run, SYNC, held).await?;
        if self.is_abandoned().await? {
            return Ok(());
        }
        let (is_active, needs_image) = (revisions::is_active(&self.revision), self.needs_image().await?);
        let result = match (is_active, needs_image) {
            (true, Some(true)) => self.activate().await,
            (true, Some(false)) => self.stand_in().await,
            // Its Function says what is wrong. Until that is put right, whatever runs is left running.
            (true, None) => return Ok(()),
            (false, _) => self.deactivate(needs_image == Some(true)).await,
        };
        let result = self.conclude(HEALTHY, result);
        if result == Err(Failure::Conflict) {
            return result;
        }
        self.publish().await?;
        if self.context.runner() == Some(Runtime::Deployment) && !(is_active && needs_image == Some(true)) {
            let retired = self.retire().await;
            warn_on_failure(self.run, "DeactivateRevision", retired).await?;
        }
        let followed = self.follow_pins().await;
        self.retry_on_failure(followed).await?;
        result
    }

    /// Whether its package has been deleted. The garbage collector is then at work, and nothing must be put back.
    async fn is_abandoned(&self) -> Result<bool, ReadError> {
        let Some(owner) = revisions::package_reference(&self.revision) else { return Ok(false) };
        let id = self.context.kind.kind().named(revisions::package_name(&self.revision));
        Ok(self.run.get(&id).await?.is_none_or(|package| package.is_deleting() || owner["uid"] != package.uid()))
    }

    /// `None` for a function that cannot run at all.
    async fn needs_image(&self) -> Result<Option<bool>, ReadError> {
        if self.context.kind == PackageKind::Function && revisions::has_no_digest(&self.revision) {
            return Ok(Some(false));
        }
        Ok(match self.context.placement(self.run, &self.revision).await? {
            None => Some(true),
            Some(placement) => placement.ok().map(|placement| matches!(placement, Placement::Image(_))),
        })
    }

    async fn retire(&mut self) -> Result<(), Failure> {
        self.execute(&runtime::retire(self.run, &self.context.runtime, &self.revision).await?).await
    }

    /// The webhooks that a revision controls must trust a renewed certificate, also while nothing can be installed.
    async fn follow_certificate(&self) -> Result<(), Failure> {
        let is_ours = self.context.runner() == Some(Runtime::Deployment);
        let Some(name) = self.revision.text(&["status", "tlsServerSecretName"]).filter(|_| is_ours) else {
            return Ok(());
        };
        let id = Kind::secret().in_namespace(Some(&self.context.settings.namespace), name);
        let Some(secret) = self.run.get(&id).await? else { return Ok(()) };
        self.establisher().trust(self.memory, &certificates::ca_bundle(&secret)).await
    }

    fn establisher(&self) -> Establisher<'_> {
        Establisher { run: self.run, settings: &self.context.settings, revision: &self.revision, webhook: None }
    }

    /// For work on the side, whose trouble is not the revision's health.
    async fn retry_on_failure(&mut self, result: Result<(), Failure>) -> Result<(), Failure> {
        match warn_on_failure(self.run, SYNC, result).await {
            Err(Failure::Error(_)) => {
                self.execute(&Plan { deadline: Some(Deadline::Backoff), ..Plan::default() }).await
            }
            other => other,
        }
    }

    /// Puts a setback in the condition of this type, and returns what it means for the run.
    fn conclude(&mut self, r#type: &str, result: Result<(), Setback>) -> Result<(), Failure> {
        let Err(Setback { reason, failure, may_pass }) = result else { return Ok(()) };
        let Failure::Error(why) = &failure else { return Err(failure) };
        if may_pass && r#type != HEALTHY {
            self.run.leave_undecided(why);
        }
        self.set(health(r#type, Some(why.clone())));
        self.news.push(Event::warning(reason, why));
        if may_pass { Err(failure) } else { Ok(()) }
    }

    fn set(&mut self, condition: Condition) {
        if condition.is_true() && !self.revision.condition(&condition.r#type).is_some_and(|was| was.is_true()) {
            let done = if condition.r#type == HEALTHY { "reconciled" } else { "configured" };
            self.news.push(Event::normal(SYNC, format!("Successfully {done} package revision")));
        }
        self.draft.set_condition(&condition.observing(&self.revision), &self.run.now());
    }

    /// Writes the status, if it has changed.
    async fn publish(&mut self) -> Result<(), Failure> {
        let mut next = (*self.revision).clone();
        next.set_or_remove(&["status"], self.draft.get(&["status"]).cloned());
        let write = Action::update(&self.revision, next, Part::Status).map(|update| {
            let write = update.to(format!("update the status of {}", self.revision.id()));
            self.news.drain(..).fold(write, Write::announcing)
        });
        self.execute(&Plan::of(write)).await
    }

    async fn update(&mut self, purpose: &str, edit: impl FnOnce(&mut Object)) -> Result<(), Failure> {
        let mut next = (*self.revision).clone();
        edit(&mut next);
        self.execute(&Plan::of(Action::update(&self.revision, next, Part::Main).map(|update| update.to(purpose)))).await
    }

    async fn execute(&mut self, plan: &Plan) -> Result<(), Failure> {
        if let Some(latest) = execute(self.run, plan).await?.latest(&self.revision) {
            self.revision = latest;
        }
        Ok(())
    }
}

impl Setback {
    /// One that lasts until something changes that the run has read.
    fn lasting(reason: &'static str, why: impl ToString) -> Self {
        Self { reason, failure: Failure::Error(why.to_string()), may_pass: false }
    }
}

impl From<Failure> for Setback {
    fn from(failure: Failure) -> Self {
        Self { reason: SYNC, failure, may_pass: true }
    }
}

impl From<ReadError> for Setback {
    fn from(error: ReadError) -> Self {
        Failure::from(error).into()
    }
}
