//! Crossplane packages and their layers, built by hand and pushed to a [`Registry`].

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tar::{EntryType, Header};

use crate::registry::Registry;

/// The entries of one layer, in order.
#[derive(Clone, Debug, Default)]
pub struct Layer(Vec<u8>);

impl Layer {
    /// Adds a file.
    pub fn file(self, path: &str, mode: u32, contents: impl AsRef<[u8]>) -> Self {
        self.entry(EntryType::Regular, path, mode, "", contents.as_ref())
    }

    /// Adds a folder.
    pub fn folder(self, path: &str, mode: u32) -> Self {
        self.entry(EntryType::Directory, path, mode, "", &[])
    }

    /// Adds a symbolic link.
    pub fn symlink(self, path: &str, target: &str) -> Self {
        self.entry(EntryType::Symlink, path, 0o777, target, &[])
    }

    /// Adds anything.
    pub fn entry(mut self, kind: EntryType, path: &str, mode: u32, target: &str, contents: &[u8]) -> Self {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(1_000_000_000);
        header.set_size(contents.len() as u64);
        let mut archive = tar::Builder::new(Vec::new());
        match target {
            "" => archive.append_data(&mut header, path, contents).unwrap(),
            target => archive.append_link(&mut header, path, target).unwrap(),
        }
        self.0.extend_from_slice(archive.get_ref());
        self
    }

    /// As a plain tar archive.
    pub fn archive(&self) -> Vec<u8> {
        [self.0.as_slice(), &[0; 1024]].concat()
    }
}

/// An image, which is a package if it has a `package.yaml`.
#[derive(Clone, Debug, Default)]
pub struct Package {
    yaml: Option<String>,
    layers: Vec<Vec<u8>>,
    config: Value,
}

impl Package {
    /// From the text of its `package.yaml`, which becomes the top layer, annotated as the base. The default has none.
    pub fn new(yaml: &str) -> Self {
        Self { yaml: Some(yaml.to_owned()), ..Self::default() }
    }

    /// Adds a layer of its runtime.
    pub fn layer(self, layer: Layer) -> Self {
        self.archive(layer.archive())
    }

    /// Adds a layer of its runtime from a plain tar archive.
    pub fn archive(mut self, archive: Vec<u8>) -> Self {
        self.layers.push(archive);
        self
    }

    /// Sets the program that it runs.
    pub fn entrypoint(self, command: &[&str]) -> Self {
        self.config("Entrypoint", json!(command))
    }

    /// Sets a field of its configuration, such as `Env`, `Cmd`, `User` or `WorkingDir`.
    pub fn config(mut self, field: &str, value: Value) -> Self {
        self.config[field] = value;
        self
    }

    /// Pushes it for this machine's processor, and returns its digest.
    pub async fn push(&self, registry: &Registry, repository: &str, tag: &str) -> String {
        let base = self.yaml.as_ref().map(|yaml| Layer::default().file("package.yaml", 0o644, yaml).archive());
        let (mut layers, mut ids) = (Vec::new(), Vec::new());
        for archive in self.layers.iter().chain(&base) {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::none());
            encoder.write_all(archive).unwrap();
            let kind = "application/vnd.oci.image.layer.v1.tar+gzip";
            layers.push(registry.push_blob(repository, kind, &encoder.finish().unwrap()).await);
            ids.push(format!("sha256:{}", hex::encode(Sha256::digest(archive))));
        }
        if base.is_some() {
            layers.last_mut().unwrap()["annotations"] = json!({"io.crossplane.xpkg": "base"});
        }
        let config = json!({
            "os": "linux",
            "architecture": if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" },
            "config": self.config,
            "rootfs": {"type": "layers", "diff_ids": ids},
        });
        let kind = "application/vnd.oci.image.config.v1+json";
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": "application/vnd.oci.image.manifest.v1+json",
            "config": registry.push_blob(repository, kind, config.to_string().as_bytes()).await,
            "layers": layers,
        });
        registry.push_manifest(repository, tag, &manifest).await
    }
}
