//! Plans a claim: a namespaced stand-in for one legacy composite.
//!
//! ```text
//! binding ─→ fields (up, then down) ─→ secret ─→ (executed elsewhere) ─→ status
//! ```
//!
//! Invariant: a claim has one composite. Its finalizer and the composite's name are stored in one run, and only a later
//! run, which has read them back, makes the composite.

mod binding;
mod fields;
mod secret;
mod status;

use std::sync::Arc;

pub(crate) use binding::claim_of as of;
pub use binding::composite_of;
use flatplane_object::{Kind, Object};
use flatplane_plan::{Action, Event, Plan, Propagation, ReadError, Reader, Write, skip::Part};

use self::{binding::CLAIM_REF, fields::Rules};
use crate::{
    Problem,
    ledger::Ledger,
    managers,
    names::{CLAIM_FINALIZER, CLAIM_MANAGER},
    planner::PAUSED_REASON,
    status::paused,
};

const BIND: &str = "BindCompositeResource";
const DELETE: &str = "DeleteCompositeResource";
const CANNOT_SYNC: &str = "cannot bind and sync claim with composite resource";

/// A claim's plan, with what its status will be made from.
pub struct Planned {
    /// The writes to the claim's spec and metadata, to its composite and to its Secret.
    pub plan: Plan,
    claim: Arc<Object>,
    progress: Progress,
}

/// How far planning went.
enum Progress {
    Paused,
    /// Nothing is written.
    Failed(Problem),
    /// The plan only stores the binding. That write wakes the claim, and the next plan syncs.
    Binding,
    Syncing {
        /// The composite as it was read, if it exists.
        composite: Option<Arc<Object>>,
        /// Why connection details cannot be propagated.
        unpropagated: Option<Problem>,
    },
    Deleting {
        /// Whether the claim stays until its composite is gone.
        waits: bool,
    },
}

/// Plans `claim`, which `xrd` offers.
pub async fn plan(claim: Arc<Object>, xrd: &Object, reader: &dyn Reader) -> Planned {
    let decided = decide(&claim, xrd, reader).await;
    let (plan, progress) = decided.unwrap_or_else(|problem| (Plan::default(), Progress::Failed(problem)));
    Planned { plan, claim, progress }
}

async fn decide(claim: &Arc<Object>, xrd: &Object, reader: &dyn Reader) -> Result<(Plan, Progress), Problem> {
    if claim.is_paused() {
        let events = vec![Event::normal(PAUSED_REASON, paused().message)];
        return Ok((Plan { events, ..Plan::default() }, Progress::Paused));
    }
    let kind = Kind::new(claim.kind().api_version(), xrd.text(&["spec", "names", "kind"]).unwrap_or_default());
    let unread = |error: ReadError| Problem::new(BIND, "cannot get bound composite resource", error);
    if claim.is_deleting() {
        let composite = match composite_of(claim) {
            Some(name) => reader.get(&kind.named(name)).await,
            None => Ok(None),
        };
        return match composite {
            // An XRD that is deleted in the foreground loses both its CRDs at once, in either order.
            Err(ReadError::UnknownKind(_)) => Ok(delete(claim, None)),
            composite => Ok(delete(claim, composite.map_err(unread)?)),
        };
    }

    let id = match composite_of(claim) {
        Some(name) => kind.named(name),
        None => binding::choose(claim, &kind, reader).await.map_err(|why| Problem::new(BIND, CANNOT_SYNC, why))?,
    };
    let composite = reader.get(&id).await.map_err(unread)?;
    if let Some(rival) = composite.as_deref().and_then(|composite| binding::rival(composite, claim)) {
        let why = format!("bound to claim {:?}", rival.name);
        let what = format!("refusing to operate on composite resource {:?} that is not bound to this claim", id.name);
        return Err(Problem::new(BIND, what, why));
    }
    if composite.is_none() && xrd.is_deleting() {
        return Err(Problem::new(BIND, CANNOT_SYNC, format!("{} is being deleted", xrd.id())));
    }

    let rules = Rules::new(xrd, claim, composite.as_deref());
    let mut next = (**claim).clone();
    next.add_finalizer(CLAIM_FINALIZER);
    binding::bind(&mut next, &id);
    composite.iter().for_each(|composite| rules.up(composite, &mut next));
    let desired = rules.down(&next, &id);
    let mut plan = Plan::of(Action::update(claim, next, Part::Main).map(|update| update.to("update claim")));
    if composite_of(claim).is_none() || !claim.has_finalizer(CLAIM_FINALIZER) {
        return Ok((plan, Progress::Binding));
    }

    plan.stage(composite.as_ref().and_then(|composite| prepare(composite, &desired)));
    plan.stage([apply(desired, composite.as_ref())]);
    let mut unpropagated = None;
    if let Some(composite) = composite.as_deref().filter(|composite| is_ready(composite)) {
        match secret::propagate(composite, claim, reader).await {
            Ok(write) => plan.stage(write),
            Err(problem) => unpropagated = Some(problem),
        }
    }
    Ok((plan, Progress::Syncing { composite, unpropagated }))
}

/// What an existing composite needs before the apply. A free one is taken here, because a patch carries the
/// resourceVersion and an apply does not: of two claims that want it, one fails before it has changed anything.
fn prepare(composite: &Arc<Object>, desired: &Object) -> Option<Write> {
    let upgrade = managers::upgrade(composite, |manager| manager == CLAIM_MANAGER);
    if of(composite).is_some() {
        return Some(Action::patch(composite, upgrade?).to("upgrade composite resource's managed fields"));
    }
    let mut patch = upgrade.unwrap_or_default();
    patch.set_or_remove(CLAIM_REF, desired.get(CLAIM_REF).cloned());
    Some(Action::patch(composite, patch).to("bind composite resource").announcing(bound()))
}

fn apply(desired: Object, live: Option<&Arc<Object>>) -> Write {
    let (desired, manager) = (Arc::new(desired), CLAIM_MANAGER.into());
    let apply =
        Action::Apply { desired, manager, part: Part::Main, live: live.cloned() }.to("apply composite resource");
    if live.is_none() { apply.announcing(bound()) } else { apply }
}

fn bound() -> Event {
    Event::normal(BIND, "Successfully bound composite resource")
}

fn is_ready(composite: &Object) -> bool {
    composite.condition("Ready").is_some_and(|ready| ready.is_true())
}

/// Invariant: deletion needs proof. The claim still has its finalizer, and the composite is no other claim's.
fn delete(claim: &Arc<Object>, composite: Option<Arc<Object>>) -> (Plan, Progress) {
    let mut plan = Plan::default();
    if !claim.has_finalizer(CLAIM_FINALIZER) {
        return (plan, Progress::Deleting { waits: false });
    }
    let foreign = composite.as_deref().is_some_and(|composite| binding::rival(composite, claim).is_some());
    let composite = composite.filter(|_| !foreign);
    let waits = composite.is_some() && claim.text(&["spec", "compositeDeletePolicy"]) == Some("Foreground");
    // One that orders or guards its children stays until they are gone, and the garbage collector must leave them to it.
    let is_careful = composite.as_deref().and_then(Ledger::care_of).is_some();
    let propagation = if waits && !is_careful { Propagation::Foreground } else { Propagation::Unspecified };
    let doomed = composite.filter(|composite| !composite.is_deleting());
    plan.stage(doomed.map(|live| Action::Delete { live, propagation }.to("delete bound composite resource")));

    let mut released = (**claim).clone();
    released.remove_finalizer(CLAIM_FINALIZER);
    let news = if foreign {
        "Kept the composite resource, which is bound to another claim"
    } else {
        "Successfully deleted composite resource"
    };
    let release = Action::update(claim, released, Part::Main).filter(|_| !waits);
    plan.stage(release.map(|update| update.to("remove finalizer from claim").announcing(Event::normal(DELETE, news))));
    (plan, Progress::Deleting { waits })
}
