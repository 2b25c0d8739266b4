//! Orders the writes that take a composite's children from what exists to what is wanted.
//!
//! Invariant: nothing leaks or doubles. Old and new references are stored first, then children are applied, then the
//! unwanted ones are deleted, and a reference is dropped once its object is gone. Cut off anywhere, the next plan
//! finds every object.

use std::sync::Arc;

use flatplane_object::{Id, Object};
use flatplane_plan::{Action, Event, Hold, Plan, Write, skip::Part};
use serde_json::Value;

use crate::{
    children::Child,
    composite::{Composite, reference_list},
    guard::{self, Departure, Policy, Rules, Waiting},
    intercepted::{mark, unmark},
    ledger::{LEDGER, Ledger},
    managers,
    names::{self, CHILD_MANAGER_PREFIX, CLAIM_LABELS, COMPOSITE_LABEL, COMPOSITE_MANAGER, KEY_ANNOTATION},
    observe::{Observed, Referent, Role},
    planner::COMPOSE_REASON,
};

/// The reason of the warning about an unwanted child that is kept because nobody controls it.
pub const UNCONTROLLED_REASON: &str = "UncontrolledResource";

/// What becomes of an object that the composite refers to.
#[derive(Debug, PartialEq, Eq)]
enum Fate {
    /// A child's apply is aimed at it.
    Applied,
    /// It is not written, and stays referred to.
    Kept,
    /// The reference goes at once; the object is not ours.
    Forgotten,
    /// Its key has moved to an object of another kind, which may stand for the same thing outside the cluster. Once
    /// that is applied the reference goes, and the object stays until the composite is deleted, as in Crossplane. With
    /// no reference nothing would guard it then, so one that has a guard is orphaned.
    Replaced,
    /// It would be deleted or replaced but for an intercept. It stays referred to.
    Spared,
    /// It is to go, as far as its order and its guards allow.
    Leaving,
}

/// A plan, and what it leaves undone.
pub(crate) struct Writes {
    pub(crate) plan: Plan,
    /// Because of an intercept.
    pub(crate) spared: Vec<Hold>,
    pub(crate) waiting: Waiting,
}

/// `also` is written along with the children.
pub(crate) fn plan(
    composite: &Composite,
    observed: &Observed,
    children: &[Child],
    (mut ledger, rules): (Ledger, &Rules),
    also: Option<Write>,
) -> Result<Writes, String> {
    let mut plan = Plan::default();
    let mut fates = Vec::new();
    for referent in &observed.referents {
        let is_let_go = Policy::of(referent, &ledger, rules) == Policy::Orphan;
        let fate = match fate(referent, &composite.object, children, is_let_go, &mut plan.events)? {
            // A reference that is dropped cannot be had back when the usual function wants the old kind again.
            Fate::Replaced if observed.caution.is_diverted() => Fate::Kept,
            Fate::Leaving | Fate::Replaced if observed.caution.spares(&referent.object) => Fate::Spared,
            fate => fate,
        };
        // Should its key come back, the name that is made up for it must not pass for free.
        let is_named_for = |key: &&str| names::is_child_name(referent.object.name(), composite.object.uid(), key);
        if let Some(key) =
            referent.object.annotation(KEY_ANNOTATION).filter(|_| fate == Fate::Forgotten).filter(is_named_for)
        {
            ledger.keys.entry(key.to_owned()).or_default().orphaned = true;
        }
        fates.push((referent, fate));
    }
    let with_fate = |wanted: Fate| fates.iter().filter(move |(_, fate)| *fate == wanted).map(|(referent, _)| *referent);
    let applied = || children.iter().filter(|child| child.hold.is_none());
    let (all, leaving) = (&observed.referents, with_fate(Fate::Leaving).collect::<Vec<_>>());
    // The stored limit holds until all that it has met is gone.
    let share = rules.share.or(observed.ledger.max_deletion_share.filter(|_| !leaving.is_empty()));
    ledger.max_deletion_share = share;
    let Departure { orphaned, deleted, mut waiting, is_excessive } =
        Departure::new(&composite.object, leaving, all, (&mut ledger, rules), share);
    let spared = with_fate(Fate::Spared).map(|referent| observed.caution.hold(&referent.object)).collect();
    if is_excessive {
        return Ok(Writes { plan: Plan { holds: waiting.holds().collect(), ..plan }, spared, waiting });
    }

    let references = |is_first: bool| {
        let replaced = with_fate(Fate::Replaced).filter(|_| is_first);
        let others = [Fate::Kept, Fate::Spared, Fate::Leaving].into_iter().flat_map(with_fate).chain(replaced);
        let others =
            others.map(|referent| &referent.id).filter(|id| is_first || orphaned.iter().all(|it| it.id != **id));
        reference_list(&composite.object, applied().map(|child| &child.id).chain(others))
    };
    let (during, after) = (references(true), references(false));
    let stored = composite.object.get(&composite.definition.path(&["resourceRefs"]));
    plan.stage(
        (stored != Some(&during) || ledger != observed.ledger).then(|| store(composite, during.clone(), &ledger)),
    );
    if !observed.caution.is_diverted() {
        let is_wanted = |role: &Role| matches!(role, Role::Child(key) if children.iter().any(|it| it.key == *key));
        let spared = with_fate(Fate::Spared).filter_map(|referent| mark(&referent.object, is_wanted(&referent.role)));
        plan.stage(spared.chain(applied().filter_map(|child| unmark(child.live.as_ref()?))));
    }
    plan.stage(applied().filter_map(|child| upgrade_managers(child, observed)));
    let manager: Arc<str> = names::child_manager(&composite.object).into();
    plan.stage(applied().map(|child| apply(child, &manager)).chain(also));

    // Invariant: deletion needs proof. The pipeline ran to its end, no child is held back, each was seen under its
    // key, and these stages start only if every apply succeeded.
    plan.holds =
        children.iter().filter(|child| !(child.withheld && child.live.is_some())).filter_map(Child::held).collect();
    if plan.holds.is_empty() && all.iter().all(|referent| referent.role != Role::Anonymous) {
        let (guarded, left): (Vec<_>, Vec<_>) =
            with_fate(Fate::Replaced).partition(|referent| guard::is_guarded(referent, &ledger, rules));
        let let_go = orphaned.iter().chain(&guarded);
        plan.stage(let_go.filter_map(|it| guard::orphan(it, &composite.object, rules.anchor.as_ref())));
        plan.stage(deleted.iter().copied().filter_map(strip_labels));
        plan.stage(deleted.iter().copied().map(delete));
        plan.stage((after != during).then(|| Write {
            events: left.iter().map(|referent| replaced(&referent.id)).collect(),
            ..store(composite, after, &ledger)
        }));
    } else if let Some(first) = plan.holds.first() {
        waiting.defer([&deleted, &orphaned], &format!("{} is applied", first.subject));
    }
    plan.holds.extend(waiting.holds());
    Ok(Writes { plan, spared, waiting })
}

fn fate(
    referent: &Referent,
    composite: &Object,
    children: &[Child],
    is_let_go: bool,
    events: &mut Vec<Event>,
) -> Result<Fate, String> {
    let Referent { id, object, role } = referent;
    // One object can be served under two groups, so UIDs count as well as names.
    let aims_at_it =
        |child: &&Child| child.id.same_object(id) || child.live.as_ref().is_some_and(|live| live.uid() == object.uid());
    Ok(match role {
        // Without the reference a generated name would pass for free again.
        Role::Foreign if children.iter().any(|child| aims_at_it(&child)) => Fate::Kept,
        Role::Foreign => Fate::Forgotten,
        _ if children.iter().filter(aims_at_it).any(|child| child.hold.is_none()) => Fate::Applied,
        Role::Anonymous => {
            return Err(format!("encountered composed resource {id} without required {KEY_ANNOTATION:?} annotation"));
        }
        Role::Retired => Fate::Kept,
        Role::Child(_) if children.iter().any(|child| aims_at_it(&child)) => Fate::Kept,
        Role::Child(key) if children.iter().any(|child| child.key == *key) => Fate::Replaced,
        Role::Child(_) if object.is_controlled_by(composite) || is_let_go => Fate::Leaving,
        // After a restore the pipeline may come to want it again, and must then find it under its old name.
        Role::Child(key) => {
            let key = key.as_str();
            let message = format!(
                "composed resource {key:?} ({id}) is not desired, but is kept because this composite resource does not control it"
            );
            events.push(Event::warning(UNCONTROLLED_REASON, message));
            Fate::Kept
        }
    })
}

/// Stores the references and the ledger, which one manager owns and so must apply together.
pub(crate) fn store(composite: &Composite, references: Value, ledger: &Ledger) -> Write {
    let mut desired = Object::new(&composite.object.id());
    ledger.text().into_iter().for_each(|text| desired.set(LEDGER, text));
    desired.set(&composite.definition.path(&["resourceRefs"]), references);
    let live = Some(composite.object.clone());
    Action::Apply { desired: Arc::new(desired), manager: COMPOSITE_MANAGER.into(), part: Part::Main, live }
        .to("update composed resource references")
}

fn upgrade_managers(child: &Child, observed: &Observed) -> Option<Write> {
    let live = child.live.as_ref()?;
    observed.state.resources.get(&child.key).filter(|seen| seen.object.uid() == live.uid())?;
    let patch = managers::upgrade(live, |manager| manager.starts_with(CHILD_MANAGER_PREFIX))?;
    Some(
        Action::patch(live, patch)
            .to(format!("upgrade the managed fields of composed resource {:?}", child.key.as_str())),
    )
}

pub(crate) fn apply_purpose(child: &Child) -> String {
    format!("apply composed resource {:?}", child.key.as_str())
}

fn apply(child: &Child, manager: &Arc<str>) -> Write {
    Action::Apply {
        desired: child.desired.clone(),
        manager: manager.clone(),
        part: Part::Main,
        live: child.live.clone(),
    }
    .to(apply_purpose(child))
}

/// Tells an object that its composite stopped wanting from one that goes with its composite.
fn strip_labels(referent: &Referent) -> Option<Write> {
    let mut stripped = (*referent.object).clone();
    for label in CLAIM_LABELS.into_iter().chain([COMPOSITE_LABEL]) {
        stripped.remove(&["metadata", "labels", label]);
    }
    Some(
        Action::update(&referent.object, stripped, Part::Main)?
            .to(format!("remove the composite's labels from {}", referent.id))
            .deleting(0),
    )
}

fn delete(referent: &Referent) -> Write {
    let event = Event::normal(COMPOSE_REASON, format!("Deleted {}, which is no longer desired", referent.id));
    guard::delete(referent).announcing(event)
}

fn replaced(id: &Id) -> Event {
    let message = format!(
        "{id} is no longer composed, because its key now names another object; it stays until this composite resource is deleted"
    );
    Event::warning(COMPOSE_REASON, message)
}

#[cfg(test)]
mod tests;
