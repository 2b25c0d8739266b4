//! Checks a value against the part of OpenAPI v3 that a CRD may use.

use std::collections::HashSet;

use serde_json::Value;

use super::problem::{Class, Problem, Spot};
use crate::formats;

pub(super) fn check(value: &Value, schema: &Value, at: &Spot, problems: &mut Vec<Problem>) {
    if value.is_null() && is_set(schema, "nullable") {
        return;
    }
    if !has_type(value, schema) {
        let why = format!("must be of type {}, and is of type {}", types(schema).join(" or "), type_of(value));
        return problems.push(Problem { is_wrong_type: true, ..at.invalid(value, why) });
    }
    let allowed = list(schema, "enum");
    if !allowed.is_empty() && !allowed.contains(value) {
        let allowed = allowed.iter().map(Value::to_string).collect::<Vec<_>>().join(", ");
        problems.push(at.about(Class::Schema, "Unsupported value", value, format!("supported values: {allowed}")));
    }
    let mut check = Check { value, schema, at, problems };
    match value {
        Value::Number(number) => check.number(number.as_f64().unwrap_or_default()),
        Value::String(text) => check.text(text),
        Value::Array(items) => check.list(items),
        Value::Object(fields) => check.map(fields),
        Value::Null | Value::Bool(_) => {}
    }
    check.alternatives();
}

pub(super) fn is_set(schema: &Value, keyword: &str) -> bool {
    schema.get(keyword) == Some(&Value::Bool(true))
}

pub(super) fn list<'a>(schema: &'a Value, keyword: &str) -> &'a [Value] {
    schema.get(keyword).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// The schema of a property, or else of a map's values.
pub(super) fn of_field<'a>(schema: &'a Value, name: &str) -> Option<&'a Value> {
    let property = schema.get("properties").and_then(|properties| properties.get(name));
    property.or(schema.get("additionalProperties").filter(|values| values.is_object()))
}

pub(super) fn has_type(value: &Value, schema: &Value) -> bool {
    let (wanted, found) = (types(schema), type_of(value));
    wanted.is_empty() || wanted.contains(&found) || (found == "integer" && wanted.contains(&"number"))
}

fn types(schema: &Value) -> Vec<&str> {
    if is_set(schema, "x-kubernetes-int-or-string") {
        return vec!["integer", "string"];
    }
    Vec::from_iter(schema.get("type").and_then(Value::as_str).filter(|name| !name.is_empty()))
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_i64() => "integer",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

struct Check<'a> {
    value: &'a Value,
    schema: &'a Value,
    at: &'a Spot,
    problems: &'a mut Vec<Problem>,
}

impl Check<'_> {
    fn refuse(&mut self, why: String) {
        self.problems.push(self.at.invalid(self.value, why));
    }

    fn limit(&self, keyword: &str) -> Option<f64> {
        self.schema.get(keyword)?.as_f64()
    }

    /// Checks a count against the keywords `min…` and `max…`.
    fn count(&mut self, count: usize, keyword: &str, things: &str) {
        if let Some(least) = self.limit(&format!("min{keyword}")).filter(|least| (count as f64) < *least) {
            self.refuse(format!("must have at least {least} {things}, and has {count}"));
        }
        if let Some(most) = self.limit(&format!("max{keyword}")).filter(|most| count as f64 > *most) {
            self.refuse(format!("must have at most {most} {things}, and has {count}"));
        }
    }

    fn number(&mut self, number: f64) {
        match (self.limit("minimum"), is_set(self.schema, "exclusiveMinimum")) {
            (Some(limit), true) if number <= limit => self.refuse(format!("must be greater than {limit}")),
            (Some(limit), false) if number < limit => self.refuse(format!("must be at least {limit}")),
            _ => {}
        }
        match (self.limit("maximum"), is_set(self.schema, "exclusiveMaximum")) {
            (Some(limit), true) if number >= limit => self.refuse(format!("must be less than {limit}")),
            (Some(limit), false) if number > limit => self.refuse(format!("must be at most {limit}")),
            _ => {}
        }
        if let Some(factor) = self.limit("multipleOf") {
            let times = number / factor;
            let is_exact = number.fract() == 0.0 && factor.fract() == 0.0;
            if if is_exact { number % factor != 0.0 } else { (times - times.round()).abs() > 1e-9 * times.abs() } {
                self.refuse(format!("must be a multiple of {factor}"));
            }
        }
    }

    fn text(&mut self, text: &str) {
        self.count(text.chars().count(), "Length", "characters");
        if let Some(pattern) = self.schema.get("pattern").and_then(Value::as_str) {
            match formats::regex(pattern) {
                Ok(regex) if regex.is_match(text) => {}
                Ok(_) => self.refuse(format!("must match '{pattern}'")),
                Err(why) => {
                    self.problems.push(self.at.problem(Class::Unevaluated, format!("pattern '{pattern}': {why}")))
                }
            }
        }
        if let Some(format) = self.schema.get("format").and_then(Value::as_str).filter(|it| !formats::fits(it, text)) {
            self.refuse(format!("must have the format {format}"));
        }
    }

    fn list(&mut self, items: &[Value]) {
        self.count(items.len(), "Items", "items");
        let keys: Vec<&str> =
            list(self.schema, "x-kubernetes-list-map-keys").iter().filter_map(Value::as_str).collect();
        let mut seen = HashSet::new();
        for (index, item) in items.iter().enumerate() {
            let at = self.at.item(index);
            if let Some(schema) = self.schema.get("items") {
                check(item, schema, &at, self.problems);
            }
            let identity = match self.schema.get("x-kubernetes-list-type").and_then(Value::as_str) {
                Some("set") => item.to_string(),
                Some("map") => Value::from_iter(keys.iter().map(|key| (*key, item.get(key).cloned()))).to_string(),
                _ => continue,
            };
            if let Some(identity) = seen.replace(identity) {
                self.problems.push(at.problem(Class::Schema, format!("Duplicate value: {identity}")));
            }
        }
    }

    fn map(&mut self, fields: &flatplane_object::Map) {
        self.count(fields.len(), "Properties", "properties");
        let missing =
            list(self.schema, "required").iter().filter_map(Value::as_str).filter(|it| !fields.contains_key(*it));
        self.problems.extend(missing.map(|name| self.at.field(name).problem(Class::Schema, "Required value")));
        for (name, value) in fields {
            if let Some(schema) = of_field(self.schema, name) {
                check(value, schema, &self.at.field(name), self.problems);
            }
        }
    }

    fn alternatives(&mut self) {
        let Self { value, schema, at, .. } = *self;
        let attempt = |schema: &Value| {
            let mut found = Vec::new();
            check(value, schema, at, &mut found);
            found
        };
        self.problems.extend(list(schema, "allOf").iter().flat_map(attempt));
        for keyword in ["anyOf", "oneOf", "not"] {
            let mut attempts: Vec<Vec<Problem>> = list(schema, keyword).iter().map(attempt).collect();
            attempts.extend(schema.get(keyword).filter(|it| it.is_object()).map(attempt));
            let unevaluated = attempts.iter().flatten().filter(|problem| problem.class == Class::Unevaluated);
            self.problems.extend(unevaluated.cloned());
            let reasons = attempts.iter().filter_map(|found| Some(found.first()?.message.as_str())).collect::<Vec<_>>();
            match (keyword, attempts.len() - reasons.len()) {
                ("not", 1..) => self.refuse("must not fit the schema under not".to_owned()),
                ("oneOf", fitting @ 2..) => {
                    self.refuse(format!("must fit only one schema of oneOf, and fits {fitting}"))
                }
                ("anyOf" | "oneOf", 0) if !reasons.is_empty() => {
                    self.refuse(format!("fits no schema of {keyword}: {}", reasons.join("; or ")));
                }
                _ => {}
            }
        }
    }
}
