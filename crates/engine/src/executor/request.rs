//! A planned write as an HTTP request, with its preconditions.

use std::sync::OnceLock;

use bytes::Bytes;
use flatplane_object::{Object, object};
use flatplane_plan::{Action, Propagation, User, Write, WriteError, skip::Part};
use http::Method;
use serde_json::Value;

use crate::api::{Resource, escape};

/// The field manager of every write but an apply. It is Crossplane's, so that either can go on from the other.
const DEFAULT_MANAGER: &str = "crossplane";

pub(super) struct Request<'a> {
    pub(super) action: &'a Action,
    pub(super) live: Option<&'a Object>,
    pub(super) user: Option<&'a User>,
    pub(super) deletions: Option<usize>,
    is_owner: bool,
    body: OnceLock<Object>,
    location: String,
}

impl<'a> Request<'a> {
    pub(super) fn new(
        write: &'a Write,
        resource: &Resource,
        live: Option<&'a Object>,
        is_owner: bool,
    ) -> Result<Self, WriteError> {
        let (action, id) = (&write.action, write.action.target());
        let path = resource.path(id.namespace.as_deref(), &id.name).ok_or_else(|| {
            let lacks_namespace = resource.namespaced && id.namespace.is_none();
            WriteError::Invalid(if lacks_namespace {
                format!("metadata.namespace: a {} needs one", id.kind.name())
            } else {
                format!("metadata.name: {:?} is not a valid name", id.name)
            })
        })?;
        let location = match (action, action.part()) {
            (Action::Create(_), _) => resource.collection(id.namespace.as_deref()),
            (_, Part::Main) => path,
            (_, Part::Status) => format!("{path}/status"),
        };
        let (user, deletions) = (write.user.as_deref(), write.deletions);
        Ok(Self { action, live, user, deletions, is_owner, body: OnceLock::new(), location })
    }

    /// Invariant: stale knowledge never writes. Every write to an object that was read carries its UID, without which
    /// an apply would recreate it. All but an apply to a child carry its resourceVersion too: a provider may change a
    /// child at any time, and the fields that we apply do not depend on that.
    pub(super) fn body(&self) -> &Object {
        self.body.get_or_init(|| {
            let mut body = match self.action {
                Action::Apply { desired, .. } | Action::Update { desired, .. } | Action::Create(desired) => {
                    (**desired).clone()
                }
                Action::Patch { patch, .. } => patch.clone(),
                Action::Delete { propagation: Propagation::Unspecified, .. } => Object::default(),
                Action::Delete { propagation, .. } => object! {"propagationPolicy": propagation.name()},
            };
            if let Some(live) = self.live {
                let holder = if matches!(self.action, Action::Delete { .. }) { "preconditions" } else { "metadata" };
                body.set(&[holder, "uid"], live.uid());
                if self.is_owner || !matches!(self.action, Action::Apply { .. }) {
                    body.set(&[holder, "resourceVersion"], live.resource_version());
                }
            }
            body
        })
    }

    /// What has the body's effect on the live object. Preconditions that hold have none, so most applies need no copy.
    pub(super) fn effect(&self) -> &Object {
        let names_none =
            |it: &Object| ["uid", "resourceVersion"].iter().all(|key| it.get(&["metadata", key]).is_none());
        match self.action {
            Action::Apply { desired, .. } if names_none(desired) => desired,
            _ => self.body(),
        }
    }

    pub(super) fn path(&self, dry_run: bool) -> String {
        let query = match self.action {
            Action::Apply { manager, .. } => format!("?force=true&fieldManager={}", escape(manager)),
            Action::Delete { .. } => return self.location.clone(),
            _ => format!("?fieldManager={DEFAULT_MANAGER}"),
        };
        format!("{}{query}{}", self.location, if dry_run { "&dryRun=All" } else { "" })
    }

    /// Invariant: a dry run deletes nothing. The server ignores the query of a delete that has a body.
    pub(super) fn bytes(&self, dry_run: bool) -> Bytes {
        if dry_run && matches!(self.action, Action::Delete { .. }) {
            let mut options = self.body().clone();
            options.set(&["dryRun"], ["All"]);
            return options.as_value().to_string().into();
        }
        self.body().as_value().to_string().into()
    }

    pub(super) fn verb(&self) -> &'static str {
        self.form().0
    }

    pub(super) fn method(&self) -> Method {
        self.form().1
    }

    pub(super) fn content_type(&self) -> &'static str {
        self.form().2
    }

    fn form(&self) -> (&'static str, Method, &'static str) {
        match self.action {
            Action::Apply { .. } => ("apply", Method::PATCH, "application/apply-patch+yaml"),
            Action::Create(_) => ("create", Method::POST, "application/json"),
            Action::Update { .. } => ("update", Method::PUT, "application/json"),
            Action::Patch { .. } => ("patch", Method::PATCH, "application/merge-patch+json"),
            Action::Delete { .. } => ("delete", Method::DELETE, "application/json"),
        }
    }

    /// Whether the object may be gone although the server answered with `answer`. A delete, and a write that takes
    /// off the last finalizer, can both answer with the object as it last was.
    pub(super) fn may_remove(&self, answer: &Object) -> bool {
        let held = !answer.items(&["metadata", "finalizers"]).is_empty()
            || answer
                .get(&["metadata", "deletionGracePeriodSeconds"])
                .and_then(Value::as_i64)
                .is_some_and(|left| left > 0);
        let let_go = matches!(self.action, Action::Update { part: Part::Main, .. })
            && self.body().is_deleting()
            && self.body().items(&["metadata", "finalizers"]).is_empty();
        let_go || (matches!(self.action, Action::Delete { .. }) && !(answer.is_deleting() && held))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use flatplane_object::Kind;
    use serde_json::json;

    use super::*;

    #[test]
    fn every_write_to_an_object_that_was_read_is_conditional() {
        let nodes = Resource::new(Kind::new("v1", "Node"), "nodes", false);
        let desired = Arc::new(Object::new(&nodes.kind.named("a")));
        let live = Arc::new(
            object! {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a", "uid": "u", "resourceVersion": "7"}},
        );
        let body = |action: &Action, is_owner| {
            Request::new(&action.clone().to(""), &nodes, Some(&live), is_owner).unwrap().body().clone()
        };

        let apply = Action::Apply { desired, manager: "m".into(), part: Part::Main, live: Some(live.clone()) };
        assert_eq!(body(&apply, false).get(&["metadata"]), Some(&json!({"name": "a", "uid": "u"})));
        assert_eq!(body(&apply, true).resource_version(), "7");
        let both = json!({"uid": "u", "resourceVersion": "7"});
        assert_eq!(body(&Action::patch(&live, Object::default()), false).get(&["metadata"]), Some(&both));
        let delete = Action::Delete { live: live.clone(), propagation: Propagation::Foreground };
        assert_eq!(body(&delete, false).get(&["preconditions"]), Some(&both));
        let dry = Request::new(&delete.to(""), &nodes, Some(&live), false).unwrap().bytes(true);
        assert_eq!(serde_json::from_slice::<Value>(&dry).unwrap()["dryRun"], json!(["All"]));
    }
}
