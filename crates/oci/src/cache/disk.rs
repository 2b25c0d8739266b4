//! The cache's files, and the locks by which processes share them. Everything here blocks.
//!
//! ```text
//! trees/NAME/files/   the content; NAME appears by a rename, whole and synced, and goes by one
//! trees/NAME/pin      its size and count of files; locked shared by each user; modified when it was last used
//! work/NAME.lock      locked by whoever fills NAME
//! work/NAME.RANDOM/   an entry on its way in or out, which is rubbish unless NAME.lock is locked
//! ```

use std::{
    collections::HashSet,
    fs::{self, DirBuilder, File, Metadata, Permissions, TryLockError},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    time::SystemTime,
};

use parking_lot::Mutex;

const BLOCK: u64 = 4096;
const MAX_COUNTED: usize = 16_384;

#[derive(Debug)]
pub(super) struct Disk {
    pub(super) root: PathBuf,
    size: u64,
    /// The entries whose files this process has counted, and found all there.
    counted: Mutex<HashSet<String>>,
}

/// A lock on the file that was at `path` when it was taken.
#[derive(Debug)]
struct Held {
    file: File,
    path: PathBuf,
    inode: u64,
}

impl Held {
    fn take(file: File, path: PathBuf, lock: fn(&File) -> Result<(), TryLockError>) -> io::Result<Option<Self>> {
        match lock(&file) {
            Ok(()) => Ok(Some(Self { inode: file.metadata()?.ino(), file, path }).filter(Self::is_in_place)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    fn is_in_place(&self) -> bool {
        fs::metadata(&self.path).is_ok_and(|found| found.ino() == self.inode)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        // Closing is not enough: a process that another thread has just forked holds a copy until it execs.
        let _ = self.file.unlock();
    }
}

/// Keeps an entry from eviction.
#[derive(Debug)]
pub(super) struct Pin {
    held: Held,
    pub(super) files: PathBuf,
}

impl Pin {
    pub(super) fn exists(&self) -> bool {
        self.held.is_in_place() && self.files.is_dir()
    }

    /// Counts the files. An entry that has lost some loses its pin too, so that every process takes it for gone.
    pub(super) fn is_whole(&self) -> bool {
        let is_complete = self.files.parent().is_some_and(|entry| is_complete(entry).unwrap_or(false));
        if !is_complete && self.held.is_in_place() {
            let _ = fs::remove_file(&self.held.path);
        }
        // Last, since the files that were counted may be those of an entry that has taken its place.
        is_complete && self.exists()
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        self.held.inode == other.held.inode
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        let _ = self.held.file.set_modified(SystemTime::now());
    }
}

/// The sole right to fill an entry.
pub(super) struct Claim {
    held: Held,
    name: String,
}

impl Drop for Claim {
    fn drop(&mut self) {
        // Whoever locks the unlinked file next finds that it is not in place, and starts over.
        if self.held.is_in_place() {
            let _ = fs::remove_file(&self.held.path);
        }
    }
}

/// An entry that is being filled. If it is dropped, the next sweep removes it.
pub(super) struct Staged {
    claim: Claim,
    folder: PathBuf,
}

impl Staged {
    pub(super) fn files(&self) -> PathBuf {
        self.folder.join("files")
    }

    pub(super) fn discard(self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}

impl Disk {
    pub(super) fn new(root: PathBuf, size: u64) -> Self {
        Self { root, size, counted: Mutex::default() }
    }

    pub(super) fn pin(&self, name: &str) -> io::Result<Option<Pin>> {
        let entry = self.root.join("trees").join(name);
        let path = entry.join("pin");
        let Some(held) = Held::take(File::open(&path)?, path, File::try_lock_shared)? else { return Ok(None) };
        let pin = Pin { held, files: entry.join("files") };
        if !self.counted.lock().contains(name) {
            if !is_complete(&entry)? {
                return Ok(None);
            }
            let mut counted = self.counted.lock();
            if counted.len() >= MAX_COUNTED {
                counted.clear();
            }
            counted.insert(name.to_owned());
        }
        Ok(Some(pin).filter(Pin::exists))
    }

    pub(super) fn claim(&self, name: &str) -> io::Result<Option<Claim>> {
        let path = private_folder(&self.root, "work")?.join(format!("{name}.lock"));
        let file = File::options().append(true).create(true).open(&path)?;
        Ok(Held::take(file, path, File::try_lock)?.map(|held| Claim { held, name: name.to_owned() }))
    }

    pub(super) fn stage(&self, claim: Claim) -> io::Result<Staged> {
        self.sweep(Some(&claim.name));
        let staged = Staged { folder: self.work_folder(&claim.name)?, claim };
        fs::create_dir(staged.files())?;
        Ok(staged)
    }

    pub(super) fn publish(&self, staged: Staged) -> io::Result<Pin> {
        let (mut size, mut count) = (0, 0u64);
        walk(&staged.files(), &mut |path, found| {
            size += found.len().next_multiple_of(BLOCK);
            count += 1;
            if found.is_file() || found.is_dir() { File::open(path)?.sync_all() } else { Ok(()) }
        })?;
        let mut file = File::options().read(true).write(true).create_new(true).open(staged.folder.join("pin"))?;
        write!(file, "{size} {count}")?;
        file.sync_all()?;
        file.lock_shared()?;
        File::open(&staged.folder)?.sync_all()?;
        if !staged.claim.held.is_in_place() {
            // The cache was deleted during the fill, and some of these files with it.
            return Err(io::ErrorKind::Interrupted.into());
        }

        let trees = private_folder(&self.root, "trees")?;
        let entry = trees.join(&staged.claim.name);
        if entry.exists() {
            // It is damaged, or we would not have filled another.
            self.retire(&entry)?;
        }
        fs::rename(&staged.folder, &entry)?;
        File::open(&trees)?.sync_all()?;
        let held = Held { inode: file.metadata()?.ino(), file, path: entry.join("pin") };
        drop(staged);
        if let Err(error) = self.evict(&trees) {
            tracing::warn!(%error, "cannot trim the cache");
        }
        self.sweep(None);
        Ok(Pin { held, files: entry.join("files") })
    }

    /// Retires the entries used longest ago that nobody has pinned, until the rest fit.
    fn evict(&self, trees: &Path) -> io::Result<()> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(trees)? {
            let entry = entry?.path();
            match (fs::metadata(entry.join("pin")).and_then(|pin| pin.modified()), measures(&entry)) {
                (Ok(used), Some((size, _))) => entries.push((used, size, entry)),
                _ => self.retire_damaged(&entry),
            }
        }
        entries.sort();
        let mut total: u64 = entries.iter().map(|(_, size, _)| size).sum();
        for (_, size, entry) in entries {
            if total <= self.size {
                break;
            }
            let path = entry.join("pin");
            let Ok(file) = File::options().write(true).open(&path) else {
                // Another process has just evicted it.
                total -= size;
                continue;
            };
            if let Some(_unused) = Held::take(file, path, File::try_lock)? {
                self.retire(&entry)?;
                total -= size;
            }
        }
        Ok(())
    }

    /// Under its claim, so that this cannot hit a sound entry that has just taken its place.
    fn retire_damaged(&self, entry: &Path) {
        let claim = self.claim(&entry.file_name().unwrap_or_default().to_string_lossy());
        if matches!(claim, Ok(Some(_))) && measures(entry).is_none() {
            let _ = self.retire(entry);
        }
    }

    fn retire(&self, entry: &Path) -> io::Result<()> {
        let mut random = [0; 16];
        super::records::randomise(&mut random)?;
        match fs::rename(entry, self.root.join("work").join(format!("retired.{}", hex::encode(random)))) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            renamed => renamed,
        }
    }

    /// Removes what was retired, and what dead processes and cancelled callers left. `own` is a name that we hold.
    fn sweep(&self, own: Option<&str>) {
        for found in fs::read_dir(self.root.join("work")).into_iter().flatten().flatten() {
            let file_name = found.file_name().to_string_lossy().into_owned();
            let Some((name, _)) = file_name.split_once('.') else { continue };
            let claim = self.claim(name);
            if (own == Some(name) || matches!(claim, Ok(Some(_)))) && found.path().is_dir() {
                let _ = fs::remove_dir_all(found.path());
            }
        }
    }

    fn work_folder(&self, name: &str) -> io::Result<PathBuf> {
        Ok(tempfile::Builder::new().prefix(&format!("{name}.")).tempdir_in(self.root.join("work"))?.keep())
    }
}

/// Makes `root/name` if need be, and keeps other users out of `root`.
pub(super) fn private_folder(root: &Path, name: &str) -> io::Result<PathBuf> {
    let folder = root.join(name);
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    if fs::metadata(root)?.mode() & 0o077 != 0 {
        fs::set_permissions(root, Permissions::from_mode(0o700))?;
    }
    Ok(folder)
}

fn is_complete(entry: &Path) -> io::Result<bool> {
    let mut count = 0;
    walk(&entry.join("files"), &mut |_, _| {
        count += 1;
        Ok(())
    })?;
    Ok(measures(entry).is_some_and(|(_, expected)| count >= expected))
}

/// The size of an entry and its count of files, as they were when it was filled.
fn measures(entry: &Path) -> Option<(u64, u64)> {
    let text = fs::read_to_string(entry.join("pin")).ok()?;
    let (size, count) = text.split_once(' ')?;
    Some((size.parse().ok()?, count.parse().ok()?))
}

/// Visits a folder and all that is in it, following no link.
fn walk(folder: &Path, visit: &mut dyn FnMut(&Path, &Metadata) -> io::Result<()>) -> io::Result<()> {
    let mut pending = vec![folder.to_owned()];
    while let Some(path) = pending.pop() {
        let found = fs::symlink_metadata(&path)?;
        visit(&path, &found)?;
        if found.is_dir() {
            for entry in fs::read_dir(&path)? {
                pending.push(entry?.path());
            }
        }
    }
    Ok(())
}
