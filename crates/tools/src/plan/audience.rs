//! The owners that an edit may concern. Whether it does, only their runs can tell.

use std::{collections::BTreeSet, sync::Arc};

use flatplane_api::{composition, function, package::PackageKind, revision, serverless, xrd};
use flatplane_object::{Id, Kind, Object, Selector};
use flatplane_plan::{ReadError, Reader};

use super::simulation::Simulation;
use crate::Error;

pub(super) fn is_composition(id: &Id) -> bool {
    id.kind.same_type(&composition::kind())
}

pub(super) async fn of(
    edited: &[Arc<Object>],
    xrds: &[Arc<Object>],
    simulation: &mut Simulation<'_>,
) -> Result<BTreeSet<Id>, Error> {
    let run = simulation.engine.once();
    let composed = |by: &Object| {
        let text = |field| by.text(&["spec", "compositeTypeRef", field]).unwrap_or_default();
        Kind::new(text("apiVersion"), text("kind"))
    };
    let composites = xrds.iter().filter_map(|xrd| {
        let text = |field| xrd.text(&["status", "controllers", "compositeResourceType", field]);
        Some(Kind::new(text("apiVersion")?, text("kind")?))
    });
    let (mut owners, mut kinds) = (BTreeSet::new(), BTreeSet::new());
    for object in edited {
        match object.kind() {
            _ if is_composition(&object.id()) => _ = kinds.insert(composed(object)),
            kind if simulation.reconciles(&kind) => _ = owners.insert(object.id()),
            kind if kind.same_type(&function::kind()) => {
                let calls = |step: &serde_json::Value| step.pointer("/functionRef/name") == Some(&object.name().into());
                let revisions = run.list(&Selector::all(revision::kind())).await?;
                let users = revisions.iter().filter(|it| it.items(&["spec", "pipeline"]).iter().any(calls));
                kinds.extend(users.map(|revision| composed(revision)));
            }
            kind if PackageKind::of(&kind).is_some()
                || [xrd::kind(), Kind::crd()].iter().any(|it| it.same_type(&kind)) =>
            {
                simulation.note(format!("What {} leads to is not planned: only its own change is shown.", object.id()));
            }
            kind if [serverless::bundle::kind(), serverless::runtime::kind()].iter().any(|it| it.same_type(&kind)) => {
                _ = kinds.insert(serverless::function::kind())
            }
            // Any function may ask for any object.
            _ => kinds.extend(composites.clone()),
        }
    }
    for kind in kinds.into_iter().filter(|kind| simulation.reconciles(kind)) {
        match run.list(&Selector::all(kind.clone())).await {
            Err(ReadError::UnknownKind(_)) => {}
            listed => {
                let listed = listed.map_err(|error| format!("cannot list what may be affected: {error}"))?;
                owners.extend(listed.iter().map(|owner| owner.id()));
            }
        }
    }
    Ok(owners)
}
