//! The one resolver from a step's function to a built-in or a gRPC client.

mod metrics;
mod stand_in;
mod turns;

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use flatplane_api::{composition::Step, function};
use flatplane_builtins::{Builtin, Options, Version};
use flatplane_compose::Functions;
use flatplane_engine::{Run, metrics::Labels};
use flatplane_function::{Error, Function, Request, Response};
use flatplane_kcl::eval::{Unavailable, library};
use flatplane_object::Object;
use flatplane_plan::{ReadError, Reader};
use flatplane_remote::Client;
pub use flatplane_remote::Transport;
use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout_at},
};

use self::{
    metrics::Metrics,
    turns::{Blocking, Remote},
};
use crate::pull_secrets;

/// How many templates run at once. Each can take some hundred megabytes before it reaches a limit.
const TEMPLATE_THREADS: usize = 8;
const ENDPOINT: &str = "flatplane.dev/endpoint";
const TLS: &str = "flatplane.dev/tls";

/// How functions are run.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The most that one pipeline's calls may take together.
    pub timeout: Duration,
    /// The most calls that one endpoint gets at once.
    pub concurrency: usize,
    /// For endpoints that are not marked insecure.
    pub mutual_tls: Option<Transport>,
    /// Where pull secrets are.
    pub namespace: String,
    /// The built-ins' flags. `None` turns them all off.
    pub builtins: Option<Options>,
}

/// Finds the way to run each Function object, and keeps the connections.
pub struct Resolver {
    settings: Settings,
    /// By Function name, with what each was made from.
    clients: Mutex<HashMap<String, (String, Transport, Remote)>>,
    threads: Arc<Semaphore>,
    metrics: Metrics,
}

/// Where a function runs.
pub enum Runtime {
    /// In this process.
    Builtin(Builtin, Version),
    /// At this address.
    Endpoint(String, Remote),
}

/// Why a function cannot run.
pub struct Unrunnable {
    /// For a person.
    pub why: String,
    /// Whether trying again may help, although no object changes.
    pub may_pass: bool,
}

impl Unrunnable {
    fn needs_image(why: impl std::fmt::Display) -> Self {
        format!(
            "the real image is needed because {why}, and this version of Flatplane cannot run packages; run the \
             function yourself and give its HOST:PORT in the annotation {ENDPOINT}"
        )
        .into()
    }
}

impl From<String> for Unrunnable {
    fn from(why: String) -> Self {
        Self { why, may_pass: false }
    }
}

impl std::fmt::Display for Runtime {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Builtin(Builtin::Kcl, version) => {
                write!(f, "built in, as {} {version}, with {}", Builtin::Kcl.name(), library::name())
            }
            Self::Builtin(builtin, version) => write!(f, "built in, as {} {version}", builtin.name()),
            Self::Endpoint(address, _) => write!(f, "called at {address}"),
        }
    }
}

impl Resolver {
    /// A resolver with no connections yet.
    pub fn new(settings: Settings, registry: &mut Registry) -> Self {
        let metrics = Metrics::new(registry, settings.builtins.as_ref().and_then(|options| options.kcl.as_ref()));
        Self { settings, clients: Mutex::default(), threads: Arc::new(Semaphore::new(TEMPLATE_THREADS)), metrics }
    }

    /// Where `function` runs, or why it cannot.
    pub async fn runtime(&self, function: &Object, run: &Run) -> Result<Result<Runtime, Unrunnable>, ReadError> {
        if let Some(address) = function.annotation(ENDPOINT) {
            let client = self.client(function, address).map_err(Unrunnable::from);
            return Ok(client.map(|client| Runtime::Endpoint(address.to_owned(), client)));
        }
        self.forget(function.name());
        let Some(options) = &self.settings.builtins else {
            return Ok(Err(Unrunnable::needs_image("built-in functions are turned off")));
        };
        let (builtin, version) = match stand_in::choose(function, run).await? {
            Ok(choice) => choice,
            Err(why) => return Ok(Err(Unrunnable::needs_image(why))),
        };
        let availability = match &options.kcl {
            Some(kcl) if builtin == Builtin::Kcl => run.wait_for(kcl.evaluator().availability()).await,
            _ => Ok(()),
        };
        Ok(match availability {
            Ok(()) => Ok(Runtime::Builtin(builtin, version)),
            Err(why @ Unavailable::Confinement(_)) => Err(Unrunnable::needs_image(why)),
            Err(why) => Err(Unrunnable { why: why.to_string(), may_pass: true }),
        })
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

    /// Closes the connection to the Function of this name.
    pub fn forget(&self, name: &str) {
        self.clients.lock().remove(name);
    }

    fn client(&self, function: &Object, address: &str) -> Result<Remote, String> {
        let transport = match function.annotation(TLS) {
            Some("insecure") => &Transport::Insecure,
            Some(other) => return Err(format!("the annotation {TLS} is {other:?}; this version of Flatplane takes only \"insecure\"")),
            None => self.settings.mutual_tls.as_ref().ok_or_else(|| {
                format!("{address} is called over mutual TLS, and there is no client certificate; start with --tls-client-certs-dir, or allow plaintext with the annotation {TLS}: insecure")
            })?,
        };
        let mut clients = self.clients.lock();
        if let Some((_, _, client)) =
            clients.get(function.name()).filter(|known| known.0 == address && known.1 == *transport)
        {
            return Ok(client.clone());
        }
        let client =
            Client::new(address, transport.clone()).map_err(|error| format!("the annotation {ENDPOINT}: {error}"))?;
        let client = Remote { client, calls: Arc::new(Semaphore::new(self.settings.concurrency)) };
        clients.insert(function.name().to_owned(), (address.to_owned(), transport.clone(), client.clone()));
        Ok(client)
    }

    pub(crate) fn for_run<'a>(&'a self, run: &'a Run) -> ForRun<'a> {
        ForRun { resolver: self, run, deadline: Instant::now() + self.settings.timeout }
    }
}

/// The resolver as one run sees it. Function objects are read through the run, so a change to one wakes its users.
#[derive(Clone, Copy)]
pub(crate) struct ForRun<'a> {
    resolver: &'a Resolver,
    run: &'a Run,
    deadline: Instant,
}

/// A function with the run's deadline and the metrics around it.
struct Call<'a> {
    within: ForRun<'a>,
    function: Arc<dyn Function>,
    name: String,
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
        let runtime = self.resolver.runtime(&object, self.run).await.map_err(|error| unhealthy(error.to_string()))?;
        let (function, target): (Arc<dyn Function>, String) = match runtime.map_err(|cannot| unhealthy(cannot.why))? {
            Runtime::Builtin(builtin, version) => {
                let function = self.resolver.builtin((builtin, version), &object, self.run).await;
                (function.map_err(|why| Error(format!("Function {name:?}: {why}")))?, "builtin".to_owned())
            }
            Runtime::Endpoint(address, client) => (Arc::new(client), address),
        };
        let package = object.text(&["spec", "package"]).unwrap_or_default().to_owned();
        let labels = vec![("function_name", name.clone()), ("function_package", package), ("grpc_target", target)];
        Ok(Box::new(Call { within: *self, function, name, labels }))
    }
}

#[async_trait]
impl Function for Call<'_> {
    async fn run(&self, request: &Request) -> Result<Response, Error> {
        let ForRun { resolver, run, deadline } = self.within;
        resolver.metrics.began(&self.labels);
        let began = Instant::now();
        let result = run.wait_for(timeout_at(deadline, self.function.run(request))).await.unwrap_or_else(|_| {
            let limit = resolver.settings.timeout;
            Err(Error(format!(
                "timed out: Function {:?} had not answered when the pipeline's {limit:?} were up",
                self.name
            )))
        });
        for source in result.iter().flat_map(|response| &response.sources) {
            source.moved.iter().for_each(|moved| run.wake_on(&source.name, moved));
        }
        resolver.metrics.ended(&self.labels, &result, began.elapsed());
        result
    }
}
