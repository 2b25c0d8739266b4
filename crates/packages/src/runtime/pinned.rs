//! The Deployment, Service and certificate with which a pinned revision of a Function serves beside the active one.
//!
//! They are apart from those of its time as the active revision, so no upgrade ever touches them.

use std::sync::Arc;

use flatplane_api::{package::PACKAGE_LABEL, pin};
use flatplane_engine::{Failure, Run};
use flatplane_object::{Id, Kind, Object, object};
use flatplane_plan::{Action, Plan, ReadError, Reader, Write};
use flatplane_serve::certificates::stored::Role;

use super::{
    Image, RENEWED_PATH, Settings,
    deploy::account,
    manifests::{Manifests, REVISION_LABEL, SERVER_SECRET, deployment_kind, grpc_port, service_kind},
    ownership::Claim,
    patch, prepare, proof,
};
use crate::certificates::{self, RENEWED, Wanted};

/// On these objects, which are not the revision's usual ones.
pub(super) const LABEL: &str = "flatplane.dev/pinned";

/// The name of all three, which as a Service's must be a DNS label.
fn name(revision: &Object) -> String {
    let hash = revision.name().rsplit('-').next().unwrap_or_default();
    format!("{:.43}-{hash:.12}-pinned", revision.label(PACKAGE_LABEL).unwrap_or_default().replace('.', "-"))
}

fn id(kind: &Kind, settings: &Settings, revision: &Object) -> Id {
    kind.in_namespace(Some(settings.namespace()), &name(revision))
}

/// Whether the revision has begun to serve its pins.
pub async fn is_pinned_up(run: &Run, settings: &Settings, revision: &Object) -> Result<bool, ReadError> {
    Ok(run.get(&id(&deployment_kind(), settings, revision)).await?.is_some_and(|it| it.is_controlled_by(revision)))
}

/// Plans for a revision that is pinned and needs its image.
pub async fn serve_pins(
    run: &Run,
    settings: &Settings,
    revision: &Arc<Object>,
    image: Image<'_>,
) -> Result<Plan, Failure> {
    let (name, usual) = (name(revision), settings.manifests(run, revision, image).await?);
    let mut with_own_secret = (**revision).clone();
    with_own_secret.set(&["spec", SERVER_SECRET], name.as_str());
    let manifests = Manifests { revision: &with_own_secret, ..usual };

    Claim::require(run, &id(&Kind::secret(), settings, revision), revision).await?;
    let mut issuer = prepare::issuer(run, settings, revision).await?;
    let mut names = certificates::service_names(&name, settings.namespace());
    names.extend(settings.cluster_domain.is_some().then(|| settings.host(&name)));
    let secret = issuer.ensure(&Wanted { secret: &name, role: Role::Server, names, owner: Some(revision) }).await?;
    let mut plan = issuer.into_plan();

    let (mut service, mut deployment) = (manifests.service(), manifests.deployment(image.resolved, image.pull_secret));
    service.set(&["spec", "selector", REVISION_LABEL], name.as_str());
    deployment.set(&["spec", "selector", "matchLabels", REVISION_LABEL], name.as_str());
    deployment.set(&["spec", "template", "metadata", "labels", REVISION_LABEL], name.as_str());
    deployment.set_or_remove(RENEWED_PATH, secret.annotation(RENEWED));
    // One that the config names may be the active revision's, and is not taken from it.
    let own_account = account(run, settings, &manifests, &deployment).await?;
    plan.stage(own_account.filter(|write| write.action.live().is_none()));

    let endpoint = format!("dns:///{}:{}", settings.host(&name), grpc_port(&deployment));
    let (mut writes, mut is_available) = (Vec::new(), false);
    for mut desired in [service, deployment] {
        desired.set(&["metadata", "name"], name.as_str());
        desired.set(&["metadata", "labels", LABEL], "true");
        let live = Claim::require(run, &desired.id(), revision).await?;
        is_available |= live.as_deref().is_some_and(proof::is_available);
        writes.extend(patch::write(live.as_ref(), desired));
    }
    plan.stage(writes);
    // The mark comes first and goes last, so whatever is made is found again.
    let said = revision.annotation(pin::ENDPOINT);
    let wanted = if is_available { endpoint.as_str() } else { said.unwrap_or_default() };
    if revision.get(&["metadata", "annotations", pin::ENDPOINT]).is_none_or(|said| said != wanted) {
        plan.stages.insert(0, vec![mark(revision, Some(wanted))]);
    }
    Ok(plan)
}

/// Plans for a revision that is not pinned, or needs no image.
pub async fn drop_pins(run: &Run, settings: &Settings, revision: &Arc<Object>) -> Result<Plan, ReadError> {
    if revision.get(&["metadata", "annotations", pin::ENDPOINT]).is_none() {
        return Ok(Plan::default());
    }
    let mut deletes = Vec::new();
    for kind in [deployment_kind(), service_kind(), Kind::secret()] {
        let live = run.get(&id(&kind, settings, revision)).await?;
        deletes.extend(live.filter(|it| it.is_controlled_by(revision)).as_ref().map(Write::delete));
    }
    let mut plan = Plan::of(deletes);
    plan.stage([mark(revision, None)]);
    Ok(plan)
}

fn mark(revision: &Arc<Object>, endpoint: Option<&str>) -> Write {
    Action::patch(revision, object! {"metadata": {"annotations": {pin::ENDPOINT: endpoint}}})
        .to("say where it serves the steps that pin it")
}
