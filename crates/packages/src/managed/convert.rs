//! From a CRD to its ManagedResourceDefinition, and back. Fields that are not named here pass through.

use flatplane_api::managed;
use flatplane_object::{Kind, Object, is_zero};
use serde_json::{Value, json};

use super::{ACTIVE, STATE};

/// A provider needs these before it can do anything, so they stay CRDs.
const CONFIGS: [&str; 4] =
    ["ProviderConfig", "ClusterProviderConfig", "ProviderConfigUsage", "ClusterProviderConfigUsage"];

/// A provider's object as it is installed: the CRD of a managed resource becomes a definition, and the rest stay.
///
/// Unless `active`, the definition has no `spec.state`: that is for policies to set, and an update must keep it.
pub fn convert(mut object: Object, active: bool) -> Object {
    if object.kind() != Kind::crd()
        || object.text(&["spec", "names", "kind"]).is_some_and(|kind| CONFIGS.contains(&kind))
    {
        return object;
    }
    let kind = managed::kind();
    object.set(&["apiVersion"], kind.api_version());
    object.set(&["kind"], kind.name());
    object.remove(&["status"]);
    object.fields_mut().get_mut("spec").into_iter().for_each(omit_empty);
    object.set_or_remove(STATE, active.then_some(ACTIVE));
    object
}

/// The CRD that `mrd` defines. It is owned by `mrd` and controlled by `mrd`'s controller, so it lives while either does.
pub(super) fn crd(mrd: &Object) -> Object {
    let mut spec = mrd.get(&["spec"]).cloned().unwrap_or_default();
    omit_empty(&mut spec);
    if let Some(Value::Array(versions)) = spec.get_mut("versions") {
        versions.sort_by(|a, b| a.get("name").and_then(Value::as_str).cmp(&b.get("name").and_then(Value::as_str)));
        versions.iter_mut().for_each(|version| omit(version, &["subresources"]));
    }
    let mut crd = Object::new(&Kind::crd().named(mrd.name()));
    crd.set(&["spec"], spec);
    crd.remove(STATE);
    crd.remove(&["spec", "connectionDetails"]);

    let kind = managed::kind();
    let owner = json!({"apiVersion": kind.api_version(), "kind": kind.name(), "name": mrd.name(), "uid": mrd.uid()});
    let owners = mrd.items(&["metadata", "ownerReferences"]).iter();
    let controller = owners.filter(|owner| owner.get("controller") == Some(&Value::Bool(true))).cloned();
    crd.set(&["metadata", "ownerReferences"], [owner].into_iter().chain(controller).collect::<Vec<_>>());
    crd
}

/// Leaves out of a spec what Crossplane's types do, so that neither takes the other's object for a changed one.
fn omit_empty(spec: &mut Value) {
    omit(spec, &["preserveUnknownFields"]);
    if let Some(names) = spec.get_mut("names") {
        omit(names, &["singular", "listKind", "shortNames", "categories"]);
    }
    for version in items(spec, "versions") {
        omit(version, &["deprecated", "additionalPrinterColumns", "selectableFields"]);
        items(version, "additionalPrinterColumns")
            .for_each(|column| omit(column, &["format", "description", "priority"]));
    }
}

fn omit(value: &mut Value, fields: &[&str]) {
    if let Value::Object(map) = value {
        map.retain(|field, value| !(fields.contains(&field.as_str()) && is_zero(value)));
    }
}

fn items<'a>(value: &'a mut Value, field: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    value.get_mut(field).and_then(Value::as_array_mut).into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use flatplane_object::object;

    use super::*;

    fn provided(kind: &str) -> Object {
        object! {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": "things.example.org", "labels": {"a": "b"}},
            "spec": {
                "names": {"kind": kind, "shortNames": []},
                "preserveUnknownFields": false,
                "novel": 0,
                "versions": [{"name": "v2", "served": false, "subresources": {}}, {"name": "v10", "deprecated": false}],
            },
            "status": {"storedVersions": []},
        }
    }

    #[test]
    fn only_the_crds_of_managed_resources_are_converted() {
        for kept in CONFIGS.map(provided).into_iter().chain([object! {"apiVersion": "v1", "kind": "ConfigMap"}]) {
            assert_eq!(convert(kept.clone(), true), kept);
        }
        let mrd = convert(provided("Thing"), false);
        assert_eq!((mrd.kind(), mrd.label("a")), (managed::kind(), Some("b")));
        assert_eq!((mrd.get(STATE), mrd.get(&["status"])), (None, None));
        assert_eq!(convert(provided("Thing"), true).text(STATE), Some(ACTIVE));
    }

    #[test]
    fn unknown_fields_reach_the_crd_and_versions_sort_as_text() {
        let versions = json!([{"name": "v10"}, {"name": "v2", "served": false}]);
        let spec = json!({"names": {"kind": "Thing"}, "novel": 0, "versions": versions});
        assert_eq!(crd(&convert(provided("Thing"), true)).get(&["spec"]), Some(&spec));
    }
}
