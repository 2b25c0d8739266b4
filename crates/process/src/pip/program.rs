//! Which pip to run: the machine's, or else one from conda-forge.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Duration,
};

use super::Error;
use crate::{
    Child,
    cache::variable,
    conda::{self, Cache, Package},
    find_on_path, progress,
};

const PATIENCE: Duration = Duration::from_secs(600);

const INSTALLED: &[(&str, &[&str])] = &[("pip3", &[]), ("pip", &[]), ("python3", &["-m", "pip"])];

const MICROMAMBA: &[Package] = &[
    Package {
        platform: "linux-64",
        file_name: "micromamba-2.9.0-0.tar.bz2",
        size: 6_988_090,
        sha256: "8761c382127e6363bd9e0a2451aa3ef90d071a79133f736e2f759a3bf13040dd",
        programs: &["micromamba"],
    },
    Package {
        platform: "linux-aarch64",
        file_name: "micromamba-2.9.0-0.tar.bz2",
        size: 8_375_287,
        sha256: "e705ffeed90ce0659eb546e4b1e1028c9eaf0bc9cc854867b19ac5ce0ba5852f",
        programs: &["micromamba"],
    },
    Package {
        platform: "osx-64",
        file_name: "micromamba-2.5.0-1.tar.bz2",
        size: 6_485_655,
        sha256: "a3b4390290481d5ea22fe8014cb99c857117013beea05ad95fd9268239e04a26",
        programs: &["micromamba"],
    },
    Package {
        platform: "osx-arm64",
        file_name: "micromamba-2.5.0-1.tar.bz2",
        size: 6_390_394,
        sha256: "1fb6b0c237ac6fa07b3d33baa56c08f51316564cd5cfa536d5ff5ecf114efadb",
        programs: &["micromamba"],
    },
];

/// A pip that works. One that has to be installed goes into `scratch`.
pub(super) async fn pip(cache: &Cache, scratch: &Path) -> Result<Command, Error> {
    for (name, arguments) in INSTALLED {
        let Some(program) = find_on_path(name) else { continue };
        // A Python may come without pip, and a version manager's shim without a Python.
        if run("pip", command(&program, &[*arguments, &["--version"]].concat()), scratch).await.is_ok() {
            return Ok(command(&program, arguments));
        }
    }

    let micromamba = micromamba(cache).await?;
    progress::note("pip is not installed, so borrowing one from conda-forge");
    let prefix = scratch.join("python");
    let mut create = command(&micromamba, &["create", "--yes", "--quiet", "--no-rc", "python=3.12", "pip"]);
    create.arg("--prefix").arg(&prefix).arg("--root-prefix").arg(scratch.join("mamba"));
    // The channel's address may hold a password, which a command line would show to every user.
    create.env("CONDA_CHANNELS", cache.channel.as_str()).env("HOME", scratch).env("XDG_CACHE_HOME", scratch);
    if let Some(bundle) = variable("SSL_CERT_FILE") {
        create.env("MAMBA_SSL_VERIFY", bundle);
    }
    run("micromamba", create, scratch).await?;
    Ok(command(&prefix.join("bin/python"), &["-I", "-m", "pip"]))
}

/// The pinned micromamba, downloaded if need be.
pub async fn micromamba(cache: &Cache) -> Result<PathBuf, Error> {
    let package = MICROMAMBA.iter().find(|package| package.platform == conda::platform()).ok_or(Error::NoPip)?;
    Ok(cache.get(package).await?.join("micromamba"))
}

fn command(program: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.args(arguments);
    command
}

/// Runs `command` in `scratch` until it ends.
pub(super) async fn run(name: &'static str, mut command: Command, scratch: &Path) -> Result<(), Error> {
    command.current_dir(scratch).stdin(Stdio::null());
    let mut child = Child::spawn(name, command, &scratch.join("output.log"))?;
    match tokio::time::timeout(PATIENCE, child.exited()).await {
        Ok(exit) if exit.status.is_some_and(|status| status.success()) => Ok(()),
        Ok(exit) => Err(Error::Failed { name, output: exit.tail }),
        Err(_) => Err(Error::Failed { name, output: format!("it had not ended after {PATIENCE:?}") }),
    }
}
