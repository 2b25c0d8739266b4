//! `flatplane core start`: the engine against any cluster.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    path::PathBuf,
};

use anyhow::Context;
use clap::{ArgAction, builder::BoolishValueParser};
use flatplane_engine::Candidate;
use flatplane_serve::Listener;
use kube::config::{Config, KubeConfigOptions, Kubeconfig};

use crate::{
    builtins::Command,
    plane::{self, Listeners, Plane},
    signals,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The kubeconfig to use [default: KUBECONFIG, then ~/.kube/config, then the Pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use [default: its current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// The namespace of the leader's Lease and of pull secrets. It is created if it is missing.
    #[arg(long, short, env = "POD_NAMESPACE", default_value = "crossplane-system")]
    namespace: String,
    /// Write only while holding the Lease. With `=false`, nothing keeps a second engine out.
    #[arg(long, short, env = "LEADER_ELECTION", value_name = "BOOL", default_value_t = true, num_args = 0..=1)]
    #[arg(require_equals = true, default_missing_value = "true", action = ArgAction::Set)]
    #[arg(value_parser = BoolishValueParser::new())]
    leader_election: bool,
    /// The address that the health and metrics ports listen on [default: all]
    #[arg(long, value_name = "IP")]
    bind_address: Option<IpAddr>,
    /// The port of /healthz and /readyz. 0 takes a free one.
    #[arg(long, env = "HEALTH_PROBE_PORT", value_name = "PORT", default_value_t = 8081)]
    health_probe_port: u16,
    /// The port of /metrics. 0 takes a free one.
    #[arg(long, env = "METRICS_PORT", value_name = "PORT", default_value_t = 8080)]
    metrics_port: u16,
    #[command(flatten)]
    engine: plane::Args,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    let stop = signals::stop_token()?;
    let config = args.config().await?;
    let cluster = config.cluster_url.clone();
    let plane = Plane::new(config, &args.engine, args.engine.functions(Command::Cluster, &args.namespace)?)?;
    let health = args.listen(args.health_probe_port).await.context("--health-probe-port")?;
    let metrics = args.listen(args.metrics_port).await.context("--metrics-port")?;
    let version = env!("CARGO_PKG_VERSION");
    tracing::info!(version, %cluster, health = %health.address(), metrics = %metrics.address(), "starting");

    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "flatplane".to_owned());
    let identity = format!("{host}_{:032x}", fastrand::u128(..));
    let candidate =
        args.leader_election.then_some(Candidate { lease: Candidate::CORE, namespace: args.namespace, identity });
    plane.run(candidate, Listeners { health, metrics }, &stop).await?;
    tracing::info!("stopped");
    Ok(())
}

impl Args {
    async fn config(&self) -> anyhow::Result<Config> {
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

    async fn listen(&self, port: u16) -> anyhow::Result<Listener> {
        let has_ipv6 = || std::net::TcpListener::bind((Ipv6Addr::UNSPECIFIED, 0)).is_ok();
        let all = || if has_ipv6() { Ipv6Addr::UNSPECIFIED.into() } else { Ipv4Addr::UNSPECIFIED.into() };
        Ok(Listener::bind((self.bind_address.unwrap_or_else(all), port).into()).await?)
    }
}
