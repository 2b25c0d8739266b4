//! Which old revisions may be deleted.
//!
//! Invariant: history takes nothing with it. The garbage collector deletes what a revision alone owns, and an XRD
//! takes its composites along. So a revision goes only once it has left its objects with the package as their owner,
//! and its successor has proved that it can take them.

use std::sync::Arc;

use flatplane_object::Object;
use serde_json::Value;

use crate::revisions::{OBJECTS, has_installed, is_active, is_settled};

/// Those of `others`, sorted newest first, that are beyond the limit and whose objects are safe.
pub(super) fn surplus<'a>(package: &Object, current: &Object, others: &'a [Arc<Object>]) -> Vec<&'a Arc<Object>> {
    let limit = package.get(&["spec", "revisionHistoryLimit"]).and_then(Value::as_u64).filter(|limit| *limit > 0);
    let succeeded = is_active(current) && is_settled(current);
    let is_spare = |revision: &&Arc<Object>| {
        let has_let_go = revision.items(OBJECTS).is_empty() || is_settled(revision);
        revision.is_controlled_by(package)
            && !is_active(revision)
            && !revision.is_paused()
            && has_let_go
            && (succeeded || !has_installed(revision))
    };
    let kept = limit.and_then(|limit| usize::try_from(limit).ok()).unwrap_or(usize::MAX);
    others.iter().skip(kept).filter(is_spare).collect()
}

#[cfg(test)]
mod tests {
    use flatplane_object::object;
    use serde_json::json;

    use super::*;

    fn revision(state: &str) -> Object {
        object! {
            "metadata": {"generation": 2, "ownerReferences": [{"uid": "package", "controller": true}]},
            "spec": {"desiredState": state},
            "status": {
                "objectRefs": [{"name": "a", "uid": "a"}],
                "conditions": [{"type": "RevisionHealthy", "status": "True", "observedGeneration": 2}],
            },
        }
    }

    fn goes(limit: i64, current: &Object, oldest: Object) -> bool {
        let package = object! {"metadata": {"uid": "package"}, "spec": {"revisionHistoryLimit": limit}};
        !surplus(&package, current, &[revision("Inactive"), oldest].map(Arc::new)).is_empty()
    }

    #[test]
    fn only_what_is_beyond_the_limit_goes() {
        let by_limit = [-1, 0, 1, 2].map(|limit| goes(limit, &revision("Active"), revision("Inactive")));
        assert_eq!(by_limit, [false, false, true, false]);
    }

    #[test]
    fn a_revision_stays_while_anything_may_depend_on_it() {
        for (path, value) in [
            (&["spec", "desiredState"][..], json!("Active")),
            (&["metadata", "generation"], json!(3)),
            (&["metadata", "ownerReferences"], json!([])),
            (&["metadata", "annotations", "crossplane.io/paused"], json!("true")),
            (&["status", "conditions"], json!([])),
        ] {
            let mut oldest = revision("Inactive");
            oldest.set(path, value);
            assert!(!goes(1, &revision("Active"), oldest), "{path:?}");
        }
        let mut failing = revision("Active");
        failing.remove(&["status"]);
        for current in [revision("Inactive"), failing] {
            assert!(!goes(1, &current, revision("Inactive")));
            let mut never_installed = revision("Inactive");
            never_installed.remove(&["status"]);
            assert!(goes(1, &current, never_installed));
        }
    }
}
