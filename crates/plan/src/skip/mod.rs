//! The rule that skips an apply: no needless write, and no missed one.
//!
//! A forced server-side apply sets its manager's fields to exactly those sent, and merges their values into the live
//! object. So it changes nothing if the manager already owns exactly those fields (`fields`), and each value, as the
//! server would store it, is already there (`merge`, `stored`).
//!
//! A write that moves only the resourceVersion, the generation or the time on our own `managedFields` entry counts as
//! no change. The server makes one each time it is sent a status that it discards, or a NetworkPolicy with an empty
//! list, and once to store defaults that it had been adding on every read. Those are the most needless writes of all.

mod builtin;
mod dry_run;
mod estimate;
mod fields;
mod merge;
mod openapi;
mod schema;
mod stored;

pub use dry_run::{fingerprint, same_after_dry_run};
pub use estimate::{estimate, estimate_update};
use fields::FieldSet;
use flatplane_object::Object;
use merge::Merge;
pub use schema::Schema;
use serde_json::Value;

/// What an apply is sent to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Part {
    /// The object.
    Main,
    /// Its `/status` subresource.
    Status,
}

/// What an apply would do. The verdict on a whole is the greatest of those on its parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Verdict {
    /// The server would accept it and change nothing. This is certain, admission control aside.
    Unchanged,
    /// Only a dry run can tell.
    Unsure,
    /// The server would write or refuse, unless it normalises the difference away in a manner not known here.
    Changed,
}

const MANAGED_FIELDS: &[&str] = &["metadata", "managedFields"];

/// Judges a forced apply of `desired` by `manager`, given the `live` object with its `managedFields`.
pub fn judge(schema: &Schema, manager: &str, part: Part, desired: &Object, live: &Object) -> Verdict {
    match preconditions(schema, part, desired, live) {
        Verdict::Unchanged => {}
        verdict => return verdict,
    }
    let wanted = match FieldSet::applied(schema, part, desired) {
        Ok(wanted) => wanted,
        Err(verdict) => return verdict,
    };
    let (ours, others): (Vec<_>, Vec<_>) =
        live.items(MANAGED_FIELDS).iter().partition(|entry| is_apply_by(entry, manager, part));
    let ownership = match ours.as_slice() {
        // The first apply to an object that tracks no managers gives whatever fields it has to a made-up one.
        [] if wanted.is_empty() && others.is_empty() => Verdict::Unsure,
        [] if wanted.is_empty() => Verdict::Unchanged,
        [] => Verdict::Changed,
        [entry] if entry.get("apiVersion") != desired.get(&["apiVersion"]) => Verdict::Changed,
        [entry] => match FieldSet::parse(&entry["fieldsV1"]) {
            Some(owned) if owned == wanted => Verdict::Unchanged,
            Some(_) => Verdict::Changed,
            None => Verdict::Unsure,
        },
        _ => Verdict::Unsure,
    };
    if ownership == Verdict::Changed {
        return ownership;
    }
    ownership.max(Merge::new(schema, others).object(part, desired, live))
}

/// Checks the fields that say which object is meant. They have no owner and are not merged.
fn preconditions(schema: &Schema, part: Part, desired: &Object, live: &Object) -> Verdict {
    let has_managed_fields = desired.get(MANAGED_FIELDS).is_some_and(|entries| !entries.is_null());
    if has_managed_fields || (part == Part::Status && !schema.has_status_subresource()) {
        return Verdict::Changed;
    }
    if desired.kind() != live.kind() || desired.name() != live.name() {
        return Verdict::Unsure;
    }
    let check = |field| match (desired.get(&["metadata", field]), live.get(&["metadata", field])) {
        // The server drops a namespace from a cluster-scoped object.
        (None, _) | (_, None) => Verdict::Unchanged,
        (desired, live) if desired == live => Verdict::Unchanged,
        (Some(Value::String(text)), _) if !text.is_empty() => Verdict::Changed,
        _ => Verdict::Unsure,
    };
    check("namespace").max(check("uid")).max(check("resourceVersion"))
}

/// The names of an object's field managers.
pub(crate) fn managers(object: &Object) -> Vec<&str> {
    object.items(MANAGED_FIELDS).iter().filter_map(|entry| entry["manager"].as_str()).collect()
}

fn is_apply_by(entry: &Value, manager: &str, part: Part) -> bool {
    entry["manager"] == manager && entry["operation"] == "Apply" && part_of(entry) == Some(part)
}

/// What a `managedFields` entry's writes went to; `None` for any other subresource.
fn part_of(entry: &Value) -> Option<Part> {
    match entry["subresource"].as_str() {
        None | Some("") => Some(Part::Main),
        Some("status") => Some(Part::Status),
        Some(_) => None,
    }
}

/// The greatest of some verdicts, looking no further than the first change.
fn greatest(verdicts: impl IntoIterator<Item = Verdict>) -> Verdict {
    let mut greatest = Verdict::Unchanged;
    for verdict in verdicts {
        greatest = greatest.max(verdict);
        if greatest == Verdict::Changed {
            break;
        }
    }
    greatest
}
