//! Chooses a composite's Composition and revision, and records them with the rest that it needs before it composes.

use std::{borrow::Cow, cmp::Reverse, sync::Arc};

use flatplane_api::{
    composition::{self, Step},
    pin, revision,
};
use flatplane_object::{DecodeError, Kind, Labels, Memo, Object, Selector};
use flatplane_plan::{Action, Event, Reader, Write, skip::Part};
use serde_json::json;

use crate::{
    Definition, Problem, VALID_PIPELINE,
    composite::Composite,
    names::{self, COMPOSITE_LABEL, FINALIZER},
    pipeline_validity,
};

const REASON: &str = "SelectComposition";

/// What a composite is composed by: a CompositionRevision, or the Composition that it would be made from.
#[derive(Clone, Debug)]
pub struct Recipe {
    /// Its spec.
    pub spec: revision::Spec,
    /// Its annotations, which hold its guards and pins.
    pub annotations: Labels,
}

impl Recipe {
    /// Its steps, each with its pin.
    pub(crate) fn steps(&self) -> Result<Cow<'_, [Step]>, String> {
        let mut steps = Cow::from(&self.spec.pipeline);
        for (name, revision) in pin::parse(&self.annotations)? {
            let step = steps.to_mut().iter_mut().find(|step| step.step == name);
            let missing = || format!("the annotation {} names {name:?}, which is no pipeline step", pin::ANNOTATION);
            step.ok_or_else(missing)?.pin = Some(revision.to_owned());
        }
        Ok(steps)
    }
}

/// The one update that the composite needs before it composes, if any, and the revision to compose with.
pub(crate) async fn prepare(composite: &Composite, reader: &dyn Reader) -> (Option<Write>, Result<Recipe, Problem>) {
    let mut draft =
        Draft { object: (*composite.object).clone(), definition: &composite.definition, reader, news: Vec::new() };
    draft.object.add_finalizer(FINALIZER);
    let revision = draft.complete().await;
    let update = Action::update(&composite.object, draft.object, Part::Main);
    // One event tells of both choices, since each costs the API server a write.
    let events = Vec::from_iter((!draft.news.is_empty()).then(|| Event::normal(REASON, draft.news.join(". "))));
    (update.map(|update| Write { events, ..update.to("update composite resource") }), revision)
}

/// Gives a composite the label that its children's names start with, and a legacy one its connection Secret.
pub(crate) fn configure(object: &mut Object, definition: &Definition, revision: &revision::Spec) {
    if object.label(COMPOSITE_LABEL).is_none() {
        object.set(&["metadata", "labels", COMPOSITE_LABEL], object.name().to_owned());
    }
    let secret = ["spec", "writeConnectionSecretToRef"];
    if let Some(namespace) = &revision.write_connection_secrets_to_namespace
        && definition.is_legacy()
        && object.get(&secret).is_none()
    {
        object.set(&secret, json!({"name": object.uid(), "namespace": namespace}));
    }
}

/// Its steps' inputs are shared with every other composite's, so a function can keep what it makes of one.
fn spec_of(revision: &Arc<Object>) -> Result<revision::Spec, DecodeError> {
    static SPECS: Memo<(), Result<revision::Spec, DecodeError>> = Memo::new();
    SPECS.get(revision, (), || revision.decode().map(|revision::Revision { spec, .. }| spec))
}

/// The revision that `composition` would get now. Its hash is of the whole as YAML, and a roll-out asks for it often.
fn next_revision(composition: &Arc<Object>) -> Option<Arc<Object>> {
    static REVISIONS: Memo<(), Option<Arc<Object>>> = Memo::new();
    REVISIONS.get(composition, (), || revision::new(composition, 0).ok().map(Arc::new))
}

struct Draft<'a> {
    object: Object,
    definition: &'a Definition,
    reader: &'a dyn Reader,
    news: Vec<String>,
}

impl Draft<'_> {
    async fn complete(&mut self) -> Result<Recipe, Problem> {
        let composition =
            self.composition().await.map_err(|why| Problem::new(REASON, "cannot select Composition", why))?;
        let revision =
            self.revision(&composition).await.map_err(|why| Problem::composing("cannot fetch Composition", why))?;
        self.refer("compositionRef", &composition, "Successfully selected composition");
        self.refer("compositionRevisionRef", revision.name(), "Selected composition revision");

        let spec = self.usable(&revision).await?;
        configure(&mut self.object, self.definition, &spec);
        Ok(Recipe { spec, annotations: revision.strings(&["metadata", "annotations"]) })
    }

    /// The XRD's default is recorded only once it has proved to exist, so that a mistyped one can still be corrected.
    async fn composition(&mut self) -> Result<String, String> {
        let labels = self.definition.path(&["compositionSelector", "matchLabels"]);
        let default = self.definition.default_composition.as_deref().filter(|_| self.object.get(&labels).is_none());
        let named =
            self.definition.enforced_composition.as_deref().or(self.text(&["compositionRef", "name"])).or(default);
        if let Some(name) = named {
            return Ok(name.to_owned());
        }
        let selector = Selector { labels: self.object.strings(&labels), ..Selector::all(composition::kind()) };
        let compositions =
            self.reader.list(&selector).await.map_err(|error| format!("cannot list Compositions: {error}"))?;
        // Any match will do. Drawing by UID spreads composites evenly, and plans the same way twice.
        let chosen = compositions
            .iter()
            .filter(|composition| composed_kind(composition) == self.object.kind())
            .min_by_key(|composition| names::sha256(&format!("{}{}", self.object.uid(), composition.name())));
        let chosen = chosen.ok_or("no compatible Compositions found")?.name();
        self.refer("compositionRef", chosen, "Successfully selected composition");
        Ok(chosen.to_owned())
    }

    async fn revision(&mut self, composition: &str) -> Result<Arc<Object>, String> {
        let labels = self.definition.path(&["compositionRevisionSelector", "matchLabels"]);
        let current = self.text(&["compositionRevisionRef", "name"]).map(str::to_owned);
        if let (Some(default), None, None) =
            (&self.definition.default_revision_labels, &current, self.object.get(&labels))
        {
            self.object.set(&labels, json!(default));
        }
        let policy = self.text(&["compositionUpdatePolicy"]);
        if let (Some("Manual"), Some(current)) = (policy, &current) {
            return self.get(&revision::kind(), current).await;
        }
        let composition = self.get(&composition::kind(), composition).await?;
        let labels = if policy == Some("Automatic") { self.object.strings(&labels) } else { Default::default() };
        let selector = Selector::all(revision::kind()).with_label(revision::NAME_LABEL, composition.name());
        let mut revisions =
            self.reader.list(&selector).await.map_err(|error| format!("cannot list CompositionRevisions: {error}"))?;
        let of_this_composition =
            |name: &String| name.rsplit_once('-').is_some_and(|(prefix, _)| prefix == composition.name());
        let in_use = current.filter(of_this_composition);
        let current = revisions.iter().find(|revision| Some(revision.name()) == in_use.as_deref()).cloned();
        revisions.retain(|revision| revision.is_controlled_by(&composition) && !revision.is_deleting());
        revisions.sort_by_key(|revision| Reverse(revision::number(revision)));
        let selector = Selector { labels, ..selector };
        let latest = revisions.iter().find(|revision| selector.matches(None, &revision.labels()));

        // While revisions are being deleted or restored, an old one is the latest for a moment, and following it would
        // delete every child that it lacks. So a composite moves only when the highest is the Composition as it is.
        let is_settled = || {
            let new = next_revision(&composition).filter(|_| !composition.is_deleting());
            new.zip(revisions.first()).is_some_and(|(new, highest)| revision::is_same_form(highest, &new))
        };
        let is_as_good = |current: &Object, latest: &Object| {
            current.name() == latest.name()
                || (revision::number(current) > revision::number(latest) && selector.matches(None, &current.labels()))
        };
        match latest {
            Some(latest) if let Some(current) = current.as_ref().filter(|current| is_as_good(current, latest)) => {
                Ok(current.clone())
            }
            // Under a selector the lost one may have been higher, and nothing will make it again.
            Some(latest) if let (Some(lost), None, true) = (&in_use, &current, revisions.first() != Some(latest)) => {
                Err(format!(
                    "CompositionRevision {lost:?} is gone; restore it, or remove compositionRevisionRef to accept {:?}",
                    latest.name()
                ))
            }
            latest if is_settled() => {
                latest.cloned().ok_or_else(|| "no compatible CompositionRevisions found".to_owned())
            }
            _ if composition.is_deleting() => current.ok_or_else(|| format!("{} is being deleted", composition.id())),
            _ => current.ok_or_else(|| {
                format!(
                    "no compatible CompositionRevisions found: {} has none yet for its current form",
                    composition.id()
                )
            }),
        }
    }

    async fn usable(&self, revision: &Arc<Object>) -> Result<revision::Spec, Problem> {
        let selected = format!("selected CompositionRevision {}", revision.name());
        let spec = spec_of(revision).map_err(|error| Problem::composing(format!("cannot read {selected}"), error))?;
        // Running such a revision's pipeline would find nothing desired, and delete every child.
        if !matches!(spec.mode.as_str(), "" | "Pipeline") || spec.pipeline.is_empty() {
            return Err(Problem::composing(
                format!("cannot use {selected}"),
                "only Pipeline mode with at least one step is supported",
            ));
        }
        let invalid =
            |why: String| Problem::composing(format!("{selected} does not have a valid function pipeline"), why);
        let validity = match revision.condition(VALID_PIPELINE) {
            Some(condition) => condition,
            // It is a moment old. Its own controller is about to come to the same answer.
            None => pipeline_validity(&spec.pipeline, self.reader).await.map_err(|error| invalid(error.to_string()))?,
        };
        if !validity.is_true() {
            return Err(invalid(validity.message));
        }
        if composed_kind(revision) != self.object.kind() {
            let why = format!(
                "referenced composition is not compatible with this composite resource: it composes {}",
                composed_kind(revision)
            );
            return Err(Problem::composing("cannot configure composite resource", why));
        }
        Ok(spec)
    }

    async fn get(&self, kind: &Kind, name: &str) -> Result<Arc<Object>, String> {
        let found = self.reader.get(&kind.named(name)).await.map_err(|error| error.to_string());
        let found = found.and_then(|found| found.ok_or_else(|| format!("{name:?} not found")));
        found.map_err(|why| format!("cannot get {}: {why}", kind.name()))
    }

    fn refer(&mut self, field: &str, name: &str, announcement: &str) {
        if self.text(&[field, "name"]) != Some(name) {
            self.object.set(&self.definition.path(&[field, "name"]), name);
            self.news.push(format!("{announcement}: {name}"));
        }
    }

    fn text(&self, field: &[&str]) -> Option<&str> {
        self.object.text(&self.definition.path(field))
    }
}

fn composed_kind(composition: &Object) -> Kind {
    let text = |field| composition.text(&["spec", "compositeTypeRef", field]).unwrap_or_default();
    Kind::new(text("apiVersion"), text("kind"))
}

#[cfg(test)]
mod tests {
    use flatplane_object::object;

    use super::*;

    #[test]
    fn the_composites_of_one_revision_share_its_steps_inputs() {
        let revision = Arc::new(object! {"spec": {
            "compositeTypeRef": {"apiVersion": "a.test/v1", "kind": "A"}, "revision": 1,
            "pipeline": [{"step": "s", "functionRef": {"name": "f"}, "input": {"apiVersion": "v1", "kind": "B"}}],
        }});
        let [one, other] = [(); 2].map(|()| spec_of(&revision).unwrap().pipeline[0].input.clone().unwrap());
        assert!(Arc::ptr_eq(&one, &other));
    }
}
