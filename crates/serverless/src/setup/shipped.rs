//! The Runtimes and the Bundle that come with the binary.

use flatplane_object::{Object, yaml};

/// Each file in a folder of `runtimes/`: its path from there, and its text.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/runtimes.rs"));
/// The program that downloads, checks and unpacks a source.
pub const UNPACK: &str = include_str!("../../../../runtimes/unpack.py");
const MANIFEST: &str = "runtime.yaml";

/// The objects. A Runtime's `files` are those beside its manifest.
pub fn shipped() -> Result<Vec<Object>, String> {
    let mut objects = Vec::new();
    for (path, text) in FILES.iter().filter(|(path, _)| path.starts_with("bundles/") || path.ends_with(MANIFEST)) {
        for document in yaml::read_objects(text.as_bytes()).map_err(|error| format!("runtimes/{path}:{error}"))? {
            let (mut object, folder) = (document.object, path.strip_suffix(MANIFEST));
            let beside = FILES.iter().filter_map(|(path, text)| Some((path.strip_prefix(folder?)?, *text)));
            beside
                .filter(|(name, _)| *name != MANIFEST)
                .for_each(|(name, text)| object.set(&["spec", "files", name], text));
            objects.push(object);
        }
    }
    Ok(objects)
}
