//! What a write would leave, for when the server cannot be asked. It is shown to people, and decides nothing.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_object::{Kind, Object};
use serde_json::Value;

use super::{
    MANAGED_FIELDS, Part, Verdict,
    fields::{Step, below},
    is_apply_by,
    schema::{List, Map, Schema, Slot, Storage},
    stored,
};

/// `live` after a forced apply of `desired`, but for its `managedFields`, new defaults and admission control.
pub fn estimate(schema: &Schema, manager: &str, part: Part, desired: &Object, live: &Object) -> Object {
    let (ours, others): (Vec<_>, Vec<_>) =
        live.items(MANAGED_FIELDS).iter().partition(|entry| is_apply_by(entry, manager, part));
    let [ours, others] = [ours, others].map(|entries| entries.iter().map(|entry| &entry["fieldsV1"]).collect());
    let owners = Owners { ours, others };
    let (desired, mut next) = (with_string_data_stored(desired), live.clone());
    for name in names(Some(desired.as_value()), live.as_value()) {
        let is_written = if part == Part::Status { name == "status" } else { !schema.discards(part, name) };
        if let Some(slot) = schema.top(name).filter(|_| is_written) {
            let (desired, live) = (desired.get(&[name]), live.get(&[name]));
            next.set_or_remove(&[name], merge(schema, slot, desired, live, &owners.below(&Step::Field(name))));
        }
    }
    next
}

/// What replacing `live` with `desired` would do and leave, as far as the schema tells of defaults and spellings.
pub fn estimate_update(schema: &Schema, desired: &Object, live: &Object) -> (Verdict, Object) {
    let mut verdict = Verdict::Unchanged;
    let root = Slot::new(schema.root, Storage::Json);
    let next = replace(schema, Some(&root), Some(desired.as_value()), Some(live.as_value()), &mut verdict);
    (verdict, next.and_then(Object::from_value).unwrap_or_default())
}

fn replace(
    schema: &Schema,
    slot: Option<&Slot>,
    desired: Option<&Value>,
    live: Option<&Value>,
    verdict: &mut Verdict,
) -> Option<Value> {
    let r#type = slot.map(|slot| schema.get(slot.r#type));
    match (desired, live, r#type.and_then(|it| it.map.as_ref()), r#type.and_then(|it| it.list.as_ref())) {
        _ if desired == live => live.cloned(),
        (Some(desired @ Value::Object(_)), Some(live @ Value::Object(_)), Some(map), _) => {
            let field = |name: &str| {
                Some((name.to_owned(), replace(schema, map.slot(name), desired.get(name), live.get(name), verdict)?))
            };
            Some(names(Some(desired), live).into_iter().filter_map(field).collect())
        }
        (Some(Value::Array(desired)), Some(Value::Array(live)), _, Some(list)) if desired.len() == live.len() => {
            let slot = Slot::new(list.items, Storage::Json);
            let item = |(desired, live)| replace(schema, Some(&slot), Some(desired), Some(live), verdict);
            Some(desired.iter().zip(live).filter_map(item).collect())
        }
        _ => {
            let own = slot.map_or(Verdict::Unsure, |slot| stored::compare(schema, slot, desired, live));
            *verdict = own.max(*verdict);
            if own == Verdict::Unchanged { live } else { desired }.cloned()
        }
    }
}

/// The parts of `managedFields` that are about one value.
struct Owners<'a> {
    ours: Vec<&'a Value>,
    others: Vec<&'a Value>,
}

impl Owners<'_> {
    fn below(&self, step: &Step<'_>) -> Self {
        let [ours, others] =
            [&self.ours, &self.others].map(|sets| sets.iter().filter_map(|set| below(set, step)).collect());
        Self { ours, others }
    }

    /// Whether the value goes whole once we no longer want it.
    fn is_ours_alone(&self) -> bool {
        let is_member = |set: &&Value| set.get(".").is_some() || set.as_object().is_some_and(|set| set.is_empty());
        self.others.is_empty() && self.ours.iter().any(is_member)
    }
}

fn merge(
    schema: &Schema,
    slot: &Slot,
    desired: Option<&Value>,
    live: Option<&Value>,
    owners: &Owners<'_>,
) -> Option<Value> {
    let (desired, r#type) = (desired.filter(|value| !value.is_null()), schema.get(slot.r#type));
    let merged: Value = match (desired, live, r#type.granular_map(), r#type.granular_list()) {
        (_, None, ..) => {
            return desired.filter(|_| stored::compare(schema, slot, desired, None) != Verdict::Unchanged).cloned();
        }
        (None, ..) if owners.ours.is_empty() => return live.cloned(),
        (None, ..) if owners.is_ours_alone() => return slot.default.as_deref().cloned(),
        (None | Some(Value::Object(_)), Some(live @ Value::Object(_)), Some(map), _) => {
            fields(schema, map, desired, live, owners)
        }
        (None | Some(Value::Array(_)), Some(Value::Array(live)), _, Some(list)) => {
            items(schema, list, desired.and_then(Value::as_array).map_or(&[], Vec::as_slice), live, owners)
        }
        (Some(_), ..) if stored::compare(schema, slot, desired, live) != Verdict::Unchanged => return desired.cloned(),
        _ => return live.cloned(),
    };
    (desired.is_some() || !flatplane_object::is_zero(&merged)).then_some(merged)
}

fn fields(schema: &Schema, map: &Map, desired: Option<&Value>, live: &Value, owners: &Owners<'_>) -> Value {
    let field = |name: &str| {
        let (desired, live) = (desired.and_then(|desired| desired.get(name)), live.get(name));
        let value = match map.slot(name) {
            Some(slot) => merge(schema, slot, desired, live, &owners.below(&Step::Field(name))),
            None => desired.or(live).cloned(),
        };
        Some((name.to_owned(), value?))
    };
    names(desired, live).into_iter().filter_map(field).collect()
}

/// Ours take the places that they had, in the order in which they are sent. New ones come last.
fn items(schema: &Schema, list: &List, desired: &[Value], live: &[Value], owners: &Owners<'_>) -> Value {
    let steps =
        |items: &[Value]| -> Result<Vec<_>, _> { items.iter().map(|item| Step::to_item(schema, list, item)).collect() };
    let (Ok(wanted), Ok(held)) = (steps(desired), steps(live)) else { return desired.into() };
    let slot = Slot::new(list.items, Storage::Json);
    let item = |step: &Step<'_>, desired: Option<&Value>| {
        let live = held.iter().zip(live).find_map(|(other, item)| (other == step).then_some(item));
        merge(schema, &slot, desired, live, &owners.below(step))
    };
    let mut ours = wanted.iter().zip(desired).filter_map(|(step, desired)| item(step, Some(desired)));
    let kept = held.iter().filter_map(|step| if wanted.contains(step) { ours.next() } else { item(step, None) });
    let kept: Vec<Value> = kept.collect();
    kept.into_iter().chain(ours).collect()
}

fn names<'a>(desired: Option<&'a Value>, live: &'a Value) -> BTreeSet<&'a str> {
    desired.into_iter().chain([live]).filter_map(Value::as_object).flat_map(|map| map.keys()).map(|it| &**it).collect()
}

fn with_string_data_stored(desired: &Object) -> Object {
    let mut stored = desired.clone();
    if desired.kind() == Kind::secret() {
        stored.remove(&["stringData"]);
        for (key, text) in desired.strings(&["stringData"]) {
            stored.set(&["data", &key], BASE64_STANDARD.encode(text));
        }
    }
    stored
}
