//! Choosing one package's version from what its registry offers.

use std::collections::BTreeMap;

use flatplane_object::{Id, semver::Version};

use super::{
    image::Image,
    want::{self, Constraint, Want},
};

/// Which ways an installed package may be moved.
#[derive(Clone, Copy, Debug)]
pub(super) struct Gates {
    pub(super) upgrades: bool,
    /// Counts only with upgrades.
    pub(super) downgrades: bool,
}

/// A package that is missing, or whose version does not suit all who want it.
#[derive(Clone, Debug)]
pub(super) struct Question {
    pub(super) id: Id,
    pub(super) source: String,
    pub(super) current: Option<Image>,
    pub(super) wants: Vec<Want>,
}

/// What a registry has.
#[derive(Clone, Debug, Default)]
pub(super) struct Offer {
    pub(super) tags: Vec<String>,
    /// The wanted digests that cannot be had, and why.
    pub(super) refused: BTreeMap<String, String>,
}

/// There may be both: some want a version that can be had, and others one that cannot.
#[derive(Debug)]
pub(super) struct Choice {
    pub(super) image: Option<Image>,
    pub(super) problem: Option<String>,
}

impl Question {
    pub(super) fn needs_tags(&self) -> bool {
        self.wants.iter().any(|want| matches!(want.constraint, Constraint::Range(_)))
    }

    pub(super) fn digests(&self) -> impl Iterator<Item = &str> {
        self.wants.iter().filter_map(|want| match &want.constraint {
            Constraint::Digest(digest) => Some(digest.as_str()),
            Constraint::Range(_) => None,
        })
    }

    /// A want that nothing could meet, even were it the only one, is set aside so that it harms no other.
    pub(super) fn choose(&self, offer: &Offer, gates: Gates) -> Choice {
        let candidates = self.candidates(offer, gates);
        let (viable, hopeless): (Vec<&Want>, Vec<&Want>) =
            self.wants.iter().partition(|want| self.current.iter().chain(&candidates).any(|image| want.allows(image)));
        let mut problems: Vec<String> = hopeless.iter().map(|want| self.why_not(want, offer, gates)).collect();
        problems.sort();

        let is_met = |want: &Want| self.current.as_ref().is_some_and(|current| want.allows(current));
        let mut image = None;
        if viable.iter().any(|want| want.presses && !is_met(want)) {
            image = candidates.into_iter().find(|image| viable.iter().all(|want| want.allows(image)));
            if image.is_none() {
                problems.insert(0, format!("no version suits all: {}", want::describe(viable)));
            }
        }
        Choice { image, problem: (!problems.is_empty()).then(|| problems.join("; ")) }
    }

    /// What may be chosen, the best first: a new package starts high, and an installed one moves as little as it can.
    fn candidates(&self, offer: &Offer, gates: Gates) -> Vec<Image> {
        let mut releases: Vec<(Version, &str)> =
            offer.tags.iter().filter_map(|tag| Some((release(tag)?, &**tag))).collect();
        releases.sort_by(|(a, a_tag), (b, b_tag)| a.precedence(b).then(a_tag.cmp(b_tag)));
        // From a version that is not known, any move may be a downgrade.
        let current = self.current.as_ref().and_then(Image::version);
        let (higher, mut lower): (Vec<_>, Vec<_>) = releases
            .into_iter()
            .partition(|(version, _)| current.as_ref().is_some_and(|current| version.precedence(current).is_ge()));
        if self.current.is_some() && !gates.downgrades {
            lower.clear();
        }
        let tags = higher.into_iter().chain(lower.into_iter().rev()).map(|(_, tag)| tag);
        let digests = self.digests().filter(|digest| !offer.refused.contains_key(*digest));
        digests.chain(tags).map(|version| Image::at(&self.source, version)).collect()
    }

    fn why_not(&self, want: &Want, offer: &Offer, gates: Gates) -> String {
        let lower_fits =
            || self.candidates(offer, Gates { downgrades: true, ..gates }).iter().any(|image| want.allows(image));
        let who = want::describe([want]);
        match offer.refused.get(&want.text) {
            Some(why) => format!("{who}, which cannot be had: {why}"),
            None if lower_fits() => format!("{who}; edit {}, since dependency downgrades are off", self.id),
            None => format!("{who}, which no tag fits"),
        }
    }
}

/// The version of a tag that spells one out in full. `v1` and `v1.2` are names that move.
fn release(tag: &str) -> Option<Version> {
    tag.parse::<Version>().ok().filter(|version| version.to_string() == tag.strip_prefix('v').unwrap_or(tag))
}
