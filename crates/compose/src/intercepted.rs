//! What keeps a function under a debugger, and the end of its intercept, from doing harm.
//!
//! Invariant: an intercept deletes nothing that it was not allowed to, neither while it lasts nor by ending. The
//! composite says that it is intercepted before the first call, and goes on saying that it was until the usual pipeline
//! has come to rest. Meanwhile a child that would be deleted is marked instead, and a marked child is kept.
//! A child that is itself a composite inherits all this.

use std::sync::Arc;

use flatplane_object::{Condition, Object, condition::Status as Truth, object};
use flatplane_plan::{Action, Hold, Write, skip::Part};
use serde_json::{Value, json};

use crate::{WAITING, ledger::LEDGER, names::FINALIZER};

/// The condition of a composite that is intercepted, or was a moment ago.
pub const INTERCEPTED: &str = "flatplane.dev/Intercepted";
/// The condition of a composite with children that are held because of an intercept.
pub const HELD: &str = "flatplane.dev/Held";
/// Marks a child that is kept although no function wants it. Removing it releases the child.
pub const HELD_ANNOTATION: &str = "flatplane.dev/held-by-intercept";
pub(crate) const MARK: &[&str] = &["metadata", "annotations", HELD_ANNOTATION];
/// Beside the mark, says that the child's key belongs to another object. It outlasts the release, or functions would
/// then be shown this one in the other's place.
const DISPLACED_ANNOTATION: &str = "flatplane.dev/displaced";
const DISPLACED: &[&str] = &["metadata", "annotations", DISPLACED_ANNOTATION];
/// Tells a composite that an intercept of its owner has shaped it. It is part of the apply, so it comes with the
/// intercept's changes and goes only when they are undone.
const INHERITED_ANNOTATION: &str = "flatplane.dev/applied-by-intercept";
const INHERITED: &[&str] = &["metadata", "annotations", INHERITED_ANNOTATION];
const ALLOW_DELETE: &str = "allow-delete";

const DIVERTED: &str = "Intercepted";
const ENDED: &str = "Ended";
const UNANSWERED: &str = "No child is deleted until the usual functions have answered and come to rest.";
const RESTING: &str = "No child is deleted until the usual functions have come to rest.";
/// How many held children the condition names.
const NAMED: usize = 10;

/// The intercepts of one composite's pipeline, taken together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interception {
    /// Who intercepts what.
    pub description: String,
    /// Whether a call is answered by an intercept. If not, they only record, which changes nothing.
    pub diverts: bool,
    /// Whether all that divert may delete.
    pub allow_delete: bool,
    /// The time at which the composite is said to be intercepted.
    pub now: String,
}

/// How far a run's silence about a child can be trusted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Caution {
    /// Fully, unless the child is marked.
    #[default]
    Usual,
    /// An intercept answers.
    Diverted { allow_delete: bool },
    /// The usual functions answer, but may still be looking at what an intercept left.
    Aftermath,
}

impl Caution {
    pub(crate) fn of(composite: &Object, interception: Option<&Interception>) -> Self {
        let reason = composite.condition(INTERCEPTED).map(|condition| condition.reason);
        match interception {
            Some(&Interception { diverts: true, allow_delete, .. }) => Self::Diverted { allow_delete },
            _ if matches!(reason.as_deref(), Some(DIVERTED | ENDED)) => Self::Aftermath,
            _ => Self::Usual,
        }
    }

    pub(crate) fn is_diverted(self) -> bool {
        matches!(self, Self::Diverted { .. })
    }

    /// Gives a `desired` child our annotations, and takes away any that a function has put there.
    ///
    /// One that an intercept makes is born marked, and stays so until a usual function wants it. It may be a composite,
    /// which only its finalizer will show.
    pub(crate) fn stamp(self, desired: &mut Object, live: Option<&Object>) {
        let marked = self.is_diverted() && live.is_none_or(is_marked);
        let inherits = marked || (self.is_diverted() && live.is_some_and(|live| live.has_finalizer(FINALIZER)));
        let terms = if self == (Self::Diverted { allow_delete: true }) { ALLOW_DELETE } else { "true" };
        desired.set_or_remove(MARK, marked.then_some("true"));
        desired.set_or_remove(INHERITED, inherits.then_some(terms));
    }

    /// Whether `child` stays although the pipeline left it out.
    pub(crate) fn spares(self, child: &Object) -> bool {
        match self {
            Self::Usual => is_marked(child),
            Self::Diverted { allow_delete } => !allow_delete,
            Self::Aftermath => true,
        }
    }

    /// Why it stays, for a person.
    pub(crate) fn hold(self, child: &Object) -> Hold {
        let reason = if self.is_diverted() {
            "it was left out, and is kept without --allow-delete".to_owned()
        } else {
            format!("it is not desired since an intercept; remove its annotation {HELD_ANNOTATION} to release it")
        };
        Hold { subject: child.id().to_string(), reason }
    }
}

impl Interception {
    /// What `composite` inherits from an intercept of the composite that composes it.
    pub fn inherited(composite: &Object, now: String) -> Option<Self> {
        let (terms, owner) = (composite.annotation(INHERITED_ANNOTATION)?, composite.controller()?);
        let description = format!("{} {:?} last applied it under an intercept", owner.kind, owner.name);
        Some(Self { description, diverts: true, allow_delete: terms == ALLOW_DELETE, now })
    }

    /// Both together.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Self {
            description: format!("{}; {}", self.description, other.description),
            diverts: self.diverts || other.diverts,
            allow_delete: self.allow_delete && other.allow_delete,
            now: self.now,
        }
    }

    fn condition(&self) -> Condition {
        let reason = if self.diverts { DIVERTED } else { "Recording" };
        Condition::new(INTERCEPTED, Truth::True, reason).with_message(&self.description)
    }

    /// The write that must come before the first diverted call, if it has not been made.
    pub(crate) fn announcement(&self, composite: &Arc<Object>) -> Option<Write> {
        let condition = self.condition();
        let said = composite.condition(INTERCEPTED);
        if !self.diverts || said.is_some_and(|said| said.reason == DIVERTED && said.message == condition.message) {
            return None;
        }
        let mut next = (**composite).clone();
        next.set_condition(&condition, &self.now);
        let patch = object! {"status": {"conditions": next.get(flatplane_object::condition::PATH)}};
        Some(Action::Patch { patch, part: Part::Status, live: composite.clone() }.to("say that it is intercepted"))
    }
}

/// What a run came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    /// It was paused or it failed, so the status is not the functions'.
    Incomplete,
    /// It changed a child.
    Busy,
    Quiet,
}

/// The condition after a run.
///
/// The first complete run after an intercept never ends the aftermath: it saw the status that the intercept left. The
/// message records whether there has been one.
pub(crate) fn condition(composite: &Object, interception: Option<&Interception>, ending: Ending) -> Option<Condition> {
    let has_rested =
        ending == Ending::Quiet && composite.condition(INTERCEPTED).is_some_and(|it| it.message == RESTING);
    if Caution::of(composite, interception) == Caution::Aftermath && !has_rested {
        let message = if ending == Ending::Incomplete { UNANSWERED } else { RESTING };
        return Some(Condition::new(INTERCEPTED, Truth::False, ENDED).with_message(message));
    }
    interception.map(Interception::condition)
}

pub(crate) fn held_condition(held: &[Hold]) -> Option<Condition> {
    let mut parts: Vec<_> = held.iter().take(NAMED).map(|hold| format!("{}: {}", hold.subject, hold.reason)).collect();
    parts.extend((held.len() > NAMED).then(|| format!("And {} more", held.len() - NAMED)));
    (!held.is_empty()).then(|| Condition::new(HELD, Truth::True, "Intercept").with_message(parts.join(". ")))
}

fn is_marked(child: &Object) -> bool {
    child.get(MARK).is_some()
}

/// Whether another object with the same key comes first.
pub(crate) fn is_set_aside(child: &Object) -> bool {
    is_marked(child) || child.get(DISPLACED).is_some()
}

/// The write that marks `child`, and says whether it is `displaced`, if it is not so already.
pub(crate) fn mark(child: &Arc<Object>, displaced: bool) -> Option<Write> {
    let annotations = json!({HELD_ANNOTATION: "true", DISPLACED_ANNOTATION: displaced.then_some("true")});
    let is_so = is_marked(child) && child.get(DISPLACED).is_some() == displaced;
    (!is_so).then(|| annotate(child, annotations).to(format!("hold {}", child.id())))
}

/// The write that undoes [`mark`], if there is anything to undo.
pub(crate) fn unmark(child: &Arc<Object>) -> Option<Write> {
    let annotations = || json!({HELD_ANNOTATION: null, DISPLACED_ANNOTATION: null});
    is_set_aside(child).then(|| annotate(child, annotations()).to(format!("stop holding {}", child.id())))
}

fn annotate(child: &Arc<Object>, annotations: Value) -> Action {
    Action::patch(child, object! {"metadata": {"annotations": annotations}})
}

/// `object` as functions see it: with no trace of an intercept or of our own books, which they could act on or repeat.
pub(crate) fn without_traces(object: &Arc<Object>) -> Arc<Object> {
    let is_ours = |entry: &Value| entry.get("type").is_some_and(|it| it == INTERCEPTED || it == HELD || it == WAITING);
    let annotations = [MARK, DISPLACED, INHERITED, LEDGER];
    if annotations.iter().all(|path| object.get(path).is_none())
        && !object.items(flatplane_object::condition::PATH).iter().any(is_ours)
    {
        return object.clone();
    }
    let mut clean = (**object).clone();
    annotations.into_iter().for_each(|path| _ = clean.remove(path));
    [INTERCEPTED, HELD, WAITING].into_iter().for_each(|r#type| clean.remove_condition(r#type));
    Arc::new(clean)
}
