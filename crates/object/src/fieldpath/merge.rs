//! Merging one JSON value into another, as Crossplane does it with the Go library mergo.

use serde_json::Value;

use super::Error;
use crate::gofmt::Arg;
use crate::is_zero;

/// How a value is merged into one that is already there. Objects are always merged key by key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MergeOptions {
    /// An existing value stays, unless it is null, false, zero or empty.
    pub keep_values: bool,
    /// Lists are joined. Items that are already there are left out, but only if the list is the whole value.
    pub append_lists: bool,
}

impl MergeOptions {
    /// The result of merging `new` into `existing`.
    pub fn merge(self, mut existing: Value, mut new: Value) -> Result<Value, Error> {
        match (&existing, &mut new) {
            (Value::Null, _) | (_, Value::Null) => return Ok(new),
            (Value::Array(old), Value::Array(items)) if self.append_lists => {
                if old.is_empty() && items.is_empty() {
                    // Upstream is left with a nil slice, which it writes as null.
                    return Ok(Value::Null);
                }
                items.retain(|item| !old.contains(item));
            }
            _ => {}
        }
        self.merge_into(&mut existing, new)?;
        Ok(existing)
    }

    fn merge_into(self, existing: &mut Value, new: Value) -> Result<(), Error> {
        match (existing, new) {
            (Value::Object(old), Value::Object(new)) if !old.is_empty() || !new.values().all(Value::is_null) => {
                for (key, value) in new {
                    if !(self.keep_values && value.is_null()) {
                        self.merge_into(old.entry(key).or_insert(Value::Null), value)?;
                    }
                }
            }
            (Value::Array(old), Value::Array(new)) if self.append_lists => old.extend(new),
            (old, Value::Array(_)) if self.append_lists && !old.is_null() => {
                return Err(Error::Mismatch(format!(
                    "failed to merge values: cannot append two slices with different type ([]interface {{}}, {})",
                    Arg::from(&*old).type_name()
                )));
            }
            (old, new) if is_zero(old) => *old = new,
            (old, new) if !self.keep_values => *old = new,
            _ => {}
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn keeps_only_values_that_are_not_empty() {
        let keep = MergeOptions { keep_values: true, append_lists: false };
        let merged = keep.merge(json!({"a": 1, "b": 0, "c": [1]}), json!({"a": 2, "b": 2, "c": [2], "d": null}));
        assert_eq!(merged, Ok(json!({"a": 1, "b": 2, "c": [1]})));
    }

    #[test]
    fn drops_duplicates_only_at_the_top() {
        let append = MergeOptions { keep_values: false, append_lists: true };
        assert_eq!(append.merge(json!([1]), json!([1, 2])), Ok(json!([1, 2])));
        assert_eq!(append.merge(json!({"a": [1]}), json!({"a": [1, 2]})), Ok(json!({"a": [1, 1, 2]})));
    }
}
