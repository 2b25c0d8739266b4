//! Refuses a cluster that cannot be taken over, before anything is written.

use std::sync::OnceLock;

use anyhow::bail;
use clap::builder::BoolishValueParser;
use flatplane_engine::{Api, Engine, Failure};
use flatplane_tools::adopt::{Obstacles, Site};
use tokio_util::sync::CancellationToken;

#[derive(clap::Args)]
#[group(id = "admission")]
pub(crate) struct Args {
    /// Only warn of what a takeover is refused for. That can drop stored fields, or leave two engines at work.
    #[arg(long, env = "FLATPLANE_IGNORE_OBSTACLES", value_parser = BoolishValueParser::new())]
    ignore_obstacles: bool,
}

/// One process's check of its cluster.
pub(crate) struct Admission {
    engine: Engine,
    api: Api,
    site: Site,
    is_lenient: bool,
    refusal: OnceLock<anyhow::Error>,
}

impl Admission {
    pub(crate) fn new(args: &Args, engine: &Engine, config: &kube::Config, site: Site) -> anyhow::Result<Self> {
        let (api, is_lenient) = (Api::new(config.clone())?, args.ignore_obstacles);
        Ok(Self { engine: engine.clone(), api, site, is_lenient, refusal: OnceLock::new() })
    }

    /// Waits for an API server that is away. What our account may not read is passed over, with a warning.
    pub(crate) async fn check(&self) -> anyhow::Result<()> {
        let found = OnceLock::new();
        let attempt = || async {
            let obstacles = Obstacles::find(&self.engine.once(), &self.api, &self.site).await;
            match obstacles.unchecked.iter().find(|(_, error)| !error.is_forbidden()) {
                Some((_, error)) if obstacles.found.is_empty() => Err(Failure::Error(error.to_string())),
                _ => Ok(found.set(obstacles).is_ok()),
            }
        };
        self.engine.persist("check the cluster", attempt).await;
        let Obstacles { found, is_grave, unchecked } = found.into_inner().unwrap_or_default();
        unchecked.iter().for_each(|(what, error)| tracing::warn!("cannot look for {what}: {error}"));
        // Invariant: faults stay local. A stray object must not keep a working engine from starting again.
        if !found.is_empty()
            && !self.is_lenient
            && (is_grave || self.site.is_ours(&self.engine.once()).await != Ok(true))
        {
            bail!("this cluster is refused, and this process has written nothing to it:\n- {}", found.join("\n- "));
        }
        found.iter().for_each(|obstacle| tracing::warn!("{obstacle}"));
        Ok(())
    }

    /// For a standby that has won the Lease, perhaps long after it started. If the cluster is refused, this stops the
    /// engine and never returns.
    pub(crate) async fn check_again(&self, stop: &CancellationToken) {
        if self.site.elects
            && let Err(refusal) = self.check().await
        {
            let _ = self.refusal.set(refusal);
            stop.cancel();
            std::future::pending().await
        }
    }

    /// What [`Self::check_again`] found.
    pub(crate) fn verdict(self) -> anyhow::Result<()> {
        self.refusal.into_inner().map_or(Ok(()), Err)
    }
}
