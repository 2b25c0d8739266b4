//! Who is interested in which objects of one kind.

use std::collections::{HashMap, HashSet};

use flatplane_object::{Id, Kind, Selector};

use super::entry::{Entry, Name};
use crate::catalog::TypeName;

/// Something that an owner read, and wakes for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Interest {
    /// One object, present or not.
    Object(Id),
    /// Whatever a selector chooses.
    Selection(Selector),
    /// Whether a kind's watch works.
    Watch(Kind),
    /// Whether a type exists, and its schema.
    Type(TypeName),
}

impl Interest {
    /// The kind that must be watched for it.
    pub(crate) fn watched_kind(&self) -> Option<&Kind> {
        match self {
            Self::Object(Id { kind, .. }) | Self::Selection(Selector { kind, .. }) | Self::Watch(kind) => Some(kind),
            Self::Type(_) => None,
        }
    }

    /// Whether it is about `id`, as far as that can be told without the object's labels.
    pub(crate) fn may_cover(&self, id: &Id) -> bool {
        match self {
            Self::Object(named) => named == id,
            Self::Selection(selector) => selector.kind == id.kind,
            Self::Watch(_) | Self::Type(_) => false,
        }
    }
}

/// The owners that are interested in each key. No set is empty.
#[derive(Debug)]
pub(super) struct Owners<K>(HashMap<K, HashSet<Id>>);

impl<K> Default for Owners<K> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Eq + std::hash::Hash> Owners<K> {
    pub(super) fn add(&mut self, key: K, owner: &Id) {
        self.0.entry(key).or_default().insert(owner.clone());
    }

    /// Returns whether that was the key's last owner.
    pub(super) fn remove(&mut self, key: &K, owner: &Id) -> bool {
        let emptied = self.0.get_mut(key).is_some_and(|owners| owners.remove(owner) && owners.is_empty());
        emptied && self.0.remove(key).is_some()
    }

    pub(super) fn of(&self, key: &K) -> impl Iterator<Item = &Id> + use<'_, K> {
        self.0.get(key).into_iter().flatten()
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &K> {
        self.0.keys()
    }
}

#[derive(Debug, Default)]
pub(super) struct Index {
    pub(super) names: Owners<Name>,
    pub(super) selectors: Owners<Selector>,
    /// Interested in the watch itself.
    pub(super) monitors: HashSet<Id>,
    /// A controller runs for this kind, so every object is an owner, interested in itself.
    pub(super) managed: bool,
}

impl Index {
    pub(super) fn is_empty(&self) -> bool {
        self.names.0.is_empty() && self.selectors.0.is_empty() && self.monitors.is_empty() && !self.managed
    }

    /// Whether anyone asks for this object.
    pub(super) fn wants(&self, entry: &Entry) -> bool {
        self.managed
            || self.names.0.contains_key(&entry.name)
            || self.selectors.keys().any(|selector| chooses(selector, entry))
    }

    /// The owners to wake when `name` changes, given its forms before and after.
    pub(super) fn affected(&self, kind: &Kind, name: &Name, forms: [Option<&Entry>; 2]) -> HashSet<Id> {
        let selecting = self.selectors.0.iter().filter(|(s, _)| forms.iter().flatten().any(|form| chooses(s, form)));
        let others = self.names.of(name).chain(selecting.flat_map(|(_, owners)| owners));
        others.cloned().chain(self.managed.then(|| name.id(kind))).collect()
    }

    pub(super) fn everyone(&self) -> HashSet<Id> {
        self.names.0.values().chain(self.selectors.0.values()).flatten().chain(&self.monitors).cloned().collect()
    }
}

pub(super) fn chooses(selector: &Selector, entry: &Entry) -> bool {
    selector.matches_by(entry.name.namespace.as_deref(), |key| entry.label(key))
}
