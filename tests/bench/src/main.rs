//! Runs each contender in turn, and prints the table.

use std::path::PathBuf;

use anyhow::Context;
use clap::{Parser, ValueEnum};
use flatplane_bench::{Contender, Setting};

/// Measures Flatplane beside Crossplane and a bare client, each on a fresh Kubernetes.
#[derive(Parser)]
#[command(name = "scripts/bench")]
struct Cli {
    /// Who runs [default: all whose programs are given]
    #[arg(long, value_delimiter = ',')]
    contenders: Vec<Contender>,
    /// How often each runs.
    #[arg(long, default_value_t = 3, value_name = "N")]
    runs: usize,
    /// Where the last trial's cluster and logs stay, in a folder `trial`.
    #[arg(long, default_value = "target/tmp/bench", value_name = "DIR")]
    dir: PathBuf,
    /// Times `render` instead, in each of these folders, whose file `args` has the arguments.
    #[arg(long, num_args = 1.., value_name = "DIR")]
    render: Vec<PathBuf>,
    #[command(flatten)]
    setting: Setting,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let Cli { mut contenders, runs, dir, render, setting } = Cli::parse();
    let dir = std::path::absolute(dir.join("trial"))?;
    if !render.is_empty() {
        print!("{}", flatplane_bench::render::table(&render, runs, &setting.programs, &dir).await?);
        return Ok(());
    }
    if contenders.is_empty() {
        let programs = &setting.programs;
        contenders.extend([Contender::Floor, Contender::BuiltIn]);
        contenders.extend(programs.functions.as_ref().map(|_| Contender::Grpc));
        contenders.extend(programs.crossplane.as_ref().map(|_| Contender::Crossplane));
    }
    let name = |contender: &Contender| contender.to_possible_value().map(|it| it.get_name().to_owned());
    let mut columns: Vec<_> = contenders.iter().filter_map(name).map(|name| (name, Vec::new())).collect();
    // Contenders take turns, so that a change in the machine's speed meets them all.
    for run in 1..=runs {
        for (contender, (name, trials)) in contenders.iter().zip(&mut columns) {
            let figures = flatplane_bench::run(*contender, &setting, &dir).await;
            let figures = figures.with_context(|| format!("{name} has failed; the logs are in {}", dir.display()))?;
            eprintln!("{name}, run {run} of {runs}: {figures:.2?}");
            trials.push(figures);
        }
    }
    print!("{}", flatplane_bench::table(&columns));
    Ok(())
}
