//! Which objects a revision may control.
//!
//! Invariant: nothing is stolen. Control passes only between revisions of one package, and then in one write.

use std::sync::Arc;

use flatplane_api::package::PACKAGE_LABEL;
use flatplane_engine::{Failure, Run};
use flatplane_object::{Id, Object, OwnerReference};
use flatplane_plan::Reader;

pub(super) const OWNERS: &[&str] = &["metadata", "ownerReferences"];

/// Makes `revision` the controller of `object`.
///
/// Invariant: a failed revision takes nothing along. The one before it may still serve with this Secret or account, so
/// it stays an owner.
pub(crate) fn take_control(object: &mut Object, revision: &Object) {
    if !object.is_controlled_by(revision) {
        let mut owners = object.items(OWNERS).to_vec();
        owners.iter_mut().filter_map(|owner| owner.get_mut("controller")).for_each(|flag| *flag = false.into());
        object.set(OWNERS, owners);
        object.set_controller(revision);
    }
}

/// Whose an object is.
pub(super) enum Claim {
    /// It is absent, nobody's, this package's, or that of a revision that is gone.
    Open(Option<Arc<Object>>),
    /// Something else controls it.
    Taken(OwnerReference),
}

impl Claim {
    pub(super) async fn of(run: &Run, id: &Id, revision: &Object) -> Result<Self, Failure> {
        let live = run.get(id).await?;
        let Some(other) = live.as_ref().and_then(|live| live.other_controller(revision)) else {
            return Ok(Self::Open(live));
        };
        // Crossplane gives a provider's Secrets to the package itself for a moment.
        let is_parent = revision.controller().is_some_and(|parent| parent.uid == other.uid);
        let is_sibling = other.kind == revision.kind().name()
            && (run.get(&revision.kind().named(&other.name)).await?)
                .is_none_or(|owner| owner.label(PACKAGE_LABEL) == revision.label(PACKAGE_LABEL));
        Ok(if is_parent || is_sibling { Self::Open(live) } else { Self::Taken(other) })
    }

    /// The live object, which the revision may write.
    pub(super) async fn require(run: &Run, id: &Id, revision: &Object) -> Result<Option<Arc<Object>>, Failure> {
        match Self::of(run, id, revision).await? {
            Self::Open(live) => Ok(live),
            Self::Taken(owner) => Err(Failure::Error(format!(
                "{id} is controlled by {} {}; give one of the two packages another name, or another name for that \
                 object in its DeploymentRuntimeConfig",
                owner.kind, owner.name
            ))),
        }
    }
}

/// `desired`, with the owners that `live` has beside its controller.
pub(super) fn keeping_owners(mut desired: Object, live: Option<&Arc<Object>>, revision: &Object) -> Object {
    if let Some(live) = live {
        desired.set(OWNERS, live.items(OWNERS));
        take_control(&mut desired, revision);
    }
    desired
}
