//! Plans one attempt of an Operation: its pipeline sees no observed state, and what it desires has no owner.

use std::sync::Arc;

use flatplane_api::operation::Spec;
use flatplane_object::{Condition, Id, Kind, Object, condition::Status};
use flatplane_plan::{Action, Event, Outcomes, Plan, Reader, skip::Part};
use serde_json::{Value, json};

use crate::{
    Functions, Problem, VALID_PIPELINE,
    pipeline::{Pipeline, Transcript},
    validity::{Capability, validity},
};

/// The type of the condition that is true or false once an Operation has ended.
pub const SUCCEEDED: &str = "Succeeded";
const APPLIED: &[&str] = &["status", "appliedResourceRefs"];
const OUTPUTS: &[&str] = &["status", "pipeline"];
const FAILURES: &[&str] = &["status", "failures"];

/// An attempt's writes, with what the Operation's status will be made from.
pub struct Attempt {
    /// The applies of what the pipeline desires.
    pub plan: Plan,
    transcript: Transcript,
    validity: Option<Condition>,
    problem: Option<Problem>,
}

/// How often `operation` has failed.
pub fn failures(operation: &Object) -> i64 {
    operation.get(FAILURES).and_then(Value::as_i64).unwrap_or(0)
}

/// Runs the pipeline of `operation`, whose spec is `spec`.
pub async fn attempt(operation: &Object, spec: &Spec, reader: &dyn Reader, functions: &dyn Functions) -> Attempt {
    let (mut transcript, mut plan) = (Transcript::of_operation(), Plan::default());
    let checked = validity(&spec.pipeline, Capability::Operation, reader).await;
    let refusal = match &checked {
        Ok(validity) => (!validity.is_true()).then(|| validity.message.clone()),
        Err(error) => Some(error.to_string()),
    };
    let mut problem = refusal.map(|why| Problem::new("InvalidPipeline", "function capability check failed", why));
    if problem.is_none() {
        match (Pipeline { reader, functions, transcript: &mut transcript }).run(&spec.pipeline, &Arc::default()).await {
            Ok(desired) => {
                let manager: Arc<str> = format!("ops.crossplane.io/operation/{}", operation.uid()).into();
                plan.stage(desired.resources.into_iter().map(|(key, resource)| {
                    Action::Apply { desired: resource.object, manager: manager.clone(), part: Part::Main, live: None }
                        .to(format!("apply desired resource {:?}", key.as_str()))
                }));
            }
            Err(message) => problem = Some(Problem { reason: "FunctionInvocation", message }),
        }
    }
    plan.events = std::mem::take(&mut transcript.events);
    Attempt { plan, transcript, validity: checked.ok(), problem }
}

impl Attempt {
    /// Why the attempt failed, if it did.
    pub fn problem(&self, outcomes: &Outcomes) -> Option<Problem> {
        let refused = outcomes.complaint().map(|message| self.transcript.quote(&message));
        self.problem.clone().or(refused.map(|message| Problem { reason: "InvalidResource", message }))
    }

    /// The plan that notes the attempt in `operation`, which may be a newer copy than the one that it was made from.
    pub fn status(&self, operation: &Arc<Object>, outcomes: &Outcomes, now: &str) -> Plan {
        let mut next = (**operation).clone();
        let mut outputs = operation.items(OUTPUTS).to_vec();
        for (step, output) in &self.transcript.reports {
            let entry = json!({"step": step, "output": output});
            match outputs.iter_mut().find(|earlier| earlier.get("step") == entry.get("step")) {
                Some(earlier) => *earlier = entry,
                None => outputs.push(entry),
            }
        }
        next.set_or_remove(OUTPUTS, Some(outputs).filter(|outputs| !outputs.is_empty()));
        let applied = outcomes.0.iter().filter(|outcome| outcome.result.is_ok()).map(|outcome| outcome.target.clone());
        let applied = references(operation, applied);
        next.set_or_remove(APPLIED, Some(applied).filter(|applied| !applied.is_empty()));

        let problem = self.problem(outcomes);
        let mut conditions = match &problem {
            Some(Problem { message, .. }) => {
                next.set(FAILURES, failures(operation) + 1);
                vec![Condition::unsynced(message)]
            }
            None => vec![Condition::synced(), Condition::new(SUCCEEDED, Status::True, "PipelineSuccess")],
        };
        conditions.extend(self.validity.clone().map(|validity| match &self.problem {
            Some(Problem { message, .. }) if !validity.is_true() => {
                Condition::new(VALID_PIPELINE, Status::False, &validity.reason).with_message(message)
            }
            _ => validity,
        }));
        conditions.into_iter().for_each(|condition| next.set_condition(&condition.observing(operation), now));
        let update = Action::update(operation, next, Part::Status).map(|update| update.to("update Operation status"));
        let events = problem.iter().map(|problem| Event::warning(problem.reason, &problem.message)).collect();
        Plan { events, ..Plan::of(update) }
    }
}

/// What `operation` has applied earlier, and `more`, in Crossplane's order.
fn references(operation: &Object, more: impl Iterator<Item = Id>) -> Vec<Value> {
    let earlier = operation.items(APPLIED).iter().map(|entry| {
        let text = |field| entry.get(field).and_then(Value::as_str);
        Kind::new(text("apiVersion").unwrap_or_default(), text("kind").unwrap_or_default())
            .in_namespace(text("namespace"), text("name").unwrap_or_default())
    });
    let mut ids: Vec<Id> = earlier.chain(more).collect();
    ids.sort_by_cached_key(|id| {
        (
            [id.kind.api_version(), id.kind.name(), id.namespace.as_deref().unwrap_or_default(), &id.name].concat(),
            id.clone(),
        )
    });
    ids.dedup();
    let reference = |Id { kind, namespace, name }: Id| {
        let mut entry =
            flatplane_object::object! {"apiVersion": kind.api_version(), "kind": kind.name(), "name": &*name};
        entry.set_or_remove(&["namespace"], namespace.as_deref());
        entry.into()
    };
    ids.into_iter().map(reference).collect()
}
