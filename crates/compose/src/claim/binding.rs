//! The references between a claim and its composite, and the choice of a composite for a claim that has none.

use flatplane_object::{Id, Kind, Object, Selector};
use flatplane_plan::Reader;
use serde_json::json;

use crate::names::{self, CLAIM_LABELS};

pub(super) const CLAIM_REF: &[&str] = &["spec", "claimRef"];
/// How many names are tried for a new composite.
const ATTEMPTS: u8 = 10;

/// The name of the composite that `claim` refers to.
pub fn composite_of(claim: &Object) -> Option<&str> {
    claim.text(&["spec", "resourceRef", "name"])
}

/// The claim that `composite` refers to.
pub(crate) fn claim_of(composite: &Object) -> Option<Id> {
    composite.get(CLAIM_REF)?;
    let text = |field| composite.text(&["spec", "claimRef", field]).unwrap_or_default();
    Some(Kind::new(text("apiVersion"), text("kind")).in_namespace(Some(text("namespace")), text("name")))
}

/// The claim that has `composite`, if that is not `claim`. Versions do not count: an XRD may move to a new one.
pub(super) fn rival(composite: &Object, claim: &Object) -> Option<Id> {
    claim_of(composite).filter(|holder| !holder.same_object(&claim.id()))
}

/// Makes `claim` refer to `composite`.
pub(super) fn bind(claim: &mut Object, composite: &Id) {
    let Id { kind, name, .. } = composite;
    claim
        .set(&["spec", "resourceRef"], json!({"apiVersion": kind.api_version(), "kind": kind.name(), "name": &**name}));
}

/// The labels by which `claim`'s composite and all that it composes can be found.
pub(super) fn labels(claim: &Object) -> impl Iterator<Item = (String, String)> {
    let values = [claim.name(), claim.namespace().unwrap_or_default()];
    CLAIM_LABELS.map(str::to_owned).into_iter().zip(values.map(str::to_owned))
}

/// The composite of a claim that names none: the one that it had before its reference was lost, as it is by
/// `kubectl replace`, or else a name that is free.
pub(super) async fn choose(claim: &Object, kind: &Kind, reader: &dyn Reader) -> Result<Id, String> {
    // An older composite was left by an earlier claim of this name, and may have been left on purpose.
    let created = |object: &Object| object.text(&["metadata", "creationTimestamp"]).map(str::to_owned);
    let is_its_own = |composite: &Object| {
        claim_of(composite).is_some_and(|holder| holder.same_object(&claim.id()))
            && !composite.is_deleting()
            && created(composite) >= created(claim)
    };
    let selector = Selector { labels: labels(claim).collect(), ..Selector::all(kind.clone()) };
    let labelled = reader.list(&selector).await.map_err(|error| format!("cannot list composite resources: {error}"))?;
    if let Some(own) = labelled.iter().filter(|composite| is_its_own(composite)).max_by_key(|own| created(own)) {
        return Ok(own.id());
    }
    for attempt in 0..ATTEMPTS {
        let id = kind.named(&names::composite_name(claim, attempt));
        let holder = reader.get(&id).await.map_err(|error| format!("cannot get {id}: {error}"))?;
        if holder.is_none_or(|holder| is_its_own(&holder)) {
            return Ok(id);
        }
    }
    Err(format!("cannot generate a name for composite resource: {ATTEMPTS} were taken; set spec.resourceRef"))
}
