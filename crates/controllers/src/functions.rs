//! The one resolver from a step's function to a built-in or a gRPC client.

mod audit;
mod clients;
mod deadline;
mod metrics;
mod placement;
mod pulse;
mod stand_in;
mod turns;

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use async_trait::async_trait;
use flatplane_api::{composition::Step, function};
use flatplane_builtins::{Builtin, Options, Version};
use flatplane_compose::Functions;
use flatplane_engine::{Run, metrics::Labels};
use flatplane_function::{Error, Function, Request, Response};
use flatplane_object::{Memo, Object};
use flatplane_plan::Reader;
pub use flatplane_remote::{Cluster, Names};
use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout_at},
};
use tracing::{Instrument, field::Empty};

pub use self::{
    audit::{Audit, Finding, StandIn},
    clients::CERTIFICATE_FILES,
    placement::{Placement, Unrunnable},
    stand_in::{REPLACEABLE, has_builtin},
};
use self::{
    clients::Clients, deadline::StepDeadline, metrics::Metrics, placement::Runtime, pulse::Pulse, turns::Blocking,
};
use crate::pull_secrets;

/// How many templates run at once. Each can take some hundred megabytes before it reaches a limit.
const TEMPLATE_THREADS: usize = 8;

/// A label of Crossplane's metrics.
const METHOD: &str = "/apiextensions.fn.proto.v1.FunctionRunnerService/RunFunction";

/// How functions are run.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The most that one pipeline's calls may take together.
    pub timeout: Duration,
    /// The same for one step, unless its Function says otherwise.
    pub step_timeout: Option<Duration>,
    /// The most calls that one endpoint gets at once.
    pub concurrency: usize,
    /// For endpoints that are not marked insecure.
    pub identity: Identity,
    /// Whether an endpoint that says nothing of TLS is called in plain text, unless it is a package's Pod.
    pub insecure: bool,
    /// Where we run outside it, the cluster through whose API server Services are reached.
    pub cluster: Option<Cluster>,
    /// Where Secrets are, and where packages run.
    pub namespace: String,
    /// The built-ins' flags. `None` turns them all off.
    pub builtins: Option<Options>,
    /// Whether someone else runs the packages, and writes each revision's `status.endpoint`.
    pub external: bool,
    /// Asked before DNS.
    pub names: Option<Arc<dyn Names>>,
    /// Where to take down how functions answer, in a dry run.
    pub audit: Option<Audit>,
}

/// Where our client certificate is. It is read anew for each step, so a renewal needs no restart.
#[derive(Clone, Debug)]
pub enum Identity {
    /// In this folder.
    Folder(PathBuf),
    /// In the Secret of this name.
    Secret(String),
}

/// Finds the way to run each Function object, and keeps the connections.
pub struct Resolver {
    settings: Settings,
    clients: Clients,
    threads: Arc<Semaphore>,
    metrics: Metrics,
    /// By the name of their Function.
    substitutes: Mutex<HashMap<String, Arc<dyn Function>>>,
}

impl Resolver {
    /// A resolver with no connections yet.
    pub fn new(settings: Settings, registry: &mut Registry) -> Self {
        let metrics = Metrics::new(registry, settings.builtins.as_ref().and_then(|options| options.kcl.as_ref()));
        Self {
            substitutes: Mutex::default(),
            clients: Clients::default(),
            settings,
            threads: Arc::new(Semaphore::new(TEMPLATE_THREADS)),
            metrics,
        }
    }

    /// What it was made with.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// `builtin`, with what it takes from its Function object.
    async fn builtin(
        &self,
        (builtin, version): (Builtin, Version),
        function: &Object,
        run: &Run,
    ) -> Result<Arc<dyn Function>, String> {
        let mut options = self.settings.builtins.clone().unwrap_or_default();
        if builtin == Builtin::Kcl {
            let names: Vec<&str> = pull_secrets::names(function).collect();
            options.pull_secrets = pull_secrets::keychain(run, &self.settings.namespace, &names).await?;
        }
        let function = builtin.function(version, &options);
        Ok(if builtin.may_block() { Arc::new(Blocking { function, threads: self.threads.clone() }) } else { function })
    }

    /// Has `substitute` answer for the Function of this name, in the steps that pin no revision.
    pub fn substitute(&self, name: &str, substitute: Arc<dyn Function>) {
        self.substitutes.lock().insert(name.to_owned(), substitute);
    }

    /// Closes the connections to the Function of this name.
    pub fn forget(&self, name: &str) {
        self.clients.forget(name);
    }

    pub(crate) fn for_run<'a>(&'a self, run: &'a Run) -> ForRun<'a> {
        ForRun { resolver: self, run, deadline: Mutex::new(Instant::now() + self.settings.timeout), is_patient: false }
    }
}

/// The resolver as one run sees it. Function objects are read through the run, so a change to one wakes its users.
pub(crate) struct ForRun<'a> {
    resolver: &'a Resolver,
    run: &'a Run,
    deadline: Mutex<Instant>,
    is_patient: bool,
}

impl ForRun<'_> {
    /// Has each call wait for a function that is down, for a run whose failures are counted.
    pub(crate) fn patient(self) -> Self {
        Self { is_patient: true, ..self }
    }

    /// Awaits something whose time does not count against the pipeline's.
    pub(crate) async fn off_the_clock<T>(&self, future: impl Future<Output = T>) -> T {
        let began = Instant::now();
        let output = future.await;
        *self.deadline.lock() += began.elapsed();
        output
    }
}

/// [`Call::served`], by the step's input.
static SERVED: Memo<(), Arc<AtomicU64>> = Memo::new();

/// A function with its step's deadline and the metrics around it.
struct Call<'a> {
    within: &'a ForRun<'a>,
    function: Arc<dyn Function>,
    deadline: StepDeadline,
    pulse: Option<Arc<Pulse>>,
    /// For the built-in KCL, how many calls of this step have ended, in all composites of its revision.
    served: Option<Arc<AtomicU64>>,
    name: String,
    step: String,
    labels: Labels,
}

#[async_trait]
impl Functions for ForRun<'_> {
    async fn resolve<'a>(&'a self, step: &Step) -> Result<Box<dyn Function + 'a>, Error> {
        let name = step.function_ref.name.clone();
        let object = self.run.get(&function::kind().named(&name)).await;
        let object = object.map_err(|error| Error(format!("cannot get Function {name:?}: {error}")))?;
        let object = object.ok_or_else(|| Error(format!("there is no Function {name:?}")))?;
        let unhealthy = |why: String| Error(format!("Function {name:?} is unhealthy: {why}"));
        let substitute = self.resolver.substitutes.lock().get(&name).cloned();
        let runtime =
            match (step.pin.as_deref().filter(|_| object.annotation(function::ENDPOINT).is_none()), substitute) {
                (Some(pin), _) => self.resolver.pinned(&object, pin, self.run).await,
                (None, Some(substitute)) => Ok(Ok(Runtime::Substitute(substitute))),
                (None, None) => self.resolver.runtime(&object, self.run).await,
            };
        let runtime = runtime.map_err(|error| unhealthy(error.to_string()))?;
        let deadline = StepDeadline::new(&object, &self.resolver.settings, *self.deadline.lock()).map_err(unhealthy)?;
        let (mut pulse, mut served) = (None, None);
        let (function, target): (Arc<dyn Function>, String) = match runtime.map_err(|cannot| unhealthy(cannot.why))? {
            Runtime::Builtin(builtin, version) => {
                if self.resolver.settings.audit.is_none() && step.pin.is_none() {
                    self.resolver.clients.forget_usual(&name);
                }
                let program = step.input.as_ref().filter(|_| builtin == Builtin::Kcl);
                served = program.map(|program| SERVED.get(program, (), Arc::default));
                let function = self.resolver.builtin((builtin, version), &object, self.run).await;
                (function.map_err(|why| Error(format!("Function {name:?}: {why}")))?, "builtin".to_owned())
            }
            Runtime::Substitute(function) => (function, "substitute".to_owned()),
            Runtime::Endpoint(address, mut remote) => {
                (remote.deadline, pulse) = (Some(deadline.at), Some(remote.pulse.clone()));
                (Arc::new(remote), address)
            }
        };
        let package = object.text(&["spec", "package"]).unwrap_or_default().to_owned();
        let labels = vec![
            ("function_name", name.clone()),
            ("function_package", package),
            ("grpc_target", target),
            ("grpc_method", METHOD.to_owned()),
        ];
        let call = Call { within: self, function, deadline, pulse, served, name, step: step.step.clone(), labels };
        Ok(match self.resolver.settings.audit.as_ref().filter(|_| step.pin.is_none()) {
            Some(audit) => Box::new(audit.watch(call, &object).await?),
            None => Box::new(call),
        })
    }
}

#[async_trait]
impl Function for Call<'_> {
    async fn run(&self, request: &Request) -> Result<Response, Error> {
        let ForRun { resolver, run, is_patient, .. } = self.within;
        if let Some(pulse) = self.pulse.as_ref().filter(|_| *is_patient) {
            // Time is left for the call itself, which then says why it fails.
            let patience = self.deadline.at.saturating_duration_since(Instant::now()).mul_f64(0.9);
            let _ = run.wait_for(tokio::time::timeout(patience, pulse.answering())).await;
        }
        resolver.metrics.began(&self.labels);
        let began = Instant::now();
        let before = self.pulse.as_ref().map(|pulse| (pulse, pulse.returns()));
        let span = tracing::info_span!(
            "step",
            otel.name = self.step,
            step = self.step,
            function = self.name,
            otel.status_code = Empty
        );
        let answer = timeout_at(self.deadline.at, self.function.run(request)).instrument(span.clone());
        let result = match &self.served {
            Some(served) => run.wait_for_workers(|| served.load(Relaxed), answer).await,
            None => run.wait_for(answer).await,
        };
        self.served.iter().for_each(|served| _ = served.fetch_add(1, Relaxed));
        let result = result.unwrap_or_else(|_| Err(Error(self.deadline.missed_by(&self.name))));
        if let (Err(_), Some((pulse, returns))) = (&result, before) {
            run.wake_on(&self.name, &pulse.return_after(returns));
        }
        for source in result.iter().flat_map(|response| &response.sources) {
            source.moved.iter().for_each(|moved| run.wake_on(&source.name, moved));
        }
        if !result.as_ref().is_ok_and(|response| !response.is_fatal()) {
            span.record("otel.status_code", "error");
        }
        run.note_step(&self.step, began.elapsed());
        resolver.metrics.ended(&self.labels, &result, began.elapsed());
        result
    }
}
