//! Runs a schema's `x-kubernetes-validations`, as the API server does when a resource is created.

use std::{collections::HashMap, rc::Rc};

use serde_json::Value;

use super::{
    problem::{Class, Problem, Spot},
    schema::{self, is_set},
};
use crate::expression::{self, Evaluator, Expression, Fault};

const OLD: &str = "oldSelf";
/// The API server passes over a computed message that is longer.
const LONGEST_MESSAGE: usize = 5 << 10;

pub(super) struct Rules<'a> {
    evaluator: &'a Evaluator,
    parsed: HashMap<String, Result<Rc<Expression>, Fault>>,
}

impl<'a> Rules<'a> {
    pub(super) fn new(evaluator: &'a Evaluator) -> Self {
        Self { evaluator, parsed: HashMap::new() }
    }

    /// No rule runs for a value that is absent or null.
    pub(super) fn check(&mut self, value: &Value, schema: &Value, at: &Spot, problems: &mut Vec<Problem>) {
        let rules = schema::list(schema, "x-kubernetes-validations");
        if !rules.is_empty() && !value.is_null() {
            let variables = [("self", expression::from_json(value, schema)), (OLD, expression::optional(None))];
            problems.extend(rules.iter().filter_map(|rule| self.run(rule, value, &variables, at)));
        }
        for (name, value) in value.as_object().into_iter().flatten() {
            if let Some(schema) = schema::of_field(schema, name) {
                self.check(value, schema, &at.field(name), problems);
            }
        }
        if let (Value::Array(items), Some(schema)) = (value, schema.get("items")) {
            items.iter().enumerate().for_each(|(index, item)| self.check(item, schema, &at.item(index), problems));
        }
    }

    fn run(&mut self, rule: &Value, value: &Value, variables: &[(&str, cel::Value)], at: &Spot) -> Option<Problem> {
        let text = |field| rule.get(field).and_then(Value::as_str).map(str::trim).filter(|text| !text.is_empty());
        let source = text("rule").unwrap_or_default();
        let verdict = self.parse(source).and_then(|expression| {
            // A transition rule is about an update, unless it says that there need be no old value.
            let is_transition = expression.uses(OLD) && !is_set(rule, "optionalOldSelf");
            if is_transition { Ok(true) } else { self.evaluator.holds(&expression, variables) }
        });
        let source = source.split_whitespace().collect::<Vec<_>>().join(" ");
        match verdict {
            Ok(true) => None,
            Ok(false) => {
                let computed = text("messageExpression").and_then(|source| self.message(source, variables));
                let message =
                    computed.or(text("message").map(str::to_owned)).unwrap_or(format!("failed rule: {source}"));
                let path = text("fieldPath").map(field_names).unwrap_or_default();
                let at = path.iter().fold(at.clone(), |at, name| at.field(name));
                Some(match text("reason") {
                    Some("FieldValueForbidden") => at.problem(Class::Cel, format!("Forbidden: {message}")),
                    Some("FieldValueRequired") => at.problem(Class::Cel, format!("Required value: {message}")),
                    Some("FieldValueDuplicate") => at.about(Class::Cel, "Duplicate value", value, message),
                    _ => at.about(Class::Cel, "Invalid value", value, message),
                })
            }
            Err(Fault::Failed(why)) => {
                let rule = text("message").unwrap_or(&source);
                Some(at.about(Class::Cel, "Invalid value", value, format!("{why} evaluating rule: {rule}")))
            }
            Err(Fault::Unsupported(why)) => Some(at.problem(Class::Unevaluated, format!("rule '{source}': {why}"))),
        }
    }

    /// A computed message, if it is one line of text.
    fn message(&mut self, source: &str, variables: &[(&str, cel::Value)]) -> Option<String> {
        let expression = self.parse(source).ok()?;
        let cel::Value::String(text) = self.evaluator.run(&expression, variables).ok()? else { return None };
        let text = text.trim();
        (!text.is_empty() && text.len() <= LONGEST_MESSAGE && !text.contains('\n')).then(|| text.to_owned())
    }

    fn parse(&mut self, source: &str) -> Result<Rc<Expression>, Fault> {
        self.parsed.entry(source.to_owned()).or_insert_with(|| self.evaluator.parse(source).map(Rc::new)).clone()
    }
}

/// The names in a `fieldPath`, such as `.labels['a.b/c']`.
fn field_names(mut path: &str) -> Vec<&str> {
    let mut names = Vec::new();
    loop {
        let quoted = path.strip_prefix("['").and_then(|rest| rest.split_once("']"));
        let dotted = || path.strip_prefix('.').map(|rest| rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())));
        let Some((name, rest)) = quoted.or_else(dotted) else { return names };
        names.push(name);
        path = rest;
    }
}
