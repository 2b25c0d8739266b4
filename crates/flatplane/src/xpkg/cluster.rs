//! The flags that choose a cluster.

use std::path::PathBuf;

use anyhow::Context;
use kube::config::{Config, KubeConfigOptions, Kubeconfig};

#[derive(clap::Args)]
#[group(id = "cluster")]
pub(super) struct Args {
    /// The kubeconfig to use [default: KUBECONFIG, then ~/.kube/config, then the Pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use [default: its current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

impl Args {
    pub(super) async fn config(&self) -> anyhow::Result<Config> {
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
