//! What a remembered verdict does and does not outlive.

use flatplane_object::{Object, object};
use flatplane_plan::skip::{Part, fingerprint};
use serde_json::json;

fn live(size: u32, phase: &str) -> Object {
    object! {
        "metadata": {
            "resourceVersion": format!("{size}-{phase}"),
            "managedFields": [{"manager": "us"}, {"manager": "provider", "subresource": "status", "time": phase}],
        },
        "spec": {"size": size},
        "status": {"phase": phase},
    }
}

#[test]
fn a_write_to_the_status_matters_only_to_an_apply_that_involves_it() {
    let outlives = |part, desired: Object| {
        fingerprint(part, &desired, &live(1, "Creating")) == fingerprint(part, &desired, &live(1, "Ready"))
    };
    assert!(outlives(Part::Main, object! {"spec": {}}));
    assert!(!outlives(Part::Main, object! {"spec": {}, "status": {}}));
    assert!(!outlives(Part::Status, object! {}));
}

#[test]
fn anything_else_changes_the_fingerprint() {
    let (desired, original) = (object! {"spec": {"size": 1}}, live(1, "Ready"));
    let mut disowned = original.clone();
    disowned.set(&["metadata", "managedFields"], json!([{"manager": "them"}]));
    let before = fingerprint(Part::Main, &desired, &original);
    assert_ne!(before, fingerprint(Part::Main, &object! {"spec": {"size": 2}}, &original));
    assert_ne!(before, fingerprint(Part::Main, &desired, &live(2, "Ready")));
    assert_ne!(before, fingerprint(Part::Main, &desired, &disowned));
    for field in [&["metadata", "labels"][..], &["metadata", "uid"], &["data"], &["spec", "status"]] {
        let mut changed = original.clone();
        changed.set(field, "other");
        assert_ne!(before, fingerprint(Part::Main, &desired, &changed), "{field:?}");
    }
    assert_ne!(before, fingerprint(Part::Status, &desired, &original));
}
