//! Reading a dry run's answer, and knowing how long it holds.

use flatplane_object::Object;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{MANAGED_FIELDS, Part, part_of};

const RESOURCE_VERSION: &[&str] = &["metadata", "resourceVersion"];

/// Whether the `result` of a dry-run apply is `live` again, so that a real apply is needless.
///
/// The resourceVersion and generation do not count, nor the times in `managedFields` and the order that they give it.
pub fn same_after_dry_run(live: &Object, result: &Object) -> bool {
    let timeless = |object: &Object| {
        let mut object = object.clone();
        object.remove(RESOURCE_VERSION);
        object.remove(&["metadata", "generation"]);
        let mut entries = take_managed_fields(&mut object);
        for entry in entries.iter_mut().filter_map(Value::as_object_mut) {
            entry.remove("time");
        }
        entries.sort_by_cached_key(Value::to_string);
        (object, entries)
    };
    timeless(live) == timeless(result)
}

/// The key under which to remember what applying `desired` to `live` does.
///
/// It changes with either object. But an apply that says nothing of the status does not depend on it, so then it
/// survives writes to the status.
pub fn fingerprint(part: Part, desired: &Object, live: &Object) -> [u8; 32] {
    let mut live = live.clone();
    if part == Part::Main && desired.get(&["status"]).is_none() {
        live.remove(&["status"]);
        live.remove(RESOURCE_VERSION);
        let mut entries = take_managed_fields(&mut live);
        entries.retain(|entry| part_of(entry) != Some(Part::Status));
        live.set(MANAGED_FIELDS, entries);
    }
    let hash = Sha256::new().chain_update([part as u8]).chain_update(desired.as_value().to_string());
    hash.chain_update(live.as_value().to_string()).finalize().into()
}

fn take_managed_fields(object: &mut Object) -> Vec<Value> {
    match object.remove(MANAGED_FIELDS) {
        Some(Value::Array(entries)) => entries,
        _ => Vec::new(),
    }
}
