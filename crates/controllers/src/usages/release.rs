//! Plans a usage that is deleted: the label goes, a refused delete is replayed, and then the finalizer goes.
//!
//! The finalizer is the record that a replay is owed, so a restart loses none.

use std::sync::Arc;

use flatplane_object::{Object, object};
use flatplane_plan::{Action, Event, Plan, ReadError, Reader, skip::Part};

use super::{FINALIZER, IN_USE_LABEL, attempt, link::Link};

pub(super) const REPLAY_REASON: &str = "ReplayDeletion";

/// Whether another usage still protects `used`. One that is deleted and waits for nothing does not, or two that go
/// together would each leave the work to the other.
pub(super) async fn is_held(link: &Link, used: &Object, reader: &impl Reader) -> Result<bool, ReadError> {
    for other in Link::all_to(used, reader).await? {
        let is_other = other.object.uid() != link.object.uid();
        if is_other && (!other.object.is_deleting() || other.awaited_user(reader).await?.is_some()) {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(super) fn wait_for(user: &Object) -> Plan {
    let (kind, name) = (user.kind(), user.name());
    let message =
        format!("Waiting for the using resource (which is a {:?} named {name:?}) to be deleted.", kind.name());
    Plan { events: vec![Event::normal("WaitingUsingDeleted", message)], ..Plan::default() }
}

pub(super) fn unlabel(used: &Arc<Object>) -> Plan {
    let patch = Action::patch(used, object! {"metadata": {"labels": {IN_USE_LABEL: null}}});
    Plan::of(used.label(IN_USE_LABEL).map(|_| patch.to("remove in use label from the used resource")))
}

/// The delete that is owed to `used`, if any.
pub(super) fn replay(link: &Link, used: &Arc<Object>) -> Option<Plan> {
    let propagation =
        attempt::noted(used).filter(|_| link.spec.replay_deletion == Some(true) && !used.is_deleting())?;
    let done = format!("Replayed the deletion of {} with policy {}", used.id(), propagation.name());
    let delete = Action::Delete { live: used.clone(), propagation }.to(format!("replay the deletion of {}", used.id()));
    Some(Plan::of([delete.announcing(Event::normal(REPLAY_REASON, done))]))
}

pub(super) fn let_go(link: &Link) -> Plan {
    let mut released = (*link.object).clone();
    released.remove_finalizer(FINALIZER);
    Plan::of(Action::update(&link.object, released, Part::Main).map(|update| update.to("remove finalizer")))
}
