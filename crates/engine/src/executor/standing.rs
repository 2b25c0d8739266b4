//! Whether a plan still stands: has what it was made from changed since?
//!
//! Preconditions guard the object that is written, but a child's write says nothing of its owner, and a pipeline can
//! take minutes. Meanwhile the user may have undone an edit, paused the owner, or deleted it to keep its children.

use std::collections::HashSet;

use flatplane_object::{Id, Object};
use flatplane_plan::{Action, Outcome, Plan, Write, WriteError};

use crate::Run;

impl Run {
    /// Why the stage of `plan` at `index` must not be sent, if that is so.
    ///
    /// Only a delete is stopped by an edit. Were applies too, an owner that is edited all the time would get none.
    pub(super) async fn overtaken(&self, plan: &Plan, index: usize) -> Option<Outcome> {
        let planned_from = self.record.lock().owner.clone()?;
        let (id, stage) = (planned_from.id(), plan.stages.get(index)?);
        let write = stage.iter().find(|write| write.action.target() != id)?;
        let deletes_ahead = plan.stages.iter().skip(index).flatten().any(is_delete);
        let error = match self.fetch(&id, !stage.iter().any(is_delete)).await {
            Err(error) => WriteError::Failed(format!("cannot check that {id} is unchanged: {error}")),
            Ok(Some(now))
                if standing(&now) == standing(&planned_from) && !(deletes_ahead && is_edited(&now, &planned_from)) =>
            {
                let changed = deletes_ahead.then(|| self.changed_input(plan, &id))??;
                self.record.lock().conflicts.count(format!("{changed} keeps changing while the plan is made"))
            }
            Ok(_) => WriteError::Conflict(format!("{id} has changed")),
        };
        Some(Outcome { target: write.action.target(), purpose: write.purpose.clone(), result: Err(error) })
    }

    /// Invariant: stale knowledge never writes. With no watch open, nothing would tell that the plan is overtaken.
    pub(super) fn check_watched(&self) -> Result<(), WriteError> {
        let mut record = self.record.lock();
        record.must_repeat = record.has_read_unwatched;
        if record.must_repeat { Err(WriteError::Conflict("a watch is not open yet".to_owned())) } else { Ok(()) }
    }

    /// Whether the owner is known to have changed while a delete stood in line.
    pub(super) fn has_owner_changed(&self) -> bool {
        let Some(before) = self.record.lock().owner.clone() else { return false };
        let stored =
            self.store().last_known(&before.id()).filter(|it| it.version > before.resource_version().parse().ok());
        let now = stored.and_then(|entry| entry.decode::<Object>().ok());
        now.is_some_and(|now| standing(&now) != standing(&before) || is_edited(&now, &before))
    }

    /// Something that the run read and does not write, and that is known to have changed.
    fn changed_input(&self, plan: &Plan, owner: &Id) -> Option<String> {
        let written: HashSet<Id> = plan.writes().map(|write| write.action.target()).collect();
        let mut read = self.record.lock().read.clone();
        read.retain(|id, version| {
            id != owner
                && !written.contains(id)
                && self.store().last_known(id).is_some_and(|now| now.version > Some(*version))
        });
        let object = read.into_keys().min().map(|id| id.to_string());
        object.or_else(|| self.record.lock().outside.changed().map(str::to_owned))
    }
}

fn is_delete(write: &Write) -> bool {
    matches!(write.action, Action::Delete { .. })
}

fn standing(owner: &Object) -> (&str, bool, bool) {
    (owner.uid(), owner.is_deleting(), owner.is_paused())
}

fn is_edited(now: &Object, before: &Object) -> bool {
    ["generation", "labels", "annotations"]
        .into_iter()
        .any(|field| now.get(&["metadata", field]) != before.get(&["metadata", field]))
}
