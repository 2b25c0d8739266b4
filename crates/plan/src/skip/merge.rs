//! Whether merging the desired values into the live object would alter it.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_object::{Kind, Object};
use serde_json::Value;

use super::{
    Part, Verdict,
    fields::{Step, UNOWNED_METADATA, below},
    greatest,
    schema::{List, Map, Schema, Slot, Storage},
    stored,
};

/// A walk over a desired object whose fields our manager already owns, and whose shape the schema allows.
pub(super) struct Merge<'a> {
    schema: &'a Schema,
    /// The `managedFields` entries that are not ours.
    others: Vec<&'a Value>,
    path: Vec<Step<'a>>,
    /// Whether the server undoes whatever is merged here. A custom resource's `/status` does so outside the status,
    /// but only after it has settled who owns what.
    reverted: bool,
}

impl<'a> Merge<'a> {
    pub(super) fn new(schema: &'a Schema, others: Vec<&'a Value>) -> Self {
        Self { schema, others, path: Vec::new(), reverted: false }
    }

    pub(super) fn object(mut self, part: Part, desired: &'a Object, live: &'a Object) -> Verdict {
        let schema = self.schema;
        let is_secret = desired.kind() == Kind::secret();
        greatest(entries(desired.as_value()).map(|(name, value)| {
            let Some(slot) = schema.top(name) else { return Verdict::Changed };
            let held = live.get(&[name]);
            self.reverted = part == Part::Status && name != "status" && !schema.is_built_in();
            self.at(Step::Field(name), |merge| match name {
                _ if schema.discards(part, name) => stored::discarded(schema, slot.r#type, value, held),
                "metadata" => merge.metadata(slot, value, held),
                "stringData" if is_secret => merge.string_data(value, live),
                "data" if is_secret && entries(value).any(|(key, _)| desired.get(&["stringData", key]).is_some()) => {
                    Verdict::Unsure
                }
                _ => merge.value(slot, value, held),
            })
        }))
    }

    fn at(&mut self, step: Step<'a>, judge: impl FnOnce(&mut Self) -> Verdict) -> Verdict {
        self.path.push(step);
        let verdict = judge(self);
        self.path.pop();
        verdict
    }

    fn value(&mut self, slot: &Slot, desired: &'a Value, live: Option<&'a Value>) -> Verdict {
        let r#type = self.schema.get(slot.r#type);
        match (desired, live, r#type.granular_map(), r#type.granular_list()) {
            (Value::Object(_), Some(live @ Value::Object(_)), Some(map), _) => {
                greatest(entries(desired).map(|(name, value)| self.field(map, name, value, live)))
            }
            (Value::Array(desired), Some(Value::Array(live)), _, Some(list)) => self.items(list, desired, live),
            // A null merges as an empty collection, unless there is nothing to merge it with.
            (Value::Null, Some(Value::Object(live)), Some(_), _) if !live.is_empty() => Verdict::Unchanged,
            (Value::Null, Some(Value::Array(live)), None, Some(_)) if !live.is_empty() => Verdict::Unchanged,
            _ => self.replacement(slot, desired, live),
        }
    }

    fn metadata(&mut self, slot: &Slot, desired: &'a Value, live: Option<&'a Value>) -> Verdict {
        let (Some(map), Some(live)) = (&self.schema.get(slot.r#type).map, live) else { return Verdict::Unsure };
        greatest(entries(desired).map(|(name, value)| match map.slot(name) {
            Some(slot) if UNOWNED_METADATA.contains(&name) => {
                stored::discarded(self.schema, slot.r#type, value, live.get(name))
            }
            _ => self.field(map, name, value, live),
        }))
    }

    fn field(&mut self, map: &Map, name: &'a str, desired: &'a Value, live_parent: &'a Value) -> Verdict {
        let Some(slot) = map.slot(name) else { return Verdict::Changed };
        self.at(Step::Field(name), |merge| merge.value(slot, desired, live_parent.get(name)))
    }

    /// The merge keeps other managers' items where they are, and puts ours in the order that we send them.
    fn items(&mut self, list: &List, desired: &'a [Value], live: &'a [Value]) -> Verdict {
        let steps = |items: &[Value]| -> Result<Vec<_>, _> {
            items.iter().map(|item| Step::to_item(self.schema, list, item)).collect()
        };
        let (Ok(wanted), Ok(held)) = (steps(desired), steps(live)) else { return Verdict::Unsure };
        let ours: BTreeSet<_> = wanted.iter().collect();
        let held: Vec<_> = held.iter().zip(live).filter(|(step, _)| ours.contains(step)).collect();
        if self.reverted && !held.iter().map(|(step, _)| *step).eq(&wanted) {
            return self.respelled();
        }
        if held.len() != wanted.len() {
            // We own an item that is missing or doubled: the server rewrote its key, or an update repeated it.
            return Verdict::Unsure;
        }
        let slot = Slot::new(list.items, Storage::Json);
        greatest(wanted.iter().zip(desired).zip(held).map(|((step, item), (held_step, held))| {
            match step == held_step {
                true => self.at(step.clone(), |merge| merge.value(&slot, item, Some(held))),
                false => Verdict::Changed,
            }
        }))
    }

    fn replacement(&self, slot: &Slot, desired: &Value, live: Option<&Value>) -> Verdict {
        if live.is_some_and(|live| stored::identical(desired, live)) {
            return Verdict::Unchanged;
        }
        if self.reverted {
            return self.respelled();
        }
        match stored::compare(self.schema, slot, Some(desired), live) {
            Verdict::Unchanged => self.respelled(),
            // Had a client removed a field of ours, we would no longer own it. So the server dropped it, and may
            // again. An empty list is the exception, as it may have no owner.
            Verdict::Changed if live.is_none() && !desired.as_array().is_some_and(Vec::is_empty) => Verdict::Unsure,
            verdict => verdict,
        }
    }

    /// The verdict on sending a value that differs from the live one only until it is stored. Conflicts are found
    /// before that, so it takes the field from anyone who shares it.
    fn respelled(&self) -> Verdict {
        let shared = self.others.iter().any(|entry| self.path.iter().try_fold(&entry["fieldsV1"], below).is_some());
        if shared { Verdict::Unsure } else { Verdict::Unchanged }
    }

    /// A Secret's `stringData` is owned under that name, and stored in `data`.
    fn string_data(&self, desired: &Value, live: &Object) -> Verdict {
        let values = entries(desired).map(|(key, value)| match (value.as_str(), live.get(&["data", key])) {
            (Some(text), Some(held)) if *held == BASE64_STANDARD.encode(text) => Verdict::Unchanged,
            (Some(_), None | Some(Value::String(_))) => Verdict::Changed,
            _ => Verdict::Unsure,
        });
        greatest(values).max(self.respelled())
    }
}

fn entries(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}
