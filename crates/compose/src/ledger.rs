//! What a composite stores of its children beyond its references: their order, and what guards them.
//!
//! It is needed when the pipeline no longer speaks of a child, or no longer runs. It is an annotation, since a new field
//! would rewrite every CRD that Crossplane has made, and it is written along with the references.

use std::collections::{BTreeMap, BTreeSet};

use flatplane_object::Object;
use serde::{Deserialize, Serialize};

use crate::guard::Policy;

pub(crate) const LEDGER_ANNOTATION: &str = "flatplane.dev/children";
pub(crate) const LEDGER: &[&str] = &["metadata", "annotations", LEDGER_ANNOTATION];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Ledger {
    /// By key. A child of which there is nothing to say has no entry.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) keys: BTreeMap<String, Entry>,
    /// The Composition's limit in percent, so that the edit that it guards against cannot also lift it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) max_deletion_share: Option<u8>,
    /// The approval that stood on the composite when none was asked for. The next token is made to differ from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) lapsed_approval: Option<String>,
}

/// One child, as it was when it was last desired.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Entry {
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) depends_on: BTreeSet<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) deletion: Option<Policy>,
    /// What it has to say of its own children, if it is a composite.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) nested: Option<Care>,
    /// Its deletion has been approved.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) approved: bool,
    /// An object with this key has been let go, so its generated name may be somebody else's.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) orphaned: bool,
}

/// Why a composite's children are not left to the garbage collector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Care {
    Ordered,
    Guarded,
}

impl Entry {
    pub(crate) fn care(&self) -> Option<Care> {
        let guarded = self.deletion.filter(|policy| *policy != Policy::Delete).map(|_| Care::Guarded);
        guarded.max(self.nested).max((!self.depends_on.is_empty()).then_some(Care::Ordered))
    }
}

impl Ledger {
    pub(crate) fn of(composite: &Object) -> Result<Self, String> {
        composite.annotation(LEDGER_ANNOTATION).map_or(Ok(Self::default()), |text| {
            serde_json::from_str(text).map_err(|error| {
                format!("cannot read the annotation {LEDGER_ANNOTATION} ({error}); put it back, or remove it")
            })
        })
    }

    /// What `object` needs when it is deleted, if it is a composite. One that cannot be read may hold anything.
    pub(crate) fn care_of(object: &Object) -> Option<Care> {
        Self::of(object).map_or(Some(Care::Guarded), |ledger| ledger.care())
    }

    pub(crate) fn care(&self) -> Option<Care> {
        self.keys.values().filter_map(Entry::care).max()
    }

    /// The annotation's value, unless there is nothing to store.
    pub(crate) fn text(&self) -> Option<String> {
        serde_json::to_string(self).ok().filter(|_| *self != Self::default())
    }

    pub(crate) fn entry(&self, key: &str) -> &Entry {
        static NONE: Entry =
            Entry { depends_on: BTreeSet::new(), deletion: None, nested: None, approved: false, orphaned: false };
        self.keys.get(key).unwrap_or(&NONE)
    }

    /// All that `key` depends on, through others too.
    pub(crate) fn dependencies<'a>(&'a self, key: &'a str) -> BTreeSet<&'a str> {
        let (mut found, mut next) = (BTreeSet::new(), vec![key]);
        while let Some(key) = next.pop() {
            next.extend(self.entry(key).depends_on.iter().map(String::as_str).filter(|other| found.insert(*other)));
        }
        found
    }

    /// Some keys that depend on each other in a ring, with the first again at the end.
    pub(crate) fn cycle(&self) -> Option<Vec<&str>> {
        let mut left: BTreeSet<&str> = self.keys.keys().map(String::as_str).collect();
        let onward = |key: &str, left: &BTreeSet<&str>| {
            self.entry(key).depends_on.iter().map(String::as_str).find(|other| left.contains(other))
        };
        // What remains when all that leads nowhere is taken away leads into a ring.
        loop {
            let ends: Vec<&str> = left.iter().copied().filter(|key| onward(key, &left).is_none()).collect();
            if ends.is_empty() {
                break;
            }
            ends.iter().for_each(|key| _ = left.remove(key));
        }
        let mut path = vec![*left.first()?];
        loop {
            let next = onward(path.last()?, &left)?;
            let seen = path.iter().position(|key| *key == next);
            path.push(next);
            if let Some(start) = seen {
                return Some(path.split_off(start));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ledger(edges: &[(&str, &str)]) -> Ledger {
        let mut ledger = Ledger::default();
        for (key, other) in edges {
            ledger.keys.entry((*key).to_owned()).or_default().depends_on.insert((*other).to_owned());
        }
        ledger
    }

    #[test]
    fn a_cycle_is_listed_without_what_only_leads_to_it() {
        let diamond = ledger(&[("a", "b"), ("a", "c"), ("b", "d"), ("c", "d")]);
        assert_eq!((diamond.cycle(), diamond.dependencies("a")), (None, ["b", "c", "d"].into()));
        assert_eq!(ledger(&[("a", "b"), ("b", "c"), ("c", "0"), ("c", "b")]).cycle().unwrap(), ["b", "c", "b"]);
        assert_eq!(ledger(&[("a", "a")]).cycle().unwrap(), ["a", "a"]);
    }

    /// Composites in clusters hold this text.
    #[test]
    fn the_stored_form_stays_readable() {
        let text = r#"{"keys":{"a":{"dependsOn":["b"],"deletion":"Approve","nested":"Guarded","approved":true,"orphaned":true}},"maxDeletionShare":50,"lapsedApproval":"x1"}"#;
        let mut composite = Object::default();
        composite.set(LEDGER, text);
        assert_eq!(Ledger::of(&composite).unwrap().text().unwrap(), text);
    }
}
