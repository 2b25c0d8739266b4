//! What Crossplane has left in a cluster, saved and put back without it.
//!
//! A recording holds neither Crossplane's own CRDs nor a private key. What cannot be the same twice, which is UIDs,
//! images' digests and certificates, is replaced throughout when it is put back.

use std::{
    fs,
    time::{Duration, SystemTime},
};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use flatplane_api::foreign;
use flatplane_object::Object;
use flatplane_serve::certificates::stored::{Facts, Role, Root};
use serde_json::{Value, json};

use super::{super::node::*, census::Census, scene::Scene};
use crate::harness::*;

const HEADING: &str = "What Crossplane v2.3.4 made of the scene, as pods::takeover::live saves it.";

/// Writes it beside the cluster's logs.
pub(super) fn save(census: &Census, empty: &Census) {
    let own: Vec<Object> = flatplane_api::crds();
    let is_made_again = |object: &Object| {
        ["Pod", "ReplicaSet", "Namespace"].contains(&object.kind().name())
            || ["kube-root-ca.crt", "gear.parts.example.org"].contains(&object.name())
            || (object.kind().name(), object.name()) == ("ServiceAccount", "default")
            || own.iter().any(|crd| crd.id() == object.id())
    };
    let mut lines = vec![json!(HEADING).to_string()];
    for mut object in census.0.values().filter(|it| !empty.0.contains_key(&it.id()) && !is_made_again(it)).cloned() {
        object.remove(&["data", "tls.key"]);
        lines.push(object.as_value().to_string());
    }
    fs::write(concat!(env!("CARGO_TARGET_TMPDIR"), "/recording.jsonl"), lines.join("\n") + "\n").unwrap();
}

pub(super) fn restore(scene: &Scene) {
    for mut crd in flatplane_api::crds().into_iter().filter(foreign::is_shared) {
        crd.set(&["metadata", "annotations", "controller-gen.kubebuilder.io/version"], "v0");
        KUBE.apply(&crd);
    }
    let lines = include_str!("recording.jsonl").lines().skip(1);
    let mut recorded: Vec<Object> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    for legacy in recorded.iter_mut().filter(|it| it.text(&["spec", "scope"]) == Some("LegacyCluster")) {
        legacy.set(&["apiVersion"], "apiextensions.crossplane.io/v1");
    }
    let mut swaps = certify(&mut recorded);
    for (name, image) in &scene.images {
        let old = recorded.iter().find_map(|it| it.text(&["status", "currentRevision"]).filter(|_| it.name() == *name));
        let digest = run("crane", &["digest", "--insecure", image]);
        swaps.push((old.unwrap().to_owned(), format!("{name}-{}", &digest["sha256:".len()..][..12])));
    }

    // An object waits for its owners, its kind, and the provider's webhook.
    let mut waiting: Vec<&Object> = recorded.iter().collect();
    eventually(|| {
        let mut why = Vec::new();
        waiting.retain(|object| {
            let made = create(object, &swaps).inspect_err(|error| why.push(format!("{}: {error}", object.id())));
            made.map(|uid| swaps.push((object.uid().to_owned(), uid))).is_err()
        });
        if waiting.is_empty() { Ok(()) } else { Err(why) }
    });
    recorded.iter().for_each(|object| finish(&translated(object, &swaps)));
    scene.wait_until_ready();
    ready_pods("pkg.crossplane.io/revision", 3);
    // The chart's role that the check's account is bound to.
    let view = r#"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, aggregationRule: {clusterRoleSelectors: [{matchLabels: {rbac.crossplane.io/aggregate-to-view: "true"}}]}}"#;
    let release = json!({"meta.helm.sh/release-name": "crossplane", "meta.helm.sh/release-namespace": SYSTEM});
    let labels = json!({"app.kubernetes.io/managed-by": "Helm", "app.kubernetes.io/instance": "crossplane"});
    let mut view = yaml(view);
    view.set(&["metadata"], json!({"name": "crossplane-view", "annotations": release, "labels": labels}));
    KUBE.wait(&KUBE.apply(&view).id(), |role| !role.items(&["rules"]).is_empty());
}

fn translated(object: &Object, swaps: &[(String, String)]) -> Object {
    serde_json::from_str(&swaps.iter().fold(object.as_value().to_string(), |text, (old, new)| text.replace(old, new)))
        .unwrap()
}

/// Returns its new UID.
fn create(recorded: &Object, swaps: &[(String, String)]) -> Result<String, String> {
    let mut owners = recorded.items(&["metadata", "ownerReferences"]).iter();
    if let Some(owner) = owners.find(|owner| swaps.iter().all(|(old, _)| owner["uid"] != **old)) {
        return Err(format!("there is no {owner}"));
    }
    let mut object = translated(recorded, swaps);
    for field in ["uid", "resourceVersion", "creationTimestamp", "generation", "managedFields"] {
        object.remove(&["metadata", field]);
    }
    if object.text(&["spec", "clusterIP"]) != Some("None") {
        ["clusterIP", "clusterIPs"].iter().for_each(|field| _ = object.remove(&["spec", field]));
    }
    KUBE.create(&object).map(|made| made.uid().to_owned()).map_err(|error| error.to_string())
}

/// Gives an object the status that Crossplane wrote, and its field managers.
fn finish(recorded: &Object) {
    let (id, kind) = (recorded.id(), recorded.kind());
    let is_crossplanes = kind.group().ends_with(".crossplane.io") || kind.group() == "swap.test";
    // A composite's connection Secret is named by its own UID.
    if let Some(secret) = recorded.get(&["spec", "writeConnectionSecretToRef"]) {
        KUBE.patch(&id, json!({"spec": {"writeConnectionSecretToRef": secret}}));
    }
    if let Some(mut status) = recorded.get(&["status"]).filter(|_| is_crossplanes).cloned() {
        let conditions = status.get_mut("conditions").and_then(Value::as_array_mut).into_iter().flatten();
        for seen in conditions.filter_map(|condition| condition.get_mut("observedGeneration")) {
            assert_eq!(seen.as_i64(), recorded.generation(), "{id} was recorded too early");
            *seen = json!(KUBE.exists(&id).generation());
        }
        KUBE.patch_status(&id, status);
    }
    if let Some(managers) = recorded.get(&["metadata", "managedFields"]) {
        KUBE.patch(&id, json!({"metadata": {"managedFields": managers}}));
    }
}

/// Makes a new authority and its leaves, stores their keys, and returns each old certificate with its new one.
fn certify(recorded: &mut [Object]) -> Vec<(String, String)> {
    let (now, lifetime) = (SystemTime::now(), Duration::from_secs(365 * 24 * 3600));
    let (root, mut swaps) = (Root::generate(now, lifetime).unwrap(), Vec::new());
    for secret in recorded {
        let Some(old) = secret.text(&["data", "tls.crt"]).map(str::to_owned) else { continue };
        let (certificate, key) = if secret.name() == "crossplane-root-ca" {
            (root.certificate().to_owned(), root.key().expose().to_owned())
        } else {
            let names = Facts::read(&BASE64_STANDARD.decode(&old).unwrap()).unwrap().names;
            let role = if secret.name().ends_with("-server") { Role::Server } else { Role::Client };
            let leaf = root.issue(role, &names, now, lifetime).unwrap();
            (leaf.certificate, leaf.key.expose().to_owned())
        };
        secret.set(&["data", "tls.key"], BASE64_STANDARD.encode(key));
        swaps.push((old, BASE64_STANDARD.encode(certificate)));
    }
    swaps
}
