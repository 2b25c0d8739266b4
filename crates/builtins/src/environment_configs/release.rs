//! What differs between the releases of function-environment-configs.

use flatplane_object::Kind;

use crate::{Version, sdk::input::Dialect, selection::Channel};

/// The first release to ask for a version of EnvironmentConfig that Crossplane v2 serves.
pub(super) const V1BETA1: Version = Version(0, 3, 0);
pub(super) const SKIPS_UNASKED: Version = Version(0, 5, 0);

pub(super) struct Release {
    pub(super) version: Version,
    pub(super) kind: Kind,
    pub(super) channel: Channel,
    /// An entry that asked for nothing is skipped. Otherwise it is an error.
    pub(super) skips_unasked: bool,
    /// What its errors call the objects.
    pub(super) noun: &'static str,
    /// `policy.resolve` is accepted, and has no effect.
    pub(super) has_resolve: bool,
    pub(super) dialect: Dialect,
}

impl Release {
    pub(super) fn new(version: Version) -> Self {
        let api_version =
            format!("apiextensions.crossplane.io/{}", if version < V1BETA1 { "v1alpha1" } else { "v1beta1" });
        let (channel, noun) = match version < Version(0, 7, 0) {
            true => (Channel::Extra, "extra resource"),
            false => (Channel::Required, "required resource"),
        };
        let added = [("Source", "toFieldPath", Version(0, 7, 0))];
        let later_fields = added.into_iter().filter(|(.., since)| version < *since).collect();
        Self {
            version,
            kind: Kind::new(&api_version, "EnvironmentConfig"),
            channel,
            skips_unasked: version >= SKIPS_UNASKED,
            noun,
            has_resolve: version < Version(0, 0, 6),
            dialect: Dialect { later_fields, ..Dialect::default() },
        }
    }
}
