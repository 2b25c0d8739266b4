//! Takes one kind's schema out of an OpenAPI v3 document.

use serde_json::{Value, json};

use crate::{Kind, Object};

/// The schema of `kind` in `document`, with references inlined.
pub fn inlined(document: &Value, kind: &Kind) -> Option<Object> {
    let wanted = json!([{"group": kind.group(), "version": kind.version(), "kind": kind.name()}]);
    let schemas = document.pointer("/components/schemas")?;
    let (name, schema) = schemas
        .as_object()?
        .iter()
        .find(|(_, schema)| schema.get("x-kubernetes-group-version-kind") == Some(&wanted))?;
    Object::from_value(inline(schema, schemas, &mut vec![name]))
}

/// As Kubernetes' own resolver does it: a reference replaces the schema that holds it, and one that leads back to
/// itself becomes a plain object.
fn inline<'a>(schema: &'a Value, schemas: &'a Value, within: &mut Vec<&'a str>) -> Value {
    let holders = std::iter::once(schema).chain(schema.get("allOf").and_then(Value::as_array).into_iter().flatten());
    let name = holders.filter_map(|holder| holder.get("$ref")?.as_str()?.rsplit('/').next()).next();
    if let Some(name) = name {
        let Some(target) = schemas.get(name).filter(|_| !within.contains(&name)) else {
            return json!({"type": "object"});
        };
        within.push(name);
        let inlined = inline(target, schemas, within);
        within.pop();
        return inlined;
    }
    let Some(fields) = schema.as_object() else { return schema.clone() };
    let fields = fields.iter().map(|(key, value)| {
        let value = match (key.as_str(), value) {
            ("items" | "additionalProperties", _) => inline(value, schemas, within),
            ("properties", Value::Object(properties)) => {
                properties.iter().map(|(name, property)| (name.clone(), inline(property, schemas, within))).collect()
            }
            _ => value.clone(),
        };
        (key.clone(), value)
    });
    fields.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inlines_references_and_cuts_cycles() {
        let gvk = json!([{"group": "g", "version": "v1", "kind": "Tree"}]);
        let document = json!({"components": {"schemas": {
            "Tree": {"x-kubernetes-group-version-kind": gvk, "properties": {
                "root": {"allOf": [{"$ref": "#/components/schemas/Node"}], "default": {}},
            }},
            "Node": {"properties": {"children": {"items": {"$ref": "#/components/schemas/Node"}}}},
        }}});
        let schema = inlined(&document, &Kind::new("g/v1", "Tree")).unwrap();
        assert_eq!(
            schema.get(&["properties", "root"]),
            Some(&json!({"properties": {"children": {"items": {"type": "object"}}}}))
        );
        assert_eq!(inlined(&document, &Kind::new("g/v1", "Bush")), None);
    }
}
