//! Takes down the order and the guards of the desired children, and holds back those whose turn has not come.

use std::{collections::BTreeSet, sync::Arc};

use flatplane_plan::Event;
use serde_json::Value;

use crate::{
    children::Child,
    guard::{self, POLICY_ANNOTATION, Policy, Rules},
    ledger::{Care, Entry, LEDGER, Ledger},
    observe::{Observed, Referent, Role},
    planner::COMPOSE_REASON,
};

/// On a child, the keys of those that must be ready before it is created, and must stay until it is gone.
const DEPENDS_ON_ANNOTATION: &str = "flatplane.dev/depends-on";
pub(crate) const OWNERS: &[&str] = &["metadata", "ownerReferences"];

/// The ledger that goes with these children, or why their annotations cannot be followed.
pub(crate) fn arrange(
    children: &mut [Child],
    observed: &Observed,
    rules: &Rules,
    events: &mut Vec<Event>,
) -> Result<Ledger, String> {
    let present: BTreeSet<&str> = observed.referents.iter().filter_map(|referent| referent.key()).collect();
    let mut ledger = Ledger { max_deletion_share: rules.share, ..observed.ledger.clone() };
    for (_, entry) in ledger.keys.iter_mut().filter(|(key, _)| !present.contains(key.as_str())) {
        *entry = Entry { orphaned: entry.orphaned, ..Entry::default() };
    }
    for child in &*children {
        let key = child.key.as_str();
        let is_known = |other: &str| present.contains(other) || children.iter().any(|it| it.key.as_str() == other);
        let named = child.desired.annotation(DEPENDS_ON_ANNOTATION).unwrap_or_default().split(',').map(str::trim);
        let (known, unknown): (Vec<&str>, Vec<&str>) = named.filter(|it| !it.is_empty()).partition(|it| is_known(it));
        events.extend(unknown.iter().map(|other| {
            let message = format!("composed resource {key:?} depends on {other:?}, which is neither desired nor there");
            Event::warning(COMPOSE_REASON, message)
        }));
        let own = child.desired.annotation(POLICY_ANNOTATION).map(Policy::parse).transpose();
        let deletion = own.map_err(|why| format!("composed resource {key:?}: {why}"))?.or(rules.policy);
        // While a key moves to another kind, its entry also speaks for the object that it had.
        let stored = observed.ledger.entry(key);
        let is_live = |it: &Referent| child.live.as_ref().is_some_and(|live| live.uid() == it.object.uid());
        let mut earlier = observed.referents.iter().filter(|it| it.role == Role::Child(key.into()) && !is_live(it));
        let replaces_guarded = earlier.any(|referent| guard::is_guarded(referent, &observed.ledger, rules));
        let entry = Entry {
            depends_on: known.into_iter().map(str::to_owned).collect(),
            deletion: stored.deletion.filter(|it| replaces_guarded && *it != Policy::Delete).or(deletion),
            nested: child.live.as_deref().and_then(Ledger::care_of),
            approved: false,
            orphaned: stored.orphaned || replaces_guarded,
        };
        ledger.keys.insert(key.to_owned(), entry);
    }
    ledger.keys.retain(|_, entry| *entry != Entry::default());
    if let Some(cycle) = ledger.cycle() {
        return Err(format!("composed resources depend on each other in a cycle: {}", cycle.join(" → ")));
    }

    let unready = children.iter().filter(|child| !child.ready || child.live.is_none());
    let unready: BTreeSet<String> = unready.map(|child| child.key.to_string()).collect();
    for child in children {
        let entry = ledger.entry(child.key.as_str());
        let awaited: Vec<&str> = entry.depends_on.intersection(&unready).map(String::as_str).collect();
        // Only creation waits. A child that is there is kept up to date whatever becomes of the others.
        if child.live.is_none() && child.hold.is_none() && !awaited.is_empty() {
            (child.hold, child.waits) = (Some(format!("it is created after {} is ready", awaited.join(" and "))), true);
        }
        stamp(child, rules.anchor.as_ref().filter(|_| entry.care() == Some(Care::Guarded)));
    }
    Ok(ledger)
}

/// The garbage collector deletes an object only when all its owners are gone or going. So with the `anchor` as a second
/// owner, a guarded child also outlasts a deletion in the foreground, which asks nobody.
fn stamp(child: &mut Child, anchor: Option<&Value>) {
    if let Some(anchor) =
        anchor.filter(|anchor| child.desired.items(OWNERS).iter().all(|it| it["uid"] != anchor["uid"]))
    {
        let owners = [child.desired.items(OWNERS), std::slice::from_ref(anchor)].concat();
        Arc::make_mut(&mut child.desired).set(OWNERS, owners);
    }
    // A nested composite keeps its own.
    if child.desired.get(LEDGER).is_some() {
        Arc::make_mut(&mut child.desired).remove(LEDGER);
    }
}
