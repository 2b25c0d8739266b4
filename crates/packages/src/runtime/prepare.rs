//! What must exist before a revision's objects are established: its certificates and its Service.

use std::sync::Arc;

use flatplane_api::package::PackageKind;
use flatplane_controllers::functions::Identity;
use flatplane_engine::{Failure, Run};
use flatplane_object::Object;
use flatplane_plan::Plan;
use flatplane_serve::certificates::stored::Role;

use super::{
    Image, Settings,
    family::Family,
    manifests::{CLIENT_SECRET, PORT, SERVER_SECRET},
    ownership::{Claim, keeping_owners},
    patch,
};
use crate::certificates::{self, Issuer, ROOT_SECRET, Wanted};

/// What [`prepare`] decided.
#[derive(Debug, Default)]
pub struct Prepared {
    /// To be executed before the package's objects are established.
    pub plan: Plan,
    /// Where a provider's webhooks are served.
    pub webhook: Option<Webhook>,
    secrets: Vec<(&'static str, String)>,
}

/// How the API server reaches a provider.
#[derive(Clone, Debug)]
pub struct Webhook {
    /// The Service's name. It is in the control plane's namespace.
    pub service: String,
    /// The Service's port, wherever the container's is.
    pub port: u16,
    /// What to trust, as PEM.
    pub ca_bundle: Vec<u8>,
}

impl Prepared {
    /// Records the Secrets in the revision's status, once the plan has been executed.
    pub fn edit_status(&self, revision: &mut Object) {
        self.secrets.iter().for_each(|(field, name)| revision.set(&["status", field], name.as_str()));
    }
}

/// Plans for an active revision that needs its image. For a function that someone else runs, that is only our own
/// client certificate.
pub async fn prepare(
    run: &Run,
    settings: &Settings,
    revision: &Arc<Object>,
    image: Image<'_>,
) -> Result<Prepared, Failure> {
    let (namespace, functions) = (settings.namespace(), settings.functions.settings());
    let is_function = PackageKind::of(&revision.kind()) == Some(PackageKind::Function);
    let mut issuer = Issuer::open(run, namespace, ROOT_SECRET, settings.certificate_lifetime).await?;
    if let (true, Identity::Secret(secret)) = (is_function, &functions.identity) {
        issuer.core_client(secret, &settings.service_account).await?;
    }
    if is_function && functions.external {
        return Ok(Prepared { plan: issuer.into_plan(), ..Prepared::default() });
    }

    let manifests = settings.manifests(run, revision, image).await?;
    let (service, mut prepared) = (manifests.service(), Prepared::default());
    let live = Claim::require(run, &service.id(), revision).await?;
    let mut served = certificates::service_names(service.name(), namespace);
    if is_function && settings.cluster_domain.is_some() {
        served.push(settings.host(service.name()));
    }
    for (field, role, names) in
        [(SERVER_SECRET, Role::Server, served), (CLIENT_SECRET, Role::Client, vec![revision.name().to_owned()])]
    {
        let Some(secret) = manifests.secret(field) else { continue };
        Claim::require(run, &issuer.id(secret), revision).await?;
        let stored = issuer.ensure(&Wanted { secret, role, names, owner: Some(revision) }).await?;
        prepared.secrets.push((field, secret.to_owned()));
        if role == Role::Server && !is_function {
            let ca_bundle = certificates::ca_bundle(&stored);
            prepared.webhook = Some(Webhook { service: service.name().to_owned(), port: PORT, ca_bundle });
        }
    }
    prepared.plan = issuer.into_plan();

    let is_ours = live.as_ref().is_some_and(|live| live.is_controlled_by(revision));
    if is_ours || Family::of(run, namespace, revision).await?.predecessor(service.name()).is_none() {
        prepared.plan.stage(patch::write(live.as_ref(), keeping_owners(service, live.as_ref(), revision)));
    }
    Ok(prepared)
}
