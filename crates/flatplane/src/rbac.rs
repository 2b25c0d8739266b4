//! `flatplane rbac`: the RBAC manager, which runs apart from the core so that the core needs no right to grant roles.

use std::{num::NonZeroU16, sync::Arc, time::Duration};

use anyhow::{Context, anyhow};
use clap::{ArgAction, builder::BoolishValueParser};
use flatplane_controllers::brake::{self, Duty};
use flatplane_engine::{Api, Candidate, Controller, Engine};
use flatplane_packages::rbac;
use flatplane_tools::adopt::{Role, Site};
use kube::Config;
use prometheus_client::registry::Registry;
use tokio_util::sync::CancellationToken;

use crate::{
    admission::{self, Admission},
    cluster, inherited, signals,
};

pub(crate) const CONCURRENCY: usize = 10;
const INIT_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Keep the ClusterRoles of providers and composite resources, and bind providers to theirs.
    Start(Start),
    /// Wait up to a minute for the core to install the CRDs that the RBAC manager reads.
    Init(cluster::Args),
}

#[derive(clap::Args)]
pub(crate) struct Start {
    #[command(flatten)]
    cluster: cluster::Args,
    /// The namespace of the leader's Lease [default: the Pod's, or crossplane-system]
    #[arg(long, short, env = "POD_NAMESPACE")]
    namespace: Option<String>,
    /// Write only while holding the Lease.
    #[arg(long, short, env = "LEADER_ELECTION", value_name = "BOOL", default_value_t = true, num_args = 0..=1)]
    #[arg(require_equals = true, default_missing_value = "true", action = ArgAction::Set)]
    #[arg(value_parser = BoolishValueParser::new())]
    leader_election: bool,
    /// How many objects of one kind are reconciled at once.
    #[arg(long, alias = "max-reconcile-rate", value_name = "N", default_value = "10")]
    max_concurrent_reconciles: NonZeroU16,
    #[command(flatten)]
    admission: admission::Args,
    #[command(flatten)]
    ports: cluster::Ports,
    #[command(flatten)]
    inherited: inherited::Rbac,
}

pub(crate) async fn run(command: Command) -> anyhow::Result<()> {
    let stop = signals::stop_token()?;
    match command {
        Command::Start(args) => start(args, &stop).await,
        Command::Init(cluster) => {
            let engine = engine(cluster.config().await?, 1, &mut Registry::default())?;
            let waited = stop.run_until_cancelled(tokio::time::timeout(INIT_TIMEOUT, rbac::wait_for_kinds(&engine)));
            let why = |_| anyhow!("gave up after a minute: {}", engine.readiness().err().unwrap_or_default());
            waited.await.context("stopped before the CRDs were installed")?.map_err(why)
        }
    }
}

/// Runs the RBAC manager until `stop`, for a cluster of which `core` is the only engine. It needs no Lease of its own.
pub(crate) async fn run_beside(core: &Engine, config: Config, stop: &CancellationToken) -> anyhow::Result<()> {
    let engine = engine(config, CONCURRENCY, &mut Registry::default())?;
    Ok(engine.run(None, core.leading(), controllers(&engine), stop).await?)
}

async fn start(args: Start, stop: &CancellationToken) -> anyhow::Result<()> {
    args.inherited.check()?;
    let (config, mut registry) = (args.cluster.config().await?, Registry::default());
    let cluster = config.cluster_url.clone();
    let engine = engine(config.clone(), args.max_concurrent_reconciles.get().into(), &mut registry)?;

    let served = args.ports.serve(&engine, registry).await?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), %cluster, health = served.health, metrics = served.metrics, "starting the RBAC manager");
    args.inherited.warn();

    let namespace = args.namespace.or_else(|| Some(Config::incluster().ok()?.default_namespace));
    let namespace = namespace.unwrap_or_else(|| "crossplane-system".to_owned());
    let site = Site { role: Role::Rbac, namespace: namespace.clone(), elects: args.leader_election };
    let admission = Admission::new(&args.admission, &engine, &config, site)?;
    let Some(()) = stop.run_until_cancelled(admission.check()).await.transpose()? else { return Ok(()) };
    let candidate = args.leader_election.then(|| Candidate { lease: Candidate::RBAC, ..cluster::candidate(namespace) });
    let set_up = async {
        admission.check_again(stop).await;
        rbac::wait_for_kinds(&engine).await;
    };
    engine.run(candidate, set_up, controllers(&engine), stop).await?;
    admission.verdict()?;
    tracing::info!("stopped");
    Ok(())
}

fn controllers(engine: &Engine) -> Vec<Arc<dyn Controller>> {
    [rbac::controllers(), vec![brake::controller(engine, Duty::Heed)]].concat()
}

fn engine(config: Config, concurrency: usize, registry: &mut Registry) -> anyhow::Result<Engine> {
    Ok(Engine::new(Api::new(config).context("cannot make a client from the kubeconfig")?, concurrency, registry))
}
