//! Crossplane's flags that mean nothing here. Each is accepted with a warning, or refused where to ignore it would
//! do harm.

use std::{path::PathBuf, time::Duration};

use anyhow::bail;
use clap::{ArgAction, builder::BoolishValueParser};
use flatplane_object::duration;

/// Whether a flag was given, its name, and why it has no effect.
type Idle = (bool, &'static str, &'static str);

const NO_POLLING: &str = "nothing is polled, since every change is watched";
const NO_RESPONSE_CACHE: &str =
    "there is no response cache; a function is called when its input changes or its TTL ends";
const NO_INSPECTOR: &str = "no sidecar is told of calls; `flatplane intercept --record` saves them";

/// Those of both `core start` and `rbac start`.
#[derive(clap::Args)]
#[group(id = "inherited")]
struct Common {
    #[arg(long, hide = true)]
    profile: Option<String>,
    #[arg(long, short, hide = true, value_parser = duration::parse)]
    sync_interval: Option<Duration>,
    #[arg(long, hide = true)]
    registry: Option<String>,
}

#[derive(clap::Args)]
#[group(id = "inherited-core")]
pub(crate) struct Core {
    #[command(flatten)]
    common: Common,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    enable_function_response_cache: Option<bool>,
    #[arg(long, hide = true, env = "XFN_CACHE_DIR")]
    xfn_cache_dir: Option<PathBuf>,
    #[arg(long, hide = true, env = "XFN_CACHE_MAX_TTL", value_parser = duration::parse)]
    xfn_cache_max_ttl: Option<Duration>,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    enable_pipeline_inspector: Option<bool>,
    #[arg(long, hide = true, env = "PIPELINE_INSPECTOR_SOCKET")]
    pipeline_inspector_socket: Option<PathBuf>,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    enable_deployment_runtime_configs: Option<bool>,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    watch_cache_namespaced: Option<bool>,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    enable_ssa_claims: Option<bool>,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    enable_composition_webhook_schema_validation: Option<bool>,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    enable_external_secret_stores: Option<bool>,
}

#[derive(clap::Args)]
#[group(id = "inherited-init")]
pub(crate) struct Init {
    #[arg(long, hide = true, env = "CRDS_PATH")]
    crds_path: Option<PathBuf>,
    #[arg(long, hide = true, env = "WEBHOOK_CONFIGS_PATH")]
    webhook_configurations_path: Option<PathBuf>,
}

#[derive(clap::Args)]
#[group(id = "inherited-rbac")]
pub(crate) struct Rbac {
    #[command(flatten)]
    common: Common,
    #[arg(long, hide = true)]
    provider_clusterrole: Option<String>,
    #[arg(long, hide = true, value_parser = duration::parse)]
    poll_interval: Option<Duration>,
}

/// The package manager's, which `up` takes too.
#[derive(clap::Args)]
#[group(id = "inherited-packages")]
pub(crate) struct Packages {
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    enable_signature_verification: Option<bool>,
    #[arg(long, short = 'c', alias = "cache-dir", hide = true, env = "XPKG_CACHE_DIR")]
    xpkg_cache_dir: Option<PathBuf>,
    #[arg(long, hide = true)]
    max_concurrent_package_establishers: Option<u32>,
}

impl Common {
    fn check(&self) -> anyhow::Result<()> {
        if self.registry.as_ref().is_some_and(|registry| !registry.is_empty()) {
            bail!("there is no default registry any more; remove --registry, and name the registry in each package");
        }
        Ok(())
    }

    fn warn(&self) {
        warn([
            (self.profile.is_some(), "--profile", "there is no Go profiler to serve"),
            (self.sync_interval.is_some(), "--sync-interval", NO_POLLING),
        ]);
    }
}

impl Core {
    pub(crate) fn check(&self) -> anyhow::Result<()> {
        let refusals = [
            (
                self.watch_cache_namespaced == Some(true),
                "--watch-cache-namespaced is not supported: Flatplane would manage objects in every namespace",
            ),
            (
                self.enable_deployment_runtime_configs == Some(false),
                "--enable-deployment-runtime-configs=false is not supported: a package's runtime config always applies",
            ),
            (
                self.enable_ssa_claims == Some(false),
                "--enable-ssa-claims=false is not supported: a claim's composite is always written by server-side apply",
            ),
            (
                self.enable_external_secret_stores == Some(true),
                "--enable-external-secret-stores: there are no external secret stores, here or in Crossplane 2",
            ),
            (
                self.enable_composition_webhook_schema_validation == Some(true),
                "--enable-composition-webhook-schema-validation: remove it, since their CRD validates Compositions",
            ),
        ];
        match refusals.into_iter().find(|(given, _)| *given) {
            Some((_, refusal)) => bail!(refusal),
            None => self.common.check(),
        }
    }

    pub(crate) fn warn(&self) {
        self.common.warn();
        warn([
            (self.enable_function_response_cache == Some(true), "--enable-function-response-cache", NO_RESPONSE_CACHE),
            (self.xfn_cache_dir.is_some(), "--xfn-cache-dir", NO_RESPONSE_CACHE),
            (self.xfn_cache_max_ttl.is_some(), "--xfn-cache-max-ttl", NO_RESPONSE_CACHE),
            (self.enable_pipeline_inspector == Some(true), "--enable-pipeline-inspector", NO_INSPECTOR),
            (self.pipeline_inspector_socket.is_some(), "--pipeline-inspector-socket", NO_INSPECTOR),
        ]);
    }
}

impl Init {
    pub(crate) fn warn(&self) {
        let why = "what is installed comes from the binary";
        warn([
            (self.crds_path.is_some(), "--crds-path", why),
            (self.webhook_configurations_path.is_some(), "--webhook-configurations-path", why),
        ]);
    }
}

impl Rbac {
    pub(crate) fn check(&self) -> anyhow::Result<()> {
        self.common.check()
    }

    pub(crate) fn warn(&self) {
        self.common.warn();
        warn([
            (self.provider_clusterrole.is_some(), "--provider-clusterrole", "no package can ask for rights"),
            (self.poll_interval.is_some(), "--poll-interval", NO_POLLING),
        ]);
    }
}

impl Packages {
    pub(crate) fn warn(&self) {
        let has_cache = self.xpkg_cache_dir.is_some() || std::env::var_os("CACHE_DIR").is_some();
        let always = "an ImageConfig that asks for a signature is always followed";
        warn([
            (self.enable_signature_verification == Some(false), "--enable-signature-verification=false", always),
            (has_cache, "--xpkg-cache-dir", "packages are cached in FLATPLANE_CACHE_DIR"),
            (
                self.max_concurrent_package_establishers.is_some_and(|count| count != 10),
                "--max-concurrent-package-establishers",
                "a package's objects are installed ten at a time",
            ),
        ]);
    }
}

fn warn(flags: impl IntoIterator<Item = Idle>) {
    for (_, flag, why) in flags.into_iter().filter(|(given, ..)| *given) {
        tracing::warn!("{flag} has no effect: {why}");
    }
}
