//! What the conditions of a function or a trigger say, and waiting for them.

use std::{pin::pin, time::Duration};

use flatplane_object::{Condition, Object};
use futures::TryStreamExt;
use kube::api::ListParams;

use crate::{Namespace, Result, Warn};

/// The reasons for which it is no use to go on waiting.
const FAILED: [&str; 3] = ["SourceUnavailable", "InstallFailed", "Crashed"];
/// The reasons of `Synced` that may pass by themselves, or that leave the function deployed.
const NOT_FATAL: [&str; 4] = ["NotOwned", "ReconcileError", "UnknownKey", "Locked"];

/// Waits until this version of `object`, or a later one, is ready.
pub async fn wait(at: &Namespace, object: &Object, patience: Duration, warn: Warn<'_>) -> Result<()> {
    let (kind, choice) = (object.kind(), ListParams::default().fields(&format!("metadata.name={}", object.name())));
    let mut why = String::new();
    let follow = async {
        let mut versions = pin!(at.follow(&kind, &choice));
        while let Some(found) = versions.try_next().await? {
            let Some(now) = found.iter().find(|it| it.uid() == object.uid()) else { break };
            why = trouble(now).map(|it| said(&it)).unwrap_or_default();
            let (Some(synced), Some(ready)) = (current(now, "Synced"), current(now, "Ready")) else { continue };
            if !synced.is_true() && !NOT_FATAL.contains(&&*synced.reason) {
                return Err(said(&synced).into());
            } else if FAILED.contains(&&*ready.reason) {
                return Err(said(&ready).into());
            } else if ready.is_true() {
                Some(synced).filter(|it| !it.is_true()).iter().for_each(|it| warn(said(it)));
                return Ok(());
            }
        }
        Err("it has been deleted".into())
    };
    let outcome = tokio::time::timeout(patience, follow).await;
    outcome.unwrap_or_else(|_| Err(format!("it is not ready after {patience:?}: {why}").into()))
}

/// The condition, if it is about the present spec.
pub(crate) fn current(object: &Object, r#type: &str) -> Option<Condition> {
    object.condition(r#type).filter(|it| it.observed_generation.is_none_or(|seen| Some(seen) >= object.generation()))
}

/// The condition that best says what is wrong with a function or a trigger.
pub(crate) fn trouble(object: &Object) -> Option<Condition> {
    let Some(synced) = current(object, "Synced") else {
        let (reason, message) = if object.is_paused() {
            ("Paused", "it is paused")
        } else {
            ("Pending", "the serverless controller has not yet seen this spec")
        };
        return Some(Condition { reason: reason.to_owned(), ..Condition::default() }.with_message(message));
    };
    let mut unmet: Vec<_> = current(object, "Ready").into_iter().chain([synced]).filter(|it| !it.is_true()).collect();
    unmet.sort_by_key(|it| it.reason == "RollingOut");
    unmet.into_iter().next()
}

pub(crate) fn said(condition: &Condition) -> String {
    format!("{}: {}", condition.reason, condition.message).trim_end_matches([':', ' ']).to_owned()
}

pub(crate) fn is_ready(object: &Object) -> bool {
    current(object, "Ready").is_some_and(|ready| ready.is_true())
}

/// The same in Kubeless's words, which scripts look for.
pub(crate) fn readiness(object: &Object) -> &'static str {
    if is_ready(object) { "READY" } else { "NOT READY" }
}
