//! Reading a [`Schema`] from a CRD or an OpenAPI v3 document, by the rules of the API server's field manager.

use std::{collections::HashMap, sync::LazyLock};

use flatplane_object::{Kind, Object};
use serde_json::{Value, json};

use super::{
    builtin,
    schema::{List, ListMerge, Map, Scalar, Schema, Slot, Storage, Type, TypeId},
};

const META: &str = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta";
const QUANTITY: &str = "io.k8s.apimachinery.pkg.api.resource.Quantity";
const RAW_EXTENSION: &str = "io.k8s.apimachinery.pkg.runtime.RawExtension";

/// Any JSON, with maps merged field by field.
const DEDUCED: TypeId = TypeId(0);
/// Any JSON, replaced whole.
const OPAQUE: TypeId = TypeId(1);

/// The one definition that a CRD relies on and does not contain.
static CRD_DEFINITIONS: LazyLock<Value> = LazyLock::new(|| {
    let (text, flag, count) = (json!({"type": "string"}), json!({"type": "boolean"}), json!({"type": "integer"}));
    let time = json!({"type": "string", "format": "date-time"});
    let texts = json!({"type": "object", "additionalProperties": text});
    let required = json!({"type": "string", "default": ""});
    let owner = json!({"type": "object", "x-kubernetes-map-type": "atomic", "properties": {
        "apiVersion": required, "kind": required, "name": required, "uid": required,
        "controller": flag, "blockOwnerDeletion": flag,
    }});
    json!({META: {"type": "object", "properties": {
        "name": text, "generateName": text, "namespace": text, "selfLink": text, "uid": text, "resourceVersion": text,
        "generation": count, "deletionGracePeriodSeconds": count, "creationTimestamp": time, "deletionTimestamp": time,
        "labels": texts, "annotations": texts, "managedFields": {"type": "array"},
        "finalizers": {"type": "array", "items": text, "x-kubernetes-list-type": "set"},
        "ownerReferences":
            {"type": "array", "items": owner, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["uid"]},
    }}})
});

impl Schema {
    /// The schema of one version of a CustomResourceDefinition, if it has that version.
    pub fn from_crd(crd: &Object, version: &str) -> Option<Self> {
        let version = crd.items(&["spec", "versions"]).iter().find(|candidate| candidate["name"] == version)?;
        let root = version.pointer("/schema/openAPIV3Schema")?;
        let status_subresource = version.pointer("/subresources/status").is_some_and(Value::is_object);
        Reader::new(&CRD_DEFINITIONS).finish(root, None, status_subresource)
    }

    /// The schema of `kind` in the server's `/openapi/v3` document for its group and version, if it is there.
    pub fn from_openapi(document: &Value, kind: &Kind) -> Option<Self> {
        const KINDS: &str = "x-kubernetes-group-version-kind";
        let is_kind =
            |it: &Value| it["group"] == kind.group() && it["version"] == kind.version() && it["kind"] == kind.name();
        let definitions = document.pointer("/components/schemas")?;
        let (name, root) =
            entries(definitions).find(|(_, it)| it[KINDS].as_array().is_some_and(|kinds| kinds.iter().any(is_kind)))?;
        let status_subresource = entries(&document["paths"]).any(|(path, methods)| {
            path.ends_with("/status") && methods.get("patch").is_some_and(|patch| is_kind(&patch[KINDS]))
        });
        // A custom resource is published in one piece, but for its metadata.
        let is_go = name.starts_with("io.k8s.api.")
            || entries(&root["properties"]).any(|(field, it)| field != "metadata" && reference(it).is_some());
        Reader::new(definitions).finish(root, is_go.then_some(name), status_subresource)
    }
}

/// What a schema takes from those around it.
#[derive(Clone, Copy, Default)]
struct Context<'a> {
    /// The Go type that it describes or is part of. None in a custom resource.
    go_type: Option<&'a str>,
    /// The field manager passes `x-kubernetes-preserve-unknown-fields` down, although pruning does not.
    accepts_unknown: bool,
    /// Whether it is a whole object, with `apiVersion`, `kind` and `metadata`.
    is_root: bool,
    /// A map type set on the reference to it.
    atomic: Option<bool>,
}

struct Reader<'a> {
    definitions: &'a Value,
    types: Vec<Type>,
    named: HashMap<(&'a str, Option<bool>), TypeId>,
    scalars: HashMap<Scalar, TypeId>,
}

impl<'a> Reader<'a> {
    fn new(definitions: &'a Value) -> Self {
        let any = |id, atomic| Type {
            scalar: Some(Scalar::Any),
            list: Some(List { items: OPAQUE, merge: ListMerge::Atomic }),
            map: Some(Map { fields: Box::default(), rest: Some(Slot::new(id, Storage::NullableJson)), atomic }),
        };
        let types = vec![any(DEDUCED, false), any(OPAQUE, true)];
        Self { definitions, types, named: HashMap::new(), scalars: HashMap::new() }
    }

    fn finish(mut self, root: &'a Value, go_type: Option<&'a str>, status_subresource: bool) -> Option<Schema> {
        let root = self.inline(root, Context { go_type, is_root: true, ..Context::default() })?;
        let root = self.add(root);
        Some(Schema { types: self.types.into(), root, status_subresource })
    }

    fn add(&mut self, r#type: Type) -> TypeId {
        self.types.push(r#type);
        TypeId(self.types.len() - 1)
    }

    fn scalar(&mut self, scalar: Scalar) -> TypeId {
        if let Some(id) = self.scalars.get(&scalar) {
            return *id;
        }
        let id = self.add(Type { scalar: Some(scalar), ..Type::default() });
        self.scalars.insert(scalar, id);
        id
    }

    fn read(&mut self, schema: &'a Value, context: Context<'a>) -> Option<TypeId> {
        if let Some(name) = reference(schema) {
            return self.definition(name, is_atomic(schema));
        }
        Some(match self.inline(schema, context)? {
            Type { scalar: Some(scalar), list: None, map: None } => self.scalar(scalar),
            other => self.add(other),
        })
    }

    fn definition(&mut self, name: &'a str, atomic: Option<bool>) -> Option<TypeId> {
        match (name, self.named.get(&(name, atomic))) {
            (QUANTITY, _) => return Some(self.scalar(Scalar::Quantity)),
            (RAW_EXTENSION, _) => return Some(OPAQUE),
            (_, Some(id)) => return Some(*id),
            (_, None) => {}
        }
        // The id exists before the type, which may refer to itself.
        let id = self.add(Type::default());
        self.named.insert((name, atomic), id);
        let context = Context { go_type: Some(name), atomic, ..Context::default() };
        *self.types.get_mut(id.0)? = self.inline(self.definitions.get(name)?, context)?;
        Some(id)
    }

    fn inline(&mut self, schema: &'a Value, context: Context<'a>) -> Option<Type> {
        let context = Context { accepts_unknown: context.accepts_unknown || preserves_unknown(schema), ..context };
        let scalar = match (schema["type"].as_str(), schema["format"].as_str()) {
            (None, _) => {
                let (list, map) = (self.list(schema, context)?, self.map(schema, context)?);
                return Some(Type { scalar: Some(Scalar::Any), list: Some(list), map: Some(map) });
            }
            (Some("object"), _) => return Some(Type { map: Some(self.map(schema, context)?), ..Type::default() }),
            (Some("array"), _) => return Some(Type { list: Some(self.list(schema, context)?), ..Type::default() }),
            (Some("boolean"), _) => Scalar::Boolean,
            (Some("integer"), _) if context.go_type.is_some() => Scalar::Integer,
            (Some("integer" | "number"), _) => Scalar::Number,
            (Some("string"), Some("byte")) if context.go_type.is_some() => Scalar::Bytes,
            (Some("string"), Some("date-time")) if context.go_type.is_some() => Scalar::Time,
            (Some("string"), None | Some("" | "byte")) => Scalar::String,
            _ => Scalar::Any,
        };
        Some(Type { scalar: Some(scalar), ..Type::default() })
    }

    fn list(&mut self, schema: &'a Value, context: Context<'a>) -> Option<List> {
        let merge = match (schema["x-kubernetes-list-type"].as_str(), schema["x-kubernetes-patch-strategy"].as_str()) {
            (Some("set"), _) => ListMerge::Set,
            (Some("map"), _) => {
                let keys = schema["x-kubernetes-list-map-keys"].as_array()?;
                ListMerge::Keyed(keys.iter().filter_map(Value::as_str).map(Into::into).collect())
            }
            (None, Some("merge" | "merge,retainKeys")) => match schema["x-kubernetes-patch-merge-key"].as_str() {
                Some(key) => ListMerge::Keyed([key.into()].into()),
                None => ListMerge::Set,
            },
            _ => ListMerge::Atomic,
        };
        let items = schema.get("items").map_or(Some(OPAQUE), |items| self.read(items, context.below()))?;
        Some(List { items, merge })
    }

    fn map(&mut self, schema: &'a Value, context: Context<'a>) -> Option<Map> {
        let mut fields = Vec::<(Box<str>, Slot)>::new();
        for (name, property) in entries(&schema["properties"]) {
            fields.push((name.into(), self.field(name, property, context)?));
        }
        if context.go_type.is_none() && (context.is_root || schema["x-kubernetes-embedded-resource"] == true) {
            let text = self.scalar(Scalar::String);
            for (name, r#type) in [("apiVersion", text), ("kind", text), ("metadata", self.definition(META, None)?)] {
                fields.retain(|(field, _)| &**field != name);
                fields.push((name.into(), Slot::new(r#type, Storage::Json)));
            }
        }
        fields.sort_by(|(a, _), (b, _)| a.cmp(b));

        let kept = preserves_unknown(schema) || context.go_type.is_some();
        let unknown = Slot::new(DEDUCED, if kept { Storage::NullableJson } else { Storage::Doubtful });
        let rest = match schema.get("additionalProperties") {
            Some(Value::Bool(allowed)) => allowed.then_some(unknown),
            Some(values) => {
                let storage = if context.go_type.is_some() { Storage::GoEntry } else { json_storage(values) };
                Some(Slot::new(self.read(values, context.below())?, storage))
            }
            None => (context.accepts_unknown || fields.is_empty()).then_some(unknown),
        };
        Some(Map { fields: fields.into(), rest, atomic: context.atomic.or(is_atomic(schema)).unwrap_or(false) })
    }

    fn field(&mut self, name: &str, schema: &'a Value, context: Context<'a>) -> Option<Slot> {
        let r#type = self.read(schema, context.below())?;
        let default = schema.get("default").filter(|default| !default.is_null()).cloned();
        let (storage, default) = match context.go_type {
            Some(go_type) => (builtin::storage(go_type, name), builtin::default(go_type, name).or(default)),
            None => (json_storage(schema), default),
        };
        Some(Slot { r#type, storage, default: default.map(Box::new) })
    }
}

impl Context<'_> {
    fn below(self) -> Self {
        Self { is_root: false, atomic: None, ..self }
    }
}

fn entries(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}

/// The definition that a schema stands for. A reference with anything beside it is wrapped in `allOf`.
fn reference(schema: &Value) -> Option<&str> {
    let target = match schema["allOf"].as_array().map(Vec::as_slice) {
        Some([only]) => schema.get("$ref").or(only.get("$ref")),
        _ => schema.get("$ref"),
    };
    target?.as_str()?.rsplit('/').next()
}

fn is_atomic(schema: &Value) -> Option<bool> {
    schema["x-kubernetes-map-type"].as_str().map(|map_type| map_type == "atomic")
}

fn preserves_unknown(schema: &Value) -> bool {
    schema["x-kubernetes-preserve-unknown-fields"] == true
}

fn json_storage(schema: &Value) -> Storage {
    if schema["nullable"] == true { Storage::NullableJson } else { Storage::Json }
}
