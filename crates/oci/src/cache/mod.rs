//! Folders of files by key: each filled once, shared between threads and processes, and evicted when unused.

mod disk;
mod records;
mod rootfs;
mod unpack;

use std::{
    collections::HashMap,
    io,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;

use self::disk::{Disk, Pin};
pub use self::unpack::unpack;
pub(crate) use self::{
    records::Records,
    rootfs::Rootfs,
    unpack::{MAX_TREE_BYTES, Unpacker},
};
use crate::{Error, Identity, Result, blocking};

const RETRY: Duration = Duration::from_millis(25);

/// The cache. It checks no access: a caller must have shown its title to a key before it asks. Clones share it.
#[derive(Clone, Debug)]
pub struct Cache(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    disk: Disk,
    /// One file descriptor for each entry, however many use it.
    pinned: Mutex<HashMap<String, Weak<Pin>>>,
    /// Lines up those who would fill an entry, so that only the first polls for other processes.
    queues: Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>,
}

/// A folder in the cache, to be read only. No process evicts it while this or a clone lives.
#[derive(Clone, Debug)]
pub struct Tree(Arc<Pin>);

impl Tree {
    /// Where the files are.
    pub fn path(&self) -> &Path {
        &self.0.files
    }

    /// False once somebody has deleted it by hand. Asking the cache again then makes a new one.
    pub fn exists(&self) -> bool {
        self.0.exists()
    }

    /// Whether it still has all its files, and so had them for whoever read it earlier.
    /// If not, it ceases to exist. Blocks.
    pub fn is_whole(&self) -> bool {
        self.0.is_whole()
    }
}

impl Cache {
    pub(crate) fn new(root: PathBuf, size: u64) -> Self {
        Self(Arc::new(Inner { disk: Disk::new(root, size), pinned: Mutex::default(), queues: Mutex::default() }))
    }

    /// The entry for a key, if there is one.
    pub async fn get(&self, key: &str) -> Option<Tree> {
        let name = name(key);
        let pinned = self.0.pinned.lock().get(&name).and_then(Weak::upgrade);
        if let Some(pin) = pinned.filter(|pin| pin.exists()) {
            return Some(Tree(pin));
        }
        let wanted = name.clone();
        let pin = self.on_disk(move |disk| disk.pin(&wanted)).await.ok()??;
        Some(self.share(name, pin))
    }

    /// The entry for a key, which must determine the content. If there is none, `fill` is given an empty folder.
    ///
    /// One caller fills at a time, across processes. If it fails or is cancelled, the next has its turn. The folder is
    /// renamed afterwards, so nothing in it may depend on its path.
    pub async fn get_or_fill<F, E>(&self, key: &str, fill: impl FnOnce(PathBuf) -> F) -> Result<Tree, E>
    where
        F: Future<Output = Result<(), E>>,
        E: From<Error>,
    {
        if let Some(tree) = self.get(key).await {
            return Ok(tree);
        }
        let name = name(key);
        let _turn = self.queue(&name).lock_owned().await;
        let claim = loop {
            let wanted = name.clone();
            let claim = self.on_disk(move |disk| disk.claim(&wanted)).await;
            if let Some(tree) = self.get(key).await {
                return Ok(tree);
            }
            match claim? {
                Some(claim) => break claim,
                None => tokio::time::sleep(RETRY).await,
            }
        };
        let staged = self.on_disk(|disk| disk.stage(claim)).await?;
        if let Err(error) = fill(staged.files()).await {
            blocking(|| staged.discard()).await?;
            return Err(error);
        }
        let pin = self.on_disk(|disk| disk.publish(staged)).await?;
        Ok(self.share(name, pin))
    }

    fn share(&self, name: String, pin: Pin) -> Tree {
        let mut pinned = self.0.pinned.lock();
        if let Some(earlier) = pinned.get(&name).and_then(Weak::upgrade).filter(|earlier| earlier.is(&pin)) {
            return Tree(earlier);
        }
        let pin = Arc::new(pin);
        pinned.retain(|_, pin| pin.strong_count() > 0);
        pinned.insert(name, Arc::downgrade(&pin));
        Tree(pin)
    }

    fn queue(&self, name: &str) -> Arc<tokio::sync::Mutex<()>> {
        let mut queues = self.0.queues.lock();
        queues.retain(|_, queue| queue.strong_count() > 0);
        let queue = queues.get(name).and_then(Weak::upgrade).unwrap_or_default();
        queues.insert(name.to_owned(), Arc::downgrade(&queue));
        queue
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Disk) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let inner = Arc::clone(&self.0);
        blocking(move || work(&inner.disk).map_err(|error| failure(&inner.disk.root, &error))).await?
    }
}

fn name(key: &str) -> String {
    hex::encode(Identity::default().and(&[key]).0)
}

/// The error for a file that could not be written in a folder which [`Cache::get_or_fill`] gave out.
pub fn write_failure(folder: &Path, error: &io::Error) -> Error {
    failure(folder.ancestors().nth(3).unwrap_or(folder), error)
}

/// Only the kind is told, because the whole error may name a temporary file.
fn failure(root: &Path, error: &io::Error) -> Error {
    Error::Cache { path: root.display().to_string(), reason: error.kind().to_string() }
}
