//! Running an image with the `docker` program, which pulls it with its own logins and mirrors.

use std::{
    ffi::OsString,
    fs::File,
    io::{Seek, Write},
    net::{Ipv4Addr, SocketAddr},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{self, Command, Stdio},
    time::Duration,
};

use flatplane_process::{Child, find_on_path};
use tokio::time::{sleep, timeout};

use crate::{Container, Content, Error, HOST_NAME, Mount, Pull, Spec, container::Held, runtime::Published};

const ANSWER: Duration = Duration::from_secs(20);
const RETRY: Duration = Duration::from_millis(200);
const REMOVE: &str = r#"trap '' HUP INT QUIT TERM; read -r _; exec "$1" rm --force --volumes "$2""#;

#[derive(Debug)]
pub(crate) struct Docker(PathBuf);

impl Docker {
    pub(crate) async fn find() -> Result<Self, String> {
        let docker = Self(find_on_path("docker").ok_or("there is no `docker` on PATH")?);
        match docker.ask(&["version", "--format", "{{.Server.Version}}"]).await {
            Ok(_) => Ok(docker),
            Err(why) => Err(format!("its engine does not answer ({why})")),
        }
    }

    pub(crate) async fn bridge(&self) -> Option<Ipv4Addr> {
        let format = "{{range .IPAM.Config}}{{println .Gateway .Subnet}}{{end}}";
        let ranges = self.ask(&["network", "inspect", "--format", format, "bridge"]).await.ok()?;
        ranges.lines().find_map(gateway)
    }

    pub(crate) async fn start(&self, spec: &Spec, log: &Path) -> Result<Container, Error> {
        let name = format!("flatplane-{:016x}", fastrand::u64(..));
        let mut command = Command::new(&self.0);
        command.args(arguments(spec, &name)).stdin(variables(spec)?);
        let remover = Remover::spawn(&self.0, &name)?;
        let mut child = Child::spawn(&spec.name, command, log)?;
        tokio::select! {
            published = self.published(&name, &spec.ports) => {
                Ok(Container { child, published, _held: Held::Docker { _remover: remover } })
            }
            exit = child.exited() => Err(exit.into()),
        }
    }

    /// Waits until the container runs, which may be after a long pull.
    async fn published(&self, name: &str, ports: &[u16]) -> Published {
        loop {
            let listed = self.ask(&["port", name]).await.unwrap_or_default();
            let published: Published = listed.lines().filter_map(mapping).collect();
            if ports.iter().all(|port| published.contains_key(port)) {
                return published;
            }
            sleep(RETRY).await;
        }
    }

    async fn ask(&self, arguments: &[&str]) -> Result<String, String> {
        let mut command = tokio::process::Command::new(&self.0);
        let output = timeout(ANSWER, command.args(arguments).stdin(Stdio::null()).kill_on_drop(true).output()).await;
        let output = output.map_err(|_| "timed out")?.map_err(|error| error.to_string())?;
        let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }
}

/// Reads `172.17.0.1 172.17.0.0/16`. An engine that chose the subnet itself may name no gateway, which is then the
/// subnet's first address.
fn gateway(line: &str) -> Option<Ipv4Addr> {
    let first = line.split_whitespace().next()?;
    match first.split_once('/') {
        Some((subnet, _)) => Some(Ipv4Addr::from_bits(subnet.parse::<Ipv4Addr>().ok()?.to_bits() | 1)),
        None => first.parse().ok(),
    }
}

/// Reads `9443/tcp -> 127.0.0.1:32768`.
fn mapping(line: &str) -> Option<(u16, u16)> {
    let (port, address) = line.split_once("/tcp -> ")?;
    Some((port.parse().ok()?, address.parse::<SocketAddr>().ok()?.port()))
}

fn arguments(spec: &Spec, name: &str) -> Vec<OsString> {
    let pull = match spec.pull {
        Pull::Always => "always",
        Pull::IfNotPresent => "missing",
        Pull::Never => "never",
    };
    let mut all = ["run", "--rm", "--cap-drop=ALL", "--security-opt=no-new-privileges", "--env-file=/dev/stdin"]
        .map(String::from)
        .to_vec();
    all.extend([format!("--name={name}"), format!("--hostname={}", spec.hostname), format!("--pull={pull}")]);
    // Docker Desktop has the name already.
    all.extend(cfg!(target_os = "linux").then(|| format!("--add-host={HOST_NAME}:host-gateway")));
    all.extend(spec.ports.iter().map(|port| format!("--publish=127.0.0.1::{port}")));
    all.extend(spec.mounts.iter().map(mount));
    all.extend(spec.read_only_root.then(|| "--read-only".to_owned()));
    all.extend(spec.working_dir.iter().map(|folder| format!("--workdir={folder}")));
    all.extend(spec.user.map(|user| format!("--user={user}:{}", spec.group.unwrap_or(0))));
    all.extend(spec.command.first().map(|program| format!("--entrypoint={program}")));
    all.extend(["--".to_owned(), spec.image.clone()]);
    all.into_iter().chain(spec.command.iter().skip(1).chain(&spec.args).cloned()).map(OsString::from).collect()
}

/// Docker reads the flag as a line of CSV.
fn mount(mount: &Mount) -> String {
    let field = |name, path: &Path| format!("\"{name}={}\"", path.to_string_lossy().replace('"', "\"\""));
    let target = field("target", &mount.target);
    match &mount.content {
        Content::Shared(source) => format!("--mount=type=bind,readonly,{},{target}", field("source", source)),
        Content::Empty => format!("--mount=type=tmpfs,{target}"),
    }
}

/// A file with no name. As arguments the values would be public, and as Docker's own variables they would steer it.
fn variables(spec: &Spec) -> Result<File, Error> {
    let mut file = tempfile::tempfile()?;
    for (name, value) in &spec.env {
        if value.contains(['\n', '\r']) || name.starts_with('#') || name.contains(char::is_whitespace) {
            return Err(Error::Variable(name.clone()));
        }
        writeln!(file, "{name}={value}")?;
    }
    file.rewind()?;
    Ok(file)
}

/// Removes a container when dropped, or when this process dies: killing `docker run` would leave it running.
#[derive(Debug)]
pub(crate) struct Remover(process::Child);

impl Remover {
    fn spawn(docker: &Path, name: &str) -> std::io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", REMOVE, "flatplane-remover"]).arg(docker).arg(name).process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }
}

impl Drop for Remover {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        let _ = self.0.wait();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gateway_is_the_one_named_or_the_subnets_first_address() {
        for (line, expected) in [
            ("172.17.0.9 172.17.0.0/16", Some([172, 17, 0, 9])),
            (" 172.17.0.0/16", Some([172, 17, 0, 1])),
            ("fd00::1 fd00::/64", None),
            (" fd00::/64", None),
            ("", None),
        ] {
            assert_eq!(gateway(line), expected.map(Ipv4Addr::from), "{line:?}");
        }
    }
}
