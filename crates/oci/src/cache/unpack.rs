//! Unpacking archives that anybody may have made.
//!
//! Links are made last, when every folder exists, so nothing is ever written through one. A link may climb only at
//! the start of its target, and no higher than the top; so none leads outside, even by way of another.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::{MetadataExt, OpenOptionsExt, symlink},
    path::{Component, Path, PathBuf},
};

use tar::EntryType;

use crate::{
    Error, Result,
    layer::{self, Budget, Entry, failed, inside},
};

pub(crate) const MAX_TREE_BYTES: u64 = 1 << 30;
const MAX_ENTRIES: u64 = 100_000;

/// Unpacks a tar archive, plain or compressed, into an empty folder. It blocks. After an error, discard the folder.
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
    budget: Budget,
}

impl Unpacker {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self { folder, links: BTreeMap::new(), budget: Budget::new(MAX_TREE_BYTES, MAX_ENTRIES) }
    }

    pub(crate) fn add(&mut self, archive: impl Read) -> Result<()> {
        layer::each(archive, |entry| self.add_entry(entry))
    }

    pub(crate) fn finish(self) -> Result<()> {
        let link = |(path, target): (&PathBuf, _)| symlink(target, self.folder.join(path)).map_err(failed(path));
        self.links.iter().try_for_each(link)
    }

    fn add_entry(&mut self, entry: &mut Entry) -> Result<()> {
        self.budget.count()?;
        self.budget.spend(entry.size())?;
        let (path, target) = (layer::path(entry)?, layer::target(entry)?);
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
                self.budget.spend(found.len())?;
                self.write(&path, found.len(), executable, original)
            }
            EntryType::Symlink => {
                let parts = || target.components().filter(|part| *part != Component::CurDir);
                let climbs = parts().take_while(|part| *part == Component::ParentDir).count();
                let descends = parts().skip(climbs).all(|part| matches!(part, Component::Normal(_)));
                if !descends || climbs >= path.components().count() {
                    return Err(Error::Archive(format!("the link {path:?} to {target:?} may lead outside it")));
                }
                self.budget.spend((path.as_os_str().len() + target.as_os_str().len()) as u64)?;
                self.make_room(&path)?;
                self.links.insert(path, target);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn write(&mut self, path: &Path, size: u64, executable: bool, contents: impl Read) -> Result<()> {
        self.make_room(path)?;
        let mut options = File::options();
        options.write(true).create_new(true).mode(if executable { 0o755 } else { 0o644 });
        let mut file = options.open(self.folder.join(path)).map_err(failed(path))?;
        layer::copy(path, size, contents, &mut file)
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
                self.budget.count()?;
            }
            fs::create_dir(self.folder.join(folder)).map_err(failed(folder))?;
        }
        Ok(())
    }
}
