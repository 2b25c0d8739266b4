//! Confining this process, for good, so that it can compute, read a few folders and do nothing else.
//!
//! Each step binds only the calling thread and those it starts later, so the process must have no other.

#[cfg(target_os = "linux")]
mod files;
#[cfg(target_os = "linux")]
mod system_calls;

use std::io;

#[cfg(target_os = "linux")]
pub use files::read_only;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
#[cfg(target_os = "linux")]
pub use system_calls::restrict_system_calls;

/// Why a restriction is not in force.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// This is not Linux.
    #[error("only Linux has Landlock and seccomp")]
    NotLinux,
    /// The kernel has Landlock, but was started without it.
    #[error("Landlock is turned off in this kernel: add `landlock` to its `lsm=` boot parameter")]
    LandlockOff,
    /// The kernel does not answer Landlock's calls.
    #[error("Landlock is not available: it needs Linux 5.13 or later, and a seccomp profile that allows its calls")]
    NoLandlock,
    /// Landlock is there, but refused the rules.
    #[error("Landlock refused its rules: {0}")]
    Landlock(String),
    /// The filter was not installed.
    #[error("a seccomp filter cannot be installed: {0}")]
    Seccomp(String),
}

/// Caps the writable memory, threads' stacks included, and forbids core dumps. Only Linux enforces the cap.
pub fn limit_memory(bytes: u64) -> io::Result<()> {
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    // A core dump that goes to a program ignores the limit above.
    #[cfg(target_os = "linux")]
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
    if cfg!(target_os = "linux") {
        let bytes = getrlimit(Resource::Data).maximum.map_or(bytes, |maximum| maximum.min(bytes));
        setrlimit(Resource::Data, Rlimit { current: Some(bytes), maximum: Some(bytes) })?;
    }
    Ok(())
}

/// Fails: this system has no Landlock.
#[cfg(not(target_os = "linux"))]
pub fn read_only(_paths: &[impl AsRef<std::path::Path>]) -> Result<(), Error> {
    Err(Error::NotLinux)
}

/// Fails: this system has no seccomp.
#[cfg(not(target_os = "linux"))]
pub fn restrict_system_calls() -> Result<(), Error> {
    Err(Error::NotLinux)
}
