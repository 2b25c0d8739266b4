//! `flatplane intercept`.

mod terminal;

use std::{fs, path::PathBuf};

use anyhow::Context;
use clap::ArgGroup;
use flatplane_api::intercept::Choice;
use flatplane_intercept::client::{Local, Session, Wish, find_composite};

use self::terminal::Terminal;
use crate::{cluster, signals};

#[derive(clap::Args)]
#[command(group(ArgGroup::new("composites").required(true)))]
#[command(group(ArgGroup::new("purpose").required(true).multiple(true)))]
pub(crate) struct Args {
    /// The name of the Function: built in, packaged or remote.
    function: String,
    /// Where your copy of the function listens, without TLS. It may start later, and restart.
    #[arg(long, value_name = "HOST:PORT", group = "purpose")]
    to: Option<String>,
    /// Save each call in a folder under this one, for `render --replay`. Without --to, only record.
    #[arg(long, value_name = "DIR", group = "purpose")]
    record: Option<PathBuf>,
    /// Take the calls for this composite.
    #[arg(long = "for", value_name = "KIND/NAME", group = "composites", value_parser = kind_and_name)]
    composite: Option<(String, String)>,
    /// Take the calls for the composites with these labels, as in `team=a,tier!=prod`.
    #[arg(long, short = 'l', group = "composites")]
    selector: Option<String>,
    /// Take the calls for every composite.
    #[arg(long, group = "composites")]
    all: bool,
    /// Only composites in this namespace [default: with --for the kubeconfig's, else all]
    #[arg(long, short, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    namespace: Option<String>,
    /// Send credentials, connection details and the data of Secrets, if you may read them, and let Secrets change.
    #[arg(long)]
    with_secrets: bool,
    /// Delete the children that your function leaves out.
    #[arg(long, requires = "to")]
    allow_delete: bool,
    #[command(flatten)]
    cluster: cluster::Args,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    let stop = signals::stop_token()?;
    let local = args.to.as_deref().map(Local::new).transpose().context("--to")?;
    if let Some(dir) = &args.record {
        fs::create_dir_all(dir).with_context(|| format!("--record: cannot make {}", dir.display()))?;
    }
    if let Some(local) = local.as_ref().filter(|_| args.with_secrets)
        && !local.is_on_loopback().await
    {
        eprintln!("warning: --to is not on loopback, and secret values go there in plain text");
    }
    let Some(session) = stop.run_until_cancelled(args.begin()).await.transpose()? else { return Ok(()) };

    let terminal = Terminal::new(args.record.clone());
    let intercept = async {
        let start = session.accepted(&|news| terminal.show(news)).await?;
        eprintln!("{}; {start}. Ctrl-C ends it.", args.summary(session.name()));
        session.run(local.as_ref(), &|news| terminal.show(news)).await
    };
    let outcome = stop.run_until_cancelled(intercept).await;
    let ended = session.end().await;
    outcome.transpose()?;
    ended?;
    eprintln!("The intercept has ended.");
    Ok(())
}

impl Args {
    async fn begin(&self) -> anyhow::Result<Session> {
        let client = kube::Client::try_from(self.cluster.config().await?).context("cannot use the kubeconfig")?;
        let composites = match &self.composite {
            Some((kind, name)) => {
                let named = find_composite(&client, kind, name, self.namespace.as_deref()).await.context("--for")?;
                if named.is_missing {
                    let place = named.choice.namespace.iter().map(|it| format!(" in the namespace {it}"));
                    eprintln!("warning: there is no {kind}/{name}{} yet", place.collect::<String>());
                }
                named.choice
            }
            None => Choice { namespace: self.namespace.clone(), selector: self.selector.clone(), ..Choice::default() },
        };
        let wish = Wish {
            function: self.function.clone(),
            composites,
            record_only: self.to.is_none(),
            with_secrets: self.with_secrets,
            allow_delete: self.allow_delete,
        };
        Ok(Session::create(client, wish).await?)
    }

    fn summary(&self, name: &str) -> String {
        match &self.to {
            Some(to) => format!("Intercept {name} sends the calls of {} to {to}", self.function),
            None => format!("Intercept {name} records the calls of {}", self.function),
        }
    }
}

fn kind_and_name(text: &str) -> Result<(String, String), &'static str> {
    match text.split('/').collect::<Vec<_>>()[..] {
        [kind, name] if !kind.is_empty() && !name.is_empty() => Ok((kind.to_owned(), name.to_owned())),
        _ => Err("write KIND/NAME, and the namespace with -n"),
    }
}
