//! A composite's status: a pure function of its plan and of what became of the writes.

use std::{sync::Arc, time::Duration};

use flatplane_function::{Ready, Target};
use flatplane_object::{
    Condition, Object,
    condition::{self, Status as Truth},
    duration,
};
use flatplane_plan::{Action, Deadline, Event, Outcomes, Plan, Write, WriteError, skip::Part};
use serde_json::Value;

use crate::{
    Planned, Problem, WAITING,
    children::Child,
    connection,
    intercepted::{self, Ending, HELD, INTERCEPTED},
    names::{COMPOSITE_MANAGER, POLL_INTERVAL_ANNOTATION},
    planner::{CANNOT_COMPOSE, COMPOSE_REASON, Composed, Progress},
    sources::{self, SOURCES_RESOLVED},
    writes,
};

/// The conditions that functions cannot set.
const SYSTEM_CONDITIONS: [&str; 8] =
    ["Ready", "Synced", "Healthy", "UpToDate", "Responsive", INTERCEPTED, HELD, WAITING];
pub(crate) const CLAIM_CONDITION_TYPES: &[&str] = &["status", "claimConditionTypes"];
pub(crate) const LAST_PUBLISHED: &[&str] = &["status", "connectionDetails", "lastPublishedTime"];
/// How many keys a message names.
const NAMED: usize = 3;

/// When composites are reconciled although nothing has woken them.
#[derive(Clone, Copy, Debug)]
pub struct Polling {
    /// The time between polls. `None` is realtime: TTLs count, and nothing is polled unless its annotation asks.
    pub interval: Option<Duration>,
    /// The least that the annotation can ask for.
    pub min_interval: Duration,
}

/// What stands between a change and the composite's next run.
#[derive(Clone, Debug, Default)]
pub struct Watching {
    /// Why a change might not wake it.
    pub blind_spot: Option<String>,
    /// Why the circuit breaker delays its wakes.
    pub open_circuit: Option<String>,
}

/// How a reconcile ended.
#[derive(Debug, Default)]
pub struct Status {
    /// The writes to the composite's status, its events, and when to look again.
    pub plan: Plan,
    /// Why the composite is not in sync.
    pub problem: Option<Problem>,
    /// Whether the writes would say only that the first children have just been made. The run that those wake says
    /// all that and more, so a controller can save them.
    pub is_provisional: bool,
}

/// A status in the making.
struct Draft<'a> {
    planned: &'a Planned,
    live: Arc<Object>,
    /// The composite with its new status.
    next: Object,
    now: &'a str,
    plan: Plan,
}

impl Planned {
    /// The status after `outcomes`. `now` stamps the conditions that change.
    pub fn status(&self, outcomes: &Outcomes, watching: Watching, polling: Polling, now: &str) -> Status {
        let Watching { blind_spot, open_circuit } = watching;
        let Some(live) = outcomes.latest(&self.composite.object) else { return Status::default() };
        let mut draft = Draft { planned: self, next: (*live).clone(), live, now, plan: Plan::default() };
        draft.mark(responsive(open_circuit));
        let failed_write = self.failed_write(outcomes);
        let mut synced = Condition::synced();
        let mut desired = None;
        let problem = match (&self.progress, failed_write) {
            (Progress::Preparing, None) if draft.live == self.composite.object => Some(Problem::composing(
                "cannot update composite resource",
                "the API server undid the update; does a webhook change it back?",
            )),
            (Progress::Preparing, None) => return Status::default(),
            (Progress::Paused, problem) => {
                synced = paused();
                problem
            }
            (Progress::Deleting(_), problem) => {
                draft.mark(Condition::new("Ready", Truth::False, "Deleting"));
                problem
            }
            (Progress::Preparing, problem) => problem,
            (Progress::Unprepared(problem), failed_write) => failed_write.or(Some(problem.clone())),
            (Progress::Failed(problem), _) => {
                draft.add_function_conditions(false);
                Some(problem.clone())
            }
            (Progress::Composed(_), Some(problem)) => {
                draft.add_function_conditions(false);
                Some(problem)
            }
            (Progress::Composed(composed), None) => {
                desired = Some(&*composed.desired.object);
                let unwatched = blind_spot.map(|message| Problem { reason: "WatchComposedResources", message });
                draft.add_composed(composed, outcomes, polling).or(composed.unpublished.clone()).or(unwatched)
            }
        };

        if desired.is_some() || matches!(self.progress, Progress::Deleting(_)) {
            synced = draft.add_waiting(polling).unwrap_or(synced);
        }
        if let Some(Problem { reason, message }) = &problem {
            synced = Condition::unsynced(message);
            draft.plan.events.push(Event::warning(reason, message));
        }
        draft.mark(synced);
        if let Progress::Composed(composed) = &self.progress
            && desired.is_some()
        {
            draft.mark(readiness(composed));
            draft.set_or_remove(HELD, intercepted::held_condition(&composed.spared));
        }
        let ending = match desired {
            None => Ending::Incomplete,
            Some(_) if self.changed_something(outcomes) => Ending::Busy,
            Some(_) => Ending::Quiet,
        };
        let interception = self.transcript.interception.as_ref();
        draft.set_or_remove(INTERCEPTED, intercepted::condition(&draft.live, interception, ending));
        let is_provisional = problem.is_none() && desired.is_some_and(|desired| draft.is_provisional(desired));
        Status { plan: draft.finish(desired), problem, is_provisional }
    }

    fn changed_something(&self, outcomes: &Outcomes) -> bool {
        let version = |object: Option<&Arc<Object>>| object.map(|object| object.resource_version().to_owned());
        self.plan.writes().zip(&outcomes.0).any(|(write, outcome)| {
            outcome.result.as_ref().is_ok_and(|after| version(after.as_ref()) != version(write.action.live()))
        })
    }

    /// The first write that failed, other than a child that the server found invalid.
    fn failed_write(&self, outcomes: &Outcomes) -> Option<Problem> {
        outcomes.0.iter().find_map(|outcome| {
            let error = outcome.result.as_ref().err()?;
            let why = self.transcript.quote(&error.to_string());
            let message = format!("cannot {}: {why}", outcome.purpose);
            match (self.children().iter().find(|child| writes::apply_purpose(child) == outcome.purpose), error) {
                (Some(_), WriteError::Invalid(_)) => None,
                (Some(child), _) => Some(Problem::composing(CANNOT_COMPOSE, self.complaint(child, &why))),
                (None, _) if outcome.purpose == connection::PURPOSE => {
                    Some(Problem { reason: connection::REASON, message })
                }
                (None, _) => Some(Problem { reason: COMPOSE_REASON, message }),
            }
        })
    }

    fn complaint(&self, child: &Child, why: &str) -> String {
        format!("cannot apply {}: {why}", self.transcript.describe(&child.key))
    }
}

impl Draft<'_> {
    fn mark(&mut self, condition: Condition) {
        self.next.set_condition(&condition.observing(&self.live), self.now);
    }

    /// What a function has put in the status is never held back: its next run may build on it.
    fn is_provisional(&self, desired: &Object) -> bool {
        let (composite, status) = (&self.planned.composite, desired.get(&["status"]).and_then(Value::as_object));
        let is_plain = |it: Condition| ["Ready", "Synced", "Responsive"].contains(&it.r#type.as_str());
        composite.references().is_empty()
            && !self.live.items(&composite.definition.path(&["resourceRefs"])).is_empty()
            && self.live.conditions().next().is_none()
            && status.is_none_or(|fields| fields.is_empty())
            && self.next.get(LAST_PUBLISHED).is_none()
            && self.next.conditions().all(is_plain)
    }

    fn set_or_remove(&mut self, r#type: &str, condition: Option<Condition>) {
        match condition {
            Some(condition) => self.next.set_condition(&condition, self.now),
            None => self.next.remove_condition(r#type),
        }
    }

    /// Says what waits. If that keeps the composite from being in sync, returns its `Synced`: nothing has failed.
    fn add_waiting(&mut self, polling: Polling) -> Option<Condition> {
        let waiting = self.planned.waiting();
        self.set_or_remove(WAITING, waiting.condition());
        if polling.interval.is_some() && !waiting.turns.is_empty() {
            self.plan.deadline = Some(Deadline::Backoff);
        }
        self.plan.events.extend(waiting.approval.iter().map(|request| Event::warning("AwaitApproval", request)));
        let unborn: Vec<&Child> = self.planned.children().iter().filter(|child| child.waits).collect();
        let message =
            waiting.approval.or((!unborn.is_empty()).then(|| format!("Waiting resources: {}", some_of(&unborn))));
        Some(Condition::new("Synced", Truth::False, "ReconcileWaiting").with_message(message?))
    }

    /// Unless the run was `complete`, the conditions that functions set earlier but not now become unknown.
    fn add_function_conditions(&mut self, complete: bool) {
        let is_custom = |condition: &Condition| !SYSTEM_CONDITIONS.contains(&condition.r#type.as_str());
        let returned = &self.planned.transcript.conditions;
        for (index, given) in returned.iter().enumerate().filter(|(_, given)| is_custom(&given.condition)) {
            let r#type = given.condition.r#type.as_str();
            // Only the last of a type is set. An earlier one that differs would stamp it anew on every run.
            if !returned.iter().skip(index + 1).any(|later| later.condition.r#type == r#type) {
                self.next.set_condition(&given.condition, self.now);
            }
            let mut types = self.next.items(CLAIM_CONDITION_TYPES).to_vec();
            if given.target == Target::CompositeAndClaim
                && self.planned.composite.definition.is_legacy()
                && !types.contains(&r#type.into())
            {
                types.push(r#type.into());
                self.next.set(CLAIM_CONDITION_TYPES, types);
            }
        }
        self.add_sources(complete);
        let is_given = |r#type: &str| {
            returned.iter().any(|given| given.condition.r#type == r#type)
                || (r#type == SOURCES_RESOLVED && !self.planned.transcript.sources.is_empty())
        };
        let stale = self.live.conditions().filter(|old| is_custom(old) && !is_given(&old.r#type));
        for old in stale.filter(|_| !complete).collect::<Vec<_>>() {
            let message = "A fatal error occurred before the status of this condition could be determined.";
            self.mark(Condition::new(&old.r#type, Truth::Unknown, "FatalError").with_message(message));
        }
    }

    fn add_sources(&mut self, complete: bool) {
        let condition = sources::condition(&self.planned.transcript.sources);
        if complete || condition.is_some() {
            self.set_or_remove(SOURCES_RESOLVED, condition);
        }
    }

    /// Adds all that follows from a pipeline that ran, and returns the problem of the children that were not applied.
    fn add_composed(&mut self, composed: &Composed, outcomes: &Outcomes, polling: Polling) -> Option<Problem> {
        self.add_function_conditions(true);
        if outcomes.0.iter().any(|outcome| outcome.purpose == connection::PURPOSE) {
            self.next.set(LAST_PUBLISHED, self.now);
        }

        let asked = self.live.annotation(POLL_INTERVAL_ANNOTATION).and_then(|text| duration::parse(text).ok());
        let asked = asked.filter(|interval| !interval.is_zero()).map(|interval| interval.max(polling.min_interval));
        self.plan.deadline = match polling.interval {
            None => self.planned.transcript.ttl.or(asked).map(Deadline::After),
            Some(_) if composed.children.iter().any(|child| !child.ready) => Some(Deadline::Backoff),
            Some(interval) => Some(Deadline::After(asked.unwrap_or(interval))),
        };

        let (unsynced, complaints): (Vec<&Child>, Vec<String>) = composed
            .children
            .iter()
            .filter(|child| !child.withheld && !child.waits)
            .filter_map(|child| {
                let outcome = outcomes
                    .0
                    .iter()
                    .filter(|outcome| outcome.result.is_err())
                    .find(|outcome| outcome.target == child.id);
                let why = child
                    .hold
                    .clone()
                    .or_else(|| Some(self.planned.transcript.quote(&outcome?.result.as_ref().err()?.to_string())))?;
                Some((child, self.planned.complaint(child, &why)))
            })
            .unzip();
        let complaints: Vec<String> = complaints.into_iter().take(NAMED).collect();
        (!unsynced.is_empty())
            .then(|| Problem::composing(format!("Unsynced resources: {}", some_of(&unsynced)), complaints.join("; ")))
    }

    /// The functions' status fields are applied, so that one they drop is removed, and the conditions go along to
    /// save a write. Whatever that apply cannot do, or all of it if the pipeline failed, is patched.
    fn finish(mut self, desired: Option<&Object>) -> Plan {
        let mut patch = Object::default();
        let is_kept =
            |old: &Value| self.next.items(condition::PATH).iter().any(|new| new.get("type") == old.get("type"));
        let dropped: Vec<Value> =
            self.live.items(condition::PATH).iter().filter(|old| !is_kept(old)).cloned().collect();
        for path in [CLAIM_CONDITION_TYPES, LAST_PUBLISHED, condition::PATH] {
            let applied =
                path == condition::PATH && desired.is_some() && dropped.is_empty() && !self.keeps_an_old_message();
            if !applied && self.next.get(path) != self.live.get(path) {
                patch.set_or_remove(path, self.next.get(path).cloned());
            }
        }
        if let Some(desired) = desired {
            let mut apply = self.apply(desired);
            if patch.get(condition::PATH).is_some() {
                let mut conditions = apply.items(condition::PATH).to_vec();
                patch.set(condition::PATH, conditions.clone());
                // Left to the apply, one that another manager owns too would lose only its required fields.
                conditions.extend(dropped);
                // Until the patch removes it, an old error must not stand beside a condition that is true again.
                let entries = conditions.iter_mut().filter_map(Value::as_object_mut);
                entries.for_each(|entry| _ = entry.entry("message").or_insert("".into()));
                apply.set(condition::PATH, conditions);
            }
            let live = Some(self.live.clone());
            let apply =
                Action::Apply { desired: Arc::new(apply), manager: COMPOSITE_MANAGER.into(), part: Part::Status, live };
            self.plan.stage([apply.to("apply composite resource status")]);
        }
        let patch: Option<Write> = (patch != Object::default()).then(|| {
            Action::Patch { patch, part: Part::Status, live: self.live.clone() }.to("update composite resource status")
        });
        self.plan.stage(patch);
        self.plan
    }

    fn apply(&self, desired: &Object) -> Object {
        let mut apply = Object::new(&self.live.id());
        apply.set_or_remove(&["status"], desired.get(&["status"]).cloned());
        // As in Crossplane, a condition in the desired status counts only while the composite has none of its type.
        self.next.items(condition::PATH).iter().for_each(|entry| apply.put_condition(entry.clone()));
        apply
    }

    /// Whether a condition drops a field that another manager owns too, which an apply would leave in place.
    fn keeps_an_old_message(&self) -> bool {
        let others = self.live.items(&["metadata", "managedFields"]).iter();
        let others = others.filter(|entry| entry.get("manager").is_none_or(|manager| manager != COMPOSITE_MANAGER));
        let mut owned = others.filter_map(|entry| entry.pointer("/fieldsV1/f:status/f:conditions"));
        owned.any(|fields| {
            self.next.items(condition::PATH).iter().any(|entry| {
                let key = format!("k:{{\"type\":{}}}", entry.get("type").unwrap_or(&Value::Null));
                let is_left = |field: &str| {
                    entry.get(field).is_none()
                        && fields.get(&key).is_some_and(|owned| owned.get(format!("f:{field}")).is_some())
                };
                is_left("message") || is_left("observedGeneration")
            })
        })
    }
}

/// The `Responsive` condition, given why changes are held back from the composite, if they are.
pub fn responsive(open_circuit: Option<String>) -> Condition {
    match open_circuit {
        Some(why) => Condition::new("Responsive", Truth::False, "WatchCircuitOpen").with_message(why),
        None => Condition::new("Responsive", Truth::True, "WatchCircuitClosed"),
    }
}

/// The `Synced` condition of something that is paused.
pub(crate) fn paused() -> Condition {
    Condition::new("Synced", Truth::False, "ReconcilePaused")
        .with_message("Reconciliation (including deletion) is paused via the pause annotation")
}

fn readiness(composed: &Composed) -> Condition {
    let unready: Vec<&Child> = composed.children.iter().filter(|child| !child.ready || child.waits).collect();
    let creating = Condition::new("Ready", Truth::False, "Creating");
    match composed.desired.ready {
        Ready::Unspecified if !unready.is_empty() => {
            creating.with_message(format!("Unready resources: {}", some_of(&unready)))
        }
        Ready::False => creating,
        Ready::Unspecified | Ready::True => Condition::new("Ready", Truth::True, "Available"),
    }
}

/// The first few keys, in the words of Crossplane's messages.
fn some_of(children: &[&Child]) -> String {
    let keys: Vec<&str> = children.iter().map(|child| child.key.as_str()).collect();
    match keys.as_slice() {
        [a, b, c] => format!("{a}, {b}, and {c}"),
        [a, b, c, more @ ..] => format!("{a}, {b}, {c}, and {} more", more.len()),
        few => few.join(", "),
    }
}
