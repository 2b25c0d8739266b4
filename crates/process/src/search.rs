//! Finding a program that is already installed.

use std::{
    env,
    path::{self, Path, PathBuf},
};

use rustix::fs::{Access, access};

/// The absolute path of `program` in `folder`, if it is there and this user may run it.
pub fn find_in(folder: &Path, program: &str) -> Option<PathBuf> {
    let path = path::absolute(folder.join(program)).ok()?;
    (path.is_file() && access(&path, Access::EXEC_OK).is_ok()).then_some(path)
}

/// The first `program` on `PATH`. Relative entries are left out, so that the current folder cannot supply one.
pub fn find_on_path(program: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    env::split_paths(&path).filter(|folder| folder.is_absolute()).find_map(|folder| find_in(&folder, program))
}
