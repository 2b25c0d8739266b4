//! A function that runs from its image, from its first call until the render ends.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use flatplane_container::{Container, Error, Pull, Runtime, Spec};
use flatplane_function::{Error as CallError, Function, Request, Response};
use flatplane_remote::{Client, Transport};
use tempfile::TempDir;
use tokio::{
    sync::{Mutex, OnceCell},
    time::timeout,
};

use super::Notes;

/// What the names of Crossplane's annotations for Docker begin with.
pub(super) const DOCKER: &str = "render.crossplane.io/runtime-docker-";
const HONOURED: [&str; 3] = ["image", "env", "pull-policy"];
/// The SDKs' default.
const PORT: u16 = 9443;
/// A connection breaks a moment before the end of its process is known.
const LAST_WORDS: Duration = Duration::from_millis(500);

pub(super) struct Packaged {
    spec: Spec,
    wants_docker: bool,
    /// The annotations that have no effect.
    ignored: Vec<String>,
    registries: flatplane_oci::Client,
    running: OnceCell<Running>,
}

struct Running {
    container: Mutex<Container>,
    client: Client,
    _logs: TempDir,
}

impl Packaged {
    /// `docker` has the annotations that begin with [`DOCKER`], by the rest of their names.
    pub(super) fn new(
        name: &str,
        image: &str,
        wants_docker: bool,
        docker: &BTreeMap<&str, &str>,
        registries: &flatplane_oci::Client,
    ) -> Result<Self, String> {
        let pull = docker.get("pull-policy").map_or(Ok(Pull::default()), |policy| {
            policy.parse().map_err(|advice| format!("{DOCKER}pull-policy is {policy:?}; {advice}"))
        })?;
        let pairs = docker.get("env").into_iter().flat_map(|pairs| pairs.split(','));
        let env = pairs.filter_map(|pair| pair.split_once('=')).map(|(name, value)| (name.into(), value.into()));
        let spec = Spec {
            name: format!("Function {name:?}"),
            hostname: "function".to_owned(),
            image: image.to_owned(),
            pull,
            args: vec!["--insecure".to_owned()],
            env: env.collect(),
            ports: vec![PORT],
            ..Spec::default()
        };
        Ok(Self {
            spec,
            wants_docker: wants_docker || !docker.is_empty(),
            ignored: docker.keys().filter(|key| !HONOURED.contains(key)).map(|key| format!("{DOCKER}{key}")).collect(),
            registries: registries.clone(),
            running: OnceCell::new(),
        })
    }

    /// Pulls the image and starts its program, unless that is done.
    pub(super) async fn start(&self, notes: Notes<'_>) -> Result<(), String> {
        let start = async || {
            let Spec { name, image, .. } = &self.spec;
            self.ignored.iter().for_each(|key| notes(format!("warning: {name}: {key} has no effect here")));
            let runtime = self.runtime(notes).await?;
            notes(format!("starting {image}{}", if runtime.is_docker() { " with Docker" } else { "" }));
            let logs = tempfile::tempdir().map_err(|error| format!("cannot make a folder for its log: {error}"))?;
            let container = runtime.start(&self.spec, &logs.path().join("function.log")).await.map_err(describe)?;
            let address = container.address(PORT).ok_or("its port was not published")?.to_string();
            let client = Client::new(&address, Transport::Insecure).map_err(|error| error.to_string())?;
            Ok(Running { container: Mutex::new(container), client, _logs: logs })
        };
        self.running.get_or_try_init(start).await.map(drop)
    }

    async fn runtime(&self, notes: Notes<'_>) -> Result<Runtime, String> {
        if self.wants_docker {
            match Runtime::docker().await {
                Ok(docker) => return Ok(docker),
                Err(why) => notes(format!("warning: {} asks for Docker, but {why}; going on without", self.spec.name)),
            }
        }
        Runtime::choose(&self.registries).await.map_err(|error| {
            format!(
                "{error}. Or start the function yourself with --insecure, and annotate it \
                 render.crossplane.io/runtime: Development"
            )
        })
    }

    /// Waits until the program listens, and calls it.
    pub(super) async fn run(&self, request: &Request) -> Result<Response, CallError> {
        let Running { container, client, .. } = self.running.get().ok_or(CallError("it was not started".to_owned()))?;
        let mut container = container.lock().await;
        let error = tokio::select! {
            exit = container.exited() => return Err(CallError(describe(exit.into()))),
            answer = client.run_when_ready(request, drop) => match answer {
                Ok(response) => return Ok(response),
                Err(error) => error,
            },
        };
        Err(CallError(match timeout(LAST_WORDS, container.exited()).await {
            Ok(exit) => describe(exit.into()),
            Err(_) => format!("{error}{}", quote(&container.tail())),
        }))
    }

    /// The end of its log, to follow a message.
    pub(super) async fn log(&self) -> String {
        match self.running.get() {
            Some(running) => quote(&running.container.lock().await.tail()),
            None => String::new(),
        }
    }
}

#[async_trait::async_trait]
impl Function for Packaged {
    async fn run(&self, request: &Request) -> Result<Response, CallError> {
        Self::run(self, request).await
    }
}

/// Starts the `image` of the Function of this name, which runs until the result is dropped.
pub(crate) async fn start_image(
    name: &str,
    image: &str,
    registries: &flatplane_oci::Client,
    notes: Notes<'_>,
) -> Result<Arc<dyn Function>, String> {
    let packaged = Packaged::new(name, image, false, &BTreeMap::new(), registries)?;
    packaged.start(notes).await?;
    Ok(Arc::new(packaged))
}

/// It does not name the log, which is gone by the time that anyone reads this.
fn describe(error: Error) -> String {
    let Error::Exited(exit) = error else { return error.to_string() };
    let status = exit.status.map(|status| format!(" ({status})")).unwrap_or_default();
    format!("its program ended{status}{}", quote(&exit.tail))
}

fn quote(tail: &str) -> String {
    let lines: String = tail.lines().flat_map(|line| ["\n    ", line]).collect();
    if lines.is_empty() { "; its log is empty".to_owned() } else { format!("; its log ends:{lines}") }
}
