//! Makes a package from a folder of YAML. The result depends on nothing but the files' names and contents.

mod file;
mod sources;

use std::{collections::BTreeMap, io::Write, path::PathBuf};

use bytes::Bytes;
use flate2::write::GzEncoder;
use flatplane_api::package::PackageKind;
use flatplane_object::{Object, yaml};
use flatplane_oci::{self as oci, Artifact, Blob, Digest, layer::Compression};
use serde_json::{Value, json};

pub use self::file::{read_file, write_file};
pub use self::sources::holds_cases;
use crate::{
    ANNOTATION, BASE, Error, MAX_STREAM_BYTES, Result, STREAM_FILE,
    kinds::{self, Role},
    package::{self, Document},
};

const EXAMPLES_FILE: &str = ".up/examples.yaml";
const EXAMPLES: &str = "upbound";
const CONFIG_TYPE: &str = "application/vnd.oci.image.config.v1+json";
const NO_TIME: &str = "0001-01-01T00:00:00Z";

/// What a package is made from.
#[derive(Clone, Debug)]
pub struct Recipe {
    /// The folder with `crossplane.yaml`.
    pub root: PathBuf,
    /// A folder of examples, which need not exist. As in Crossplane's CLI, no file whose path begins so is installed.
    pub examples: PathBuf,
    /// Patterns of files to leave out, from the top of either folder. `*` does not match a slash.
    pub ignore: Vec<String>,
    /// The image that it runs.
    pub runtime: Option<Artifact>,
}

/// A package that is ready to push.
#[derive(Clone, Debug)]
pub struct Built {
    /// The name in its meta object.
    pub name: String,
    /// Its image.
    pub image: Artifact,
}

/// Builds a package. It blocks.
pub fn build(recipe: Recipe) -> Result<Built> {
    let (meta, stream) = stream(&recipe)?;
    let mut added = vec![(BASE, archive(STREAM_FILE, stream.as_bytes())?)];
    if let Some(examples) = sources::examples(&recipe)? {
        added.push((EXAMPLES, archive(EXAMPLES_FILE, examples.as_bytes())?));
    }
    let (mut config, mut layers) = (json!({"architecture": "", "os": "", "created": NO_TIME, "history": []}), vec![]);
    if let Some(runtime) = recipe.runtime {
        config = serde_json::from_slice(&runtime.config.data).unwrap_or_default();
        layers = runtime.layers.into_iter().map(|blob| layer(blob.data)).collect::<Result<_>>()?;
    }
    let invalid = || Error::invalid("the runtime image", "its configuration does not describe its layers");
    let mut config = Object::from_value(config).ok_or_else(invalid)?;
    let mut ids = config.items(&["rootfs", "diff_ids"]).to_vec();
    if ids.len() != layers.len() {
        return Err(invalid());
    }
    // The runtime may be a package itself, whose package.yaml must not win.
    let mut labels = config.strings(&["config", "Labels"]);
    labels.retain(|label, _| !label.starts_with(&format!("{ANNOTATION}:")));
    for (role, archive) in added {
        ids.push(json!(Digest::of(&archive)));
        let layer = layer(archive)?;
        labels.insert(label(&layer), role.to_owned());
        layers.push(layer);
        if let Some(Value::Array(history)) = config.fields_mut().get_mut("history") {
            history.push(json!({"created": NO_TIME}));
        }
    }
    config.set(&["rootfs"], json!({"type": "layers", "diff_ids": ids}));
    config.set(&["config", "Labels"], json!(labels));
    Ok(Built { name: meta.name().to_owned(), image: image(config.as_value().to_string().into(), layers) })
}

/// The meta object, and the text of `package.yaml`.
fn stream(recipe: &Recipe) -> Result<(Object, String)> {
    let (root, mut documents) = (format!("the folder {:?}", recipe.root), Vec::new());
    let (kind, mut meta) = package::sort(&root, sources::documents(recipe)?, |document| documents.push(document))?;
    for Document { object, place } in &documents {
        if kinds::role(kind, &object.kind()) == Role::Misplaced {
            let why = format!("a {} cannot hold a {}; remove it, or pass --ignore", kind.name(), object.kind().name());
            return Err(Error::invalid(place, why));
        }
    }
    if meta.name().is_empty() {
        return Err(Error::invalid(root, format!("its {} has no metadata.name", kind.name())));
    }
    // Crossplane's CLI drops an empty list, which leaves a function able to compose.
    if kind == PackageKind::Function && meta.items(&["spec", "capabilities"]).is_empty() {
        meta.remove(&["spec", "capabilities"]);
    }
    let objects = std::iter::once(&meta).chain(documents.iter().map(|document| &document.object));
    let stream: String = objects.map(|object| format!("---\n{}", yaml::to_string(object.as_value()))).collect();
    if stream.len() as u64 > MAX_STREAM_BYTES {
        return Err(oci::Error::TooLarge { what: STREAM_FILE.to_owned(), limit: MAX_STREAM_BYTES }.into());
    }
    Ok((meta, stream))
}

fn archive(name: &str, contents: &[u8]) -> Result<Bytes> {
    let mut archive = tar::Builder::new(Vec::new());
    let written = file::append(&mut archive, name, contents).and_then(|()| archive.into_inner());
    written.map(Bytes::from).map_err(|error| Error::invalid(name, error))
}

/// A layer from an archive, which it compresses unless it is already.
fn layer(archive: Bytes) -> Result<Blob> {
    let gzip = || {
        let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(&archive).and_then(|()| encoder.finish()).map_err(|error| Error::invalid("a layer", error))
    };
    let (compression, data) = match Compression::of(&archive) {
        Compression::None => ("gzip", gzip()?.into()),
        Compression::Gzip => ("gzip", archive),
        Compression::Zstd => ("zstd", archive),
    };
    let media_type = format!("application/vnd.oci.image.layer.v1.tar+{compression}");
    Ok(Blob { media_type, data, annotations: BTreeMap::new() })
}

/// A package file has no place for a layer's annotation, so it waits under this label of the configuration.
fn label(layer: &Blob) -> String {
    format!("{ANNOTATION}:{}", Digest::of(&layer.data))
}

/// An image whose layers have the annotations that its labels hold for them.
fn image(config: Bytes, mut layers: Vec<Blob>) -> Artifact {
    let described: Value = serde_json::from_slice(&config).unwrap_or_default();
    for layer in &mut layers {
        let role = described.pointer("/config/Labels").and_then(|labels| labels.get(label(layer))?.as_str());
        layer.annotations.extend(role.map(|role| (ANNOTATION.to_owned(), role.to_owned())));
    }
    let config = Blob { media_type: CONFIG_TYPE.to_owned(), data: config, annotations: BTreeMap::new() };
    Artifact { config, layers, annotations: BTreeMap::new() }
}
