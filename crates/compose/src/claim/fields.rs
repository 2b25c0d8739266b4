//! Which fields go down from a claim to its composite, and which come back up.
//!
//! At rest both equal Crossplane's to the letter, so that taking over a cluster writes to neither object.

use flatplane_object::{Id, Object};
use serde_json::json;

use super::binding::{self, CLAIM_REF};
use crate::names::EXTERNAL_NAME_ANNOTATION;

const EXTERNAL_NAME: &[&str] = &["metadata", "annotations", EXTERNAL_NAME_ANNOTATION];
const COMPOSITION: &[&str] = &["spec", "compositionRef"];
const REVISION: &[&str] = &["spec", "compositionRevisionRef"];
const REVISION_SELECTOR: &[&str] = &["spec", "compositionRevisionSelector"];
const POLICY: &[&str] = &["spec", "compositionUpdatePolicy"];
/// Under an open schema a claim can have `resourceRefs`, which would point its composite at anyone's objects.
const NEVER_DOWN: [&str; 4] = ["resourceRef", "compositeDeletePolicy", "writeConnectionSecretToRef", "resourceRefs"];

/// Who decides on the fields that both objects have.
pub(super) struct Rules<'a> {
    is_enforced: bool,
    /// The update policy that the composite has once the claim is applied.
    policy: Option<&'a str>,
}

impl<'a> Rules<'a> {
    pub(super) fn new(xrd: &'a Object, claim: &'a Object, composite: Option<&'a Object>) -> Self {
        let default = || xrd.text(&["spec", "defaultCompositionUpdatePolicy"]);
        Self {
            is_enforced: xrd.get(&["spec", "enforcedCompositionRef"]).is_some(),
            policy: claim.text(POLICY).or_else(|| composite.map_or_else(default, |composite| composite.text(POLICY))),
        }
    }

    /// Gives `claim` what its composite has decided.
    pub(super) fn up(&self, composite: &Object, claim: &mut Object) {
        let fields = [
            // Nothing is renamed after the fact.
            (EXTERNAL_NAME, composite.text(EXTERNAL_NAME).is_some()),
            (COMPOSITION, self.is_enforced || claim.get(COMPOSITION).is_none()),
            (REVISION_SELECTOR, claim.get(REVISION_SELECTOR).is_none()),
            (REVISION, self.policy == Some("Automatic")),
        ];
        for (path, goes_up) in fields {
            if let Some(value) = composite.get(path).filter(|_| goes_up) {
                claim.set(path, value.clone());
            }
        }
    }

    /// All that `claim` wants of `composite`, once [`Self::up`] has had its say.
    pub(super) fn down(&self, claim: &Object, composite: &Id) -> Object {
        let mut desired = Object::new(composite);
        for field in ["labels", "annotations"] {
            for (key, value) in claim.strings(&["metadata", field]).into_iter().filter(|(key, _)| !is_reserved(key)) {
                desired.set(&["metadata", field, &key], value);
            }
        }
        binding::labels(claim).for_each(|(key, value)| desired.set(&["metadata", "labels", &key], value));

        desired.set_or_remove(&["spec"], claim.get(&["spec"]).cloned());
        for field in NEVER_DOWN {
            desired.remove(&["spec", field]);
        }
        if self.is_enforced {
            desired.remove(COMPOSITION);
        }
        if self.policy != Some("Manual") {
            desired.remove(REVISION);
        }
        let (kind, name, namespace) = (claim.kind(), claim.name(), claim.namespace());
        desired.set(
            CLAIM_REF,
            json!({"apiVersion": kind.api_version(), "kind": kind.name(), "name": name, "namespace": namespace}),
        );
        desired
    }
}

/// Kubernetes' own keys, such as kubectl's last applied configuration, describe only the object that has them.
fn is_reserved(key: &str) -> bool {
    let prefix = key.split_once('/').map_or(key, |(prefix, _)| prefix);
    prefix.ends_with("kubernetes.io") || prefix.ends_with("k8s.io")
}
