//! Everything that a render starts from, and one run of the planner on it.

use std::{sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_api::{
    composition::Composition,
    xrd::{Scope, Xrd},
};
use flatplane_compose::{
    Child, Definition, Functions, Polling, Recipe, SOURCES_RESOLVED, UNCONTROLLED_REASON, names, reference_list,
    responsive,
};
use flatplane_function::Requirements;
use flatplane_object::{Condition, DecodeError, Id, Kind, Map, Object};
use flatplane_plan::{Action, Event, Outcomes};
use serde_json::Value;
use sha1::{Digest, Sha1};

use super::memory::Memory;

/// The time of every condition, so that two renders give the same bytes.
pub(super) const NOW: &str = "2024-01-01T00:00:00Z";

#[derive(Clone)]
pub(super) struct Scene {
    /// As it was given, with its defaults.
    pub(super) composite: Object,
    pub(super) uid: String,
    definition: Definition,
    composition: String,
    revision: Recipe,
    pub(super) observed: Vec<Arc<Object>>,
    /// Required resources and credentials.
    pub(super) others: Vec<Arc<Object>>,
    /// OpenAPI v3 documents.
    pub(super) schemas: Vec<Object>,
    pub(super) context: Map,
}

pub(super) struct Rendered {
    /// Its name, references and status, and nothing else.
    pub(super) composite: Object,
    pub(super) children: Vec<Child>,
    /// The observed resources that are no longer desired.
    pub(super) deleted: Vec<Arc<Object>>,
    pub(super) events: Vec<Event>,
    pub(super) context: Option<Map>,
    pub(super) required: Vec<Requirements>,
    /// The code that was fetched, with its digests.
    pub(super) sources: Option<String>,
    /// What was guessed, and why the controller would not apply some child.
    pub(super) warnings: Vec<String>,
    /// Why there are no children.
    pub(super) failure: Option<Failure>,
}

pub(super) struct Failure {
    pub(super) message: String,
    /// The index of the step at fault.
    pub(super) step: Option<usize>,
    /// Whether a function returned a fatal result.
    pub(super) fatal: bool,
}

impl Scene {
    /// Without an XRD the composite is taken to be of Crossplane 2's kind.
    pub(super) fn new(composite: Object, composition: &Object) -> Result<Self, DecodeError> {
        let spec = composition.decode::<Composition>()?.spec.into();
        let revision = Recipe { spec, annotations: composition.strings(&["metadata", "annotations"]) };
        let scope = if composite.namespace().is_some() { Scope::Namespaced } else { Scope::Cluster };
        Ok(Self {
            uid: Some(composite.uid())
                .filter(|uid| !uid.is_empty())
                .map_or_else(|| made_up_uid(&composite.id()), str::to_owned),
            composite,
            definition: Definition::new(&Object::default(), scope),
            composition: composition.name().to_owned(),
            revision,
            observed: Vec::new(),
            others: Vec::new(),
            schemas: Vec::new(),
            context: Map::new(),
        })
    }

    pub(super) fn define(&mut self, xrd: &Object) -> Result<(), DecodeError> {
        let typed: Xrd = xrd.decode()?;
        let kind = self.composite.kind();
        if (typed.spec.group.as_str(), typed.spec.names.kind.as_str()) != (kind.group(), kind.name()) {
            let message = format!(
                "this XRD defines {}.{}, and the composite is a {kind}",
                typed.spec.names.kind, typed.spec.group
            );
            return Err(DecodeError { path: "spec.names.kind".to_owned(), message });
        }
        self.definition = Definition::new(xrd, typed.scope());
        Ok(())
    }

    /// A composite that the controller has prepared shows its scope by where it names its Composition.
    pub(super) fn infer_legacy_scope(&mut self) {
        let has = |field| self.composite.get(&["spec", field]).is_some();
        if self.composite.namespace().is_none() && has("compositionRef") && !has("crossplane") {
            self.definition.scope = Scope::LegacyCluster;
        }
    }

    /// Adds a Secret for steps' credentials, as the API server would store it.
    pub(super) fn add_credentials(&mut self, mut secret: Object) {
        for (key, value) in secret.strings(&["stringData"]) {
            secret.set(&["data", &key], BASE64_STANDARD.encode(value));
        }
        secret.remove(&["stringData"]);
        secret.set(&["apiVersion"], Kind::secret().api_version());
        secret.set(&["kind"], Kind::secret().name());
        self.others.push(Arc::new(secret));
    }

    pub(super) async fn render(&self, functions: &dyn Functions) -> Rendered {
        let (composite, mut events) = self.as_stored();
        let objects =
            [Arc::new(composite.clone())].into_iter().chain(self.others.iter().chain(&self.observed).cloned());
        let memory = Memory::new(objects, &self.schemas);
        let (definition, context) = (self.definition.clone(), self.context.clone());
        let mut planned =
            flatplane_compose::plan_with(composite.clone(), definition, &self.revision, context, &memory, functions)
                .await;
        let holds = planned.lift_holds().into_iter();
        let holds = holds.map(|hold| {
            format!("the controller would not apply composed resource {:?}: {}", hold.subject, hold.reason)
        });
        let polling = Polling { interval: None, min_interval: Duration::ZERO };
        let status = planned.status(&Outcomes::default(), flatplane_compose::Watching::default(), polling, NOW);
        let children = planned.children().to_vec();

        // A file need not spell out the owner references that the controller goes by.
        let own = planned.plan.events.iter().filter(|event| event.about.is_none());
        events.extend(own.filter(|event| event.reason != UNCONTROLLED_REASON).cloned());
        events.extend(status.plan.events.iter().cloned());
        let unready = children.iter().filter(|child| !child.ready);
        events.extend(unready.map(|child| {
            Event::normal("ComposeResources", format!("Composed resource {:?} is not yet ready", child.key.as_str()))
        }));

        let mut output = Object::new(&composite.id());
        output.set_or_remove(&["status"], composite.get(&["status"]).cloned());
        for write in status.plan.writes() {
            match &write.action {
                Action::Apply { desired, .. } => output.set_or_remove(&["status"], desired.get(&["status"]).cloned()),
                Action::Patch { patch, .. } => merge(output.fields_mut(), patch.clone().fields_mut()),
                _ => {}
            }
        }
        // Crossplane's render prints no such condition.
        let sources = output.condition(SOURCES_RESOLVED).filter(Condition::is_true).map(|condition| condition.message);
        output.remove_condition(SOURCES_RESOLVED);
        let references = reference_list(&composite, children.iter().map(|child| &child.id));
        output.set(&self.definition.path(&["resourceRefs"]), references);

        let is_wanted = |object: &Object| {
            children.iter().any(|child| object.annotation(names::KEY_ANNOTATION) == Some(child.key.as_str()))
        };
        let deleted =
            self.observed.iter().filter(|object| !planned.has_failed() && !is_wanted(object)).cloned().collect();
        let problem = status.problem.map(|problem| problem.message);
        let (step, fatal) = planned.failed_step().unzip();
        let (failure, unsynced) = if planned.has_failed() { (problem, None) } else { (None, problem) };
        let failure = failure.map(|message| Failure { message, step, fatal: fatal == Some(true) });
        let warnings = memory.warnings.into_inner().into_iter().chain(holds).chain(unsynced).collect();
        let (context, required) = (planned.context().cloned(), planned.required().to_vec());
        Rendered { composite: output, children, deleted, events, context, required, sources, warnings, failure }
    }

    /// The composite as Crossplane's render shows it to functions, and the events of making it so.
    fn as_stored(&self) -> (Object, Vec<Event>) {
        let mut composite = self.composite.clone();
        composite.set(&["metadata", "uid"], self.uid.as_str());
        composite.set(&["metadata", "resourceVersion"], "999");
        if !self.observed.is_empty() {
            let ids: Vec<Id> = self.observed.iter().map(|object| object.id()).collect();
            composite.set(&self.definition.path(&["resourceRefs"]), reference_list(&self.composite, ids.iter()));
        }
        composite.set_condition(&responsive(None).observing(&self.composite), NOW);
        let reference = self.definition.path(&["compositionRef", "name"]);
        let selected = (composite.text(&reference) != Some(&self.composition)).then(|| {
            Event::normal("SelectComposition", format!("Successfully selected composition: {}", self.composition))
        });
        composite.set(&reference, self.composition.as_str());
        (composite, Vec::from_iter(selected))
    }
}

/// Moves `from` into `into`: objects merge, and anything else replaces.
pub(super) fn merge(into: &mut Map, from: &mut Map) {
    for (key, mut value) in std::mem::take(from) {
        match (into.get_mut(&key), &mut value) {
            (Some(Value::Object(into)), Value::Object(from)) => merge(into, from),
            _ => _ = into.insert(key, value),
        }
    }
}

/// Sets the time of each of the object's conditions to [`NOW`].
pub(super) fn stop_the_clock(object: &mut Object) {
    let conditions =
        object.fields_mut().get_mut("status").and_then(|status| status.get_mut("conditions")?.as_array_mut());
    conditions
        .into_iter()
        .flatten()
        .filter_map(Value::as_object_mut)
        .for_each(|entry| _ = entry.insert("lastTransitionTime".to_owned(), NOW.into()));
}

/// The version 5 UUID that Crossplane gives a composite that has none, and from which children's names follow.
fn made_up_uid(id: &Id) -> String {
    let (kind, namespace) = (&id.kind, id.namespace.as_deref().unwrap_or_default());
    let name = format!("{}/{}, Kind={}\0{namespace}\0{}", kind.group(), kind.version(), kind.name(), id.name);
    let digest: [u8; 20] = Sha1::new().chain_update([0; 16]).chain_update(name).finalize().into();
    let [a, b, c, d, e, f, version, g, variant, h, node @ .., _, _, _, _] = digest;
    let groups: [&[u8]; 5] = [&[a, b, c, d], &[e, f], &[version & 0x0f | 0x50, g], &[variant & 0x3f | 0x80, h], &node];
    groups.map(hex::encode).join("-")
}
