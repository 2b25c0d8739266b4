//! A write in a simulation: the server says what it would make of it, and later runs see that.

use std::sync::Arc;

use flatplane_object::{Id, Kind, Object};
use flatplane_plan::{
    Action, Basis, Write, WriteError,
    skip::{Part, Verdict},
};
use parking_lot::Mutex;

use super::{classify, request::Request};
use crate::{
    Run,
    api::{ApiError, Resource},
    simulation::{Effect, World},
};

const DELETED: &[&str] = &["metadata", "deletionTimestamp"];

impl Run {
    /// Notes the effect of `request`, and returns the object as it would then be.
    pub(super) async fn simulate(
        &self,
        world: &Mutex<World>,
        write: &Write,
        request: &Request<'_>,
        resource: &Resource,
    ) -> Result<Option<Arc<Object>>, WriteError> {
        let (id, live) = (write.action.target(), request.live.map(|live| Arc::new(live.clone())));
        // An owner's writes to itself are our own books, and the server could not follow them: it has no earlier one.
        let is_own = self.owner() == Some(&id) || write.action.part() == Part::Status;
        let (before, after, basis) = match (&write.action, &live) {
            (Action::Delete { .. }, _) => {
                self.ask(world, write, resource, self.read_live(&id).await.map_err(failed)?).await?;
                let mut deleted = request.live.cloned().unwrap_or_default();
                deleted.set(DELETED, self.now());
                (live.clone(), Arc::new(deleted), Basis::Known)
            }
            (Action::Update { .. } | Action::Patch { .. }, Some(stored)) if self.owner.is_some() => {
                (live.clone(), self.estimated(request, resource, stored).await, Basis::Known)
            }
            (_, Some(stored)) if is_own => {
                (live.clone(), self.estimated(request, resource, stored).await, Basis::Known)
            }
            _ => self.answered(world, write, request, resource).await?,
        };
        let effect = Effect { write: write.clone(), before, after, basis };
        let next = Arc::new(effect.on(request.live));
        if Some(&next) != live.as_ref() {
            let mut record = self.record.lock();
            record.draft.redactor.hide_secret(&next);
            record.effects.push(effect);
        }
        Ok(Some(next))
    }

    async fn estimated(&self, request: &Request<'_>, resource: &Resource, live: &Arc<Object>) -> Arc<Object> {
        match self.estimate(request, resource, live).await {
            (Verdict::Unchanged, _) => live.clone(),
            (_, estimate) => Arc::new(estimate),
        }
    }

    /// The server knows only the real object. Since an apply says all that its manager wants, what a second one adds
    /// is the difference between the two answers.
    async fn answered(
        &self,
        world: &Mutex<World>,
        write: &Write,
        request: &Request<'_>,
        resource: &Resource,
    ) -> Result<(Option<Arc<Object>>, Arc<Object>, Basis), WriteError> {
        let id = write.action.target();
        let (real, last) = (self.read_once(&id).await.map_err(failed)?, world.lock().answers.get(&id).cloned());
        let asked = if let Action::Apply { desired, .. } = &write.action { desired.clone() } else { Arc::default() };
        let before =
            last.as_ref().map(|[_, answer]| answer.clone()).or(real.clone()).filter(|_| request.live.is_some());
        if let (Some([same, _]), Some(before)) = (&last, &before)
            && *same == asked
        {
            return Ok((Some(before.clone()), before.clone(), Basis::Known));
        }
        let real_request = Request::new(write, resource, real.as_deref(), false)?;
        let estimate = match &real {
            Some(real) => self.estimated(&real_request, resource, real).await,
            None => Arc::new(real_request.body().clone()),
        };
        let is_same = real.as_ref().is_some_and(|real| Arc::ptr_eq(real, &estimate));
        let answer = if is_same { real.clone() } else { self.ask(world, write, resource, real.clone()).await? };
        let basis = if answer.is_some() { Basis::Known } else { Basis::Estimated };
        let mut after = answer.unwrap_or(estimate);
        if real.is_none() {
            // Each dry run makes these up anew.
            for (field, made_up) in [("uid", format!("{:032x}", fastrand::u128(..))), ("creationTimestamp", self.now())]
            {
                let kept = before.as_ref().and_then(|it| it.text(&["metadata", field])).map_or(made_up, str::to_owned);
                Arc::make_mut(&mut after).set(&["metadata", field], kept);
            }
        }
        world.lock().answers.insert(id, [asked, after.clone()]);
        Ok((before, after, basis))
    }

    /// The answer to a dry run of `write` on the `real` object, unless that cannot be had for a reason that says nothing
    /// of the write. It is made with our own rights, whoever the engine would impersonate.
    async fn ask(
        &self,
        world: &Mutex<World>,
        write: &Write,
        resource: &Resource,
        real: Option<Arc<Object>>,
    ) -> Result<Option<Arc<Object>>, WriteError> {
        let (id, write) = (write.action.target(), write.clone().by(None));
        if real.is_none() && matches!(write.action, Action::Delete { .. }) {
            return Ok(None);
        }
        let request = Request::new(&write, resource, real.as_deref(), false)?;
        match self.send(&request, resource, true).await {
            Ok((_, answer)) => Ok(Some(answer)),
            Err(error) if error.is_denied() || awaits_namespace(&error, &id, world) => Ok(None),
            // No new plan would come of a conflict here.
            Err(error) => Err(match classify(&error, &request, resource, &id) {
                WriteError::Conflict(message) => WriteError::Failed(message),
                other => other,
            }),
        }
    }
}

fn awaits_namespace(error: &ApiError, id: &Id, world: &Mutex<World>) -> bool {
    let namespace = Kind::new("v1", "Namespace").named(id.namespace.as_deref().unwrap_or_default());
    error.code == Some(404) && world.lock().get(&namespace).flatten().is_some()
}

fn failed(error: impl ToString) -> WriteError {
    WriteError::Failed(error.to_string())
}
