//! A KCL module, packed as KCL's package manager packs it.

use std::{collections::BTreeMap, io::Write};

use flate2::{Compression, write::GzEncoder};

/// The files of a module, and what its manifest will say.
#[derive(Clone, Debug)]
pub struct Module {
    archive: Vec<u8>,
    pub(super) annotations: BTreeMap<String, String>,
}

impl Module {
    /// From paths and contents. The annotations have the name and version of its `kcl.mod`, if it has one.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let mut archive = tar::Builder::new(Vec::new());
        for (path, contents) in files {
            let mut header = tar::Header::new_gnu();
            header.set_size(contents.len() as u64);
            header.set_mode(0o644);
            archive.append_data(&mut header, path, contents.as_bytes()).unwrap();
        }
        let manifest = files.iter().find(|(path, _)| *path == "kcl.mod").map_or("", |(_, contents)| contents);
        let annotation = |field| {
            let (_, value) =
                manifest.lines().filter_map(|line| line.split_once('=')).find(|(it, _)| it.trim() == field)?;
            Some((format!("org.kcllang.package.{field}"), value.trim().trim_matches('"').to_owned()))
        };
        let annotations = ["name", "version"].into_iter().filter_map(annotation).collect();
        Self { archive: archive.into_inner().unwrap(), annotations }
    }

    /// The same, compressed.
    pub fn gzip(self) -> Self {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(&self.archive).unwrap();
        Self { archive: encoder.finish().unwrap(), ..self }
    }

    /// Sets the annotation `org.kcllang.package.FIELD`, such as `sum`.
    pub fn with(mut self, field: &str, value: &str) -> Self {
        self.annotations.insert(format!("org.kcllang.package.{field}"), value.to_owned());
        self
    }

    /// Its one layer.
    pub fn archive(&self) -> &[u8] {
        &self.archive
    }
}
