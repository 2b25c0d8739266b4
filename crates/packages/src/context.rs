//! What the controllers of one kind of package and of its revisions share.

use std::{sync::Arc, time::Duration};

use flatplane_api::{image_config::Located, package::PackageKind};
use flatplane_controllers::{
    functions::{Placement, Unrunnable},
    status::{self, execute},
};
use flatplane_engine::{Failure, Run};
use flatplane_object::{Condition, Object, condition::Status};
use flatplane_plan::{Event, Plan, ReadError};
use flatplane_xpkg::{Package, PullPolicy, Resolved, pull_secrets};
use serde_json::{Value, json};

use crate::{Runtime, Settings, runtime};

/// How often a package looks at what nothing reports on: its tag, and a provider's objects. Crossplane does as often.
pub(crate) const RESYNC: Duration = Duration::from_secs(3600);
const PAUSED: &str = "Reconciliation (including deletion) is paused via the pause annotation";

pub(crate) struct Context {
    pub(crate) kind: PackageKind,
    pub(crate) settings: Settings,
    pub(crate) runtime: runtime::Settings,
}

impl Context {
    /// Who runs this kind of package, if it is one that runs.
    pub(crate) fn runner(&self) -> Option<Runtime> {
        (self.kind != PackageKind::Configuration).then(|| self.settings.runtimes.of(self.kind))
    }

    /// Where a function, or a revision of one, is meant to run. `None` for other kinds.
    pub(crate) async fn placement(
        &self,
        run: &Run,
        subject: &Object,
    ) -> Result<Option<Result<Placement, Unrunnable>>, ReadError> {
        if self.kind != PackageKind::Function {
            return Ok(None);
        }
        self.runtime.functions.placement(subject, run).await.map(Some)
    }

    /// What `image` means now, by the pull secrets and policy of `subject`: a package or a revision.
    pub(crate) async fn resolve(&self, run: &Run, subject: &Object, image: &str) -> flatplane_xpkg::Result<Resolved> {
        let secrets: Vec<&str> = pull_secrets::names(subject).collect();
        let policy = PullPolicy::of(subject.text(&["spec", "packagePullPolicy"]));
        run.wait_for(self.settings.fetcher.resolve(run, image, &secrets, policy)).await
    }

    pub(crate) async fn pull(&self, run: &Run, image: &Resolved) -> flatplane_xpkg::Result<Package> {
        run.wait_for(self.settings.fetcher.get(run, image)).await
    }
}

/// Shows whether a package or a revision is paused. Returns whether that ends the run.
pub(crate) async fn heed_pause(run: &Run, subject: &Arc<Object>) -> Result<bool, Failure> {
    let paused = Condition::new("Synced", Status::False, "ReconcilePaused").with_message(PAUSED);
    let write = if subject.is_paused() {
        let write = status::update(subject, [paused], &run.now(), |_| {});
        write.map(|write| write.announcing(Event::normal("ReconciliationPaused", PAUSED)))
    } else if subject.condition("Synced").is_some_and(|synced| synced.reason == paused.reason) {
        status::update(subject, [], &run.now(), |subject| subject.remove_condition("Synced"))
    } else {
        return Ok(false);
    };
    execute(run, &Plan::of(write)).await.map(|_| true)
}

/// A condition about health, which holds unless there is a `problem`.
pub(crate) fn health(r#type: &str, problem: Option<String>) -> Condition {
    match problem {
        None => Condition::new(r#type, Status::True, "HealthyPackageRevision"),
        Some(problem) => Condition::new(r#type, Status::False, "UnhealthyPackageRevision").with_message(problem),
    }
}

/// Sets a field, or leaves it out where Crossplane does: if it is an empty list, an empty map or 0.
pub(crate) fn set_unless_empty(object: &mut Object, path: &[&str], value: impl Into<Value>) {
    let value = value.into();
    object.set_or_remove(path, (value.is_boolean() || !flatplane_object::is_zero(&value)).then_some(value));
}

/// Says in `status.<field>` which image is used, and because of which ImageConfigs.
pub(crate) fn report_image(subject: &mut Object, field: &str, located: &Located, with_runtime: bool) {
    const REFS: &[&str] = &["status", "appliedImageConfigRefs"];
    let runtime = located.runtime_config.iter().filter(|_| with_runtime).map(|(by, _)| by);
    let applied: Vec<Value> =
        located.applied.iter().chain(runtime).map(|by| json!({"name": by.name, "reason": by.reason})).collect();
    // Crossplane has two writers of this list, so its order means nothing.
    let known = subject.items(REFS);
    if known.len() != applied.len() || applied.iter().any(|entry| !known.contains(entry)) {
        set_unless_empty(subject, REFS, applied);
    }
    subject.set(&["status", field], located.resolved.as_str());
}
