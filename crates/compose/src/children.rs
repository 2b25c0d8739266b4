//! Turns the resources that a pipeline wants into objects that can be applied.

use std::sync::Arc;

use flatplane_function::{Key, Ready, State};
use flatplane_object::{Id, Object};
use flatplane_plan::{Event, Hold, ReadError, Reader};
use serde_json::Value;

use crate::{
    names::{self, CLAIM_LABELS, COMPOSITE_LABEL, KEY_ANNOTATION},
    observe::Observed,
    pipeline::Transcript,
    planner::COMPOSE_REASON,
};

/// The references to them, old and new, must fit into the composite.
const MOST_CHILDREN: usize = 5000;
const NAME: &[&str] = &["metadata", "name"];
const NAMESPACE: &[&str] = &["metadata", "namespace"];
const GENERATE_NAME: &[&str] = &["metadata", "generateName"];

/// A desired child.
#[derive(Clone, Debug)]
pub struct Child {
    /// Its name within the pipeline.
    pub key: Key,
    /// Where it is.
    pub id: Id,
    /// Whether a function has called it ready.
    pub ready: bool,
    /// What is applied.
    pub desired: Arc<Object>,
    /// The object that is there now.
    pub(crate) live: Option<Arc<Object>>,
    /// Why it must not be applied.
    pub(crate) hold: Option<String>,
    /// Whether that is only because secret values were withheld, which is no fault.
    pub(crate) withheld: bool,
    /// Whether that is only because its turn has not come, which is none either.
    pub(crate) waits: bool,
}

impl Child {
    pub(crate) fn held(&self) -> Option<Hold> {
        Some(Hold { subject: self.key.to_string(), reason: self.hold.clone()? })
    }
}

/// The children in key order, or why the pipeline's output is unusable as a whole.
pub(crate) async fn children(
    composite: &Object,
    desired: &State,
    observed: &Observed,
    transcript: &mut Transcript,
    reader: &dyn Reader,
) -> Result<Vec<Child>, String> {
    if desired.resources.len() > MOST_CHILDREN {
        return Err(format!(
            "the pipeline wants {} resources, and the limit is {MOST_CHILDREN}",
            desired.resources.len()
        ));
    }
    let mut children = Vec::new();
    for (key, resource) in &desired.resources {
        let mut draft = Draft { key, object: (*resource.object).clone(), composite, observed, reader, hold: None };
        let live = draft.complete(&mut transcript.events).await;
        let live =
            live.map_err(|why| format!("cannot apply {}: {}", transcript.describe(key), transcript.quote(&why)))?;
        let Draft { mut object, hold, .. } = draft;
        observed.caution.stamp(&mut object, live.as_deref());
        let ready = resource.ready == Ready::True;
        let (key, id) = (key.clone(), object.id());
        children.push(Child { key, id, ready, desired: Arc::new(object), live, hold, withheld: false, waits: false });
    }
    hold_rivals(&mut children);
    Ok(children)
}

/// Two keys that apply one object would undo each other for ever. The one that has it keeps it.
fn hold_rivals(children: &mut [Child]) {
    let has_it = |child: &Child| {
        child.live.as_ref().is_some_and(|live| live.annotation(KEY_ANNOTATION) == Some(child.key.as_str()))
    };
    let place =
        |id: &Id| (id.kind.group().to_owned(), id.kind.name().to_owned(), id.namespace.clone(), id.name.clone());
    let mut by_claim: Vec<&mut Child> = children.iter_mut().filter(|child| child.hold.is_none()).collect();
    by_claim.sort_by_key(|child| !has_it(child));
    let mut taken = std::collections::HashMap::new();
    for child in by_claim {
        let holder = taken.entry(place(&child.id)).or_insert_with(|| child.key.clone());
        if *holder != child.key {
            child.hold = Some(format!("metadata.name: composed resource {:?} is also {}", holder.as_str(), child.id));
        }
    }
}

struct Draft<'a> {
    key: &'a Key,
    object: Object,
    composite: &'a Object,
    observed: &'a Observed,
    reader: &'a dyn Reader,
    hold: Option<String>,
}

impl Draft<'_> {
    /// Finishes the object, and returns what exists in its place.
    async fn complete(&mut self, events: &mut Vec<Event>) -> Result<Option<Arc<Object>>, String> {
        if let Some(field) = ["apiVersion", "kind"].into_iter().find(|field| self.object.text(&[field]).is_none()) {
            return Err(format!("{field}: required"));
        }
        self.drop_mistyped(events);
        let generated = self.name()?;
        self.place(events).await?;
        self.mark()?;
        if self.hold.is_some() {
            return Ok(None);
        }
        let generated = generated && !self.observed.ledger.entry(self.key.as_str()).orphaned;
        let live = self.live(generated).await.map_err(|error| error.to_string())?;
        // Invariant: nothing is stolen. A forced apply would overwrite another owner's object without complaint.
        if let Some(other) = live.as_ref().and_then(|live| live.other_controller(self.composite)) {
            self.hold =
                Some(format!("metadata.name: {} is controlled by {} {:?}", self.object.id(), other.kind, other.name));
        }
        Ok(live)
    }

    /// Crossplane reads a name, or a whole map of labels or annotations, as absent if any of it is not a string. Live
    /// children depend on that, so we do the same, but say so.
    fn drop_mistyped(&mut self, events: &mut Vec<Event>) {
        let Some(Value::Object(metadata)) = self.object.fields_mut().get_mut("metadata") else { return };
        for field in ["name", "labels", "annotations"] {
            let culprit = match metadata.get_mut(field) {
                Some(Value::Object(entries)) if field != "name" => {
                    entries.values_mut().filter(|value| value.is_null()).for_each(|value| *value = Value::from(""));
                    entries
                        .iter()
                        .find(|(_, value)| !value.is_string())
                        .map(|(key, _)| format!("metadata.{field}[{key}]"))
                }
                Some(Value::Bool(_) | Value::Number(_)) if field == "name" => Some("metadata.name".to_owned()),
                _ => None,
            };
            if let Some(culprit) = culprit {
                metadata.remove(field);
                let message = format!(
                    "composed resource {:?} loses its {field}: {culprit} is not a string; put it in quotes",
                    self.key.as_str()
                );
                events.push(Event::warning(COMPOSE_REASON, message));
            }
        }
    }

    /// Returns whether the name is one that only this composite can have made up.
    fn name(&mut self) -> Result<bool, String> {
        // An existing child keeps its name and place, whatever the function says now.
        if let Some(existing) = self.observed.state.resources.get(self.key) {
            [NAME, NAMESPACE, GENERATE_NAME]
                .iter()
                .for_each(|path| self.object.set_or_remove(path, existing.object.text(path)));
        }
        let generated = self.object.name().is_empty();
        if generated {
            let default = format!("{}-", self.composite.label(COMPOSITE_LABEL).unwrap_or(self.composite.name()));
            let prefix = self.object.text(GENERATE_NAME).map_or(default, str::to_owned);
            self.object.set(NAME, names::child_name(&prefix, self.composite.uid(), self.key));
            self.object.set(GENERATE_NAME, prefix);
        }
        if !names::is_valid(self.object.name(), &self.object.kind()) {
            return Err(format!(
                "metadata.name: invalid name {:?}. Must be a valid RFC 1123 subdomain name",
                self.object.name()
            ));
        }
        Ok(generated)
    }

    async fn place(&mut self, events: &mut Vec<Event>) -> Result<(), String> {
        let kind = self.object.kind();
        let namespaced = match self.reader.is_namespaced(&kind).await {
            Ok(namespaced) => namespaced,
            Err(ReadError::Failed(why)) => return Err(why),
            // The other children go ahead: one of them may be its CRD.
            Err(unserved) => {
                self.hold = Some(unserved.to_string());
                return Ok(());
            }
        };
        match (self.composite.namespace(), self.object.namespace(), namespaced) {
            (Some(_), _, Some(false)) => {
                return Err(format!(
                    "kind: {kind} is cluster scoped, and a namespaced composite resource cannot compose it"
                ));
            }
            (Some(own), asked, _) => {
                if let Some(asked) = asked.filter(|asked| *asked != own) {
                    let key = self.key.as_str();
                    let message = format!(
                        "cannot create composed resource {key:?} in namespace {asked:?}, using XR namespace {own:?} instead"
                    );
                    events.push(Event::warning("NamespaceOverridden", message));
                }
                self.object.set(NAMESPACE, own);
            }
            (None, _, Some(false)) => drop(self.object.remove(NAMESPACE)),
            (None, None, Some(true)) => {
                self.hold = Some(format!("metadata.namespace: required, because {kind} is namespaced"))
            }
            (None, ..) => {}
        }
        Ok(())
    }

    /// Adds the metadata that ties it to the composite.
    fn mark(&mut self) -> Result<(), String> {
        self.object.set(&["metadata", "annotations", KEY_ANNOTATION], self.key.as_str());
        let claimed = CLAIM_LABELS.iter().all(|label| self.composite.label(label).is_some());
        for label in CLAIM_LABELS.into_iter().filter(|_| claimed).chain([COMPOSITE_LABEL]) {
            self.object.set_or_remove(&["metadata", "labels", label], self.composite.label(label));
        }
        if let Some(other) = self.object.other_controller(self.composite) {
            return Err(format!(
                "metadata.ownerReferences: it is already controlled by {} {:?}",
                other.kind, other.name
            ));
        }
        self.object.set_controller(self.composite);
        Ok(())
    }

    async fn live(&self, generated: bool) -> Result<Option<Arc<Object>>, ReadError> {
        let id = self.object.id();
        match self.observed.referents.iter().find(|referent| referent.id.same_object(&id)) {
            Some(referent) if referent.id == id => Ok(Some(referent.object.clone())),
            None if generated || self.observed.missing.contains(&id) => Ok(None),
            _ => self.reader.get(&id).await,
        }
    }
}
