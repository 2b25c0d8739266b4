//! Turns a Rust type into the structural schema that a CRD needs.

use flatplane_object::Map;
use schemars::{
    JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, json_schema, transform::RecursiveTransform,
};
use serde_json::{Value, json};

/// The schema of a whole object of type `T`, with the fields that every object has.
pub(crate) fn of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        })
        .with_transform(RecursiveTransform(make_structural));
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    // Crossplane's kinds require nothing at the root, not even a spec.
    schema.remove("required");
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        let text = |description| json!({"type": "string", "description": description});
        properties.insert("apiVersion".into(), text("The group and version of this object's type."));
        properties.insert("kind".into(), text("The kind of this object."));
        properties.insert("metadata".into(), json!({"type": "object"}));
    }
    schema.into()
}

/// Rewrites what schemars says of options, enums and empty collections in the way that Kubernetes says it.
fn make_structural(schema: &mut Schema) {
    let Some(node) = schema.as_object_mut() else { return };
    node.remove("title");
    // The API server prunes unknown fields, and refuses a schema that forbids them.
    node.retain(|key, value| key != "additionalProperties" || *value != false);
    // An option is a field that may be absent, never null.
    if let Some(Value::Array(choices)) = node.remove("anyOf") {
        let present = choices.into_iter().filter(|choice| choice.get("type") != Some(&json!("null")));
        for (key, value) in present.filter_map(into_map).flatten() {
            node.entry(key).or_insert(value);
        }
    }
    if let Some(Value::Array(types)) = node.get("type")
        && let Some(only) = types.iter().find(|name| *name != "null").cloned()
    {
        node.insert("type".into(), only);
    }
    if let Some(Value::Array(variants)) = node.remove("oneOf") {
        node.insert("type".into(), "string".into());
        node.insert("enum".into(), variants.iter().filter_map(|variant| variant.get("const")).cloned().collect());
    }
    if node.get("default").is_some_and(|default| [Value::Null, json!([]), json!({})].contains(default)) {
        node.remove("default");
    }
    if let Some(Value::Array(required)) = node.get_mut("required") {
        required.sort_by(|a, b| a.as_str().cmp(&b.as_str()));
    }
}

fn into_map(value: Value) -> Option<Map> {
    serde_json::from_value(value).ok()
}

/// A CEL rule.
pub(crate) fn rule(rule: &str, message: &str) -> Value {
    json!({"rule": rule, "message": message})
}

/// The rule that a field never changes.
pub(crate) fn immutable() -> Value {
    rule("self == oldSelf", "Value is immutable")
}

/// An object that is kept whole, whatever its fields.
pub(crate) fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

/// `status.conditions`.
pub(crate) fn conditions(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "array",
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["type"],
        "items": {
            "type": "object",
            "required": ["lastTransitionTime", "reason", "status", "type"],
            "properties": {
                "type": {"type": "string", "description": "What the condition is about."},
                "status": {"type": "string", "description": "True, False or Unknown."},
                "reason": {"type": "string", "description": "Why, in one word."},
                "message": {"type": "string", "description": "Why, for a person."},
                "lastTransitionTime": {"type": "string", "format": "date-time", "description": "When it last changed."},
                "observedGeneration": {
                    "type": "integer",
                    "format": "int64",
                    "description": "The generation of the object that it describes.",
                },
            },
        },
    })
}
