//! Revisions and CRDs against Crossplane's answers to our cases.

use flatplane_api::{composition, crds, function, package, revision, xrd};
use flatplane_object::{Kind, Object, object};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// The `[input, answer]` lines of a file, after the one that says who answered.
#[cfg(test)]
fn cases<T: serde::de::DeserializeOwned>(file: &str) -> impl Iterator<Item = (T, Value)> {
    file.lines().skip(1).map(|line| serde_json::from_str(line).unwrap())
}

fn xrd(api_version: &str, version: Value) -> Object {
    object! {
        "apiVersion": format!("apiextensions.crossplane.io/{api_version}"),
        "metadata": {"name": "apps.example.org"},
        "spec": {"group": "example.org", "names": {"kind": "App", "plural": "apps"}, "versions": [version]},
    }
}

/// Removes the descriptions from a schema, and returns the names of the fields that had none.
fn strip_descriptions(name: &str, schema: &mut Value) -> Vec<String> {
    let described = schema.as_object_mut().and_then(|schema| schema.remove("description")).is_some();
    let mut missing = if described || ["metadata", "items"].contains(&name) { vec![] } else { vec![name.to_owned()] };
    for (name, field) in schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
        missing.extend(strip_descriptions(name, field));
    }
    missing.extend(schema.get_mut("items").into_iter().flat_map(|items| strip_descriptions("items", items)));
    missing
}

#[test]
fn crds_are_crossplanes_but_for_their_descriptions() {
    // The Deployment in a runtime config is left open on purpose.
    let digests =
        crds().into_iter().filter(|crd| !crd.name().starts_with("deploymentruntimeconfigs.")).map(|mut crd| {
            let mut spec = crd.remove(&["spec"]).unwrap();
            for version in spec["versions"].as_array_mut().unwrap() {
                let undescribed = strip_descriptions("the root", &mut version["schema"]["openAPIV3Schema"]);
                assert!(undescribed.is_empty(), "{}: {undescribed:?}", crd.name());
            }
            (crd.name().to_owned(), json!(hex::encode(Sha256::digest(spec.to_string()))))
        });
    let digests = digests.filter(|(name, _)| !name.ends_with(".flatplane.dev"));
    assert_eq!(digests.collect::<Vec<_>>(), cases(include_str!("cases/crds.jsonl")).collect::<Vec<_>>());
}

#[test]
fn hashes_and_revisions_are_crossplanes() {
    for (composition, answer) in cases::<Object>(include_str!("cases/revisions.jsonl")) {
        assert_eq!(composition::hash(&composition).unwrap(), answer["hash"], "{}", composition.name());
        let made = revision::new(&composition, 3).unwrap();
        assert_eq!(made.as_value(), &answer["revision"]);
        assert_eq!(made.decode::<revision::Revision>().unwrap().spec.revision, 3);
    }
}

#[test]
fn a_malformed_composition_names_the_field() {
    let composition = object! {"spec": {"pipeline": [{"step": "a", "functionRef": {"name": 1}}]}};
    assert_eq!(composition::hash(&composition).unwrap_err().path, "spec.pipeline[0].functionRef.name");
}

#[test]
fn composite_crds_are_crossplanes() {
    for (xrd, answer) in cases::<Object>(include_str!("cases/composites.jsonl")) {
        assert_eq!(xrd::composite_crd(&xrd).unwrap().as_value(), &answer, "{}", xrd.name());
    }
}

#[test]
fn a_bad_schema_names_its_version_and_field() {
    let error = |schema: Value| {
        let version = json!({"name": "v7", "served": true, "referenceable": true, "schema": schema});
        xrd::composite_crd(&xrd("v2", version)).unwrap_err().to_string()
    };
    assert!(error(Value::Null).starts_with("version v7: schema.openAPIV3Schema is missing"));
    assert_eq!(
        error(json!({"openAPIV3Schema": {"properties": {"spec": {"oneOf": [{"required": true}]}}}})),
        "version v7: schema.openAPIV3Schema.properties.spec.oneOf[0].required must be a list"
    );
}

#[test]
fn an_xrd_in_a_file_has_the_scope_of_its_version() {
    let read = |api_version, referenceable: bool| {
        let version = json!({"name": "v7", "served": true, "referenceable": referenceable});
        xrd(api_version, version).decode::<xrd::Xrd>().unwrap()
    };
    assert_eq!(read("v1", true).scope(), xrd::Scope::LegacyCluster);
    assert_eq!(read("v2", true).scope(), xrd::Scope::Namespaced);
    assert_eq!(read("v2", true).composite_kind(), Some(Kind::new("example.org/v7", "App")));
    assert_eq!(read("v2", false).composite_kind(), None);
}

#[test]
fn a_function_reads_into_its_shared_parts() {
    let function = object! {
        "spec": {"package": "example.org/f:v1", "packagePullPolicy": "Never", "runtimeConfigRef": {"name": "small"}},
    };
    let package::SpecWithRuntime { package, runtime } = function.decode::<function::Function>().unwrap().spec;
    assert_eq!(package.package, "example.org/f:v1");
    assert_eq!(package.options.package_pull_policy.as_deref(), Some("Never"));
    assert_eq!(runtime.runtime_config_ref.unwrap().name, "small");
}
