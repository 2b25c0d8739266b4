//! Choosing objects of one kind by namespace and labels.

use std::collections::BTreeMap;

use crate::Kind;

/// Labels or annotations.
pub type Labels = BTreeMap<String, String>;

/// The objects of a kind that carry all of some labels.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Selector {
    /// The kind to choose from.
    pub kind: Kind,
    /// The one namespace to look in, or all of them.
    pub namespace: Option<String>,
    /// The labels that an object must have. None at all matches every object.
    pub labels: Labels,
}

impl Selector {
    /// Every object of `kind`.
    pub fn all(kind: Kind) -> Self {
        Self { kind, namespace: None, labels: Labels::new() }
    }

    /// Also requires the label `key` to be `value`.
    #[must_use]
    pub fn with_label(mut self, key: &str, value: &str) -> Self {
        self.labels.insert(key.to_owned(), value.to_owned());
        self
    }

    /// Whether an object of this kind in `namespace` with `labels` is chosen.
    pub fn matches(&self, namespace: Option<&str>, labels: &Labels) -> bool {
        self.matches_by(namespace, |key| labels.get(key).map(String::as_str))
    }

    /// The same for labels that are looked up by their key.
    pub fn matches_by<'a>(&self, namespace: Option<&str>, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.namespace.as_deref().is_none_or(|wanted| namespace == Some(wanted))
            && self.labels.iter().all(|(key, value)| label(key) == Some(value.as_str()))
    }
}
