//! What goes with a function.

use flatplane_test_support::registry::Module;
use serde_json::json;

use super::site::*;
use crate::harness::*;

#[test]
fn editing_a_bundle_updates_its_functions_and_what_leaves_is_deleted() {
    let site = site("edited");
    let function = site.exists(&site.deploy(json!({})));
    let map = |name: &str, value: &str| json!({"template": format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{{{ .name }}}}-{name}\ndata: {{v: {value}}}")});
    let patch = json!({"template": "spec: {template: {metadata: {labels: {mesh: 'on'}}}}"});
    let bundle = site.bundle(json!({"resources": [map("a", "one"), map("b", "one")], "deployment": patch}));
    site.condition(&bundle, "Valid", true, "");
    let b = site.exists(&site.map("f-b"));
    assert!(b.is_controlled_by(&function));
    site.wait_for(&site.deployment(), "/spec/template/metadata/labels/mesh", "on");

    // A Bundle that is broken in any way deletes nothing.
    for (template, part) in [
        ("{{ broken", "spec.resources[0]"),
        ("{{ randAlpha 3 }}", "randAlpha"),
        ("{apiVersion: a.test/v1, kind: Unknown}", "no kind Unknown"),
        ("{apiVersion: v1, kind: Namespace}", "cluster scoped"),
        ("{apiVersion: v1, kind: ConfigMap, dta: {}}", ".dta"),
        ("{apiVersion: v1, kind: Service}", "also comes from spec.service"),
    ] {
        site.bundle(json!({"resources": [{"template": template}]}));
        site.condition(&function.id(), "Synced", false, part);
        site.assert_alive(&b);
    }
    let mut edited = site.exists(&bundle);
    edited.set(&["spec"], json!({"default": true, "namespaces": [site.name], "resources": [map("a", "two")]}));
    let (_, planned) = crate::planning::plan_in(&site.plane.dir, &[edited], &[]);
    assert_mentions(
        &planned,
        &["delete ConfigMap edited/f-b", "restart Deployment edited/f", "~ data.v: \"one\" → \"two\""],
    );
    site.assert_alive(&b);

    site.bundle(json!({"resources": [map("a", "two")]}));
    site.wait_for(&site.map("f-a"), "/data/v", "two");
    site.gone(&b.id());
    site.wait_for(&site.deployment(), "/spec/template/metadata/labels/mesh", json!(null));
    site.delete(&bundle);
    site.gone(&site.map("f-a"));
}

#[test]
fn a_key_switches_its_resource_and_a_slip_of_the_pen_deletes_nothing() {
    let site = site("keyed");
    let function =
        site.deploy(json!({"podDisruptionBudget": {"minAvailable": 2}, "networkPolicy": {"policyTypes": ["Egress"]}}));
    let budget = site.wait_for(&site.here("policy/v1", "PodDisruptionBudget", "f"), "/spec/minAvailable", 2);
    let policy = site.here("networking.k8s.io/v1", "NetworkPolicy", "f");
    site.wait_for(&policy, "/spec/podSelector/matchLabels/function", "f");

    site.apply(&site.source_function(json!({"podDisruptionBuget": {"minAvailable": 2}})));
    site.condition(&function, "Synced", false, "the nearest known key is podDisruptionBudget");
    site.event(&function, "Warning UnknownKey spec.podDisruptionBuget");
    site.gone(&policy);
    site.assert_alive(&budget);
    site.deploy(json!({}));
    site.gone(&budget.id());
}

#[test]
fn the_example_for_istio_makes_its_two_objects() {
    let site = site("meshed");
    for kind in ["VirtualService", "DestinationRule"] {
        let plural = format!("{}s", kind.to_lowercase());
        site.establish(&yaml(&format!(
            "{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {{name: {plural}.networking.istio.io}},
              spec: {{group: networking.istio.io, scope: Namespaced, names: {{kind: {kind}, plural: {plural}}}, versions: [
                {{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object, x-kubernetes-preserve-unknown-fields: true}}}}}}]}}}}"
        )));
    }
    site.bundle(yaml(include_str!("../../../examples/serverless/istio.yaml")).as_value()["spec"].clone());
    let mut function = yaml(include_str!("../../../examples/serverless/hello.yaml"));
    function.set(&["metadata", "namespace"], "meshed");
    function.set(&["spec", "virtualService"], json!({"gateways": ["public"], "fieldOfTomorrow": 1}));
    function
        .set(&["spec", "destinationRule"], json!({"host": "db", "trafficPolicy": {"tls": {"mode": "ISTIO_MUTUAL"}}}));
    site.condition(&site.apply(&function).id(), "Synced", false, "does not change spec.host");
    let [route, rule] = ["VirtualService", "DestinationRule"]
        .map(|kind| site.exists(&site.here("networking.istio.io/v1", kind, "hello")));
    let host = "hello.meshed.svc.cluster.local";
    let http = json!([{"route": [{"destination": {"host": host, "port": {"number": 8080}}}]}]);
    assert_eq!(
        route.as_value()["spec"],
        json!({"hosts": [host], "gateways": ["public"], "http": http, "fieldOfTomorrow": 1})
    );
    assert_eq!(rule.as_value()["spec"], json!({"host": host, "trafficPolicy": {"tls": {"mode": "ISTIO_MUTUAL"}}}));
}

#[test]
fn a_chart_comes_from_a_registry_and_follows_its_tag() {
    let site = site("charted");
    let registry = &site.plane.registry;
    let push = |extra: &str| {
        let template = format!(
            "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{{{ .Release.Name }}}}-chart\ndata:\n  \
             note: {{{{ .Values.extras.note }}}}\n  tier: {{{{ .Values.extras.tier }}}}\n  port: \"{{{{ .Values.port }}}}\"\n{extra}"
        );
        let chart = Module::new(&[
            ("c/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0+1}"),
            ("c/values.yaml", "extras: {note: none, tier: low}"),
            ("c/templates/map.yaml", &template),
        ]);
        block_on(async {
            let config = registry.push_blob("c", "application/vnd.cncf.helm.config.v1+json", b"{}").await;
            let content = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
            let layer = registry.push_blob("c", content, chart.gzip().archive()).await;
            let manifest = json!({"schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json", "config": config, "layers": [layer]});
            registry.push_manifest("c", "1.0.0_1", &manifest).await;
        });
    };
    let chart = json!({"reference": format!("oci://{}/c:1.0.0+1", registry.host()), "values": "port: {{ .port }}"});
    let bundle = site.bundle(json!({"resources": [{"chart": chart, "key": "extras", "locked": ["extras.tier"]}]}));
    site.condition(&bundle, "Valid", false, "cannot use the chart");
    push("");
    let hostile = "x\n---\n{apiVersion: v1, kind: Secret, metadata: {name: injected}}";
    let function = site.apply(&site.source_function(json!({"extras": {"note": hostile}}))).id();
    site.condition(&function, "Synced", false, "Bundle charted, spec.resources[0]: c/templates/map.yaml");
    let note = "a, b # c";
    site.apply(&site.source_function(json!({"extras": {"note": note, "tier": "high"}})));
    site.wait_for(&site.map("f-chart"), "/data", json!({"note": note, "tier": "low", "port": "8080"}));
    site.condition(&function, "Synced", false, "does not change extras.tier");
    assert_eq!(site.get(&site.core("Secret", "injected")), None);

    push("  moved: 'yes'\n");
    site.wait_for(&site.map("f-chart"), "/data/moved", "yes");
    push("  found: {{ lookup \"v1\" \"Secret\" \"\" \"\" }}\n");
    site.condition(&function, "Synced", false, "lookup");
}
