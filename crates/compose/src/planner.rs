//! One look at a composite, from its pause annotation to its children's writes.

use std::{fmt::Display, sync::Arc};

use flatplane_api::revision;
use flatplane_function::{Resource, State};
use flatplane_object::Object;
use flatplane_plan::{Action, Event, Plan, Reader, skip::Part};

use crate::{
    Definition, Functions,
    children::{Child, children},
    composite::Composite,
    connection,
    names::{FINALIZER, PAUSED_ANNOTATION, RECONCILE_REQUEST_ANNOTATION},
    observe::observe,
    pipeline::{Pipeline, Transcript},
    select, writes,
};

pub(crate) const COMPOSE_REASON: &str = "ComposeResources";
pub(crate) const CANNOT_COMPOSE: &str = "cannot compose resources";

/// A composite's plan, with what its status will be made from.
pub struct Planned {
    /// The writes to the composite's spec and metadata, and to its children.
    pub plan: Plan,
    pub(crate) composite: Composite,
    pub(crate) progress: Progress,
    pub(crate) transcript: Transcript,
}

/// How far planning went.
pub(crate) enum Progress {
    Paused,
    Deleting,
    /// The plan only prepares the composite. That write wakes it, and the next plan composes.
    Preparing,
    /// No revision could be used.
    Unprepared(Problem),
    /// The pipeline failed, or its output is unusable. No child is written.
    Failed(Problem),
    Composed(Composed),
}

pub(crate) struct Composed {
    /// The composite as the pipeline wants it.
    pub(crate) desired: Resource,
    pub(crate) children: Vec<Child>,
    /// Why connection details cannot be published.
    pub(crate) unpublished: Option<Problem>,
}

/// Something that keeps a composite from being in sync.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// The reason of its event.
    pub reason: &'static str,
    /// The message of its event and of the `Synced` condition.
    pub message: String,
}

impl Problem {
    pub(crate) fn new(reason: &'static str, what: impl Display, why: impl Display) -> Self {
        Self { reason, message: format!("{what}: {why}") }
    }

    pub(crate) fn composing(what: impl Display, why: impl Display) -> Self {
        Self::new(COMPOSE_REASON, what, why)
    }
}

/// Plans `object`, a composite.
pub async fn plan(
    object: Arc<Object>,
    definition: Definition,
    reader: &dyn Reader,
    functions: &dyn Functions,
) -> Planned {
    let (composite, mut transcript) = (Composite { object, definition }, Transcript::default());
    let (mut plan, progress) = decide(&composite, Pipeline { reader, functions, transcript: &mut transcript }).await;
    plan.events.append(&mut transcript.events);
    plan.events.iter_mut().for_each(|event| event.message = transcript.redactor.redact(&event.message));
    Planned { plan, composite, progress, transcript }
}

async fn decide(composite: &Composite, mut pipeline: Pipeline<'_>) -> (Plan, Progress) {
    let (object, events) = (&composite.object, &mut pipeline.transcript.events);
    if object.annotation(PAUSED_ANNOTATION) == Some("true") {
        events.push(Event::normal("ReconciliationPaused", "Reconciliation is paused via the pause annotation"));
        return (Plan::default(), Progress::Paused);
    }
    if let Some(token) = object.annotation(RECONCILE_REQUEST_ANNOTATION) {
        events.push(Event::normal("ReconcileRequestHandled", format!("Handling reconcile request {token:?}")));
    }
    // No function runs: Kubernetes' garbage collector removes the children.
    if object.is_deleting() {
        let mut released = (**object).clone();
        released.remove_finalizer(FINALIZER);
        let update = Action::update(object, released, Part::Main).filter(|_| object.has_finalizer(FINALIZER));
        return (Plan::of(update.map(|update| update.to("remove composite resource finalizer"))), Progress::Deleting);
    }
    match select::prepare(composite, pipeline.reader).await {
        (update, Err(problem)) => (Plan::of(update), Progress::Unprepared(problem)),
        (Some(update), Ok(_)) => (Plan::of([update]), Progress::Preparing),
        (None, Ok(revision)) => match compose(composite, &revision, &mut pipeline).await {
            Ok((plan, composed)) => (plan, Progress::Composed(composed)),
            Err(why) => (Plan::default(), Progress::Failed(Problem::composing(CANNOT_COMPOSE, why))),
        },
    }
}

async fn compose(
    composite: &Composite,
    revision: &revision::Spec,
    pipeline: &mut Pipeline<'_>,
) -> Result<(Plan, Composed), String> {
    let reader = pipeline.reader;
    let observed = observe(composite, reader).await?;
    let desired: State = pipeline.run(&revision.pipeline, &observed.state).await?;
    let children = children(&composite.object, &desired, &observed, pipeline.transcript, reader).await?;
    let desired = desired.composite.unwrap_or_default();
    let (publish, unpublished) = match connection::publish(composite, &desired.connection_details, reader).await {
        Ok(write) => (write, None),
        Err(problem) => (None, Some(problem)),
    };
    let plan = writes::plan(composite, &observed, &children, publish)?;
    Ok((plan, Composed { desired, children, unpublished }))
}
