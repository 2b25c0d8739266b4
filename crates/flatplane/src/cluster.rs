//! What the commands that run against a cluster share: finding it, standing for election, and listening.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    path::PathBuf,
};

use anyhow::Context;
use flatplane_engine::Candidate;
use flatplane_serve::Listener;
use kube::config::{Config, KubeConfigOptions, Kubeconfig};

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
