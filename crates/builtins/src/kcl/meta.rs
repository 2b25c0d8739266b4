//! The items that are instructions: connection details, requirements, conditions, events and context.
//!
//! Go decodes them into structs: unknown fields are ignored, and a wrong type is an error.

use std::collections::BTreeSet;

use flatplane_function::{Finding, Requirements, Resource, Response, Severity, Target, TargetedCondition};
use flatplane_object::{Condition, Map, Object, condition::Status, gofmt::quote};
use serde_json::Value;

use super::release::Release;
use crate::sdk::rendered::{details, merge, selector, text};

pub(super) const API_VERSION: &str = "meta.krm.kcl.dev/v1alpha1";

/// What the instructions so far ask for.
pub(super) struct Instructions {
    release: Release,
    requirements: Requirements,
    conditions: List,
    events: List,
    context: Map,
}

impl Instructions {
    pub(super) fn new(release: Release) -> Self {
        let (conditions, events) = (List::new("conditions", "condition"), List::new("events", "event"));
        Self { release, requirements: Requirements::default(), conditions, events, context: Map::new() }
    }

    pub(super) fn add(
        &mut self,
        mut item: Object,
        composite: &mut Resource,
        warnings: &mut Vec<String>,
    ) -> Result<(), String> {
        let kind = item.kind();
        if let Some(why) = self.release.lacks_meta_kind(kind.name()) {
            return Err(format!("invalid kind {} for apiVersion {}{why}", quote(kind.name()), quote(API_VERSION)));
        }
        match kind.name() {
            "CompositeConnectionDetails" => {
                let data = item.get(&["data"]).and_then(Value::as_object);
                if let Some((key, _)) = data.into_iter().flatten().find(|(_, value)| !value.is_string()) {
                    let key = quote(key);
                    warnings
                        .push(format!("a CompositeConnectionDetails is ignored, because its {key} is not a string"));
                }
                composite.connection_details.0.extend(details(&item));
            }
            "ExtraResources" => self.require(&mut item, EXTRA, warnings)?,
            "RequiredResources" => self.require(&mut item, REQUIRED, warnings)?,
            "Conditions" => self.conditions.read(&mut item, self.release, warnings)?,
            "Events" => self.events.read(&mut item, self.release, warnings)?,
            _ => match map(&mut item, "data").map_err(|error| format!("cannot get context resource: {error}"))? {
                Some(data) => self.context.extend(data),
                None => self.context.clear(),
            },
        }
        Ok(())
    }

    fn require(&mut self, item: &mut Object, spelling: Spelling, warnings: &mut Vec<String>) -> Result<(), String> {
        let unreadable = |problem: String| format!("cannot get {} resources requirements: {problem}", spelling.word);
        for (key, entry) in map(item, "requirements").map_err(unreadable)?.unwrap_or_default() {
            let in_entry = |problem| unreadable(format!("requirements[{key}]: {problem}"));
            let mut selector = selector(&entry, spelling.name).map_err(in_entry)?;
            match text(&entry, spelling.namespace) {
                Ok("") => {}
                namespace if self.release.namespaces => selector.namespace = Some(namespace.map_err(in_entry)?.into()),
                _ => warnings.push(format!(
                    "the matchNamespace of requirement {} is ignored; v0.11.6 and later read it",
                    quote(&key)
                )),
            }
            let Requirements { resources, extra_resources, .. } = &mut self.requirements;
            let into = if spelling == EXTRA { extra_resources } else { resources };
            if into.insert(key.clone(), selector).is_some() {
                return Err(format!("duplicate {} resource key {}", spelling.word, quote(key)));
            }
        }
        Ok(())
    }

    pub(super) fn carry_out(self, response: &mut Response) -> Result<(), String> {
        response.requirements = (self.requirements != Requirements::default()).then_some(self.requirements);
        let mut types = BTreeSet::new();
        for entry in self.conditions.entries() {
            let r#type = entry.r#type.as_deref().unwrap_or_default();
            if matches!(r#type, "Ready" | "Synced" | "Healthy") {
                return Err(format!("cannot set ClaimCondition type: {type} is a reserved Crossplane Condition"));
            }
            if types.insert(r#type) || entry.force {
                response.conditions.push(entry.condition());
            }
        }
        for entry in self.events.entries() {
            response.results.push(entry.event()?);
        }
        if !self.context.is_empty() {
            let earlier = response.context.take().unwrap_or_default();
            response.context = Object::from_value(merge(earlier.into(), self.context.into())?)
                .map(|mut merged| std::mem::take(merged.fields_mut()));
        }
        Ok(())
    }
}

/// The words of one of the two kinds that ask for objects.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Spelling {
    word: &'static str,
    name: &'static str,
    namespace: &'static str,
}

const EXTRA: Spelling = Spelling { word: "extra", name: "matchName", namespace: "matchNamespace" };
const REQUIRED: Spelling = Spelling { word: "required", name: "name", namespace: "namespace" };

/// A field that must be there, and is a map unless it is null.
fn map(item: &mut Object, field: &str) -> Result<Option<Map>, String> {
    match item.remove(&[field]) {
        Some(Value::Object(fields)) => Ok(Some(fields)),
        Some(Value::Null) => Ok(None),
        Some(_) => Err(format!("{field} is not a map")),
        None => Err(format!("{field}: no such field")),
    }
}

/// The conditions, or the events.
///
/// Upstream decodes every list into the same slice. A second list replaces the first, and a field that one of its
/// entries lacks is left over from the entry that had that place.
struct List {
    field: &'static str,
    /// The field of an entry that holds all but its target.
    body: &'static str,
    slots: Vec<Entry>,
    length: usize,
}

impl List {
    fn new(field: &'static str, body: &'static str) -> Self {
        Self { field, body, slots: Vec::new(), length: 0 }
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.slots.iter().take(self.length)
    }

    fn read(&mut self, item: &mut Object, release: Release, warnings: &mut Vec<String>) -> Result<(), String> {
        let Self { field, body, .. } = *self;
        let unreadable = |problem: &str| format!("cannot get {body} resources: {field}{problem}");
        let values = match item.remove(&[field]) {
            Some(Value::Array(values)) => values,
            Some(Value::Null) => Vec::new(),
            Some(_) => return Err(unreadable(" is not a list")),
            None => return Err(unreadable(": no such field")),
        };
        let start = if release.lossless { self.length } else { 0 };
        if start < self.length {
            warnings.push(format!("a second list of {field} replaces the first; put them all in one item"));
        }
        self.length = start + values.len();
        self.slots.resize_with(if self.length == 0 { 0 } else { self.length.max(self.slots.len()) }, Entry::default);
        for (index, (slot, value)) in self.slots.iter_mut().skip(start).zip(&values).enumerate() {
            slot.update(value, body).map_err(|problem| unreadable(&format!("[{index}]: {problem}")))?;
        }
        Ok(())
    }
}

#[derive(Default)]
struct Entry {
    target: Option<String>,
    force: bool,
    r#type: Option<String>,
    status: Option<String>,
    reason: Option<String>,
    message: Option<String>,
}

impl Entry {
    fn update(&mut self, entry: &Value, body: &str) -> Result<(), String> {
        let is_condition = body == "condition";
        // A null clears what Go holds by a pointer, and leaves anything else.
        let update = |slot: &mut Option<String>, parent: &Value, name, is_pointer| {
            let text = text(parent, name)?;
            match parent.get(name) {
                Some(Value::Null) if is_pointer => *slot = None,
                Some(Value::Null) | None => {}
                Some(_) => *slot = Some(text.into()),
            }
            Ok::<_, String>(())
        };
        update(&mut self.target, entry, "target", true)?;
        let fields = entry.get(body).unwrap_or(&Value::Null);
        update(&mut self.r#type, fields, "type", !is_condition)?;
        update(&mut self.reason, fields, "reason", !is_condition)?;
        update(&mut self.message, fields, "message", is_condition)?;
        if is_condition {
            update(&mut self.status, fields, "status", false)?;
            self.force = match entry.get("force") {
                Some(Value::Bool(force)) => *force,
                Some(Value::Null) => false,
                Some(_) => return Err("force is not a bool".into()),
                None => self.force,
            };
        }
        Ok(())
    }

    fn target(&self) -> Target {
        if self.target.as_deref() == Some("CompositeAndClaim") { Target::CompositeAndClaim } else { Target::Composite }
    }

    fn condition(&self) -> TargetedCondition {
        let status = match self.status.as_deref() {
            Some("True") => Status::True,
            Some("False") => Status::False,
            _ => Status::Unknown,
        };
        let [r#type, reason, message] =
            [&self.r#type, &self.reason, &self.message].map(|it| it.as_deref().unwrap_or_default());
        TargetedCondition {
            condition: Condition::new(r#type, status, reason).with_message(message),
            target: self.target(),
        }
    }

    fn event(&self) -> Result<Finding, String> {
        let severity = match self.r#type.as_deref() {
            None | Some("Normal") => Severity::Normal,
            Some("Warning") => Severity::Warning,
            Some(other) => return Err(format!("invalid type {other}, must be one of [Normal, Warning]")),
        };
        let message = self.message.clone().unwrap_or_default();
        Ok(Finding { severity, message, reason: self.reason.clone(), target: self.target() })
    }
}
