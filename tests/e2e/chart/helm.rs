//! The real Helm, and what it makes of the chart.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Output},
    sync::LazyLock,
};

use flatplane_object::{Object, yaml};
use flatplane_process::conda::{self, Cache, Package};
use serde_json::Value;

use crate::harness::*;

pub(super) const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../charts/flatplane");
pub(super) const NAMESPACE: &str = "control";

const PINNED: Package = Package {
    platform: "linux-64",
    file_name: "kubernetes-helm-4.2.0-h519d9b9_0.conda",
    size: 14_583_884,
    sha256: "3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b",
    programs: &["helm"],
};

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    if conda::platform() != PINNED.platform {
        return flatplane_process::find_on_path("helm").expect("no helm is pinned for this platform, or on PATH");
    }
    block_on(Cache::from_env().unwrap().get(&PINNED)).unwrap().join("helm")
});

/// A Helm that knows no cluster but that of its folder's `kubeconfig`, if there is one.
pub(super) struct Helm<'a>(pub(super) &'a Path);

impl Helm<'_> {
    /// Its standard output, or else its error.
    pub(super) fn run(&self, args: &[&str]) -> Result<String, String> {
        let mut command = Command::new(&*PROGRAM);
        command.env_clear().env("HOME", self.0).env("KUBECONFIG", self.0.join("kubeconfig")).current_dir(self.0);
        let Output { status, stdout, stderr } = command.args(["--namespace", NAMESPACE]).args(args).output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        if status.success() { Ok(stdout) } else { Err(stdout + &stderr) }
    }

    /// Runs a command on the chart with an image and these `values`.
    pub(super) fn with_values(&self, args: &[&str], values: &str) -> Result<String, String> {
        fs::write(self.0.join("image.yaml"), "image: {repository: registry.test/flatplane}").unwrap();
        fs::write(self.0.join("values.yaml"), values).unwrap();
        self.run(&[args, &[CHART, "--values=image.yaml", "--values=values.yaml"]].concat())
    }

    pub(super) fn template(&self, values: &str) -> Result<Vec<Object>, String> {
        self.with_values(&["template", "release"], values).map(|text| objects(&text))
    }

    #[track_caller]
    pub(super) fn upgrade(&self, values: &str) {
        self.with_values(&["upgrade", "--install", "--create-namespace", "release"], values).unwrap();
    }
}

pub(super) fn objects(manifests: &str) -> Vec<Object> {
    let documents = manifests.split("\n---\n").map(|document| yaml::parse(document).unwrap());
    documents.filter_map(Object::from_value).collect()
}

/// The arguments and variables with which a kubelet would start `container` of a Deployment's `pod`.
pub(super) fn command_of(pod: &Value, container: &Value) -> (Vec<String>, Vec<(String, String)>) {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let variable = |variable: &Value| {
        let value = match variable["valueFrom"]["fieldRef"]["fieldPath"].as_str() {
            Some("metadata.namespace") => NAMESPACE.to_owned(),
            Some("spec.serviceAccountName") => text(&pod["serviceAccountName"]),
            _ => text(&variable["value"]),
        };
        (text(&variable["name"]), value)
    };
    let list = |field: &str| container[field].as_array().unwrap().iter();
    (list("args").map(text).collect(), list("env").map(variable).collect())
}
