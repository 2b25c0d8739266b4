//! Unpacking archives that anybody may have made.
//!
//! Links are made last, when every folder exists, so nothing is ever written through one. A link may climb only at
//! the start of its target, and no higher than the top; so none leads outside, even by way of another.

use std::{
    cell::Cell,
    collections::BTreeMap,
    fs::{self, File},
    io::{self, BufRead, BufReader, Read},
    os::unix::fs::{MetadataExt, OpenOptionsExt, symlink},
    path::{Component, Path, PathBuf},
};

use flate2::bufread::MultiGzDecoder;
use tar::{Archive, Entry, EntryType};

use crate::{Error, Result};

pub(crate) const MAX_TREE_BYTES: u64 = 1 << 30;
const MAX_ENTRIES: u64 = 100_000;
const MAX_DEPTH: usize = 128;
/// What may come between two files' contents. Long names and extended headers are read into memory.
const MAX_HEADER_BYTES: u64 = 64 << 10;

/// Unpacks a tar archive, plain or gzipped, into an empty folder. It blocks. After an error, discard the folder.
///
/// Owners, times and modes are not kept, except that a file is executable. Devices and pipes are left out.
pub fn unpack(archive: impl Read, folder: &Path) -> Result<()> {
    let mut unpacker = Unpacker::new(folder.to_owned());
    unpacker.add(archive)?;
    unpacker.finish()
}

/// Unpacks archives one over another, within one set of limits.
pub(crate) struct Unpacker {
    folder: PathBuf,
    links: BTreeMap<PathBuf, PathBuf>,
    bytes_left: u64,
    entries_left: u64,
}

impl Unpacker {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self { folder, links: BTreeMap::new(), bytes_left: MAX_TREE_BYTES, entries_left: MAX_ENTRIES }
    }

    pub(crate) fn add(&mut self, mut archive: impl Read) -> Result<()> {
        // Media types do not tell: KCL's own tools label a plain archive as gzipped.
        let mut magic = Vec::new();
        archive.by_ref().take(2).read_to_end(&mut magic).map_err(unreadable)?;
        let mut archive = BufReader::new(magic.as_slice().chain(archive));
        match archive.fill_buf().map_err(unreadable)? {
            [] => Err(Error::Archive("it is empty".to_owned())),
            [0x1f, 0x8b] => self.add_tar(&mut MultiGzDecoder::new(archive)),
            _ => self.add_tar(&mut archive),
        }
    }

    pub(crate) fn finish(self) -> Result<()> {
        let link = |(path, target): (&PathBuf, _)| symlink(target, self.folder.join(path)).map_err(failed(path));
        self.links.iter().try_for_each(link)
    }

    fn add_tar(&mut self, reader: &mut dyn Read) -> Result<()> {
        let allowance = Cell::new(MAX_HEADER_BYTES);
        let mut archive = Archive::new(Rationed { reader, allowance: &allowance });
        for entry in archive.entries().map_err(unreadable)? {
            allowance.set(u64::MAX);
            self.add_entry(&mut entry.map_err(unreadable)?)?;
            allowance.set(MAX_HEADER_BYTES);
        }
        Ok(())
    }

    fn add_entry(&mut self, entry: &mut Entry<impl Read>) -> Result<()> {
        self.count()?;
        let path = inside(&entry.path().map_err(unreadable)?)?;
        let target = entry.link_name().map_err(unreadable)?.unwrap_or_default().into_owned();
        match entry.header().entry_type() {
            EntryType::Directory => self.make_folders(&path),
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let executable = entry.header().mode().is_ok_and(|mode| mode & 0o100 != 0);
                self.write(&path, entry.size(), executable, entry)
            }
            EntryType::Link => {
                let original = File::open(self.folder.join(inside(&target)?)).map_err(failed(&target))?;
                let found = original.metadata().map_err(failed(&target))?;
                let executable = found.mode() & 0o100 != 0;
                self.write(&path, found.len(), executable, original)
            }
            EntryType::Symlink => {
                let parts = || target.components().filter(|part| *part != Component::CurDir);
                let climbs = parts().take_while(|part| *part == Component::ParentDir).count();
                let descends = parts().skip(climbs).all(|part| matches!(part, Component::Normal(_)));
                if !descends || climbs >= path.components().count() {
                    return Err(Error::Archive(format!("the link {path:?} to {target:?} may lead outside it")));
                }
                self.spend((path.as_os_str().len() + target.as_os_str().len()) as u64)?;
                self.make_room(&path)?;
                self.links.insert(path, target);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn write(&mut self, path: &Path, size: u64, executable: bool, contents: impl Read) -> Result<()> {
        self.spend(size)?;
        self.make_room(path)?;
        let mut options = File::options();
        options.write(true).create_new(true).mode(if executable { 0o755 } else { 0o644 });
        let mut file = options.open(self.folder.join(path)).map_err(failed(path))?;
        if io::copy(&mut contents.take(size), &mut file).map_err(failed(path))? < size {
            return Err(Error::Archive(format!("it ends in the middle of {path:?}")));
        }
        Ok(())
    }

    /// Makes the folders above `path`, and removes an earlier file or link of that name.
    fn make_room(&mut self, path: &Path) -> Result<()> {
        self.make_folders(path.parent().unwrap_or(path))?;
        self.links.remove(path);
        match fs::remove_file(self.folder.join(path)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(failed(path)(error)),
            _ => Ok(()),
        }
    }

    fn make_folders(&mut self, path: &Path) -> Result<()> {
        let missing = |above: &&Path| !above.as_os_str().is_empty() && !self.folder.join(above).is_dir();
        let missing: Vec<_> = path.ancestors().take_while(missing).collect();
        for (made, folder) in missing.into_iter().rev().enumerate() {
            if made > 0 {
                self.count()?;
            }
            fs::create_dir(self.folder.join(folder)).map_err(failed(folder))?;
        }
        Ok(())
    }

    fn count(&mut self) -> Result<()> {
        let too_many = || Error::Archive(format!("it has more than {MAX_ENTRIES} files and folders"));
        self.entries_left = self.entries_left.checked_sub(1).ok_or_else(too_many)?;
        Ok(())
    }

    fn spend(&mut self, bytes: u64) -> Result<()> {
        let too_large = || Error::TooLarge { what: "the unpacked archive".to_owned(), limit: MAX_TREE_BYTES };
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or_else(too_large)?;
        Ok(())
    }
}

/// A name as a path below the folder. A leading slash is dropped, as tar drops it.
fn inside(name: &Path) -> Result<PathBuf> {
    if name.components().any(|part| part == Component::ParentDir) {
        return Err(Error::Archive(format!("the path {name:?} may lead outside it")));
    }
    if name.components().count() > MAX_DEPTH {
        return Err(Error::Archive(format!("it has folders more than {MAX_DEPTH} deep")));
    }
    Ok(name.components().filter(|part| matches!(part, Component::Normal(_))).collect())
}

/// The cause is not told, because the reader's errors quote what they could not read.
fn unreadable(_: io::Error) -> Error {
    Error::Archive("it is damaged, or neither tar nor gzipped tar".to_owned())
}

fn failed(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::Archive(format!("{path:?}: {error}"))
}

/// A reader that fails once its allowance is used up.
struct Rationed<'a> {
    reader: &'a mut dyn Read,
    allowance: &'a Cell<u64>,
}

impl Read for Rationed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.reader.read(buffer)?;
        self.allowance.set(self.allowance.get().checked_sub(read as u64).ok_or(io::ErrorKind::InvalidData)?);
        Ok(read)
    }
}
