//! Manifests and indexes, as they are read and as they are written.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use crate::Digest;

pub(crate) const MEDIA_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
pub(crate) const ACCEPT: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";

/// An image or an artifact.
#[derive(Clone, Debug, Deserialize)]
pub struct Manifest {
    /// From the lowest up.
    #[serde(default, deserialize_with = "or_default")]
    pub layers: Vec<Descriptor>,
    /// What its author says about it.
    #[serde(default, deserialize_with = "or_default")]
    pub annotations: BTreeMap<String, String>,
    /// Only an index has these.
    #[serde(default, deserialize_with = "or_default")]
    pub(crate) manifests: Vec<Descriptor>,
}

/// A manifest's mention of other content.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs, reason = "the specification's fields")]
pub struct Descriptor {
    #[serde(default)]
    pub media_type: String,
    pub digest: Digest,
    pub size: u64,
    #[serde(default, deserialize_with = "or_default")]
    pub annotations: BTreeMap<String, String>,
    platform: Option<Platform>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Platform {
    os: String,
    architecture: String,
}

/// Go writes an empty list or map as `null`.
pub(crate) fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(from: D) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

impl Manifest {
    /// Of an index: the entry for Linux on this processor, else one for any platform, else the only real one.
    pub(crate) fn choose(&self) -> Option<&Descriptor> {
        let architecture = match std::env::consts::ARCH {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            other => other,
        };
        let entries = || self.manifests.iter();
        let native = |platform: &Platform| platform.os == "linux" && platform.architecture == architecture;
        // Attestations have the platform `unknown`.
        let mut real = entries().filter(|entry| entry.platform.as_ref().is_some_and(|it| it.os != "unknown"));
        (entries().find(|entry| entry.platform.as_ref().is_some_and(native)))
            .or_else(|| entries().find(|entry| entry.platform.is_none()))
            .or_else(|| real.next().filter(|_| real.next().is_none()))
    }
}

/// Something to push.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "the specification's fields")]
pub struct Artifact {
    pub config: Blob,
    pub layers: Vec<Blob>,
    pub annotations: BTreeMap<String, String>,
}

/// A layer or a configuration to push.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "the specification's fields")]
pub struct Blob {
    pub media_type: String,
    pub data: Bytes,
    pub annotations: BTreeMap<String, String>,
}

impl Artifact {
    pub(crate) fn manifest(&self) -> Bytes {
        let describe = |Blob { media_type, data, annotations }: &Blob| {
            annotated(json!({"mediaType": media_type, "digest": Digest::of(data), "size": data.len()}), annotations)
        };
        let (config, layers) = (describe(&self.config), self.layers.iter().map(describe).collect::<Value>());
        let manifest = json!({"schemaVersion": 2, "mediaType": MEDIA_TYPE, "config": config, "layers": layers});
        annotated(manifest, &self.annotations).to_string().into()
    }
}

fn annotated(mut value: Value, annotations: &BTreeMap<String, String>) -> Value {
    if let Some(fields) = value.as_object_mut().filter(|_| !annotations.is_empty()) {
        fields.insert("annotations".to_owned(), json!(annotations));
    }
    value
}
