//! The flags for packages' Pods and certificates.

use std::path::PathBuf;

use anyhow::Context;
use flatplane_controllers::functions::{CERTIFICATE_FILES, Identity};

#[derive(clap::Args)]
#[group(id = "runtimes")]
#[command(next_help_heading = "Runtimes")]
pub(crate) struct Args {
    /// A folder with the ca.crt, tls.crt and tls.key with which to call functions over mutual TLS.
    #[arg(long, value_name = "DIR", env = "TLS_CLIENT_CERTS_DIR")]
    tls_client_certs_dir: Option<PathBuf>,
    /// The Secret that holds those files, where no folder is given. It is made when a packaged function needs it.
    #[arg(long, value_name = "NAME", env = "TLS_CLIENT_SECRET_NAME", default_value = "crossplane-tls-client")]
    pub(crate) tls_client_secret_name: String,
}

impl Args {
    pub(crate) fn identity(&self) -> anyhow::Result<Identity> {
        let Some(dir) = &self.tls_client_certs_dir else {
            return Ok(Identity::Secret(self.tls_client_secret_name.clone()));
        };
        for file in CERTIFICATE_FILES.map(|name| dir.join(name)) {
            std::fs::read(&file).with_context(|| format!("--tls-client-certs-dir: cannot read {}", file.display()))?;
        }
        Ok(Identity::Folder(dir.clone()))
    }
}
