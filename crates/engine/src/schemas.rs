//! Kinds' schemas, fetched when first needed and kept until the kind's CRD changes.

use std::{collections::HashMap, sync::Arc, time::Duration};

use flatplane_object::{Kind, Object};
use flatplane_plan::skip::Schema;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{sync::OnceCell, time::Instant};

use crate::{
    api::{self, Api, ApiError},
    catalog::{Catalog, TypeName, type_name},
};

/// The server publishes a CRD's OpenAPI some time after the CRD changes, and nothing tells when.
pub(crate) const PUBLISHING_TIME: Duration = Duration::from_secs(3);

pub(crate) struct Schemas {
    api: Api,
    catalog: Arc<Catalog>,
    kinds: Mutex<HashMap<Kind, Arc<Cached>>>,
}

#[derive(Default)]
struct Cached {
    merging: OnceCell<Option<Arc<Schema>>>,
    published: OnceCell<Arc<Object>>,
}

impl Schemas {
    pub(crate) fn new(api: Api, catalog: Arc<Catalog>) -> Self {
        Self { api, catalog, kinds: Mutex::default() }
    }

    pub(crate) fn forget(&self, changed: &TypeName) {
        self.kinds.lock().retain(|kind, _| type_name(kind) != *changed);
    }

    /// The schema by which the server merges an apply to `kind`, if it can be had.
    pub(crate) async fn merging(&self, kind: &Kind) -> Option<Arc<Schema>> {
        let fetch = || async {
            let schema = match self.catalog.definition(kind) {
                Some(crd) => {
                    let path = format!("{}/customresourcedefinitions/{}", api::group_path(&Kind::crd()), crd.name);
                    let crd = serde_json::from_slice(&self.api.get(&path).await?).map_err(ApiError::garbled)?;
                    Schema::from_crd(&crd, kind.version())
                }
                None => Schema::from_openapi(&self.document(kind).await?, kind),
            };
            Ok::<_, ApiError>(schema.map(Arc::new))
        };
        let cached = self.cached(kind);
        let schema = cached.merging.get_or_try_init(fetch).await;
        schema.inspect_err(|error| tracing::debug!(%kind, %error, "no schema")).ok()?.clone()
    }

    /// Whether the published schema of `kind` may still be that of its CRD's previous form.
    pub(crate) fn may_lag(&self, kind: &Kind) -> bool {
        self.catalog.definition(kind).is_some_and(|crd| Instant::now() < crd.since + PUBLISHING_TIME)
    }

    /// The schema that the server publishes for `kind`, with references inlined.
    pub(crate) async fn published(&self, kind: &Kind) -> Result<Option<Arc<Object>>, ApiError> {
        let cached = self.cached(kind);
        if let Some(schema) = cached.published.get() {
            return Ok(Some(schema.clone()));
        }
        let may_lag = self.may_lag(kind);
        let schema = inlined(&self.document(kind).await?, kind).map(Arc::new);
        if let (Some(schema), false) = (&schema, may_lag) {
            drop(cached.published.set(schema.clone()));
        }
        Ok(schema)
    }

    fn cached(&self, kind: &Kind) -> Arc<Cached> {
        self.kinds.lock().entry(kind.clone()).or_default().clone()
    }

    async fn document(&self, kind: &Kind) -> Result<Value, ApiError> {
        let bytes = self.api.get_if_served(&format!("/openapi/v3{}", api::group_path(kind))).await?;
        bytes.map_or(Ok(Value::Null), |bytes| serde_json::from_slice(&bytes).map_err(ApiError::garbled))
    }
}

fn inlined(document: &Value, kind: &Kind) -> Option<Object> {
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
