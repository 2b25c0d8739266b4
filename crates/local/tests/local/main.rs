//! The real etcd, kube-apiserver and kube-controller-manager. A start takes seconds, so each one checks many things.
#![cfg(test)]

mod api;
mod failures;
mod lifecycle;
mod running;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::Duration,
};

const ROLE: &str = "FLATPLANE_TEST_FOLDER";

/// The running test again, as a process of its own, in which [`as_subprocess`] gives `folder`.
fn rerun(folder: &Path) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().unwrap(), "--nocapture"]).env(ROLE, folder);
    command
}

fn as_subprocess() -> Option<PathBuf> {
    env::var_os(ROLE).map(PathBuf::from)
}

async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(180), wait).await.unwrap_or_else(|_| panic!("never saw that {what}"));
}

/// The id and command line of each process that was given a path in `dir`.
fn servers(dir: &Path) -> Vec<(i32, String)> {
    let mention = format!("={}/", fs::canonicalize(dir).unwrap().display());
    let processes = fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| {
        Some((entry.file_name().to_str()?.parse().ok()?, fs::read_to_string(entry.path().join("cmdline")).ok()?))
    });
    processes.filter(|(_, command)| command.contains(&mention)).collect()
}
