//! `flatplane serverless start`, and `--serverless`: the controllers of source functions, with an engine of their own.
//!
//! Their account may impersonate users, so in a cluster they run apart from the core, which may not.

use std::{
    fs,
    net::{IpAddr, Ipv4Addr},
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use flatplane_controllers::brake::{self, Duty};
use flatplane_engine::{Api, Candidate, Engine, Failure};
use flatplane_messages::{Broker, KafkaSettings, NatsSettings, Retry};
use flatplane_object::duration;
use flatplane_serve::{Listener, webhook};
use flatplane_serverless::{
    Brokers, Charts, HELPER_IMAGE, Settings, Subscriptions,
    setup::{self, Address, Keys, Webhook},
};
use futures::future::LocalBoxFuture;
use kube::Config;
use prometheus_client::registry::Registry;
use tokio::sync::SetOnce;
use tokio_util::sync::CancellationToken;

use crate::{cluster, registries, signals};

const CONCURRENCY: usize = 20;
/// What the calls of message triggers get to finish at a shutdown.
const GRACE: Duration = Duration::from_secs(5);
pub(crate) const LEASE: &str = "flatplane-serverless";

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Run source functions, their Bundles and their triggers.
    Start(Box<Start>),
}

#[derive(clap::Args)]
pub(crate) struct Start {
    #[command(flatten)]
    cluster: cluster::Args,
    /// The namespace of the leader's Lease, of the webhook's Secret and of charts' pull secrets.
    #[arg(long, short, env = "POD_NAMESPACE", default_value = "crossplane-system")]
    namespace: String,
    #[command(flatten)]
    ports: cluster::Ports,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    registries: registries::Args,
}

/// The switch of `up` and `core start`.
#[derive(clap::Args)]
#[command(next_help_heading = "Source functions")]
pub(crate) struct Beside {
    /// Also run source functions. Their kind is called Function too, which changes what `kubectl get functions` means.
    #[arg(long)]
    serverless: bool,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Source functions")]
pub(crate) struct Options {
    /// An image with Python 3, in which archives are unpacked and cron triggers call.
    #[arg(long, value_name = "IMAGE", env = "FLATPLANE_HELPER_IMAGE", default_value = HELPER_IMAGE)]
    helper_image: String,
    /// The Service whose port 443 leads to the webhook that records functions' authors.
    #[arg(long, value_name = "NAME", env = "FLATPLANE_AUTHOR_WEBHOOK_SERVICE")]
    author_webhook_service: Option<String>,
    /// In place of a Service, this machine's name or address as the API server knows it.
    #[arg(long, value_name = "HOST", conflicts_with = "author_webhook_service")]
    author_webhook_host: Option<String>,
    /// That webhook's port. 0 takes a free one.
    #[arg(long, value_name = "PORT", env = "FLATPLANE_AUTHOR_WEBHOOK_PORT", default_value_t = 0)]
    author_webhook_port: u16,
    /// A ClusterRole to own that webhook's configuration, which then goes when the role does.
    #[arg(long, value_name = "NAME", env = "FLATPLANE_AUTHOR_WEBHOOK_OWNER")]
    author_webhook_owner: Option<String>,
    /// The longest wait between a message's attempts, unless its trigger has another. The default is 30s.
    #[arg(long, value_name = "DURATION", env = "BACKOFF_INTERVAL")]
    backoff_interval: Option<String>,
    #[command(flatten)]
    kafka: KafkaSettings,
    #[command(flatten)]
    nats: NatsSettings,
}

impl Options {
    /// Connects to neither.
    fn brokers(&self) -> anyhow::Result<Brokers> {
        let longest = self.backoff_interval.as_deref().filter(|text| !text.is_empty()).map(duration::parse);
        let longest = longest.transpose().context("--backoff-interval")?.filter(|longest| !longest.is_zero());
        let retry = longest.map_or(Retry::default(), |max_delay| Retry { max_delay, ..Retry::default() });
        Ok(Brokers { kafka: Broker::kafka(&self.kafka)?, nats: Broker::nats(&self.nats)?, retry })
    }
}

/// The controllers, before they start.
pub(crate) struct Serverless {
    pub(crate) engine: Engine,
    /// An engine that must lead before these write anything.
    pub(crate) after: Option<Engine>,
    /// Writes the Secret that every replica needs, and so takes no lease.
    keeper: Engine,
    namespace: String,
    settings: Settings,
    brokers: Brokers,
    subscriptions: Subscriptions,
    webhook: Option<(Listener, Address, Option<String>)>,
}

/// Where the controllers run.
pub(crate) struct Site<'a> {
    pub(crate) config: Config,
    pub(crate) namespace: &'a str,
    pub(crate) registries: &'a registries::Args,
    pub(crate) bind_address: Option<IpAddr>,
    /// Whether the API server is on this machine.
    pub(crate) is_local: bool,
}

pub(crate) async fn run(Command::Start(args): Command) -> anyhow::Result<()> {
    let (stop, mut registry) = (signals::stop_token()?, Registry::default());
    let Start { cluster, namespace, ports, options, registries } = &*args;
    let (config, bind_address) = (cluster.config().await?, ports.bind_address);
    let site = Site { config, namespace, registries, bind_address, is_local: false };
    let serverless = Serverless::new(site, options, &mut registry).await?;
    registry.register_collector(Box::new(serverless.subscriptions.clone()));
    let served = ports.serve(&serverless.engine, registry).await?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), health = served.health, metrics = served.metrics, "starting");
    serverless.run(true, &stop).await?;
    tracing::info!("stopped");
    Ok(())
}

impl Beside {
    pub(crate) fn is_wanted(&self) -> bool {
        self.serverless
    }

    /// The controllers, if they are asked for, and their triggers' metrics. The others' names are the core's.
    pub(crate) async fn prepare(&self, site: Site<'_>) -> anyhow::Result<(Option<Serverless>, Registry)> {
        let mut metrics = Registry::default();
        if !self.serverless {
            return Ok((None, metrics));
        }
        let serverless = Serverless::new(site, &self.options, &mut Registry::default()).await?;
        metrics.register_collector(Box::new(serverless.subscriptions.clone()));
        Ok((Some(serverless), metrics))
    }
}

/// Runs `core`, and `serverless` if there is one. Whichever ends first stops the other.
pub(crate) async fn run_beside(
    core: impl Future<Output = anyhow::Result<()>>,
    serverless: Option<Serverless>,
    elect: bool,
    stop: &CancellationToken,
) -> anyhow::Result<()> {
    let Some(serverless) = serverless else { return core.await };
    let until_stopped = async |work: LocalBoxFuture<'_, anyhow::Result<()>>| {
        let _stop = stop.clone().drop_guard();
        work.await
    };
    let (core, own) = tokio::join!(until_stopped(Box::pin(core)), until_stopped(Box::pin(serverless.run(elect, stop))));
    core.and(own)
}

impl Serverless {
    async fn new(site: Site<'_>, options: &Options, registry: &mut Registry) -> anyhow::Result<Self> {
        let api = Api::new(site.config).context("cannot make a client from the kubeconfig")?;
        let (namespace, keeper) = (site.namespace.to_owned(), Engine::new(api.clone(), 1, &mut Registry::default()));
        keeper.allow_writes();
        let charts = Charts::new(site.registries.client()?, Some(namespace.clone()));
        let host = options.author_webhook_host.clone().or(site.is_local.then(|| Ipv4Addr::LOCALHOST.to_string()));
        let mut webhook = None;
        if host.is_some() || options.author_webhook_service.is_some() {
            let listener = cluster::listen(site.bind_address, options.author_webhook_port).await;
            let listener = listener.context("--author-webhook-port")?;
            let address = match options.author_webhook_service.clone() {
                Some(name) => Address::Service { namespace: namespace.clone(), name },
                None => Address::Host(host.unwrap_or_default(), listener.address().port()),
            };
            webhook = Some((listener, address, options.author_webhook_owner.clone()));
        }
        let settings = Settings { helper_image: options.helper_image.clone(), charts };
        let (brokers, subscriptions) = (options.brokers()?, Subscriptions::default());
        let engine = Engine::new(api, CONCURRENCY, registry);
        Ok(Self { engine, after: None, keeper, namespace, settings, brokers, subscriptions, webhook })
    }

    /// Runs until `stop`, or until the lease is lost. The webhook answers whether it leads or not.
    async fn run(self, elect: bool, stop: &CancellationToken) -> anyhow::Result<()> {
        let Self { engine, after, keeper, namespace, settings, brokers, subscriptions, webhook } = self;
        if let Some(first) = after
            && stop.run_until_cancelled(first.leading()).await.is_none()
        {
            return Ok(());
        }
        let (keys, address) = (SetOnce::new(), webhook.as_ref().map(|(_, address, _)| address));
        let obtain =
            || async { Ok::<_, Failure>(keys.set(Keys::obtain(&keeper.once(), &namespace, address).await?).is_ok()) };
        stop.run_until_cancelled(engine.persist("read the webhook's keys", obtain)).await;
        let Some(keys) = keys.into_inner() else { return Ok(()) };
        let notary = Arc::new(keys.notary());

        let (folder, done) =
            (tempfile::tempdir().context("cannot make a folder for the webhook's key")?, CancellationToken::new());
        let _done = done.clone().drop_guard();
        let mut configuration = None;
        if let Some((listener, address, owner)) = webhook {
            for name in ["tls.crt", "tls.key"] {
                fs::write(folder.path().join(name), keys.file(name)).context("cannot keep the webhook's key")?;
            }
            let (server, notary) = (webhook::Webhook::new(listener, folder.path().to_owned())?, notary.clone());
            tokio::spawn(server.serve(
                setup::PATH,
                move |request| std::future::ready(Ok(notary.admit(&request))),
                done,
            ));
            configuration = Some(Webhook { address, authority: keys.file("ca.crt"), owner });
        } else {
            tracing::warn!(
                "no webhook records who writes a Function, so whatever takes its author's rights is refused; give \
                 --author-webhook-service or --author-webhook-host"
            );
        }
        let candidate = elect.then(|| Candidate { lease: LEASE, ..cluster::candidate(namespace) });
        let mut controllers = flatplane_serverless::controllers(settings, &notary, brokers, &subscriptions);
        controllers.push(brake::controller(&engine, Duty::Heed));
        let ended = engine.run(candidate, setup::install(&engine, configuration.as_ref()), controllers, stop).await;
        subscriptions.close(if ended.is_ok() { GRACE } else { Duration::ZERO }).await;
        Ok(ended?)
    }
}
