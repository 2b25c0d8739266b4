//! Every object in the cluster at one moment.

use std::collections::{BTreeMap, BTreeSet};

use flatplane_object::{Id, Kind, Object};
use flatplane_plan::diff::differences;

use super::super::node::*;
use crate::harness::*;

/// Kubernetes writes these by itself, for the control plane's own Pods too.
const RESTLESS: [&str; 8] =
    ["componentstatuses", "endpoints", "endpointslices", "events", "ipaddresses", "leases", "nodes", "apiservices"];

pub(super) struct Census(pub(super) BTreeMap<Id, Object>);

/// What either chart makes, or Helm for it. The TLS Secrets are not among them: they have no label.
pub(super) fn is_of_release(object: &Object) -> bool {
    object.label("app.kubernetes.io/instance") == Some("crossplane") || object.label("owner") == Some("helm")
}

impl Census {
    pub(super) fn take() -> Self {
        let list = eventually(|| {
            let kinds = kubectl(&["api-resources", "--verbs=list", "--output=name"])?;
            let kinds: Vec<&str> =
                kinds.lines().filter(|it| !RESTLESS.contains(&it.split('.').next().unwrap())).collect();
            kubectl(&["get", &kinds.join(","), "--all-namespaces", "--output=json", "--show-managed-fields"])
        });
        let list: Object = serde_json::from_str(&list).unwrap();
        let objects = list.items(&["items"]).iter().cloned().filter_map(Object::from_value);
        Self(objects.filter(|object| !is_of_release(object)).map(|object| (object.id(), object)).collect())
    }

    /// One that is the same as the one before it.
    pub(super) fn when_quiet() -> Self {
        let mut last = Self::take();
        eventually(|| {
            wait_for_renewal();
            let before = std::mem::replace(&mut last, Self::take());
            let changes = last.since(&before, |_| true);
            if changes.is_empty() { Ok(()) } else { Err(changes) }
        });
        last
    }

    /// How each of the `chosen` objects has changed.
    fn since(&self, before: &Self, chosen: impl Fn(&Object) -> bool) -> Vec<String> {
        let ids: BTreeSet<&Id> = self.0.keys().chain(before.0.keys()).collect();
        let change = |id: &Id| match (before.0.get(id).filter(|it| chosen(it)), self.0.get(id).filter(|it| chosen(it)))
        {
            (None, None) => None,
            (None, Some(_)) => Some(format!("{id} has appeared")),
            (Some(_), None) => Some(format!("{id} has gone")),
            (Some(was), Some(is)) => (was.resource_version() != is.resource_version()).then(|| {
                let fields =
                    differences(was, is).into_iter().map(|it| format!("{}: {:?} → {:?}", it.path, it.before, it.after));
                format!("{id} has changed: {:.2000}", fields.collect::<Vec<_>>().join("; "))
            }),
        };
        ids.into_iter().filter_map(change).collect()
    }

    /// No child and no Pod is written, which a restart would be. No revision comes or goes, and nothing is made anew.
    #[track_caller]
    pub(super) fn assert_same_workloads(&self, before: &Self) {
        let is_child = |it: &Object| it.annotation("crossplane.io/composition-resource-name").is_some();
        let is_pod = |it: &Object| it.kind() == Kind::new("v1", "Pod");
        assert_eq!(before.0.values().filter(|it| is_child(it)).count(), 11, "ten, and a ReplicaSet of one");
        assert_eq!(before.0.values().filter(|it| is_pod(it)).count(), 3);
        assert_eq!(self.since(before, |it| is_child(it) || is_pod(it)), [""; 0]);

        let uids = |census: &Self| -> BTreeMap<String, String> {
            let kept =
                census.0.iter().filter(|(id, _)| before.0.contains_key(id) || id.kind.name().ends_with("Revision"));
            kept.map(|(id, object)| (id.to_string(), object.uid().to_owned())).collect()
        };
        assert_eq!(uids(self), uids(before));
    }

    /// Nothing at all is written, but what the manual says of the installation.
    #[track_caller]
    pub(super) fn assert_only_installed(&self, before: &Self) {
        let is_installed = |it: &Object| {
            it.name().ends_with(".flatplane.dev")
                || ["flatplane-intercept-owner", "crossplane-no-usages"].contains(&it.name())
                || is_own_secret(it)
        };
        assert_eq!(self.since(before, |it| !is_installed(it)), [""; 0]);
        for (id, secret) in before.0.iter().filter(|(_, it)| is_own_secret(it)) {
            assert!(self.0[id].get(&["data"]) == secret.get(&["data"]), "{id} holds something else");
        }
    }
}

/// The charts apply these, and the control plane fills them.
fn is_own_secret(object: &Object) -> bool {
    ["crossplane-root-ca", "crossplane-tls-server", "crossplane-tls-client"].contains(&object.name())
}

/// Lets time pass. With no control plane, there is nothing to wait for.
fn wait_for_renewal() {
    if let Some(before) = KUBE.get(&system("coordination.k8s.io/v1", "Lease", "crossplane-leader-election-core")) {
        KUBE.wait(&before.id(), |lease| lease.resource_version() != before.resource_version());
    }
}
