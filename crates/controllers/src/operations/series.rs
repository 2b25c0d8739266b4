//! The Operations of one CronOperation or WatchOperation: their history, and room for the next.

use std::{collections::HashSet, sync::Arc};

use flatplane_api::operation::{self, Concurrency};
use flatplane_compose::operation::SUCCEEDED;
use flatplane_engine::{Failure, Run};
use flatplane_object::{Condition, Object, Selector, condition::Status};
use flatplane_plan::{Action, Plan, Propagation, Reader, Write};
use serde_json::{Value, json};

use crate::status::{self, warn_on_failure};

pub(super) const LAST_SCHEDULE: &[&str] = &["status", "lastScheduleTime"];
const LAST_SUCCESS: &[&str] = &["status", "lastSuccessfulTime"];
const CREATED: &[&str] = &["metadata", "creationTimestamp"];

pub(super) struct Series<'a> {
    owner: &'a Arc<Object>,
    spec: &'a operation::Series,
    label: &'static str,
    /// The newest first. Invariant: the owner controls each, so a label alone gets nothing deleted.
    operations: Vec<Arc<Object>>,
    /// Of all that have the label, whoever controls them.
    names: HashSet<String>,
}

/// Whether `operation` succeeded, if it has ended.
pub(super) fn verdict(operation: &Object) -> Option<bool> {
    operation.condition(SUCCEEDED).filter(|it| it.status != Status::Unknown).map(|it| it.is_true())
}

/// The conditions of an owner that is paused. Its own has this type and reason.
pub(super) fn paused(r#type: &str, reason: &str) -> [Condition; 2] {
    [Condition::new(r#type, Status::False, reason), Condition::new("Synced", Status::False, "ReconcilePaused")]
}

/// The conditions of an owner that cannot do its work, because of `error`.
pub(super) fn broken(r#type: &str, reason: &str, error: &str) -> [Condition; 2] {
    [Condition::new(r#type, Status::False, reason).with_message(error), Condition::unsynced(error)]
}

impl<'a> Series<'a> {
    pub(super) async fn read(
        run: &Run,
        owner: &'a Arc<Object>,
        spec: &'a operation::Series,
        label: &'static str,
    ) -> Result<Self, Failure> {
        let mut operations = run.list(&Selector::all(operation::kind()).with_label(label, owner.name())).await?;
        let names = operations.iter().map(|operation| operation.name().to_owned()).collect();
        operations.retain(|operation| operation.is_controlled_by(owner));
        operations.sort_by(|a, b| (b.text(CREATED), b.name()).cmp(&(a.text(CREATED), a.name())));
        Ok(Self { owner, spec, label, operations, names })
    }

    pub(super) fn names(&self) -> &HashSet<String> {
        &self.names
    }

    /// When the last Operation was made. It never goes back, whatever has been deleted since.
    pub(super) fn last_schedule(&self) -> Option<&str> {
        self.operations.first().and_then(|newest| newest.text(CREATED)).max(self.owner.text(LAST_SCHEDULE))
    }

    fn running(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.operations.iter().filter(|operation| verdict(operation).is_none() && !operation.is_deleting())
    }

    /// How many Operations may start now.
    pub(super) fn room(&self) -> usize {
        match self.spec.concurrency_policy {
            Some(Concurrency::Forbid) => usize::from(self.running().next().is_none()),
            _ => usize::MAX,
        }
    }

    /// The Operation of this name, as the template has it.
    pub(super) fn operation(&self, name: &str) -> Object {
        let mut operation = Object::new(&operation::kind().named(name));
        operation.set_or_remove(&["spec"], self.owner.get(&["spec", "operationTemplate", "spec"]).cloned());
        operation.set(&["metadata", "labels", self.label], self.owner.name());
        operation.set_controller(self.owner);
        operation
    }

    /// Creates those that are `due` and do not exist, after deleting the others that they replace. Returns the names
    /// of those that could not be made, and why.
    pub(super) async fn start(&self, run: &Run, due: Vec<Object>) -> (HashSet<String>, Result<(), Failure>) {
        let due_names: HashSet<String> = due.iter().map(|operation| operation.name().to_owned()).collect();
        let operations: Vec<Object> = due.into_iter().filter(|due| !self.names.contains(due.name())).collect();
        let mut unmade: HashSet<String> = operations.iter().map(|operation| operation.name().to_owned()).collect();
        let replaces = self.spec.concurrency_policy == Some(Concurrency::Replace) && !operations.is_empty();
        let replaced = self.running().filter(|running| replaces && !due_names.contains(running.name()));
        let mut plan = Plan::of(replaced.map(|running| delete(running, "delete running")));
        plan.stage(operations.into_iter().map(|operation| {
            let purpose = format!("create Operation {:?}", operation.name());
            Action::Create(Arc::new(operation)).to(purpose)
        }));
        let outcomes = run.execute(&plan).await;
        outcomes.0.iter().filter(|it| it.result.is_ok()).for_each(|made| _ = unmade.remove(&*made.target.name));
        (unmade, warn_on_failure(run, "CreateOperation", Failure::check(&outcomes)).await)
    }

    /// The plan that writes the owner's status and only then, with their times on record, deletes old Operations.
    /// `active` is the owner's own condition, and `started` what became of [`Self::start`].
    pub(super) fn report(
        &self,
        active: Condition,
        started: &Result<(), Failure>,
        now: &str,
        edit: impl FnOnce(&mut Object),
    ) -> Plan {
        let synced = match started {
            Err(Failure::Error(error)) => Condition::unsynced(error),
            _ => Condition::synced(),
        };
        let ended = |succeeded| self.operations.iter().filter(move |operation| verdict(operation) == Some(succeeded));
        let mut plan = Plan::of(status::update(self.owner, [active, synced], now, |owner| {
            let last_success =
                ended(true).filter_map(|it| it.transition_time(SUCCEEDED)).max().max(self.owner.text(LAST_SUCCESS));
            owner.set_or_remove(LAST_SUCCESS, last_success);
            owner.set_or_remove(LAST_SCHEDULE, self.last_schedule());
            let mut running: Vec<&str> = self.running().map(|operation| operation.name()).collect();
            running.sort_unstable();
            let running: Vec<Value> = running.iter().map(|name| json!({"name": name})).collect();
            owner.set_or_remove(&["status", "runningOperationRefs"], Some(running).filter(|all| !all.is_empty()));
            edit(owner);
        }));
        let limits = [
            (true, self.spec.successful_history_limit.unwrap_or(3)),
            (false, self.spec.failed_history_limit.unwrap_or(1)),
        ];
        let old =
            limits.into_iter().flat_map(|(succeeded, limit)| ended(succeeded).skip(limit.try_into().unwrap_or(0)));
        plan.stage(old.filter(|old| !old.is_deleting()).map(|old| delete(old, "garbage collect")));
        plan
    }
}

fn delete(operation: &Arc<Object>, verb: &str) -> Write {
    Action::Delete { live: operation.clone(), propagation: Propagation::Background }
        .to(format!("{verb} Operation {:?}", operation.name()))
}
