//! Inputs to start from, most of them out of the other tests' cases.

use std::{fs, path::Path};

use serde_json::Value;

pub(crate) fn of(texts: &[&str]) -> Vec<Vec<u8>> {
    texts.iter().map(|text| text.as_bytes().to_vec()).collect()
}

/// A file of the repository.
pub(crate) fn file(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)).unwrap()
}

/// What is at `pointer` in each case of these files in `folder`: a string as it is, and anything else as JSON.
pub(crate) fn cases(folder: &str, names: &[&str], pointer: &str) -> Vec<Vec<u8>> {
    let text: String = names.iter().map(|name| file(&format!("crates/{folder}/{name}.jsonl"))).collect();
    let seed = |line| match serde_json::from_str::<Value>(line).ok()?.pointer(pointer)? {
        Value::String(text) => Some(text.clone().into_bytes()),
        other => Some(other.to_string().into_bytes()),
    };
    text.lines().filter_map(seed).collect()
}
