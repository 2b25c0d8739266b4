//! An image's layers, made into a root file system.
//!
//! Its links may lead anywhere, since they mean something only once it is the root. So the system is never given a
//! path with a link in it: [`Rootfs::place`] follows them by hand, as if the folder were the root already.

use std::{
    collections::HashSet,
    ffi::OsString,
    fs::{self, File, Permissions},
    io::{self, Read},
    os::unix::fs::{PermissionsExt, symlink},
    path::{Component, Path, PathBuf},
    time::{Duration, UNIX_EPOCH},
};

use tar::EntryType;

use crate::{
    Error, Result,
    layer::{self, Budget, Entry, Whiteout, failed, inside},
};

const MAX_LINKS: usize = 40;

pub(crate) struct Rootfs {
    folder: PathBuf,
    budget: Budget,
    /// What the current layer has made, with the folders above it. A whiteout hides only what is older.
    fresh: HashSet<PathBuf>,
}

impl Rootfs {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self { folder, budget: Budget::for_image(), fresh: HashSet::new() }
    }

    pub(crate) fn add(&mut self, layer: impl Read) -> Result<()> {
        self.fresh.clear();
        layer::each(layer, |entry| self.add_entry(entry))
    }

    fn add_entry(&mut self, entry: &mut Entry) -> Result<()> {
        let name = layer::path(entry)?;
        self.budget.count()?;
        self.budget.spend(entry.size().saturating_add(name.as_os_str().len() as u64))?;
        if name.as_os_str().is_empty() {
            return Ok(());
        }
        let path = self.place(&name)?;
        match Whiteout::of(&path)? {
            Some(Whiteout::Path(hidden)) => return self.hide(&hidden).map_err(failed(&name)),
            Some(Whiteout::Contents(folder)) => return self.hide_contents(&folder).map_err(failed(&name)),
            None => {}
        }
        let (kind, full) = (entry.header().entry_type(), self.folder.join(&path));
        // No set-user or set-group bit. The cache must be able to read and to delete all of it.
        let mode = entry.header().mode().unwrap_or_default() & 0o1777;
        match kind {
            EntryType::Directory => {
                if !is_folder(&full) {
                    remove(&full).and_then(|()| fs::create_dir(&full)).map_err(failed(&name))?;
                }
                fs::set_permissions(&full, Permissions::from_mode(mode | 0o700)).map_err(failed(&name))?;
            }
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let mut file = remove(&full).and_then(|()| File::create_new(&full)).map_err(failed(&name))?;
                layer::copy(&name, entry.size(), &mut *entry, &mut file)?;
                file.set_permissions(Permissions::from_mode(mode | 0o400)).map_err(failed(&name))?;
                // Python takes its compiled files for stale unless their sources have kept their times.
                let seconds = Duration::from_secs(entry.header().mtime().unwrap_or_default());
                file.set_modified(UNIX_EPOCH.checked_add(seconds).unwrap_or(UNIX_EPOCH)).map_err(failed(&name))?;
            }
            EntryType::Link => {
                let original = self.place(&inside(&layer::target(entry)?)?)?;
                if original != path {
                    // Where the original is a symbolic link, this links to that link and not to where it leads.
                    let link = |()| fs::hard_link(self.folder.join(original), &full);
                    remove(&full).and_then(link).map_err(failed(&name))?;
                }
            }
            EntryType::Symlink => {
                let target = layer::target(entry)?;
                self.budget.spend(target.as_os_str().len() as u64)?;
                remove(&full).and_then(|()| symlink(target, &full)).map_err(failed(&name))?;
            }
            EntryType::Char | EntryType::Block | EntryType::Fifo => remove(&full).map_err(failed(&name))?,
            _ => return Ok(()),
        }
        for made in path.ancestors() {
            if !self.fresh.insert(made.to_owned()) {
                break;
            }
        }
        Ok(())
    }

    /// Where `name` is, once the links above it are followed. Only real folders lead there, and it makes those missing.
    fn place(&mut self, name: &Path) -> Result<PathBuf> {
        let steps = |path: &Path| -> Vec<OsString> { path.iter().rev().map(OsString::from).collect() };
        let mut ahead = steps(name.parent().unwrap_or(name));
        let (mut here, mut links) = (PathBuf::new(), 0);
        while let Some(step) = ahead.pop() {
            match Path::new(&step).components().next() {
                Some(Component::RootDir) => here.clear(),
                Some(Component::ParentDir) => drop(here.pop()),
                Some(Component::Normal(_)) => {
                    let full = self.folder.join(&here).join(&step);
                    match fs::symlink_metadata(&full) {
                        Ok(found) if found.is_dir() => here.push(step),
                        Ok(found) if found.is_symlink() && links < MAX_LINKS => {
                            links += 1;
                            ahead.extend(steps(&fs::read_link(full).map_err(failed(name))?));
                        }
                        Ok(_) => return Err(Error::Archive(format!("{name:?} is not in a folder"))),
                        Err(_) => {
                            self.budget.count()?;
                            fs::create_dir(&full).map_err(failed(name))?;
                            fs::set_permissions(full, Permissions::from_mode(0o755)).map_err(failed(name))?;
                            here.push(step);
                        }
                    }
                }
                _ => {}
            }
        }
        inside(&here.join(name.file_name().unwrap_or_default()))
    }

    fn hide(&self, path: &Path) -> io::Result<()> {
        let full = self.folder.join(path);
        match self.fresh.contains(path) {
            false => remove(&full),
            true if is_folder(&full) => self.hide_contents(path),
            true => Ok(()),
        }
    }

    fn hide_contents(&self, folder: &Path) -> io::Result<()> {
        fs::read_dir(self.folder.join(folder))?.try_for_each(|entry| self.hide(&folder.join(entry?.file_name())))
    }
}

fn is_folder(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|found| found.is_dir())
}

fn remove(path: &Path) -> io::Result<()> {
    match if is_folder(path) { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}
