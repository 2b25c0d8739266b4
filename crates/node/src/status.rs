//! A Deployment's status, in the words of Kubernetes' own controller.

use std::sync::Arc;

use flatplane_object::Object;
use flatplane_plan::{Action, Write, skip::Part};
use serde_json::{Value, json};

use crate::pod::State;

/// The write that makes the status true, if it is not. With no `state`, no process is wanted.
pub(crate) fn update(live: &Arc<Object>, state: Option<&State>, now: &str) -> Option<Write> {
    let trouble = match state {
        None | Some(State::Available) => None,
        Some(State::Starting) => Some("its process is starting"),
        Some(State::Failing(why)) => Some(why.as_str()),
    };
    let conditions = match trouble {
        None => [
            ("Available", "True", "MinimumReplicasAvailable", "Deployment has minimum availability."),
            ("Progressing", "True", "NewReplicaSetAvailable", "The latest template is in effect."),
        ],
        Some(why) => [
            ("Available", "False", "MinimumReplicasUnavailable", why),
            ("Progressing", "True", "ReplicaSetUpdated", "The latest template is being started."),
        ],
    };
    let conditions = conditions.map(|(r#type, status, reason, message)| {
        let earlier = live.items(&["status", "conditions"]).iter().find(|it| it.get("type") == Some(&r#type.into()));
        let since = |time: &str, unchanged: &[(&str, &str)]| {
            let same = |it: &&Value| unchanged.iter().all(|(field, text)| it.get(field) == Some(&(*text).into()));
            earlier.filter(same).and_then(|it| it.get(time)).cloned().unwrap_or_else(|| now.into())
        };
        json!({
            "type": r#type, "status": status, "reason": reason, "message": message,
            "lastTransitionTime": since("lastTransitionTime", &[("status", status)]),
            "lastUpdateTime": since("lastUpdateTime", &[("status", status), ("message", message)]),
        })
    });

    let mut next = (**live).clone();
    next.set(&["status", "observedGeneration"], live.generation());
    next.set(&["status", "conditions"], conditions.to_vec());
    let (wanted, ready) = (state.is_some(), state == Some(&State::Available));
    for (count, one) in [
        ("replicas", wanted),
        ("updatedReplicas", wanted),
        ("readyReplicas", ready),
        ("availableReplicas", ready),
        ("unavailableReplicas", wanted && !ready),
    ] {
        // The API server leaves out a zero.
        next.set_or_remove(&["status", count], one.then_some(1));
    }
    Some(Action::update(live, next, Part::Status)?.to(format!("update the status of {}", live.id())))
}
