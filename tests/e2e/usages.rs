//! Usages under `up`, whose API server reaches the webhook, and those that Crossplane has left behind.

use std::{fs, process::Command, sync::LazyLock};

use flatplane_api::usage;
use flatplane_object::{Id, Kind, Object, object};
use serde_json::{Value, json};

use crate::{harness::*, resting::wait_for_a_renewal};

const IN_USE: &str = "/metadata/labels/crossplane.io~1in-use";
const ATTEMPT: &str = "usage.crossplane.io/deletion-attempt-with-policy";
const FINALIZER: &str = "usage.apiextensions.crossplane.io";

/// A corner of the one `up` that these tests share. Its `plane` is that one's folder.
type Corner = World<&'static std::path::Path>;

fn corner(name: &str) -> Corner {
    static UP: LazyLock<(std::path::PathBuf, Process)> = LazyLock::new(|| {
        let root = scratch("usages");
        let up = Process::start(&root, &["up", "--debug"]);
        up.says("Ctrl-C stops everything");
        (root.join(".flatplane"), up)
    });
    World::bare(&*UP.0, &Kube::new(&fs::read_to_string(UP.0.join("kubeconfig")).unwrap()), name)
}

/// Why `kubectl delete` fails with these arguments.
#[track_caller]
fn refusal(world: &Corner, arguments: &str) -> String {
    let mut kubectl = Command::new(world.plane.join("bin/kubectl"));
    kubectl.env("KUBECONFIG", world.plane.join("kubeconfig")).env("KUBECACHEDIR", world.plane.join("cache"));
    let output =
        kubectl.args(["delete", "--wait=false", "-n", &world.name]).args(arguments.split(' ')).output().unwrap();
    assert!(!output.status.success(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

fn named(kind: &str, name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "resourceRef": {"name": name}})
}

fn map<P>(world: &World<P>, name: &str, metadata: Value) -> Object {
    let mut map = object! {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata};
    map.set(&["metadata", "name"], name);
    map.set(&["metadata", "namespace"], &*world.name);
    world.apply(&map)
}

fn declare<P>(world: &World<P>, name: &str, spec: Value) -> Id {
    world.put(&usage::kind().in_namespace(Some(&world.name), name), "spec", spec).id()
}

#[test]
fn a_delete_is_refused_until_the_last_usage_goes_and_is_then_replayed() {
    let (world, elsewhere) = (corner("replay"), corner("replay-user"));
    let chosen = json!({"matchLabels": {"role": "used"}, "namespace": "replay"});
    let of = json!({"apiVersion": "v1", "kind": "ConfigMap", "resourceSelector": chosen});
    let user = map(&elsewhere, "user", json!({}));
    let by = declare(&elsewhere, "by", json!({"of": of, "by": named("ConfigMap", "user"), "replayDeletion": true}));
    world.event(&by, r#"no "ConfigMap" found matching labels: map["role":"used"]"#);

    let used = map(&world, "used", json!({"labels": {"role": "used"}}));
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "used", "uid": used.uid()});
    let dependent = map(&world, "dependent", json!({"ownerReferences": [owner]}));
    assert_eq!(world.condition(&by, "Ready", true, "").reason, "Available");
    let settled = world.exists(&by);
    assert_eq!(settled.as_value()["spec"]["of"]["resourceRef"], json!({"name": "used", "namespace": "replay"}));
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "user", "uid": user.uid()});
    assert_eq!(settled.items(&["metadata", "ownerReferences"]), [owner]);
    let details = "ConfigMap/user uses ConfigMap/used in namespace replay";
    assert_eq!(settled.annotation(usage::DETAILS_ANNOTATION), Some(details));

    let before = world.exists(&used.id());
    let message = "admission webhook \"nousages.protection.crossplane.io\" denied the request: This resource is in-use \
        by 1 usage(s), including the *v1beta1.Usage \"by\" (in namespace \"replay-user\") by resource ConfigMap/user.";
    assert_mentions(&refusal(&world, "configmap used --dry-run=server"), &[message]);
    assert_eq!(world.exists(&used.id()), before);

    // The webhook counts a usage before any controller has seen it.
    let spec = json!({"of": named("ConfigMap", "used"), "reason": "a \"b\"", "replayDeletion": true});
    let reason = declare(&world, "reason", spec);
    assert_mentions(&refusal(&world, "configmap used --cascade=orphan"), &["in-use by 2 usage(s)"]);
    assert_eq!(world.exists(&used.id()).annotation(ATTEMPT), Some("Orphan"));
    world.patch(&used.id(), json!({"metadata": {"labels": {"crossplane.io/in-use": null}}}));
    world.wait_for(&used.id(), IN_USE, "true");

    world.condition(&reason, "Ready", true, "");
    world.delete(&by);
    world.gone(&by);
    assert_mentions(&refusal(&world, "configmap used --dry-run=server"), &[r#"with reason: "a \"b\""."#]);

    // A copy carries the annotations along, but nobody has asked to delete it.
    let annotations = world.exists(&used.id()).get(&["metadata", "annotations"]).cloned();
    let copy = map(&world, "copy", json!({"annotations": annotations}));
    let of_copy =
        declare(&world, "copy", json!({"of": named("ConfigMap", "copy"), "reason": "r", "replayDeletion": true}));
    world.condition(&of_copy, "Ready", true, "");
    world.delete(&of_copy);
    world.gone(&of_copy);
    world.assert_alive(&copy);
    assert_eq!(world.exists(&copy.id()).labels().len(), 0);

    world.delete(&reason);
    world.gone(&used.id());
    world.wait_for(&dependent.id(), "/metadata/ownerReferences", Value::Null);
}

#[test]
fn the_cluster_scoped_kinds_protect_and_say_what_is_wrong() {
    let world = corner("wide");
    let role = Kind::new("rbac.authorization.k8s.io/v1", "ClusterRole").named("wide");
    let role = world.apply(&Object::new(&role));
    let of =
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "resourceRef": {"name": "wide"}});
    let deprecated = Kind::new("apiextensions.crossplane.io/v1alpha1", "Usage");
    for (kind, go_type) in [(usage::cluster_kind(), "*v1beta1.ClusterUsage"), (deprecated, "*v1beta1.Usage")] {
        let id = world.put(&kind.named("wide"), "spec", json!({"of": of, "reason": "needed"})).id();
        world.condition(&id, "Ready", true, "");
        assert_mentions(
            &refusal(&world, "clusterrole wide"),
            &[&format!("{go_type} \"wide\" with reason: \"needed\".")],
        );
        world.delete(&id);
        world.gone(&id);
        world.assert_alive(&role);
        assert_eq!(world.exists(&role.id()).label("crossplane.io/in-use"), None);
    }

    let unknown = json!({"apiVersion": "none.test/v1", "kind": "None", "resourceRef": {"name": "a"}});
    for (name, of, why) in [
        ("namespaced", named("ConfigMap", "a"), "is namespaced, so it takes a Usage"),
        ("missing", named("Node", "a"), "cannot get used: Node a not found"),
        ("unknown", unknown, "the cluster has no kind None"),
        ("typeless", json!({"resourceRef": {"name": "a"}}), "needs an apiVersion and a kind"),
    ] {
        let id = world.put(&usage::cluster_kind().named(name), "spec", json!({"of": of, "reason": "r"})).id();
        world.event(&id, why);
        assert_eq!(world.exists(&id).condition("Ready"), None);
        world.delete(&id);
        world.gone(&id);
    }
}

/// Field fault 4: the selector's empty map stays, so the composite and the usage's controller agree.
#[test]
fn a_composed_usage_settles_and_outlasts_its_user() {
    let world = corner("ordered");
    for builtin in ["patch-and-transform:v0.10.8", "auto-ready:v0.7.0"] {
        let package = format!("xpkg.crossplane.io/crossplane-contrib/function-{builtin}");
        world.function(builtin.split(':').next().unwrap(), &package, json!({}));
    }
    world.define("App", "Namespaced");
    let resources = "
- {name: used, base: {apiVersion: v1, kind: Secret, metadata: {name: used}}}
- {name: user, base: {apiVersion: v1, kind: ConfigMap, metadata: {name: user, finalizers: [test.example.org/slow]}}}
- name: usage
  base:
    apiVersion: protection.crossplane.io/v1beta1
    kind: Usage
    metadata: {name: usage}
    spec:
      replayDeletion: true
      of: {apiVersion: v1, kind: Secret, resourceSelector: {matchControllerRef: true, matchLabels: {}}}
      by: {apiVersion: v1, kind: ConfigMap, resourceSelector: {matchControllerRef: true, matchLabels: {}}}
";
    world.compose("App", patch_and_transform(resources));
    world.put(&world.core("Secret", "a-stranger"), "data", json!({}));
    let (app, used, user) = (world.app(json!({})), world.core("Secret", "used"), world.map("user"));
    let usage = usage::kind().in_namespace(Some("ordered"), "usage");
    world.condition(&usage, "Ready", true, "");
    let settled = world.exists(&usage);
    assert_eq!(settled.as_value()["spec"]["of"]["resourceSelector"]["matchLabels"], json!({}));
    assert_eq!(settled.items(&["metadata", "ownerReferences"]).len(), 2);
    world.patch(&app, json!({"spec": {"again": true}}));
    world.condition(&app, "Synced", true, "");
    wait_for_a_renewal(&world);
    assert_eq!(world.exists(&usage), settled);

    // What the garbage collector would do, without the wait for it to learn of the kinds.
    world.patch(&app, json!({"metadata": {"annotations": {"crossplane.io/paused": "true"}}}));
    world.condition(&app, "Synced", false, "paused");
    [&user, &usage].into_iter().for_each(|id| world.delete(id));
    world.event(&usage, r#"Waiting for the using resource (which is a "ConfigMap" named "user")"#);
    assert_mentions(&refusal(&world, "secret used"), &["by resource ConfigMap/user"]);
    world.patch(&user, json!({"metadata": {"finalizers": null}}));
    world.gone(&used);
    world.gone(&usage);
}

#[test]
fn crossplanes_usages_are_taken_over_unwritten_and_a_replay_survives_a_restart() {
    let plane = Plane::start("usages-takeover");
    let engine = plane.engine(&["--enable-usages=false"]);
    let world = World::bare((), &plane.kube, "takeover");
    let used = map(
        &world,
        "used",
        json!({"labels": {"crossplane.io/in-use": "true"}, "annotations": {ATTEMPT: "Background"}}),
    );
    let user = map(&world, "user", json!({}));
    let ids = ["first", "second"].map(|name| {
        let id = world.apply(&object! {
            "apiVersion": "protection.crossplane.io/v1beta1", "kind": "Usage",
            "metadata": {
                "name": name, "namespace": "takeover", "finalizers": [FINALIZER],
                "annotations": {"crossplane.io/usage-details": "ConfigMap/user uses ConfigMap/used"},
                "ownerReferences": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "user", "uid": user.uid()}],
            },
            "spec": {"of": named("ConfigMap", "used"), "by": named("ConfigMap", "user"), "replayDeletion": name == "first"},
        });
        let ready = json!({"type": "Ready", "status": "True", "reason": "Available", "observedGeneration": 1, "lastTransitionTime": "2025-01-01T00:00:00Z"});
        world.patch_status(&id.id(), json!({"conditions": [ready]}));
        id.id()
    });
    wait_for_a_renewal(&world);
    wait_for_a_renewal(&world);
    assert_eq!(engine.reconciles("usage/"), 0.0);
    engine.stop();

    let engine = plane.engine(&[]);
    until(|| engine.reconciles("usage/"), |runs| *runs >= 2.0);
    engine.wait_until_idle("");
    assert_eq!(engine.metrics().sum("flatplane_writes_total", ""), 0.0);
    let unguarded = declare(&world, "unguarded", json!({"of": named("ConfigMap", "user"), "reason": "r"}));
    world.event(&unguarded, "Warning NoWebhook");
    engine.stop();

    // Two that go together do not each leave the work to the other.
    ids.iter().for_each(|id| world.delete(id));
    let _engine = plane.engine(&[]);
    world.gone(&used.id());
    ids.iter().for_each(|id| world.gone(id));
}
