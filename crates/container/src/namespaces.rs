//! Starting a sandbox: our side of `internal sandbox`.

use std::{
    io,
    os::{
        fd::OwnedFd,
        unix::{net, process::CommandExt},
    },
    path::Path,
    process::{Command, Stdio},
};

use flatplane_oci::{Client, Image, Reference};
use flatplane_process::Child;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::UnixStream,
};

use crate::{Container, Error, Pull, Spec, container::Held, launch::Launch, runtime::Published};

/// Whether a sandbox can be set up, found by setting one up: systems refuse at different steps.
pub(crate) async fn probe() -> Result<(), String> {
    if !cfg!(target_os = "linux") {
        return Err("only Linux has them".to_owned());
    }
    let attempt = async {
        let (mut command, line) = command()?;
        command.stdout(Stdio::null()).stderr(Stdio::piped());
        let child = tokio::process::Command::from(command).kill_on_drop(true).spawn()?;
        exchange(line, &Launch::default()).await;
        child.wait_with_output().await
    };
    let output = attempt.await.map_err(|error: io::Error| error.to_string())?;
    match String::from_utf8_lossy(&output.stderr).trim() {
        _ if output.status.success() => Ok(()),
        "" => Err(output.status.to_string()),
        complaint => Err(complaint.to_owned()),
    }
}

pub(crate) async fn start(client: &Client, reference: &Reference, spec: &Spec, log: &Path) -> Result<Container, Error> {
    let image = pull(client, reference, spec).await?;
    let launch = Launch::new(spec, &image)?;
    let (command, line) = command()?;
    let mut child = Child::spawn(&spec.name, command, log)?;
    match exchange(line, &launch).await {
        Some(published) => Ok(Container { child, published, _held: Held::Image { _tree: image.root } }),
        None => Err(child.exited().await.into()),
    }
}

async fn pull(client: &Client, reference: &Reference, spec: &Spec) -> Result<Image, Error> {
    let failed = |cause| Error::Pull { image: spec.image.clone(), cause };
    let known = match (&spec.pin, spec.pull) {
        (Some(start), _) => Some(client.pinned(reference, start, &spec.access).await.map_err(failed)?),
        (None, Pull::Always) => None,
        (None, _) => client.last_resolved(reference, &spec.access).await.map_err(failed)?,
    };
    let digest = match known {
        Some(digest) => digest,
        None if spec.pull == Pull::Never => return Err(Error::NeverPulled(spec.image.clone())),
        None => client.resolve(reference, &spec.access).await.map_err(failed)?.value,
    };
    client.image(reference, &digest, &spec.access).await.map_err(failed)
}

/// This binary, even if its file has been replaced, as one of the sandbox's two stages.
pub(crate) fn stage(name: &str) -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg0("flatplane").args(["internal", name]).env_clear().current_dir("/");
    command
}

/// The first stage, and our end of its standard input.
fn command() -> io::Result<(Command, UnixStream)> {
    let (ours, theirs) = net::UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    let mut command = stage("sandbox");
    command.stdin(OwnedFd::from(theirs));
    Ok((command, UnixStream::from_std(ours)?))
}

/// One line each way. With no answer, the stage has ended and said why.
async fn exchange(mut line: UnixStream, launch: &Launch) -> Option<Published> {
    line.write_all(&serde_json::to_vec(launch).ok()?).await.ok()?;
    line.shutdown().await.ok()?;
    let mut answer = String::new();
    BufReader::new(line).read_line(&mut answer).await.ok()?;
    serde_json::from_str(&answer).ok()
}
