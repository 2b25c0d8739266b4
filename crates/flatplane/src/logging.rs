//! Structured logs, on stderr.

use std::io::{IsTerminal, stderr};

use clap::ValueEnum;
use tracing::Level;
use tracing_subscriber::{
    filter::{FilterExt, Targets, filter_fn},
    fmt,
    prelude::*,
};

use crate::telemetry::Telemetry;

#[derive(clap::Args)]
#[group(id = "logging")]
#[command(next_help_heading = "Logging")]
pub(crate) struct Args {
    /// Also log each reconcile, write and watch.
    #[arg(long, short, global = true)]
    debug: bool,
    /// How to write logs [default: json for `core start` when stderr is not a terminal, else text]
    #[arg(long, global = true, value_name = "FORMAT", env = "FLATPLANE_LOG_FORMAT")]
    log_format: Option<Format>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

/// Who reads a command's log.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Audience {
    /// Someone at a terminal, who wants to hear only of trouble.
    Person,
    /// A log collector, most likely.
    Operator,
}

impl Args {
    /// Traces are sent for as long as the result is kept.
    pub(crate) fn start(&self, audience: Audience) -> Option<Telemetry> {
        let level = match audience {
            _ if self.debug => Level::DEBUG,
            Audience::Person => Level::WARN,
            Audience::Operator => Level::INFO,
        };
        // Libraries are left out: their logs can hold requests, and requests hold secrets.
        let ours = Targets::new().with_target("flatplane", level);
        let terminal = stderr().is_terminal();
        let default = if audience == Audience::Operator && !terminal { Format::Json } else { Format::Text };
        let layer = fmt::layer().with_writer(stderr).with_target(false).log_internal_errors(false);
        let layer = match self.log_format.unwrap_or(default) {
            Format::Text => layer.with_ansi(terminal && std::env::var_os("NO_COLOR").is_none()).boxed(),
            Format::Json => layer.json().flatten_event(true).with_span_list(false).boxed(),
        };
        // A line names the reconcile that it is from, and no span inside that.
        let is_logged = filter_fn(|it| !it.is_span() || *it.level() <= Level::WARN);
        let telemetry = Telemetry::from_env();
        let traces = telemetry.iter().flatten().next().map(Telemetry::layer);
        tracing_subscriber::registry().with(layer.with_filter(ours.and(is_logged))).with(traces).init();
        telemetry.inspect_err(|why| tracing::warn!("no traces are sent: {why}")).ok().flatten()
    }
}
