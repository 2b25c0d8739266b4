//! `--watch`, as a user who may read one namespace.

use flatplane_object::{Object, object};
use serde_json::json;

use super::{SCRIPT, child, set_ready, trace};
use crate::harness::*;

#[test]
fn a_user_of_one_namespace_sees_each_change_until_the_root_is_gone() {
    let world = World::scripted("trace-watch", SCRIPT);
    world.define_plain("Disk");
    let (group, metadata) = ("rbac.authorization.k8s.io", json!({"name": "viewer", "namespace": world.name}));
    let rules = json!([
        {"apiGroups": [world.group()], "resources": ["*"], "verbs": ["get", "list", "watch"]},
        {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"]},
    ]);
    world.apply(&object! {"apiVersion": format!("{group}/v1"), "kind": "Role", "metadata": metadata, "rules": rules});
    world.apply(&object! {
        "apiVersion": format!("{group}/v1"), "kind": "RoleBinding", "metadata": metadata,
        "roleRef": {"apiGroup": group, "kind": "Role", "name": "viewer"},
        "subjects": [{"apiGroup": group, "kind": "User", "name": "trace-viewer"}],
    });
    let secret = Object::new(&world.core("Secret", "login"));
    let app = world.mirror(json!({"ok-login": secret, "ok-map": config_map("plain", json!({}))}));
    let args = "apps.trace-watch.test app -n trace-watch --as trace-viewer";
    assert_mentions(&trace(&world.plane.dir, args, "is ready."), &["Forbidden: "]);

    let args: Vec<&str> = ["trace", "--kubeconfig=kubeconfig", "--watch"].into_iter().chain(args.split(' ')).collect();
    let mut watch = Process::start(&world.plane.dir, &args);
    watch.says("warning: changes to ConfigMap will not show");
    // A kind that the tree did not have, and then changes that leave the root as it is.
    let disk = world.id("Disk", "data");
    world.patch(&app, json!({"spec": {"children": {"disk": child(&disk, json!({}))}}}));
    for message in ["first", "second"] {
        set_ready(&world, &disk, "False", "Stuck", message);
        watch.says(&format!("is not ready:\n  Disk/data (trace-watch): Stuck: {message}\n"));
    }
    set_ready(&world, &disk, "True", "Available", "");
    until(|| watch.output(), |output| output.ends_with("is ready.\n"));
    world.delete(&app);
    assert!(watch.exit().success());
    let output = watch.output();
    assert!(output.ends_with("is gone.\n") && !output.contains('\x1b'), "{output}");
    assert_eq!(output.matches("warning").count(), 1, "{output}");
}
