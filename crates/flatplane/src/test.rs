//! `flatplane test`.

use std::{fs, num::NonZeroUsize, path::PathBuf, process::ExitCode, thread, time::Duration};

use anyhow::Context;
use flatplane_tools::{
    render::{Options, Pair},
    terminal::Terminal,
    test::{self, Settings},
};

use crate::{
    builtins,
    plane::positive_duration,
    render::{pair, print},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Files of cases, or folders to search at any depth.
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// Run only the cases with this in their names.
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Render until nothing new appears, in each case that does not set `converge` itself.
    #[arg(long)]
    converge: bool,
    /// Write the golden files, in place of comparing with them.
    #[arg(long)]
    update: bool,
    /// Also write the results to this file, as JUnit XML.
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// How many cases run at once [default: the number of cores, and at least 2]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Set an annotation on every Function. Can be repeated, or separated by commas.
    #[arg(long, short = 'a', value_name = "KEY=VALUE", value_delimiter = ',', value_parser = pair)]
    function_annotations: Vec<Pair>,
    /// How long each case waits for functions that run elsewhere, and for KCL.
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = positive_duration)]
    timeout: Duration,
    #[command(flatten)]
    builtins: builtins::Args,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let render = Options {
        function_annotations: args.function_annotations,
        builtins: args.builtins.options(builtins::Command::Render)?,
        registries: args.builtins.registries.client()?,
        timeout: args.timeout,
        converge: args.converge,
        include_full_composite: false,
        include_results: false,
        include_context: false,
    };
    let cores = || thread::available_parallelism().map_or(2, |cores| cores.get().max(2));
    let jobs = args.jobs.map_or_else(cores, NonZeroUsize::get);
    let settings = Settings { render, filter: args.filter, update: args.update, jobs };

    let (terminal, mut printed) = (Terminal::stdout(), Ok(()));
    let verdicts = test::run(&args.paths, settings, |earlier, verdict| {
        if printed.is_ok() {
            printed = print(test::describe(earlier, verdict, terminal).as_bytes());
        }
    })
    .await?;
    printed?;
    print(test::summary(&verdicts, terminal).as_bytes())?;
    if let Some(file) = args.junit {
        fs::write(&file, test::junit(&verdicts)).with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(if verdicts.iter().all(test::Verdict::has_passed) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
