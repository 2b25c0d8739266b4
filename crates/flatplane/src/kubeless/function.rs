//! `flatplane function`.

use std::{cell::RefCell, path::PathBuf};

use flatplane_kubeless::{
    Namespace, call,
    function::{self, Flags, kind},
    logs,
    run::Local,
    show, switch, trigger,
};
use flatplane_object::Object;
use flatplane_tools::files;

use super::{Family, Listing, Place, Write, print, report, report_edit, warn, write};
use crate::signals;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Create a function from its source.
    Deploy {
        #[command(flatten)]
        write: Write<Flags>,
        /// Also call it on this cron schedule
        #[arg(long, value_name = "CRON")]
        schedule: Option<String>,
    },
    /// Change what the flags give, and keep the rest.
    Update(Write<Flags>),
    /// Call a function through the API server, and print its answer.
    Call {
        /// The function's name
        name: String,
        /// The body to POST: a JSON object, or anything else as a form [default: none, and a GET]
        #[arg(long, short, allow_hyphen_values = true)]
        data: Option<String>,
    },
    /// Print the logs of all of a function's Pods, and of a failed install.
    #[command(mut_arg("follow", switch))]
    Logs {
        /// The function's name
        name: String,
        /// Go on until Ctrl-C, also with Pods that start later
        #[arg(long, short)]
        follow: Option<bool>,
    },
    /// List functions, and whether they serve.
    #[command(visible_alias = "ls")]
    List {
        /// Only these
        names: Vec<String>,
        #[command(flatten)]
        listing: Listing,
    },
    /// Show a function, what was made for it, and its conditions.
    Describe {
        /// The function's name
        name: String,
        #[command(flatten)]
        listing: Listing,
    },
    /// Delete a function, and what was made for it.
    Delete {
        /// The function's name
        name: String,
    },
    /// Serve a function on this machine's loopback address, with no cluster, until Ctrl-C.
    Run {
        /// The function's name, if the manifest has several
        name: Option<String>,
        /// A file or folder with the Function, and perhaps its Runtime. Flags override it
        #[arg(long, short, value_name = "PATH")]
        manifest: Option<PathBuf>,
        #[command(flatten)]
        flags: Flags,
    },
}

pub(crate) async fn run(Family { command, place, .. }: Family<Command>) -> anyhow::Result<()> {
    match command {
        Command::Deploy { write, schedule } => deploy(&place, write, schedule.filter(|it| !it.is_empty())).await,
        Command::Update(Write { name, flags, dry_run, wait }) => {
            let (at, format) = (place.open().await?, dry_run.format());
            let edit = function::update(&at, &name, &flags.load().await?, format.is_some(), &warn).await?;
            if let Some(format) = format {
                return format.print_each([edit.after]);
            }
            report_edit(&edit)?;
            wait.until_ready(&at, &edit.after).await
        }
        Command::Call { name, data } => {
            let body = call::call(&place.open().await?, &name, &data.unwrap_or_default()).await?;
            print([&body[..], b"\n"].concat())
        }
        Command::Logs { name, follow } => print_logs(&place.open().await?, &name, follow == Some(true)).await,
        Command::List { names, listing } => {
            let at = place.open().await?;
            let functions = at.list(&kind(), &names).await?;
            match listing.format() {
                Some(format) => format.print_list(functions),
                None => print(show::functions(&at, &functions, listing.is_wide()).await.to_string()),
            }
        }
        Command::Describe { name, listing } => {
            let function = place.open().await?.get(&kind(), &name).await?;
            match listing.format() {
                Some(format) => format.print_each([function]),
                None => print(show::describe(&function)),
            }
        }
        Command::Delete { name } => {
            let at = place.open().await?;
            at.delete(&kind(), &name).await?;
            for left in trigger::left_by(&at, &name).await {
                warn(format!("{left} stays, and will serve the next function of this name"));
            }
            report(&kind(), &name, "deleted")
        }
        Command::Run { name, manifest, flags } => {
            place.warn_unused("run");
            let sources = manifest.as_deref().map(files::read_some).transpose()?.unwrap_or_default();
            let objects: Vec<Object> = sources.into_iter().map(files::Source::into_object).collect();
            let local = Local::new(&objects, name.as_deref(), &flags.load().await?, &warn)?;
            Ok(local.serve(&signals::stop_token()?).await?)
        }
    }
}

async fn deploy(place: &Place, write: Write<Flags>, schedule: Option<String>) -> anyhow::Result<()> {
    let Write { name, flags, dry_run, wait } = write;
    let function = function::manifest(&place.offline().await?.0, &name, &flags.load().await?, &warn)?;
    let trigger = schedule.map(|schedule| flatplane_kubeless::schedule::trigger(&function, &schedule)).transpose()?;
    if let Some(format) = dry_run.format() {
        return format.print_each([function].into_iter().chain(trigger));
    }
    let at = place.open().await?;
    let created = function::deploy(&at, &function, trigger.clone(), &warn).await?;
    [&created].into_iter().chain(&trigger).try_for_each(|object| report(&object.kind(), &name, "created"))?;
    wait.until_ready(&at, &created).await
}

/// Whose lines follow goes to stderr, so that stdout has only what the function wrote.
async fn print_logs(at: &Namespace, name: &str, follow: bool) -> anyhow::Result<()> {
    let last = RefCell::new(String::new());
    let print = |origin: &str, line: &[u8]| {
        if last.replace(origin.to_owned()) != origin {
            eprintln!("==> {origin} <==");
        }
        write(line)
    };
    Ok(if follow { logs::follow(at, name, &print, &warn).await } else { logs::show(at, name, &print, &warn).await }?)
}
