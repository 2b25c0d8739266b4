//! Listing a folder in the order that kpm does.

use std::{
    fs::{self, Metadata},
    io,
    path::{Path, PathBuf},
};

/// The most files and folders in a module or a checkout.
pub(crate) const MAX_ENTRIES: usize = 100_000;
/// The most bytes in them.
pub(crate) const MAX_BYTES: u64 = 1 << 30;

/// `root` and all below it, each folder's names in byte order, a folder's content right after it. Follows no link.
pub(crate) fn walk(root: &Path) -> io::Result<Vec<(PathBuf, Metadata)>> {
    let (mut found, mut pending, mut bytes) = (Vec::new(), vec![root.to_owned()], 0_u64);
    while let Some(path) = pending.pop() {
        let metadata = match path.symlink_metadata() {
            // Editors and git make files that are gone a moment later.
            Err(error) if error.kind() == io::ErrorKind::NotFound && path != root => continue,
            metadata => metadata?,
        };
        if metadata.is_dir() {
            let mut children = children(&path)?;
            children.reverse();
            pending.append(&mut children);
        }
        bytes = bytes.saturating_add(metadata.len());
        found.push((path, metadata));
        if found.len() + pending.len() > MAX_ENTRIES || bytes > MAX_BYTES {
            return Err(too_large());
        }
    }
    Ok(found)
}

pub(crate) fn too_large() -> io::Error {
    let message = format!("it holds more than {MAX_ENTRIES} files or {} MiB", MAX_BYTES >> 20);
    io::Error::new(io::ErrorKind::FileTooLarge, message)
}

/// What is in a folder, sorted. One that we cannot list has nothing in it for a program either.
pub(crate) fn children(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut children = match fs::read_dir(folder) {
        Ok(entries) => entries.take(MAX_ENTRIES + 1).map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?,
        Err(error) if matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::NotFound) => Vec::new(),
        Err(error) => return Err(error),
    };
    children.sort_unstable_by(|left, right| left.as_os_str().cmp(right.as_os_str()));
    Ok(children)
}

/// Feeds a file to `sink`, in pieces.
pub(crate) fn stream(path: &Path, mut sink: impl FnMut(&[u8])) -> io::Result<()> {
    use io::BufRead;
    let mut file = io::BufReader::with_capacity(64 << 10, fs::File::open(path)?);
    while let piece @ [_, ..] = file.fill_buf()? {
        sink(piece);
        let length = piece.len();
        file.consume(length);
    }
    Ok(())
}
