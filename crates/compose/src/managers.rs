//! Moves an object from client-side to server-side apply.

use flatplane_object::{Object, object};
use serde_json::{Value, json};

/// The patch, if any, that must go before our next apply to `live`.
///
/// An object from before server-side apply has managers that would keep its dropped fields for ever. They are all
/// reset, and after the first apply the one that this leaves behind is removed.
pub(crate) fn upgrade(live: &Object, is_ours: impl Fn(&str) -> bool) -> Option<Object> {
    let entries = live.items(&["metadata", "managedFields"]);
    let is_left_behind = |entry: &Value| entry["manager"] == "before-first-apply";
    let kept: Vec<Value> = if entries.iter().filter_map(|entry| entry["manager"].as_str()).any(is_ours) {
        entries.iter().find(|entry| is_left_behind(entry))?;
        entries.iter().filter(|entry| !is_left_behind(entry)).cloned().collect()
    } else {
        vec![json!({})]
    };
    (kept != entries).then(|| object! {"metadata": {"managedFields": kept}})
}
