//! The command line: parse, wire up, print.

mod admission;
mod adopt;
mod brake;
mod builtins;
mod cluster;
mod core;
mod crane;
mod examples;
mod features;
mod inherited;
mod init;
mod intercept;
mod kubeless;
mod logging;
mod manifests;
mod packages;
mod plan;
mod plane;
mod rbac;
mod registries;
mod render;
mod runtimes;
mod serverless;
mod signals;
mod telemetry;
mod test;
mod trace;
mod up;
mod validate;
mod xpkg;

use std::{env, process::ExitCode};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use futures::{FutureExt, TryFutureExt, future::LocalBoxFuture};

type Work = LocalBoxFuture<'static, anyhow::Result<ExitCode>>;

/// A reconcile is mostly the making and freeing of small JSON values.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A Kubernetes control plane for composition functions, compatible with Crossplane.
#[derive(Parser)]
#[command(version, disable_version_flag = true)]
struct Cli {
    /// Print version.
    #[arg(long, short = 'V', short_alias = 'v', action = clap::ArgAction::Version)]
    version: (),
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
    Up(Box<up::Args>),
    /// The engine, for a cluster that already exists.
    #[command(subcommand)]
    Core(Core),
    /// The RBAC manager, which gives providers and composite resources their roles.
    #[command(subcommand)]
    Rbac(rbac::Command),
    /// The controllers of source functions, under an account of their own.
    #[command(subcommand)]
    Serverless(serverless::Command),
    /// Tell what taking a cluster over from Crossplane would write, while Crossplane still runs.
    ///
    /// It only reads, and plans with the running Crossplane's settings and the flags given here. It exits with 0 only if
    /// nothing would be created, changed, deleted or restarted.
    Adopt(Box<adopt::Args>),
    /// Print what a composite turns into, as `crossplane render` does, with no cluster and no Docker.
    Render(Box<render::Args>),
    /// Show what applying edited files would create, change and delete in the cluster. Nothing is written.
    Plan(Box<plan::Args>),
    /// Stop all of the engine's writes at once, or only its deletes, until `resume`.
    Pause(brake::Pause),
    /// Let the engine write again after `pause`, or after its budget of deletions was spent.
    Resume(cluster::Args),
    /// Show the tree below a claim, a composite, a package or a source function, and why it is not ready.
    Trace(Box<trace::Args>),
    /// Run the cases that test compositions, with no cluster.
    ///
    /// Cases are in files named *.test.yaml, in a folder `tests` beside the Composition. It exits with 0 only if all pass.
    Test(Box<test::Args>),
    /// Check resources against the schemas and rules of XRDs, CRDs and packages, with no cluster.
    Validate(Box<validate::Args>),
    /// Send a function's calls to this machine, until Ctrl-C.
    ///
    /// It needs only a way to the API server. Secret values are withheld and nothing is deleted, unless you say so.
    Intercept(Box<intercept::Args>),
    /// Deploy, call and inspect source functions, or serve one on this machine.
    Function(Box<kubeless::Family<kubeless::function::Command>>),
    /// Have source functions called by HTTP, a schedule, Kafka or NATS.
    Trigger(Box<kubeless::Family<kubeless::trigger::Command>>),
    /// Scale source functions with their load.
    Autoscale(kubeless::Family<kubeless::autoscale::Command>),
    /// Build, push and install packages.
    #[command(subcommand)]
    Xpkg(xpkg::Command),
    /// Print the script with which a shell completes these commands and flags.
    ///
    /// Load it from the shell's start-up file, as in `source <(flatplane completion bash)`.
    Completion {
        /// The shell.
        shell: clap_complete::Shell,
    },
    #[command(subcommand, hide = true)]
    Composition(Composition),
    /// What other programs call.
    #[command(subcommand)]
    Internal(Internal),
}

/// Where Crossplane's CLI also has `render`.
#[derive(Subcommand)]
enum Composition {
    Render(Box<render::Args>),
}

#[derive(Subcommand)]
enum Internal {
    /// Get the pinned crane, downloading it if need be, and print its path.
    #[command(hide = true)]
    Crane,
    /// Answer one protobuf RenderRequest from stdin, for `crossplane render --crossplane-binary`.
    #[command(after_help = "Example:\n  flatplane internal render < request.pb > response.pb")]
    Render(render::InternalArgs),
    /// Get KCL's library, downloading it if need be, and print its path.
    #[command(hide = true)]
    KclLibrary,
    /// Get the pinned micromamba, with which the project's scripts install their tools, and print its path.
    #[command(hide = true)]
    Micromamba,
}

#[derive(Subcommand)]
enum Core {
    /// Run the engine against any cluster: in a Pod, or from a kubeconfig.
    Start(Box<core::Args>),
    /// Install the CRDs, certificates, default objects and packages, and exit. `core start` does this too.
    Init(Box<init::Args>),
}

fn main() -> ExitCode {
    // These fork or enter namespaces, so they must come before the runtime and its threads. They take no settings.
    let is = |name| env::args_os().skip(1).eq(["internal", name]);
    match () {
        () if is("kcl-worker") => flatplane_kcl_eval::worker::main(),
        #[cfg(target_os = "linux")]
        () if is("sandbox") => flatplane_container::sandbox::outer(),
        #[cfg(target_os = "linux")]
        () if is("sandbox-init") => flatplane_container::sandbox::inner(),
        () => run(),
    }
}

#[tokio::main]
async fn run() -> ExitCode {
    let matches = examples::attach(Cli::command()).try_get_matches().unwrap_or_else(|error| misused(&error));
    let Cli { logging, command, version: () } = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let audience = match command {
        Command::Core(_) | Command::Rbac(_) | Command::Serverless(_) => logging::Audience::Operator,
        _ => logging::Audience::Person,
    };
    let _telemetry = logging.start(audience);
    dispatch(command).await.unwrap_or_else(|error| {
        eprintln!("error: {}", describe(&error));
        if error.is::<render::FatalResult>() { ExitCode::from(render::FatalResult::STATUS) } else { ExitCode::FAILURE }
    })
}

/// Exits as clap does, with 2, but for `plan`, whose 2 says that there are changes.
fn misused(error: &clap::Error) -> ! {
    let matches = Cli::command().ignore_errors(true).try_get_matches();
    if error.use_stderr() && matches.is_ok_and(|matches| matches.subcommand_name() == Some("plan")) {
        _ = error.print();
        std::process::exit(1);
    }
    error.exit()
}

/// Boxed one by one: as one future they touch a megabyte of stack, which a short command would wait for.
fn dispatch(command: Command) -> Work {
    fn or_fail(work: impl Future<Output = anyhow::Result<()>> + 'static) -> Work {
        Box::pin(work).map_ok(|()| ExitCode::SUCCESS).boxed_local()
    }
    match command {
        Command::Adopt(args) => adopt::run(*args).boxed_local(),
        Command::Plan(args) => plan::run(*args).boxed_local(),
        Command::Test(args) => test::run(*args).boxed_local(),
        Command::Validate(args) => or_fail(validate::run(*args)),
        Command::Up(args) => or_fail(up::run(*args)),
        Command::Core(Core::Start(args)) => or_fail(core::run(*args)),
        Command::Core(Core::Init(args)) => or_fail(init::run(*args)),
        Command::Rbac(command) => or_fail(rbac::run(command)),
        Command::Serverless(command) => or_fail(serverless::run(command)),
        Command::Pause(args) => or_fail(brake::pause(args)),
        Command::Resume(cluster) => or_fail(brake::resume(cluster)),
        Command::Render(args) | Command::Composition(Composition::Render(args)) => or_fail(render::run(*args)),
        Command::Trace(args) => or_fail(trace::run(*args)),
        Command::Intercept(args) => or_fail(intercept::run(*args)),
        Command::Function(family) => or_fail(kubeless::function::run(*family)),
        Command::Trigger(family) => or_fail(kubeless::trigger::run(*family)),
        Command::Autoscale(family) => or_fail(kubeless::autoscale::run(family)),
        Command::Xpkg(command) => or_fail(xpkg::run(command)),
        Command::Completion { shell } => or_fail(print_completion(shell)),
        Command::Internal(Internal::Crane) => or_fail(crane::print_path()),
        Command::Internal(Internal::Render(args)) => or_fail(render::run_internal(args)),
        Command::Internal(Internal::Micromamba) => or_fail(print_micromamba()),
        Command::Internal(Internal::KclLibrary) => or_fail(print_kcl_library()),
    }
}

async fn print_completion(shell: clap_complete::Shell) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "flatplane", &mut script);
    render::print(&script)
}

async fn print_kcl_library() -> anyhow::Result<()> {
    println!("{}", flatplane_kcl_eval::library::obtain().await?.display());
    Ok(())
}

async fn print_micromamba() -> anyhow::Result<()> {
    let cache = flatplane_process::conda::Cache::from_env()?;
    println!("{}", flatplane_process::pip::micromamba(&cache).await?.display());
    Ok(())
}

/// An error and its causes, less those that it already quotes.
fn describe(error: &anyhow::Error) -> String {
    error
        .chain()
        .skip(1)
        .map(ToString::to_string)
        .fold(error.to_string(), |text, cause| if text.contains(&cause) { text } else { format!("{text}: {cause}") })
}
