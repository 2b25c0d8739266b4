//! What a plan has to tell the people who watch its owner.

/// A Kubernetes event about the owner.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Event {
    /// Whether it is a `Warning` rather than `Normal`.
    pub warning: bool,
    /// What kind of thing happened, in one word.
    pub reason: String,
    /// What happened.
    pub message: String,
}

impl Event {
    /// A `Normal` event.
    pub fn normal(reason: &str, message: impl ToString) -> Self {
        Self { warning: false, reason: reason.to_owned(), message: message.to_string() }
    }

    /// A `Warning` event.
    pub fn warning(reason: &str, message: impl ToString) -> Self {
        Self { warning: true, ..Self::normal(reason, message) }
    }

    /// Its `type`.
    pub fn r#type(&self) -> &'static str {
        if self.warning { "Warning" } else { "Normal" }
    }
}
