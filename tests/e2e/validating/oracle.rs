//! Our verdicts against the API server's, on one CRD with a property for each row of a table.

use flatplane_object::{Kind, Object};
use serde_json::{Map, Value, json};

use crate::harness::*;

/// An object, whether it is valid, and what both must say of it if it is not.
struct Trial {
    object: Object,
    valid: bool,
    says: Option<String>,
}

#[test]
fn our_verdicts_are_the_api_servers() {
    let world = World::new("oracle");
    let table = yaml(include_str!("oracle.yaml"));
    let (mut properties, mut trials) = (Map::new(), Vec::new());
    let mut add = |field: &[&str], value: &Value, valid: bool, says: Option<&Value>| {
        let mut object = Object::new(&world.id("Probe", "probe"));
        object.set(field, value.clone());
        trials.push(Trial { object, valid, says: says.and_then(Value::as_str).map(str::to_owned) });
    };
    let each = |row: &Value, list: &str| row[list].as_array().cloned().unwrap_or_default();

    for (name, row) in table.get(&["schemas"]).and_then(Value::as_object).unwrap() {
        properties.insert(name.clone(), row["schema"].clone());
        for (list, valid) in [("valid", true), ("invalid", false)] {
            each(row, list).iter().for_each(|value| add(&["spec", name], value, valid, row.get("says")));
        }
    }
    for (name, row) in table.get(&["formats"]).and_then(Value::as_object).unwrap() {
        properties.insert(name.clone(), json!({"type": "string", "format": name}));
        for (list, valid) in [("valid", true), ("invalid", false)] {
            each(row, list).iter().for_each(|value| add(&["spec", name], value, valid, None));
        }
    }
    for (list, holds) in [("truths", true), ("failures", false)] {
        for (at, source) in table.items(&[list]).iter().enumerate() {
            let (name, rule) = (format!("{list}{at}"), format!("({}) == self", source.as_str().unwrap()));
            properties.insert(name.clone(), json!({"type": "boolean", "x-kubernetes-validations": [{"rule": rule}]}));
            add(&["spec", &name], &json!(true), holds, None);
            add(&["spec", &name], &json!(false), false, None);
        }
    }
    for (list, valid) in [("valid", true), ("invalid", false)] {
        for fields in table.items(&["metadata", list]) {
            let (field, value) = fields.as_object().unwrap().iter().next().unwrap();
            add(&["metadata", field], value, valid, None);
        }
    }
    add(&["other"], &json!(1), false, None);
    add(&["metadata", "name"], &json!("reserved"), false, Some(&json!("that name is taken")));

    let mut crd = Object::new(&Kind::crd().named(&format!("probes.{}", world.group())));
    let schema = json!({
        "type": "object",
        "properties": {"spec": {"type": "object", "properties": properties}},
        "x-kubernetes-validations": [{"rule": "self.metadata.name != 'reserved'", "message": "that name is taken"}],
    });
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
    let names = json!({"kind": "Probe", "plural": "probes"});
    crd.set(&["spec"], json!({"group": world.group(), "scope": "Namespaced", "names": names, "versions": [version]}));
    world.establish(&crd);
    eventually(|| world.create_dry(&Object::new(&world.id("Probe", "probe"))));

    let folder = Folder(scratch("validate-oracle"));
    folder.write("crd.json", crd.as_value().to_string());
    folder.write("all.json", trials.iter().map(|it| format!("{}\n", it.object.as_value())).collect::<String>());
    let report: Value = serde_json::from_str(&folder.expect("validate crd.json all.json -o json", 1, &[])).unwrap();
    let ours = report["resources"].as_array().unwrap();
    assert_eq!(ours.len(), trials.len());

    let mut disagreements = Vec::new();
    for (Trial { object, valid, says }, ours) in trials.iter().zip(ours) {
        let theirs = match world.create_dry(object) {
            Ok(_) => None,
            Err(kube::Error::Api(status)) => Some(status.message),
            Err(error) => panic!("{error}"),
        };
        let errors = ours["errors"].as_array().into_iter().flatten();
        let said: Vec<String> =
            errors.map(|it| format!("{} {}", it["type"], it["message"].as_str().unwrap())).collect();
        let is_right = |said: Option<String>| match said {
            None => *valid,
            Some(said) => !valid && !said.contains("unevaluated") && says.iter().all(|part| said.contains(part)),
        };
        if !is_right(theirs.clone()) || !is_right((ours["status"] != "valid").then(|| said.join("; "))) {
            let value = object.get(&["spec"]).unwrap_or(object.as_value());
            disagreements.push(format!("{value}, valid: {valid}\n  server: {theirs:?}\n  ours: {said:?}"));
        }
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}
