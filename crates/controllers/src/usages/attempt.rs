//! The note of a refused delete, which is kept on the object that it was aimed at.

use std::sync::Arc;

use flatplane_object::{Object, object};
use flatplane_plan::{Action, Propagation, Write};

const POLICY: &str = "usage.crossplane.io/deletion-attempt-with-policy";
/// Annotations are copied by backups, claims and patches. This tells the object from its copies.
const TARGET: &str = "flatplane.dev/deletion-attempt-on";

/// The propagation policy of the last refused delete of this very object. Crossplane's notes name no target.
pub(super) fn noted(used: &Object) -> Option<Propagation> {
    let is_for_it = used.annotation(TARGET).is_none_or(|uid| uid == used.uid());
    Propagation::named(used.annotation(POLICY).filter(|_| is_for_it)?)
}

/// The write that notes an attempt, unless it is noted.
pub(super) fn note(used: &Arc<Object>, policy: Propagation) -> Option<Write> {
    let patch = object! {"metadata": {"annotations": {POLICY: policy.name(), TARGET: used.uid()}}};
    let is_noted = noted(used) == Some(policy) && used.annotation(TARGET).is_some();
    (!is_noted).then(|| Action::patch(used, patch).to(format!("annotate {}", used.id())))
}
