//! What becomes of the children that are to go: which are deleted now, which are let go, and which wait.

use std::collections::BTreeMap;

use flatplane_object::{Condition, Labels, Object, condition::Status, object};
use flatplane_plan::{Action, Event, Hold, Propagation, Write};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Definition,
    ledger::{Entry, Ledger},
    names::{self, CLAIM_LABELS, COMPOSITE_LABEL},
    observe::Referent,
    order::OWNERS,
    planner::COMPOSE_REASON,
};

/// The condition of a composite with children that wait to be created or deleted.
pub const WAITING: &str = "flatplane.dev/Waiting";
/// On a child or a Composition.
pub(crate) const POLICY_ANNOTATION: &str = "flatplane.dev/deletion-policy";
/// On a Composition.
const SHARE_ANNOTATION: &str = "flatplane.dev/max-deletion-share";
/// On a composite.
const APPROVAL_ANNOTATION: &str = "flatplane.dev/approve-deletion";
/// How many children a message names.
const NAMED: usize = 10;

/// What becomes of a child that is no longer wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Policy {
    Delete,
    Orphan,
    Approve,
}

/// What a Composition says of all its children.
#[derive(Debug, Default)]
pub(crate) struct Rules {
    pub(crate) policy: Option<Policy>,
    /// In percent.
    pub(crate) share: Option<u8>,
    /// The owner reference that keeps a guarded child from the garbage collector.
    pub(crate) anchor: Option<Value>,
}

/// The children that are to go, sorted.
#[derive(Debug, Default)]
pub(crate) struct Departure<'a> {
    pub(crate) orphaned: Vec<&'a Referent>,
    pub(crate) deleted: Vec<&'a Referent>,
    pub(crate) waiting: Waiting,
    /// Whether so many would go that nothing at all is to be written.
    pub(crate) is_excessive: bool,
}

/// What is not done yet.
#[derive(Clone, Debug, Default)]
pub(crate) struct Waiting {
    /// Those whose turn has not come.
    pub(crate) turns: Vec<Hold>,
    /// What a person is to approve, and how.
    pub(crate) approval: Option<String>,
}

impl Policy {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        serde_json::from_value(text.into())
            .map_err(|_| format!("the annotation {POLICY_ANNOTATION} is {text:?}; write Delete, Orphan or Approve"))
    }

    /// The child's own outranks the Composition's, and both outrank what was stored. A slip of the pen deletes nothing.
    pub(crate) fn of(referent: &Referent, ledger: &Ledger, rules: &Rules) -> Self {
        let own = referent.object.annotation(POLICY_ANNOTATION).map(|text| Self::parse(text).unwrap_or(Self::Approve));
        own.or(rules.policy).or(ledger.entry(referent.key().unwrap_or_default()).deletion).unwrap_or(Self::Delete)
    }
}

impl Rules {
    pub(crate) fn new(annotations: &Labels, definition: &Definition) -> Result<Self, String> {
        let share = |text: &String| {
            let percent = text.strip_suffix('%').and_then(|number| number.parse().ok()).filter(|it| *it <= 100);
            percent.ok_or_else(|| format!("the annotation {SHARE_ANNOTATION} is {text:?}; write 0% to 100%"))
        };
        let policy = annotations.get(POLICY_ANNOTATION).map(|text| Policy::parse(text)).transpose();
        let (policy, share) = (policy?, annotations.get(SHARE_ANNOTATION).map(share).transpose()?);
        Ok(Self { policy, share, anchor: definition.anchor.clone() })
    }
}

impl<'a> Departure<'a> {
    /// Sorts the `leaving` among `all` the children, and notes in `ledger` what is approved and what is let go. With a
    /// `share`, no more than that many percent of them go unasked.
    pub(crate) fn new(
        composite: &Object,
        leaving: Vec<&'a Referent>,
        all: &[Referent],
        (ledger, rules): (&mut Ledger, &Rules),
        share: Option<u8>,
    ) -> Self {
        let policy = |referent: &Referent| Policy::of(referent, ledger, rules);
        let (orphaned, doomed): (Vec<_>, Vec<_>) = leaving.into_iter().partition(|it| policy(it) == Policy::Orphan);
        let own = || all.iter().filter(|referent| referent.object.is_controlled_by(composite));
        let is_open = |it: &&Referent| !it.object.is_deleting() && !ledger.entry(it.key().unwrap_or_default()).approved;
        let open: Vec<&Referent> = doomed.iter().copied().filter(is_open).collect();
        let total = own().count();
        let excess = share.filter(|share| open.len() * 100 > usize::from(*share) * total);
        let asked: Vec<&Referent> =
            open.iter().copied().filter(|it| excess.is_some() || policy(it) == Policy::Approve).collect();

        let mut departure = Self::default();
        let (given, token) = (composite.annotation(APPROVAL_ANNOTATION), token(&asked, ledger));
        if asked.is_empty() {
            ledger.lapsed_approval = given.map(|given| format!("{given:.16}"));
        } else if given != Some(&token) {
            let why = excess.map(|share| format!(", which is {} of {total} and over {share}%,", asked.len()));
            departure.waiting.approval = Some(format!(
                "Deleting {}{} needs approval: annotate this composite resource with {APPROVAL_ANNOTATION}={token}",
                some_of(asked.iter().map(|it| format!("{} ({})", it.key().unwrap_or_default(), it.id))),
                why.unwrap_or_default(),
            ));
            let others = doomed.into_iter().filter(|it| asked.iter().all(|other| other.id != it.id));
            departure.waiting.defer([&others.collect::<Vec<_>>(), &orphaned], "that is approved");
            departure.is_excessive = excess.is_some();
            return departure;
        }
        for key in asked.iter().filter_map(|referent| referent.key()) {
            ledger.keys.entry(key.to_owned()).or_default().approved = true;
        }

        let mut dependents: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for key in own().filter(|it| orphaned.iter().all(|other| other.id != it.id)).filter_map(Referent::key) {
            ledger.dependencies(key).into_iter().for_each(|needed| dependents.entry(needed).or_default().push(key));
        }
        for referent in doomed {
            let key = referent.key().unwrap_or_default();
            match dependents.get(key) {
                None => departure.deleted.push(referent),
                Some(first) => {
                    let reason = format!("it is deleted after {}", some_of(first.iter().map(|key| (*key).to_owned())));
                    departure.waiting.turns.push(Hold { subject: key.to_owned(), reason });
                }
            }
        }
        for key in orphaned.iter().filter_map(|referent| referent.key()) {
            let entry = ledger.keys.entry(key.to_owned()).or_default();
            *entry = Entry { deletion: Some(Policy::Orphan), orphaned: true, ..entry.clone() };
        }
        Self { orphaned, ..departure }
    }
}

impl Waiting {
    /// Takes down the children that will be deleted, and those that will be orphaned, once `awaited` is so.
    pub(crate) fn defer(&mut self, [deleted, orphaned]: [&[&Referent]; 2], awaited: &str) {
        for (referents, verb) in [(deleted, "deleted"), (orphaned, "orphaned")] {
            self.turns.extend(referents.iter().filter(|it| !it.object.is_deleting()).map(|referent| Hold {
                subject: referent.key().unwrap_or_default().to_owned(),
                reason: format!("{} is {verb} once {awaited}", referent.id),
            }));
        }
    }

    pub(crate) fn holds(&self) -> impl Iterator<Item = Hold> {
        let approval =
            self.approval.iter().map(|reason| Hold { subject: "deletion".to_owned(), reason: reason.clone() });
        approval.chain(self.turns.iter().cloned())
    }

    pub(crate) fn condition(&self) -> Option<Condition> {
        let turns = self.turns.iter().take(NAMED).map(|hold| format!("{}: {}", hold.subject, hold.reason));
        let rest = self.turns.len().checked_sub(NAMED).filter(|rest| *rest > 0).map(|rest| format!("And {rest} more"));
        let parts: Vec<String> = self.approval.iter().cloned().chain(turns).chain(rest).collect();
        let reason = if self.approval.is_some() { "Approval" } else { "Order" };
        (!parts.is_empty()).then(|| Condition::new(WAITING, Status::True, reason).with_message(parts.join(". ")))
    }
}

/// Whether a child has a guard, or had one when it was last applied.
pub(crate) fn is_guarded(referent: &Referent, ledger: &Ledger, rules: &Rules) -> bool {
    let is_anchor = |owner: &Value| rules.anchor.as_ref().is_some_and(|anchor| anchor["uid"] == owner["uid"]);
    Policy::of(referent, ledger, rules) != Policy::Delete || referent.object.items(OWNERS).iter().any(is_anchor)
}

/// An approval is of these very objects on this occasion, so one that is left in place approves nothing else.
fn token(asked: &[&Referent], ledger: &Ledger) -> String {
    let mut uids: Vec<&str> = asked.iter().map(|referent| referent.object.uid()).collect();
    uids.sort_unstable();
    uids.extend(ledger.lapsed_approval.as_deref());
    format!("x{:.9}", names::sha256(&uids.join(",")))
}

fn some_of(names: impl ExactSizeIterator<Item = String>) -> String {
    let rest = names.len().checked_sub(NAMED).filter(|rest| *rest > 0).map(|rest| format!("{rest} more"));
    names.take(NAMED).chain(rest).collect::<Vec<_>>().join(", ")
}

/// Deletes a child with all that it owns. In the foreground the garbage collector would take a nested composite's
/// children at once, so one that orders or guards them is left to see to them, and stays until it has.
pub(crate) fn delete(referent: &Referent) -> Write {
    let is_careful = Ledger::care_of(&referent.object).is_some();
    let propagation = if is_careful { Propagation::Background } else { Propagation::Foreground };
    Action::Delete { live: referent.object.clone(), propagation }
        .to(format!("delete composed resource {}", referent.id))
        .deleting(1)
}

/// Takes off a child all that ties it to `composite`, if anything does. Its fields lose their manager, so that its
/// next owner can remove them.
pub(crate) fn orphan(referent: &Referent, composite: &Object, anchor: Option<&Value>) -> Option<Write> {
    let (live, manager) = (&referent.object, names::child_manager(composite));
    let is_ours =
        |owner: &&Value| owner["uid"] == composite.uid() || anchor.is_some_and(|it| it["uid"] == owner["uid"]);
    let (ours, others): (Vec<_>, Vec<_>) = live.items(OWNERS).iter().partition(is_ours);
    let entries = live.items(&["metadata", "managedFields"]).iter().filter(|entry| entry["manager"] != *manager);
    // An empty list would leave them as they are.
    let entries = Some(entries.cloned().collect::<Vec<_>>()).filter(|it| !it.is_empty()).unwrap_or(vec![json!({})]);
    let labels: Value = CLAIM_LABELS.into_iter().chain([COMPOSITE_LABEL]).map(|label| (label, Value::Null)).collect();
    let owners = Some(others).filter(|others| !others.is_empty());
    let patch = object! {"metadata": {"ownerReferences": owners, "labels": labels, "managedFields": entries}};
    let told = Event::normal(COMPOSE_REASON, format!("Orphaned {}, which is kept and no longer composed", referent.id));
    (!ours.is_empty()).then(|| Action::patch(live, patch).to(format!("orphan {}", referent.id)).announcing(told))
}
