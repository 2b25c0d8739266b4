//! Lays part of an object over another, and keeps locked fields as they were.

use flatplane_object::{
    Object,
    fieldpath::{Path, Segment},
};
use serde_json::Value;

/// The lists whose items are told apart by a field. Any other list is replaced as a whole.
const KEYED: [(&str, &str); 7] = [
    ("containers", "name"),
    ("env", "name"),
    ("imagePullSecrets", "name"),
    ("initContainers", "name"),
    ("ports", "name"),
    ("volumeMounts", "mountPath"),
    ("volumes", "name"),
];
/// Fields that hold one of several alternatives, so that a merge could end up with two.
const WHOLE: [&str; 7] = ["env", "lifecycle", "livenessProbe", "readinessProbe", "startupProbe", "strategy", "volumes"];

/// Maps are merged. A null changes nothing, since Kubeless's manifests are full of them.
pub(crate) fn overlay(base: &mut Object, top: &Object) {
    let mut value = Value::from(std::mem::take(base));
    lay("", &mut value, &without_nulls(top.as_value()));
    *base = Object::from_value(value).unwrap_or_default();
}

fn lay(field: &str, base: &mut Value, top: &Value) {
    let is_whole = WHOLE.contains(&field);
    let key = KEYED.iter().find(|(list, _)| *list == field).map(|(_, key)| *key);
    match (base, top, key) {
        (Value::Object(base), Value::Object(top), _) if !is_whole => {
            top.iter().for_each(|(field, top)| lay(field, base.entry(field).or_insert(Value::Null), top));
        }
        (Value::Array(base), Value::Array(top), Some(key)) if top.iter().all(|item| item.get(key).is_some()) => {
            for item in top {
                match base.iter_mut().find(|old| old.get(key) == item.get(key)) {
                    Some(old) if !is_whole => lay("", old, item),
                    Some(old) => old.clone_from(item),
                    None => base.push(item.clone()),
                }
            }
        }
        (base, top, _) => base.clone_from(top),
    }
}

pub(crate) fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let present = fields.iter().filter(|(_, field)| !field.is_null());
            Value::Object(present.map(|(key, field)| (key.clone(), without_nulls(field))).collect())
        }
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        scalar => scalar.clone(),
    }
}

/// A field that an override cannot change.
#[derive(Clone, Debug)]
pub(crate) struct Lock {
    pub(crate) path: Path,
    pub(crate) bundle: String,
}

/// Lays `top` over `base`, and returns the locks that kept part of it out.
pub(crate) fn override_with<'a>(base: &mut Object, top: &Object, locks: &'a [Lock]) -> Vec<&'a Lock> {
    let before = base.as_value().clone();
    overlay(base, top);
    let mut after = Value::from(std::mem::take(base));
    let broken = locks.iter().filter(|lock| {
        let differs = lock.path.get(&before).ok() != lock.path.get(&after).ok();
        if differs {
            reset(&mut after, Some(&before), lock.path.segments());
        }
        differs
    });
    let broken = broken.collect();
    *base = Object::from_value(after).unwrap_or_default();
    broken
}

/// Makes `now` at `path` what `before` is there. Where the way there is gone, all that it was on comes back.
fn reset(now: &mut Value, before: Option<&Value>, path: &[Segment]) {
    let Some((step, rest)) = path.split_first() else { return };
    let earlier = before.and_then(|before| match step {
        Segment::Field(key) => before.get(&**key),
        Segment::Index(index) => before.get(index),
    });
    match (&mut *now, step, earlier) {
        (Value::Object(fields), Segment::Field(key), None) if rest.is_empty() => _ = fields.remove(&**key),
        (Value::Array(items), Segment::Index(index), None) if rest.is_empty() => items.truncate(*index),
        _ => {
            let next = match step {
                Segment::Field(key) => now.get_mut(&**key),
                Segment::Index(index) => now.get_mut(index),
            };
            match (next, earlier, before) {
                (Some(next), _, _) if !rest.is_empty() => reset(next, earlier, rest),
                (Some(next), Some(earlier), _) => next.clone_from(earlier),
                (None, Some(_), Some(before)) => now.clone_from(before),
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use flatplane_object::object;

    use super::*;

    #[test]
    fn maps_and_keyed_lists_are_merged_and_the_rest_is_replaced() {
        let mut base = object! {
            "containers": [{"name": "a", "args": [1], "env": [{"name": "X", "valueFrom": {}}, {"name": "Y"}]}],
            "ports": [{"name": "p"}], "strategy": {"rollingUpdate": {}}, "kept": 1,
        };
        let top = object! {
            "containers": [{"name": "b"}, {"name": "a", "args": [2], "env": [{"name": "X", "value": "x"}]}],
            "ports": [{"port": 1}], "strategy": {"type": "Recreate"}, "kept": null, "newer": {"a": null, "b": 2},
        };
        overlay(&mut base, &top);
        let expected = object! {
            "containers": [{"name": "a", "args": [2], "env": [{"name": "X", "value": "x"}, {"name": "Y"}]}, {"name": "b"}],
            "ports": [{"port": 1}], "strategy": {"type": "Recreate"}, "kept": 1, "newer": {"b": 2},
        };
        assert_eq!(base, expected);
    }

    #[test]
    fn a_locked_field_stays_whichever_way_an_override_comes_at_it() {
        let base = object! {"a": {"b": 1, "list": [{"x": 1}]}};
        for (path, top, expected) in [
            ("a.b", object! {"a": {"b": 2, "c": 3}}, object! {"a": {"b": 1, "c": 3, "list": [{"x": 1}]}}),
            ("a.b", object! {"a": "gone"}, base.clone()),
            ("a.c", object! {"a": {"c": 3}}, base.clone()),
            ("n.m", object! {"n": {"m": 1, "o": 2}}, object! {"a": {"b": 1, "list": [{"x": 1}]}, "n": {"o": 2}}),
            ("a.list[0].x", object! {"a": {"list": []}}, base.clone()),
            ("a.list[0].x", object! {"a": {"list": [{"y": 1}]}}, base.clone()),
            ("a.list[1]", object! {"a": {"list": [{"x": 1}, 2, 3]}}, base.clone()),
        ] {
            let (mut object, locks) = (base.clone(), [Lock { path: path.parse().unwrap(), bundle: String::new() }]);
            assert_eq!(override_with(&mut object, &top, &locks).len(), 1, "{path}");
            assert_eq!(object, expected, "{path}");
            assert!(override_with(&mut object, &base, &locks).is_empty(), "{path}");
        }
    }
}
