//! What must exist before a revision's objects are established: its certificates and its Service.

use std::sync::Arc;

use flatplane_controllers::functions::Identity;
use flatplane_engine::{Failure, Run};
use flatplane_object::{Kind, Object};
use flatplane_plan::{Plan, ReadError, Reader};
use flatplane_serve::certificates::stored::Role;

use super::{
    Image, Settings,
    family::Family,
    is_function,
    manifests::{CLIENT_SECRET, PORT, SERVER_SECRET},
    ownership::{Claim, keeping_owners},
    patch,
};
use crate::certificates::{self, Issuer, RENEWED, ROOT_SECRET, Wanted};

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
    let is_function = is_function(revision);
    let mut issuer = issuer(run, settings, revision).await?;
    if is_function && functions.external {
        return Ok(Prepared { plan: issuer.into_plan(), ..Prepared::default() });
    }

    let manifests = settings.manifests(run, revision, image).await?;
    let (service, mut prepared) = (manifests.service(), Prepared::default());
    let live = Claim::require(run, &service.id(), revision).await?;
    for (field, wanted) in leaves(settings, revision, service.name()) {
        Claim::require(run, &issuer.id(wanted.secret), revision).await?;
        let stored = issuer.ensure(&wanted).await?;
        prepared.secrets.push((field, wanted.secret.to_owned()));
        if wanted.role == Role::Server && !is_function {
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

/// Keeps the certificates of a revision that still serves valid. A successor may control the Secrets, or be stuck before that.
pub(super) async fn renew(run: &Run, settings: &Settings, revision: &Object, service: &str) -> Result<Plan, Failure> {
    let mut issuer = issuer(run, settings, revision).await?;
    for (_, wanted) in leaves(settings, revision, service) {
        issuer.maintain(wanted).await?;
    }
    Ok(issuer.into_plan())
}

/// When one of the revision's certificates was last replaced.
pub(super) async fn renewed_at(run: &Run, namespace: &str, revision: &Object) -> Result<Option<String>, ReadError> {
    let mut renewed = None;
    for secret in [SERVER_SECRET, CLIENT_SECRET].into_iter().filter_map(|field| revision.text(&["spec", field])) {
        let secret = run.get(&Kind::secret().in_namespace(Some(namespace), secret)).await?;
        renewed = renewed.max(secret.and_then(|secret| secret.annotation(RENEWED).map(str::to_owned)));
    }
    Ok(renewed)
}

/// For a function, it has seen to our own client certificate.
pub(super) async fn issuer<'a>(run: &'a Run, settings: &'a Settings, revision: &Object) -> Result<Issuer<'a>, Failure> {
    let mut issuer = Issuer::open(run, settings.namespace(), ROOT_SECRET, settings.certificate_lifetime).await?;
    if let (true, Identity::Secret(secret)) = (is_function(revision), &settings.functions.settings().identity) {
        issuer.core_client(secret, &settings.service_account).await?;
    }
    Ok(issuer)
}

/// The revision's certificates, each with the field that names its Secret.
fn leaves<'a>(settings: &Settings, revision: &'a Object, service: &str) -> Vec<(&'static str, Wanted<'a>)> {
    let mut served = certificates::service_names(service, settings.namespace());
    if is_function(revision) && settings.cluster_domain.is_some() {
        served.push(settings.host(service));
    }
    let both = [(SERVER_SECRET, Role::Server, served), (CLIENT_SECRET, Role::Client, vec![revision.name().to_owned()])];
    let wanted = both.into_iter().filter_map(|(field, role, names)| {
        Some((field, Wanted { secret: revision.text(&["spec", field])?, role, names, owner: Some(revision) }))
    });
    wanted.collect()
}
