//! Runs a revision: its certificates, Service, ServiceAccount and Deployment.
//!
//! ```text
//! active:   prepare ─→ (the package's objects are established) ─→ deploy
//! inactive: retire
//! ```
//!
//! Invariant: an old revision serves until the new one has proved itself. Only then does the Service pass to the new
//! one, and only after that does the old Deployment go. Every step is decided from what is in the cluster.

mod deploy;
mod family;
mod host_network;
mod manifests;
mod ownership;
mod patch;
mod pinned;
mod prepare;
mod proof;
mod retire;

use std::{sync::Arc, time::Duration};

use flatplane_api::{package::PackageKind, runtime_config};
use flatplane_controllers::functions::Resolver;
use flatplane_engine::{Failure, Run};
use flatplane_object::Object;
use flatplane_plan::Reader;

use self::manifests::Manifests;
pub(crate) use self::ownership::take_control;
pub use self::{
    deploy::{Deployed, deploy},
    pinned::{drop_pins, is_pinned_up, serve_pins},
    prepare::{Prepared, Webhook, prepare},
    retire::{is_serving, maintain, retire},
};

const HEALTHY: &str = "RuntimeHealthy";
const ENDPOINT: &[&str] = &["status", "endpoint"];
/// A change of it restarts a Deployment's Pods.
const RENEWED_PATH: &[&str] = &["spec", "template", "metadata", "annotations", crate::certificates::RENEWED];

/// How packages are run.
#[derive(Clone)]
pub struct Settings {
    /// Knows the namespace, our client certificate, and which functions need no Pod.
    pub functions: Arc<Resolver>,
    /// The control plane's own account. Its pull secrets serve every package.
    pub service_account: String,
    /// Such as `cluster.local`, where Services resolve only by their full names.
    pub cluster_domain: Option<String>,
    /// How long new certificates last.
    pub certificate_lifetime: Duration,
}

/// A revision's image, as ImageConfigs have it.
#[derive(Clone, Copy, Debug)]
pub struct Image<'a> {
    /// After any rewrite.
    pub resolved: &'a str,
    /// The pull secret that one adds.
    pub pull_secret: Option<&'a str>,
    /// The DeploymentRuntimeConfig that one puts in place of the package's.
    pub runtime_config: Option<&'a str>,
}

impl Settings {
    fn namespace(&self) -> &str {
        &self.functions.settings().namespace
    }

    /// How long a function's old Pod stays after its Service has left it: CoreDNS caches for 30 s, and we for 5.
    fn linger(&self, is_function: bool) -> Duration {
        match (is_function, &self.functions.settings().names) {
            (false, _) => Duration::ZERO,
            (true, Some(_)) => Duration::from_secs(3),
            (true, None) => Duration::from_secs(40),
        }
    }

    /// The name by which a function's Service is called.
    fn host(&self, service: &str) -> String {
        let suffix = self.cluster_domain.as_ref().map(|domain| format!(".svc.{domain}")).unwrap_or_default();
        format!("{service}.{}{suffix}", self.namespace())
    }

    async fn manifests<'a>(
        &'a self,
        run: &Run,
        revision: &'a Object,
        image: Image<'_>,
    ) -> Result<Manifests<'a>, Failure> {
        let own =
            |field| revision.text(&["spec", "runtimeConfigRef", field]).filter(|_| image.runtime_config.is_none());
        let kind = runtime_config::kind();
        if let Some((other, version)) = own("kind").zip(own("apiVersion"))
            && other != kind.name()
            && version != kind.api_version()
        {
            return Err(Failure::Error(format!(
                "runtimeConfigRef names a {other}, and only a {} can be used",
                kind.name()
            )));
        }
        let name = image.runtime_config.or(own("name")).unwrap_or(runtime_config::DEFAULT);
        let config = match run.get(&kind.named(name)).await? {
            Some(config) => (*config).clone(),
            None if name == runtime_config::DEFAULT => Object::default(),
            None => return Err(Failure::Error(format!("its DeploymentRuntimeConfig {name:?} does not exist"))),
        };
        Ok(Manifests { revision, namespace: self.namespace(), config })
    }
}

fn is_function(revision: &Object) -> bool {
    PackageKind::of(&revision.kind()) == Some(PackageKind::Function)
}
