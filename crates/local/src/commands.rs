//! The command line of each server.

use std::{
    env,
    ffi::{OsStr, OsString},
    path::Path,
    process::{Command, Stdio},
};

use flatplane_process::Child;

use crate::{
    Error,
    credentials::file,
    egress::SERVICE_NETWORK,
    folder::Folder,
    ports::{Ports, url},
};

/// The controllers that mean something without nodes. Those of workloads are left out: they could only pile up Pods
/// that never run, and would overwrite a status that someone sets by hand to stand in for them.
const CONTROLLERS: &[&str] = &[
    "clusterrole-aggregation-controller",
    "garbage-collector-controller",
    "namespace-controller",
    "persistentvolume-protection-controller",
    "persistentvolumeclaim-protection-controller",
    "resourcequota-controller",
    "root-ca-certificate-publisher-controller",
    "serviceaccount-controller",
    "serviceaccount-token-controller",
    "ttl-after-finished-controller",
];

/// An etcd program, and what depends on its version.
#[derive(Debug)]
pub(crate) struct Etcd<'a> {
    program: &'a Path,
    progress_flag: &'static str,
    /// Whether the API server trusts it to tell its progress when asked.
    pub(crate) tells_progress: bool,
}

impl<'a> Etcd<'a> {
    /// Asks `program` for its version. One that does not say is taken to be recent, and left to fail in its own words.
    pub(crate) async fn inspect(program: &'a Path) -> Result<Self, Error> {
        let mut command = tokio::process::Command::from(isolated(program));
        let output = command.arg("--version").stdin(Stdio::null()).kill_on_drop(true).output().await;
        let output = output.map_err(Error::file("run", program))?;
        Self::of_version(program, &String::from_utf8_lossy(&output.stdout))
    }

    fn of_version(program: &'a Path, output: &str) -> Result<Self, Error> {
        let version = output.lines().find_map(|line| {
            let mut numbers = line.strip_prefix("etcd Version: ")?.split('.').map(str::parse::<u32>);
            Some((numbers.next()?.ok()?, numbers.next()?.ok()?, numbers.next().and_then(Result::ok).unwrap_or(0)))
        });
        let progress_flag = match version {
            Some((major, minor, _)) if (major, minor) < (3, 4) => {
                return Err(Error::OldEtcd { path: program.to_owned(), major, minor });
            }
            Some((3, 4 | 5, _)) => "experimental-watch-progress-notify-interval",
            _ => "watch-progress-notify-interval",
        };
        let tells_progress = !matches!(version, Some((3, 4, ..31) | (3, 5, ..13)));
        Ok(Self { program, progress_flag, tells_progress })
    }

    pub(crate) fn spawn(&self, folder: &Folder, ports: Ports) -> Result<Child, Error> {
        let (client, peer) = (url(ports.etcd_client), url(ports.etcd_peer));
        Server::new("etcd", self.program, folder)
            .flag("name", "flatplane")
            .flag("data-dir", folder.data())
            .flag("logger", "zap")
            .flag("listen-client-urls", &client)
            .flag("advertise-client-urls", &client)
            .flag("client-cert-auth", "true")
            .pki("trusted-ca-file", file::ETCD_CA)
            .pki("cert-file", file::ETCD_CERT)
            .pki("key-file", file::ETCD_KEY)
            // The gateway would call etcd under etcd's own identity. The v2 API is off by default, or gone.
            .flag("enable-grpc-gateway", "false")
            .flag("listen-peer-urls", &peer)
            .flag("initial-advertise-peer-urls", &peer)
            .flag("initial-cluster", format!("flatplane={peer}"))
            .flag("peer-client-cert-auth", "true")
            .pki("peer-trusted-ca-file", file::ETCD_CA)
            .pki("peer-cert-file", file::ETCD_CERT)
            .pki("peer-key-file", file::ETCD_KEY)
            // A lone member has nobody to hear from, but after a restart still waits out an election timeout.
            .flag("heartbeat-interval", "50")
            .flag("election-timeout", "250")
            // Before 3.4.31 the API server cannot ask etcd for progress. Only these reports then move the cache of a
            // quiet kind forward, and a read that needs a newer cache gives up after 3 s. One comes within two periods.
            .flag(self.progress_flag, "1s")
            .spawn()
    }
}

pub(crate) fn api_server(program: &Path, folder: &Folder, ports: Ports, streams_lists: bool) -> Result<Child, Error> {
    let mut server = Server::new("kube-apiserver", program, folder);
    if !streams_lists {
        // It would take a watch with bookmarks from version 0, or from none, for a streamed list, and then refuse it.
        server = server.flag("feature-gates", "WatchList=false");
    }
    if folder.pki(file::EGRESS).exists() {
        server = server.pki("egress-selector-config-file", file::EGRESS);
    }
    server
        .flag("bind-address", "127.0.0.1")
        .flag("secure-port", ports.api.to_string())
        // Otherwise it needs a default route to find its address, and an Endpoints object may not name loopback.
        .flag("advertise-address", "127.0.0.1")
        .flag("endpoint-reconciler-type", "none")
        .pki("tls-cert-file", file::API_SERVER_CERT)
        .pki("tls-private-key-file", file::API_SERVER_KEY)
        .pki("client-ca-file", file::CLUSTER_CA)
        .flag("authorization-mode", "RBAC")
        .flag("etcd-servers", url(ports.etcd_client))
        .pki("etcd-cafile", file::ETCD_CA)
        .pki("etcd-certfile", file::ETCD_CLIENT_CERT)
        .pki("etcd-keyfile", file::ETCD_CLIENT_KEY)
        .flag("service-account-issuer", "https://kubernetes.default.svc.cluster.local")
        .pki("service-account-key-file", file::TOKEN_PUBLIC_KEY)
        .pki("service-account-signing-key-file", file::TOKEN_KEY)
        .flag("service-cluster-ip-range", SERVICE_NETWORK)
        .flag("allow-privileged", "true")
        // Otherwise an open watch holds up its shutdown for a minute.
        .flag("shutdown-watch-termination-grace-period", "500ms")
        .spawn()
}

pub(crate) fn controller_manager(program: &Path, folder: &Folder) -> Result<Child, Error> {
    Server::new("kube-controller-manager", program, folder)
        .pki("kubeconfig", file::CONTROLLER_MANAGER_KUBECONFIG)
        .flag("secure-port", "0")
        // With an election it would write a Lease for ever, and exit whenever the API server was away.
        .flag("leader-elect", "false")
        .flag("controllers", CONTROLLERS.join(","))
        .pki("root-ca-file", file::CLUSTER_CA)
        .pki("service-account-private-key-file", file::TOKEN_KEY)
        // The default of 20 requests a second would pace the garbage collector.
        .flag("kube-api-qps", "500")
        .flag("kube-api-burst", "1000")
        .spawn()
}

struct Server<'a> {
    name: &'static str,
    command: Command,
    folder: &'a Folder,
}

impl<'a> Server<'a> {
    fn new(name: &'static str, program: &Path, folder: &'a Folder) -> Self {
        Self { name, command: isolated(program), folder }
    }

    fn flag(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        let mut argument = OsString::from(format!("--{name}="));
        argument.push(value);
        self.command.arg(argument);
        self
    }

    fn pki(self, name: &str, file: &str) -> Self {
        let path = self.folder.pki(file);
        self.flag(name, path)
    }

    fn spawn(mut self) -> Result<Child, Error> {
        self.command.stdin(self.folder.child_lock()?);
        Ok(Child::spawn(self.name, self.command, &self.folder.logs().join(format!("{}.log", self.name)))?)
    }
}

/// A command without the variables that configure these programs, one of which could open another listener.
fn isolated(program: &Path) -> Command {
    let mut command = Command::new(program);
    for (name, _) in env::vars_os() {
        let configures =
            ["ETCD_", "KUBE_", "KUBERNETES_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix));
        if configures && name != "ETCD_UNSUPPORTED_ARCH" {
            command.env_remove(name);
        }
    }
    command
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_progress_flag_follows_etcds_version() {
        let flag = |version| {
            let output = format!("etcd Version: {version}\nGit SHA: unknown\n");
            Etcd::of_version(Path::new("/opt/etcd"), &output).map(|etcd| etcd.progress_flag)
        };
        assert!(matches!(flag("3.3.25"), Err(Error::OldEtcd { major: 3, minor: 3, .. })));
        assert_eq!(flag("3.5.21").unwrap(), "experimental-watch-progress-notify-interval");
        assert_eq!(flag("3.6.0-rc.1").unwrap(), "watch-progress-notify-interval");
        assert_eq!(flag("3.10.0").unwrap(), "watch-progress-notify-interval");
    }

    #[test]
    fn only_later_patches_tell_their_progress() {
        let tells = |version| Etcd::of_version(Path::new("etcd"), &format!("etcd Version: {version}")).unwrap();
        let versions = ["3.4.30", "3.4.31", "3.5.12", "3.5.13", "3.6.0-rc.1"];
        assert_eq!(versions.map(|version| tells(version).tells_progress), [false, true, false, true, true]);
    }
}
