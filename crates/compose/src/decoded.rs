//! A revision is decoded once, however many composites use it.

use std::sync::{Arc, Weak};

use flatplane_api::revision::{Revision, Spec};
use flatplane_object::{DecodeError, Object};
use parking_lot::Mutex;

/// Each spec by the very object that it is of. An object cannot change while a weak reference leads to it.
static SPECS: Mutex<Vec<(Weak<Object>, Spec)>> = Mutex::new(Vec::new());

/// The spec of `revision`. Its steps' inputs are shared with every other caller's.
pub(crate) fn spec(revision: &Arc<Object>) -> Result<Spec, DecodeError> {
    let key = Arc::downgrade(revision);
    let known = SPECS.lock().iter().find(|(of, _)| of.ptr_eq(&key)).map(|(_, spec)| spec.clone());
    if let Some(spec) = known {
        return Ok(spec);
    }
    let Revision { spec, .. } = revision.decode()?;
    let mut specs = SPECS.lock();
    specs.retain(|(of, _)| of.strong_count() > 0);
    specs.push((key, spec.clone()));
    Ok(spec)
}

#[cfg(test)]
mod tests {
    use flatplane_object::object;

    use super::*;

    #[test]
    fn a_spec_is_shared_until_its_revision_changes() {
        let step = serde_json::json!({"step": "a", "functionRef": {"name": "f"}, "input": {}});
        let kind = serde_json::json!({"apiVersion": "g/v1", "kind": "App"});
        let mut revision = Arc::new(
            object! {"metadata": {"name": "r"}, "spec": {"compositeTypeRef": kind, "pipeline": [step], "revision": 1}},
        );
        let input = |revision: &Arc<Object>| spec(revision).unwrap().pipeline.remove(0).input.unwrap();
        assert!(Arc::ptr_eq(&input(&revision), &input(&revision)));
        Arc::make_mut(&mut revision).set(&["spec", "mode"], "Other");
        assert_eq!(spec(&revision).unwrap().mode, "Other");
    }
}
