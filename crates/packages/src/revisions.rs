//! What can be told from a revision's fields.

use flatplane_api::package::PACKAGE_LABEL;
use flatplane_object::{Kind, Object, Selector};
use flatplane_xpkg::names::friendly_id;
use serde_json::Value;
use sha2::{Digest, Sha256};

pub(crate) const STATE: &[&str] = &["spec", "desiredState"];
pub(crate) const IMAGE: &[&str] = &["spec", "image"];
pub(crate) const NUMBER: &[&str] = &["spec", "revision"];
pub(crate) const OBJECTS: &[&str] = &["status", "objectRefs"];
pub(crate) const OWNERS: &[&str] = &["metadata", "ownerReferences"];
pub(crate) const HEALTHY: &str = "RevisionHealthy";
pub(crate) const RUNTIME_HEALTHY: &str = "RuntimeHealthy";

/// The revisions of the package of this name, and of any earlier one.
pub(crate) fn of(kind: Kind, package: &str) -> Selector {
    Selector::all(kind).with_label(PACKAGE_LABEL, package)
}

pub(crate) fn package_name(revision: &Object) -> &str {
    revision.label(PACKAGE_LABEL).unwrap_or_default()
}

/// Its reference to the package that owns it.
pub(crate) fn package_reference(revision: &Object) -> Option<&Value> {
    revision.items(OWNERS).iter().find(|owner| owner["name"] == package_name(revision))
}

pub(crate) fn image(revision: &Object) -> &str {
    revision.text(IMAGE).unwrap_or_default()
}

pub(crate) fn number(revision: &Object) -> i64 {
    revision.get(NUMBER).and_then(Value::as_i64).unwrap_or_default()
}

pub(crate) fn is_active(revision: &Object) -> bool {
    revision.text(STATE) == Some("Active") && !revision.is_deleting()
}

/// Whether its health was last judged before its spec changed.
pub(crate) fn is_stale(revision: &Object) -> bool {
    let seen = revision.condition(HEALTHY).and_then(|healthy| healthy.observed_generation);
    seen.is_some_and(|seen| Some(seen) != revision.generation())
}

pub(crate) fn was_healthy(revision: &Object) -> bool {
    revision.condition(HEALTHY).is_some_and(|healthy| healthy.is_true())
}

/// Whether it has done with its objects what its spec asks: taken control of them, or given it up.
pub(crate) fn is_settled(revision: &Object) -> bool {
    was_healthy(revision) && !is_stale(revision)
}

/// Whether it has ever installed objects. Those that it only lists have no UID.
pub(crate) fn has_installed(revision: &Object) -> bool {
    revision.items(OBJECTS).iter().any(|object| object.get("uid").is_some())
}

/// Whether it was made by pulling `resolved`.
pub(crate) fn was_pulled_from(revision: &Object, resolved: &str) -> bool {
    revision.text(&["status", "resolvedImage"]) == Some(resolved)
}

/// Crossplane names a revision by its image's digest. Without a pull that is known only if the reference has it, so
/// otherwise the reference's own hash stands in.
pub(crate) fn name_without_pull(package: &str, image: &str) -> String {
    match image.split_once("@sha256:") {
        Some((_, hash)) => friendly_id(package, hash),
        None => friendly_id(package, &hex::encode(Sha256::digest(image))),
    }
}

/// Whether it is named for no digest, and so can never stand for an image.
pub(crate) fn has_no_digest(revision: &Object) -> bool {
    !image(revision).contains('@') && revision.name() == name_without_pull(package_name(revision), image(revision))
}

pub(crate) fn is_manual(package: &Object) -> bool {
    package.text(&["spec", "revisionActivationPolicy"]).is_some_and(|policy| policy != "Automatic")
}
