//! Finding and starting the servers that scripts/toolchain.sh installs.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use flatplane_process::Child;

const DEADLINE: Duration = Duration::from_secs(180);

/// Where the tool of this name is unpacked.
pub(crate) fn folder(name: &str) -> PathBuf {
    let cache = env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    cache.unwrap_or_else(|| env::home_dir().unwrap().join(".cache")).join("flatplane-test-tools").join(name)
}

/// Starts a server, and waits until its log says `ready`.
pub(crate) async fn start(name: &str, command: Command, log: &Path, ready: &str) -> Child {
    let (mut child, started) = (Child::spawn(name, command, log).unwrap(), Instant::now());
    while !String::from_utf8_lossy(&fs::read(log).unwrap()).contains(ready) {
        assert!(started.elapsed() < DEADLINE, "{name} is not ready; its log ends:\n{}", child.tail());
        if let Ok(exit) = tokio::time::timeout(Duration::from_millis(50), child.exited()).await {
            panic!("{exit}");
        }
    }
    child
}
