//! Whether an override reaches for more than running its author's code: an account, a Secret, the host.
//!
//! The lists are of what is harmless, so a field that is newer than this binary reaches.

use std::collections::HashSet;

use flatplane_object::{Object, is_zero};
use serde_json::Value;

const POD: [&str; 7] = [
    "affinity",
    "containers",
    "initContainers",
    "nodeSelector",
    "terminationGracePeriodSeconds",
    "topologySpreadConstraints",
    "volumes",
];
const CONTAINER: [&str; 13] = [
    "args",
    "command",
    "env",
    "image",
    "imagePullPolicy",
    "livenessProbe",
    "name",
    "ports",
    "readinessProbe",
    "resources",
    "startupProbe",
    "volumeMounts",
    "workingDir",
];
const SERVICE: [&str; 9] = [
    "internalTrafficPolicy",
    "ipFamilies",
    "ipFamilyPolicy",
    "ports",
    "publishNotReadyAddresses",
    "selector",
    "sessionAffinity",
    "sessionAffinityConfig",
    "trafficDistribution",
];

/// Sidecar injectors and credential agents take their orders from prefixed annotations.
pub(crate) fn is_harmless_annotation(key: &str) -> bool {
    key.split_once('/').is_none_or(|(prefix, _)| prefix == "prometheus.io")
}

/// The first annotation of `top` that reaches.
pub(crate) fn of_annotations(top: &Object) -> Option<String> {
    let annotations = top.get(&["metadata", "annotations"])?.as_object()?;
    annotations.keys().find(|key| !is_harmless_annotation(key)).map(|key| format!("the annotation {key}"))
}

fn of_metadata(top: &Object) -> Option<String> {
    of_annotations(top).or_else(|| other_field(top.get(&["metadata"])?, &["annotations", "labels", "name"], None))
}

/// The first field of `top` that reaches, where only these fields of its spec are `harmless`.
pub(crate) fn of_object(top: &Object, harmless: &[&str]) -> Option<String> {
    other_field(top.as_value(), &["apiVersion", "kind", "metadata", "spec"], None)
        .or_else(|| of_metadata(top))
        .or_else(|| other_field(top.get(&["spec"])?, harmless, None))
}

/// The first field of the Pod template `top` that reaches, when it is laid over the template `base`. Only the
/// containers of `base` that are named in `own` run the author's code.
pub(crate) fn of_pod(top: &Object, base: &Object, own: &[&str]) -> Option<String> {
    let name = |item: &Value| item.get("name").and_then(Value::as_str).unwrap_or_default().to_owned();
    if let Some(field) = of_metadata(top) {
        return Some(field);
    }
    if let Some(field) = other_field(top.get(&["spec"])?, &POD, base.get(&["spec"])) {
        return Some(field);
    }
    // A scratch volume of the author's own. One that a Bundle made may be where a sidecar leaves credentials.
    let taken: HashSet<String> = base.items(&["spec", "volumes"]).iter().map(name).collect();
    let is_scratch = |it: &Value| other_field(it, &["name", "emptyDir"], None).is_none() && !taken.contains(&name(it));
    let volumes = top.items(&["spec", "volumes"]);
    if let Some(volume) = volumes.iter().find(|volume| !is_scratch(volume)) {
        return Some(format!("the volume {}", name(volume)));
    }
    let lists = ["containers", "initContainers"].into_iter();
    let mut containers = lists.flat_map(|list| top.items(&["spec", list]).iter().map(move |it| (list, it)));
    containers.find_map(|(list, container)| {
        let is_there = base.items(&["spec", list]).iter().any(|it| name(it) == name(container));
        if !is_there || !own.contains(&name(container).as_str()) {
            return Some(format!("the container {}", name(container)));
        }
        let items = |field| container.get(field).and_then(Value::as_array).into_iter().flatten();
        let source =
            |variable: &Value| other_field(variable.get("valueFrom")?, &["fieldRef", "resourceFieldRef"], None);
        let probes = ["livenessProbe", "readinessProbe", "startupProbe"].map(|probe| container.get(probe));
        let mut checks = probes.into_iter().flatten().filter_map(Value::as_object).flat_map(|probe| probe.values());
        let mut foreign = items("volumeMounts").filter(|mount| !volumes.iter().any(|own| name(own) == name(mount)));
        other_field(container, &CONTAINER, None)
            .or_else(|| items("env").find_map(source))
            .or_else(|| items("ports").find_map(|it| other_field(it, &["name", "containerPort", "protocol"], None)))
            .or_else(|| checks.any(|check| check.get("host").is_some()).then(|| "a probe's host".to_owned()))
            .or_else(|| foreign.next().map(|mount| format!("the volume {}", name(mount))))
    })
}

/// The same for a Service's spec.
pub(crate) fn of_service(top: &Object) -> Option<String> {
    let usual = serde_json::json!({"type": "ClusterIP", "clusterIP": "None"});
    let has_node_port = |port: &Value| port.get("nodePort").is_some_and(|number| !is_zero(number));
    other_field(top.as_value(), &SERVICE, Some(&usual))
        .or_else(|| top.items(&["ports"]).iter().any(has_node_port).then(|| "nodePort".to_owned()))
}

/// A field of `value` that is not `harmless`, and says something that `usual` does not.
pub(crate) fn other_field(value: &Value, harmless: &[&str], usual: Option<&Value>) -> Option<String> {
    // Only an empty map says nothing: `false` or an empty list can undo what a Bundle has set.
    let says_nothing = |key: &str, field: &Value| {
        field.as_object().is_some_and(|map| map.is_empty()) || usual.and_then(|usual| usual.get(key)) == Some(field)
    };
    let mut fields = value.as_object()?.iter();
    fields.find(|(key, field)| !harmless.contains(&key.as_str()) && !says_nothing(key, field)).map(|it| it.0.clone())
}

#[cfg(test)]
mod tests {
    use flatplane_object::object;
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_is_known_to_be_harmless_does_not_reach() {
        let base = object! {"spec": {
            "containers": [{"name": "own"}], "volumes": [{"name": "vault", "emptyDir": {}}],
            "automountServiceAccountToken": false,
        }};
        let own = |fields: Value| {
            let mut container = Object::from_value(fields).unwrap();
            container.set(&["name"], "own");
            json!({"containers": [container]})
        };
        let scratch = json!({
            "volumes": [{"name": "a", "emptyDir": {}}],
            "containers": [{"name": "own", "volumeMounts": [{"name": "a", "mountPath": "/a"}]}],
        });
        for (spec, expected) in [
            (json!({"nodeSelector": {"a": "b"}, "securityContext": {}, "automountServiceAccountToken": false}), None),
            (own(json!({"image": "a", "env": [{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "x"}}}]})), None),
            (scratch, None),
            (json!({"serviceAccountName": "a"}), Some("serviceAccountName")),
            (json!({"automountServiceAccountToken": true}), Some("automountServiceAccountToken")),
            (json!({"hostUsers": false}), Some("hostUsers")),
            (json!({"fieldOfTomorrow": 1}), Some("fieldOfTomorrow")),
            (json!({"volumes": [{"name": "a", "hostPath": {"path": "/"}}]}), Some("the volume a")),
            (json!({"volumes": [{"name": "vault", "emptyDir": {}}]}), Some("the volume vault")),
            (json!({"initContainers": [{"name": "agent"}]}), Some("the container agent")),
            (json!({"initContainers": [{"name": "own"}]}), Some("the container own")),
            (own(json!({"volumeMounts": [{"name": "vault"}]})), Some("the volume vault")),
            (own(json!({"env": [{"valueFrom": {"secretKeyRef": {"name": "s"}}}]})), Some("secretKeyRef")),
            (own(json!({"envFrom": [{"secretRef": {"name": "s"}}]})), Some("envFrom")),
            (own(json!({"ports": [{"hostPort": 22}]})), Some("hostPort")),
            (own(json!({"securityContext": {"privileged": true}})), Some("securityContext")),
            (own(json!({"livenessProbe": {"httpGet": {"host": "a"}}})), Some("a probe's host")),
        ] {
            assert_eq!(of_pod(&object! {"spec": spec}, &base, &["own"]).as_deref(), expected, "{spec}");
        }
        assert_eq!(of_pod(&object! {"metadata": {"finalizers": ["a"]}}, &base, &[]).unwrap(), "finalizers");
        let annotated = |key: &str| of_pod(&object! {"metadata": {"annotations": {key: ""}}}, &base, &[]);
        assert_eq!([annotated("note"), annotated("prometheus.io/port")], [None, None]);
        assert_eq!(annotated("iam.amazonaws.com/role").unwrap(), "the annotation iam.amazonaws.com/role");
    }

    #[test]
    fn a_service_reaches_when_it_leaves_the_cluster_or_takes_an_address() {
        let plain = object! {"type": "ClusterIP", "clusterIP": "None", "ports": [{"port": 1, "nodePort": 0}]};
        assert_eq!(of_service(&plain), None);
        for top in [
            object! {"type": "LoadBalancer"},
            object! {"externalIPs": ["192.0.2.1"]},
            object! {"clusterIP": "10.0.0.10"},
            object! {"ports": [{"nodePort": 30000}]},
        ] {
            assert!(of_service(&top).is_some(), "{top:?}");
        }
    }
}
