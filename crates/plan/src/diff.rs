//! How two forms of one object differ, field by field.

use flatplane_object::{
    Map, Object,
    fieldpath::{Path, Segment},
};
use serde_json::Value;

/// What the server keeps in `metadata` about any write.
const BOOKKEEPING: [&str; 3] = ["resourceVersion", "generation", "managedFields"];

/// One field that differs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference<'a> {
    /// Where it is.
    pub path: Path,
    /// What it was, if it was there.
    pub before: Option<&'a Value>,
    /// What it is, if it is still there.
    pub after: Option<&'a Value>,
}

impl Difference<'_> {
    /// The same, with a map or a list that only one side has taken apart.
    pub fn leaves(self) -> Vec<Self> {
        let (Some(only), None) = (self.before.or(self.after), self.before.and(self.after)) else { return vec![self] };
        let parts: Vec<(Segment, &Value)> = match only {
            Value::Object(map) => map.iter().map(|(key, value)| (Segment::Field(key.as_str().into()), value)).collect(),
            Value::Array(items) => items.iter().enumerate().map(|(at, value)| (Segment::Index(at), value)).collect(),
            _ => Vec::new(),
        };
        if parts.is_empty() {
            return vec![self];
        }
        let part = |(segment, value)| Self {
            path: [self.path.segments(), &[segment]].concat().into(),
            before: self.before.and(Some(value)),
            after: self.after.and(Some(value)),
        };
        parts.into_iter().map(part).flat_map(Self::leaves).collect()
    }
}

/// The JSON merge patch that turns `before` into `after`.
pub fn merge_patch(before: &Object, after: &Object) -> Object {
    fn between(before: &Value, after: &Value) -> Value {
        let (Some(before), Some(after)) = (before.as_object(), after.as_object()) else { return after.clone() };
        let gone = before.keys().filter(|key| !after.contains_key(*key)).map(|key| (key.clone(), Value::Null));
        let changed = after.iter().filter(|(key, value)| before.get(*key) != Some(value));
        gone.chain(changed.map(|(key, value)| (key.clone(), between(before.get(key).unwrap_or(&Value::Null), value))))
            .collect()
    }
    Object::from_value(between(before.as_value(), after.as_value())).unwrap_or_default()
}

/// `object` after a JSON merge patch.
pub fn patched(object: &Object, patch: &Object) -> Object {
    fn apply(value: Option<Value>, patch: &Value) -> Value {
        let Value::Object(changes) = patch else { return patch.clone() };
        let mut fields = if let Some(Value::Object(fields)) = value { fields } else { Map::new() };
        for (key, change) in changes {
            let old = fields.remove(key);
            fields.extend((!change.is_null()).then(|| (key.clone(), apply(old, change))));
        }
        fields.into()
    }
    Object::from_value(apply(Some(object.as_value().clone()), patch.as_value())).unwrap_or_default()
}

/// The innermost fields that differ, in order. Lists are compared by position.
pub fn differences<'a>(before: &'a Object, after: &'a Object) -> Vec<Difference<'a>> {
    let mut found = Vec::new();
    compare(&mut Vec::new(), Some(before.as_value()), Some(after.as_value()), &mut found);
    found
}

/// The field manager that most likely wrote `path` last: of those that own it or come nearest, the latest.
pub fn last_manager<'a>(object: &'a Object, path: &Path) -> Option<&'a str> {
    let nearness = |entry: &Value| {
        let mut fields = entry.get("fieldsV1");
        let descend = |segment: &&Segment| {
            fields = fields.and_then(|fields| match segment {
                Segment::Field(name) => fields.get(format!("f:{name}")),
                Segment::Index(_) => None,
            });
            fields.is_some()
        };
        path.segments().iter().take_while(descend).count()
    };
    let entries = object.items(&["metadata", "managedFields"]).iter();
    let nearest = entries.max_by_key(|entry| (nearness(entry), entry.get("time").and_then(Value::as_str)))?;
    nearest.get("manager")?.as_str().filter(|_| nearness(nearest) > 0)
}

fn compare<'a>(
    path: &mut Vec<Segment>,
    before: Option<&'a Value>,
    after: Option<&'a Value>,
    found: &mut Vec<Difference<'a>>,
) {
    let is_bookkeeping = matches!(&path[..], [Segment::Field(root), Segment::Field(name)]
        if &**root == "metadata" && BOOKKEEPING.contains(&&**name));
    if is_bookkeeping || before == after {
        return;
    }
    let mut descend = |segment, before, after| {
        path.push(segment);
        compare(path, before, after, found);
        path.pop();
    };
    match (before, after) {
        (Some(Value::Object(before)), Some(Value::Object(after))) => {
            let keys: std::collections::BTreeSet<&String> = before.keys().chain(after.keys()).collect();
            for key in keys {
                descend(Segment::Field(key.as_str().into()), before.get(key), after.get(key));
            }
        }
        (Some(Value::Array(before)), Some(Value::Array(after))) => {
            for index in 0..before.len().max(after.len()) {
                descend(Segment::Index(index), before.get(index), after.get(index));
            }
        }
        _ => found.push(Difference { path: path.clone().into(), before, after }),
    }
}

#[cfg(test)]
mod tests {
    use flatplane_object::object;

    use super::*;

    #[test]
    fn a_merge_patch_leads_from_one_form_to_the_other() {
        let before = object! {"a": {"kept": 1, "gone": 2, "list": [1, 2]}, "b": "text"};
        let after = object! {"a": {"kept": 1, "list": [2]}, "b": {"now": "a map"}};
        let patch = merge_patch(&before, &after);
        assert_eq!(patch, object! {"a": {"gone": null, "list": [2]}, "b": {"now": "a map"}});
        assert_eq!(patched(&before, &patch), after);
    }

    #[test]
    fn finds_the_innermost_fields_and_who_wrote_them() {
        let before = object! {
            "metadata": {"resourceVersion": "1", "labels": {"a.b/c": "x"}},
            "spec": {"size": 1, "zones": ["a", "b"], "old": true},
        };
        let after = object! {
            "metadata": {"resourceVersion": "2", "labels": {"a.b/c": "y"}, "managedFields": [
                {"manager": "early", "time": "2026-01-01T00:00:00Z", "fieldsV1": {"f:spec": {"f:zones": {}}}},
                {"manager": "late", "time": "2026-01-02T00:00:00Z", "fieldsV1": {"f:spec": {"f:size": {}}}},
            ]},
            "spec": {"size": 1, "zones": ["a", "c"]},
        };
        let found = differences(&before, &after);
        let told: Vec<_> = found.iter().map(|it| (it.path.to_string(), last_manager(&after, &it.path))).collect();
        let expected = [("metadata.labels[a.b/c]", None), ("spec.old", Some("late")), ("spec.zones[1]", Some("early"))];
        assert_eq!(told, expected.map(|(path, manager)| (path.to_owned(), manager)));
    }
}
