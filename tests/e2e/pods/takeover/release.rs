//! The one Helm release, which moves between Crossplane's chart and ours.

use std::{env, fs, os::unix::fs::symlink, path::PathBuf, sync::LazyLock};

use flatplane_object::{Id, Object};

use super::{
    super::{install::*, node::*},
    scene::PRIVATE_REGISTRY,
};
use crate::harness::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Chart {
    Ours,
    Peer,
}

pub(super) struct Release {
    values: String,
    /// Crossplane's chart, packed.
    peer: Option<String>,
}

/// Only our chart has it.
pub(super) fn own_role() -> Id {
    system("rbac.authorization.k8s.io/v1", "Role", "crossplane:read-pods")
}

impl Release {
    pub(super) fn alone() -> Self {
        let values = folder().join("values.yaml");
        let variables = format!("{{FLATPLANE_INSECURE_REGISTRIES: '{PRIVATE_REGISTRY}'}}");
        let text =
            format!("args: [--enable-operations]\nmetrics: {{enabled: true}}\nextraEnvVarsCrossplane: {variables}");
        fs::write(&values, text).unwrap();
        Self { values: values.to_str().unwrap().to_owned(), peer: None }
    }

    /// Also pushes an image of the binary in `CROSSPLANE_BINARY`, with the CRDs of the checkout in `CROSSPLANE_SOURCE`.
    pub(super) fn with_peer() -> Self {
        let [binary, source] = ["CROSSPLANE_BINARY", "CROSSPLANE_SOURCE"].map(|name| {
            PathBuf::from(env::var_os(name).unwrap_or_else(|| panic!("set {name}"))).canonicalize().unwrap()
        });
        let dir = folder();
        let path = |name: &str| dir.join(name).to_str().unwrap().to_owned();
        symlink(&binary, path("crossplane")).unwrap();
        for name in ["crds", "webhookconfigurations"] {
            symlink(source.join("cluster").join(name), path(name)).unwrap();
        }
        let (layer, image) = (path("layer.tar"), format!("{REGISTRY}/crossplane:test"));
        run("tar", &["-chf", &layer, "-C", &path(""), "crossplane", "crds", "webhookconfigurations"]);
        run("crane", &["append", "--insecure", "--new_layer", &layer, "--new_tag", &image]);
        run("crane", &["mutate", "--insecure", &image, "--set-platform=linux/amd64", "--entrypoint=/crossplane"]);

        let (chart, version) = (source.join("cluster/charts/crossplane"), run(&binary, &["--version"]));
        let version = version.trim().trim_start_matches('v');
        run(
            "helm",
            &["package", chart.to_str().unwrap(), "--version", version, "--app-version", version, "-d", &path("")],
        );
        Self { peer: Some(path(&format!("crossplane-{version}.tgz"))), ..Self::alone() }
    }

    fn helm(&self, command: &[&str], chart: Chart) -> String {
        let (chart, image) = match chart {
            Chart::Ours => (format!("{ROOT}/charts/flatplane"), "flatplane"),
            Chart::Peer => (self.peer.clone().unwrap(), "crossplane"),
        };
        LazyLock::force(&IMAGE);
        let image = format!("image.repository={REGISTRY}/{image},image.tag=test");
        run("helm", &[command, &["crossplane", &chart, "--namespace", SYSTEM, "--set", &image]].concat())
    }

    /// As in the manual, once there is a release.
    pub(super) fn upgrade(&self, chart: Chart) {
        if run("helm", &["list", "--short", "--namespace", SYSTEM]).trim().is_empty() {
            self.helm(&["install", "--values", &self.values, "--wait"], chart);
        } else {
            self.helm(&["upgrade", "--reset-then-reuse-values", "--wait"], chart);
        }
    }

    pub(super) fn roll_back(&self) {
        run("helm", &["rollback", "crossplane", "--namespace", SYSTEM, "--wait"]);
    }

    /// With the manual's own commands.
    pub(super) fn apply_and_prune(&self, chart: Chart) {
        let (dir, page) = (folder(), fs::read_to_string(format!("{ROOT}/docs/takeover.md")).unwrap());
        fs::write(dir.join("all.yaml"), self.helm(&["template", "--values", &self.values], chart)).unwrap();
        let commands = page.split_once("> all.yaml\n").unwrap().1.split_once("```").unwrap().0;
        attempt(std::process::Command::new("sh").args(["-ec", commands]).current_dir(dir)).unwrap();
    }
}

/// Waits until this chart's Pods are the only ones, and its engine has been through each kind of owner.
pub(super) fn wait_until_all_is_reconciled(chart: Chart) {
    let is_wanted = |pod: &Object| pod.label("flatplane.dev/version").is_some() == (chart == Chart::Ours);
    let [_, engine] = [RBAC_MANAGER, ENGINE].map(|label| until(|| ready_pods(label, 1).remove(0), is_wanted));
    let url = format!("/api/v1/namespaces/{SYSTEM}/pods/{}:8080/proxy/metrics", engine.name());
    let owners = ["composite/apps", "composite/parts", "composite/sites", "composite/xbases", "claim/xbases"];
    let packages = ["packages/provider.", "packages/providerrevision.", "packages/functionrevision."];
    let worked = |labels: &str| labels.contains("success") || labels.contains("requeue_after");
    eventually(|| {
        let metrics = Metrics(kubectl(&["get", "--raw", &url])?);
        let is_done = |name: &&str| {
            let mut series = metrics.series("controller_runtime_reconcile_total");
            series.any(|(labels, count)| labels.contains(name) && worked(labels) && count > 0.0)
        };
        match owners.iter().chain(&packages).find(|name| !is_done(name)) {
            Some(name) => Err(format!("nothing of {name} is reconciled")),
            None if metrics.sum("controller_runtime_active_workers", "") > 0.0 => Err("it is at work".to_owned()),
            None => Ok(()),
        }
    });
}
