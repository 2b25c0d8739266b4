//! The flags of the package manager.

use clap::{ArgAction, builder::BoolishValueParser};
use flatplane_oci::Client;
use flatplane_packages::{Runtimes, Settings};
use flatplane_xpkg::Fetcher;

#[derive(clap::Args)]
#[group(id = "packages")]
#[command(next_help_heading = "Packages")]
pub(crate) struct Args {
    /// Who runs providers and functions: Deployment or External, or one for each, as in
    /// `Provider=External;Function=Deployment`.
    #[arg(long, value_name = "RUNTIME", env = "PACKAGE_RUNTIME", default_value = "Deployment")]
    pub(crate) package_runtime: Runtimes,
    #[command(flatten)]
    pub(crate) account: Account,
    /// Upgrade an installed dependency when a package needs a higher version of it.
    #[arg(long, value_name = "BOOL", default_value_t = false, num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    enable_dependency_version_upgrades: bool,
    /// The same, and downgrade it when only a lower version fits.
    #[arg(long, value_name = "BOOL", default_value_t = false, num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    enable_dependency_version_downgrades: bool,
    /// Install a provider's CRDs as ManagedResourceDefinitions.
    #[arg(long, value_name = "BOOL", default_value_t = true, num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    enable_custom_to_managed_resource_conversion: bool,
    #[command(flatten)]
    pub(crate) inherited: crate::inherited::Packages,
}

#[derive(clap::Args)]
pub(crate) struct Account {
    /// The control plane's own service account. Its pull secrets serve every package.
    #[arg(long, value_name = "NAME", env = "POD_SERVICE_ACCOUNT", default_value = "crossplane")]
    pub(crate) service_account: String,
}

impl Args {
    pub(crate) fn settings(&self, namespace: &str, client: Client, provider_protection: bool) -> Settings {
        Settings {
            namespace: namespace.to_owned(),
            service_account: self.account.service_account.clone(),
            fetcher: Fetcher::new(client, namespace, &self.account.service_account),
            runtimes: self.package_runtime.clone(),
            dependency_upgrades: self.enable_dependency_version_upgrades || self.enable_dependency_version_downgrades,
            dependency_downgrades: self.enable_dependency_version_downgrades,
            mrd_conversion: self.enable_custom_to_managed_resource_conversion,
            provider_protection,
        }
    }
}
