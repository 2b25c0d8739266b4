//! `flatplane xpkg build`.

use std::{
    fs::{self, File},
    io::BufWriter,
    path::PathBuf,
    process::Stdio,
};

use anyhow::Context;
use flatplane_oci::{Access, Artifact, Reference};
use flatplane_xpkg::{
    build::{Built, Recipe, build, read_file, write_file},
    names::friendly_id,
};
use tokio::process::Command;

use crate::registries;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder with crossplane.yaml. Every YAML file under it goes into the package.
    #[arg(long, short = 'f', value_name = "DIR", default_value = ".")]
    package_root: PathBuf,
    /// A folder of examples, which are shipped and never installed.
    #[arg(long, short, value_name = "DIR", default_value = "./examples")]
    examples_root: PathBuf,
    /// Files to leave out, from the package root, separated by commas. `*` matches within one folder.
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    ignore: Vec<String>,
    /// The file to write [default: NAME-DIGEST.xpkg in the package root]
    #[arg(long, short = 'o', value_name = "FILE")]
    package_file: Option<PathBuf>,
    /// The image that the package runs: Docker's copy if it has one, or else the registry's for this processor.
    #[arg(long, value_name = "IMAGE", conflicts_with = "embed_runtime_image_tarball")]
    embed_runtime_image: Option<String>,
    /// The image that the package runs, as `docker save` writes it.
    #[arg(long, value_name = "FILE")]
    embed_runtime_image_tarball: Option<PathBuf>,
    #[command(flatten)]
    registries: registries::Args,
}

pub(super) async fn run(args: Args) -> anyhow::Result<()> {
    anyhow::ensure!(args.package_root.is_dir(), "--package-root: {} is not a folder", args.package_root.display());
    let runtime = match (&args.embed_runtime_image, &args.embed_runtime_image_tarball) {
        (Some(name), _) => Some(runtime(name, &args.registries).await.context("--embed-runtime-image")?),
        (_, Some(path)) => Some(super::read_image(path)?),
        (None, None) => None,
    };
    let root = args.package_root.clone();
    let Built { name, image } = build(Recipe { root, examples: args.examples_root, ignore: args.ignore, runtime })?;
    let path = args.package_file.unwrap_or_else(|| {
        let name = friendly_id(&name, image.digest().as_str().trim_start_matches("sha256:"));
        args.package_root.join(name + ".xpkg")
    });
    let cannot_write = || format!("cannot write {}", path.display());
    let file = File::create(&path).with_context(cannot_write)?;
    if let Err(error) = write_file(&image, BufWriter::new(file)) {
        // Half a file would be found by the next push.
        if path.is_file() {
            let _ = fs::remove_file(&path);
        }
        return Err(error).with_context(cannot_write);
    }
    println!("{}", path.display());
    Ok(())
}

/// Docker comes first: an image that was just built there must not lose to an older one of its name in a registry.
async fn runtime(name: &str, registries: &registries::Args) -> anyhow::Result<Artifact> {
    let reference: Reference = name.parse()?;
    // Without a tag, Docker would save every tag.
    let is_bare = reference.tag.is_none() && reference.digest.is_none();
    let saved = if is_bare { format!("{name}:latest") } else { name.to_owned() };
    let docker = match Command::new("docker").args(["save", "--", &saved]).stdin(Stdio::null()).output().await {
        Ok(output) if output.status.success() => return Ok(read_file(name, output.stdout.as_slice())?),
        Ok(output) => format!("Docker says {:?}", String::from_utf8_lossy(&output.stderr).trim()),
        Err(_) => "Docker is not installed".to_owned(),
    };
    // A name with no registry is meant for Docker, and on Docker Hub it would be a stranger's.
    let (client, access) = (registries.client()?, Access::default());
    let has_host = name.split_once('/').is_some_and(|(host, _)| host.contains(['.', ':']) || host == "localhost");
    anyhow::ensure!(
        has_host,
        "{docker}, and {name} names no registry; name one, or pass --embed-runtime-image-tarball"
    );
    let pull = async { client.artifact(&reference, &client.resolve(&reference, &access).await?.value, &access).await };
    pull.await.with_context(|| format!("{docker}, and {name} cannot be pulled"))
}
