//! The Gateway API's HTTPRoute.

use flatplane_object::{Kind, Object};
use serde_json::{Value, json};

use super::{Draft, unsupported};
use crate::{
    Problem,
    overlay::without_nulls,
    trigger::{generated, given, overridden},
};

pub(super) const GROUP: &str = "gateway.networking.k8s.io";

pub(super) fn kind() -> Kind {
    Kind::new(&format!("{GROUP}/v1"), "HTTPRoute")
}

pub(super) fn route(Draft { trigger, spec, target, path, top }: &Draft<'_>) -> Result<Object, Problem> {
    let listener = "a Gateway's listener has the certificate";
    let options = [
        ("spec.basic-auth-secret", given(&spec.basic_auth_secret).is_some(), "use your gateway's own policy"),
        ("spec.tls", spec.tls == Some(true), listener),
        ("spec.tls-secret", given(&spec.tls_secret).is_some(), listener),
        ("spec.cors-enable", spec.cors_enable == Some(true), "add a filter in spec.override"),
    ];
    if let Some((option, _, advice)) = options.into_iter().find(|(_, is_set, _)| *is_set) {
        return Err(unsupported(option, &format!("cannot be said in an HTTPRoute; {advice}")));
    }
    // Such an annotation may be all that keeps strangers out.
    let annotations = top.strings(&["metadata", "annotations"]);
    if let Some(key) = annotations.keys().find(|key| key.contains("ingress.kubernetes.io/")) {
        return Err(unsupported(&format!("the annotation {key}"), "has no effect on an HTTPRoute"));
    }

    let rule = json!({
        "matches": [{"path": {"type": "PathPrefix", "value": path}}],
        "filters": [{"type": "URLRewrite", "urlRewrite": {"path": {"type": "ReplaceFullPath", "replaceFullPath": "/"}}}],
        "backendRefs": [{"name": target.name(), "port": target.port()}],
    });
    let hostnames = given(&spec.host_name).map(|host| [host]);
    let mut route = generated(trigger, &kind(), trigger.name());
    route.set(
        &["spec"],
        without_nulls(&json!({"parentRefs": spec.parent_refs, "hostnames": hostnames, "rules": [rule]})),
    );
    overridden(route, top, trigger)
}

/// Why its Gateways do not serve the `live` route as it is now.
pub(super) fn refusal(live: &Object) -> Option<Problem> {
    let parents = live.items(&["status", "parents"]).iter();
    let conditions = parents.filter_map(|parent| parent.get("conditions")?.as_array()).flatten();
    let mut is_accepted = false;
    for condition in conditions {
        let text = |field| condition.get(field).and_then(Value::as_str).unwrap_or_default();
        let seen = condition.get("observedGeneration").and_then(Value::as_i64);
        match (text("type"), text("status")) {
            _ if seen.is_some() && seen != live.generation() => {}
            ("Accepted", "True") => is_accepted = true,
            ("Accepted" | "ResolvedRefs", "False") => {
                let message = format!("a Gateway refuses {}: {}: {}", live.id(), text("reason"), text("message"));
                return Some(Problem::new("NotAccepted", message));
            }
            _ => {}
        }
    }
    (!is_accepted).then(|| Problem::new("Pending", format!("no Gateway has accepted {} yet", live.id())))
}
