//! What the engine can and cannot do in its Pod.

use serde_json::json;

use super::{
    install::{ENGINE, shared},
    node::*,
    packages::label,
};
use crate::{
    harness::*,
    kcl::{PACKAGE, kcl, showing},
};

const TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";

#[test]
#[ignore = "needs real Pods: scripts/test-pods"]
fn kcl_runs_in_the_engines_pod_and_cannot_read_its_token() {
    let world = shared("confined");
    let function = world.function("kcl", PACKAGE, json!({}));
    world.condition(&function, "Healthy", true, "built in");
    world.define("App", "Namespaced");
    world.compose("App", [kcl(json!({"source": showing("", "6 * 7")}))]);
    let app = world.app(json!({}));
    world.wait_for(&world.map("app"), "/data/value", "42");
    assert!(pods(&label(&function)).is_empty());

    // Any other process of the container can read it.
    let engine = ready_pods(ENGINE, 1).remove(0);
    kubectl(&["exec", engine.name(), "--", "/bin/sh", "-c", &format!("test -r {TOKEN}")]).unwrap();
    world.compose("App", [kcl(json!({"source": showing("import file", &format!("file.read({TOKEN:?})"))}))]);
    world.unsynced(&app, "Permission denied");
    assert_eq!(world.exists(&world.map("app")).text(&["data", "value"]), Some("42"));
    world.delete(&app);
}

#[test]
#[ignore = "needs real Pods: scripts/test-pods"]
fn only_the_rbac_manager_can_grant_roles() {
    let _world = shared("roles");
    let engine = ready_pods(ENGINE, 1).remove(0);
    for grant in
        [["clusterrole", "--verb=get", "--resource=secrets"], ["clusterrolebinding", "--clusterrole=view", "--user=x"]]
    {
        let create = |account: &str| {
            let account = format!("--as=system:serviceaccount:{SYSTEM}:{account}");
            kubectl(&["create", grant[0], "granted", grant[1], grant[2], "--dry-run=server", &account])
        };
        assert_mentions(
            &create(engine.text(&["spec", "serviceAccountName"]).unwrap()).unwrap_err(),
            &["cannot create"],
        );
        create("rbac-manager").unwrap();
    }
}
