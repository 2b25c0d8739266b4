//! Reading a dry run's answer, and knowing how long it holds.

use flatplane_object::Object;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{MANAGED_FIELDS, Part, part_of};

/// Whether the `result` of a dry-run apply is `live` again, so that a real apply is needless.
///
/// The resourceVersion and generation do not count, nor the times in `managedFields` and the order that they give it.
pub fn same_after_dry_run(live: &Object, result: &Object) -> bool {
    let timeless = |object: &Object| {
        let mut object = object.clone();
        object.remove(&["metadata", "resourceVersion"]);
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
    let text = if part == Part::Main && desired.get(&["status"]).is_none() {
        let rest = fields_but(Some(live.as_value()), &["metadata", "status"]);
        let metadata = fields_but(live.get(&["metadata"]), &["resourceVersion", "managedFields"]);
        let entries = live.items(MANAGED_FIELDS).iter().filter(|entry| part_of(entry) != Some(Part::Status));
        serde_json::to_vec(&(desired, rest, metadata, Vec::from_iter(entries)))
    } else {
        serde_json::to_vec(&(desired, live))
    };
    #[expect(clippy::expect_used, reason = "only a key that is no string can fail")]
    Sha256::new().chain_update([part as u8]).chain_update(text.expect("JSON values")).finalize().into()
}

fn fields_but<'a>(map: Option<&'a Value>, left_out: &[&str]) -> Vec<(&'a String, &'a Value)> {
    let fields = map.and_then(Value::as_object).into_iter().flatten();
    fields.filter(|(key, _)| !left_out.contains(&key.as_str())).collect()
}

fn take_managed_fields(object: &mut Object) -> Vec<Value> {
    match object.remove(MANAGED_FIELDS) {
        Some(Value::Array(entries)) => entries,
        _ => Vec::new(),
    }
}
