//! Refuses a cluster that cannot be taken over, before anything is written.

use std::sync::OnceLock;

use anyhow::ensure;
use flatplane_engine::{Api, Engine, Failure};
use flatplane_tools::adopt::{Obstacles, Site};
use tokio_util::sync::CancellationToken;

/// One process's check of its cluster.
pub(crate) struct Admission {
    engine: Engine,
    api: Api,
    site: Site,
    refusal: OnceLock<anyhow::Error>,
}

impl Admission {
    pub(crate) fn new(engine: &Engine, config: &kube::Config, site: Site) -> anyhow::Result<Self> {
        Ok(Self { engine: engine.clone(), api: Api::new(config.clone())?, site, refusal: OnceLock::new() })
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
        let Obstacles { found, unchecked } = found.into_inner().unwrap_or_default();
        unchecked.iter().for_each(|(what, error)| tracing::warn!("cannot look for {what}: {error}"));
        ensure!(
            found.is_empty(),
            "this cluster cannot be taken over, and nothing in it was changed:\n- {}",
            found.join("\n- ")
        );
        Ok(())
    }

    /// For a standby that has won the Lease, perhaps long after it started. If the cluster is refused, this stops the
    /// engine and never returns.
    pub(crate) async fn check_again(&self, stop: &CancellationToken) {
        if let Err(refusal) = self.check().await {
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
