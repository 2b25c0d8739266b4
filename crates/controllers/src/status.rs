//! What the simpler controllers share: reading their owner, executing a plan, and reporting it in events and conditions.

use std::sync::Arc;

use flatplane_engine::{Failure, Run};
use flatplane_object::{Condition, Object};
use flatplane_plan::{Action, Event, Outcomes, Plan, Write, skip::Part};
use serde::de::DeserializeOwned;

/// The typed form of a run's owner.
pub(crate) fn decode<T: DeserializeOwned>(owner: &Object) -> Result<T, Failure> {
    owner.decode().map_err(|error| Failure::Error(format!("cannot read {}: {error}", owner.id())))
}

/// Executes `plan`, all of which must succeed.
pub async fn execute(run: &Run, plan: &Plan) -> Result<Outcomes, Failure> {
    let outcomes = run.execute(plan).await;
    Failure::check(&outcomes).map(|()| outcomes)
}

/// Passes `result` on, and tells of a failure in a warning event with this `reason`.
pub async fn warn_on_failure(run: &Run, reason: &str, result: Result<(), Failure>) -> Result<(), Failure> {
    if let Err(Failure::Error(message)) = &result {
        run.execute(&Plan { events: vec![Event::warning(reason, message)], ..Plan::default() }).await;
    }
    result
}

/// The write that gives `live` these conditions and whatever `edit` does to its status, if that changes anything.
pub fn update(
    live: &Arc<Object>,
    conditions: impl IntoIterator<Item = Condition>,
    now: &str,
    edit: impl FnOnce(&mut Object),
) -> Option<Write> {
    let mut next = (**live).clone();
    conditions.into_iter().for_each(|condition| next.set_condition(&condition.observing(live), now));
    edit(&mut next);
    Some(Action::update(live, next, Part::Status)?.to(format!("update the status of {}", live.id())))
}
