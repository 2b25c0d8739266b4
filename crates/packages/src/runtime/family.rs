//! The revisions of one package, and what each of them runs.
//!
//! Who serves is written nowhere but in the Service: it is the revision that controls it.

use std::{
    cmp::{Reverse, max_by_key},
    sync::Arc,
};

use flatplane_api::package::PACKAGE_LABEL;
use flatplane_engine::Run;
use flatplane_object::{Kind, Object, Selector};
use flatplane_plan::{ReadError, Reader};
use serde_json::Value;

use super::manifests::{deployment_kind, service_kind};

pub(super) struct Family {
    pub(super) own: Member,
    /// Newest first.
    pub(super) siblings: Vec<Member>,
}

pub(super) struct Member {
    pub(super) revision: Arc<Object>,
    pub(super) deployments: Vec<Arc<Object>>,
    pub(super) services: Vec<Arc<Object>>,
}

impl Family {
    /// A config can rename these objects, and they have no label, so the namespace is searched. Only what is found is
    /// followed: else every revision would wake for every other's Deployment.
    pub(super) async fn of(run: &Run, namespace: &str, revision: &Arc<Object>) -> Result<Self, ReadError> {
        let package = revision.label(PACKAGE_LABEL).unwrap_or_default();
        let mut revisions = run.list(&Selector::all(revision.kind()).with_label(PACKAGE_LABEL, package)).await?;
        revisions.retain(|other| other.uid() != revision.uid());
        revisions.sort_by_key(|other| Reverse(other.get(&["spec", "revision"]).and_then(Value::as_i64)));

        let all = |kind: Kind| Selector { namespace: Some(namespace.to_owned()), ..Selector::all(kind) };
        let unfollowed = run.engine().once();
        let mut deployments = unfollowed.list(&all(deployment_kind())).await?;
        let mut services = unfollowed.list(&all(service_kind())).await?;
        let own = Member::take(run, revision.clone(), &mut deployments, &mut services).await?;
        let mut siblings = Vec::new();
        for revision in revisions {
            siblings.push(Member::take(run, revision, &mut deployments, &mut services).await?);
        }
        Ok(Self { own, siblings })
    }

    /// The sibling that goes on serving until this revision has proved itself.
    pub(super) fn predecessor(&self, service: &str) -> Option<&Member> {
        let has_taken_over = self.own.services.iter().any(|own| own.name() == service);
        self.siblings.iter().find(|sibling| sibling.serves()).filter(|_| !has_taken_over)
    }

    pub(super) fn siblings_deployments(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.siblings.iter().flat_map(|sibling| &sibling.deployments)
    }
}

impl Member {
    async fn take(
        run: &Run,
        revision: Arc<Object>,
        deployments: &mut Vec<Arc<Object>>,
        services: &mut Vec<Arc<Object>>,
    ) -> Result<Self, ReadError> {
        let (deployments, services) =
            (controlled(run, &revision, deployments).await?, controlled(run, &revision, services).await?);
        Ok(Self { revision, deployments, services })
    }

    pub(super) fn serves(&self) -> bool {
        !self.deployments.is_empty() && !self.services.is_empty()
    }
}

async fn controlled(run: &Run, revision: &Object, all: &mut Vec<Arc<Object>>) -> Result<Vec<Arc<Object>>, ReadError> {
    let listed: Vec<_> =
        all.extract_if(.., |it| it.is_controlled_by(revision) && it.label(super::pinned::LABEL).is_none()).collect();
    let version = |object: &Arc<Object>| object.resource_version().parse::<u64>().ok();
    let mut found = Vec::new();
    for listed in listed {
        // Either copy may be the older. Nothing wakes us for the one that is followed, so the plan must not predate it.
        let followed = run.get(&listed.id()).await?;
        found.extend(followed.map(|followed| max_by_key(listed, followed, version)));
    }
    found.retain(|object| object.is_controlled_by(revision) && !object.is_deleting());
    Ok(found)
}
