//! The flags of the built-in functions, for every command that runs them.

use std::{env, num::NonZeroUsize, path::PathBuf, time::Duration};

use anyhow::Context;
use flatplane_builtins::{KclVariables, Options};
use flatplane_kcl::{Evaluator, Files, Kcl, eval};

use crate::{
    plane::positive_duration,
    registries::{self, size},
};

#[derive(clap::Args)]
#[group(id = "builtins")]
#[command(next_help_heading = "Built-in functions")]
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
    /// A folder in which KCL sources may lie. Can be repeated [default: any for `up`, `render` and `test`, else none]
    #[arg(long, value_name = "DIR")]
    kcl_source_dir: Vec<PathBuf>,
    #[command(flatten)]
    pub(crate) registries: registries::Args,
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
            kcl: Some(Kcl::new(self.registries.client()?, evaluator, settings)),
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
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}
