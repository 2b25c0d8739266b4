//! `flatplane core start`: the engine against any cluster.

pub(crate) mod dry;
mod insecure;

use std::{
    net::{IpAddr, Ipv4Addr},
    path::PathBuf,
    sync::Arc,
};

use anyhow::{Context, ensure};
use clap::{ArgAction, builder::BoolishValueParser};
use flatplane_controllers::{functions::Cluster, usages::Guard};
use flatplane_engine::Api;
use flatplane_packages::setup::{Activations, Keeper};
use flatplane_serve::webhook::Webhook;
use flatplane_tools::adopt::{self, Role};

use crate::{
    admission::{self, Admission},
    builtins::Command,
    cluster, inherited,
    init::SetupArgs,
    plane::{self, Listeners, Plane},
    serverless::{self, Site},
    signals,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    cluster: cluster::Args,
    /// Write only while holding the Lease. With `=false`, nothing keeps a second engine out.
    #[arg(long, short, env = "LEADER_ELECTION", value_name = "BOOL", default_value_t = true, num_args = 0..=1)]
    #[arg(require_equals = true, default_missing_value = "true", action = ArgAction::Set)]
    #[arg(value_parser = BoolishValueParser::new())]
    leader_election: bool,
    /// For development, outside the cluster: call functions in plain text, and those in Pods through the API server.
    /// Exit if another engine is at work.
    #[arg(long)]
    insecure: bool,
    /// Install and write nothing: log what would be written, and count it in the metrics. It takes no Lease, so it runs
    /// beside Crossplane.
    #[arg(long)]
    dry_run: bool,
    /// The address that every port listens on [default: all, or 127.0.0.1 with --insecure]
    #[arg(long, value_name = "IP")]
    bind_address: Option<IpAddr>,
    /// The port of /healthz and /readyz. 0 takes a free one.
    #[arg(long, env = "HEALTH_PROBE_PORT", value_name = "PORT", default_value_t = 8081)]
    health_probe_port: u16,
    /// The port of /metrics. 0 takes a free one, as --insecure does by default.
    #[arg(default_value_if("insecure", "true", "0"))]
    #[arg(long, env = "METRICS_PORT", value_name = "PORT", default_value_t = 8080)]
    metrics_port: u16,
    /// Serve /metrics. With `=false`, its port is not bound.
    #[arg(long, env = "ENABLE_METRICS", value_name = "BOOL", default_value_t = true, num_args = 0..=1)]
    #[arg(require_equals = true, default_missing_value = "true", action = ArgAction::Set)]
    #[arg(value_parser = BoolishValueParser::new())]
    enable_metrics: bool,
    /// A folder with the webhook's tls.crt and tls.key, which may come later [default: none, and no webhook]
    #[arg(long, env = "TLS_SERVER_CERTS_DIR", value_name = "DIR")]
    tls_server_certs_dir: Option<PathBuf>,
    /// The port of the webhook. 0 takes a free one.
    #[arg(long, env = "WEBHOOK_PORT", value_name = "PORT", default_value_t = 9443)]
    webhook_port: u16,
    #[command(flatten)]
    admission: admission::Args,
    #[command(flatten)]
    setup: SetupArgs,
    #[command(flatten)]
    engine: plane::Args,
    #[command(flatten)]
    serverless: serverless::Beside,
    #[command(flatten)]
    inherited: inherited::Core,
}

pub(crate) async fn run(mut args: Args) -> anyhow::Result<()> {
    args.validate()?;
    let stop = signals::stop_token()?;
    let config = args.cluster.config().await?;
    if args.dry_run {
        return dry::start(&args, config, &stop).await;
    }
    let mut functions = args.engine.functions(Command::Cluster, &args.setup.namespace)?;
    if args.insecure {
        ensure!(args.leader_election, "--insecure needs leader election, which keeps it from fighting another engine");
        ensure!(
            args.setup.webhook_service_name.is_none()
                || !args.setup.enable_webhooks
                || args.tls_server_certs_dir.is_some(),
            "--webhook-service-name would send the API server to a webhook that nobody serves: it calls only over TLS, \
             so give --tls-server-certs-dir too"
        );
        functions.insecure = true;
        functions.cluster = Some(Cluster::new(config.clone()).context("cannot make a client from the kubeconfig")?);
    }
    let (namespace, registries) = (&args.setup.namespace, &args.engine.calls.builtins.registries);
    let site = Site { config: config.clone(), namespace, registries, bind_address: args.address(), is_local: false };
    let (mut serverless, metrics) = args.serverless.prepare(site).await?;
    let mut plane = Plane::new(config.clone(), &args.engine, functions, metrics, None)?;
    let listeners = args.listen(&config).await?;
    args.announce(&config, &listeners, "starting");

    let (keeper, admission) = (args.keeper(), Admission::new(&args.admission, &plane.engine, &config, args.site())?);
    plane.controllers.push(keeper.clone());
    let webhook = listeners.webhook.as_ref().map(|(webhook, _)| webhook.address());
    let (engine, defaults) = (plane.engine.clone(), args.setup.defaults(Activations::AllInNewCluster));
    let set_up = async {
        admission.check_again(&stop).await;
        defaults.install(&engine).await;
        // Trouble here must not hold up composites. As a controller, the keeper reports it and tries again.
        let _ = keeper.keep(&engine.once()).await;
        if args.insecure {
            insecure::tell_of_webhooks(&engine.once(), webhook).await;
        }
    };
    if let Some(serverless) = serverless.as_mut().filter(|_| args.insecure) {
        let api = Api::new(config.clone())?;
        stop.run_until_cancelled(insecure::ensure_no_serverless_rival(&api)).await.transpose()?;
        serverless.after = Some(engine.clone());
    }
    let candidate = args.leader_election.then(|| cluster::candidate(args.setup.namespace));
    let guest = candidate.clone().filter(|_| args.insecure);
    let address = listeners.health.address().ip();
    let _serving = plane.serve(listeners);
    let run = async {
        let Some(()) = stop.run_until_cancelled(admission.check()).await.transpose()? else { return Ok(()) };
        serverless::run_beside(plane.run(candidate, set_up, &stop), serverless, args.leader_election, &stop).await
    };
    match guest {
        Some(candidate) => {
            insecure::warn(address);
            insecure::unless_taken(&candidate, Api::new(config)?, &stop, run).await?;
        }
        None => run.await?,
    }
    admission.verdict()?;
    tracing::info!("stopped");
    Ok(())
}

impl Args {
    /// Refuses what is not supported, and settles what one flag means for another.
    pub(crate) fn validate(&mut self) -> anyhow::Result<()> {
        if !self.setup.enable_webhooks {
            self.engine.features.without_webhooks();
        }
        self.inherited.check()
    }

    fn site(&self) -> adopt::Site {
        adopt::Site { role: Role::Core, namespace: self.setup.namespace.clone(), elects: self.leader_election }
    }

    fn keeper(&self) -> Arc<Keeper> {
        Arc::new(self.setup.keeper(&self.engine.packages.account, &self.engine.calls.runtimes.certificates))
    }

    fn announce(&self, config: &kube::Config, listeners: &Listeners, what: &str) {
        tracing::info!(
            version = env!("CARGO_PKG_VERSION"),
            cluster = %config.cluster_url,
            health = %listeners.health.address(),
            metrics = listeners.metrics.as_ref().map(|listener| listener.address().to_string()),
            webhook = listeners.webhook.as_ref().map(|(webhook, _)| webhook.address().to_string()),
            "{what}"
        );
        self.inherited.warn();
        self.engine.packages.inherited.warn();
    }

    fn address(&self) -> Option<IpAddr> {
        self.bind_address.or(self.insecure.then_some(Ipv4Addr::LOCALHOST.into()))
    }

    async fn listen(&self, config: &kube::Config) -> anyhow::Result<Listeners> {
        let bind = async |port, flag: &'static str| cluster::listen(self.address(), port).await.context(flag);
        let health = bind(self.health_probe_port, "--health-probe-port").await?;
        let metrics = if self.enable_metrics { Some(bind(self.metrics_port, "--metrics-port").await?) } else { None };
        let webhook = match self.tls_server_certs_dir.clone().filter(|_| self.setup.enable_webhooks && !self.dry_run) {
            Some(dir) => {
                let webhook = Webhook::new(bind(self.webhook_port, "--webhook-port").await?, dir)?;
                Some((webhook, Guard::new(Api::new(config.clone())?)))
            }
            None => None,
        };
        Ok(Listeners { health, metrics, webhook })
    }
}
