//! The command line: parse, wire up, print.

mod core;
mod logging;
mod manifests;
mod plane;
mod signals;
mod up;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// A Kubernetes control plane for composition functions, compatible with Crossplane.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(flatten)]
    logging: logging::Args,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Start a local control plane: Kubernetes without nodes, and the engine.
    ///
    /// It needs neither root nor Docker, listens on loopback only, and stays in the foreground until Ctrl-C.
    #[command(after_help = "Example:\n  flatplane up -f examples/quickstart")]
    Up(up::Args),
    /// The engine, for a cluster that already exists.
    #[command(subcommand)]
    Core(Core),
}

#[derive(Subcommand)]
enum Core {
    /// Run the engine against any cluster: in a Pod, or from a kubeconfig.
    #[command(after_help = "Example:\n  flatplane core start --context kind-kind")]
    Start(core::Args),
}

#[tokio::main]
async fn main() -> ExitCode {
    let Cli { logging, command } = Cli::parse();
    let result = match command {
        Command::Up(args) => {
            logging.start(logging::Audience::Person);
            up::run(args).await
        }
        Command::Core(Core::Start(args)) => {
            logging.start(logging::Audience::Operator);
            core::run(args).await
        }
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {}", describe(&error));
            ExitCode::FAILURE
        }
    }
}

/// An error and its causes, less those that it already quotes.
fn describe(error: &anyhow::Error) -> String {
    error
        .chain()
        .skip(1)
        .map(ToString::to_string)
        .fold(error.to_string(), |text, cause| if text.contains(&cause) { text } else { format!("{text}: {cause}") })
}
