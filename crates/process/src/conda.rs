//! Pinned programs from conda-forge, downloaded once into the user's cache.

use std::{
    io,
    path::{self, Path, PathBuf},
};

use rattler_conda_types::{Channel, ChannelConfig, Subdir};
use reqwest::Url;

use crate::{
    archive,
    cache::{self, cache_dir, variable},
    download::{self, Pinned},
    find_in,
    lock::Lock,
    progress::Progress,
};

/// Why a package's programs could not be had.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Nothing says where the cache is.
    #[error("there is no folder to keep downloads in: set FLATPLANE_CACHE_DIR or HOME")]
    NoCache,
    /// The mirror's address is not one.
    #[error("FLATPLANE_CONDA_CHANNEL must be the http or https address of a mirror of conda-forge")]
    Channel,
    /// The cache cannot be written.
    #[error("cannot write to {}: {cause}; set FLATPLANE_CACHE_DIR to keep downloads elsewhere", path.display())]
    Cache {
        /// The folder that was being written.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
    /// The package did not arrive intact.
    #[error("cannot download {url}: {cause}")]
    Download {
        /// Its address, without credentials.
        url: String,
        /// What went wrong.
        cause: download::Error,
    },
    /// The package arrived, but its programs could not be taken out.
    #[error("cannot unpack {package} into {}: {cause}", folder.display())]
    Unpack {
        /// The package's file name.
        package: String,
        /// Where it was going.
        folder: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
}

/// One build of a package, as the channel's `repodata.json` lists it. Its programs must need no other file.
#[derive(Clone, Copy, Debug)]
pub struct Package {
    /// Conda's name for the platform, such as `linux-64`.
    pub platform: &'static str,
    /// `NAME-VERSION-BUILD`, and `.conda` or `.tar.bz2`.
    pub file_name: &'static str,
    /// The file's size in bytes.
    pub size: u64,
    /// The file's SHA-256, in lower-case hex.
    pub sha256: &'static str,
    /// The files of its `bin` folder to keep.
    pub programs: &'static [&'static str],
}

impl Package {
    /// `NAME-VERSION`.
    fn label(&self) -> &'static str {
        self.file_name.rsplit_once('-').map_or(self.file_name, |(label, _build)| label)
    }
}

/// Conda's name for the platform that this binary was built for.
pub fn platform() -> &'static str {
    Subdir::current().map_or("unknown", Subdir::as_str)
}

/// A folder of downloaded programs, which any number of processes may share, and the channel that fills it.
#[derive(Clone)]
pub struct Cache {
    pub(crate) root: PathBuf,
    pub(crate) channel: Url,
}

impl Cache {
    /// The cache at [`cache_dir`]. It is filled from `FLATPLANE_CONDA_CHANNEL`, or else from conda-forge itself.
    pub fn from_env() -> Result<Self, Error> {
        let root = cache_dir().ok_or(Error::NoCache)?;
        match variable("FLATPLANE_CONDA_CHANNEL") {
            Some(mirror) => Self::new(&root, mirror.to_str().ok_or(Error::Channel)?),
            None => {
                let channel = Channel::from_name("conda-forge", &ChannelConfig::default_with_root_dir(root.clone()));
                Self::new(&root, channel.base_url.as_str())
            }
        }
    }

    /// The cache at `root`, filled from the channel at the address `channel`.
    pub fn new(root: &Path, channel: &str) -> Result<Self, Error> {
        let channel = Url::parse(channel).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let root = path::absolute(root).map_err(|cause| Error::Cache { path: root.to_owned(), cause })?;
        Ok(Self { root, channel: channel.ok_or(Error::Channel)? })
    }

    /// The folder that holds `package`'s programs. If they are not there yet, downloads them, showing progress on
    /// standard error. Cancel-safe.
    pub async fn get(&self, package: &Package) -> Result<PathBuf, Error> {
        // With the digest in the name, a changed pin never finds the old programs.
        let folder = self.root.join("conda").join(format!("{}-{:.12}", package.label(), package.sha256));
        let complete = || package.programs.iter().all(|program| find_in(&folder, program).is_some());
        if !complete() {
            let lock = cache::lock(&folder, package.label()).await;
            let lock = lock.map_err(|cause| Error::Cache { path: folder.clone(), cause })?;
            if !complete() {
                self.fill(&folder, *package, lock).await?;
            }
        }
        Ok(folder)
    }

    async fn fill(&self, folder: &Path, package: Package, lock: Lock) -> Result<(), Error> {
        let mut url = self.channel.clone();
        url.path_segments_mut()
            .map_err(|()| Error::Channel)?
            .pop_if_empty()
            .extend([package.platform, package.file_name]);

        // The file has no name, so a crash leaves none of it behind.
        let file = tempfile::tempfile_in(folder).map_err(|cause| Error::Cache { path: folder.to_owned(), cause })?;
        let mut file = tokio::fs::File::from_std(file);
        let progress = Progress::start(package.label().to_owned(), package.size);
        let pinned = Pinned { url: &url, size: package.size, sha256: package.sha256 };
        let downloaded = pinned.download(&mut file, &progress).await;
        downloaded.map_err(|cause| Error::Download { url: without_credentials(&url), cause })?;

        progress.unpacking();
        let (file, destination) = (file.into_std().await, folder.to_owned());
        let unpacking = tokio::task::spawn_blocking(move || {
            // This thread goes on if the future is dropped, so it is the one to hold the lock.
            let _lock = lock;
            archive::extract(file, package.file_name, package.programs, &destination)
        });
        let unpacked = unpacking.await.unwrap_or_else(|error| Err(error.into()));
        unpacked.map_err(|cause| Error::Unpack {
            package: package.file_name.to_owned(),
            folder: folder.to_owned(),
            cause,
        })
    }
}

fn without_credentials(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}
