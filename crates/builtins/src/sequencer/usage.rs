//! The Usages that make children be deleted in the reverse of their order.

use flatplane_function::{Key, Ready, Resource};
use flatplane_object::{Object, gofmt};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::input::Input;

const LEGACY: &str = "apiextensions.crossplane.io/v1beta1";
const CURRENT: &str = "protection.crossplane.io/v1beta1";
const MAX_NAME: usize = 63;

pub(super) fn key(by: &Key, of: &Key) -> Key {
    format!("{by}-{of}-usage").as_str().into()
}

/// Whether it is a Usage of the version that `input` makes.
pub(super) fn is_usage(object: &Object, input: &Input) -> bool {
    match (api_version(object), kind(object)) {
        (LEGACY, "Usage") => is_legacy(input),
        (CURRENT, "Usage" | "ClusterUsage") => !is_legacy(input),
        _ => false,
    }
}

/// The Usage that keeps `of` for as long as `by` exists.
pub(super) fn new(by: &Object, of: &Object, input: &Input) -> Resource {
    let namespace = of.namespace().filter(|namespace| !namespace.is_empty() && !is_legacy(input));
    let mut usage = Object::default();
    usage.set(&["apiVersion"], if is_legacy(input) { LEGACY } else { CURRENT });
    usage.set(&["kind"], if is_legacy(input) || namespace.is_some() { "Usage" } else { "ClusterUsage" });
    usage.set(&["metadata", "name"], name(by, of));
    usage.set_or_remove(&["metadata", "namespace"], namespace);
    let replay = input.replay_deletion;
    usage.set(
        &["spec"],
        json!({"by": reference(by), "of": reference(of), "reason": "dependency", "replayDeletion": replay}),
    );
    Resource { ready: Ready::True, ..usage.into() }
}

fn name(by: &Object, of: &Object) -> String {
    let stem = gofmt::to_lower([kind(by), by.name(), kind(of), of.name()].join("-").as_bytes());
    let suffix = format!("{:.6}-dependency", hex::encode(Sha256::digest(&stem)));
    match stem.as_bytes().split_at_checked(MAX_NAME - suffix.len() - 1) {
        // Only a stem that was cut has its own last dash serve as the separator.
        Some((kept, [_, ..])) => format!("{}-{suffix}", gofmt::to_utf8(kept.strip_suffix(b"-").unwrap_or(kept))),
        _ => format!("{stem}-{suffix}"),
    }
}

fn reference(object: &Object) -> Value {
    json!({"apiVersion": api_version(object), "kind": kind(object), "resourceRef": {"name": object.name()}})
}

fn is_legacy(input: &Input) -> bool {
    input.usage_version == "v1"
}

fn api_version(object: &Object) -> &str {
    object.text(&["apiVersion"]).unwrap_or_default()
}

fn kind(object: &Object) -> &str {
    object.text(&["kind"]).unwrap_or_default()
}
