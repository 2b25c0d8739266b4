//! Puts files into a new, numbered, private folder, whole or not at all.

use std::{
    fs::{self, DirBuilder, File, Permissions},
    io::{self, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

const LONGEST_SLUG: usize = 48;
const DIGITS: usize = 5;

/// A name from the cluster, fit to be part of a file's name.
pub(super) fn slug(name: &str) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
    name.chars().take(LONGEST_SLUG).map(safe).collect()
}

/// Makes `dir/NUMBER-label`, numbered after every folder that is there.
pub(super) fn create(dir: &Path, label: &str, files: &[(PathBuf, String)]) -> io::Result<PathBuf> {
    let private = |folder: &Path| DirBuilder::new().recursive(true).mode(0o700).create(folder);
    private(dir)?;
    let mut draft =
        tempfile::Builder::new().prefix(".saving-").permissions(Permissions::from_mode(0o700)).tempdir_in(dir)?;
    for (name, text) in files {
        let path = draft.path().join(name);
        path.parent().map(private).transpose()?;
        File::options().write(true).create_new(true).mode(0o600).open(path)?.write_all(text.as_bytes())?;
    }

    // Where a folder cannot be locked, as on NFS, two calls may share a number. Neither is lost, since a rename does
    // not replace a folder that holds anything.
    let _lock = File::open(dir).and_then(|dir| dir.lock().map(|()| dir));
    let mut number = last_number(dir)?;
    loop {
        number += 1;
        let folder = dir.join(format!("{number:0DIGITS$}-{label}"));
        match fs::rename(draft.path(), &folder) {
            Err(error) if matches!(error.kind(), ErrorKind::DirectoryNotEmpty | ErrorKind::AlreadyExists) => {}
            Err(error) => return Err(error),
            Ok(()) => {
                draft.disable_cleanup(true);
                return Ok(folder);
            }
        }
    }
}

fn last_number(dir: &Path) -> io::Result<u64> {
    let number = |name: &str| name.split_once('-').filter(|(digits, _)| digits.len() >= DIGITS)?.0.parse::<u32>().ok();
    fs::read_dir(dir)?
        .try_fold(0, |last, entry| Ok(last.max(entry?.file_name().to_str().and_then(number).map_or(0, u64::from))))
}
