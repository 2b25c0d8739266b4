//! Taking programs out of a conda package, in either of its formats.

use std::{
    fs::{self, File, Permissions},
    io::{self, BufReader, BufWriter, Read, Seek},
    os::unix::fs::PermissionsExt,
    path::Path,
};

/// Copies each `bin/PROGRAM` of the package called `file_name` to `folder/PROGRAM`, and nothing else.
///
/// No path in the archive is ever used as a destination. The caller must be the only writer of `folder`.
pub(crate) fn extract(mut package: File, file_name: &str, programs: &[&str], folder: &Path) -> io::Result<()> {
    package.rewind()?;
    let package = BufReader::new(package);
    match file_name.strip_suffix(".conda") {
        Some(stem) => {
            let mut zip = zip::ZipArchive::new(package)?;
            let payload = zip.by_name(&format!("pkg-{stem}.tar.zst"))?;
            extract_tar(zstd::Decoder::new(payload)?, programs, folder)
        }
        None => extract_tar(bzip2::bufread::MultiBzDecoder::new(package), programs, folder),
    }
}

fn extract_tar(tar: impl Read, programs: &[&str], folder: &Path) -> io::Result<()> {
    let mut missing = programs.to_vec();
    for entry in tar::Archive::new(tar).entries()? {
        let mut entry = entry?;
        let path = entry.path()?;
        let wanted = missing.iter().position(|program| Path::new("bin").join(program) == path);
        if let Some(index) = wanted.filter(|_| entry.header().entry_type().is_file()) {
            install(&mut entry, folder, missing.swap_remove(index))?;
        }
        if missing.is_empty() {
            return Ok(());
        }
    }
    Err(io::Error::other(format!("it has no bin/{}", missing.join(" or bin/"))))
}

/// A program gets its name only when it is whole and on disk, so one that exists can be run, even after a crash.
pub(crate) fn install(contents: &mut impl Read, folder: &Path, program: &str) -> io::Result<()> {
    let partial = folder.join(".partial");
    let mut writer = BufWriter::with_capacity(256 * 1024, File::create(&partial)?);
    io::copy(contents, &mut writer)?;
    let file = writer.into_inner()?;
    file.set_permissions(Permissions::from_mode(0o755))?;
    file.sync_all()?;
    drop(file);
    fs::rename(partial, folder.join(program))
}
