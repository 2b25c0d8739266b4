//! An author gets nothing through a function that they could not have had directly.

use serde_json::{Value, json};

use super::site::*;
use crate::harness::*;

const RBAC: &str = "rbac.authorization.k8s.io";
const AUTHOR: &str = "flatplane.dev/author";

fn may(group: &str, resources: Value, verbs: Value) -> Value {
    json!({"apiGroups": [group], "resources": resources, "verbs": verbs})
}

#[test]
fn extra_resources_are_written_and_deleted_as_their_author() {
    let site = site("extras");
    let author = site.author();
    let with = |extras: Value| author.apply(&site.source_function(json!({"extraResources": extras}))).id();
    let map = config_map("mine", json!({"a": "b"}));
    let function = with(json!([map]));
    site.condition(&function, "Synced", false, "User \"author\" cannot patch resource \"configmaps\"");
    site.exists(&site.deployment());
    assert_eq!(site.get(&site.map("mine")), None);

    let writes = json!(["create", "patch"]);
    site.grant(json!([
        may("", json!(["configmaps"]), writes.clone()),
        may(RBAC, json!(["roles", "rolebindings"]), writes)
    ]));
    let made = site.exists(&site.map("mine"));
    assert!(made.is_controlled_by(&site.exists(&function)));

    let role = json!({"apiVersion": format!("{RBAC}/v1"), "kind": "Role", "rules": [may("", json!(["secrets"]), json!(["get"]))]});
    let binding = json!({
        "apiVersion": format!("{RBAC}/v1"), "kind": "RoleBinding",
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"apiGroup": RBAC, "kind": "User", "name": "author"}],
    });
    let theirs = site.put(&site.map("theirs"), "data", json!({}));
    for (extra, part) in [
        (role, "attempting to grant RBAC permissions not currently held"),
        (json!({"apiVersion": format!("{RBAC}/v1"), "kind": "ClusterRole"}), "cluster scoped"),
        (binding, "attempting to grant RBAC permissions not currently held"),
        (
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "default"}}),
            "not in the namespace",
        ),
        (config_map("theirs", json!({"a": "b"})), "is not owned"),
    ] {
        with(json!([map, extra]));
        site.condition(&function, "Synced", false, part);
    }
    assert_eq!(site.exists(&theirs.id()), theirs);
    assert!(
        ["Role", "RoleBinding"].iter().all(|kind| site.get(&site.here(&format!("{RBAC}/v1"), kind, "f")).is_none())
    );

    with(json!([]));
    site.condition(&function, "Synced", false, "cannot delete resource \"configmaps\"");
    site.grant(json!([may("", json!(["configmaps"]), json!(["delete"]))]));
    site.gone(&made.id());
}

#[test]
fn the_record_is_of_who_last_changed_the_spec_whatever_it_is_said_to_be() {
    let site = site("forged");
    let author = site.author();
    let spec = |value: &str| json!({"extraResources": [config_map("m", json!({"a": value}))]});
    let function = site.exists(&site.deploy(spec("admin")));
    let record = function.annotation(AUTHOR).unwrap();

    author.patch(&function.id(), json!({"metadata": {"labels": {"a": "b"}, "annotations": {AUTHOR: null}}}));
    assert_eq!(site.exists(&function.id()).annotation(AUTHOR), Some(record));
    let changed =
        author.patch(&function.id(), json!({"metadata": {"annotations": {AUTHOR: record}}, "spec": spec("author")}));
    assert_mentions(changed.annotation(AUTHOR).unwrap(), &[r#""username":"author""#]);
    site.condition(&function.id(), "Synced", false, "as author");
    site.wait_for(&site.map("m"), "/data/a", "admin");

    site.patch(&function.id(), json!({"metadata": {"annotations": {AUTHOR: "me"}}}));
    site.wait_for(&site.map("m"), "/data/a", "author");
}

#[test]
fn an_override_that_reaches_takes_the_right_to_run_that_very_pod() {
    let site = site("reaching");
    let author = site.author();
    site.apply(&flatplane_object::Object::new(&site.core("ServiceAccount", "strong")));
    let with = |pod: Value| {
        author.apply(&site.source_function(json!({"deployment": {"spec": {"template": {"spec": pod}}}}))).id()
    };
    let function = with(json!({"containers": [{"env": [{"name": "A", "value": "b"}]}]}));
    site.condition(&function, "Synced", true, "");
    let harmless = site.exists(&site.deployment());

    let host = json!({"volumes": [{"name": "root", "hostPath": {"path": "/"}}]});
    for (pod, part) in [
        (json!({"serviceAccountName": "strong"}), "serviceAccountName takes the author's own right"),
        (json!({"containers": [{"envFrom": [{"secretRef": {"name": "s"}}]}]}), "envFrom takes"),
        (host.clone(), "the volume root takes"),
    ] {
        with(pod);
        assert_mentions(&site.condition(&function, "Ready", false, part).message, &["cannot create resource \"pods\""]);
    }
    author.apply(&site.source_function(json!({"service": {"externalIPs": ["192.0.2.1"]}})));
    site.condition(&function, "Synced", false, "cannot patch resource \"services\"");
    assert_eq!(site.exists(&site.deployment()), harmless);

    // The right to create Pods is not the right to any Pod, and our own Pod is a restricted one.
    let namespace = flatplane_object::Kind::new("v1", "Namespace").named("reaching");
    site.patch(&namespace, json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}));
    site.grant(json!([may("", json!(["pods"]), json!(["create"]))]));
    with(host);
    site.condition(&function, "Synced", false, "violates PodSecurity");
    with(json!({"serviceAccountName": "strong"}));
    site.wait_for(&site.deployment(), "/spec/template/spec/serviceAccountName", "strong");
    assert!(site.list(&flatplane_object::Kind::new("v1", "Pod"), Some("reaching"), "").is_empty());
}

#[test]
fn a_full_quota_is_no_refusal_and_its_words_are_no_permission() {
    let site = site("quota");
    let author = site.author();
    site.grant(json!([may("", json!(["pods"]), json!(["create"]))]));
    site.apply(&flatplane_object::Object::new(&site.core("ServiceAccount", "strong")));
    let with = |metadata: Value| {
        let template = json!({"metadata": metadata, "spec": {"serviceAccountName": "strong"}});
        author.apply(&site.source_function(json!({"deployment": {"spec": {"template": template}}}))).id()
    };
    let function = with(json!({"generateName": " is forbidden: exceeded quota: "}));
    site.condition(&function, "Synced", false, "metadata.generateName: Invalid value");
    assert_eq!(site.get(&site.deployment()), None);

    let none = json!({"pods": "0"});
    let quota = site.put(&site.core("ResourceQuota", "full"), "spec", json!({"hard": none}));
    site.patch_status(&quota.id(), json!({"hard": none, "used": none}));
    let mut pod = flatplane_object::Object::new(&site.core("Pod", "probe"));
    pod.set(&["spec"], json!({"serviceAccountName": "strong", "containers": [{"name": "a", "image": "a"}]}));
    assert_mentions(&site.refusal(&pod), &["exceeded quota"]);
    with(json!({}));
    site.wait_for(&site.deployment(), "/spec/template/spec/serviceAccountName", "strong");
}

#[test]
fn new_code_inherits_nothing_from_the_deployment_that_kubeless_made() {
    let site = site("inherited");
    let paused = |value: Value| json!({"metadata": {"annotations": {"crossplane.io/paused": value}}});
    let mut function = site.source_function(json!({}));
    function.set(&["metadata", "annotations", "crossplane.io/paused"], "true");
    let function = site.author().apply(&function);
    let labels = json!({"created-by": "kubeless", "function": "f"});
    let pod = json!({
        "serviceAccountName": "strong",
        "initContainers": [{"name": "prepare", "image": "unzip"}],
        "containers": [{"name": "f", "image": "old", "envFrom": [{"secretRef": {"name": "vault"}}]}],
    });
    let mut earlier = flatplane_object::Object::new(&site.deployment());
    let template = json!({"metadata": {"labels": labels}, "spec": pod});
    earlier.set(&["spec"], json!({"replicas": 3, "selector": {"matchLabels": labels}, "template": template}));
    earlier.set_controller(&function);
    let earlier = site.create(&earlier).unwrap();

    site.patch(&function.id(), paused(Value::Null));
    site.condition(&function.id(), "Synced", true, "");
    let now = site.wait(&site.deployment(), |now| now.generation() > earlier.generation());
    assert_eq!((now.uid(), now.get(&["spec", "replicas"])), (earlier.uid(), Some(&json!(3))));
    let pod = now.get(&["spec", "template", "spec"]).unwrap().to_string();
    assert!(["strong", "unzip", "vault"].iter().all(|word| !pod.contains(word)), "{pod}");
}
