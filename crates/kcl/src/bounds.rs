//! Where a path that a user or a module wrote may lead.

use std::{
    fs, io,
    path::{self, Component, Path, PathBuf},
    sync::Arc,
};

use crate::{Files, error::Problem};

/// The folders that a path must lie in, once its links are resolved.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Bounds {
    /// The machine's files, as far as the operator allows.
    Machine(Arc<Files>),
    /// What was downloaded into this folder, whose path has no links.
    Tree(PathBuf),
}

impl Bounds {
    /// The absolute path, with no links, of something that exists within the bounds.
    ///
    /// The error is the same for every path outside them, whether or not it exists.
    pub(crate) fn resolve(&self, path: &Path, shown: &str) -> Result<PathBuf, Problem> {
        let unreadable = |cause| Problem::Unreadable { path: shown.to_owned(), cause };
        let path = clean(&path::absolute(path).map_err(unreadable)?);
        match path.canonicalize() {
            Ok(real) if self.contain(&real) => return Ok(real),
            Ok(_) => {}
            Err(cause) if self.are_open() || self.miss(&path) => return Err(unreadable(cause)),
            Err(_) => {}
        }
        Err(match self {
            Self::Machine(_) => Problem::NotAllowed,
            Self::Tree(_) => Problem::Escapes(shown.to_owned()),
        })
    }

    /// As [`Self::resolve`], for what need not exist.
    pub(crate) fn optional(&self, path: &Path, shown: &str) -> Result<Option<PathBuf>, Problem> {
        match path.symlink_metadata() {
            Err(cause) if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
            _ => self.resolve(path, shown).map(Some),
        }
    }

    /// Whether a path that has no links lies within the bounds.
    pub(crate) fn contain(&self, real: &Path) -> bool {
        match self {
            Self::Tree(root) => real.starts_with(root),
            Self::Machine(files) => match &**files {
                Files::Any => true,
                Files::Under(folders) => folders.iter().flat_map(fs::canonicalize).any(|root| real.starts_with(root)),
            },
        }
    }

    /// The nearest folder at or above `real`, and within the bounds, that has a kcl.mod.
    pub(crate) fn module_of<'a>(&self, real: &'a Path) -> Option<&'a Path> {
        real.ancestors()
            .take_while(|folder| self.contain(folder))
            .find(|folder| folder.join("kcl.mod").symlink_metadata().is_ok())
    }

    /// Whether any file of the machine may be named.
    pub(crate) fn are_open(&self) -> bool {
        matches!(self, Self::Machine(files) if **files == Files::Any)
    }

    /// Whether `path` is missing from a folder within the bounds, and not at the far end of a link.
    fn miss(&self, path: &Path) -> bool {
        let last = path.ancestors().find(|path| path.symlink_metadata().is_ok());
        last.and_then(|path| path.canonicalize().ok()).is_some_and(|real| self.contain(&real))
    }
}

/// Takes `.` and `..` out of an absolute path without asking the file system, as kpm does.
pub(crate) fn clean(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut clean, component| {
        if component == Component::ParentDir {
            clean.pop();
        } else {
            clean.push(component);
        }
        clean
    })
}
