//! How one node is doing, by its own account.

use std::fmt;

use flatplane_api::package::PackageKind;
use flatplane_object::{Condition, Object, condition::Status};
use serde_json::Value;

use super::{Found, Node, Relation, links::is_composing};
use crate::terminal::Tone;

/// The conditions whose messages name a composite's children that wait or are held.
const DELAYS: [&str; 2] = ["flatplane.dev/Waiting", flatplane_compose::HELD];

/// In the order of how much each explains, the most last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Health {
    /// It is ready, whether or not it is synced.
    Ready,
    /// It has no condition that says whether it is ready.
    Silent,
    Unreadable,
    Missing,
    Deleting,
    Unready,
    /// It is not ready, and its controller has failed.
    Failing,
}

/// A word, and perhaps a sentence.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Remark {
    pub(super) reason: String,
    pub(super) message: String,
}

pub(super) struct State {
    pub(super) health: Health,
    pub(super) remark: Remark,
    pub(super) tone: Tone,
}

impl Remark {
    pub(super) fn new(reason: &str, message: &str) -> Self {
        Self { reason: reason.to_owned(), message: message.to_owned() }
    }

    fn is_empty(&self) -> bool {
        self.reason.is_empty() && self.message.is_empty()
    }
}

impl From<Condition> for Remark {
    fn from(Condition { reason, message, .. }: Condition) -> Self {
        Self { reason, message }
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let colon = if self.reason.is_empty() || self.message.is_empty() { "" } else { ": " };
        write!(f, "{}{colon}{}", self.reason, self.message)
    }
}

impl Node {
    pub(super) fn state(&self) -> State {
        let (health, reason, message, tone) = match &self.found {
            Found::Object(object) if object.is_deleting() => return deleting(object),
            Found::Object(object) if self.relation == Relation::InactiveRevision => {
                return State { tone: Tone::Faint, ..by_conditions(object) };
            }
            Found::Object(object) => return by_conditions(object),
            Found::Missing(message) => (Health::Missing, "Missing", message, Tone::Bad),
            Found::Forbidden(message) => (Health::Unreadable, "Forbidden", message, Tone::Notice),
            Found::Failed(message) => (Health::Unreadable, "Error", message, Tone::Bad),
        };
        State { health, remark: Remark::new(reason, message), tone }
    }

    /// The status of its condition of this type. A revision's `Healthy` is made of two.
    pub(super) fn truth(&self, r#type: &str) -> Option<Status> {
        let object = self.found.object()?;
        let condition = if r#type == "Healthy" { healthy(object) } else { object.condition(r#type) };
        condition.map(|condition| condition.status)
    }

    /// Why its controller has failed, if it has.
    pub(super) fn failure(&self) -> Option<Remark> {
        failure(self.found.object()?)
    }

    /// Which of its children wait or are held.
    pub(super) fn delays(&self) -> impl Iterator<Item = Remark> {
        let delay = |r#type: &str| {
            let condition = self.found.object()?.condition(r#type).filter(Condition::is_true)?;
            Some(Remark::new(r#type.rsplit('/').next()?, &condition.message))
        };
        DELAYS.into_iter().filter_map(delay)
    }
}

fn deleting(object: &Object) -> State {
    let finalizers: Vec<&str> = object.items(&["metadata", "finalizers"]).iter().filter_map(Value::as_str).collect();
    let message = if finalizers.is_empty() { String::new() } else { format!("waits for {}", finalizers.join(", ")) };
    State { health: Health::Deleting, remark: Remark::new("Deleting", &message), tone: Tone::Notice }
}

fn by_conditions(object: &Object) -> State {
    let is_package = PackageKind::of(&object.kind()).is_some();
    let ready = if is_package { healthy(object) } else { object.condition("Ready") };
    let failure = failure(object);
    let (health, tone) = match (&ready, &failure) {
        (Some(ready), None) if ready.is_true() => (Health::Ready, Tone::Good),
        // `Healthy` may still be that of the revision before.
        (Some(ready), Some(_)) if ready.is_true() && !is_package => (Health::Ready, Tone::Bad),
        (_, Some(_)) => (Health::Failing, Tone::Bad),
        (None, None) if !is_package && !is_composing(object) && object.condition("Synced").is_none() => {
            (Health::Silent, Tone::Plain)
        }
        (_, None) => (Health::Unready, Tone::Notice),
    };
    State { health, remark: failure.or(ready.map(Remark::from)).unwrap_or_default(), tone }
}

fn failure(object: &Object) -> Option<Remark> {
    let r#type = if PackageKind::of(&object.kind()).is_some() { "Installed" } else { "Synced" };
    object.condition(r#type).filter(|it| !it.is_true()).map(Remark::from).filter(|remark| !remark.is_empty())
}

/// The first of a package's or a revision's conditions of health that does not hold, or else the first.
fn healthy(object: &Object) -> Option<Condition> {
    let parts = ["RevisionHealthy", "RuntimeHealthy"].into_iter().filter_map(|r#type| object.condition(r#type));
    parts.min_by_key(Condition::is_true).or_else(|| object.condition("Healthy"))
}
