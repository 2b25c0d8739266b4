//! One file out of a pinned Python wheel, downloaded once into the user's cache.
//!
//! pip does the download, so that its configuration chooses the index, the proxy and the credentials.

mod program;

use std::{
    fs::{self, File},
    io::{self, BufReader, Read},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};

pub use self::program::micromamba;
use crate::{SpawnError, archive, cache, conda, progress};

/// Why a wheel's file could not be had.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The cache cannot be used, or the machine has no pip and conda-forge gave none.
    #[error(transparent)]
    Conda(#[from] conda::Error),
    /// The machine has no pip, and none is pinned for its platform.
    #[error("pip is not installed")]
    NoPip,
    /// pip, or the program that installs it, did not start.
    #[error(transparent)]
    Spawn(#[from] SpawnError),
    /// pip, or the program that installs it, failed.
    #[error("{name} failed: {output}")]
    Failed {
        /// Which of them.
        name: &'static str,
        /// The last of what it printed.
        output: String,
    },
    /// The wheel arrived, but the file could not be taken out.
    #[error("cannot take {member} out of its wheel: {cause}")]
    Unpack {
        /// The file's path in the wheel.
        member: &'static str,
        /// What went wrong.
        cause: io::Error,
    },
}

/// One build of a package, and the file in it that is wanted.
#[derive(Clone, Copy, Debug)]
pub struct Wheel {
    /// The package's name in the index.
    pub name: &'static str,
    /// Its exact version.
    pub version: &'static str,
    /// The Python that it was built for, such as `3.11`. The machine need not have that one.
    pub python: &'static str,
    /// Its platform tag, such as `manylinux2014_x86_64`.
    pub platform: &'static str,
    /// The wheel's SHA-256, in lower-case hex.
    pub sha256: &'static str,
    /// The file to keep.
    pub member: Member,
}

/// A file in a wheel.
#[derive(Clone, Copy, Debug)]
pub struct Member {
    /// Its path in the wheel.
    pub path: &'static str,
    /// The name to keep it under.
    pub file_name: &'static str,
    /// Its size in bytes.
    pub size: u64,
    /// Its SHA-256, in lower-case hex.
    pub sha256: &'static str,
}

impl Member {
    /// Whether `contents` is this file. Reads all of it.
    pub fn is(&self, contents: impl Read) -> io::Result<bool> {
        let mut contents = contents.take(self.size + 1);
        let (mut digest, mut buffer) = (Sha256::new(), vec![0; 64 * 1024]);
        loop {
            match contents.read(&mut buffer)? {
                0 => return Ok(hex::encode(digest.finalize()) == self.sha256),
                read => digest.update(buffer.split_at(read).0),
            }
        }
    }
}

impl Wheel {
    /// The path of the member in `cache`. If it is not there yet, downloads it, saying so on standard error.
    /// Cancel-safe.
    pub async fn get(&self, cache: &conda::Cache) -> Result<PathBuf, Error> {
        let label = format!("{}-{}", self.name, self.version);
        let folder = cache.root.join("pip").join(format!("{label}-{:.12}", self.member.sha256));
        let path = folder.join(self.member.file_name);
        // The file gets its name only once its digest has been checked, so it is not read again here.
        let complete = || fs::metadata(&path).is_ok_and(|file| file.len() == self.member.size);
        if complete() {
            return Ok(path);
        }
        let unwritable = |cause| conda::Error::Cache { path: folder.clone(), cause };
        let lock = cache::lock(&folder, &label).await.map_err(unwritable)?;
        if complete() {
            return Ok(path);
        }

        progress::note(&format!("Downloading {label} with pip"));
        let scratch = Scratch::new(&folder).map_err(unwritable)?;
        let requirement = format!("{}=={} --hash=sha256:{}\n", self.name, self.version, self.sha256);
        fs::write(scratch.0.join("requirements.txt"), requirement).map_err(unwritable)?;
        let mut pip = program::pip(cache, &scratch.0).await?;
        pip.args(["download", "--quiet", "--no-input", "--disable-pip-version-check", "--no-deps"])
            .args(["--require-hashes", "--requirement", "requirements.txt", "--dest", "wheels"])
            .args(["--only-binary", ":all:", "--implementation", "cp"])
            .args(["--python-version", self.python, "--platform", self.platform]);
        program::run("pip", pip, &scratch.0).await?;

        let member = self.member;
        let unpacking = tokio::task::spawn_blocking(move || {
            // This thread goes on if the future is dropped, so it is the one to hold the lock.
            let unpacked = extract(&scratch.0.join("wheels"), &member, &folder);
            drop((scratch, lock));
            unpacked
        });
        let unpacked = unpacking.await.unwrap_or_else(|error| Err(error.into()));
        unpacked.map_err(|cause| Error::Unpack { member: member.path, cause })?;
        Ok(path)
    }
}

fn extract(wheels: &Path, member: &Member, folder: &Path) -> io::Result<()> {
    let wheel = fs::read_dir(wheels)?.next().ok_or_else(|| io::Error::other("pip saved no wheel"))??;
    let mut zip = zip::ZipArchive::new(BufReader::new(File::open(wheel.path())?))?;
    let mut contents = Vec::new();
    zip.by_name(member.path)?.take(member.size + 1).read_to_end(&mut contents)?;
    if !member.is(contents.as_slice())? {
        return Err(io::Error::other(format!("its SHA-256 is not the pinned {}, so it was not used", member.sha256)));
    }
    archive::install(&mut contents.as_slice(), folder, member.file_name)
}

/// A private folder for the holder of the lock. Its name is fixed, so what a crash leaves goes at the next try.
struct Scratch(PathBuf);

impl Scratch {
    fn new(parent: &Path) -> io::Result<Self> {
        let path = parent.join(".scratch");
        let _ = fs::remove_dir_all(&path);
        fs::DirBuilder::new().mode(0o700).create(&path)?;
        Ok(Self(path))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}
