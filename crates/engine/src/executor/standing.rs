//! Whether a plan still stands: has what it was made from changed since?
//!
//! Preconditions guard the object that is written, but a child's write says nothing of its owner, and a pipeline can
//! take minutes. Meanwhile the user may have undone an edit, paused the owner, or deleted it to keep its children.

use std::collections::HashSet;

use flatplane_object::{Id, Object};
use flatplane_plan::{Action, Outcome, Plan, Write, WriteError};

use crate::{Run, circuit::Edit, queue::Cause, run::Record};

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

    /// Something that the run asked for and does not write, and that is known to have come, changed or gone since.
    ///
    /// The owner's wakes tell that. For kinds that it does not follow there is only the Store, which may hold an object
    /// for another owner, but forgets what has gone or has left a selection.
    fn changed_input(&self, plan: &Plan, owner: &Id) -> Option<String> {
        let planned: HashSet<Id> = plan.writes().map(|write| write.action.target()).collect();
        let mut news = self.queue().map(|queue| queue.during_run(owner)).unwrap_or_default();
        let read: Vec<Id> = self.record.lock().read.keys().cloned().collect();
        news.extend(read.into_iter().filter_map(|id| {
            let version = self.store().last_known(&id)?.version?;
            Some(Cause::Changed(id, version))
        }));
        let record = self.record.lock();
        let outdated = news.iter().filter_map(|cause| outdated(&record, cause));
        let object = outdated.filter(|id| *id != owner && !planned.contains(id) && !record.has_written(id)).min();
        object.map(Id::to_string).or_else(|| record.outside.changed().map(str::to_owned))
    }
}

/// The object that `cause` is about, if the run was told something else of it.
fn outdated<'a>(record: &Record, cause: &'a Cause) -> Option<&'a Id> {
    match cause {
        Cause::Changed(id, version) | Cause::Edited(Edit { id, version, .. }) => {
            let is_newer = match record.read.get(id) {
                Some(read) => *version > read.version,
                None => record.interests.iter().any(|interest| interest.may_cover(id)),
            };
            is_newer.then_some(id)
        }
        // The end of a deletion that was seen to be under way changes no plan, and in a teardown there are many.
        Cause::Gone(id) => record.read.get(id).is_some_and(|read| !read.is_deleting).then_some(id),
        Cause::Outside(_) | Cause::Due | Cause::Other => None,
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

#[cfg(test)]
mod tests {
    use flatplane_object::{Kind, Selector};

    use super::*;
    use crate::{run::Read, store::Interest};

    #[test]
    fn only_news_of_what_was_asked_for_outdates_a_run() {
        let (node, volume) = (Kind::new("v1", "Node"), Kind::new("v1", "PersistentVolume"));
        let [found, leaving, missing, unasked] = ["found", "leaving", "missing", "unasked"].map(|it| node.named(it));
        let record = Record {
            interests: [Interest::Object(missing.clone()), Interest::Selection(Selector::all(volume.clone()))].into(),
            read: [(&found, false), (&leaving, true)]
                .map(|(id, is_deleting)| (id.clone(), Read { version: 5, is_deleting }))
                .into(),
            ..Record::default()
        };
        for (cause, expected) in [
            (Cause::Changed(found.clone(), 4), false),
            (Cause::Changed(found.clone(), 5), false),
            (Cause::Changed(found.clone(), 6), true),
            (Cause::Gone(found), true),
            (Cause::Gone(leaving.clone()), false),
            (Cause::Changed(leaving, 6), true),
            (Cause::Gone(missing.clone()), false),
            (Cause::Changed(missing, 1), true),
            (Cause::Changed(volume.named("new"), 1), true),
            (Cause::Changed(unasked, 6), false),
            (Cause::Due, false),
        ] {
            assert_eq!(outdated(&record, &cause).is_some(), expected, "{cause:?}");
        }
    }
}
