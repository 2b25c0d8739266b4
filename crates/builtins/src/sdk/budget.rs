//! The limit on how much one run of a function builds. Lists, wildcards and indexes each multiply a short input.

use flatplane_object::fieldpath::{self, Path, Segment};
use serde_json::Value;

const LIMIT: usize = 128 << 20;

/// What even an object with one field takes: a node of a B-tree.
const OBJECT_SIZE: usize = 640;

/// The bytes that a run has written.
#[derive(Default)]
pub(crate) struct Budget(usize);

impl Budget {
    pub(crate) fn spend(&mut self, bytes: usize) -> Result<(), String> {
        self.0 = self.0.saturating_add(bytes);
        if self.0 > LIMIT { Err(format!("the step writes more than {} MiB in all", LIMIT >> 20)) } else { Ok(()) }
    }

    /// Pays for `value`, and for the objects and padded lists that `path` may make on the way.
    pub(crate) fn spend_on_write(&mut self, path: &Path, value: &Value) -> Result<(), String> {
        let way = path.segments().iter().map(|segment| match segment {
            Segment::Field(name) => OBJECT_SIZE + name.len(),
            Segment::Index(index) => size_of::<Value>() * (index.min(&fieldpath::MAX_INDEX) + 1),
        });
        self.spend(way.sum::<usize>() + size(value))
    }
}

/// About how many bytes of memory it takes.
pub(crate) fn size(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(size).sum(),
            Value::Object(fields) => {
                fields.iter().fold(OBJECT_SIZE, |sum, (key, value)| sum + size_of::<String>() + key.len() + size(value))
            }
            _ => 0,
        }
}
