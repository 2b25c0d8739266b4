//! Keeps a Provider from being deleted while it has managed resources: one ClusterUsage for each kind that has any.

use std::sync::Arc;

use async_trait::async_trait;
use flatplane_api::{
    package::{PACKAGE_LABEL, PackageKind::Provider},
    usage,
};
use flatplane_controllers::status::execute;
use flatplane_engine::{Controller, Failure, Run};
use flatplane_object::{Id, Kind, Object, Selector};
use flatplane_plan::{Action, Plan, ReadError, Reader, Write, skip::Part};
use parking_lot::Mutex;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{ACTIVE, STATE};

const MANAGER: &str = "apiextensions.crossplane.io/managed-protection";
const LONGEST_LABEL: usize = 63;

/// The controller for one definition. It outlives that, since the resources go after it.
pub(super) struct Protection {
    name: String,
    mrd: Id,
    /// The kind as it was at the start.
    kind: Kind,
    /// A resource that was there last time. While it is, no other need be kept or followed.
    witness: Mutex<Option<Id>>,
}

impl Protection {
    pub(super) fn of(mrd: &Object) -> Self {
        let name = format!("protection/{}", mrd.name());
        Self { name, mrd: mrd.id(), kind: stored_kind(mrd), witness: Mutex::default() }
    }

    /// An empty list leads to a delete if it `is_protected`, and then comes from the API server.
    async fn has_resources(&self, run: &Run, kind: Kind, is_protected: bool) -> Result<bool, ReadError> {
        let witness = self.witness.lock().clone().filter(|witness| witness.kind == kind);
        if let Some(witness) = witness
            && run.get(&witness).await?.is_some()
        {
            return Ok(true);
        }
        let all = Selector::all(kind);
        let found = if is_protected { run.list_live(&all).await? } else { run.list(&all).await? };
        *self.witness.lock() = found.first().map(|first| first.id());
        Ok(!found.is_empty())
    }
}

#[async_trait]
impl Controller for Protection {
    fn name(&self) -> &str {
        &self.name
    }

    fn kind(&self) -> Kind {
        Kind::new("flatplane.dev/v1alpha1", &self.name)
    }

    fn is_standalone(&self) -> bool {
        true
    }

    async fn reconcile(&self, run: &Run, _: Arc<Object>) -> Result<(), Failure> {
        let id = usage::cluster_kind()
            .named(&format!("provider-protection-{:.52}", hex::encode(Sha256::digest(&*self.mrd.name))));
        let (mrd, live) = (run.get(&self.mrd).await?, run.get(&id).await?);
        let is_retired = mrd.as_ref().is_some_and(|mrd| mrd.is_deleting() || mrd.text(STATE) != Some(ACTIVE));
        let kind = mrd.as_deref().map_or_else(|| self.kind.clone(), stored_kind);
        let is_needed = !is_retired
            && match self.has_resources(run, kind.clone(), live.is_some()).await {
                Err(ReadError::UnknownKind(_)) => false,
                other => other?,
            };
        let write = match mrd {
            _ if !is_needed => live.filter(|live| !live.is_deleting()).as_ref().map(Write::delete),
            Some(mrd) => provider_of(&mrd, run).await?.map(|provider| protect(&id, &mrd, &kind, &provider, live)),
            None => None,
        };
        execute(run, &Plan::of(write)).await?;
        run.blind_spot().map_or(Ok(()), |why| Err(Failure::Error(why)))
    }
}

fn stored_kind(mrd: &Object) -> Kind {
    let stored = mrd.items(&["spec", "versions"]).iter().find(|version| version.get("storage") == Some(&true.into()));
    let version = stored.and_then(|version| version.get("name")?.as_str()).unwrap_or_default();
    let group = mrd.text(&["spec", "group"]).unwrap_or_default();
    Kind::new(&format!("{group}/{version}"), mrd.text(&["spec", "names", "kind"]).unwrap_or_default())
}

/// The name of the Provider whose revision controls the definition, if one does.
async fn provider_of(mrd: &Object, reader: &impl Reader) -> Result<Option<String>, ReadError> {
    let Some(owner) = mrd.controller() else { return Ok(None) };
    let revision = reader.get(&Provider.revision_kind().named(&owner.name)).await?;
    Ok(revision.and_then(|revision| revision.label(PACKAGE_LABEL).map(str::to_owned)))
}

fn protect(id: &Id, mrd: &Object, kind: &Kind, provider: &str, live: Option<Arc<Object>>) -> Write {
    let mut desired = Object::new(id);
    let mut label = |key, value: &str| desired.set(&["metadata", "labels", key], value);
    label("crossplane.io/provider-protection", "true");
    label(PACKAGE_LABEL, provider);
    if mrd.name().len() <= LONGEST_LABEL {
        label("apiextensions.crossplane.io/mrd", mrd.name());
    }
    let of = Provider.kind();
    let of = json!({"apiVersion": of.api_version(), "kind": of.name(), "resourceRef": {"name": provider}});
    let reason = format!("Provider has active managed resources of type {}.{}", kind.name(), kind.group());
    desired.set(&["spec"], json!({"of": of, "reason": reason}));
    Action::Apply { desired: Arc::new(desired), manager: MANAGER.into(), part: Part::Main, live }
        .to(format!("apply {id}"))
}
