//! Every file that a program could load as KCL.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use crate::{Entries, Program};

/// Past these a survey costs more than it could save.
const MAX_ENTRIES: usize = 200_000;
const MAX_FILE_BYTES: u64 = 16 << 20;

/// Its entries, whatever they are called, and each `*.k` that it may read. Links are followed, as KCL follows them.
pub(super) fn of(program: &Program) -> io::Result<Vec<PathBuf>> {
    let entries = match &program.entries {
        Entries::Files(entries) => entries.as_slice(),
        Entries::Inline(_) => &[],
    };
    let mut pending: Vec<_> = program.roots().chain(entries).cloned().collect();
    let (mut files, mut seen) = (Vec::new(), HashSet::new());
    while let Some(path) = pending.pop() {
        // A dangling link is as unreadable to KCL. An entry that is no path is a pattern for files under the roots.
        let Ok(metadata) = fs::metadata(&path) else { continue };
        let is_code = metadata.is_file() && (path.extension().is_some_and(|end| end == "k") || entries.contains(&path));
        if !(is_code || metadata.is_dir()) || !seen.insert((metadata.dev(), metadata.ino())) {
            continue;
        }
        if is_code {
            files.push(path);
        } else {
            for entry in fs::read_dir(&path)? {
                pending.push(entry?.path());
            }
        }
        if seen.len() + pending.len() > MAX_ENTRIES {
            return Err(io::Error::other("it has too many files"));
        }
    }
    Ok(files)
}

pub(super) fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_FILE_BYTES).read_to_end(&mut bytes)? as u64 == MAX_FILE_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    Ok(String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}
