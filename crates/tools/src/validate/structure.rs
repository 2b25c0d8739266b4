//! Takes out of a resource what the API server would not store: unknown fields, and nulls that are not allowed.

use serde_json::Value;

use super::{
    metadata,
    problem::{Class, Problem, Spot},
    schema::{self, is_set},
};

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
const EMBEDDED: &str = "x-kubernetes-embedded-resource";

/// Each unknown field is a problem. A null is not.
pub(super) fn prune(value: &mut Value, schema: &Value, at: &Spot, problems: &mut Vec<Problem>) {
    walk(value, schema, false, at, problems);
}

/// The items of a list that is `open` keep their unknown fields too.
fn walk(value: &mut Value, schema: &Value, open: bool, at: &Spot, problems: &mut Vec<Problem>) {
    let open = open || is_set(schema, PRESERVE);
    let is_resource = at.is_root() || is_set(schema, EMBEDDED);
    // A value of the wrong type is one problem, and not one for each of its fields.
    if !schema::has_type(value, schema) {
        return;
    }
    match value {
        Value::Array(items) => {
            let schema = schema.get("items").unwrap_or(&Value::Null);
            items.iter_mut().enumerate().for_each(|(index, item)| walk(item, schema, open, &at.item(index), problems));
        }
        Value::Object(fields) => {
            for name in ["apiVersion", "kind"].into_iter().filter(|name| is_resource && !fields.contains_key(*name)) {
                problems.push(at.field(name).problem(Class::Schema, "Required value"));
            }
            fields.retain(|name, value| {
                let at = at.field(name);
                match (name.as_str(), schema::of_field(schema, name)) {
                    ("apiVersion" | "kind", _) if is_resource => {}
                    ("metadata", _) if is_resource => {
                        prune(value, &metadata::SCHEMA, &at, problems);
                        let before = problems.len();
                        if !value.is_null() {
                            schema::check(value, &metadata::SCHEMA, &at, problems);
                        }
                        return value.is_object() && problems.len() == before;
                    }
                    (_, Some(own)) if value.is_null() => return is_set(own, "nullable"),
                    (_, Some(own)) => prune(value, own, &at, problems),
                    _ if is_set(schema, "additionalProperties") => walk(value, &Value::Null, open, &at, problems),
                    _ if open => {}
                    _ => {
                        let problem =
                            at.problem(Class::UnknownField, format!("Invalid value: unknown field: {name:?}"));
                        problems.push(Problem { value: Some(name.as_str().into()), ..problem });
                        return false;
                    }
                }
                true
            });
        }
        _ => {}
    }
}
