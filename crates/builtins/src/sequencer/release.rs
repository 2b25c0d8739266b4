//! What differs between the releases of function-sequencer.

use crate::{Version, sdk::input::Dialect};

/// How an entry of a sequence is compared with the children's keys.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Matching {
    Exact,
    /// As a regular expression, anywhere in the key.
    Anywhere,
    /// The same, between `^` and `$` unless it has either.
    Anchored,
}

/// Which pairs of children get a Usage.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pairing {
    /// An entry that is an observed child's very key uses the entry before it. Any other entry uses all those before
    /// it, up to the first that is not ready.
    WhileReady,
    /// Each entry uses the one before it.
    Adjacent,
}

pub(super) struct Release {
    pub(super) version: Version,
    /// How the entries that are waited for are read.
    pub(super) awaited: Matching,
    /// How the entry that waits is read.
    pub(super) held: Matching,
    /// Children that exist are held back like any other, and so deleted.
    pub(super) holds_observed: bool,
    /// The entry that waits must be a valid regular expression even if it need not wait.
    pub(super) checks_held: bool,
    pub(super) dialect: Dialect,
    pub(super) pairing: Pairing,
    /// An observed Usage whose key matches an entry gets a Usage of its own.
    pub(super) pairs_usages: bool,
}

pub(super) const ANCHORS: Version = Version(0, 2, 1);
pub(super) const HOLDS_MATCHES: Version = Version(0, 2, 2);
pub(super) const SPARES_OBSERVED: Version = Version(0, 2, 3);
const USAGES: Version = Version(0, 4, 0);
pub(super) const SPARES_USAGES: Version = Version(0, 5, 0);
pub(super) const ADJACENT_USAGES: Version = Version(0, 6, 0);

/// The input's fields that came after the first release.
const ADDED: [(&str, &str, Version); 8] = [
    ("Input", "enableDeletionSequencing", USAGES),
    ("Input", "replayDeletion", USAGES),
    ("Input", "usageVersion", USAGES),
    ("Input", "resetCompositeReadiness", USAGES),
    ("Input", "cacheTTL", Version(0, 6, 0)),
    ("Rule", "condition", Version(0, 6, 0)),
    ("Rule", "deleteOnly", Version(0, 6, 0)),
    // Merged after v0.6.0.
    ("Rule", "createOnly", Version::NEXT),
];

impl Release {
    pub(super) fn new(version: Version) -> Self {
        Self {
            version,
            awaited: match version {
                _ if version >= ANCHORS => Matching::Anchored,
                _ if version >= Version(0, 2, 0) => Matching::Anywhere,
                _ => Matching::Exact,
            },
            held: if version >= HOLDS_MATCHES { Matching::Anchored } else { Matching::Exact },
            holds_observed: version < SPARES_OBSERVED,
            checks_held: version >= USAGES,
            dialect: Dialect {
                later_fields: ADDED.into_iter().filter(|(.., since)| version < *since).collect(),
                skips_unknown_fields: version < USAGES,
                ..Dialect::default()
            },
            pairing: if version >= ADJACENT_USAGES { Pairing::Adjacent } else { Pairing::WhileReady },
            pairs_usages: version < SPARES_USAGES,
        }
    }
}
