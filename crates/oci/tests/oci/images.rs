//! Images, unpacked into root file systems.

use std::{fs, os::unix::fs::MetadataExt, path::Path};

use flatplane_oci::{Artifact, Blob, Image, Result};
use flatplane_test_support::{
    package::{Layer, Package},
    registry::{Guard, Registry},
};
use serde_json::json;
use tar::EntryType;
use tempfile::TempDir;

use crate::{anonymous, client, insecure, reference};

async fn unpack(registry: &Registry, layers: impl IntoIterator<Item = Layer>) -> Result<(Image, TempDir)> {
    let image = layers.into_iter().fold(Package::default(), Package::layer);
    let image = image.entrypoint(&["/bin/app"]).config("Cmd", json!(null)).config("User", json!("65532"));
    let digest = image.push(registry, "app", "v1").await.parse()?;
    let (client, cache) = client(insecure(&[registry.host()]));
    Ok((client.image(&reference(registry.host(), "app"), &digest, &anonymous()).await?, cache))
}

/// Each file with its mode and contents, each link with its target, and each empty folder with its mode.
fn list(root: &Path, below: &Path) -> Vec<String> {
    let (path, name) = (root.join(below), below.display());
    let mode = fs::symlink_metadata(&path).unwrap().mode() & 0o7777;
    if let Ok(target) = fs::read_link(&path) {
        return vec![format!("{name} -> {}", target.display())];
    }
    let Ok(entries) = fs::read_dir(&path) else {
        return vec![format!("{name} {mode:o} {}", fs::read_to_string(path).unwrap())];
    };
    let mut found: Vec<_> = entries.flat_map(|entry| list(root, &below.join(entry.unwrap().file_name()))).collect();
    found.sort();
    if found.is_empty() { vec![format!("{name}/ {mode:o}")] } else { found }
}

#[tokio::test]
async fn layers_are_applied_in_order() {
    let lower = (Layer::default().folder("./", 0o755).folder("tmp", 0o1777).folder("locked", 0o555))
        .file("usr/bin/app", 0o6755, "old")
        .entry(EntryType::Link, "usr/bin/same", 0, "/usr/bin/app", &[])
        .entry(EntryType::Char, "null", 0o666, "", &[])
        .symlink("bin", "/usr/bin")
        .file("gone/deep/file", 0o644, "")
        .file("opaque/old", 0o644, "")
        .file("opaque/sub/old", 0o644, "")
        .file("was-folder/file", 0o644, "")
        .file("was-file", 0o644, "");
    let upper = (Layer::default().file("bin/app", 0o750, "new").file(".wh.gone", 0, ""))
        .file("opaque/sub/new", 0o200, "kept")
        .file("opaque/.wh..wh..opq", 0, "")
        .file("was-folder", 0o644, "file")
        .folder("was-file", 0o750);
    let (image, _cache) = unpack(&Registry::start(Guard::Plain).await, [lower, upper]).await.unwrap();
    let expected = [
        "bin -> /usr/bin",
        "locked/ 755",
        "opaque/sub/new 600 kept",
        "tmp/ 1777",
        "usr/bin/app 750 new",
        "usr/bin/same 755 old",
        "was-file/ 750",
        "was-folder 644 file",
    ];
    assert_eq!(list(image.root.path(), Path::new("")), expected);
    assert_eq!(fs::metadata(image.root.path().join("usr/bin/app")).unwrap().mtime(), 1_000_000_000);
    assert_eq!((image.config.entrypoint, image.config.user), (vec!["/bin/app".to_owned()], "65532".to_owned()));
    assert!(image.platform.is_native());
}

#[tokio::test]
async fn nothing_outside_is_written_read_or_deleted() {
    let (registry, outside) = (Registry::start(Guard::Plain).await, TempDir::new().unwrap());
    fs::write(outside.path().join("mine"), "safe").unwrap();
    let (before, path) = (list(outside.path(), Path::new("")), outside.path().to_str().unwrap());
    let links = (Layer::default().symlink("absolute", path).symlink("file", &format!("{path}/mine")))
        .symlink("relative", &format!("{}{path}", "../".repeat(30)))
        .symlink("loop", "loop");
    let layer = Layer::default;
    for (upper, refusal) in [
        (layer().file("absolute/mine", 0o644, "x").file("relative/new", 0o644, "x"), None),
        (layer().file("absolute/.wh.mine", 0, "").file("relative/.wh..wh..opq", 0, ""), None),
        (layer().file("file", 0o600, "x").folder("absolute", 0o777), None),
        (layer().entry(EntryType::Link, "copy", 0, "file", &[]).file("copy", 0o600, "x"), None),
        (layer().entry(EntryType::Link, "copy", 0, "absolute/mine", &[]), Some("No such file")),
        (layer().entry(EntryType::Link, "copy", 0, "../pin", &[]), Some("may lead outside")),
        (layer().file(".wh...", 0, ""), Some("names no file")),
        (layer().file("loop/file", 0o644, ""), Some("is not in a folder")),
    ] {
        let error = unpack(&registry, [links.clone(), upper]).await.err().map(|error| error.to_string());
        assert_eq!(error.is_some(), refusal.is_some(), "{error:?}");
        assert!(error.unwrap_or_default().contains(refusal.unwrap_or_default()), "{refusal:?}");
        assert_eq!(list(outside.path(), Path::new("")), before);
    }
}

#[tokio::test]
async fn zstd_is_read_up_to_the_limit() {
    let registry = Registry::start(Guard::Plain).await;
    let ((client, _cache), app) = (client(insecure(&[registry.host()])), reference(registry.host(), "app:v1"));
    let pull = async |archive: &[u8]| {
        let media_type = "application/vnd.oci.image.layer.v1.tar+zstd".to_owned();
        let blob = |data: Vec<u8>| Blob { media_type: media_type.clone(), data: data.into(), annotations: [].into() };
        let layers = vec![blob(zstd::encode_all(archive, 0).unwrap())];
        let artifact = Artifact { config: blob(b"{}".to_vec()), layers, annotations: [].into() };
        client.image(&app, &client.push(&app, &artifact, &anonymous()).await.unwrap(), &anonymous()).await
    };
    let image = pull(&Layer::default().file("a", 0o644, "text").archive()).await.unwrap();
    assert_eq!(list(image.root.path(), Path::new("")), ["a 644 text"]);

    let mut header = tar::Header::new_gnu();
    header.set_path("huge").unwrap();
    header.set_size(4 << 30);
    header.set_cksum();
    assert!(pull(header.as_bytes()).await.unwrap_err().to_string().contains("larger than the limit of 4294967296"));
}
