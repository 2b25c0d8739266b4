//! A render's functions: the nearest built-in, an image, or one that is running somewhere.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use flatplane_api::composition::Step;
use flatplane_builtins::{Builtin, Nearest, Version};
use flatplane_function::{Error as CallError, Function, Request, Response};
use flatplane_kcl::Evaluator;
use flatplane_object::{Kind, Object};
use flatplane_remote::{Client, ENDPOINT, INSECURE, Network, TLS, Tls, Transport};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};

use super::{
    Notes, Options, Pair,
    image::{DOCKER, Packaged},
};
use crate::{Error, files::Source};

pub(super) const RUNTIME: &str = "render.crossplane.io/runtime";
const TARGET: &str = "render.crossplane.io/runtime-development-target";
const IMAGE: &str = "render.crossplane.io/runtime-docker-image";
const ENVIRONMENT: &str = "render.crossplane.io/runtime-docker-env";
const DEFAULT_TARGET: &str = "localhost:9443";

pub(super) struct Functions<'a> {
    /// By name. Only a function that a step uses can fail the render.
    entries: HashMap<String, Result<Entry, String>>,
    deadline: Mutex<Instant>,
    timeout: Duration,
    notes: Notes<'a>,
}

enum Entry {
    Builtin {
        function: Arc<dyn Function>,
        /// What to say when it is first used.
        warning: Mutex<Option<String>>,
        /// What it evaluates with, if it is function-kcl.
        kcl: Option<Evaluator>,
    },
    /// With the place in the files that names it.
    Image(Box<Packaged>, String),
    /// With whether the user has been told that it is awaited.
    Remote(Client, Mutex<bool>),
}

impl<'a> Functions<'a> {
    /// Functions that all run elsewhere, by name and plaintext address.
    pub(super) fn from_addresses(
        addresses: impl Iterator<Item = (String, String)>,
        timeout: Duration,
        notes: Notes<'a>,
    ) -> Self {
        Self::new(addresses.map(|(name, address)| (name, remote(&address))).collect(), timeout, notes)
    }

    /// `given` has the Secrets that their annotations may name.
    pub(super) fn from_objects(
        sources: &[Source],
        given: &[Arc<Object>],
        options: &Options,
        notes: Notes<'a>,
    ) -> Result<Self, Error> {
        let entries =
            sources.iter().map(|source| Ok((source.object().name().to_owned(), entry(source, given, options)?)));
        Ok(Self::new(entries.collect::<Result<_, Error>>()?, options.timeout, notes))
    }

    fn new(entries: HashMap<String, Result<Entry, String>>, timeout: Duration, notes: Notes<'a>) -> Self {
        Self { entries, deadline: Mutex::new(Instant::now() + timeout), timeout, notes }
    }
}

fn remote(address: &str) -> Result<Entry, String> {
    Client::new(address, Transport::Insecure)
        .map(|client| Entry::Remote(client, Mutex::new(false)))
        .map_err(|error| error.to_string())
}

/// As the engine would call it, but for the engine's own certificate, which we lack.
fn endpoint(address: &str, tls: Option<&str>, given: &[Arc<Object>]) -> Result<Entry, String> {
    let transport = match tls {
        Some(INSECURE) => Transport::Insecure,
        Some(name) => {
            let mut secrets = given.iter().filter(|it| it.kind() == Kind::secret() && it.name() == name);
            let blame = |why: String| format!("the Secret {name:?}, which the annotation {TLS} names: {why}");
            let (Some(secret), None) = (secrets.next(), secrets.next()) else {
                return Err(blame("give exactly one of that name, with --function-credentials".to_owned()));
            };
            Transport::Tls(Tls::from_secret(secret).map_err(|error| blame(error.to_string()))?)
        }
        None => {
            return Err(format!(
                "{address} is called over mutual TLS; give a Secret with --function-credentials and `-a {TLS}=NAME`, \
                 allow plaintext with `-a {TLS}={INSECURE}`, or run its package with `-a {ENDPOINT}=`"
            ));
        }
    };
    let client = Client::over(Network::from_env(None), address, &transport).map_err(|error| error.to_string())?;
    Ok(Entry::Remote(client, Mutex::new(false)))
}

/// A Function's annotation, or what the command line puts in its place.
pub(super) fn annotation<'a>(function: &'a Object, options: &'a Options, key: &str) -> Option<&'a str> {
    let overridden = options.function_annotations.iter().rfind(|(name, _)| name == key);
    overridden.map(|(_, value)| value.as_str()).or(function.annotation(key)).filter(|value| !value.is_empty())
}

/// The annotations that have a Function called at `address`.
pub fn running_at(address: &str) -> [Pair; 2] {
    [(RUNTIME, "Development"), (TARGET, address)].map(|(key, value)| (key.to_owned(), value.to_owned()))
}

fn entry(source: &Source, given: &[Arc<Object>], options: &Options) -> Result<Result<Entry, String>, Error> {
    let function = source.object();
    let annotation = |key: &str| annotation(function, options, key);
    match annotation(RUNTIME) {
        Some("Development") => return Ok(remote(annotation(TARGET).unwrap_or(DEFAULT_TARGET))),
        None if let Some(address) = annotation(ENDPOINT) => return Ok(endpoint(address, annotation(TLS), given)),
        Some("Docker") | None => {}
        Some(other) => {
            return Err(source.error(
                &format!("metadata.annotations[{RUNTIME}]"),
                format!("{RUNTIME} is {other:?}; write Development or Docker"),
            ));
        }
    }
    let package = annotation(IMAGE).or(function.text(&["spec", "package"])).unwrap_or_default();
    let nearest = Nearest::to(package).filter(|_| annotation("flatplane.dev/builtin") != Some("false"));
    let Some(Nearest { builtin, version, doubt }) = nearest else {
        let own = function.strings(&["metadata", "annotations"]);
        let keys = own.keys().chain(options.function_annotations.iter().map(|(key, _)| key));
        let docker: BTreeMap<_, _> =
            keys.filter_map(|key| Some((key.strip_prefix(DOCKER)?, annotation(key)?))).collect();
        let packaged =
            Packaged::new(function.name(), package, annotation(RUNTIME).is_some(), &docker, &options.registries);
        let place = source.place("spec.package");
        return Ok(packaged.map(|packaged| Entry::Image(Box::new(packaged), place)));
    };
    let doubt = doubt.or_else(|| annotation(ENVIRONMENT).map(|_| format!("a built-in takes no {ENVIRONMENT}")));
    let release = if version == Version::NEXT { builtin.releases().1 } else { version };
    let warning = doubt.map(|doubt| {
        format!("warning: Function {:?}: {doubt}; using the built-in {} {release}", function.name(), builtin.name())
    });
    let kcl = options.builtins.kcl.as_ref().filter(|_| builtin == Builtin::Kcl).map(|kcl| kcl.evaluator().clone());
    Ok(Ok(Entry::Builtin { function: builtin.function(version, &options.builtins), warning: Mutex::new(warning), kcl }))
}

struct Call<'a> {
    all: &'a Functions<'a>,
    entry: &'a Entry,
}

#[async_trait]
impl flatplane_compose::Functions for Functions<'_> {
    async fn resolve<'a>(&'a self, step: &Step) -> Result<Box<dyn Function + 'a>, CallError> {
        let name = &step.function_ref.name;
        match self.entries.get(name) {
            Some(Ok(entry)) => Ok(Box::new(Call { all: self, entry })),
            Some(Err(why)) => Err(CallError(format!("Function {name:?}: {why}"))),
            None => {
                let mut known: Vec<&String> = self.entries.keys().collect();
                known.sort();
                Err(CallError(format!("unknown function {name:?}; the Functions given are {known:?}")))
            }
        }
    }
}

#[async_trait]
impl Function for Call<'_> {
    async fn run(&self, request: &Request) -> Result<Response, CallError> {
        let Functions { deadline, timeout, notes, .. } = self.all;
        let timed_out = || format!("timed out: no answer within the --timeout of {timeout:?}");
        let answer = match self.entry {
            Entry::Builtin { function, warning, kcl } => {
                warning.lock().take().into_iter().for_each(notes);
                let Some(evaluator) = kcl else { return function.run(request).await };
                // The first use downloads the library, which the time limit is not for.
                let began = Instant::now();
                evaluator.availability().await.map_err(|why| CallError(why.to_string()))?;
                *deadline.lock() += began.elapsed();
                let deadline = *deadline.lock();
                timeout_at(deadline, function.run(request)).await
            }
            Entry::Image(packaged, place) => {
                // Nor is it for a pull.
                let began = Instant::now();
                packaged.start(*notes).await.map_err(|why| CallError(format!("{place}: {why}")))?;
                *deadline.lock() += began.elapsed();
                let deadline = *deadline.lock();
                match timeout_at(deadline, packaged.run(request)).await {
                    Ok(answer) => return answer,
                    Err(_) => return Err(CallError(timed_out() + &packaged.log().await)),
                }
            }
            // A script may well start the function and the render together.
            Entry::Remote(client, told) => {
                let waiting = |why| {
                    if !std::mem::replace(&mut *told.lock(), true) {
                        notes(format!("{why}; waiting up to {timeout:?} for it"));
                    }
                };
                let deadline = *deadline.lock();
                timeout_at(deadline, client.run_when_ready(request, waiting)).await
            }
        };
        answer.unwrap_or_else(|_| Err(CallError(timed_out())))
    }
}
