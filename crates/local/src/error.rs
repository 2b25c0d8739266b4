//! What can go wrong with a local cluster.

use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use flatplane_process::{Exit, SpawnError, conda};
use flatplane_serve::certificates;

/// Why a cluster did not start, or stopped working. Each message is whole, cause included.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("another Flatplane is already running in {}; stop it, or choose another folder with --dir", dir.display())]
    InUse { dir: PathBuf },

    #[error(
        "programs of an earlier Flatplane are still running in {}; end them (`fuser {:?}` lists them) and try again",
        dir.display(), lock
    )]
    Lingering { dir: PathBuf, lock: PathBuf },

    #[error("{} exists and is not this user's Flatplane data; choose a new or empty folder with --dir", path.display())]
    NotOurs { path: PathBuf },

    #[error(
        "{} was written by a newer Flatplane (format {found}; this one reads {supported}); \
         upgrade, or choose another folder with --dir",
        dir.display()
    )]
    NewerFormat { dir: PathBuf, found: u32, supported: u32 },

    #[error("cannot {action} {}: {cause}", path.display())]
    File { action: &'static str, path: PathBuf, cause: io::Error },

    #[error("KUBEBUILDER_ASSETS is {}, which is not a folder; correct it, or unset it", .0.display())]
    AssetsNotAFolder(PathBuf),

    #[error(
        "{program} is not in KUBEBUILDER_ASSETS or on PATH, and Flatplane has no download of it for {platform}. \
         Install it, or use another cluster: run `kind create cluster`, then `flatplane core start`"
    )]
    Unsupported { program: &'static str, platform: &'static str },

    #[error(
        "{0}\nTo use a mirror of conda-forge, set FLATPLANE_CONDA_CHANNEL. To download nothing, put etcd, \
         kube-apiserver, kube-controller-manager and kubectl on PATH or in KUBEBUILDER_ASSETS"
    )]
    Download(conda::Error),

    #[error("{} is etcd {major}.{minor}, but 3.4 or later is needed; upgrade it, or take it off PATH", path.display())]
    OldEtcd { path: PathBuf, major: u32, minor: u32 },

    #[error("cannot find a free port on 127.0.0.1: {0}")]
    NoPort(io::Error),

    #[error(transparent)]
    Certificate(#[from] certificates::Error),

    #[error("cannot make a client for the API server: {0}")]
    Client(String),

    #[error(transparent)]
    Spawn(#[from] SpawnError),

    #[error(transparent)]
    Exited(#[from] Exit),

    #[error("Kubernetes was not ready after {waited:?}: {reason}; the logs are in {}", logs.display())]
    NotReady { waited: Duration, reason: String, logs: PathBuf },
}

impl Error {
    /// For `map_err`: "cannot ACTION PATH: CAUSE".
    pub(crate) fn file(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::File { action, path: path.to_owned(), cause }
    }

    /// Whether a child ended because another process took its port between our choice and its bind.
    pub(crate) fn is_lost_port(&self) -> bool {
        matches!(self, Self::Exited(exit) if exit.tail.contains("address already in use"))
    }
}
