//! What the commands that run against a cluster share: finding it, standing for election, and listening.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    path::PathBuf,
    sync::Arc,
};

use anyhow::Context;
use flatplane_controllers::functions::Cluster;
use flatplane_engine::{Candidate, Engine};
use flatplane_serve::Listener;
use kube::config::{Config, KubeConfigOptions, Kubeconfig};
use prometheus_client::registry::Registry;
use tokio_util::sync::{CancellationToken, DropGuard};

#[derive(clap::Args)]
#[group(id = "cluster")]
pub(crate) struct Args {
    /// The kubeconfig to use [default: KUBECONFIG, then ~/.kube/config, then the Pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use [default: its current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

impl Args {
    /// Whether a flag names the cluster.
    pub(crate) fn is_given(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some()
    }

    pub(crate) async fn config(&self) -> anyhow::Result<Config> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        // A kubeconfig that was asked for and is broken must not lead to whatever cluster we happen to run in.
        let asked = self.context.is_some() || std::env::var_os("KUBECONFIG").is_some_and(|path| !path.is_empty());
        let config = match &self.kubeconfig {
            Some(path) => Kubeconfig::read_from(path),
            None if asked => Kubeconfig::read(),
            None => {
                return Config::infer()
                    .await
                    .context("found no cluster; pass --kubeconfig, or start one with `flatplane up`");
            }
        };
        let config = config.context("cannot read the kubeconfig")?;
        Config::from_custom_kubeconfig(config, &options).await.context("cannot use the kubeconfig")
    }
}

/// The listeners of a process that binds none unless asked.
#[derive(clap::Args)]
pub(crate) struct Ports {
    /// The address that every port listens on [default: all]
    #[arg(long, value_name = "IP")]
    pub(crate) bind_address: Option<IpAddr>,
    /// The port of /healthz and /readyz. 0 takes a free one [default: none]
    #[arg(long, env = "HEALTH_PROBE_PORT", value_name = "PORT")]
    health_probe_port: Option<u16>,
    /// The port of /metrics. 0 takes a free one [default: none]
    #[arg(long, env = "METRICS_PORT", value_name = "PORT")]
    metrics_port: Option<u16>,
}

/// Their addresses. They answer until this is dropped, so a probe during shutdown gets an answer.
pub(crate) struct Served {
    pub(crate) health: Option<String>,
    pub(crate) metrics: Option<String>,
    _done: DropGuard,
}

impl Ports {
    pub(crate) async fn serve(&self, engine: &Engine, registry: Registry) -> anyhow::Result<Served> {
        let (done, mut health, mut metrics) = (CancellationToken::new(), None, None);
        if let Some(port) = self.health_probe_port {
            let (listener, probed) =
                (listen(self.bind_address, port).await.context("--health-probe-port")?, engine.clone());
            health = Some(listener.address().to_string());
            tokio::spawn(listener.serve_health(move || probed.readiness(), done.clone()));
        }
        if let Some(port) = self.metrics_port {
            let listener = listen(self.bind_address, port).await.context("--metrics-port")?;
            metrics = Some(listener.address().to_string());
            tokio::spawn(listener.serve_metrics(Arc::new(registry), done.clone()));
        }
        Ok(Served { health, metrics, _done: done.drop_guard() })
    }
}

/// The way to the cluster's Services, unless this process runs in it and reaches them directly.
pub(crate) fn from_outside(config: &Config) -> anyhow::Result<Option<Cluster>> {
    let is_outside = Config::incluster().ok().is_none_or(|own| own.cluster_url != config.cluster_url);
    is_outside.then(|| Cluster::new(config.clone())).transpose().context("cannot make a client from the kubeconfig")
}

/// Binds `port` on `address`, or else on every address.
pub(crate) async fn listen(address: Option<IpAddr>, port: u16) -> anyhow::Result<Listener> {
    let has_ipv6 = || std::net::TcpListener::bind((Ipv6Addr::UNSPECIFIED, 0)).is_ok();
    let all = || if has_ipv6() { Ipv6Addr::UNSPECIFIED.into() } else { Ipv4Addr::UNSPECIFIED.into() };
    Ok(Listener::bind((address.unwrap_or_else(all), port).into()).await?)
}

/// This process, under a name that no other has.
pub(crate) fn candidate(namespace: String) -> Candidate {
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "flatplane".to_owned());
    Candidate { lease: Candidate::CORE, namespace, identity: format!("{host}_{:032x}", fastrand::u128(..)) }
}
