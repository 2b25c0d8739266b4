//! An image as one file, as `docker save` writes it. A `.xpkg` file is one of these.

use std::{
    collections::{BTreeSet, HashMap},
    io::{self, Read, Write},
    iter::once,
    path::{Path, PathBuf},
};

use bytes::Bytes;
use flatplane_oci::{
    Artifact, Blob, Digest,
    layer::{self, Budget},
};
use serde::Deserialize;
use serde_json::json;

use crate::{Error, Result};

const MANIFEST: &str = "manifest.json";

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Listed {
    config: PathBuf,
    layers: Option<Vec<PathBuf>>,
}

/// Reads the one image in a file, into memory. Errors call it `name`. It blocks.
pub fn read_file(name: &str, file: impl Read) -> Result<Artifact> {
    let (mut files, mut links, mut budget) = (HashMap::new(), HashMap::new(), Budget::for_image());
    let read = layer::each(file, |entry| {
        let path = layer::path(entry)?;
        budget.count()?;
        budget.spend(entry.size())?;
        let (kind, target) = (entry.header().entry_type(), layer::target(entry)?);
        if kind.is_symlink() || kind.is_hard_link() {
            // Docker stores a layer that it has twice as a link from one folder to the next.
            links.insert(path, target.strip_prefix("..").unwrap_or(&target).to_owned());
        } else if kind.is_file() {
            let mut contents = Vec::new();
            layer::copy(&path, entry.size(), entry, &mut contents)?;
            files.insert(path, Bytes::from(contents));
        }
        Ok(())
    });
    read.map_err(|error| Error::invalid(name, error))?;

    let invalid = |why: &str| Error::invalid(name, format!("{why}; make it with `xpkg build` or `docker save`"));
    let get = |path: &Path| {
        let found = files.get(links.get(path).map_or(path, PathBuf::as_path)).cloned();
        found.ok_or_else(|| invalid(&format!("it has no {}", path.display())))
    };
    let listed: Vec<Listed> =
        serde_json::from_slice(&get(Path::new(MANIFEST))?).map_err(|_| invalid("its manifest.json is not valid"))?;
    let [Listed { config, layers }] = listed.as_slice() else {
        return Err(invalid(&format!("it holds {} images, not one", listed.len())));
    };
    let layers = layers.iter().flatten().map(|path| super::layer(get(path)?)).collect::<Result<_>>()?;
    Ok(super::image(get(config)?, layers))
}

/// Writes an image. It blocks.
pub fn write_file(image: &Artifact, file: impl Write) -> io::Result<()> {
    let config = Digest::of(&image.config.data).to_string();
    let name = |layer: &Blob| format!("{}.tar.gz", Digest::of(&layer.data).as_str().trim_start_matches("sha256:"));
    let layers: Vec<String> = image.layers.iter().map(name).collect();
    let (mut archive, mut written) = (tar::Builder::new(file), BTreeSet::new());
    for (name, blob) in once((&config, &image.config)).chain(layers.iter().zip(&image.layers)) {
        if written.insert(name) {
            append(&mut archive, name, &blob.data)?;
        }
    }
    let manifest = json!([{"Config": config, "RepoTags": null, "Layers": layers}]);
    append(&mut archive, MANIFEST, manifest.to_string().as_bytes())?;
    archive.into_inner()?.flush()
}

/// Adds a file that belongs to root and has no time.
pub(super) fn append(archive: &mut tar::Builder<impl Write>, name: &str, contents: &[u8]) -> io::Result<()> {
    let mut header = tar::Header::new_ustar();
    header.set_entry_type(tar::EntryType::Regular);
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header.set_size(contents.len() as u64);
    archive.append_data(&mut header, name, contents)
}
