//! Holds a render against what its case expects.

use flatplane_object::{Map, Object};
use flatplane_plan::Field;
use serde_json::{Value, json};

use super::{
    case::Case,
    compare::{self, Secrets},
};
use crate::{
    Error,
    expression::{self, Evaluator, Fault},
    render::Output,
};

const LONGEST_VALUE: usize = 200;

/// An assertion that does not hold.
#[derive(Clone, Debug)]
pub(super) struct Miss {
    /// Where it is written, and what is wrong.
    pub(super) title: String,
    pub(super) details: Vec<Detail>,
}

#[derive(Clone, Debug)]
pub(super) enum Detail {
    Text(String),
    /// From what was expected to what was rendered.
    Field(Field),
}

impl Miss {
    pub(super) fn new(case: &Case, path: &str, what: impl std::fmt::Display, details: Vec<Detail>) -> Self {
        Self { title: case.source.error(path, what).0, details }
    }
}

/// What is amiss with a render's failure: nothing, if it is the one that was expected.
pub(super) fn failure(case: &Case, error: &Error) -> Option<Miss> {
    let details = error.0.lines().map(|line| Detail::Text(line.to_owned())).collect();
    // A long text may be folded in the case, and its place in the Composition is no part of it.
    let plain = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let message = error.0.split_once(": ").map_or(error.0.as_str(), |(_, message)| message);
    match &case.spec.expect.error {
        Some(part) if plain(message).contains(&plain(part)) => None,
        Some(part) => Some(Miss::new(case, "expect.error", format!("the error does not contain {part:?}"), details)),
        None => Some(Miss::new(case, "", "the render failed", details)),
    }
}

/// What is amiss with a render's output, its golden file aside.
pub(super) fn output(case: &Case, output: &Output, secrets: &Secrets) -> Result<Vec<Miss>, Error> {
    let expect = &case.spec.expect;
    let child = |key: &str| output.children.iter().find(|(own, _)| own == key).map(|(_, child)| child);
    let subset = |path: &str, what: &str, expected: &Map, found: &Object| {
        let details: Vec<Detail> = compare::subset(expected, found, secrets).into_iter().map(Detail::Field).collect();
        (!details.is_empty()).then(|| Miss::new(case, path, format!("{what} differs (expected → rendered)"), details))
    };
    let mut misses = Vec::new();
    if let Some(part) = &expect.error {
        misses.push(Miss::new(
            case,
            "expect.error",
            format!("the render did not fail with {part:?}, or at all"),
            Vec::new(),
        ));
    }
    misses.extend(subset("expect.composite", "the composite", &expect.composite, &output.composite));
    for (key, expected) in &expect.resources {
        let path = format!("expect.resources[{key}]");
        misses.extend(match child(key) {
            Some(found) => subset(&path, &format!("resource {key:?}"), expected, found),
            None => {
                let keys: Vec<&String> = output.children.iter().map(|(key, _)| key).collect();
                Some(Miss::new(case, &path, format!("there is no resource {key:?}, only {keys:?}"), Vec::new()))
            }
        });
    }
    for (at, key) in expect.absent.iter().enumerate() {
        let present = |found: &Object| format!("resource {key:?} is not absent: it is {}", found.id());
        misses.extend(child(key).map(|it| Miss::new(case, &format!("expect.absent[{at}]"), present(it), Vec::new())));
    }
    if !expect.cel.is_empty() {
        misses.extend(expression::with_evaluator(|evaluator| expressions(case, output, secrets, evaluator))??);
    }
    Ok(misses)
}

fn expressions(case: &Case, output: &Output, secrets: &Secrets, evaluator: &Evaluator) -> Result<Vec<Miss>, Error> {
    let resources: Value = output.children.iter().map(|(key, child)| (key.clone(), child.as_value().clone())).collect();
    let variables = [
        ("composite", output.composite.as_value().clone()),
        ("resources", resources),
        ("deleted", json!(output.deleted)),
        ("results", output.results.iter().map(|result| result.as_value().clone()).collect()),
        ("context", output.context.clone().unwrap_or_default().into()),
    ];
    let variables = variables.map(|(name, value)| (name, expression::from_json(&value, &Value::Null)));
    let mut misses = Vec::new();
    for (at, source) in case.spec.expect.cel.iter().enumerate() {
        let path = format!("expect.cel[{at}]");
        let broken = |fault: Fault| case.source.error(&path, format!("cannot evaluate this: {fault}"));
        let expression = evaluator.parse(source).map_err(broken)?;
        let source = secrets.hide(&source.split_whitespace().collect::<Vec<_>>().join(" "));
        match evaluator.holds(&expression, &variables) {
            Ok(true) => {}
            Ok(false) => {
                let sides = ["left", "right"].into_iter().zip(expression.sides().into_iter().flatten());
                let details = sides.filter_map(|(name, side)| {
                    let text =
                        secrets.hide_in(&expression::to_json(&evaluator.run(&side, &variables).ok()?)?).to_string();
                    let more = if text.chars().count() > LONGEST_VALUE { "…" } else { "" };
                    Some(Detail::Text(format!("{name}: {text:.LONGEST_VALUE$}{more}")))
                });
                misses.push(Miss::new(case, &path, format!("this is false: {source}"), details.collect()));
            }
            Err(Fault::Failed(why)) => {
                misses.push(Miss::new(
                    case,
                    &path,
                    format!("this fails: {source}"),
                    vec![Detail::Text(secrets.hide(&why))],
                ));
            }
            Err(fault) => return Err(broken(fault)),
        }
    }
    Ok(misses)
}
