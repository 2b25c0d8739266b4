//! Finding a module among the folders of a download.

use std::path::{Path, PathBuf};

use crate::{
    bounds::Bounds,
    document::{self, Document},
    error::Problem,
    version, walk,
};

/// A module by what its kcl.mod calls it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Wanted {
    pub(crate) name: String,
    pub(crate) version: Option<String>,
}

impl Wanted {
    /// Reads `NAME` or `NAME:VERSION`.
    pub(crate) fn parse(text: &str) -> Self {
        let (name, version) = text.split_once(':').unwrap_or((text, ""));
        Self { name: name.to_owned(), version: (!version.is_empty()).then(|| version.to_owned()) }
    }

    /// The first folder at or below `root` with that name and version, or with the latest version if none is given.
    pub(crate) fn find(&self, root: &Path, bounds: &Bounds) -> Result<PathBuf, Problem> {
        let folders = walk::walk(root).map_err(Problem::Io)?.into_iter().filter(|(_, metadata)| metadata.is_dir());
        let modules = folders.filter_map(|(folder, _)| Some((package_in(&folder, bounds)?, folder)));
        let named = modules.filter(|((name, _), _)| *name == self.name).map(|((_, version), folder)| (version, folder));
        let named = named.collect::<Vec<_>>();
        let found = match &self.version {
            Some(wanted) => named.iter().find(|(version, _)| version == wanted),
            None => version::latest(&named, |(version, _)| version).or(named.first()),
        };
        found.map(|(_, folder)| folder.clone()).ok_or_else(|| {
            let versions = named.iter().map(|(version, _)| version.as_str()).collect::<Vec<_>>().join(", ");
            Problem::Layout(match &self.version {
                Some(wanted) if !named.is_empty() => format!("its {} has version {versions}, not {wanted}", self.name),
                _ => format!("it has no kcl.mod whose package is named {}", self.name),
            })
        })
    }
}

/// The name and version in a folder's kcl.mod. A broken one may be another module's, so is passed over.
fn package_in(folder: &Path, bounds: &Bounds) -> Option<(String, String)> {
    let text = document::read(&bounds.optional(&folder.join("kcl.mod"), "").ok()??, "").ok()?;
    let package = Document { file: "", text: &text, first_line: 1 }.read(|top| {
        let Some(package) = top.get("package")? else { return Ok(None) };
        Ok(package.text("name")?.zip(Some(package.text("version")?.unwrap_or_default())))
    });
    package.ok()?
}

/// The one folder below `root` that go-getter's `//subdir` matches.
pub(crate) fn subdir(root: &Path, pattern: &str, bounds: &Bounds) -> Result<PathBuf, Problem> {
    let mut matches = vec![root.to_owned()];
    for step in pattern.split('/').filter(|step| !matches!(*step, "" | ".")) {
        if step == ".." {
            return Err(Problem::Escapes(format!("//{pattern}")));
        }
        let step = glob::Pattern::new(step).map_err(|error| Problem::Address(format!("//{pattern}: {}", error.msg)))?;
        let children = matches.iter().flat_map(|folder| walk::children(folder).unwrap_or_default());
        let children = children.filter(|child| child.file_name().is_some_and(|name| step.matches_path(name.as_ref())));
        matches = children.filter_map(|child| bounds.resolve(&child, pattern).ok()).collect();
        matches.sort();
        matches.dedup();
    }
    match matches.as_slice() {
        [folder] if folder.is_dir() => Ok(folder.clone()),
        [_, _, ..] => Err(Problem::Layout(format!("//{pattern} matches more than one folder"))),
        _ => Err(Problem::Layout(format!("it has no folder {pattern}"))),
    }
}
