//! Reads the documents that are instructions: conditions and requirements.
//!
//! Go decodes them into structs: unknown fields are ignored, null is a zero value, and a wrong type is an error.

use flatplane_function::{Match, Requirements, Target, TargetedCondition};
use flatplane_object::{Condition, Object, condition::Status, gofmt::quote};
use serde_json::Value;

use super::release::Release;
use crate::sdk::{
    rendered::{selector, text},
    status,
};

/// Adds the conditions of a ClaimConditions, up to the first that is reserved.
pub(super) fn conditions(document: &Object, into: &mut Vec<TargetedCondition>) -> Result<(), String> {
    let unreadable = |problem: &str| format!("cannot get Conditions from input: {problem}");
    let items = match document.get(&["conditions"]) {
        Some(Value::Array(items)) => items.as_slice(),
        Some(Value::Null) => &[],
        Some(_) => return Err(unreadable("conditions is not a list")),
        None => return Err(unreadable("conditions: no such field")),
    };
    let read =
        |(index, item)| condition(item).map_err(|problem| unreadable(&format!("conditions[{index}]: {problem}")));
    for targeted in items.iter().enumerate().map(read).collect::<Result<Vec<_>, _>>()? {
        let name = targeted.condition.r#type.as_str();
        if matches!(name, "Ready" | "Synced" | "Healthy") {
            return Err(format!("cannot set ClaimCondition type: {name} is a reserved Crossplane Condition"));
        }
        into.push(targeted);
    }
    Ok(())
}

fn condition(item: &Value) -> Result<TargetedCondition, String> {
    let status = match text(item, "status")? {
        "True" => Status::True,
        "False" => Status::False,
        _ => Status::Unknown,
    };
    let condition =
        Condition::new(text(item, "type")?, status, text(item, "reason")?).with_message(text(item, "message")?);
    let target =
        if text(item, "target")? == "CompositeAndClaim" { Target::CompositeAndClaim } else { Target::Composite };
    if !status::is_well_formed(item) {
        return Err("lastTransitionTime must be an RFC 3339 time, and observedGeneration an integer".into());
    }
    Ok(TargetedCondition { condition, target })
}

/// Adds the requirements of an ExtraResources. Returns a warning for each whose namespace the release drops.
pub(super) fn requirements(
    document: &Object,
    into: &mut Requirements,
    release: Release,
) -> Result<Vec<String>, String> {
    let unreadable = |problem: &str| format!("cannot get extra resources requirements: {problem}");
    let entries = match document.get(&["requirements"]) {
        Some(Value::Object(entries)) => entries,
        Some(Value::Null) => return Ok(Vec::new()),
        Some(_) => return Err(unreadable("requirements is not a map")),
        None => return Err(unreadable("requirements: no such field")),
    };
    let mut warnings = Vec::new();
    for (key, entry) in entries {
        let in_entry = |problem: String| unreadable(&format!("requirements[{key}]: {problem}"));
        let mut selector = selector(entry, "matchName").map_err(in_entry)?;
        let namespace = match text(entry, "namespace") {
            Err(problem) if release.required_resources => return Err(in_entry(problem)),
            namespace => namespace.ok().filter(|namespace| !namespace.is_empty()),
        };
        if into.extra_resources.contains_key(key) {
            return Err(format!("duplicate extra resource key {}", quote(key)));
        }
        let by_name = matches!(selector.matching, Match::Name(_));
        match namespace {
            Some(namespace) if release.namespaced_labels || release.required_resources && by_name => {
                selector.namespace = Some(namespace.into());
            }
            Some(_) if by_name => warnings.push(format!(
                "the namespace of requirement {} is ignored, so only a cluster-scoped object can match; \
                 v0.12.0 and later read it",
                quote(key)
            )),
            Some(_) => warnings.push(format!(
                "the namespace of requirement {} is ignored with matchLabels, so objects of every namespace match; \
                 compare each one's metadata.namespace in the template",
                quote(key)
            )),
            None => {}
        }
        if release.required_resources {
            into.resources.insert(key.clone(), selector.clone());
        }
        // The older field is for Crossplane 1, which has no namespaces.
        if namespace.is_none() || !release.required_resources {
            into.extra_resources.insert(key.clone(), selector);
        }
    }
    Ok(warnings)
}
