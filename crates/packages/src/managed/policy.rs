//! ManagedResourceActivationPolicies: each activates the definitions that it matches, and never deactivates one.

use std::sync::Arc;

use async_trait::async_trait;
use flatplane_api::{activation, managed};
use flatplane_controllers::status::{self, execute, warn_on_failure};
use flatplane_engine::{Controller, Failure, Run};
use flatplane_object::{Condition, Kind, Object, Selector, condition::Status, object};
use flatplane_plan::{Action, Event, Plan, Write};
use serde::Deserialize;
use serde_json::Value;

use super::{ACTIVE, pattern};

const REASON: &str = "ActivateManagedResourceDefinition";

pub(crate) struct Policies;

/// A definition without its schemas, of which a cluster may have hundreds of megabytes.
#[derive(Deserialize)]
struct Outline {
    metadata: Metadata,
    #[serde(default)]
    spec: Spec,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: String,
    uid: String,
    resource_version: String,
}

#[derive(Default, Deserialize)]
struct Spec {
    state: Option<String>,
}

#[async_trait]
impl Controller for Policies {
    fn name(&self) -> &str {
        "mrap/managedresourceactivationpolicy"
    }

    fn kind(&self) -> Kind {
        activation::kind()
    }

    async fn reconcile(&self, run: &Run, policy: Arc<Object>) -> Result<(), Failure> {
        if policy.is_deleting() {
            let ending = Condition::new("Established", Status::False, "TerminatingManagedResourceActivationPolicy");
            return execute(run, &Plan::of(status::update(&policy, [ending], &run.now(), |_| {}))).await.map(drop);
        }
        if policy.is_paused() {
            return Ok(());
        }
        warn_on_failure(run, REASON, activate_matches(run, &policy).await).await
    }
}

async fn activate_matches(run: &Run, policy: &Arc<Object>) -> Result<(), Failure> {
    let (mut patterns, mut troubles) = (Vec::new(), Vec::new());
    for text in policy.items(&["spec", "activate"]).iter().filter_map(Value::as_str) {
        match pattern::compile(text) {
            Some(pattern) => patterns.push(pattern),
            None => troubles.push(format!("the pattern {text:?} is malformed, and matches nothing")),
        }
    }
    let mut matched: Vec<Outline> = run.list_as(&Selector::all(managed::kind())).await?;
    matched.retain(|mrd| patterns.iter().any(|pattern| pattern.is_match(&mrd.metadata.name)));
    let outcomes = run.execute(&Plan::of(matched.iter().filter_map(activate))).await;
    let result = Failure::check(&outcomes);
    let failed: Vec<&str> =
        outcomes.0.iter().filter(|done| done.result.is_err()).map(|done| &*done.target.name).collect();
    match &result {
        Ok(()) => {}
        Err(Failure::Conflict) => return result,
        Err(Failure::Error(first)) => troubles.push(format!(
            "failed to activate {} of {} ManagedResourceDefinitions: {first}",
            failed.len(),
            matched.len()
        )),
    }
    let healthy = if troubles.is_empty() {
        Condition::new("Healthy", Status::True, "Running")
    } else {
        Condition::new("Healthy", Status::Unknown, "EncounteredErrors").with_message(troubles.join("; "))
    };
    let activated: Vec<&str> =
        matched.iter().map(|mrd| &*mrd.metadata.name).filter(|name| !failed.contains(name)).collect();
    let update = status::update(policy, [healthy], &run.now(), |policy| {
        policy.set_or_remove(&["status", "activated"], (!activated.is_empty()).then_some(activated));
    });
    execute(run, &Plan::of(update)).await.and(result)
}

fn activate(Outline { metadata, spec }: &Outline) -> Option<Write> {
    if spec.state.as_deref() == Some(ACTIVE) {
        return None;
    }
    let mut live = Object::new(&managed::kind().named(&metadata.name));
    live.set(&["metadata", "uid"], &*metadata.uid);
    live.set(&["metadata", "resourceVersion"], &*metadata.resource_version);
    let patch = Action::patch(&Arc::new(live), object! {"spec": {"state": ACTIVE}});
    let activated = Event::normal(REASON, "Successfully activated ManagedResourceDefinition");
    Some(patch.to(format!("activate {}", metadata.name)).announcing(activated))
}
