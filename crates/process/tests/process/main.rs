//! Real children, and downloads from a server on loopback.
#![cfg(test)]

mod channel;
mod child;
mod conda;
mod pip;

use std::{env, path::PathBuf, process::Command, thread};

const ROLE: &str = "FLATPLANE_TEST_FOLDER";

/// The running test again, as a process of its own, in which [`as_subprocess`] gives `folder`.
fn rerun(folder: &std::path::Path) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().unwrap(), "--nocapture"]).env_clear().env(ROLE, folder);
    command
}

fn as_subprocess() -> Option<PathBuf> {
    env::var_os(ROLE).map(PathBuf::from)
}
