//! The kinds of archive that go-getter knows, and unpacking them.

use std::{
    fs::{self, File},
    io::{self, Cursor, Read},
    path::Path,
};

use flatplane_oci::{Error, unpack};

use crate::{address::invalid, error::Problem, walk};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    /// With or without gzip.
    Tar,
    TarBzip2,
    TarZstd,
    Zip,
}

/// Longer endings first. `None` is for those that go-getter takes for an archive and we cannot open.
const ENDINGS: [(&str, Option<Kind>); 14] = [
    ("tar.bz2", Some(Kind::TarBzip2)),
    ("tar.zst", Some(Kind::TarZstd)),
    ("tar.gz", Some(Kind::Tar)),
    ("tar.xz", None),
    ("tbz2", Some(Kind::TarBzip2)),
    ("tzst", Some(Kind::TarZstd)),
    ("tar", Some(Kind::Tar)),
    ("tgz", Some(Kind::Tar)),
    ("zip", Some(Kind::Zip)),
    ("txz", None),
    ("bz2", None),
    ("zst", None),
    ("gz", None),
    ("xz", None),
];

impl Kind {
    /// The kind that `?archive=` names, or else the file's name. `None` for a plain file.
    pub(crate) fn choose(option: Option<&str>, file_name: &str) -> Result<Option<Self>, Problem> {
        let ending = match option {
            Some("0" | "f" | "F" | "false" | "False" | "FALSE") => None,
            Some(option) => Some(option),
            None => ENDINGS.iter().map(|(ending, _)| *ending).find(|ending| file_name.ends_with(&format!(".{ending}"))),
        };
        let Some(ending) = ending else { return Ok(None) };
        let kind = ENDINGS.iter().find(|(known, _)| *known == ending).and_then(|(_, kind)| *kind);
        let unsupported = || invalid(format!("{ending} is not supported; use tar, tar.gz, tar.bz2, tar.zst or zip"));
        kind.map(Some).ok_or_else(unsupported)
    }

    pub(crate) fn unpack(self, bytes: &[u8], folder: &Path) -> Result<(), Error> {
        let broken = |error: io::Error| Error::Archive(error.to_string());
        match self {
            Self::Tar => unpack(bytes, folder),
            Self::TarBzip2 => unpack(bzip2::bufread::MultiBzDecoder::new(bytes), folder),
            Self::TarZstd => unpack(zstd::Decoder::new(bytes).map_err(broken)?, folder),
            Self::Zip => unzip(bytes, folder).map_err(broken),
        }
    }
}

/// Makes only files and folders, as go-getter does: a link becomes a file that holds its target.
fn unzip(bytes: &[u8], folder: &Path) -> io::Result<()> {
    let mut zip = zip::ZipArchive::new(Cursor::new(bytes))?;
    if zip.len() > walk::MAX_ENTRIES {
        return Err(walk::too_large());
    }
    let mut room = walk::MAX_BYTES;
    for index in 0..zip.len() {
        let entry = zip.by_index(index)?;
        let name = entry.enclosed_name().ok_or_else(|| io::Error::other("a path in it leads out of it"))?;
        let path = folder.join(name);
        if entry.is_dir() {
            fs::create_dir_all(path)?;
            continue;
        }
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        let written = io::copy(&mut entry.take(room + 1), &mut File::create(path)?)?;
        room = room.checked_sub(written).ok_or_else(walk::too_large)?;
    }
    Ok(())
}
