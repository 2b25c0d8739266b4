//! What differs between the releases of function-extra-resources.

use crate::{Version, sdk::input::Dialect, selection::Channel};

pub(super) struct Release {
    pub(super) dialect: Dialect,
    pub(super) channel: Channel,
    /// Of the objects found, those outside the entry's `namespace` are dropped.
    pub(super) filters_by_namespace: bool,
    /// Each entry sets its key, to an empty list if need be. Otherwise entries append, and a key needs an object.
    pub(super) sets_each_key: bool,
}

const CONTEXT_KEY: Version = Version(0, 4, 1);

impl Release {
    pub(super) fn new(version: Version) -> Self {
        // The newer spelling was taken back, for the sake of Crossplane v1.
        let is_required = (Version(0, 3, 0)..CONTEXT_KEY).contains(&version);
        let added = [("Source", "namespace", Version(0, 2, 0)), ("Spec", "context", CONTEXT_KEY)];
        let later_fields = added.into_iter().filter(|(.., since)| version < *since).collect();
        Self {
            dialect: Dialect { later_fields, ..Dialect::default() },
            channel: if is_required { Channel::Required } else { Channel::Extra },
            filters_by_namespace: version >= CONTEXT_KEY,
            sets_each_key: version >= CONTEXT_KEY,
        }
    }
}
