//! Getting `package.yaml` out of an image and into the cache, with as few layers as possible.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use bytes::Bytes;
use flatplane_oci::{
    self as oci, Client, Descriptor, Tree, blocking,
    layer::{self, Budget, Whiteout},
    write_failure,
};

use crate::{
    ANNOTATION, BASE, Error, MAX_STREAM_BYTES, Package, PullPolicy, Resolved, Result, STREAM_FILE, package::Summary,
};

/// The one file of a cache entry. An entry without it records that the image is not a package.
const ENTRY: &str = "entry";

pub(crate) async fn read(client: &Client, image: &Resolved) -> Result<Package> {
    let Resolved { reference, digest, access, .. } = image;
    // The manifest is the caller's title to what is cached.
    let manifest = client.manifest(reference, digest, access).await?;
    let is_base = |layer: &&Descriptor| layer.annotations.get(ANNOTATION).is_some_and(|value| value == BASE);
    let layers = manifest.layers.iter().find(is_base).map_or(manifest.layers.clone(), |base| vec![base.clone()]);
    // Machines that share a cache may choose different entries of one index.
    let key = format!("{digest} {}", std::env::consts::ARCH);

    let download = |folder: PathBuf| async move {
        if image.policy == PullPolicy::Never {
            return Err(Error::NotCached { image: reference.to_string() });
        }
        let mut search = Search { into: folder.join(ENTRY), budget: Budget::for_image(), hidden: Vec::new() };
        for layer in layers.iter().rev() {
            if layer.size > Budget::IMAGE_BYTES {
                return Err(oci::Error::TooLarge { what: reference.to_string(), limit: Budget::IMAGE_BYTES }.into());
            }
            let file = client.layer(reference, layer, access, &folder).await?;
            match blocking(move || search.through(file)).await?? {
                Some(unfinished) => search = unfinished,
                None => break,
            }
        }
        Ok(())
    };
    let stream = client.cache().get_or_fill(&format!("xpkg {key}"), download).await?;
    let stream = entry(stream).await?.ok_or_else(|| Error::NotAPackage { image: reference.to_string() })?;

    let whole = stream.clone();
    let summarise = |folder: PathBuf| async move {
        let write = move || {
            let summary = serde_json::json!(Summary::of(whole)?).to_string();
            fs::write(folder.join(ENTRY), summary).map_err(|error| Error::from(write_failure(&folder, &error)))
        };
        blocking(write).await?
    };
    // Another release may judge the same text otherwise.
    let key = format!("xpkg summary {} {key}", env!("CARGO_PKG_VERSION"));
    let summary = entry(client.cache().get_or_fill(&key, summarise).await?).await?.unwrap_or_default();
    match serde_json::from_slice(&summary) {
        Ok(summary) => Package::new(summary, stream),
        Err(_) => blocking(|| Package::new(Summary::of(stream.clone())?, stream)).await?,
    }
}

async fn entry(tree: Tree) -> Result<Option<Bytes>> {
    let read = move || match fs::read(tree.path().join(ENTRY)) {
        Ok(bytes) => Ok(Some(bytes.into())),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound && tree.exists() => Ok(None),
        Err(error) => Err(write_failure(tree.path(), &error).into()),
    };
    blocking(read).await?
}

/// A search from the top layer down. As in Crossplane, the first file of the name counts, in whatever folder.
struct Search {
    into: PathBuf,
    budget: Budget,
    /// What the layers above have deleted.
    hidden: Vec<PathBuf>,
}

impl Search {
    /// Gives itself back if the file is not in this layer.
    fn through(mut self, layer: File) -> oci::Result<Option<Self>> {
        let mut hides = Vec::new();
        let found = layer::find(layer, |entry| {
            let path = layer::path(entry)?;
            self.budget.count()?;
            if let Some(Whiteout::Path(hidden) | Whiteout::Contents(hidden)) = Whiteout::of(&path)? {
                hides.push(hidden);
            } else if path.ends_with(STREAM_FILE)
                && entry.header().entry_type().is_file()
                && !self.hidden.iter().any(|hidden| path.starts_with(hidden))
            {
                return keep(entry, &self.into).map(Some);
            }
            self.budget.spend(entry.size().saturating_add(path.as_os_str().len() as u64))?;
            Ok(None)
        })?;
        self.hidden.extend(hides);
        Ok(found.is_none().then_some(self))
    }
}

fn keep(entry: &mut layer::Entry, into: &Path) -> oci::Result<()> {
    if entry.size() > MAX_STREAM_BYTES {
        return Err(oci::Error::TooLarge { what: STREAM_FILE.to_owned(), limit: MAX_STREAM_BYTES });
    }
    let failed = |error| write_failure(into.parent().unwrap_or(into), &error);
    let mut compressed = File::create(into).and_then(|file| zstd::Encoder::new(file, 0)).map_err(failed)?;
    layer::copy(Path::new(STREAM_FILE), entry.size(), entry, &mut compressed)?;
    compressed.finish().map(drop).map_err(failed)
}
