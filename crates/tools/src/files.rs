//! The one way that users' files and folders of objects are read.

use std::{
    fmt::Display,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use flatplane_object::{
    DecodeError, Object, fieldpath,
    yaml::{self, Document},
};

use crate::Error;

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// An object that knows where it was written.
#[derive(Clone, Debug)]
pub struct Source {
    document: Document,
    file: Arc<(PathBuf, Vec<u8>)>,
    /// Its path, if it is written within another object.
    within: String,
}

impl Source {
    /// The object.
    pub fn object(&self) -> &Object {
        &self.document.object
    }

    /// The object alone.
    pub fn into_object(self) -> Object {
        self.document.object
    }

    /// The object that is written within this one, at `path`.
    pub(crate) fn part(&self, path: &str) -> Option<Self> {
        let value = path.parse::<fieldpath::Path>().ok()?.get(self.object().as_value()).ok()?;
        let document = Document { object: Object::from_value(value.clone())?, line: self.document.line };
        Some(Self { document, file: self.file.clone(), within: self.whole_path(path) })
    }

    fn whole_path(&self, path: &str) -> String {
        let dot = if self.within.is_empty() || path.is_empty() || path.starts_with('[') { "" } else { "." };
        format!("{}{dot}{path}", self.within)
    }

    /// `FILE:LINE:COLUMN` of the field at `path`, or of the nearest thing around it.
    pub fn place(&self, path: &str) -> String {
        let (line, column) = self.document.locate(&self.file.1, &self.whole_path(path));
        format!("{}:{line}:{column}", self.file.0.display())
    }

    /// An error about the field at `path`.
    pub fn error(&self, path: &str, message: impl Display) -> Error {
        Error(format!("{}: {message}", self.place(path)))
    }

    /// An error from reading the object as a typed one.
    pub fn misshapen(&self, error: &DecodeError) -> Error {
        self.error(&error.path, error)
    }

    /// Checks that each of these dotted paths holds a string.
    pub fn require(&self, paths: &[&str]) -> Result<(), Error> {
        let missing = paths.iter().find(|path| self.object().text(&Vec::from_iter(path.split('.'))).is_none());
        missing.map_or(Ok(()), |path| Err(self.error(path, format!("{path} is missing, or is not a string"))))
    }
}

/// The objects of a file, or of the `.yaml`, `.yml` and `.json` files directly in a folder, in order.
pub fn read(path: &Path) -> Result<Vec<Source>, Error> {
    let files = if path.is_dir() { list(path, &EXTENSIONS, false)? } else { vec![path.to_owned()] };
    let mut sources = Vec::new();
    for file in files {
        let bytes = bytes(&file)?;
        sources.extend(parse(file, bytes)?);
    }
    Ok(sources)
}

/// The objects in `bytes`, which errors call `file`.
pub(crate) fn parse(file: PathBuf, bytes: Vec<u8>) -> Result<Vec<Source>, Error> {
    let documents = yaml::read_objects(&bytes).map_err(|error| format!("{}:{error}", file.display()))?;
    let file = Arc::new((file, bytes));
    Ok(documents.into_iter().map(|document| Source { document, file: file.clone(), within: String::new() }).collect())
}

/// As [`read`], where there has to be at least one.
pub fn read_some(path: &Path) -> Result<Vec<Source>, Error> {
    Some(read(path)?)
        .filter(|sources| !sources.is_empty())
        .ok_or_else(|| Error(format!("{} holds no Kubernetes object", path.display())))
}

pub(crate) fn bytes(file: &Path) -> Result<Vec<u8>, Error> {
    fs::read(file).map_err(|error| unreadable(file, &error))
}

/// The files in `folder` with these extensions, sorted. It is an error if there are none.
pub(crate) fn list(folder: &Path, extensions: &[&str], recursive: bool) -> Result<Vec<PathBuf>, Error> {
    let (mut folders, mut files) = (vec![folder.to_owned()], Vec::new());
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(&folder).map_err(|error| unreadable(&folder, &error))? {
            let path = entry.map_err(|error| unreadable(&folder, &error))?.path();
            if path.is_dir() {
                folders.extend((recursive && !path.is_symlink()).then_some(path));
            } else if path
                .extension()
                .is_some_and(|found| extensions.iter().any(|wanted| found.eq_ignore_ascii_case(wanted)))
            {
                files.push(path);
            }
        }
    }
    files.sort();
    if files.is_empty() {
        return Err(Error(format!("{} has no file that ends in .{}", folder.display(), extensions.join(" or ."))));
    }
    Ok(files)
}

/// The `wanted` files at any depth under `folder`, sorted. Hidden names and links to folders are passed over.
pub(crate) fn find(folder: &Path, wanted: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>, Error> {
    let (mut folders, mut files) = (vec![folder.to_owned()], Vec::new());
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(&folder).map_err(|error| unreadable(&folder, &error))? {
            let entry = entry.map_err(|error| unreadable(&folder, &error))?;
            match entry.path() {
                _ if entry.file_name().as_encoded_bytes().starts_with(b".") => {}
                path if path.is_dir() => folders.extend((!path.is_symlink()).then_some(path)),
                path => files.extend(wanted(&path).then(|| path.strip_prefix(".").unwrap_or(&path).to_owned())),
            }
        }
    }
    files.sort();
    Ok(files)
}

/// Whether [`read`] would take this file from a folder.
pub(crate) fn holds_objects(file: &Path) -> bool {
    file.extension().is_some_and(|found| EXTENSIONS.iter().any(|wanted| found.eq_ignore_ascii_case(wanted)))
}

fn unreadable(path: &Path, error: &std::io::Error) -> Error {
    Error(format!("cannot read {}: {error}", path.display()))
}
