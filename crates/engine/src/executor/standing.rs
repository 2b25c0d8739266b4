//! Whether a plan still stands: has its owner changed since the plan was made?
//!
//! Preconditions guard the object that is written, but a child's write says nothing of its owner, and a pipeline can
//! take minutes. Meanwhile the user may have undone an edit, paused the owner, or deleted it to keep its children.

use flatplane_object::Object;
use flatplane_plan::{Action, Outcome, Write, WriteError};

use crate::Run;

impl Run {
    /// Why `stage` must not be sent, if the owner has changed. `deletes_ahead` is whether it or a later one deletes.
    pub(super) async fn overtaken(&self, stage: &[Write], deletes_ahead: bool) -> Option<Outcome> {
        let planned_from = self.record.lock().owner.clone()?;
        let id = planned_from.id();
        let write = stage.iter().find(|write| write.action.target() != id)?;
        let deletes_now = stage.iter().any(|write| matches!(write.action, Action::Delete { .. }));
        let error = match self.fetch(&id, !deletes_now).await {
            // An edit does not stop applies, or an owner that is edited all the time would never get any.
            Ok(Some(now))
                if standing(&now) == standing(&planned_from)
                    && (!deletes_ahead || now.generation() == planned_from.generation()) =>
            {
                return None;
            }
            Ok(_) => WriteError::Conflict(format!("{id} has changed")),
            Err(error) => WriteError::Failed(format!("cannot check that {id} is unchanged: {error}")),
        };
        Some(Outcome { target: write.action.target(), purpose: write.purpose.clone(), result: Err(error) })
    }
}

fn standing(owner: &Object) -> (&str, bool, bool) {
    (owner.uid(), owner.is_deleting(), owner.is_paused())
}
