//! Takes over the fields of a child that Kubeless made.
//!
//! An apply removes only fields that its manager has. Without this, a Secret that an earlier spec mounted would stay
//! mounted beside whatever code comes next.

use flatplane_object::{Object, object};
use serde_json::Value;

use super::MANAGER;
use crate::overlay::overlay;

/// The patch, if any, that makes ours what was written to `live` before our first apply.
pub(super) fn patch(live: &Object) -> Option<Object> {
    let entries = live.items(&["metadata", "managedFields"]).iter().cloned().filter_map(Object::from_value);
    let is_ours = |entry: &Object| entry.text(&["manager"]) == Some(MANAGER);
    let is_first = !entries.clone().any(|entry| is_ours(&entry));
    // The second name is the API server's, for the fields of an object that had no managers.
    let is_earlier = |entry: &Object| {
        (is_first || entry.text(&["manager"]) == Some("before-first-apply"))
            && entry.text(&["operation"]) == Some("Update")
            && entry.text(&["subresource"]).is_none()
            && entry.text(&["apiVersion"]) == Some(live.kind().api_version())
    };
    if !entries.clone().any(|entry| is_earlier(&entry)) {
        return None;
    }
    let (taken, others): (Vec<_>, Vec<_>) = entries.partition(|entry| is_ours(entry) || is_earlier(entry));
    let mut own = Object::default();
    for mut entry in taken {
        // To have the replicas and then leave them out would reset them to one.
        if !is_ours(&entry) {
            entry.remove(&["fieldsV1", "f:spec", "f:replicas"]);
        }
        overlay(&mut own, &entry);
    }
    overlay(&mut own, &object! {"manager": MANAGER, "operation": "Apply"});
    let entries: Vec<Value> = others.into_iter().chain([own]).map(Value::from).collect();
    Some(object! {"metadata": {"managedFields": entries}})
}
