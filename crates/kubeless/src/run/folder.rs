//! The folder in the cache that stands for a Pod's volumes.

use std::{
    fs, io,
    os::unix::fs::DirBuilderExt,
    path::{Component, Path, PathBuf},
};

use flatplane_process::{cache_dir, lock::Lock};

use crate::Result;

/// The first of `run/0`, `run/1` and so on that no other process has, so what a killed one leaves does not pile up.
pub(super) struct Folder {
    path: PathBuf,
    _lock: Lock,
}

impl Folder {
    /// An empty one.
    pub(super) fn claim() -> Result<Self> {
        let root = cache_dir().ok_or("there is no cache folder; set FLATPLANE_CACHE_DIR")?.join("run");
        Ok(Self::claim_in(&root).map_err(|error| format!("cannot use {}: {error}", root.display()))?)
    }

    fn claim_in(root: &Path) -> io::Result<Self> {
        fs::DirBuilder::new().recursive(true).mode(0o755).create(root)?;
        let mut number = 0_u32;
        loop {
            let path = root.join(number.to_string());
            if let Some(lock) = Lock::try_acquire(&path.with_extension("lock"))? {
                if path.exists() {
                    fs::remove_dir_all(&path)?;
                }
                fs::DirBuilder::new().mode(0o700).create(&path)?;
                return Ok(Self { path, _lock: lock });
            }
            number += 1;
        }
    }

    /// The path of a folder in it, which this makes.
    pub(super) fn volume(&self, name: &str) -> Result<String> {
        let path = self.path.join(name);
        fs::create_dir_all(&path).map_err(|error| format!("cannot make {}: {error}", path.display()))?;
        Ok(path.to_str().ok_or("the path of the cache folder is not UTF-8")?.to_owned())
    }

    /// Writes a file into a volume, and returns its path.
    pub(super) fn write(&self, volume: &str, name: &str, content: &[u8]) -> Result<String> {
        if !Path::new(name).components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(format!("the file {name:?} would be outside the function's folder").into());
        }
        let (folder, file) =
            name.rsplit_once('/').map_or((volume.to_owned(), name), |it| (format!("{volume}/{}", it.0), it.1));
        let path = format!("{}/{file}", self.volume(&folder)?);
        fs::write(&path, content).map_err(|error| format!("cannot write {path}: {error}"))?;
        Ok(path)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.path);
    }
}
