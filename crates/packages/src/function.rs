//! Functions: each says whether it can be run, and one that can has an active revision.

use std::{cmp::Reverse, sync::Arc};

use async_trait::async_trait;
use flatplane_api::{function, package::PACKAGE_LABEL};
use flatplane_controllers::{
    functions::{Placement, Resolver, Unrunnable},
    status::{self, execute, warn_on_failure},
};
use flatplane_engine::{Controller, Engine, Failure, Run};
use flatplane_object::{Condition, Id, Kind, Object, Selector, condition::Status};
use flatplane_plan::{Action, Deadline, Event, Plan, Propagation, Reader, Write, skip::Part};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::lock;

const REASON: &str = "InstallPackageRevision";
const NUMBER: &[&str] = &["spec", "revision"];
pub(crate) const STATE: &[&str] = &["spec", "desiredState"];
pub(crate) const IMAGE: &[&str] = &["spec", "image"];

pub(crate) struct Functions {
    pub(crate) resolver: Arc<Resolver>,
}

#[async_trait]
impl Controller for Functions {
    fn name(&self) -> &str {
        "packages/function.pkg.crossplane.io"
    }

    fn kind(&self) -> Kind {
        function::kind()
    }

    async fn reconcile(&self, run: &Run, function: Arc<Object>) -> Result<(), Failure> {
        if function.is_deleting() || function.is_paused() {
            return Ok(());
        }
        let result = async {
            let plan = match self.resolver.placement(&function, run).await? {
                Ok(image @ Placement::Image(_)) => unrunnable(&function, &image.to_string(), &run.now()),
                Ok(runtime) => {
                    let revisions = Selector::all(function::revision_kind()).with_label(PACKAGE_LABEL, function.name());
                    let mut plan = runnable(&function, &runtime.to_string(), run.list(&revisions).await?, &run.now());
                    plan.stage(lock::create_if_missing(run).await?);
                    plan
                }
                Err(Unrunnable { why, may_pass }) => {
                    Plan { deadline: may_pass.then_some(Deadline::Backoff), ..unrunnable(&function, &why, &run.now()) }
                }
            };
            execute(run, &plan).await.map(drop)
        };
        warn_on_failure(run, REASON, result.await).await
    }

    fn forget(&self, _: &Engine, function: &Id) {
        self.resolver.forget(&function.name);
    }
}

fn unrunnable(function: &Arc<Object>, why: &str, now: &str) -> Plan {
    let conditions = [
        Condition::new("Installed", Status::False, "InactivePackageRevision").with_message(why),
        Condition::new("Healthy", Status::False, "UnhealthyPackageRevision").with_message(why),
    ];
    Plan { events: vec![Event::warning(REASON, why)], ..Plan::of(status::update(function, conditions, now, |_| {})) }
}

fn runnable(function: &Arc<Object>, runtime: &str, mut revisions: Vec<Arc<Object>>, now: &str) -> Plan {
    let package = function.text(&["spec", "package"]).unwrap_or_default();
    let number = |revision: &Object| revision.get(NUMBER).and_then(Value::as_i64).unwrap_or_default();
    // Those of an earlier Function of this name are on their way out, and their going wakes us.
    let blocked = revisions.iter().any(|revision| revision.other_controller(function).is_some());
    revisions.retain(|revision| revision.other_controller(function).is_none() && !revision.is_deleting());
    revisions.sort_by_key(|revision| Reverse(number(revision)));
    let existing = revisions.iter().position(|revision| revision.text(IMAGE) == Some(package));
    let existing = existing.map(|index| revisions.remove(index));

    let mut current = existing.as_deref().cloned().unwrap_or_else(|| new_revision(function, package));
    current.set_controller(function);
    current.set(STATE, "Active");
    current.set(NUMBER, revisions.first().map_or(1, |other| number(other).saturating_add(1)).max(number(&current)));
    let name = current.name().to_owned();

    let mut plan = Plan::of(retire(function, &revisions));
    plan.stage(match &existing {
        None if blocked => None,
        None => Some(Action::Create(Arc::new(current)).to("create FunctionRevision")),
        Some(live) => Action::update(live, current, Part::Main)
            .map(|update| update.to(format!("update {}", live.id())))
            .or_else(|| {
                let healthy = |r#type| Condition::new(r#type, Status::True, "HealthyPackageRevision");
                status::update(live, ["RevisionHealthy", "RuntimeHealthy"].map(healthy), now, |revision| {
                    if revision.items(&["status", "capabilities"]).is_empty() {
                        revision.set(&["status", "capabilities"], json!(["composition"]));
                    }
                })
            }),
    });
    let conditions = [
        Condition::new("Installed", Status::True, "ActivePackageRevision"),
        Condition::new("Healthy", Status::True, "HealthyPackageRevision").with_message(runtime),
    ];
    plan.stage(status::update(function, conditions, now, |function| {
        function.set(&["status", "currentRevision"], name);
        function.set(&["status", "currentIdentifier"], package);
        function.set(&["status", "resolvedPackage"], package);
    }));
    plan
}

/// Deactivates the other revisions, newest first, and deletes those beyond the history limit.
fn retire(function: &Object, others: &[Arc<Object>]) -> Vec<Write> {
    let limit = function.get(&["spec", "revisionHistoryLimit"]).and_then(Value::as_u64).filter(|limit| *limit > 0);
    let writes = (0..).zip(others).filter_map(|(index, live)| {
        if limit.is_some_and(|limit| index >= limit) && live.is_controlled_by(function) {
            return Some(
                Action::Delete { live: live.clone(), propagation: Propagation::Background }
                    .to(format!("delete {}", live.id())),
            );
        }
        let mut inactive = (**live).clone();
        inactive.set(STATE, "Inactive");
        Some(Action::update(live, inactive, Part::Main)?.to(format!("deactivate {}", live.id())))
    });
    writes.collect()
}

/// Crossplane names a revision by its image's digest. Without a pull that is known only if the reference has it, so
/// otherwise the reference's own hash stands in.
fn new_revision(function: &Object, package: &str) -> Object {
    let digest = package
        .split_once("@sha256:")
        .map_or_else(|| hex::encode(Sha256::digest(package)), |(_, digest)| digest.to_owned());
    let name = format!("{:.50}-{digest:.12}", function.name().replace('.', "-"));
    let mut revision = Object::new(&function::revision_kind().named(&name));
    revision.set(&["metadata", "labels", PACKAGE_LABEL], function.name());
    revision.set(IMAGE, package);
    revision
}
