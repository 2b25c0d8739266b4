//! Fills in a custom resource's defaults, as the API server does.

use flatplane_object::{Map, Object};
use serde_json::Value;

/// Gives `object` the defaults of its version in `crd`. Returns whether the CRD has that version.
pub fn apply_defaults(object: &mut Object, crd: &Object) -> bool {
    let kind = object.kind();
    let version =
        crd.items(&["spec", "versions"]).iter().find(|v| v.get("name").is_some_and(|name| name == kind.version()));
    let schema = version.and_then(|version| version.pointer("/schema/openAPIV3Schema"));
    schema.inspect(|schema| fill_fields(object.fields_mut(), schema)).is_some()
}

fn fill_fields(fields: &mut Map, schema: &Value) {
    let properties = schema.get("properties").and_then(Value::as_object);
    for (name, property) in properties.into_iter().flatten() {
        if let Some(default) = property.get("default") {
            fields.entry(name).or_insert_with(|| default.clone());
        }
    }
    for (name, value) in fields {
        if let Some(schema) =
            properties.and_then(|properties| properties.get(name)).or(schema.get("additionalProperties"))
        {
            fill(value, schema);
        }
    }
}

fn fill(value: &mut Value, schema: &Value) {
    if let (Value::Null, Some(default), false) =
        (&*value, schema.get("default"), schema.get("nullable") == Some(&Value::Bool(true)))
    {
        *value = default.clone();
    }
    match (value, schema.get("items")) {
        (Value::Object(fields), _) => fill_fields(fields, schema),
        (Value::Array(items), Some(schema)) => items.iter_mut().for_each(|item| fill(item, schema)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use flatplane_object::object;
    use serde_json::json;

    use super::*;

    #[test]
    fn fills_what_is_absent_or_null_at_every_depth() {
        let sized = json!({"properties": {"size": {"default": 1}}});
        let spec = json!({"properties": {
            "set": {"default": "no"},
            "null": {"default": "yes"},
            "nullable": {"default": "no", "nullable": true},
            "nested": {"default": {}, "properties": sized["properties"]},
            "absent": sized,
            "list": {"items": sized},
            "map": {"additionalProperties": sized},
        }});
        let crd = object! {"spec": {"versions": [{"name": "v1", "schema": {"openAPIV3Schema": {"properties": {"spec": spec}}}}]}};
        let mut object = object! {"apiVersion": "g/v1", "spec": {"set": "", "null": null, "nullable": null, "list": [{}], "map": {"a": {}}}};
        assert!(apply_defaults(&mut object, &crd));
        let one = json!({"size": 1});
        let expected =
            json!({"set": "", "null": "yes", "nullable": null, "nested": one, "list": [one], "map": {"a": one}});
        assert_eq!(object.get(&["spec"]), Some(&expected));
        assert!(!apply_defaults(&mut object! {"apiVersion": "g/v2"}, &crd));
    }
}
