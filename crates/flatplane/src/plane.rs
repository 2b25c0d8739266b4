//! Wires the engine to its controllers and listeners, for `up` and `core start` alike.

use std::{
    num::{NonZeroU16, NonZeroUsize},
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use clap::{ArgAction, builder::BoolishValueParser};
use flatplane_api::package::PackageKind;
use flatplane_controllers::{
    Polling,
    brake::{self, Duty},
    functions::{Audit, Resolver, Settings},
    usages::{self, Guard},
};
use flatplane_engine::{Api, Breaker, Candidate, Controller, Engine, Forecast};
use flatplane_object::duration;
use flatplane_packages::Runtime;
use flatplane_serve::{Listener, webhook::Webhook};
use futures::TryFutureExt;
use prometheus_client::registry::Registry;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::builtins::{self, Command};

/// The most calls that one endpoint gets at once from a command that is no engine.
const CONCURRENCY: usize = 16;

#[derive(clap::Args)]
#[group(id = "engine")]
#[command(next_help_heading = "Engine")]
pub(crate) struct Args {
    /// Wake a composite when a child or a required resource changes. With `=false`, poll.
    #[arg(long, value_name = "BOOL", default_value_t = true, num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    enable_realtime_compositions: bool,
    /// The time between polls, when realtime compositions are off.
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = positive_duration)]
    poll_interval: Duration,
    /// The shortest interval that the annotation crossplane.io/poll-interval can ask for.
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = positive_duration)]
    min_poll_interval: Duration,
    /// How many objects of one kind are reconciled at once.
    #[arg(long, alias = "max-reconcile-rate", value_name = "N", default_value = "100")]
    max_concurrent_reconciles: NonZeroU16,
    /// The tokens in a composite's bucket. An edit of an object that keeps changing takes two.
    #[arg(long, value_name = "N", default_value = "100", value_parser = positive_number)]
    circuit_breaker_burst: f64,
    /// The tokens that come back each second.
    #[arg(long, value_name = "N", default_value = "1", value_parser = positive_number)]
    circuit_breaker_refill_rate: f64,
    /// How long such edits are delayed once the bucket is empty.
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = positive_duration)]
    circuit_breaker_cooldown: Duration,
    /// Record no events in the namespace `default`, and so none of cluster-scoped objects.
    #[arg(long, value_name = "BOOL", default_value_t = false, num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    restrict_namespaced_events: bool,
    /// Pause deletes when more composed resources than this are to go within a minute [default: no limit]
    #[arg(long, value_name = "N", env = "FLATPLANE_DELETION_BUDGET")]
    deletion_budget: Option<NonZeroUsize>,
    #[command(flatten)]
    pub(crate) calls: Calls,
    #[command(flatten)]
    pub(crate) packages: crate::packages::Args,
    #[command(flatten)]
    pub(crate) features: crate::features::Args,
}

/// How functions are called, which `plan` must do as the engine does.
#[derive(clap::Args)]
#[group(id = "calls")]
#[command(next_help_heading = "Functions")]
pub(crate) struct Calls {
    /// How long one run of a pipeline may take.
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = positive_duration)]
    pipeline_timeout: Duration,
    /// How long one step may take, unless its Function has the annotation flatplane.dev/timeout [default: what is left
    /// of --pipeline-timeout]
    #[arg(long, value_name = "DURATION", value_parser = positive_duration)]
    step_timeout: Option<Duration>,
    /// Run the common functions in this process. With `=false`, every function needs its real image.
    #[arg(long, value_name = "BOOL", default_value_t = true, num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    enable_builtin_functions: bool,
    #[command(flatten)]
    pub(crate) builtins: builtins::Args,
    #[command(flatten)]
    pub(crate) runtimes: crate::runtimes::Args,
}

/// A control plane that has not yet started.
pub(crate) struct Plane {
    pub(crate) engine: Engine,
    pub(crate) controllers: Vec<Arc<dyn Controller>>,
    registry: Arc<Registry>,
}

/// Where a dry run takes down what it finds.
pub(crate) struct Dry {
    pub(crate) forecast: Forecast,
    pub(crate) audit: Audit,
}

impl Dry {
    pub(crate) fn new(registry: &mut Registry) -> Self {
        Self { forecast: Forecast::new(registry), audit: Audit::new(registry) }
    }
}

pub(crate) struct Listeners {
    pub(crate) health: Listener,
    pub(crate) metrics: Option<Listener>,
    pub(crate) webhook: Option<(Webhook, Guard)>,
}

impl Calls {
    /// How `command` runs functions, with its pull secrets in `namespace`.
    pub(crate) fn settings(&self, command: Command, namespace: &str) -> anyhow::Result<Settings> {
        Ok(Settings {
            timeout: self.pipeline_timeout,
            step_timeout: self.step_timeout,
            concurrency: CONCURRENCY,
            identity: self.runtimes.identity()?,
            external: false,
            names: None,
            audit: None,
            insecure: false,
            cluster: None,
            namespace: namespace.to_owned(),
            builtins: self.enable_builtin_functions.then(|| self.builtins.options(command)).transpose()?,
        })
    }
}

impl Args {
    /// How `command` runs functions, with its pull secrets in `namespace`.
    pub(crate) fn functions(&self, command: Command, namespace: &str) -> anyhow::Result<Settings> {
        Ok(Settings {
            concurrency: self.max_concurrent_reconciles.get().into(),
            external: self.packages.package_runtime.of(PackageKind::Function) == Runtime::External,
            ..self.calls.settings(command, namespace)?
        })
    }
}

impl Plane {
    /// `registry` has the metrics to serve beside its own.
    pub(crate) fn new(
        config: kube::Config,
        args: &Args,
        mut settings: Settings,
        mut registry: Registry,
        dry: Option<&Dry>,
    ) -> anyhow::Result<Self> {
        settings.audit = dry.map(|dry| dry.audit.clone());
        let api = Api::new(config).context("cannot make a client from the kubeconfig")?;
        let forecast = dry.map(|dry| dry.forecast.clone());
        let engine = Engine::with(api, args.max_concurrent_reconciles.get().into(), &mut registry, forecast);
        if args.restrict_namespaced_events {
            engine.restrict_events();
        }
        let protects = args.features.enable_provider_deletion_protection;
        let packages = args.packages.settings(&settings.namespace, args.calls.builtins.registries.client()?, protects);
        let functions = Arc::new(Resolver::new(settings, &mut registry));
        let interval = (!args.enable_realtime_compositions).then_some(args.poll_interval);
        let polling = Polling { interval, min_interval: args.min_poll_interval };
        let breaker = Breaker {
            burst: args.circuit_breaker_burst,
            refill_rate: args.circuit_breaker_refill_rate,
            cooldown: args.circuit_breaker_cooldown,
        };
        let mut controllers = flatplane_controllers::controllers(functions.clone(), polling, breaker);
        let runtime = args.calls.runtimes.settings(functions.clone(), &packages.service_account);
        controllers.extend(flatplane_packages::controllers(&packages, &runtime));
        controllers.extend(args.features.controllers(&functions)?);
        let duty = Duty::Keep(args.deletion_budget.map(NonZeroUsize::get));
        controllers.extend(dry.is_none().then(|| brake::controller(&engine, duty)));
        controllers.extend(dry.is_none().then(flatplane_controllers::inquiries::controller));
        Ok(Self { engine, controllers, registry: Arc::new(registry) })
    }

    /// Runs until `stop`, or until the lease is lost.
    pub(crate) async fn run(
        self,
        candidate: Option<Candidate>,
        set_up: impl Future<Output = ()>,
        stop: &CancellationToken,
    ) -> anyhow::Result<()> {
        Ok(self.engine.run(candidate, set_up, self.controllers, stop).await?)
    }

    /// Has the listeners answer, whether it leads or not. The guard is to outlast the engine, so that a probe during
    /// shutdown gets an answer.
    pub(crate) fn serve(&self, listeners: Listeners) -> DropGuard {
        let (done, probed) = (CancellationToken::new(), self.engine.clone());
        let certified = listeners.webhook.as_ref().map(|(webhook, _)| webhook.probe());
        let ready = move || probed.readiness().and_then(|()| certified.as_ref().map_or(Ok(()), |probe| probe()));
        tokio::spawn(listeners.health.serve_health(ready, done.clone()));
        if let Some(metrics) = listeners.metrics {
            tokio::spawn(metrics.serve_metrics(self.registry.clone(), done.clone()));
        }
        if let Some((webhook, guard)) = listeners.webhook {
            let admit = move |request| guard.clone().admit(request).map_ok(|()| Vec::new());
            tokio::spawn(webhook.serve(usages::PATH, admit, done.clone()));
        }
        done.drop_guard()
    }
}

pub(crate) fn positive_duration(text: &str) -> Result<Duration, String> {
    let duration = duration::parse(text).map_err(|error| error.to_string())?;
    if duration.is_zero() { Err("it must be more than zero".to_owned()) } else { Ok(duration) }
}

fn positive_number(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number: &f64| number.is_finite() && *number > 0.0).ok_or("write a number above zero")
}
