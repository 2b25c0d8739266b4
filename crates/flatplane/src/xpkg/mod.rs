//! `flatplane xpkg`: building, pushing and installing packages, with the flags of Crossplane's CLI.

mod build;
mod install;
mod push;

use std::{fs::File, path::Path};

use anyhow::Context;
use flatplane_oci::Artifact;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Make a package file from a folder with a crossplane.yaml, and print its path.
    Build(build::Args),
    /// Upload package files, one for each platform, and print the reference with its digest.
    Push(push::Args),
    /// Create a Provider, Configuration or Function in a cluster.
    Install(install::Args),
}

pub(crate) async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Build(args) => build::run(args).await,
        Command::Push(args) => push::run(args).await,
        Command::Install(args) => install::run(args).await,
    }
}

fn read_image(path: &Path) -> anyhow::Result<Artifact> {
    anyhow::ensure!(!path.is_dir(), "{} is a folder; name a file", path.display());
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(flatplane_xpkg::build::read_file(&path.display().to_string(), file)?)
}

/// A reference that names its registry and a tag or digest, since there is no default for either.
fn qualified(text: &str) -> anyhow::Result<flatplane_oci::Reference> {
    let reference: flatplane_oci::Reference = text.parse()?;
    let has_host = text.split_once('/').is_some_and(|(host, _)| host.contains(['.', ':']) && !text.contains("://"));
    anyhow::ensure!(has_host, "{text} names no registry; write REGISTRY/REPOSITORY:TAG");
    anyhow::ensure!(reference.tag.is_some() || reference.digest.is_some(), "{text} has no tag; add :TAG");
    Ok(reference)
}
