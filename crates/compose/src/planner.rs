//! One look at a composite, from its pause annotation to its children's writes.

use std::{fmt::Display, sync::Arc};

use flatplane_function::{Requirements, Resource, State};
use flatplane_object::{Map, Object};
use flatplane_plan::{Event, Hold, Plan, Reader};

use crate::{
    Definition, Functions, Recipe,
    children::{Child, children},
    claim,
    composite::Composite,
    connection,
    guard::{Rules, Waiting},
    intercepted::Caution,
    lineage,
    names::RECONCILE_REQUEST_ANNOTATION,
    observe::observe,
    order,
    pipeline::{Output, Pipeline, Transcript},
    select, teardown, withheld,
    writes::{self, Writes},
};

pub(crate) const COMPOSE_REASON: &str = "ComposeResources";
pub(crate) const PAUSED_REASON: &str = "ReconciliationPaused";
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
    Deleting(Waiting),
    /// The plan only prepares the composite. That write wakes it, and the next plan composes.
    Preparing,
    /// No revision could be used, or the children of a deleted composite could not be read.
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
    /// What is not written or not deleted because of an intercept.
    pub(crate) spared: Vec<Hold>,
    /// The deletions that wait.
    pub(crate) waiting: Waiting,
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

impl Planned {
    /// What each step that ran has desired, in order.
    pub fn outputs(&self) -> &[Output] {
        &self.transcript.outputs
    }

    /// The desired children, in key order. There are none unless the pipeline ran to its end.
    pub fn children(&self) -> &[Child] {
        match &self.progress {
            Progress::Composed(composed) => &composed.children,
            _ => &[],
        }
    }

    /// Takes the holds out of the plan, so that its status is that of a cluster that accepts every child.
    pub fn lift_holds(&mut self) -> Vec<Hold> {
        if let Progress::Composed(composed) = &mut self.progress {
            composed.children.iter_mut().for_each(|child| (child.hold, child.waits) = (None, false));
            composed.waiting = Waiting::default();
        }
        std::mem::take(&mut self.plan.holds)
    }

    /// What is not written or not deleted because of an intercept. None of it keeps the composite from being in sync.
    pub fn spared(&self) -> &[Hold] {
        match &self.progress {
            Progress::Composed(composed) => &composed.spared,
            _ => &[],
        }
    }

    /// What waits to be created or deleted.
    pub(crate) fn waiting(&self) -> Waiting {
        let mut waiting = match &self.progress {
            Progress::Composed(Composed { waiting, .. }) | Progress::Deleting(waiting) => waiting.clone(),
            _ => Waiting::default(),
        };
        let unborn = self.children().iter().filter(|child| child.waits);
        waiting.turns.splice(..0, unborn.filter_map(Child::held));
        waiting
    }

    /// Whether planning stopped short with a problem, so that no child is written.
    pub fn has_failed(&self) -> bool {
        matches!(self.progress, Progress::Unprepared(_) | Progress::Failed(_))
    }

    /// The step that failed, by its index, and whether it did so with a fatal result.
    pub fn failed_step(&self) -> Option<(usize, bool)> {
        self.transcript.failed
    }

    /// The context as the last step left it.
    pub fn context(&self) -> Option<&Map> {
        self.transcript.context.as_ref()
    }

    /// Everything that was fetched for the steps, in order.
    pub fn required(&self) -> &[Requirements] {
        &self.transcript.required
    }
}

/// Plans `object`, a composite.
pub async fn plan(
    object: Arc<Object>,
    definition: Definition,
    reader: &dyn Reader,
    functions: &dyn Functions,
) -> Planned {
    plan_from(Composite { object, definition }, None, Map::new(), reader, functions).await
}

/// Plans a composite with a `revision` that the caller has chosen, as if the update that prepares it had been made.
/// Its first step gets `context`.
pub async fn plan_with(
    mut object: Object,
    definition: Definition,
    revision: &Recipe,
    context: Map,
    reader: &dyn Reader,
    functions: &dyn Functions,
) -> Planned {
    select::configure(&mut object, &definition, &revision.spec);
    plan_from(Composite { object: Arc::new(object), definition }, Some(revision), context, reader, functions).await
}

async fn plan_from(
    composite: Composite,
    revision: Option<&Recipe>,
    context: Map,
    reader: &dyn Reader,
    functions: &dyn Functions,
) -> Planned {
    let mut transcript = Transcript::starting_with(context);
    let (mut plan, progress) =
        decide(&composite, revision, Pipeline { reader, functions, transcript: &mut transcript }).await;
    plan.events.splice(..0, transcript.events.drain(..));
    if let Some(claim) = claim::of(&composite.object).filter(|_| composite.definition.is_legacy()) {
        plan.events.extend(transcript.claim_events.drain(..).map(|event| event.about(claim.clone())));
    }
    Planned { plan, composite, progress, transcript }
}

async fn decide(composite: &Composite, revision: Option<&Recipe>, mut pipeline: Pipeline<'_>) -> (Plan, Progress) {
    let (object, events) = (&composite.object, &mut pipeline.transcript.events);
    if object.is_paused() {
        events.push(Event::normal(PAUSED_REASON, "Reconciliation is paused via the pause annotation"));
        return (Plan::default(), Progress::Paused);
    }
    if let Some(token) = object.annotation(RECONCILE_REQUEST_ANNOTATION) {
        events.push(Event::normal("ReconcileRequestHandled", format!("Handling reconcile request {token:?}")));
    }
    if object.is_deleting() {
        return match teardown::plan(composite, pipeline.reader).await {
            Ok((plan, waiting)) => (plan, Progress::Deleting(waiting)),
            Err(why) => {
                (Plan::default(), Progress::Unprepared(Problem::composing("cannot delete composed resources", why)))
            }
        };
    }
    let selected;
    let revision = match revision {
        Some(revision) => revision,
        None => match select::prepare(composite, pipeline.reader).await {
            (update, Err(problem)) => return (Plan::of(update), Progress::Unprepared(problem)),
            (Some(update), Ok(_)) => return (Plan::of([update]), Progress::Preparing),
            (None, Ok(revision)) => {
                selected = revision;
                &selected
            }
        },
    };
    pipeline.transcript.interception = pipeline.functions.interception(&revision.spec.pipeline);
    if let Some(announcement) = pipeline.transcript.interception.as_ref().and_then(|it| it.announcement(object)) {
        return (Plan::of([announcement]), Progress::Preparing);
    }
    match compose(composite, revision, &mut pipeline).await {
        Ok((plan, composed)) => (plan, Progress::Composed(composed)),
        Err(why) => (Plan::default(), Progress::Failed(Problem::composing(CANNOT_COMPOSE, why))),
    }
}

async fn compose(
    composite: &Composite,
    revision: &Recipe,
    pipeline: &mut Pipeline<'_>,
) -> Result<(Plan, Composed), String> {
    let reader = pipeline.reader;
    let caution = Caution::of(&composite.object, pipeline.transcript.interception.as_ref());
    let (rules, steps) = (Rules::new(&revision.annotations, &composite.definition)?, revision.steps()?);
    let observed = observe(composite, caution, reader).await?;
    let desired: State = pipeline.run(&steps, &observed.state).await?;
    let mut children = children(&composite.object, &desired, &observed, pipeline.transcript, reader).await?;
    lineage::restrain(&composite.object, &mut children, reader).await;
    let mut desired = desired.composite.unwrap_or_default();
    let mut withheld = Vec::new();
    if let Some((trusted, own)) = pipeline.functions.before_withholding().zip(observed.state.composite.as_ref()) {
        withheld = withheld::hold_children(&mut children, &trusted);
        withheld.extend(withheld::hold_composite(&mut desired, own, &trusted));
    }
    let ledger = order::arrange(&mut children, &observed, &rules, &mut pipeline.transcript.events)?;
    let (publish, unpublished) = match connection::publish(composite, &desired.connection_details, reader).await {
        Ok(write) => (write, None),
        Err(problem) => (None, Some(problem)),
    };
    let Writes { plan, spared, waiting } = writes::plan(composite, &observed, &children, (ledger, &rules), publish)?;
    Ok((plan, Composed { desired, children, unpublished, spared: [spared, withheld].concat(), waiting }))
}
