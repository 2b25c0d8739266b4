//! What a plan has to tell the people who watch its owner.

use flatplane_object::Id;

/// A Kubernetes event.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Event {
    /// Whether it is a `Warning` rather than `Normal`.
    pub warning: bool,
    /// What kind of thing happened, in one word.
    pub reason: String,
    /// What happened.
    pub message: String,
    /// The object that it is about, if that is not the owner.
    pub about: Option<Id>,
}

impl Event {
    /// A `Normal` event.
    pub fn normal(reason: &str, message: impl ToString) -> Self {
        Self { warning: false, reason: reason.to_owned(), message: message.to_string(), about: None }
    }

    /// A `Warning` event.
    pub fn warning(reason: &str, message: impl ToString) -> Self {
        Self { warning: true, ..Self::normal(reason, message) }
    }

    /// The same event about another object than the owner. It is dropped if that does not exist.
    #[must_use]
    pub fn about(self, id: Id) -> Self {
        Self { about: Some(id), ..self }
    }

    /// Its `type`.
    pub fn r#type(&self) -> &'static str {
        if self.warning { "Warning" } else { "Normal" }
    }
}
