//! The Executor: the only code that writes.

mod dry;
mod gate;
mod rehearsal;
mod request;
mod send;
mod simulated;
mod standing;
mod verdicts;

use std::{
    collections::HashMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::Arc,
};

use flatplane_object::{Id, Object};
use flatplane_plan::{
    Action, Outcome, Outcomes, Plan, Redactor, Write, WriteError,
    skip::{self, Part, Verdict},
};
use futures::future::join_all;
use tracing::Instrument;

pub(crate) use self::{gate::Gate, verdicts::Verdicts};
use self::{request::Request, verdicts::WriteKey};
use crate::{
    Run,
    api::{ApiError, Resource},
    journal,
    queue::Cause,
    store::Interest,
};

impl Run {
    /// Carries out a plan: its stages in order, up to the first in which a write fails.
    pub async fn execute(&self, plan: &Plan) -> Outcomes {
        {
            let mut record = self.record.lock();
            record.events.extend_from_slice(&plan.events);
            record.holds.extend_from_slice(&plan.holds);
            plan.deadline.into_iter().for_each(|deadline| record.add_deadline(deadline));
        }
        let mut outcomes = Outcomes::default();
        // Several writes to one object are planned from one copy. Each builds on what the one before it left.
        let mut latest: HashMap<Id, Arc<Object>> = HashMap::new();
        for (index, stage) in plan.stages.iter().enumerate() {
            if let Some(overtaken) = self.overtaken(plan, index).await {
                outcomes.0.push(overtaken);
                break;
            }
            let done = join_all(stage.iter().map(|write| self.perform(write, &latest))).await;
            latest.extend(done.iter().filter_map(|done| Some((done.target.clone(), done.result.clone().ok()??))));
            let failed = done.iter().any(|done| done.result.is_err());
            outcomes.0.extend(done);
            if failed {
                break;
            }
        }
        outcomes
    }

    async fn perform(&self, write: &Write, latest: &HashMap<Id, Arc<Object>>) -> Outcome {
        let target = write.action.target();
        // An update holds the whole of the copy that it was made from, so it cannot build on a later one.
        let rebased = latest.get(&target).filter(|_| !matches!(write.action, Action::Update { .. }));
        let result = self.write(write, &target, rebased.or(write.action.live())).await;
        Outcome { target, purpose: write.purpose.clone(), result }
    }

    async fn write(
        &self,
        write: &Write,
        id: &Id,
        live: Option<&Arc<Object>>,
    ) -> Result<Option<Arc<Object>>, WriteError> {
        let resource = self.resolve(&id.kind).await.map_err(|error| WriteError::Failed(error.to_string()))?;
        let is_owner = self.owner.as_ref().is_some_and(|(owner, _)| owner == id);
        let request = Request::new(write, &resource, live.map(|live| &**live), is_owner)?;
        self.register(&id.kind, Interest::Object(id.clone()));
        if let Some(world) = &self.engine.0.world {
            return self.simulate(world, write, &request, &resource).await;
        }
        if self.is_dry() {
            return self.foresee(write, &request, &resource).await.map_err(|error| match error {
                WriteError::Conflict(message) => self.record.lock().conflicts.count(message),
                other => other,
            });
        }

        let ticket = self.store().ticket(id);
        let answer = match self.is_needless(&request, &resource, is_owner).await {
            Ok(true) => {
                self.engine.0.metrics.skipped_writes.inc();
                return Ok(live.cloned());
            }
            Ok(false) => {
                self.check_watched()?;
                let span = tracing::info_span!("write", verb = request.verb(), object = %id);
                self.send(&request, &resource, false).instrument(span).await
            }
            Err(error) => Err(error),
        };
        let (entry, object) = match answer {
            Ok(answer) => answer,
            Err(error) if matches!(write.action, Action::Delete { .. }) && error.is_absent(&resource, &id.name) => {
                ticket.absent(id);
                return Ok(None);
            }
            Err(error) => {
                let failure = classify(&error, &request, &resource, id);
                match (&failure, error.is_unsettled()) {
                    _ if error.is_absent(&resource, &id.name) => ticket.removed(id),
                    (WriteError::Conflict(_), _) | (WriteError::Failed(_), true) => ticket.doubt(id),
                    // Only a plain refusal leaves our copy as good as it was.
                    _ => {}
                }
                return Err(match failure {
                    WriteError::Conflict(message) if !is_owner => self.record.lock().conflicts.count(message),
                    other => other,
                });
            }
        };

        let removed = request.may_remove(&object);
        let changed = removed || live.is_none_or(|live| live.resource_version() != object.resource_version());
        {
            let mut record = self.record.lock();
            if is_owner {
                record.owner = Some(object.clone());
            }
            if changed {
                tracing::debug!(object = %id, purpose = write.purpose, "wrote");
                record.journal.written += 1;
                if record.journal.writes.len() < journal::NAMED {
                    let verb = if write.action.part() == Part::Status { "set the status of" } else { request.verb() };
                    record.journal.writes.push((verb, id.clone()));
                }
                record.wrote = true;
                // The answer to a delete may be a Status, which has no version.
                let version = entry.version.or(removed.then_some(0));
                record.written.extend(version.map(|version| Cause::Changed(id.clone(), version)));
                record.events.extend_from_slice(&write.events);
            }
            if let Action::Apply { desired, part, .. } = &write.action {
                let fingerprint = skip::fingerprint(*part, desired, &object);
                record.verdicts.update(self.write_key(id, *part), |precedent| {
                    precedent.needless_at = Some(fingerprint);
                    precedent.rewritten |= !changed;
                });
            }
        }
        if removed {
            ticket.removed(id);
            return Ok(None);
        }
        ticket.found(entry);
        Ok(Some(object))
    }

    /// Invariant: no needless write, and no missed one. A write is skipped only when it is known to change nothing:
    /// by the kind's schema, or else because the server said so of this very object.
    async fn is_needless(&self, request: &Request<'_>, resource: &Resource, is_owner: bool) -> Result<bool, ApiError> {
        let (desired, part, live, verdict): (&Object, Part, &Object, Verdict) = match (request.action, request.live) {
            (Action::Apply { desired, manager, part, .. }, Some(live)) => {
                let schema = self.store().schemas.merging(&resource.kind).await;
                let verdict = schema.map(|schema| skip::judge(&schema, manager, *part, request.effect(), live));
                (desired, *part, live, verdict.unwrap_or(Verdict::Unsure))
            }
            (Action::Update { desired, part, unsure: true, .. }, Some(live)) => (desired, *part, live, Verdict::Unsure),
            _ => return Ok(false),
        };
        let key = self.write_key(&live.id(), part);
        let precedent = self.record.lock().verdicts.get(key);
        if verdict == Verdict::Unchanged {
            self.record.lock().verdicts.update(key, |_| {});
            return Ok(true);
        }
        // To the rule, a value that admission control rewrites looks like a change. So a child's first apparent change
        // in this process is tried dry, as is each of a child that has been rewritten before.
        let doubtful = verdict == Verdict::Unsure || precedent.map_or(!is_owner, |precedent| precedent.rewritten);
        let fingerprint = Some(skip::fingerprint(part, desired, live));
        let needless = precedent.is_some_and(|precedent| precedent.needless_at == fingerprint)
            || (doubtful && skip::same_after_dry_run(live, &self.send(request, resource, true).await?.1));
        if needless {
            self.record.lock().verdicts.update(key, |precedent| {
                precedent.needless_at = fingerprint;
                precedent.rewritten |= verdict == Verdict::Changed;
            });
        }
        Ok(needless)
    }

    fn write_key(&self, id: &Id, part: Part) -> WriteKey {
        let form = self.store().catalog.definition(&id.kind).map(|crd| crd.since);
        BuildHasherDefault::<DefaultHasher>::default().hash_one((id, part, form))
    }
}

/// Tells a race, which a new plan wins, from a refusal that only looks like one, such as a webhook's.
#[derive(Clone, Copy, Default)]
pub(crate) struct Conflicts {
    /// The runs in a row before this one that met a conflict.
    streak: u32,
    met: bool,
}

impl Conflicts {
    const SILENT_RUNS: u32 = 5;

    fn count(&mut self, message: String) -> WriteError {
        self.met = true;
        if self.streak < Self::SILENT_RUNS { WriteError::Conflict(message) } else { WriteError::Failed(message) }
    }

    /// What the next run starts with.
    pub(crate) fn hand_on(self) -> Self {
        Self { streak: if self.met { self.streak.saturating_add(1) } else { 0 }, met: false }
    }
}

fn classify(error: &ApiError, request: &Request<'_>, resource: &Resource, id: &Id) -> WriteError {
    let mut redactor = Redactor::default();
    redactor.hide_secret(request.body());
    let message = redactor.redact(&error.message);
    // What the server says of a body that does not fit the kind's schema.
    let misfit = message.split_once("failed to create typed patch object").map(|(_, rest)| rest);
    match (error.code, misfit) {
        (Some(409), _) => WriteError::Conflict(message),
        (Some(404), _) if request.live.is_some() && error.is_absent(resource, &id.name) => {
            WriteError::Conflict(message)
        }
        (Some(422), _) if request.live.is_some() && message.contains("metadata.uid") => WriteError::Conflict(message),
        (Some(500), Some(rest)) => WriteError::Invalid(rest.split_once("): ").map_or(rest, |(_, why)| why).to_owned()),
        (Some(400 | 413 | 422), _) => WriteError::Invalid(message),
        _ => WriteError::Failed(message),
    }
}
