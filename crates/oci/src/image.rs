//! Container images: their configuration, their layers, and their files ready to run.

use std::{fs::File, io::Read, path::Path};

use bytes::Bytes;
use serde::Deserialize;

use crate::{
    Access, Artifact, Blob, Client, Descriptor, Digest, Error, Manifest, Platform, Reference, Result, Tree, blocking,
    cache::{Rootfs, write_failure},
    layer::Budget,
    manifest::or_default,
};

/// For a configuration, a signature or an attestation.
const MAX_DOCUMENT_BYTES: u64 = 32 << 20;

/// An image that is ready to run.
#[derive(Clone, Debug)]
pub struct Image {
    /// Its root file system. Its symbolic links may be absolute, so follow none from outside.
    pub root: Tree,
    /// How to run it.
    pub config: Config,
    /// What it was built for, which need not be this machine.
    pub platform: Platform,
}

/// How an image is run.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Config {
    /// The program and its first arguments.
    #[serde(deserialize_with = "or_default")]
    pub entrypoint: Vec<String>,
    /// The default for the rest.
    #[serde(deserialize_with = "or_default")]
    pub cmd: Vec<String>,
    /// Each as `NAME=VALUE`.
    #[serde(deserialize_with = "or_default")]
    pub env: Vec<String>,
    /// Empty for the root.
    #[serde(deserialize_with = "or_default")]
    pub working_dir: String,
    /// `USER[:GROUP]`, by name or number. Empty for root.
    #[serde(deserialize_with = "or_default")]
    pub user: String,
}

impl Client {
    /// The image with this digest, unpacked. Of an index, this machine's entry.
    pub async fn image(&self, reference: &Reference, digest: &Digest, access: &Access) -> Result<Image> {
        #[derive(Deserialize)]
        struct Described {
            #[serde(default, deserialize_with = "or_default")]
            config: Config,
            #[serde(flatten)]
            platform: Platform,
        }
        let (digest, manifest) = self.follow(reference, digest, access).await?;
        let described = self.document(reference, &config(reference, &manifest)?, access).await?;
        let Described { config, platform } = serde_json::from_slice(&described).map_err(|error| {
            Error::protocol(&reference.host, format!("the configuration of {reference} is not valid: {error}"))
        })?;
        let key = format!("image {digest}");
        if let Some(root) = self.cache().get(&key).await {
            return Ok(Image { root, config, platform });
        }
        manifest.fits(reference, Budget::IMAGE_BYTES)?;
        let identity = self.places(reference, "", access)?.1.and(&[&reference.repository, &key]);
        let (client, reference, access) = (self.clone(), reference.clone(), access.clone());
        let pull = async move {
            let (client, reference, access) = (&client, &reference, &access);
            let fill = |folder: std::path::PathBuf| async move {
                let mut rootfs = Rootfs::new(folder.clone());
                for layer in &manifest.layers {
                    let file = client.layer(reference, layer, access, &folder).await?;
                    rootfs = blocking(move || rootfs.add(file).map(|()| rootfs)).await??;
                }
                Ok(())
            };
            client.cache().get_or_fill(&key, fill).await
        };
        Ok(Image { root: self.pulls().join(identity, pull).await?, config, platform })
    }

    /// The image with this digest as it is stored, in memory. Of an index, this machine's entry.
    pub async fn artifact(&self, reference: &Reference, digest: &Digest, access: &Access) -> Result<Artifact> {
        let manifest = self.manifest(reference, digest, access).await?;
        manifest.fits(reference, Budget::IMAGE_BYTES)?;
        let blob = |Descriptor { media_type, annotations, .. }, data| Blob { media_type, data, annotations };
        let described = config(reference, &manifest)?;
        let config = blob(described.clone(), self.document(reference, &described, access).await?);
        let (scratch, mut layers) = (std::env::temp_dir(), Vec::new());
        for layer in manifest.layers {
            let mut file = self.layer(reference, &layer, access, &scratch).await?;
            let read = blocking(move || {
                let mut data = Vec::new();
                file.read_to_end(&mut data).map(|_| data)
            });
            layers.push(blob(layer, read.await?.map_err(|error| write_failure(&scratch, &error))?.into()));
        }
        Ok(Artifact { config, layers, annotations: manifest.annotations })
    }

    /// Downloads and verifies a layer, as a file without a name on the disk of `folder`. Nothing is cached.
    pub async fn layer(
        &self,
        reference: &Reference,
        layer: &Descriptor,
        access: &Access,
        folder: &Path,
    ) -> Result<File> {
        let (_, _, places) = self.places(reference, "", access)?;
        places.first(|repository| repository.blob(layer, folder)).await
    }

    /// A small blob, which is cached. The caller must have `blob` from a manifest in the same repository.
    pub async fn document(&self, reference: &Reference, blob: &Descriptor, access: &Access) -> Result<Bytes> {
        let what = format!("{}/{}@{}", reference.host, reference.repository, blob.digest);
        if blob.size > MAX_DOCUMENT_BYTES {
            return Err(Error::TooLarge { what, limit: MAX_DOCUMENT_BYTES });
        }
        let fill = |folder: std::path::PathBuf| async move {
            let mut file = self.layer(reference, blob, access, &folder).await?;
            let path = folder.join("blob");
            let copied = blocking(move || std::io::copy(&mut file, &mut File::create(path)?)).await?;
            copied.map(drop).map_err(|error| write_failure(&folder, &error))
        };
        let tree = self.cache().get_or_fill(&format!("blob {what}"), fill).await?;
        let read = tokio::fs::read(tree.path().join("blob")).await;
        read.map(Bytes::from).map_err(|error| write_failure(tree.path(), &error))
    }
}

fn config(reference: &Reference, manifest: &Manifest) -> Result<Descriptor> {
    Descriptor::deserialize(&manifest.config)
        .map_err(|_| Error::protocol(&reference.host, format!("{reference} is not an image: it has no configuration")))
}
