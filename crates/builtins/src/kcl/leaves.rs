//! Patches an object with another, leaf by leaf.
//!
//! Upstream spells out each leaf's field path and sets that. So lists merge by position, an empty list or map sets
//! nothing, and a key with a dot in it is two keys, except among labels and annotations.

use std::fmt::Write;

use flatplane_object::{
    Object,
    fieldpath::{self, Path},
};
use serde_json::Value;

use super::release::Release;
use crate::sdk::budget::Budget;

pub(super) struct Leaves {
    release: Release,
    /// The paths that are never set.
    spared: &'static [&'static str],
    budget: Budget,
}

impl Leaves {
    pub(super) fn new(release: Release, spared: &'static [&'static str]) -> Self {
        Self { release, spared, budget: Budget::default() }
    }

    pub(super) fn copy(&mut self, from: &Object, to: &mut Object) -> Result<(), String> {
        self.walk(from.as_value(), &mut String::new(), 0, to)
    }

    fn walk(&mut self, value: &Value, path: &mut String, depth: usize, to: &mut Object) -> Result<(), String> {
        let length = path.len();
        match value {
            Value::Object(fields) => {
                let is_bracketed = path.ends_with(".metadata.annotations") || path.ends_with(".metadata.labels");
                for (key, field) in fields {
                    path.extend(if is_bracketed { ["[", key, "]"] } else { [".", key, ""] });
                    self.walk(field, path, depth + 1, to)?;
                    path.truncate(length);
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    write!(path, "[{index}]").map_err(|error| error.to_string())?;
                    self.walk(item, path, depth + 1, to)?;
                    path.truncate(length);
                }
            }
            leaf => self.set(path.strip_prefix('.').unwrap_or(path), depth, leaf, to)?,
        }
        Ok(())
    }

    fn set(&mut self, text: &str, depth: usize, leaf: &Value, to: &mut Object) -> Result<(), String> {
        if self.spared.contains(&text) {
            return Ok(());
        }
        let failed = |error: fieldpath::Error| format!("cannot set {text}: {error}");
        let path: Path = text.parse().map_err(failed)?;
        match path.get(to.as_value()) {
            Err(fieldpath::Error::NotFound(why))
                if self.release.patches_grow_lists || why.contains("no such field") =>
            {
                // A key that spells out a path can make far more than the output holds.
                if path.segments().len() > depth {
                    self.budget.spend_on_write(&path, leaf)?;
                }
            }
            Err(error @ fieldpath::Error::NotFound(_)) => return Err(failed(error) + "; v0.10.9 and later add it"),
            other => drop(other.map_err(failed)?),
        }
        path.set(to.fields_mut(), leaf.clone()).map_err(failed)
    }
}
