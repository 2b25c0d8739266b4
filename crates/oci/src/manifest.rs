//! Manifests and indexes, as they are read and as they are written.

use std::{collections::BTreeMap, fmt};

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use crate::{Digest, Error, Result};

pub(crate) const MEDIA_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
pub(crate) const INDEX_MEDIA_TYPE: &str = "application/vnd.oci.image.index.v1+json";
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
    /// Read only when it is needed, since some artifacts have nonsense here.
    #[serde(default)]
    pub(crate) config: Value,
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

/// What an image runs on, in Go's words.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
#[allow(missing_docs, reason = "the specification's fields")]
pub struct Platform {
    pub os: String,
    pub architecture: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
    #[serde(rename = "os.version", skip_serializing_if = "Option::is_none")]
    pub os_version: Option<String>,
}

impl Platform {
    /// Whether it is Linux on this machine's processor.
    pub fn is_native(&self) -> bool {
        let architecture = match std::env::consts::ARCH {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            other => other,
        };
        self.os == "linux" && self.architecture == architecture
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.os, self.architecture)?;
        self.variant.iter().try_for_each(|variant| write!(f, "/{variant}"))
    }
}

/// Go writes an empty list or map as `null`.
pub(crate) fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(from: D) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

impl Manifest {
    /// Refuses layers that together are larger than `limit`.
    pub fn fits(&self, what: &impl fmt::Display, limit: u64) -> Result<()> {
        if self.layers.iter().fold(0, |sum, layer| layer.size.saturating_add(sum)) > limit {
            return Err(Error::TooLarge { what: what.to_string(), limit });
        }
        Ok(())
    }

    /// Of an index: the entry for Linux on this processor, else one for any platform, else the only real one.
    pub(crate) fn choose(&self) -> Option<&Descriptor> {
        let entries = || self.manifests.iter();
        // Attestations have the platform `unknown`.
        let mut real = entries().filter(|entry| entry.platform.as_ref().is_some_and(|it| it.os != "unknown"));
        (entries().find(|entry| entry.platform.as_ref().is_some_and(Platform::is_native)))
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
    /// The digest that it has once it is pushed.
    pub fn digest(&self) -> Digest {
        Digest::of(&self.manifest())
    }

    /// What its configuration says that it runs on.
    pub fn platform(&self) -> Platform {
        serde_json::from_slice(&self.config.data).unwrap_or_default()
    }

    pub(crate) fn manifest(&self) -> Bytes {
        let describe = |Blob { media_type, data, annotations }: &Blob| {
            annotated(json!({"mediaType": media_type, "digest": Digest::of(data), "size": data.len()}), annotations)
        };
        let (config, layers) = (describe(&self.config), self.layers.iter().map(describe).collect::<Value>());
        let manifest = json!({"schemaVersion": 2, "mediaType": MEDIA_TYPE, "config": config, "layers": layers});
        annotated(manifest, &self.annotations).to_string().into()
    }
}

/// An index of images, each under its platform.
pub(crate) fn index(images: &[Artifact], annotations: &BTreeMap<String, String>) -> Bytes {
    let describe = |image: &Artifact| {
        let (manifest, platform) = (image.manifest(), image.platform());
        json!({"mediaType": MEDIA_TYPE, "digest": Digest::of(&manifest), "size": manifest.len(), "platform": platform})
    };
    let manifests: Value = images.iter().map(describe).collect();
    let index = json!({"schemaVersion": 2, "mediaType": INDEX_MEDIA_TYPE, "manifests": manifests});
    annotated(index, annotations).to_string().into()
}

fn annotated(mut value: Value, annotations: &BTreeMap<String, String>) -> Value {
    if let Some(fields) = value.as_object_mut().filter(|_| !annotations.is_empty()) {
        fields.insert("annotations".to_owned(), json!(annotations));
    }
    value
}
