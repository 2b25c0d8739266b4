//! `flatplane adopt --check`: what taking a cluster over from Crossplane would write.

use std::{env, ffi::OsString, process::ExitCode, time::Duration};

use anyhow::{Context, anyhow};
use clap::{Args as _, FromArgMatches, ValueEnum};
use flatplane_engine::{Api, Engine};
use flatplane_tools::adopt::{Peer, Report};
use futures::future::join_all;
use prometheus_client::registry::Registry;
use tokio_util::sync::CancellationToken;

use crate::{
    cluster,
    core::{self, dry::Rehearsal},
    init::SetupArgs,
    logging,
    plane::{self, positive_duration},
    signals,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    own: Own,
    #[command(flatten)]
    cluster: cluster::Args,
    #[command(flatten)]
    setup: SetupArgs,
    #[command(flatten)]
    engine: plane::Args,
}

/// Those that `core start` lacks.
#[derive(clap::Args)]
struct Own {
    /// Only report, which is all that this command does. Installing the chart is what takes over.
    #[arg(long, required = true)]
    check: bool,
    /// How to print the report.
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    output: Format,
    /// How long to plan. What is not planned by then counts as undecided.
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = positive_duration)]
    timeout: Duration,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let stop = signals::stop_token()?;
    let report = stop.run_until_cancelled(check(&args)).await.context("stopped before the check was done")??;
    let text = match args.own.output {
        Format::Text => report.to_string(),
        Format::Json => format!("{:#}\n", report.to_json()),
    };
    crate::render::print(text.as_bytes())?;
    Ok(if report.is_clean() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn check(args: &Args) -> anyhow::Result<Report> {
    let config = args.cluster.config().await?;
    let reader = Engine::new(Api::new(config.clone())?, 1, &mut Registry::default()).once();
    let peer = match Peer::engine(&reader, &args.setup.namespace).await {
        // The report says so, since Pods are also looked at for leader election.
        Err(error) if error.is_forbidden() => None,
        other => other.with_context(|| format!("cannot read the cluster at {}", config.cluster_url))?,
    };
    let (settings, unfit) = match (settings(peer.as_ref().map_or(&[], |peer| &peer.flags)), &peer) {
        (Err(error), Some(peer)) => (settings(&[])?, Some(format!("the settings of {}: {error}", peer.id))),
        (settings, _) => (settings?, None),
    };

    let rehearsal = Rehearsal::new(&settings, &config, Registry::default()).await?;
    let mut report = Report::new(peer, rehearsal.obstacles().await);
    report.unsupported.extend(unfit);
    let surveyed = tokio::time::timeout(args.own.timeout, join_all(rehearsal.engines().map(Engine::surveyed)));
    let gather = async {
        let _ = surveyed.await;
        report.gaps.extend(rehearsal.engines().flat_map(Engine::gaps));
        (report.outlooks, report.functions) = (rehearsal.dry.forecast.outlooks(), rehearsal.dry.audit.findings());
    };
    // Nothing is written, so nothing is left to be finished.
    let never = CancellationToken::new();
    tokio::select! {
        ended = rehearsal.run(&never) => ended?,
        () = gather => {}
    }
    Ok(report)
}

/// The `core start` that would replace a peer with these flags. Those of this command outrank them.
fn settings(inherited: &[String]) -> anyhow::Result<core::Args> {
    let own = env::args_os().skip_while(|word| word != "adopt").skip(1);
    let command = clap::Command::new("core start").no_binary_name(true).args_override_self(true);
    let command = logging::Args::augment_args(Own::augment_args(core::Args::augment_args(command)));
    let parsed = command.try_get_matches_from(inherited.iter().map(OsString::from).chain(own));
    let mut settings = parsed.and_then(|matches| core::Args::from_arg_matches(&matches)).map_err(|error| {
        anyhow!("{}", error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: "))
    })?;
    settings.validate()?;
    Ok(settings)
}
