//! The flags of the built-in functions and of the registries that they use, for every command that runs them.

use std::{env, num::NonZeroUsize, path::PathBuf, time::Duration};

use anyhow::Context;
use flatplane_builtins::{KclVariables, Options};
use flatplane_kcl::{Evaluator, Files, Kcl, eval};
use flatplane_object::quantity::Quantity;
use flatplane_oci::{Client, Host, Mirror, Policy};

use crate::plane::positive_duration;

const CACHE_WITHOUT_A_HOME: &str = "/var/cache/flatplane";

#[derive(clap::Args)]
#[group(id = "builtins")]
#[command(next_help_heading = "Built-in functions and registries")]
pub(crate) struct Args {
    /// Turn on the built-in function-auto-ready's gate CELHealthcheckCustomizations.
    #[arg(long)]
    enable_cel_health_checks: bool,
    /// How long one evaluation of a KCL program may take.
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = positive_duration)]
    kcl_timeout: Duration,
    /// How much memory one evaluation may take.
    #[arg(long, value_name = "SIZE", default_value = "1Gi", value_parser = size)]
    kcl_memory_limit: u64,
    /// How many calls of one KCL program run at once [default: the number of cores, from 2 to 4]
    #[arg(long, value_name = "N")]
    kcl_workers: Option<NonZeroUsize>,
    /// A folder in which KCL sources may lie. Can be repeated [default: none for `core start`, else any]
    #[arg(long, value_name = "DIR")]
    kcl_source_dir: Vec<PathBuf>,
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
    /// How much the cache of modules may hold.
    #[arg(long, value_name = "SIZE", default_value = "1Gi", value_parser = size)]
    cache_size: u64,
}

/// Whose compositions are run, which decides what they may reach.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Command {
    /// The user's own, with no control plane.
    Render,
    /// The user's own, on the user's machine.
    Up,
    /// Those of anybody who may write a Composition.
    Cluster,
}

impl Args {
    pub(crate) fn options(&self, command: Command) -> anyhow::Result<Options> {
        let defaults = eval::Settings::default();
        let evaluator = Evaluator::new(eval::Settings {
            workers: self.kcl_workers.map_or(defaults.workers, NonZeroUsize::get),
            timeout: self.kcl_timeout,
            memory_limit: self.kcl_memory_limit,
            require_confinement: command != Command::Render,
            ..defaults
        });
        let mut settings = flatplane_kcl::Settings { files: self.files(command)?, ..Default::default() };
        settings.default_registry = variable("KPM_REG").unwrap_or(settings.default_registry);
        settings.default_repository = variable("KPM_REPO").unwrap_or(settings.default_repository);
        Ok(Options {
            cel_health_checks: self.enable_cel_health_checks,
            file_system: command == Command::Render,
            kcl: Some(Kcl::new(self.registries()?, evaluator, settings)),
            kcl_variables: KclVariables {
                default_source: variable("FUNCTION_KCL_DEFAULT_SOURCE").unwrap_or_default(),
                url: variable("KCL_SRC_URL").unwrap_or_default(),
                username: variable("KCL_SRC_USERNAME").unwrap_or_default(),
                password: variable("KCL_SRC_PASSWORD").unwrap_or_default(),
            },
            ..Options::default()
        })
    }

    fn files(&self, command: Command) -> anyhow::Result<Files> {
        if self.kcl_source_dir.is_empty() && command != Command::Cluster {
            return Ok(Files::Any);
        }
        let resolve = |dir: &PathBuf| dir.canonicalize().with_context(|| format!("--kcl-source-dir {}", dir.display()));
        Ok(Files::Under(self.kcl_source_dir.iter().map(resolve).collect::<Result<_, _>>()?))
    }

    fn registries(&self) -> anyhow::Result<Client> {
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
        };
        Ok(Client::new(policy, flatplane_process::cache_dir().unwrap_or_else(|| CACHE_WITHOUT_A_HOME.into())))
    }
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// Bytes, written as Kubernetes writes them.
fn size(text: &str) -> Result<u64, String> {
    let bytes = text.parse::<Quantity>().map_err(|_| "write it as Kubernetes does, such as 512Mi or 2Gi")?.to_f64();
    if bytes < f64::from(1 << 20) { Err("it must be at least 1Mi".to_owned()) } else { Ok(bytes as u64) }
}
