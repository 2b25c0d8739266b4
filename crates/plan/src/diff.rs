//! How two forms of one object differ, field by field.

use flatplane_object::{
    Object,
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
