//! The images of a real provider and a real function. Each is one layer, a `.tar.gz`, made once for its sources.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use sha2::{Digest, Sha256};

use crate::python::{FUNCTIONS, cache_dir, interpreter};

const PROVIDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../provider");

/// What a package's image runs.
#[derive(Debug)]
pub struct Runtime {
    /// The image's only layer.
    pub layer: PathBuf,
    /// Its entrypoint.
    pub entrypoint: Vec<String>,
}

/// `tests/provider`, which manages the Widgets of `group` and puts `release` in their status. It needs Go.
pub fn provider(group: &str, release: &str) -> Runtime {
    let layer = layer("provider", PROVIDER, "", |scratch, layer| {
        // Without optimisation and debug information, a first build takes half the time.
        let flags = ["-buildvcs=false", "-trimpath", "-ldflags=-s -w", "-gcflags=all=-N -l -dwarf=false", "-o"];
        let mut build = Command::new("go");
        run(build.arg("build").args(flags).arg(scratch.join("provider")).env("CGO_ENABLED", "0").current_dir(PROVIDER));
        let flags = ["--use-compress-program=gzip -1", "--owner=0", "--group=0", "--mode=755", "-cf"];
        run(Command::new("tar").args(flags).arg(layer).arg("provider").current_dir(scratch));
    });
    Runtime { layer, entrypoint: vec!["/provider".into(), format!("--group={group}"), format!("--release={release}")] }
}

/// The YAML of the CRD and the webhook configuration that go with [`provider`].
pub fn provider_objects(group: &str) -> String {
    include_str!("../../provider/objects.yaml").replace("GROUP", group)
}

/// `tests/functions/packaged.py` on this machine's Python. A script finds `release` in `state["release"]`.
pub fn function(release: &str) -> Runtime {
    let python = interpreter();
    let layer = layer("function", FUNCTIONS, python.to_str().unwrap(), |_, layer| {
        run(Command::new(&python).arg(Path::new(FUNCTIONS).join("layer.py")).arg(layer));
    });
    let entrypoint = ["/python/bin/python3", "/function/packaged.py", &format!("--release={release}")];
    Runtime { layer, entrypoint: entrypoint.map(String::from).into() }
}

/// What stands in for the stock image of `python`, `nodejs` or `go`: this machine's own, in /usr/bin.
pub fn language(name: &str) -> PathBuf {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../runtimes/stock_layer.py");
    run(Command::new("python3").args([script, name]).arg(cache_dir().join("test-layers"))).trim_end().into()
}

/// The cached layer for the files in `sources` and for `salt`. `make` gets a scratch folder and the path to write.
fn layer(name: &str, sources: &str, salt: &str, make: impl FnOnce(&Path, &Path)) -> PathBuf {
    let mut files: Vec<PathBuf> = fs::read_dir(sources).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.is_file());
    files.sort();
    let hash =
        files.iter().fold(Sha256::new_with_prefix(salt), |hash, file| hash.chain_update(fs::read(file).unwrap()));
    let folder = cache_dir().join("test-layers");
    let layer = folder.join(format!("{name}-{}.tar.gz", hex::encode(&hash.finalize()[..8])));

    fs::create_dir_all(&folder).unwrap();
    let lock = File::create(folder.join(name).with_extension("lock")).unwrap();
    lock.lock().unwrap();
    if !layer.exists() {
        let scratch = tempfile::tempdir_in(&folder).unwrap();
        let partial = scratch.path().join("layer");
        make(scratch.path(), &partial);
        fs::rename(partial, &layer).unwrap();
    }
    layer
}

/// What it printed.
fn run(command: &mut Command) -> String {
    let output = command.output();
    let output = output.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}; scripts/test installs it"));
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}
