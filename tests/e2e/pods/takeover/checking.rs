//! `adopt --check` from outside the cluster, with the manual's read-only rights.

use std::{fs, process::Command, sync::LazyLock};

use serde_json::json;

use super::{
    super::node::*,
    scene::{PRIVATE_REGISTRY, REPLACEABLE, Scene},
};
use crate::harness::*;

/// The path of the account's kubeconfig.
pub(super) static READER: LazyLock<String> = LazyLock::new(|| {
    let page = fs::read_to_string(format!("{ROOT}/docs/takeover.md")).unwrap();
    let roles = page.split_once("```yaml\n").unwrap().1.split_once("```").unwrap().0;
    roles.split("---\n").for_each(|role| _ = KUBE.apply(&yaml(role)));
    let account = format!("--serviceaccount={SYSTEM}:reader");
    for args in [
        &["serviceaccount", "reader"][..],
        &["rolebinding", "reader", "--role=flatplane-check", &account],
        &["clusterrolebinding", "reader", "--clusterrole=flatplane-check", &account],
        &["clusterrolebinding", "viewer", "--clusterrole=crossplane-view", &account],
    ] {
        kubectl(&[&["create"], args].concat()).unwrap();
    }
    let mut config = yaml(&kubectl(&["config", "view", "--raw"]).unwrap()).as_value().clone();
    config["users"][0]["user"] = json!({"token": kubectl(&["create", "token", "reader"]).unwrap().trim()});
    let path = folder().join("kubeconfig");
    fs::write(&path, config.to_string()).unwrap();
    path.to_str().unwrap().to_owned()
});

pub(super) fn finds_nothing(scene: &Scene) {
    let mut check = Command::new(env!("CARGO_BIN_EXE_flatplane"));
    check.args(["adopt", "--check", "--timeout=90s", "--kubeconfig", &READER, "--insecure-registry", PRIVATE_REGISTRY]);
    if pods("app=crossplane").is_empty() {
        check.arg("--enable-operations");
    }
    let report = attempt(check.env("FLATPLANE_CACHE_DIR", folder())).unwrap_or_else(|report| panic!("{report}"));
    println!("{report}");
    let planned =
        ["1 App", "1 Base", "1 CronOperation", "2 FunctionRevision", "1 Part", "1 ProviderRevision", "1 Usage"];
    assert_mentions(&report, &planned);
    let same = format!("{REPLACEABLE}: stays as it runs; the built-in gave the same answer");
    assert_mentions(&report, &[&same, &format!("{}: returns no TTL", scene.images[1].0), "Nothing would be created"]);
}
