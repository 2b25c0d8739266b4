//! `flatplane validate`.

use std::path::PathBuf;

use flatplane_oci::Client;
use flatplane_tools::{
    terminal::Terminal,
    validate::{self, Format, Request},
};

use crate::{
    registries,
    render::{note, print},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Files or folders with XRDs, CRDs and packages, separated by commas. `-` is the standard input.
    extensions: String,
    /// Files or folders with the resources to check, likewise.
    resources: String,
    /// How to print the results.
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    output: Output,
    /// Print no line for a valid resource.
    #[arg(long)]
    skip_success_results: bool,
    /// Fail if a resource has no schema.
    #[arg(long)]
    error_on_missing_schemas: bool,
    /// Warn of a rule that cannot be evaluated, in place of failing.
    #[arg(long)]
    allow_unevaluated_rules: bool,
    /// Where packages are cached [default: where the other commands cache them]
    #[arg(long, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    /// Flags of Crossplane's CLI that ask for fresh packages. Tags are always looked up.
    #[arg(long, hide = true)]
    clean_cache: bool,
    #[arg(long, hide = true)]
    update_cache: bool,
    #[arg(long, hide = true)]
    crossplane_image: Option<String>,
    #[command(flatten)]
    registries: registries::Args,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Text,
    Json,
    Yaml,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    if args.clean_cache || args.update_cache || args.crossplane_image.is_some() {
        note("warning: --clean-cache, --update-cache and --crossplane-image have no effect here".to_owned());
    }
    let mut client = args.registries.client()?;
    if let Some(folder) = args.cache_dir {
        client = Client::new(client.policy().clone(), folder);
    }
    let request = Request {
        extensions: &args.extensions,
        resources: &args.resources,
        allow_unevaluated: args.allow_unevaluated_rules,
    };
    let report = validate::validate(request, client, &note).await?;
    let format = match args.output {
        Output::Text => Format::Text { skip_valid: args.skip_success_results, terminal: Terminal::stdout() },
        Output::Json => Format::Json,
        Output::Yaml => Format::Yaml,
    };
    print(report.print(format).as_bytes())?;
    Ok(report.outcome(args.error_on_missing_schemas)?)
}
