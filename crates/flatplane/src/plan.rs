//! `flatplane plan`: what applying some files would create, change and delete.

use std::{path::PathBuf, process::ExitCode, sync::Arc};

use anyhow::Context;
use clap::ValueEnum;
use flatplane_api::brake;
use flatplane_controllers::functions::Resolver;
use flatplane_engine::{Api, Engine};
use flatplane_plan::Reader;
use flatplane_serverless::{Charts, HELPER_IMAGE};
use flatplane_tools::{
    files,
    plan::{self, Preview, Setting},
    terminal::Terminal,
};
use prometheus_client::registry::Registry;

use crate::{builtins::Command, cluster, plane, signals};

/// With `--detailed-exitcode`, as Terraform has it.
const CHANGES: u8 = 2;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A file or a folder of edited objects. Can be repeated.
    #[arg(long, short, value_name = "PATH", required = true, num_args = 1..)]
    filename: Vec<PathBuf>,
    /// How to print the plan.
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    output: Format,
    /// Exit with 0 for no changes, 2 for changes, and 1 for an error.
    #[arg(long)]
    detailed_exitcode: bool,
    #[command(flatten)]
    cluster: cluster::Args,
    /// The namespace of objects that name none [default: the context's]
    #[arg(long, short)]
    namespace: Option<String>,
    /// The engine's namespace, where packages run and the client certificate is.
    #[arg(long, value_name = "NAME", default_value = "crossplane-system")]
    engine_namespace: String,
    /// Plan a server-side apply by this manager [default: the way each object was last applied]
    #[arg(long, value_name = "NAME")]
    field_manager: Option<String>,
    /// Run this Function's image here, in place of calling its Pod. Can be repeated.
    #[arg(long, value_name = "FUNCTION")]
    local: Vec<String>,
    /// The helper image of source functions, if their controller is given one.
    #[arg(long, value_name = "IMAGE", default_value = HELPER_IMAGE)]
    helper_image: String,
    #[command(flatten)]
    calls: plane::Calls,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let stop = signals::stop_token()?;
    let preview = stop.run_until_cancelled(preview(&args)).await.context("stopped before the plan was made")??;
    let text = match args.output {
        Format::Text => preview.to_text(Terminal::stdout()),
        Format::Json => format!("{:#}\n", preview.to_json()),
        Format::Markdown => preview.to_markdown(),
    };
    crate::render::print(text.as_bytes())?;
    Ok(match (preview.errors.is_empty(), args.detailed_exitcode && preview.has_changes()) {
        (false, _) => ExitCode::FAILURE,
        (true, true) => ExitCode::from(CHANGES),
        (true, false) => ExitCode::SUCCESS,
    })
}

async fn preview(args: &Args) -> anyhow::Result<Preview> {
    let sources = args.filename.iter().map(|path| files::read_some(path)).collect::<Result<Vec<_>, _>>()?.concat();
    let config = args.cluster.config().await?;
    let mut functions = args.calls.settings(Command::Cluster, &args.engine_namespace)?;
    functions.cluster = cluster::from_outside(&config)?;
    let (engine, registries) = (Engine::simulated(Api::new(config.clone())?), args.calls.builtins.registries.client()?);
    let charts = Charts::new(registries.clone(), Some(args.engine_namespace.clone()));
    let helper_image = args.helper_image.clone();
    let setting = Setting {
        engine: engine.clone(),
        functions: Arc::new(Resolver::new(functions, &mut Registry::default())),
        serverless: flatplane_serverless::composing(flatplane_serverless::Settings { helper_image, charts }),
        registries,
        local: &args.local,
        namespace: args.namespace.as_deref().unwrap_or(&config.default_namespace),
        field_manager: args.field_manager.as_deref(),
    };
    let mut preview = plan::plan(&sources, setting, &|note| eprintln!("{note}")).await?;
    if let Ok(Some(_)) = engine.once().get(&brake::id()).await {
        preview.notes.push("The cluster is paused. This is what happens after `flatplane resume`.".to_owned());
    }
    Ok(preview)
}
