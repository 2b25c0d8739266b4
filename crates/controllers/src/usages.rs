//! The webhook that refuses to delete an object while a Usage names it.

use std::sync::Arc;

use flatplane_engine::{Api, Engine, Failure, Run};
use flatplane_object::{Kind, Object, Selector, object};
use flatplane_plan::{Action, Plan, ReadError, Reader};
use flatplane_serve::webhook::Refusal;
use futures::future::try_join_all;
use prometheus_client::registry::Registry;

use crate::status::execute;

/// Where the webhook is served.
pub const PATH: &str = "/validate-no-usages";
/// The label of the objects that the API server asks about.
pub const IN_USE_LABEL: &str = "crossplane.io/in-use";
/// The propagation policy of the last delete that was refused, for `replayDeletion`.
const ATTEMPT_ANNOTATION: &str = "usage.crossplane.io/deletion-attempt-with-policy";

/// Decides on deletes. Cheap to clone.
///
/// Every replica answers, so this has an engine of its own, which keeps nothing and needs no lease.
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
        let used = request.remove(&["oldObject"]).and_then(Object::from_value);
        let Some(used) = used.filter(|_| request.text(&["operation"]) == Some("DELETE")) else {
            return Err(Refusal { code: 400, message: "this webhook decides only on deletes".to_owned() });
        };
        let run = self.0.once();
        let usages = usages_of(&run, &used).await.map_err(|error| Refusal {
            code: 500,
            message: format!("cannot tell whether {} is in use: {error}", used.id()),
        })?;
        let Some(first) = usages.first() else { return Ok(()) };
        let mut message = format!("{} is in-use by {} usage(s), such as {}", used.id(), usages.len(), describe(first));
        // A dry run must not leave behind what would later be replayed as a real delete.
        if request.get(&["dryRun"]) != Some(&true.into()) {
            let policy = request.text(&["options", "propagationPolicy"]).unwrap_or("Background");
            if let Err(error) = note_attempt(&run, used, policy).await {
                message += &format!("; this attempt will not be replayed: {error}");
            }
        }
        Err(Refusal { code: 409, message })
    }
}

async fn usages_of(reader: &impl Reader, used: &Object) -> Result<Vec<Arc<Object>>, ReadError> {
    let kinds = [
        Kind::new("protection.crossplane.io/v1beta1", "Usage"),
        Kind::new("protection.crossplane.io/v1beta1", "ClusterUsage"),
        Kind::new("apiextensions.crossplane.io/v1beta1", "Usage"),
    ];
    let lists = try_join_all(kinds.map(|kind| async {
        match reader.list(&Selector::all(kind)).await {
            Err(ReadError::UnknownKind(_)) => Ok(Vec::new()),
            Err(ReadError::UnservedVersion { served, .. }) => reader.list(&Selector::all(served)).await,
            other => other,
        }
    }));
    Ok(lists.await?.into_iter().flatten().filter(|usage| names(usage, used)).collect())
}

/// The version does not matter. A cluster-scoped usage protects its name in every namespace, as Crossplane's does.
fn names(usage: &Object, used: &Object) -> bool {
    let of = |path: &[&str]| usage.text(&[&["spec", "of"], path].concat());
    let kind = Kind::new(of(&["apiVersion"]).unwrap_or_default(), of(&["kind"]).unwrap_or_default());
    let namespace = usage.namespace().map(|own| of(&["resourceRef", "namespace"]).unwrap_or(own));
    kind.same_type(&used.kind())
        && of(&["resourceRef", "name"]) == Some(used.name())
        && namespace.is_none_or(|namespace| namespace == used.namespace().unwrap_or_default())
}

fn describe(usage: &Object) -> String {
    let user = usage.text(&["spec", "by", "kind"]).zip(usage.text(&["spec", "by", "resourceRef", "name"]));
    match (user, usage.text(&["spec", "reason"])) {
        (Some((kind, name)), _) => format!("{}, by resource {kind}/{name}", usage.id()),
        (None, Some(reason)) => format!("{}, with reason {reason:?}", usage.id()),
        (None, None) => usage.id().to_string(),
    }
}

async fn note_attempt(run: &Run, used: Object, policy: &str) -> Result<(), Failure> {
    let mut used = Arc::new(used);
    for _ in 0..5 {
        if used.annotation(ATTEMPT_ANNOTATION) == Some(policy) {
            return Ok(());
        }
        let patch = object! {"metadata": {"annotations": {ATTEMPT_ANNOTATION: policy}}};
        match execute(run, &Plan::of([Action::patch(&used, patch).to(format!("annotate {}", used.id()))])).await {
            Err(Failure::Conflict) => {}
            other => return other.map(drop),
        }
        // Nobody asked to delete a successor of the same name.
        let Some(now) = run.get(&used.id()).await?.filter(|now| now.uid() == used.uid()) else { return Ok(()) };
        used = now;
    }
    Err(Failure::Error("the object keeps changing".to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_usage_names_a_group_a_kind_a_name_and_a_namespace() {
        let used = object! {"apiVersion": "a.org/v1", "kind": "Net", "metadata": {"name": "n", "namespace": "blue"}};
        for (own, api_version, kind, name, namespace, expected) in [
            (Some("blue"), "a.org/v2", "Net", Some("n"), None, true),
            (Some("red"), "a.org/v1", "Net", Some("n"), Some("blue"), true),
            (None, "a.org/v1", "Net", Some("n"), None, true),
            (Some("red"), "a.org/v1", "Net", Some("n"), None, false),
            (Some("blue"), "a.org/v1", "Net", Some("n"), Some("red"), false),
            (Some("blue"), "b.org/v1", "Net", Some("n"), None, false),
            (Some("blue"), "a.org/v1", "Disk", Some("n"), None, false),
            (Some("blue"), "a.org/v1", "Net", Some("m"), None, false),
            (Some("blue"), "a.org/v1", "Net", None, None, false),
        ] {
            let usage = object! {
                "metadata": {"name": "u", "namespace": own},
                "spec": {
                    "of": {"apiVersion": api_version, "kind": kind, "resourceRef": {"name": name, "namespace": namespace}},
                },
            };
            assert_eq!(names(&usage, &used), expected, "{}", usage.as_value());
        }
    }
}
