//! The CRDs of the kinds that are to be checked.

use std::collections::{BTreeMap, BTreeSet};

use flatplane_api::{managed, serverless, xrd};
use flatplane_object::{DecodeError, Kind, Object};
use serde_json::Value;

/// Only what is wanted is kept, since a provider may define a thousand kinds. A kind's first definition counts.
pub(super) struct Definitions {
    missing: BTreeSet<Kind>,
    found: BTreeMap<Kind, Object>,
}

impl Definitions {
    pub(super) fn wanting(kinds: impl Iterator<Item = Kind>) -> Self {
        Self { missing: kinds.collect(), found: BTreeMap::new() }
    }

    /// Takes what `object` defines, if anything.
    pub(super) fn add(&mut self, object: &Object) -> Result<(), DecodeError> {
        let kind = object.kind();
        if kind.same_type(&xrd::kind()) {
            let typed: xrd::Xrd = object.decode()?;
            let blame =
                |path: &str, error: xrd::Error| DecodeError { path: path.to_owned(), message: error.to_string() };
            self.add_crd(&xrd::composite_crd(object).map_err(|error| blame("spec.versions", error))?);
            if typed.spec.claim_names.is_some() {
                self.add_crd(&xrd::claim_crd(object).map_err(|error| blame("spec.claimNames", error))?);
            }
        } else if kind.same_type(&Kind::crd()) || kind.same_type(&managed::kind()) {
            let lacks = |path: &&str| object.get(&Vec::from_iter(path.split('.'))).is_none();
            if let Some(path) = ["spec.group", "spec.names.kind", "spec.versions"].into_iter().find(lacks) {
                return Err(DecodeError { path: path.to_owned(), message: "a definition needs this field".to_owned() });
            }
            self.add_crd(object);
        }
        Ok(())
    }

    /// Takes Crossplane's kinds, and Flatplane's.
    pub(super) fn add_own(&mut self) {
        flatplane_api::crds().iter().chain(&serverless::crds()).for_each(|crd| self.add_crd(crd));
    }

    /// Whether a package could add anything. The group of a CRD has a dot.
    pub(super) fn lacks_any(&self) -> bool {
        self.missing.iter().any(|kind| kind.group().contains('.'))
    }

    /// The CRD of a kind, and the schema of its version.
    pub(super) fn get(&self, kind: &Kind) -> Option<(&Object, &Value)> {
        let crd = self.found.get(kind)?;
        Some((crd, schema(crd, kind)?))
    }

    fn add_crd(&mut self, crd: &Object) {
        let defined = self.missing.extract_if(.., |kind| schema(crd, kind).is_some());
        self.found.extend(defined.map(|kind| (kind, crd.clone())));
    }
}

fn schema<'a>(crd: &'a Object, kind: &Kind) -> Option<&'a Value> {
    if (crd.text(&["spec", "group"])?, crd.text(&["spec", "names", "kind"])?) != (kind.group(), kind.name()) {
        return None;
    }
    let mut versions = crd.items(&["spec", "versions"]).iter();
    versions.find(|it| it.get("name").is_some_and(|name| name == kind.version()))?.pointer("/schema/openAPIV3Schema")
}
