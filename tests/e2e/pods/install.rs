//! The installation of the chart that the tests share.

use std::sync::{LazyLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use flatplane_object::Object;

use super::node::*;
use crate::harness::*;

pub(super) const ENGINE: &str = "app=crossplane";
pub(super) const RBAC_MANAGER: &str = "app=crossplane-rbac-manager";

/// Whether the chart is installed, with `values.yaml` alone.
static USUAL: RwLock<bool> = RwLock::new(false);

pub(super) static IMAGE: LazyLock<String> = LazyLock::new(|| {
    let mut image = std::process::Command::new(format!("{ROOT}/scripts/image"));
    image.args(["--insecure", &format!("{REGISTRY}/flatplane:test")]);
    attempt(image.env("FLATPLANE_BINARY", env!("CARGO_BIN_EXE_flatplane"))).unwrap()
});

/// As a release has it.
static CHART: LazyLock<String> = LazyLock::new(|| {
    let folder = scratch("packaged-chart");
    run("helm", &["package", &format!("{ROOT}/charts/flatplane"), "--destination", folder.to_str().unwrap()]);
    format!("{}/flatplane-{}.tgz", folder.display(), env!("CARGO_PKG_VERSION"))
});

/// The usual installation, which stays as it is while this is held.
pub(super) struct Shared(#[expect(dead_code, reason = "a guard")] RwLockReadGuard<'static, bool>);

/// The installation, for one test alone.
pub(super) struct Alone(RwLockWriteGuard<'static, bool>);

pub(super) fn shared(name: &str) -> World<Shared> {
    loop {
        let usual = USUAL.read().unwrap_or_else(PoisonError::into_inner);
        if *usual {
            return World::bare(Shared(usual), &KUBE, name);
        }
        drop(usual);
        // Waiting for the write lock would mean waiting for a test that has begun meanwhile.
        static INSTALLING: std::sync::Mutex<()> = std::sync::Mutex::new(());
        let _turn = INSTALLING.lock().unwrap();
        if !*USUAL.read().unwrap_or_else(PoisonError::into_inner) {
            Alone::take().restore();
        }
    }
}

pub(super) fn alone(name: &str) -> World<Alone> {
    World::bare(Alone::take(), &KUBE, name)
}

impl Alone {
    fn take() -> Self {
        Self(USUAL.write().unwrap_or_else(PoisonError::into_inner))
    }

    /// Brings back the usual installation.
    pub(super) fn restore(&mut self) {
        if !*self.0 {
            self.install(&[]);
            leader();
            *self.0 = true;
        }
    }

    /// Installs the chart with `values.yaml` and these values over it, and waits for its Pods.
    pub(super) fn install(&mut self, values: &[&str]) {
        *self.0 = false;
        LazyLock::force(&IMAGE);
        let file = format!("{ROOT}/tests/e2e/pods/values.yaml");
        let mut args = vec!["upgrade", "--install", "crossplane", &CHART, "--values", &file];
        args.extend(["--namespace", SYSTEM, "--create-namespace"]);
        args.extend(values.iter().flat_map(|value| ["--set", value]));
        run("helm", &args);
        for deployment in ["deployment/crossplane", "deployment/crossplane-rbac-manager"] {
            kubectl(&["rollout", "status", deployment, "--timeout=100s"]).unwrap();
        }
    }

    pub(super) fn uninstall(&mut self) {
        *self.0 = false;
        run("helm", &["uninstall", "crossplane", "--namespace", SYSTEM]);
    }
}

/// Waits until the engine has one Pod, which leads.
pub(super) fn leader() -> Object {
    let pod = ready_pods(ENGINE, 1).remove(0);
    until(|| metrics().sum("leader_election_master_status", ""), |leads| *leads == 1.0);
    pod
}

/// The engine's metrics, from the node's own port.
pub(super) fn metrics() -> Metrics {
    Metrics(http_get("127.0.0.1:9601", "/metrics").1)
}
