//! Kinds' schemas, fetched when first needed and kept until the kind's CRD changes.

use std::{collections::HashMap, sync::Arc, time::Duration};

use flatplane_object::{Kind, Object, openapi::inlined};
use flatplane_plan::skip::Schema;
use parking_lot::Mutex;
use serde_json::Value;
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
