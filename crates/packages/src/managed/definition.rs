//! ManagedResourceDefinitions: an active one has a CRD.
//!
//! Nothing is ever deleted here. A CRD goes, with its objects, only when the garbage collector finds no owner left.

use std::sync::Arc;

use async_trait::async_trait;
use flatplane_api::managed;
use flatplane_controllers::status::{self, execute, warn_on_failure};
use flatplane_engine::{Controller, Failure, Run};
use flatplane_object::{Condition, Kind, Object, condition::Status, object};
use flatplane_plan::{Action, Event, Plan, Reader, Write, skip::Part};
use serde_json::{Value, json};

use super::{ACTIVE, STATE, convert, protection::Protection};

const MANAGER: &str = "apiextensions.crossplane.io/managed";
const REASON: &str = "ApplyCustomResourceDefinition";
const PENDING: &str = "PendingManagedResource";

pub(crate) struct Definitions {
    pub(crate) protects_providers: bool,
}

#[async_trait]
impl Controller for Definitions {
    fn name(&self) -> &str {
        "mrd/managedresourcedefinition"
    }

    fn kind(&self) -> Kind {
        managed::kind()
    }

    async fn reconcile(&self, run: &Run, mrd: Arc<Object>) -> Result<(), Failure> {
        if self.protects_providers && mrd.text(STATE) == Some(ACTIVE) && !mrd.is_paused() {
            run.engine().start(Arc::new(Protection::of(&mrd)));
        }
        let condition = if mrd.is_deleting() {
            Ok(established(Status::False, "TerminatingManagedResource"))
        } else if mrd.is_paused() {
            return Ok(());
        } else if mrd.text(STATE) == Some(ACTIVE) {
            establish(run, &mrd).await
        } else {
            Ok(established(Status::False, "InactiveManagedResource"))
        };
        let (condition, result) = match condition {
            Ok(condition) => (condition, Ok(())),
            Err(Failure::Conflict) => return Err(Failure::Conflict),
            Err(failure) => (established(Status::False, PENDING).with_message(&failure), Err(failure)),
        };
        execute(run, &Plan::of(status::update(&mrd, [condition], &run.now(), |_| {}))).await?;
        warn_on_failure(run, REASON, result).await
    }
}

fn established(status: Status, reason: &str) -> Condition {
    Condition::new("Established", status, reason)
}

async fn establish(run: &Run, mrd: &Object) -> Result<Condition, Failure> {
    let live = run.get(&Kind::crd().named(mrd.name())).await?;
    let outcomes = execute(run, &plan(mrd, live.as_ref()).map_err(Failure::Error)?).await?;
    let crd = live.and_then(|live| outcomes.latest(&live));
    let condition = |r#type| crd.as_ref()?.condition(r#type);
    match (condition("Established"), condition("NamesAccepted")) {
        (Some(served), _) if served.is_true() => Ok(established(Status::True, "EstablishedManagedResource")),
        (_, Some(names)) if !names.is_true() => Ok(established(Status::Unknown, PENDING).with_message(names.message)),
        _ => Ok(established(Status::Unknown, PENDING)),
    }
}

fn plan(mrd: &Object, live: Option<&Arc<Object>>) -> Result<Plan, String> {
    let is_ours = |crd: &Object| {
        let owners = crd.items(&["metadata", "ownerReferences"]);
        owners.iter().any(|owner| owner.get("uid").is_some_and(|uid| uid == mrd.uid()))
    };
    let holder = live.filter(|crd| !is_ours(crd)).and_then(|crd| crd.controller());
    if let Some(other) = holder.filter(|holder| mrd.controller().is_none_or(|ours| ours.uid != holder.uid)) {
        return Err(format!(
            "CustomResourceDefinition {} is controlled by {} {:?}",
            mrd.name(),
            other.kind,
            other.name
        ));
    }
    let desired = Arc::new(convert::crd(mrd));
    let apply = Action::Apply { desired, manager: MANAGER.into(), part: Part::Main, live: live.cloned() };
    let applied = Event::normal(REASON, "Successfully applied CustomResourceDefinition");
    let mut plan = Plan::of(live.and_then(take_over_fields));
    plan.stage([apply.to("apply CustomResourceDefinition").announcing(applied)]);
    Ok(plan)
}

/// A CRD from before its definition was written by updates, whose manager would keep a field that we drop. So its
/// managers are cleared; the next apply gives their fields to `before-first-apply`, which is then removed.
fn take_over_fields(crd: &Arc<Object>) -> Option<Write> {
    let entries = crd.items(&["metadata", "managedFields"]);
    let is = |entry: &Value, manager: &str| entry.get("manager").is_some_and(|name| name == manager);
    let mut kept: Vec<Value> = entries.iter().filter(|entry| !is(entry, "before-first-apply")).cloned().collect();
    if !entries.is_empty() && !kept.iter().any(|entry| is(entry, MANAGER)) {
        kept = vec![json!({})];
    }
    let patch = (kept != entries).then(|| object! {"metadata": {"managedFields": kept}})?;
    Some(Action::patch(crd, patch).to("take over the fields of the CustomResourceDefinition"))
}
