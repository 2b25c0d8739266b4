//! Nothing is written at rest, by the API server's own count.

use std::collections::BTreeMap;

use flatplane_object::Kind;
use serde_json::json;

use crate::harness::*;

const CHILDREN: &str = "
- name: deployment
  base:
    apiVersion: apps/v1
    kind: Deployment
    metadata: {creationTimestamp: null}
    spec:
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers:
          - {name: web, image: web, ports: [{containerPort: 80}], resources: {limits: {cpu: '0.5', memory: 1024Mi}}}
    status: {}
- {name: service, base: {apiVersion: v1, kind: Service, spec: {ports: [{port: 80}]}}}
- {name: secret, base: {apiVersion: v1, kind: Secret, stringData: {password: swordfish}}}
- {name: map, base: {apiVersion: v1, kind: ConfigMap, metadata: {name: map}, data: {a: b}}}
- {name: disk, base: {apiVersion: rest.test/v1, kind: Disk, metadata: {name: disk}, spec: {size: 1}}}
- {name: nested, base: {apiVersion: rest.test/v1, kind: Inner, spec: {}}}
- name: warns
  base: {apiVersion: v1, kind: ConfigMap}
  patches: [{fromFieldPath: spec.never, policy: {fromFieldPath: Required}}]
";

/// The write requests that the server has answered, by series. Leases are left out, as is what the API server keeps
/// up for itself.
pub(crate) fn writes(kube: &Kube) -> BTreeMap<String, f64> {
    let is = |labels: &str, label: &str, values: &[&str]| {
        values.iter().any(|value| labels.contains(&format!("{label}=\"{value}\"")))
    };
    let its_own =
        ["leases", "endpoints", "endpointslices", "flowschemas", "prioritylevelconfigurations", "apiservices"];
    let metrics = kube.metrics();
    let series = metrics.series("apiserver_request_total");
    let writes = series
        .filter(|(labels, _)| !is(labels, "verb", &["GET", "LIST", "WATCH"]) && !is(labels, "resource", &its_own));
    writes.map(|(labels, count)| (labels.to_owned(), count)).collect()
}

/// Lets time pass, by the only thing that an engine at rest does.
pub(crate) fn wait_for_a_renewal(kube: &Kube) {
    let lease = Kind::new("coordination.k8s.io/v1", "Lease")
        .in_namespace(Some("crossplane-system"), "crossplane-leader-election-core");
    let before = kube.exists(&lease);
    kube.wait(&lease, |lease| lease.resource_version() != before.resource_version());
}

/// Field fault 1. Dry runs count too: none of these children needs one.
#[test]
fn nothing_is_written_at_rest_or_after_a_needless_wake_or_a_restart() {
    let plane = Plane::start("rest");
    let engine = plane.engine(&[]);
    let world = World::on(&plane, "rest");
    world.define("App", "Namespaced");
    world.define("Inner", "Namespaced");
    world.define("Old", "LegacyCluster");
    world.define_plain("Disk");
    world.compose("App", patch_and_transform(CHILDREN));
    let chatty = r#"
response.normal(rsp, "again")
rsp.conditions.append(fnv1.Condition(type="Custom", status=fnv1.STATUS_CONDITION_TRUE, reason="Yes", target=fnv1.TARGET_COMPOSITE_AND_CLAIM))
rsp.desired.composite.connection_details["user"] = b"admin"
show(number=1, nested={"list": [1.5, {}]})
rsp.meta.ttl.FromMilliseconds(500)
"#;
    world.compose("Inner", [python("script", chatty)]);
    world.compose("Old", [python("script", chatty)]);
    let app = world.app(json!({}));
    let secret = json!({"writeConnectionSecretToRef": {"namespace": "rest", "name": "old"}});
    world.ready(&world.composite(&world.kind("Old").named("old"), secret));
    let failing =
        world.composite(&world.id("App", "failing"), json!({"crossplane": {"compositionRef": {"name": "none"}}}));
    world.unsynced(&failing, "not found");
    world.condition(&app, "Synced", true, "");
    let children: Vec<_> = references(&world.exists(&app)).collect();
    assert_eq!(children.len(), 6);
    world.ready(children.iter().find(|child| child.kind.name() == "Inner").unwrap());
    wait_for_a_renewal(&world);
    engine.wait_until_idle("");

    // At rest: TTLs expire and a failure is retried.
    let (mut expected, runs) = (writes(&world), engine.reconciles("composite/"));
    assert!(expected.keys().any(|labels| labels.contains("deployments") && labels.contains("APPLY")));
    wait_for_a_renewal(&world);
    until(|| engine.reconciles("composite/"), |now| *now > runs + 4.0);
    assert_eq!(writes(&world), expected);

    // A needless wake: a provider's change to a child is the only write.
    let runs = engine.metrics().sum("controller_runtime_reconcile_total", "apps.rest.test\",result=\"success");
    world.patch_status(&world.id("Disk", "disk"), json!({"heartbeat": 1}));
    until(
        || engine.metrics().sum("controller_runtime_reconcile_total", "apps.rest.test\",result=\"success"),
        |now| *now > runs,
    );
    engine.wait_until_idle("");
    let after = until(|| writes(&world), |now| *now != expected);
    let new: Vec<_> = after.iter().filter(|(labels, count)| expected.get(*labels) != Some(count)).collect();
    assert!(
        matches!(new[..], [(labels, 1.0)] if labels.contains("resource=\"disks\"") && labels.contains("\"PATCH\"")),
        "{new:?}"
    );
    expected = after;

    engine.stop();
    let engine = plane.engine(&[]);
    for controller in ["apps.rest.test", "inners.rest.test", "olds.rest.test"] {
        until(|| engine.reconciles(controller), |runs| *runs > 0.0);
    }
    wait_for_a_renewal(&world);
    engine.wait_until_idle("");
    assert_eq!(writes(&world), expected);
    assert_eq!(engine.metrics().sum("flatplane_writes_total", ""), 0.0);

    world.patch(&world.map("map"), json!({"data": {"a": "drifted"}}));
    world.wait_for(&world.map("map"), "/data/a", "b");
}

/// What the rule cannot tell from the schema costs one dry run, and the verdict is remembered.
#[test]
fn an_apply_that_the_server_rewrites_is_not_repeated() {
    let plane = Plane::start("unsure");
    let engine = plane.engine(&[]);
    let world = World::on(&plane, "unsure");
    world.define("App", "Namespaced");
    world.compose("App", [python("script", &format!("{MIRROR}\nrsp.meta.ttl.FromMilliseconds(100)"))]);
    // An admission plugin adds tolerations to this atomic list.
    let spec =
        json!({"containers": [{"name": "c", "image": "i"}], "tolerations": [{"key": "k", "operator": "Exists"}]});
    world.exists(&world.core("ServiceAccount", "default"));
    world.mirror(json!({"pod": {"apiVersion": "v1", "kind": "Pod", "spec": spec}}));
    for controllers in ["packages/", "revision"] {
        engine.wait_until_idle(controllers);
    }
    engine.stop();

    let engine = plane.engine(&[]);
    until(|| engine.reconciles("composite/"), |runs| *runs > 10.0);
    let metrics = engine.metrics();
    assert_eq!(
        ["false", "true"].map(|dry| metrics.sum("flatplane_writes_total", &format!("dry_run=\"{dry}\""))),
        [0.0, 1.0]
    );
}

#[test]
fn a_new_revision_costs_no_read_of_a_child() {
    let world = World::new("reread");
    world.define("App", "Namespaced");
    world.define_plain("Disk");
    let disk = world.id("Disk", "disk");
    let compose = |size: u8| {
        let base = json!({"apiVersion": disk.kind.api_version(), "kind": "Disk", "metadata": {"name": "disk"}, "spec": {"size": size}});
        world.compose("App", patch_and_transform(&json!([{"name": "disk", "base": base}]).to_string()));
    };
    // A list, since a read of ours would count.
    let wait_for_size = |size: u8| {
        let sizes =
            || Vec::from_iter(world.list(&disk.kind, None, "").iter().map(|it| it.as_value()["spec"]["size"].clone()));
        until(sizes, |sizes| *sizes == [size]);
        world.engine().wait_until_idle(&world.group());
    };
    let count = |verb: &str| {
        let labels = ["group=\"reread.test\"", "resource=\"disks\"", &format!("verb=\"{verb}\"")];
        let metrics = world.metrics();
        let series = metrics.series("apiserver_request_total");
        series.filter(|(all, _)| labels.iter().all(|label| all.contains(label))).map(|(_, count)| count).sum::<f64>()
    };
    compose(1);
    world.app(json!({}));
    wait_for_size(1);
    // Until the watch on the new kind has opened, a read is due. Drift is seen only after that.
    world.patch(&disk, json!({"spec": {"size": 0}}));
    wait_for_size(1);

    let (reads, applies) = (count("GET"), count("APPLY"));
    compose(2);
    wait_for_size(2);
    until(|| count("APPLY"), |now| *now > applies);
    assert_eq!(count("GET"), reads);
}
