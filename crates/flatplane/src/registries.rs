//! The flags for registries and their cache, for every command that pulls or pushes.

use std::{path::PathBuf, sync::OnceLock, time::Duration};

use anyhow::Context;
use flatplane_object::quantity::Quantity;
use flatplane_oci::{Client, Host, Mirror, Policy};

use crate::plane::positive_duration;

const CACHE_WITHOUT_A_HOME: &str = "/var/cache/flatplane";

#[derive(clap::Args)]
#[group(id = "registries")]
#[command(next_help_heading = "Registries")]
pub(crate) struct Args {
    /// A registry that may be spoken to in plain HTTP. Can be repeated, or separated by commas.
    #[arg(long, value_name = "HOST[:PORT]", env = "FLATPLANE_INSECURE_REGISTRIES", value_delimiter = ',')]
    insecure_registry: Vec<Host>,
    /// A mirror to try before a registry. Can be repeated, or separated by commas.
    #[arg(long, value_name = "HOST[/PREFIX]=HOST[/PREFIX]", env = "FLATPLANE_REGISTRY_MIRRORS", value_delimiter = ',')]
    registry_mirror: Vec<Mirror>,
    /// Do not let the annotation krm.kcl.dev/allow-insecure-source, or an http:// source, choose plain HTTP.
    #[arg(long)]
    forbid_insecure_sources: bool,
    /// A PEM file of authorities to trust, beside the system's and those of SSL_CERT_FILE.
    #[arg(long, value_name = "FILE", env = "CA_BUNDLE_PATH")]
    ca_bundle_path: Option<PathBuf>,
    /// How often a tag, a branch, a URL or a file that is in use is looked at again.
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = positive_duration)]
    source_recheck_interval: Duration,
    /// How much the cache of packages, images and modules may hold.
    #[arg(long, value_name = "SIZE", env = "FLATPLANE_CACHE_SIZE", default_value = "8Gi", value_parser = size)]
    cache_size: u64,
    /// The User-Agent header of requests to registries.
    #[arg(long, value_name = "TEXT", env = "USER_AGENT", default_value = Policy::USER_AGENT, value_parser = header)]
    user_agent: String,
    #[arg(skip)]
    client: OnceLock<Client>,
}

impl Args {
    /// The same client each time, so that all its users share tokens, tags and pulls.
    pub(crate) fn client(&self) -> anyhow::Result<Client> {
        if let Some(path) = &self.ca_bundle_path {
            std::fs::File::open(path).with_context(|| format!("--ca-bundle-path: cannot read {}", path.display()))?;
        }
        let policy = Policy {
            insecure: self.insecure_registry.clone(),
            mirrors: self.registry_mirror.clone(),
            ca_bundle: self.ca_bundle_path.clone(),
            allow_opt_in: !self.forbid_insecure_sources,
            recheck: self.source_recheck_interval,
            cache_size: self.cache_size,
            user_agent: self.user_agent.clone(),
        };
        let folder = flatplane_process::cache_dir().unwrap_or_else(|| CACHE_WITHOUT_A_HOME.into());
        Ok(self.client.get_or_init(|| Client::new(policy, folder)).clone())
    }
}

fn header(text: &str) -> Result<String, &'static str> {
    let is_plain = text.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic());
    is_plain.then(|| text.to_owned()).ok_or("a header holds only visible ASCII and spaces")
}

/// Bytes, written as Kubernetes writes them.
pub(crate) fn size(text: &str) -> Result<u64, String> {
    let bytes = text.parse::<Quantity>().map_err(|_| "write it as Kubernetes does, such as 512Mi or 2Gi")?.to_f64();
    if bytes < f64::from(1 << 20) { Err("it must be at least 1Mi".to_owned()) } else { Ok(bytes as u64) }
}
