//! The gates of Usages and Operations, and the controllers behind them.

use std::sync::Arc;

use anyhow::ensure;
use clap::{ArgAction, builder::BoolishValueParser};
use flatplane_controllers::{functions::Resolver, operations, usages};
use flatplane_engine::Controller;

#[derive(clap::Args)]
#[group(id = "features")]
#[command(next_help_heading = "Features")]
pub(crate) struct Args {
    /// Reconcile Usages, which keep objects from being deleted.
    #[arg(long, value_name = "BOOL", default_value_t = true, num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    enable_usages: bool,
    /// Keep a Provider from being deleted while it has managed resources. Needs Usages.
    #[arg(long, value_name = "BOOL", default_value_t = false, num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    pub(crate) enable_provider_deletion_protection: bool,
    /// Reconcile Operations, CronOperations and WatchOperations.
    #[arg(long, value_name = "BOOL", default_value_t = false, num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    enable_operations: bool,
    #[arg(skip)]
    has_no_webhook: bool,
}

impl Args {
    /// A Usage that nothing enforces must not say that it is ready.
    pub(crate) fn without_webhooks(&mut self) {
        self.has_no_webhook = true;
    }

    pub(crate) fn controllers(&self, functions: &Arc<Resolver>) -> anyhow::Result<Vec<Arc<dyn Controller>>> {
        ensure!(
            self.enable_usages || !self.enable_provider_deletion_protection,
            "provider deletion protection requires usages to be enabled (--enable-usages)"
        );
        let usages = (self.enable_usages && !self.has_no_webhook).then(usages::controllers);
        let operations = self.enable_operations.then(|| operations::controllers(functions.clone()));
        Ok(usages.into_iter().flatten().chain(operations.into_iter().flatten()).collect())
    }
}
