//! The folder in which downloads are kept.

use std::{
    env, fs, io,
    os::unix::fs::DirBuilderExt,
    path::{self, Path, PathBuf},
};

use crate::{lock::Lock, progress};

/// The absolute path of `FLATPLANE_CACHE_DIR`, or else of `flatplane` in the user's cache folder. It may not exist yet.
pub fn cache_dir() -> Option<PathBuf> {
    let root = variable("FLATPLANE_CACHE_DIR").or_else(|| Some(user_cache()?.join("flatplane")))?;
    path::absolute(root).ok()
}

/// Makes `folder` and waits to be its only writer. `label` names the download that will fill it.
pub(crate) async fn lock(folder: &Path, label: &str) -> io::Result<Lock> {
    // Whatever the umask, nobody else may swap a program that we will run.
    fs::DirBuilder::new().recursive(true).mode(0o755).create(folder)?;
    let path = folder.join(".lock");
    if let Some(lock) = Lock::try_acquire(&path)? {
        return Ok(lock);
    }
    progress::note(&format!("Waiting for another download of {label}"));
    Lock::acquire(&path).await
}

fn user_cache() -> Option<PathBuf> {
    let in_home = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
    variable("XDG_CACHE_HOME").filter(|path| path.is_absolute()).or_else(|| Some(env::home_dir()?.join(in_home)))
}

/// An empty variable counts as unset.
pub(crate) fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
