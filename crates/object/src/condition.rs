//! The entries of `status.conditions`, merged by Crossplane's rules.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Object;

/// Where an object keeps its conditions.
pub const PATH: &[&str] = &["status", "conditions"];

/// Whether a condition holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    /// It holds.
    True,
    /// It does not hold.
    False,
    /// Nobody can tell.
    #[default]
    #[serde(other)]
    Unknown,
}

/// One condition.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Condition {
    /// What it is about, such as `Ready`.
    pub r#type: String,
    /// Whether it holds.
    pub status: Status,
    /// Why, in one word.
    pub reason: String,
    /// Why, for a person.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The generation of the object that it describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}

impl Condition {
    /// A condition with no message.
    pub fn new(r#type: &str, status: Status, reason: &str) -> Self {
        Self { r#type: r#type.to_owned(), status, reason: reason.to_owned(), ..Self::default() }
    }

    /// `Synced`, after a reconcile that worked.
    pub fn synced() -> Self {
        Self::new("Synced", Status::True, "ReconcileSuccess")
    }

    /// `Synced`, after one that failed with `error`.
    pub fn unsynced(error: impl ToString) -> Self {
        Self::new("Synced", Status::False, "ReconcileError").with_message(error)
    }

    /// The same with a message.
    #[must_use]
    pub fn with_message(self, message: impl ToString) -> Self {
        Self { message: message.to_string(), ..self }
    }

    /// The same, saying that it describes `object`'s current generation.
    #[must_use]
    pub fn observing(self, object: &Object) -> Self {
        Self { observed_generation: object.generation(), ..self }
    }

    /// Whether it holds.
    pub fn is_true(&self) -> bool {
        self.status == Status::True
    }

    /// Generations count only where both have one.
    fn says_the_same_as(&self, other: &Self) -> bool {
        (self.status, &self.reason, &self.message) == (other.status, &other.reason, &other.message)
            && self.observed_generation.zip(other.observed_generation).is_none_or(|(ours, theirs)| ours == theirs)
    }
}

impl Object {
    /// Its readable conditions.
    pub fn conditions(&self) -> impl Iterator<Item = Condition> {
        self.items(PATH).iter().filter_map(|item| Condition::deserialize(item).ok())
    }

    /// Its condition of this type.
    pub fn condition(&self, r#type: &str) -> Option<Condition> {
        self.conditions().find(|condition| condition.r#type == r#type)
    }

    /// When its condition of this type last changed.
    pub fn transition_time(&self, r#type: &str) -> Option<&str> {
        let entry = self.items(PATH).iter().find(|entry| entry.get("type").is_some_and(|found| found == r#type))?;
        entry.get("lastTransitionTime")?.as_str()
    }

    /// Sets a condition, stamped `now` (RFC 3339). One that is already so keeps its place and time.
    pub fn set_condition(&mut self, condition: &Condition, now: &str) {
        if self.condition(&condition.r#type).is_some_and(|current| current.says_the_same_as(condition)) {
            return;
        }
        let mut entry = serde_json::to_value(condition).unwrap_or_default();
        if let Value::Object(fields) = &mut entry {
            fields.insert("lastTransitionTime".to_owned(), now.into());
        }
        self.put_condition(entry);
    }

    /// Removes its condition of this type, if it has one.
    pub fn remove_condition(&mut self, r#type: &str) {
        let is_it = |entry: &Value| entry.get("type").is_some_and(|found| found == r#type);
        if self.items(PATH).iter().any(is_it) {
            self.set(PATH, self.items(PATH).iter().filter(|entry| !is_it(entry)).cloned().collect::<Vec<_>>());
        }
    }

    /// Stores a raw condition in place of the one of its type, or last.
    pub fn put_condition(&mut self, entry: Value) {
        let mut conditions = self.items(PATH).to_vec();
        match conditions.iter_mut().find(|existing| existing.get("type") == entry.get("type")) {
            Some(existing) => *existing = entry,
            None => conditions.push(entry),
        }
        self.set(PATH, conditions);
    }
}
