//! A claim's status: a pure function of its plan and of what became of the writes.

use flatplane_object::{
    Condition, Object,
    condition::{self, Status as Truth},
};
use flatplane_plan::{Action, Event, Outcomes, Plan, skip::Part};
use serde_json::Value;

use super::{BIND, CANNOT_SYNC, DELETE, Planned, Progress, is_ready, secret};
use crate::{
    Problem, Status,
    status::{CLAIM_CONDITION_TYPES, LAST_PUBLISHED, paused},
};

impl Planned {
    /// The status after `outcomes`. `blind_spot` says why a change might not wake the claim, and `now` stamps the
    /// conditions that change.
    pub fn status(&self, outcomes: &Outcomes, blind_spot: Option<String>, now: &str) -> Status {
        let Some(live) = outcomes.latest(&self.claim) else { return Status::default() };
        let (mut next, mut plan) = ((*live).clone(), Plan::default());
        let mut synced = Some(Condition::synced());
        let (mut ready, mut relayed) = (None, Vec::new());
        let problem = match (&self.progress, self.failed_write(outcomes)) {
            (Progress::Paused, problem) => {
                synced = Some(paused());
                problem
            }
            (Progress::Failed(problem), _) => Some(problem.clone()),
            (Progress::Binding, None) if live.resource_version() == self.claim.resource_version() => {
                Some(Problem::new(BIND, CANNOT_SYNC, "the API server undid the update; does a webhook change it back?"))
            }
            (Progress::Binding, None) => return Status::default(),
            (Progress::Deleting { waits }, problem) => {
                ready = Some(Condition::new("Ready", Truth::False, "Deleting"));
                // While it waits, Crossplane leaves this as it was before the deletion.
                synced = synced.filter(|_| !(*waits && live.condition("Synced").is_some_and(|old| old.is_true())));
                problem
            }
            (Progress::Syncing { composite, unpropagated }, problem) if is_applied(problem.as_ref()) => {
                if let Some(composite) = composite {
                    copy_fields(composite, &mut next);
                    relayed = claim_conditions(composite, now);
                }
                let problem = problem.or(unpropagated.clone());
                if !composite.as_deref().is_some_and(is_ready) {
                    let message = "Claim is waiting for composite resource to become Ready";
                    ready = Some(Condition::new("Ready", Truth::False, "Waiting").with_message(message));
                    plan.events.push(Event::normal(BIND, "Composite resource is not yet ready"));
                } else if problem.is_none() {
                    ready = Some(Condition::new("Ready", Truth::True, "Available"));
                    if outcomes.0.iter().any(|outcome| outcome.purpose == secret::PURPOSE) {
                        next.set(LAST_PUBLISHED, now);
                    }
                }
                problem.or(blind_spot.map(|message| Problem { reason: BIND, message }))
            }
            (Progress::Binding | Progress::Syncing { .. }, problem) => problem,
        };

        if let Some(Problem { reason, message }) = &problem {
            synced = Some(Condition::unsynced(message));
            plan.events.push(Event::warning(reason, message));
            relayed.retain(|(condition, _)| condition.r#type != "Synced");
        }
        // Each type is set once, or it would be stamped anew on every run. A composite may list its own `Synced`.
        let synced = synced.filter(|_| relayed.iter().all(|(condition, _)| condition.r#type != "Synced"));
        let own = |condition| (condition, now);
        for (condition, time) in synced.map(own).into_iter().chain(relayed).chain(ready.map(own)) {
            next.set_condition(&condition.observing(&live), time);
        }
        plan.stage(Action::update(&live, next, Part::Status).map(|update| update.to("update claim status")));
        Status { plan, problem, is_provisional: false }
    }

    fn failed_write(&self, outcomes: &Outcomes) -> Option<Problem> {
        let (purpose, message) = outcomes.0.iter().find_map(|it| Some((&it.purpose, it.complaint()?)))?;
        Some(match self.progress {
            Progress::Deleting { .. } => Problem { reason: DELETE, message },
            _ if purpose == secret::PURPOSE => Problem { reason: secret::REASON, message },
            _ => Problem::new(BIND, CANNOT_SYNC, message),
        })
    }
}

/// Whether the composite has the claim's fields, given the first write that failed. The Secret's comes last.
fn is_applied(failed_write: Option<&Problem>) -> bool {
    failed_write.is_none_or(|problem| problem.reason == secret::REASON)
}

/// Gives `claim` the status fields that the XRD's author defined, and no others.
fn copy_fields(composite: &Object, claim: &mut Object) {
    let Some(status) = composite.get(&["status"]) else { return };
    let own = [condition::PATH, LAST_PUBLISHED].map(|path| (path, claim.get(path).cloned()));
    claim.set(&["status"], status.clone());
    claim.remove(CLAIM_CONDITION_TYPES);
    claim.remove(&["status", "connectionDetails"]);
    for (path, value) in own {
        claim.set_or_remove(path, value);
    }
}

/// The composite's conditions that are meant for its claim, each with the time of its last change.
fn claim_conditions<'a>(composite: &'a Object, now: &'a str) -> Vec<(Condition, &'a str)> {
    let types = composite.items(CLAIM_CONDITION_TYPES).iter().filter_map(Value::as_str);
    let relay = |r#type: &str| {
        let (condition, time) = (composite.condition(r#type), composite.transition_time(r#type));
        (condition.unwrap_or_else(|| Condition::new(r#type, Truth::Unknown, "NotReported")), time.unwrap_or(now))
    };
    types.filter(|r#type| *r#type != "Ready").map(relay).collect()
}
