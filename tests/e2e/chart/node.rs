//! Runs the chart's containers as a kubelet would, but as plain processes.

use std::{
    collections::BTreeSet,
    fs,
    net::TcpListener,
    path::PathBuf,
    process::{Command, Output},
    sync::Arc,
};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use flatplane_object::{Id, Kind};
use serde_json::json;

use super::helm::{Helm, NAMESPACE, command_of};
use crate::harness::*;

pub(super) fn secret(name: &str) -> Id {
    Kind::secret().in_namespace(Some(NAMESPACE), name)
}

/// A cluster with no node, and the part of a kubelet that these tests need.
pub(super) struct Node(pub(super) Arc<Plane>);

impl Node {
    pub(super) fn helm(&self) -> Helm<'_> {
        Helm(&self.0.dir)
    }

    pub(super) fn kubectl(&self, line: &str) -> Result<String, String> {
        let mut command = Command::new(self.0.cluster.lock().unwrap().kubectl());
        command.args(["--kubeconfig=kubeconfig", "--cache-dir=kubectl", "-n", NAMESPACE]).args(line.split(' '));
        let Output { status, stdout, stderr } = command.current_dir(&self.0.dir).output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        if status.success() { Ok(stdout) } else { Err(stdout + &stderr) }
    }

    /// The command line of the first of a Deployment's `containers`, with a kubeconfig for its account.
    fn command(&self, deployment: &str, containers: &str) -> (Vec<String>, Vec<(String, String)>) {
        let deployment =
            self.0.kube.exists(&Kind::new("apps/v1", "Deployment").in_namespace(Some(NAMESPACE), deployment));
        let pod = &deployment.as_value()["spec"]["template"]["spec"];
        let account = pod["serviceAccountName"].as_str().unwrap();
        let mut config = yaml(self.0.cluster.lock().unwrap().kubeconfig()).as_value().clone();
        config["users"][0]["user"] = json!({"token": self.kubectl(&format!("create token {account}")).unwrap().trim()});
        let kubeconfig = format!("{account}-{:08x}.kubeconfig", fastrand::u32(..));
        fs::write(self.0.dir.join(&kubeconfig), config.to_string()).unwrap();

        let (args, mut variables) = command_of(pod, &pod[containers][0]);
        for (_, path) in variables.iter_mut().filter(|(_, value)| value.starts_with('/')) {
            *path = format!("{}/root{path}", self.0.dir.display());
        }
        variables.extend([("KUBECONFIG".into(), kubeconfig), ("FLATPLANE_KCL_LIBRARY".into(), KCL_LIBRARY.clone())]);
        (args, variables)
    }

    fn spawn(&self, deployment: &str, containers: &str, flags: &[&str]) -> Process {
        let (args, variables) = self.command(deployment, containers);
        let args: Vec<&str> = args.iter().map(String::as_str).chain(flags.iter().copied()).collect();
        let variables: Vec<_> = variables.iter().map(|(name, value)| (name.as_str(), value.clone())).collect();
        Process::start_with(&self.0.dir, &args, &variables)
    }

    #[track_caller]
    pub(super) fn init(&self, flags: &[&str]) {
        let mut process = self.spawn("crossplane", "initContainers", flags);
        assert!(process.exit().success(), "{}", process.output());
    }

    pub(super) fn start(&self, deployment: &str, flags: &[&str]) -> Engine {
        Engine::of(self.spawn(deployment, "containers", &[&["--bind-address=127.0.0.1"], flags].concat()))
    }

    pub(super) fn mount_server_certificate(&self) {
        let (secret, dir) = (self.0.kube.exists(&secret("crossplane-tls-server")), self.0.dir.join("root/tls/server"));
        fs::create_dir_all(&dir).unwrap();
        for (name, value) in secret.strings(&["data"]) {
            fs::write(dir.join(name), BASE64_STANDARD.decode(value).unwrap()).unwrap();
        }
    }

    /// The requests that have changed, or tried to change, something that the set-up makes.
    pub(super) fn writes(&self) -> f64 {
        let metrics = self.0.kube.metrics();
        let ours = ["crossplane.io", "\"secrets", "\"customresourcedefinitions", "\"validatingwebhookconfigurations"];
        let verbs = ["POST", "PUT", "PATCH", "APPLY", "DELETE"];
        let is_write = |labels: &str| {
            [&ours[..], &verbs, &["dry_run=\"\""], &["subresource=\"\""]]
                .iter()
                .all(|parts| parts.iter().any(|part| labels.contains(part)))
        };
        metrics.series("apiserver_request_total").filter(|(labels, _)| is_write(labels)).map(|(_, count)| count).sum()
    }
}

pub(super) fn free_ports<const N: usize>() -> [u16; N] {
    [(); N].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()).map(|socket| socket.local_addr().unwrap().port())
}

/// The TCP ports that a process listens on.
pub(super) fn bound_ports(engine: &Engine) -> BTreeSet<u16> {
    let files = fs::read_dir(format!("/proc/{}/fd", engine.process.id())).unwrap();
    let open: Vec<PathBuf> = files.filter_map(|file| fs::read_link(file.ok()?.path()).ok()).collect();
    let tables = ["tcp", "tcp6"].map(|table| fs::read_to_string(format!("/proc/net/{table}")).unwrap_or_default());
    let rows = tables.iter().flat_map(|table| table.lines()).map(|row| row.split_whitespace().collect::<Vec<_>>());
    rows.filter(|row| row[3] == "0A" && open.contains(&format!("socket:[{}]", row[9]).into()))
        .map(|row| u16::from_str_radix(row[1].rsplit_once(':').unwrap().1, 16).unwrap())
        .collect()
}
