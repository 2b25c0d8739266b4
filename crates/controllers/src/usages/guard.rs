//! The webhook that refuses to delete an object while a Usage names it.

use std::sync::Arc;

use flatplane_engine::{Api, Engine, Failure, Run};
use flatplane_object::{Object, gofmt::quote};
use flatplane_plan::{Plan, Propagation, Reader};
use flatplane_serve::webhook::Refusal;
use prometheus_client::registry::Registry;

use super::{attempt, link::Link};
use crate::status::execute;

/// Decides on deletes. Cheap to clone.
///
/// Every replica answers, so this has an engine of its own, which keeps nothing and needs no lease. It asks the API
/// server each time, and so knows of a usage from the moment that it is made.
#[derive(Clone)]
pub struct Guard(Engine);

impl Guard {
    /// A guard of this cluster.
    pub fn new(api: Api) -> Self {
        let engine = Engine::new(api, 1, &mut Registry::default());
        engine.allow_writes();
        Self(engine)
    }

    /// Answers the `request` of an AdmissionReview. Invariant: a delete is refused unless it is known to be safe.
    pub async fn admit(self, mut request: Object) -> Result<(), Refusal> {
        let operation = request.text(&["operation"]).unwrap_or_default();
        if operation != "DELETE" {
            let message = format!("unexpected operation {}, expected \"DELETE\"", quote(operation));
            return Err(Refusal { code: 400, message });
        }
        let used = request.remove(&["oldObject"]).and_then(Object::from_value).filter(|used| !used.uid().is_empty());
        let used = used.ok_or_else(|| Refusal { code: 400, message: "the request has no oldObject".to_owned() })?;
        let run = self.0.once();
        let usages = Link::all_to(&used, &run).await.map_err(|error| Refusal {
            code: 500,
            message: format!("cannot tell whether {} is in use: {error}", used.id()),
        })?;
        let Some(first) = usages.first() else { return Ok(()) };
        let mut message =
            format!("This resource is in-use by {} usage(s), including the {}.", usages.len(), describe(first));
        // A dry run must not leave behind what would later be replayed as a real delete.
        if request.get(&["dryRun"]) != Some(&true.into())
            && let Err(error) = note_attempt(&run, used, policy(&request)).await
        {
            message += &format!(" This attempt will not be replayed: {error}");
        }
        Err(Refusal { code: 409, message })
    }
}

/// In Crossplane's words, down to the name of its Go type.
fn describe(Link { object, spec }: &Link) -> String {
    let place = object.namespace().map(|namespace| format!(" (in namespace {})", quote(namespace)));
    let why = match (&spec.by, spec.reason.as_deref().unwrap_or_default()) {
        (Some(by), _) => format!(" by resource {}/{}", by.kind().name(), by.name().unwrap_or_default()),
        (None, "") => String::new(),
        (None, reason) => format!(" with reason: {}", quote(reason)),
    };
    format!("*v1beta1.{} {}{}{why}", object.kind().name(), quote(object.name()), place.unwrap_or_default())
}

fn policy(request: &Object) -> Propagation {
    if request.get(&["options", "orphanDependents"]) == Some(&true.into()) {
        return Propagation::Orphan;
    }
    request.text(&["options", "propagationPolicy"]).and_then(Propagation::named).unwrap_or(Propagation::Background)
}

async fn note_attempt(run: &Run, used: Object, policy: Propagation) -> Result<(), Failure> {
    let mut used = Arc::new(used);
    for _ in 0..5 {
        match execute(run, &Plan::of(attempt::note(&used, policy))).await {
            Err(Failure::Conflict) => {}
            other => return other.map(drop),
        }
        // Nobody asked to delete a successor of the same name.
        let Some(now) = run.get(&used.id()).await?.filter(|now| now.uid() == used.uid()) else { return Ok(()) };
        used = now;
    }
    Err(Failure::Error("the object keeps changing".to_owned()))
}
