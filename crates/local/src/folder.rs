//! The folder that a cluster lives in.
//!
//! ```text
//! flatplane-format   the version of this layout; its presence makes the names below ours
//! kubeconfig         there only while the cluster is ready
//! bin/kubectl        a link
//! etcd/              the data
//! logs/              one log for each program, and the one before it; the packages' are in packages/
//! pki/               this start's credentials, the packages' volumes among them
//! run/               the locks, and the API server's last port
//! ```
//!
//! Anything else in the folder, and the folder's own mode, is someone else's and is left alone.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt, symlink},
    path::{Path, PathBuf},
    time::Duration,
};

use flatplane_process::lock::Lock;
use tempfile::NamedTempFile;

use crate::Error;

const FORMAT: u32 = 1;

const MARKER: &str = "flatplane-format";
const KUBECONFIG: &str = "kubeconfig";
const BIN: &str = "bin";
const ETCD: &str = "etcd";
const LOGS: &str = "logs";
const PKI: &str = "pki";
const RUN: &str = "run";

/// How long the children of a killed predecessor may take to go.
const LINGER: Duration = Duration::from_secs(15);

/// A folder that this process alone may use. Dropping it removes the credentials in it.
#[derive(Debug)]
pub(crate) struct Folder {
    root: PathBuf,
    /// Shared with every child, so that it is free only when all of them are gone.
    children: Lock,
    /// Ours alone, so that it is free the moment we die.
    _owner: Lock,
}

impl Folder {
    /// Makes or reopens the folder, and clears the credentials of the start before.
    pub(crate) async fn claim(dir: &Path) -> Result<Self, Error> {
        create_private(dir)?;
        let root = fs::canonicalize(dir).map_err(Error::file("open", dir))?;
        mark(&root)?;
        check_format(&root)?;

        let run = root.join(RUN);
        create_private(&run)?;
        let path = run.join("owner.lock");
        let owner = Lock::try_acquire(&path).map_err(Error::file("lock", &path))?;
        let owner = owner.ok_or_else(|| Error::InUse { dir: root.clone() })?;
        remove_credentials(&root)?;

        let path = run.join("children.lock");
        let Ok(children) = tokio::time::timeout(LINGER, Lock::acquire(&path)).await else {
            return Err(Error::Lingering { dir: root, lock: path });
        };
        let children = children.map_err(Error::file("lock", &path))?;
        [BIN, ETCD, LOGS, PKI].iter().try_for_each(|name| create_private(&root.join(name)))?;
        Ok(Self { root, children, _owner: owner })
    }

    pub(crate) fn data(&self) -> PathBuf {
        self.root.join(ETCD)
    }

    pub(crate) fn logs(&self) -> PathBuf {
        self.root.join(LOGS)
    }

    pub(crate) fn pki(&self, name: &str) -> PathBuf {
        self.root.join(PKI).join(name)
    }

    pub(crate) fn kubeconfig(&self) -> PathBuf {
        self.root.join(KUBECONFIG)
    }

    /// An empty file that every child must keep open, to hold off the next start until it is gone.
    pub(crate) fn child_lock(&self) -> Result<File, Error> {
        self.children.share().map_err(Error::file("share the lock in", &self.root.join(RUN)))
    }

    pub(crate) fn last_port(&self) -> Option<u16> {
        fs::read_to_string(self.root.join(RUN).join("port")).ok()?.trim().parse().ok()
    }

    pub(crate) fn remember_port(&self, port: u16) -> Result<(), Error> {
        write_private(&self.root.join(RUN).join("port"), &format!("{port}\n"))
    }

    /// Points `bin/kubectl` at `program`, unless the user has put a real file there.
    pub(crate) fn link_kubectl(&self, program: &Path) -> Result<PathBuf, Error> {
        let link = self.root.join(BIN).join("kubectl");
        // With `bin` on PATH, `program` is the link itself.
        let target = fs::canonicalize(program).map_err(Error::file("find", program))?;
        if link.is_symlink() {
            fs::remove_file(&link).map_err(Error::file("replace", &link))?;
        }
        if !link.exists() {
            symlink(target, &link).map_err(Error::file("create", &link))?;
        }
        Ok(link)
    }

    pub(crate) fn withdraw_kubeconfig(&self) {
        // A failure is reported when the folder is dropped, which tries again.
        let _ = fs::remove_file(self.kubeconfig());
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if let Err(error) = remove_credentials(&self.root) {
            tracing::warn!(%error, "the stopped cluster's credentials were left behind");
        }
    }
}

/// Replaces `path` in one step with a file that only the user can read.
pub(crate) fn write_private(path: &Path, text: &str) -> Result<(), Error> {
    let written = staged(path, text).and_then(|file| Ok(file.persist(path)?));
    written.map(drop).map_err(Error::file("write", path))
}

fn staged(path: &Path, text: &str) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(text.as_bytes())?;
    Ok(file)
}

pub(crate) fn create_private(path: &Path) -> Result<(), Error> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(Error::file("create the folder", path))
}

/// Writes the marker, unless it is there or one of our names is already someone else's.
fn mark(root: &Path) -> Result<(), Error> {
    // The names are looked at before the marker, because a rival start creates them after it.
    let names = [KUBECONFIG, BIN, ETCD, LOGS, PKI, RUN].map(|name| root.join(name));
    let taken = names.into_iter().find(|path| path.symlink_metadata().is_ok());
    let marker = root.join(MARKER);
    if marker.symlink_metadata().is_ok() {
        return Ok(());
    }
    if let Some(path) = taken {
        return Err(Error::NotOurs { path });
    }
    let written = staged(&marker, &format!("{FORMAT}\n")).and_then(|file| {
        file.as_file().sync_all()?;
        Ok(file.persist_noclobber(&marker)?)
    });
    match written {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(Error::file("write", &marker)(error)),
        _ => Ok(()),
    }
}

fn check_format(root: &Path) -> Result<(), Error> {
    let path = root.join(MARKER);
    let metadata = path.symlink_metadata().map_err(Error::file("read", &path))?;
    if !metadata.is_file() || metadata.uid() != rustix::process::geteuid().as_raw() {
        return Err(Error::NotOurs { path });
    }
    let text = fs::read_to_string(&path).map_err(Error::file("read", &path))?;
    match text.trim().parse() {
        Ok(FORMAT) => Ok(()),
        Ok(found) if found > FORMAT => Err(Error::NewerFormat { dir: root.to_owned(), found, supported: FORMAT }),
        _ => Err(Error::NotOurs { path }),
    }
}

fn remove_credentials(root: &Path) -> Result<(), Error> {
    let gone = |path: &Path, result: io::Result<()>| match result {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::file("remove", path)(error)),
        _ => Ok(()),
    };
    let (kubeconfig, pki) = (root.join(KUBECONFIG), root.join(PKI));
    gone(&kubeconfig, fs::remove_file(&kubeconfig))?;
    gone(&pki, fs::remove_dir_all(&pki))
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use super::*;

    #[tokio::test]
    async fn a_claim_waits_for_the_children_of_a_dead_owner() {
        let dir = tempfile::tempdir().unwrap();
        drop(Folder::claim(dir.path()).await.unwrap());
        let orphan = Lock::acquire(&dir.path().join("run/children.lock")).await.unwrap();
        fs::write(dir.path().join(KUBECONFIG), "stale").unwrap();

        let mut claim = pin!(Folder::claim(dir.path()));
        tokio::select! {
            biased;
            result = &mut claim => panic!("it did not wait: {result:?}"),
            () = async {} => assert!(!dir.path().join(KUBECONFIG).exists()),
        }
        drop(orphan);
        claim.await.unwrap();
    }
}
