//! What differs between the releases of function-extra-resources.

use crate::{Version, sdk::input::Dialect, selection::Channel};

pub(super) struct Release {
    pub(super) dialect: Dialect,
    pub(super) channel: Channel,
    /// Each entry sets its key, to an empty list if need be. Otherwise entries append, and a key needs an object.
    pub(super) sets_each_key: bool,
}

impl Release {
    pub(super) fn new(version: Version) -> Self {
        let added = [("Source", "namespace", Version(0, 2, 0)), ("Spec", "context", Version::NEXT)];
        let later_fields = added.into_iter().filter(|(.., since)| version < *since).collect();
        Self {
            dialect: Dialect { later_fields, ..Dialect::default() },
            channel: if version >= Version(0, 3, 0) { Channel::Required } else { Channel::Extra },
            sets_each_key: version == Version::NEXT,
        }
    }
}
