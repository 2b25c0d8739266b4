//! Reading tar archives that anybody may have made, however they are compressed.

use std::{
    cell::Cell,
    io::{self, BufReader, Cursor, Read},
    path::{Component, Path, PathBuf},
};

use flate2::bufread::MultiGzDecoder;
use tar::Archive;

use crate::{Error, Result};

const MAX_DEPTH: usize = 128;
/// What may come between two files' contents. Long names and extended headers are read into memory.
const MAX_HEADER_BYTES: u64 = 64 << 10;
const WHITEOUT: &str = ".wh.";
const OPAQUE: &str = ".wh..wh..opq";

/// A file, folder or link in an archive.
pub type Entry<'a, 'b> = tar::Entry<'a, Rationed<'b>>;

/// How an archive is compressed. Media types do not tell: KCL's own tools label a plain archive as gzipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Compression {
    None,
    Gzip,
    Zstd,
}

impl Compression {
    /// By the archive's first bytes.
    pub fn of(start: &[u8]) -> Self {
        match start {
            [0x1f, 0x8b, ..] => Self::Gzip,
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Self::Zstd,
            _ => Self::None,
        }
    }
}

/// Shows `visit` each entry, until it breaks off with a value. What it leaves unread counts towards no limit of this
/// function, so it must bound the sizes of the entries itself. It blocks.
pub fn find<T>(mut archive: impl Read, mut visit: impl FnMut(&mut Entry) -> Result<Option<T>>) -> Result<Option<T>> {
    let mut start = Vec::new();
    if archive.by_ref().take(4).read_to_end(&mut start).map_err(unreadable)? == 0 {
        return Err(Error::Archive("it is empty".to_owned()));
    }
    let compression = Compression::of(&start);
    let archive = BufReader::new(Cursor::new(start).chain(archive));
    let reader: Box<dyn Read> = match compression {
        Compression::None => Box::new(archive),
        Compression::Gzip => Box::new(MultiGzDecoder::new(archive)),
        Compression::Zstd => Box::new(zstd::Decoder::with_buffer(archive).map_err(unreadable)?),
    };
    let allowance = Cell::new(MAX_HEADER_BYTES);
    let mut archive = Archive::new(Rationed { reader, allowance: &allowance });
    for entry in archive.entries().map_err(unreadable)? {
        let mut entry = entry.map_err(unreadable)?;
        allowance.set(u64::MAX);
        if let Some(found) = visit(&mut entry)? {
            return Ok(Some(found));
        }
        let passed = u64::MAX - allowance.get();
        allowance.set(entry.size().saturating_sub(passed).saturating_add(MAX_HEADER_BYTES));
    }
    Ok(None)
}

/// [`find`], to the end.
pub fn each(archive: impl Read, mut visit: impl FnMut(&mut Entry) -> Result<()>) -> Result<()> {
    find(archive, |entry| visit(entry).map(|()| None::<()>)).map(drop)
}

/// An entry's name, as a path below the archive's top.
pub fn path(entry: &Entry) -> Result<PathBuf> {
    inside(&entry.path().map_err(unreadable)?)
}

/// What a link leads to, as it is written.
pub fn target(entry: &Entry) -> Result<PathBuf> {
    Ok(entry.link_name().map_err(unreadable)?.unwrap_or_default().into_owned())
}

/// An entry that hides something in the layers below.
#[derive(Debug)]
pub enum Whiteout {
    /// This path, and all under it.
    Path(PathBuf),
    /// All that is in this folder.
    Contents(PathBuf),
}

impl Whiteout {
    /// What the entry of this name hides, if it is a whiteout.
    pub fn of(path: &Path) -> Result<Option<Self>> {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name().and_then(|name| name.to_str())) else {
            return Ok(None);
        };
        match name.strip_prefix(WHITEOUT) {
            None => Ok(None),
            Some(_) if name == OPAQUE => Ok(Some(Self::Contents(folder.to_owned()))),
            Some("" | "." | "..") => Err(Error::Archive(format!("the whiteout {path:?} names no file"))),
            Some(hidden) => Ok(Some(Self::Path(folder.join(hidden)))),
        }
    }
}

/// A name as a path below the folder. A leading slash is dropped, as tar drops it.
pub(crate) fn inside(name: &Path) -> Result<PathBuf> {
    if name.components().any(|part| part == Component::ParentDir) {
        return Err(Error::Archive(format!("the path {name:?} may lead outside it")));
    }
    if name.components().count() > MAX_DEPTH {
        return Err(Error::Archive(format!("it has folders more than {MAX_DEPTH} deep")));
    }
    Ok(name.components().filter(|part| matches!(part, Component::Normal(_))).collect())
}

/// What unpacking may still make.
#[derive(Debug)]
pub struct Budget {
    limit: (u64, u64),
    bytes: u64,
    entries: u64,
}

impl Budget {
    /// The most that an image's layers may weigh, packed or unpacked.
    pub const IMAGE_BYTES: u64 = 4 << 30;

    pub(crate) fn new(bytes: u64, entries: u64) -> Self {
        Self { limit: (bytes, entries), bytes, entries }
    }

    /// For all layers of one image.
    pub fn for_image() -> Self {
        Self::new(Self::IMAGE_BYTES, 500_000)
    }

    /// Pays for one file or folder.
    pub fn count(&mut self) -> Result<()> {
        let too_many = || Error::Archive(format!("it has more than {} files and folders", self.limit.1));
        self.entries = self.entries.checked_sub(1).ok_or_else(too_many)?;
        Ok(())
    }

    /// Pays for contents.
    pub fn spend(&mut self, bytes: u64) -> Result<()> {
        let too_large = || Error::TooLarge { what: "the unpacked archive".to_owned(), limit: self.limit.0 };
        self.bytes = self.bytes.checked_sub(bytes).ok_or_else(too_large)?;
        Ok(())
    }
}

/// Copies exactly `size` bytes of the file at `path`.
pub fn copy(path: &Path, size: u64, contents: impl Read, to: &mut impl io::Write) -> Result<()> {
    if io::copy(&mut contents.take(size), to).map_err(failed(path))? < size {
        return Err(Error::Archive(format!("it ends in the middle of {path:?}")));
    }
    Ok(())
}

/// The cause is not told, because the reader's errors quote what they could not read.
fn unreadable(_: io::Error) -> Error {
    Error::Archive("it is damaged, or neither tar nor gzipped tar".to_owned())
}

pub(crate) fn failed(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::Archive(format!("{path:?}: {error}"))
}

/// A reader that fails once its allowance is used up.
pub struct Rationed<'a> {
    reader: Box<dyn Read + 'a>,
    allowance: &'a Cell<u64>,
}

impl Read for Rationed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.reader.read(buffer)?;
        self.allowance.set(self.allowance.get().checked_sub(read as u64).ok_or(io::ErrorKind::InvalidData)?);
        Ok(read)
    }
}
