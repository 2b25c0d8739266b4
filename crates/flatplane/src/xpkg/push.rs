//! `flatplane xpkg push`.

use std::{collections::BTreeMap, fs, path::PathBuf};

use anyhow::{Context, bail, ensure};
use flatplane_oci::{Access, Artifact};

use crate::registries;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to push. Credentials are those of `docker login`.
    #[arg(value_name = "REGISTRY/REPOSITORY:TAG")]
    package: String,
    /// One file for each platform, separated by commas [default: the one .xpkg file in this folder]
    #[arg(long, short = 'f', value_name = "FILE", value_delimiter = ',')]
    package_files: Vec<PathBuf>,
    /// An annotation for the manifests. Can be repeated.
    #[arg(long, short = 'a', value_name = "KEY=VALUE", value_parser = annotation)]
    oci_annotation: Vec<(String, String)>,
    #[arg(long, hide = true)]
    insecure_skip_tls_verify: bool,
    #[command(flatten)]
    registries: registries::Args,
}

pub(super) async fn run(args: Args) -> anyhow::Result<()> {
    ensure!(
        !args.insecure_skip_tls_verify,
        "certificates are always verified; pass --ca-bundle-path with the registry's authority, or --insecure-registry \
         if it speaks plain HTTP"
    );
    let reference = super::qualified(&args.package)?;
    ensure!(reference.digest.is_none(), "{reference} has a digest; push to a tag");
    let annotations = BTreeMap::from_iter(args.oci_annotation);
    let paths = if args.package_files.is_empty() { vec![only_file()?] } else { args.package_files };
    let mut images: Vec<Artifact> = Vec::new();
    for path in &paths {
        let image = Artifact { annotations: annotations.clone(), ..super::read_image(path)? };
        let platform = image.platform();
        if let Some((first, _)) = paths.iter().zip(&images).find(|(_, earlier)| earlier.platform() == platform) {
            bail!("{} and {} are for the same platform; push one of them", first.display(), path.display());
        }
        images.push(image);
    }
    let (client, access) = (args.registries.client()?, Access::default());
    let digest = match images.as_slice() {
        [image] => client.push(&reference, image, &access).await,
        images => client.push_index(&reference, images, &annotations, &access).await,
    };
    println!("{reference}@{}", digest.with_context(|| format!("cannot push {reference}"))?);
    Ok(())
}

fn only_file() -> anyhow::Result<PathBuf> {
    let entries = fs::read_dir(".").context("cannot list this folder")?.flatten();
    let mut files = entries.map(|entry| entry.path()).filter(|path| path.extension().is_some_and(|it| it == "xpkg"));
    let file = files.next().context("this folder has no .xpkg file; run `flatplane xpkg build`, or pass -f")?;
    ensure!(files.next().is_none(), "this folder has several .xpkg files; choose with -f");
    Ok(file)
}

fn annotation(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("write KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}
