//! `flatplane trace`: the tree of objects below one, and why that one is not ready.

mod screen;

use std::num::NonZeroUsize;

use anyhow::{Context, bail, ensure};
use flatplane_engine::{Api, Engine};
use flatplane_plan::{ReadError, Reader};
use flatplane_tools::{
    terminal::{Terminal, Tone},
    trace::{Dependencies, Format, Options, Revisions, Target, Watched, load},
};
use prometheus_client::registry::Registry;
use tokio::signal::unix::{SignalKind, signal};

use self::screen::Screen;
use crate::{cluster, signals};

#[derive(clap::Args)]
#[command(mut_arg("context", |context| context.short('c')))]
pub(crate) struct Args {
    /// The kind as kubectl takes it: TYPE[.VERSION][.GROUP], perhaps with /NAME
    #[arg(value_name = "KIND")]
    kind: String,
    /// The object's name [default: every object of the kind]
    name: Option<String>,
    /// The object's namespace [default: the context's]
    #[arg(long, short)]
    namespace: Option<String>,
    /// How to print the tree.
    #[arg(long, short, value_name = "FORMAT", default_value = "default")]
    output: Format,
    /// Print it again whenever it changes, until the object is gone or Ctrl-C.
    #[arg(long, short)]
    watch: bool,
    /// Also show the last reconciles: what woke each, each step's time, and what it wrote.
    #[arg(long)]
    why: bool,
    /// Include the Secrets that connection details are written to. Their values are never shown.
    #[arg(long, short)]
    show_connection_secrets: bool,
    /// Which of a package's dependencies to include.
    #[arg(long, value_name = "WHICH", default_value = "unique")]
    show_package_dependencies: Dependencies,
    /// Which of a package's revisions to include.
    #[arg(long, value_name = "WHICH", default_value = "active")]
    show_package_revisions: Revisions,
    /// Include each package's runtime config.
    #[arg(long)]
    show_package_runtime_configs: bool,
    /// How many objects to read at once.
    #[arg(long, value_name = "N", default_value = "5")]
    concurrency: NonZeroUsize,
    #[command(flatten)]
    cluster: cluster::Args,
    /// The user to read as.
    #[arg(long = "as", value_name = "USER")]
    user: Option<String>,
    /// A group of that user. May be repeated.
    #[arg(long, value_name = "GROUP", requires = "user")]
    as_group: Vec<String>,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    let (kind, name) = args.kind_and_name()?;
    let mut config = args.cluster.config().await?;
    if args.user.is_some() {
        config.auth_info.impersonate.clone_from(&args.user);
        config.auth_info.impersonate_groups = Some(args.as_group.clone());
    }
    let client = kube::Client::try_from(config.clone()).context("cannot use the kubeconfig")?;
    ensure!(!args.why || args.output.is_text(), "--why goes only with the formats default and wide");
    // An engine that is never run can write nothing, unless it is allowed to.
    let engine = Engine::new(Api::new(config)?, 1, &mut Registry::default());
    if args.why {
        engine.allow_writes();
    }
    let reader = engine.once();
    let namespace = args.namespace.as_deref().filter(|it| !it.is_empty()).unwrap_or(client.default_namespace());
    let target = Target::find(&client, &reader, kind, name, namespace).await?;
    if args.watch {
        let (stop, reader) = (signals::stop_token()?, Watched::new(reader, client));
        return stop.run_until_cancelled(args.watch(&engine, &reader, &target)).await.unwrap_or(Ok(()));
    }
    let text = first(args.report(&engine, &reader, &target).await, &target)?;
    Screen::plain(args.output).show(&text, &emptiness(&text, &target)).map(drop)
}

impl Args {
    fn kind_and_name(&self) -> anyhow::Result<(&str, Option<&str>)> {
        match (self.kind.split('/').collect::<Vec<_>>().as_slice(), self.name.as_deref()) {
            (&[kind], name) if !kind.is_empty() && name != Some("") => Ok((kind, name)),
            (&[kind, name], None) if !kind.is_empty() && !name.is_empty() => Ok((kind, Some(name))),
            _ => bail!("write KIND NAME, KIND/NAME or KIND alone, and the namespace with -n"),
        }
    }

    /// All that is printed for one state of the cluster, or `None` if the target does not exist.
    async fn report(&self, engine: &Engine, reader: &dyn Reader, target: &Target) -> Result<Option<String>, ReadError> {
        let options = Options {
            connection_secrets: self.show_connection_secrets,
            dependencies: self.show_package_dependencies,
            revisions: self.show_package_revisions,
            runtime_configs: self.show_package_runtime_configs,
            concurrency: self.concurrency,
        };
        let Some(trace) = load(reader, target, &options).await? else { return Ok(None) };
        let (terminal, mut why) = (Terminal::stdout(), String::new());
        if self.why && !trace.roots.is_empty() {
            let unknown =
                |why| format!("\n{}", terminal.wrap(0, Tone::Bad, format!("The last reconciles are unknown: {why}")));
            why = trace.why(&engine.once(), terminal).await.unwrap_or_else(unknown);
        }
        Ok(Some(trace.print(self.output, terminal) + &why))
    }

    async fn watch(&self, engine: &Engine, reader: &Watched<impl Reader>, target: &Target) -> anyhow::Result<()> {
        let mut resized = signal(SignalKind::window_change()).context("cannot listen for signals")?;
        let mut screen = Screen::live(self.output);
        let mut text = first(self.report(engine, reader, target).await, target)?;
        let mut warnings = emptiness(&text, target);
        while screen.show(&text, &warnings)?.is_continue() {
            tokio::select! {
                () = reader.changed() => {}
                _ = resized.recv() => {}
            }
            warnings = match self.report(engine, reader, target).await {
                Ok(Some(new)) => {
                    text = new;
                    [emptiness(&text, target), reader.blind_spots()].concat()
                }
                Ok(None) | Err(ReadError::UnknownKind(_)) => {
                    eprintln!("The {target} is gone.");
                    break;
                }
                Err(error) => vec![format!("the tree may be out of date: {error}")],
            };
        }
        Ok(())
    }
}

/// The first report, for which the target has to be there.
fn first(report: Result<Option<String>, ReadError>, target: &Target) -> anyhow::Result<String> {
    report.with_context(|| format!("cannot read {target}"))?.with_context(|| format!("there is no {target}"))
}

fn emptiness(text: &str, target: &Target) -> Vec<String> {
    Vec::from_iter(text.is_empty().then(|| format!("there is no {target}")))
}
