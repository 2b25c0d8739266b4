//! Locks on files, which the kernel releases when their holders die.

use std::{
    fs::{File, TryLockError},
    io,
    os::unix::fs::OpenOptionsExt,
    path::Path,
    time::Duration,
};

const RETRY: Duration = Duration::from_millis(20);

/// An exclusive lock, held until it is dropped.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// Takes the lock, or returns `None` if it is held. The file is made if need be, and must never be deleted.
    pub fn try_acquire(path: &Path) -> io::Result<Option<Self>> {
        let file = File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Waits for the lock. It polls, because a thread blocked in the kernel could not be cancelled.
    pub async fn acquire(path: &Path) -> io::Result<Self> {
        loop {
            match Self::try_acquire(path)? {
                Some(lock) => return Ok(lock),
                None => tokio::time::sleep(RETRY).await,
            }
        }
    }

    /// A handle for a child to inherit. If this process is killed, the lock is then held until that child is gone too.
    pub fn share(&self) -> io::Result<File> {
        self.0.try_clone()
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a process that another thread has just forked holds a copy until it execs.
        let _ = self.0.unlock();
    }
}
