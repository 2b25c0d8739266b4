//! The flags for packages' Pods and certificates.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::Context;
use flatplane_controllers::functions::{CERTIFICATE_FILES, Identity, Resolver};
use flatplane_packages::{certificates, runtime};

use crate::plane::positive_duration;

/// Below this, Pods would restart faster than they can start.
const SHORTEST_LIFETIME: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[group(id = "runtimes")]
#[command(next_help_heading = "Runtimes")]
pub(crate) struct Args {
    /// A folder with the ca.crt, tls.crt and tls.key with which to call functions over mutual TLS.
    #[arg(long, value_name = "DIR", env = "TLS_CLIENT_CERTS_DIR")]
    tls_client_certs_dir: Option<PathBuf>,
    /// The cluster's DNS suffix, such as cluster.local, where Services resolve only by their full names.
    #[arg(long, value_name = "DOMAIN", env = "FLATPLANE_CLUSTER_DOMAIN", value_parser = domain)]
    cluster_domain: Option<String>,
    #[command(flatten)]
    pub(crate) certificates: Certificates,
}

#[derive(clap::Args)]
pub(crate) struct Certificates {
    /// The Secret of the certificate with which functions are called. It is made if it is missing.
    #[arg(long, value_name = "NAME", env = "TLS_CLIENT_SECRET_NAME", default_value = "crossplane-tls-client")]
    pub(crate) tls_client_secret_name: String,
    /// How long new certificates last. Each is renewed after two thirds of its life [default: ten years]
    #[arg(long, value_name = "DURATION", env = "FLATPLANE_CERTIFICATE_LIFETIME", value_parser = lifetime)]
    certificate_lifetime: Option<Duration>,
}

impl Certificates {
    pub(crate) fn lifetime(&self) -> Duration {
        self.certificate_lifetime.unwrap_or(certificates::LIFETIME)
    }
}

impl Args {
    pub(crate) fn settings(&self, functions: Arc<Resolver>, service_account: &str) -> runtime::Settings {
        runtime::Settings {
            functions,
            service_account: service_account.to_owned(),
            cluster_domain: self.cluster_domain.clone(),
            certificate_lifetime: self.certificates.lifetime(),
        }
    }

    pub(crate) fn identity(&self) -> anyhow::Result<Identity> {
        let Some(dir) = &self.tls_client_certs_dir else {
            return Ok(Identity::Secret(self.certificates.tls_client_secret_name.clone()));
        };
        for file in CERTIFICATE_FILES.map(|name| dir.join(name)) {
            std::fs::read(&file).with_context(|| format!("--tls-client-certs-dir: cannot read {}", file.display()))?;
        }
        Ok(Identity::Folder(dir.clone()))
    }
}

fn domain(text: &str) -> Result<String, String> {
    let is_label = |label: &str| !label.is_empty() && label.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-');
    let text = text.trim_matches('.').to_ascii_lowercase();
    if text.split('.').all(is_label) { Ok(text) } else { Err("write a domain, such as cluster.local".to_owned()) }
}

fn lifetime(text: &str) -> Result<Duration, String> {
    Some(positive_duration(text)?).filter(|time| *time >= SHORTEST_LIFETIME).ok_or("it must be 10s or more".to_owned())
}
