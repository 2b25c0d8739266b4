//! What each identity was last told, kept across restarts.
//!
//! A record's file name is a hash of who asked and for what, keyed by a random file beside them, so a listing gives
//! nothing to guess passwords against. Records only spare requests, so a failure to keep one is no error.

use std::{
    cmp::Reverse,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    time::SystemTime,
};

use ring::{
    hmac,
    rand::{SecureRandom, SystemRandom},
};
use tempfile::NamedTempFile;

use super::disk::private_folder;
use crate::{Identity, blocking};

const MAX_RECORDS: usize = 8192;
const MAX_BYTES: u64 = 64 << 20;

pub(crate) struct Records {
    root: PathBuf,
}

impl Records {
    pub(crate) fn new(root: PathBuf) -> Self {
        Self { root }
    }

    pub(crate) async fn read(&self, key: &Identity) -> Option<String> {
        let (root, key) = (self.root.clone(), key.clone());
        blocking(move || fs::read_to_string(path(&root, &key)?)).await.ok()?.ok()
    }

    /// Sets a record, or removes it.
    pub(crate) async fn write(&self, key: &Identity, value: Option<String>) {
        let (root, key) = (self.root.clone(), key.clone());
        let written = blocking(move || match value {
            Some(value) => write(&root, &key, &value),
            None => path(&root, &key).and_then(fs::remove_file),
        });
        if let Ok(Err(error)) = written.await {
            tracing::debug!(%error, "did not update a record in the cache");
        }
    }
}

fn path(root: &Path, key: &Identity) -> io::Result<PathBuf> {
    let salt = hmac::Key::new(hmac::HMAC_SHA256, &fs::read(root.join("salt"))?);
    Ok(root.join("records").join(hex::encode(hmac::sign(&salt, &key.0))))
}

fn write(root: &Path, key: &Identity, value: &str) -> io::Result<()> {
    let folder = private_folder(root, "records")?;
    if !root.join("salt").exists() {
        let mut salt = [0; 32];
        randomise(&mut salt)?;
        // If another process was first, its salt is ours too.
        let _ = synced(&folder, &salt)?.persist_noclobber(root.join("salt"));
    }
    let path = path(root, key)?;
    if fs::read(&path).is_ok_and(|old| old == value.as_bytes()) {
        return File::open(&path)?.set_modified(SystemTime::now());
    }
    synced(&folder, value.as_bytes())?.persist(path)?;
    trim(&folder)
}

fn synced(folder: &Path, contents: &[u8]) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(contents)?;
    file.as_file().sync_all()?;
    Ok(file)
}

/// Keeps the newest records that fit. What a dead process left half written ages out with the rest.
fn trim(folder: &Path) -> io::Result<()> {
    let describe = |entry: fs::DirEntry| {
        let found = entry.metadata().ok()?;
        Some((Reverse(found.modified().ok()?), found.len(), entry.path()))
    };
    let mut records: Vec<_> = fs::read_dir(folder)?.flatten().filter_map(describe).collect();
    records.sort_unstable();
    let mut bytes = 0;
    for (newer, (_, size, path)) in records.into_iter().enumerate() {
        bytes += size;
        if newer >= MAX_RECORDS || bytes > MAX_BYTES {
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}

pub(super) fn randomise(bytes: &mut [u8]) -> io::Result<()> {
    SystemRandom::new().fill(bytes).map_err(|_| io::Error::other("the system gives no random numbers"))
}
