//! The CRDs that Crossplane has installed, set against ours.

use flatplane_object::Object;
use serde_json::Value;

/// Crossplane's CRDs have this annotation, and ours do not.
const GENERATOR: &str = "controller-gen.kubebuilder.io/version";
const OPEN: &str = "x-kubernetes-preserve-unknown-fields";

/// Whether `ours` is of a kind that Crossplane has too.
pub fn is_shared(ours: &Object) -> bool {
    ours.name().ends_with(".crossplane.io")
}

/// Whether it is Crossplane that has installed `live`.
pub fn is_crossplanes(live: &Object) -> bool {
    live.annotation(GENERATOR).is_some()
}

/// Whether `live` is Crossplane's and defines the same API as `ours`, so that there is no reason to write it.
pub fn can_stay(live: &Object, ours: &Object) -> bool {
    let specs = live.get(&["spec"]).zip(ours.get(&["spec"]));
    is_crossplanes(live) && specs.is_some_and(|(live, ours)| is_same(live, ours, false))
}

/// The versions and fields that `live` has and `ours` lacks. With ours in its place, the server would drop them.
pub fn surplus(live: &Object, ours: &Object) -> Vec<String> {
    let mut found = Vec::new();
    for version in live.items(&["spec", "versions"]) {
        let name = version["name"].as_str().unwrap_or_default();
        match ours.items(&["spec", "versions"]).iter().find(|own| own["name"] == name) {
            Some(own) => walk("", schema(version), schema(own), &mut found),
            None => found.push(format!("the version {name}")),
        }
    }
    found.sort();
    found.dedup();
    found
}

/// Descriptions do not count, nor what Crossplane spells out where we leave a value open. The keys of `properties`
/// are `names` of fields, and not keywords.
fn is_same(live: &Value, ours: &Value, names: bool) -> bool {
    match (live, ours) {
        (Value::Object(_), Value::Object(_)) if !names && is_open(ours) => true,
        (Value::Object(live), Value::Object(ours)) => {
            let mut keys = live.keys().chain(ours.keys().filter(|key| !live.contains_key(*key)));
            keys.all(|key| match live.get(key).zip(ours.get(key)) {
                _ if key == "description" && !names => true,
                both => both.is_some_and(|(live, ours)| is_same(live, ours, key == "properties" && !names)),
            })
        }
        (Value::Array(live), Value::Array(ours)) => {
            live.len() == ours.len() && live.iter().zip(ours).all(|(live, ours)| is_same(live, ours, false))
        }
        _ => live == ours,
    }
}

fn schema(version: &Value) -> &Value {
    version.pointer("/schema/openAPIV3Schema").unwrap_or(&Value::Null)
}

fn is_open(schema: &Value) -> bool {
    schema[OPEN] == true && schema.get("properties").is_none()
}

fn walk(path: &str, live: &Value, ours: &Value, found: &mut Vec<String>) {
    if is_open(ours) {
        return;
    }
    for (name, field) in live["properties"].as_object().into_iter().flatten() {
        let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
        match ours["properties"].get(name).or(ours.get("additionalProperties")) {
            Some(own) => walk(&path, field, own, found),
            None if ours[OPEN] == true => {}
            None => found.push(path),
        }
    }
    for inner in ["items", "additionalProperties"].into_iter().filter(|inner| live[inner].is_object()) {
        walk(&format!("{path}[*]"), &live[inner], &ours[inner], found);
    }
    if let Some((allowed, known)) = live["enum"].as_array().zip(ours["enum"].as_array()) {
        found.extend(allowed.iter().filter(|value| !known.contains(value)).map(|value| format!("{path}: {value}")));
    }
}

#[cfg(test)]
mod tests {
    use flatplane_object::object;
    use serde_json::json;

    use super::*;

    fn crd(spec: Value) -> Object {
        let schema = json!({"openAPIV3Schema": {"properties": {"spec": {"properties": spec}}}});
        object! {
            "metadata": {"annotations": {GENERATOR: "v1"}},
            "spec": {"versions": [{"name": "v1", "schema": schema}]},
        }
    }

    #[test]
    fn only_descriptions_and_what_we_leave_open_may_differ() {
        let ours = crd(json!({"size": {"type": "integer", "description": "Ours."}, "pod": {OPEN: true}}));
        let mut theirs = crd(json!({"size": {"type": "integer"}, "pod": {"properties": {"name": {}}}}));
        assert!(can_stay(&theirs, &ours));
        assert_eq!(surplus(&theirs, &ours), [""; 0]);
        theirs.remove(&["metadata"]);
        assert!(!can_stay(&theirs, &ours), "an earlier release of ours gets the new descriptions");

        for older in [json!({"pod": {}}), json!({"size": {"type": "string"}, "pod": {}})] {
            assert!(!can_stay(&crd(older), &ours));
        }
        assert!(!can_stay(&crd(json!({"description": {"type": "string"}})), &crd(json!({}))));
    }

    #[test]
    fn new_fields_values_and_versions_are_named() {
        let steps = |fields: Value| json!({"items": {"properties": fields}});
        let ours = crd(json!({"mode": {"enum": ["Pipeline"]}, "steps": steps(json!({"name": {}}))}));
        let mut theirs =
            crd(json!({"mode": {"enum": ["Pipeline", "Resources"]}, "steps": steps(json!({"name": {}, "after": {}}))}));
        let versions = [theirs.items(&["spec", "versions"]), &[json!({"name": "v2"})]].concat();
        theirs.set(&["spec", "versions"], versions);
        assert_eq!(surplus(&theirs, &ours), ["spec.mode: \"Resources\"", "spec.steps[*].after", "the version v2"]);
        assert_eq!(surplus(&ours, &theirs), [""; 0]);
    }
}
