//! `flatplane render` and `flatplane internal render`.

use std::{
    io::{self, Read, Write},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, ensure};
use clap::{builder::NonEmptyStringValueParser, error::ErrorKind};
use flatplane_serverless::{Charts, HELPER_IMAGE, Settings};
use flatplane_tools::render::{self, Files, Options, Pair, internal};

use crate::{builtins, plane::positive_duration};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A file with the composite resource, or with a source Function.
    #[arg(value_name = "XR", required_unless_present = "replay")]
    composite: Option<PathBuf>,
    /// A file with its Composition. For a source Function, a file or folder with Bundles and Runtimes, if any.
    composition: Option<PathBuf>,
    /// A file or folder with the Functions that the Composition uses. For a source Function, as before.
    functions: Option<PathBuf>,
    /// Send a function the call that `intercept --record` saved in this folder, in place of rendering files.
    #[arg(long, value_name = "FOLDER")]
    #[arg(conflicts_with_all = ["composite", "converge", "observed_resources", "required_resources", "required_schemas"])]
    #[arg(conflicts_with_all = ["function_credentials", "xrd", "context_files", "context_values"])]
    replay: Option<PathBuf>,
    /// Replay to a function that listens here without TLS.
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "composite", value_parser = NonEmptyStringValueParser::new())]
    to: Option<String>,
    /// Render again with each round's children observed and ready, until nothing new appears.
    #[arg(long)]
    converge: bool,
    /// A file or folder with composed resources as they exist. Can be repeated.
    #[arg(long, short = 'o', value_name = "PATH")]
    observed_resources: Vec<PathBuf>,
    /// A file or folder with resources that functions may require. Can be repeated.
    #[arg(long, short = 'e', visible_alias = "extra-resources", value_name = "PATH")]
    required_resources: Vec<PathBuf>,
    /// A folder of OpenAPI v3 documents, from `kubectl get --raw /openapi/v3/...`, for functions that require schemas.
    #[arg(long, short = 's', value_name = "DIR")]
    required_schemas: Option<PathBuf>,
    /// A file or folder with the Secrets that steps use as credentials. Can be repeated.
    #[arg(long, value_name = "PATH")]
    function_credentials: Vec<PathBuf>,
    /// A file with the composite's XRD, for its defaults and scope.
    #[arg(long, value_name = "PATH")]
    xrd: Option<PathBuf>,
    /// Put a file's YAML or JSON in the first step's context. Can be repeated.
    #[arg(long, value_name = "KEY=FILE", value_parser = pair)]
    context_files: Vec<Pair>,
    /// Put YAML or JSON in the first step's context, over --context-files. Can be repeated.
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    context_values: Vec<Pair>,
    /// Set an annotation on every Function. Can be repeated, or separated by commas.
    #[arg(long, short = 'a', value_name = "KEY=VALUE", value_delimiter = ',', value_parser = pair)]
    function_annotations: Vec<Pair>,
    /// Also print the functions' results, as objects of kind Result.
    #[arg(long, short = 'r')]
    include_function_results: bool,
    /// Print the composite's whole spec and metadata.
    #[arg(long, short = 'x')]
    include_full_xr: bool,
    /// Also print the last context, as an object of kind Context.
    #[arg(long, short = 'c')]
    include_context: bool,
    /// How long to wait for functions that run elsewhere, and for KCL.
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = positive_duration)]
    timeout: Duration,
    /// The flags that choose or feed the engine of Crossplane's CLI.
    #[arg(long = "crossplane-version", short = 'f', hide = true)]
    #[arg(aliases = ["crossplane-image", "crossplane-binary", "crossplane-docker-network", "cache-dir", "max-concurrency", "project-file"])]
    engine_flags: Vec<String>,
    #[arg(long, hide = true)]
    verbose: bool,
    #[command(flatten)]
    builtins: builtins::Args,
}

#[derive(clap::Args)]
pub(crate) struct InternalArgs {
    /// How long to wait for the functions.
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = positive_duration)]
    timeout: Duration,
}

/// A function's fatal result, which Crossplane's CLI tells from other failures by the exit status.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct FatalResult(String);

impl FatalResult {
    pub(crate) const STATUS: u8 = 3;
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    if !args.engine_flags.is_empty() || args.verbose {
        note(
            "warning: --crossplane-*, --cache-dir, --max-concurrency, --project-file and --verbose have no effect here"
                .to_owned(),
        );
    }
    match args.composite.as_deref().map(render::has_source_function) {
        Some(Ok(true)) => return run_source(args).await,
        Some(Err(error)) if args.functions.is_none() => return Err(error.into()),
        _ => {}
    }
    if args.replay.is_none() && args.functions.is_none() {
        let usage = "a composite resource is rendered with its Composition and Functions\n\n\
            Usage: flatplane render <XR> <COMPOSITION> <FUNCTIONS>\n";
        clap::Error::raw(ErrorKind::MissingRequiredArgument, usage).exit();
    }
    let files = Files {
        composite: args.composite.unwrap_or_default(),
        composition: args.composition.unwrap_or_default(),
        functions: args.functions.unwrap_or_default(),
        xrd: args.xrd,
        observed: args.observed_resources,
        required: args.required_resources,
        credentials: args.function_credentials,
        schemas: args.required_schemas,
        context_files: args.context_files,
        context_values: args.context_values,
    };
    let redirection = args.to.as_deref().into_iter().flat_map(render::running_at);
    let options = Options {
        function_annotations: args.function_annotations.into_iter().chain(redirection).collect(),
        builtins: args.builtins.options(builtins::Command::Render)?,
        registries: args.builtins.registries.client()?,
        timeout: args.timeout,
        converge: args.converge,
        include_full_composite: args.include_full_xr,
        include_results: args.include_function_results,
        include_context: args.include_context,
    };
    let output = match args.replay {
        Some(folder) => render::replay(&folder, &options, &note).await?,
        None => render::render(&files, &options, &note).await?,
    };
    print(output.as_bytes())
}

async fn run_source(args: Args) -> anyhow::Result<()> {
    let inputs = [&args.observed_resources, &args.required_resources, &args.function_credentials];
    ensure!(
        !args.converge && args.xrd.is_none() && inputs.iter().all(|paths| paths.is_empty()),
        "--converge, --xrd, -o, -e and --function-credentials are only for a composite resource"
    );
    let paths: Vec<PathBuf> = [args.composite, args.composition, args.functions].into_iter().flatten().collect();
    let charts = Charts::new(args.builtins.registries.client()?, None);
    let settings = Settings { helper_image: HELPER_IMAGE.to_owned(), charts };
    print(render::render_source(&paths, &settings, &note).await?.as_bytes())
}

pub(crate) async fn run_internal(args: InternalArgs) -> anyhow::Result<()> {
    let mut request = Vec::new();
    io::stdin().read_to_end(&mut request).context("cannot read the request")?;
    let answer = internal::answer(&request, args.timeout, &note).await?;
    print(&answer.response)?;
    answer.fatal.map_or(Ok(()), |message| Err(FatalResult(message).into()))
}

pub(crate) fn note(text: String) {
    let _ = writeln!(io::stderr(), "{text}");
}

/// A reader that has seen enough, as `head` does, is no failure.
pub(crate) fn print(bytes: &[u8]) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error).context("cannot write the output"),
        _ => Ok(()),
    }
}

pub(crate) fn pair(text: &str) -> Result<Pair, String> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}
