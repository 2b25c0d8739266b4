//! What the commands that were Kubeless's share: finding the namespace, and printing.

pub(crate) mod autoscale;
pub(crate) mod function;
pub(crate) mod trigger;

use std::{
    io::{self, Write as _},
    time::Duration,
};

use anyhow::Context;
use flatplane_kubeless::{Edit, Namespace, switch};
use flatplane_object::{Kind, Object, duration, yaml};
use serde_json::Value;

use crate::cluster;

/// A family of commands, each of which takes these flags at any place.
#[derive(clap::Args)]
#[command(args_override_self = true)]
#[command(mut_arg("kubeconfig", |flag| flag.global(true)), mut_arg("context", |flag| flag.global(true)))]
pub(crate) struct Family<C: clap::Subcommand> {
    #[command(subcommand)]
    command: C,
    #[command(flatten)]
    place: Place,
    /// Also log each reconcile, write and watch.
    // Stands in for the flag of every other command, because here `-d` is Kubeless's.
    #[arg(long, id = "debug", global = true, help_heading = "Logging")]
    _debug: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
struct Place {
    /// The namespace [default: the kubeconfig's]
    #[arg(long, short, global = true)]
    namespace: Option<String>,
    #[command(flatten)]
    cluster: cluster::Args,
}

impl Place {
    fn asked(&self) -> Option<String> {
        self.namespace.clone().filter(|name| !name.is_empty())
    }

    async fn open(&self) -> anyhow::Result<Namespace> {
        let mut config = self.cluster.config().await?;
        config.default_namespace = self.asked().unwrap_or(config.default_namespace);
        Ok(Namespace::new(config)?)
    }

    /// The namespace's name, and the API server's host if a kubeconfig has one. No cluster is needed.
    async fn offline(&self) -> anyhow::Result<(String, Option<String>)> {
        let (usual, server) = match self.cluster.config().await {
            Ok(config) => (config.default_namespace, config.cluster_url.host().map(str::to_owned)),
            Err(error) if self.cluster.is_given() => return Err(error),
            Err(_) => ("default".to_owned(), None),
        };
        Ok((self.asked().unwrap_or(usual), server))
    }

    fn warn_unused(&self, command: &str) {
        if self.asked().is_some() || self.cluster.is_given() {
            warn(format!("--namespace, --kubeconfig and --context have no effect: `{command}` uses no cluster"));
        }
    }
}

/// The arguments of a command that creates or updates an object.
#[derive(clap::Args)]
pub(crate) struct Write<F: clap::Args> {
    /// Its name
    name: String,
    #[command(flatten)]
    flags: F,
    #[command(flatten)]
    dry_run: DryRun,
    #[command(flatten)]
    wait: Wait,
}

#[derive(clap::Args)]
struct Wait {
    /// Wait until it is ready, and fail if it cannot be. With no duration, for 5m
    #[arg(long, value_name = "DURATION", num_args = 0..=1, default_missing_value = "5m", conflicts_with = "dryrun")]
    #[arg(value_parser = duration::parse)]
    wait: Option<Duration>,
}

impl Wait {
    async fn until_ready(&self, at: &Namespace, object: &Object) -> anyhow::Result<()> {
        let Some(patience) = self.wait.filter(|patience| !patience.is_zero()) else { return Ok(()) };
        let outcome = flatplane_kubeless::wait(at, object, patience, &warn).await;
        outcome.with_context(|| format!("the {} was stored", object.kind().name()))?;
        report(&object.kind(), object.name(), "ready")
    }
}

#[derive(clap::Args)]
#[command(mut_arg("dryrun", switch))]
struct DryRun {
    /// Print the manifest, and change nothing
    #[arg(long, alias = "dry-run")]
    dryrun: Option<bool>,
    /// The format of --dryrun [default: yaml]
    #[arg(long, short, value_name = "FORMAT")]
    output: Option<Format>,
}

impl DryRun {
    /// How to print, if this is one.
    fn format(&self) -> Option<Format> {
        let is_on = self.dryrun == Some(true);
        if !is_on && self.output.is_some() {
            warn("--output has no effect without --dryrun".to_owned());
        }
        is_on.then(|| self.output.unwrap_or(Format::Yaml))
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Json,
    Yaml,
}

impl Format {
    fn print(self, value: &Value) -> anyhow::Result<()> {
        print(match self {
            Self::Json => format!("{value:#}\n"),
            Self::Yaml => yaml::to_string(value),
        })
    }

    fn print_list(self, objects: Vec<Object>) -> anyhow::Result<()> {
        self.print(&objects.into_iter().map(without_bookkeeping).collect())
    }

    /// Prints a stream of documents, as kubectl reads it.
    fn print_each(self, objects: impl IntoIterator<Item = Object>) -> anyhow::Result<()> {
        objects.into_iter().enumerate().try_for_each(|(index, object)| {
            if index > 0 && matches!(self, Self::Yaml) {
                print("---\n")?;
            }
            self.print(&without_bookkeeping(object))
        })
    }
}

#[derive(clap::Args)]
pub(crate) struct Listing {
    /// How to print [default: for a person]
    #[arg(long, short, alias = "output", value_name = "FORMAT", value_parser = ["json", "yaml", "wide"])]
    out: Option<String>,
}

impl Listing {
    fn format(&self) -> Option<Format> {
        clap::ValueEnum::from_str(self.out.as_deref()?, false).ok()
    }

    fn is_wide(&self) -> bool {
        self.out.as_deref() == Some("wide")
    }
}

fn without_bookkeeping(mut object: Object) -> Value {
    object.remove(&["metadata", "managedFields"]);
    object.into()
}

/// Writes to stdout. A reader that has had enough, such as `head`, ends the command quietly.
fn write(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => std::process::exit(0),
        result => result,
    }
}

fn print(text: impl AsRef<[u8]>) -> anyhow::Result<()> {
    Ok(write(text.as_ref())?)
}

fn warn(message: String) {
    eprintln!("warning: {message}");
}

fn report(kind: &Kind, name: &str, what: &str) -> anyhow::Result<()> {
    print(format!("{}/{name} {what}\n", kind.name().to_lowercase()))
}

fn report_edit(Edit { before, after }: &Edit) -> anyhow::Result<()> {
    let is_same = before.resource_version() == after.resource_version();
    report(&after.kind(), after.name(), if is_same { "unchanged" } else { "updated" })
}
