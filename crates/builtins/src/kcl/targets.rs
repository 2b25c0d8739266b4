//! Applies the items to the desired state, as the input's `target` says.

use std::{collections::BTreeMap, sync::Arc};

use flatplane_function::{Key, Ready, Resource, Response};
use flatplane_object::{Map, Object, gofmt::quote};
use serde_json::Value;

use super::{
    input::{Input, Target},
    leaves::Leaves,
    meta::{self, Instructions},
    release::Release,
};
use crate::sdk::rendered::{merge, readiness};

const NAME: &str = "krm.kcl.dev/composition-resource-name";
const READY: &str = "krm.kcl.dev/ready";

pub(super) struct Desired<'a> {
    pub(super) response: &'a mut Response,
    /// It has the observed composite's type.
    pub(super) composite: &'a mut Resource,
    /// The observed composite's name.
    pub(super) own_name: &'a str,
    pub(super) instructions: &'a mut Instructions,
    pub(super) warnings: &'a mut Vec<String>,
    pub(super) release: Release,
}

/// The kind and name of the child that this step gave each key.
type Taken = BTreeMap<Key, String>;

impl Desired<'_> {
    pub(super) fn apply(&mut self, items: Vec<Object>, input: &Input) -> Result<(), String> {
        match input.target() {
            Target::Default => return self.sort_out(items),
            Target::Composite => {
                let (composite, mut leaves) =
                    (Arc::make_mut(&mut self.composite.object), Leaves::new(self.release, &[]));
                let outcome = items.iter().try_for_each(|item| leaves.copy(item, composite));
                return outcome.map_err(|error| format!("cannot set data on xr: {error}"));
            }
            Target::Resources => self.overlay(items)?,
            Target::PatchDesired => self.patch(items)?,
            Target::PatchResources => {
                let bases = input.spec.resources.iter().filter_map(|it| Some((it.name.as_str(), it.base.clone()?)));
                self.response.desired.resources.extend(bases.map(|(key, base)| (key.into(), base.into())));
                self.patch(items)?;
            }
        }
        self.read_verdicts()
    }

    /// The default target: each item is the composite's status, an instruction, or a whole child.
    fn sort_out(&mut self, items: Vec<Object>) -> Result<(), String> {
        let (own_kind, mut taken) = (self.composite.object.kind(), Taken::new());
        for mut item in items {
            let kind = item.kind();
            if kind == own_kind {
                if item.annotation(NAME).is_some() && item.name() != self.own_name {
                    self.warnings.push(format!(
                        "{} is of the composite's own kind, so it only sets the composite's status; \
                         the target Resources makes it a child",
                        quote(item.annotation(NAME).unwrap_or_default())
                    ));
                }
                self.merge_status(item)?;
            } else if kind.api_version() == meta::API_VERSION {
                self.instructions.add(item, self.composite, self.warnings)?;
            } else {
                let ready = take(&mut item, READY, self.release).map(|ready| readiness(READY, &ready)).transpose()?;
                let key = self.claim_key(&mut item, &mut taken)?;
                self.response
                    .desired
                    .resources
                    .insert(key, Resource { ready: ready.unwrap_or_default(), ..item.into() });
            }
        }
        Ok(())
    }

    fn merge_status(&mut self, mut item: Object) -> Result<(), String> {
        let composite = Arc::make_mut(&mut self.composite.object);
        let status = |object: &mut Object, whose| match object.remove(&["status"]) {
            Some(status @ (Value::Object(_) | Value::Null)) => Ok(status),
            Some(_) => Err(format!("cannot get {whose} composite status: it is not a map")),
            None => Ok(Map::new().into()),
        };
        let merged = merge(status(composite, "desired")?, status(&mut item, "templated")?)?;
        composite.set(&["status"], merged);
        Ok(())
    }

    /// The target `Resources`: every item is a child, and its top-level fields replace those of an earlier step's.
    fn overlay(&mut self, items: Vec<Object>) -> Result<(), String> {
        let mut taken = Taken::new();
        for mut item in items {
            let key = self.claim_key(&mut item, &mut taken)?;
            let child = self.response.desired.resources.entry(key).or_default();
            Arc::make_mut(&mut child.object).fields_mut().append(item.fields_mut());
            child.ready = Ready::Unspecified;
        }
        Ok(())
    }

    fn patch(&mut self, items: Vec<Object>) -> Result<(), String> {
        let patches: Vec<_> = items.into_iter().map(|mut item| (self.key(&mut item), item)).collect();
        let children = &mut self.response.desired.resources;
        let unmatched: Vec<_> = patches.iter().filter(|(key, _)| !children.contains_key(key)).collect();
        if let Some((key, _)) = unmatched.first() {
            let (found, all) = (patches.len() - unmatched.len(), patches.len());
            let key = quote(key.as_str());
            return Err(format!(
                "failed to match all resources, found {found} / {all} patches: no child has the key {key}"
            ));
        }
        let mut leaves = Leaves::new(self.release, &["apiVersion", "kind", "metadata.name"]);
        for (key, patch) in &patches {
            if let Some(child) = children.get_mut(key) {
                leaves.copy(patch, Arc::make_mut(&mut child.object)).map_err(|error| {
                    format!("cannot set data existing desired composed object: {error} (in {})", quote(key.as_str()))
                })?;
            }
        }
        Ok(())
    }

    /// Turns every child's ready annotation into its verdict, also those of earlier steps.
    fn read_verdicts(&mut self) -> Result<(), String> {
        let children = self.response.desired.resources.iter_mut();
        for (key, child) in
            children.filter(|(_, child)| child.object.get(&["metadata", "annotations", READY]).is_some())
        {
            if !self.release.ready_everywhere {
                self.warnings.push(format!(
                    "the annotation {READY} of {} is ignored with this target; v0.11.6 and later read it",
                    quote(key.as_str())
                ));
            } else if let Some(ready) = take(Arc::make_mut(&mut child.object), READY, self.release) {
                child.ready = readiness(READY, &ready)?;
            }
        }
        Ok(())
    }

    /// A child's key is its name annotation, which is removed, or else its name.
    fn key(&mut self, item: &mut Object) -> Key {
        let name = take(item, NAME, self.release);
        if let Some(cause) = unreadable_annotation(item, self.release)
            && [NAME, READY].iter().any(|key| item.get(&["metadata", "annotations", key]).is_some())
        {
            self.warnings.push(format!(
                "the krm.kcl.dev annotations of {} {} are ignored, because the value of {} is not a string",
                item.kind().name(),
                quote(item.name()),
                quote(cause)
            ));
        }
        // Upstream writes the annotations back even if it took none.
        blank_nulls(item, self.release);
        name.as_deref().unwrap_or(item.name()).into()
    }

    fn claim_key(&mut self, item: &mut Object, taken: &mut Taken) -> Result<Key, String> {
        let key = self.key(item);
        let second = format!("{}/{}", item.kind().name(), item.name());
        if let Some(first) = taken.insert(key.clone(), second.clone()) {
            let message = format!(
                "multiple composed resources with name {} returned: {first} and {second}. Set different \
                 metadata.name or metadata.annotations.{} to distinguish them.",
                quote(key.as_str()),
                quote(NAME)
            );
            if self.release.refuses_duplicates {
                return Err(message);
            }
            self.warnings.push(message + " The last one wins.");
        }
        Ok(key)
    }
}

/// The key of an annotation that makes apimachinery act as if the object had none.
fn unreadable_annotation(object: &Object, release: Release) -> Option<&str> {
    let mut annotations = object.get(&["metadata", "annotations"])?.as_object()?.iter();
    let (key, _) =
        annotations.find(|(_, value)| !(value.is_string() || value.is_null() && release.null_annotations))?;
    Some(key)
}

/// Removes and returns an annotation, if apimachinery can read them.
fn take(object: &mut Object, key: &str, release: Release) -> Option<String> {
    let path = ["metadata", "annotations", key];
    if object.get(&path).is_none() || unreadable_annotation(object, release).is_some() {
        return None;
    }
    blank_nulls(object, release);
    object.remove(&path)?.as_str().map(str::to_owned)
}

/// What reading the annotations and writing them back does.
fn blank_nulls(object: &mut Object, release: Release) {
    if unreadable_annotation(object, release).is_none()
        && let Some(Value::Object(annotations)) =
            object.fields_mut().get_mut("metadata").and_then(|it| it.get_mut("annotations"))
    {
        annotations.values_mut().filter(|value| value.is_null()).for_each(|value| *value = "".into());
    }
}
