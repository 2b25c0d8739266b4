//! The admission policy that makes an Intercept's owner the user who wrote it.
//!
//! The API server evaluates it itself, so it also works where the engine serves no webhook.

use std::sync::Arc;

use flatplane_api::intercept;
use flatplane_engine::{Failure, Run};
use flatplane_object::{Kind, Object};
use flatplane_plan::{Action, Plan, Reader, skip::Part};
use serde_json::json;

use crate::status::execute;

const NAME: &str = "flatplane-intercept-owner";
const IS_OWNER: &str = "(oldObject != null && object.spec == oldObject.spec) || \
    (object.spec.terms.owner.username == request.userInfo.username && \
    (!has(object.spec.terms.owner.groups) || object.spec.terms.owner.groups.all(g, g in request.userInfo.groups)))";

/// The policy and its binding, with the defaults that the API server would fill in.
fn objects() -> [Object; 2] {
    let kind = intercept::kind();
    let rule = json!({
        "apiGroups": [kind.group()],
        "apiVersions": ["*"],
        "operations": ["CREATE", "UPDATE"],
        "resources": [intercept::PLURAL],
        "scope": "*",
    });
    let policy = json!({
        "failurePolicy": "Fail",
        "matchConstraints":
            {"matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {}, "resourceRules": [rule]},
        "validations": [{"expression": IS_OWNER, "message": "only its owner can make or renew an Intercept"}],
    });
    let binding = json!({"policyName": NAME, "validationActions": ["Deny"]});
    [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)].map(|(kind, spec)| {
        let mut object = Object::new(&Kind::new("admissionregistration.k8s.io/v1", kind).named(NAME));
        object.set(&["spec"], spec);
        object
    })
}

/// Installs or repairs both. If neither needed it, returns when the newer was made.
pub(super) async fn install(run: &Run) -> Result<Option<String>, Failure> {
    let (mut writes, mut since) = (Vec::new(), None);
    for desired in objects() {
        let purpose = format!("install {}", desired.id());
        let action = match run.get(&desired.id()).await? {
            None => Some(Action::Create(Arc::new(desired))),
            Some(live) => {
                since = since.max(created(&live).map(str::to_owned));
                let mut next = (*live).clone();
                next.set_or_remove(&["spec"], desired.get(&["spec"]).cloned());
                Action::update(&live, next, Part::Main)
            }
        };
        writes.extend(action.map(|action| action.to(purpose)));
    }
    let since = since.filter(|_| writes.is_empty());
    execute(run, &Plan::of(writes)).await.map(|_| since)
}

/// Whether `intercept` was made under the policy. The error is worded to follow "and".
pub(super) async fn vouches_for(run: &Run, intercept: &Object) -> Result<(), String> {
    match install(run).await {
        Ok(Some(since)) if Some(since.as_str()) <= created(intercept) => Ok(()),
        Ok(_) => Err(format!("the policy {NAME} was not in place when this intercept was made; start it again")),
        Err(error) => Err(format!("the engine cannot install one, which takes Kubernetes 1.30: {error}")),
    }
}

fn created(object: &Object) -> Option<&str> {
    object.text(&["metadata", "creationTimestamp"])
}
