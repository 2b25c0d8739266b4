//! Packages in real registries, with a list of objects for a cluster.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, reason = "test code")]

mod building;
mod fetching;
mod reading;
mod signatures;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_api::image_config;
use flatplane_object::{Id, Kind, Object, Selector};
use flatplane_oci::{Client, Policy};
use flatplane_plan::{ReadError, Reader};
use flatplane_test_support::registry::{Guard, Registry};
use flatplane_xpkg::{Fetcher, Package, PullPolicy, Result};
use serde_json::{Value, json};
use tempfile::TempDir;

const FUNCTION: &str = "{apiVersion: meta.pkg.crossplane.io/v1, kind: Function, metadata: {name: app}}\n";

#[derive(Default)]
struct Cluster(Vec<Arc<Object>>);

#[async_trait]
impl Reader for Cluster {
    async fn get(&self, id: &Id) -> Result<Option<Arc<Object>>, ReadError> {
        Ok(self.0.iter().find(|object| object.id() == *id).cloned())
    }

    async fn list(&self, selector: &Selector) -> Result<Vec<Arc<Object>>, ReadError> {
        Ok(self.0.iter().filter(|object| object.kind() == selector.kind).cloned().collect())
    }

    async fn is_namespaced(&self, _: &Kind) -> Result<Option<bool>, ReadError> {
        Ok(None)
    }

    async fn openapi(&self, _: &Kind) -> Result<Option<Arc<Object>>, ReadError> {
        Ok(None)
    }
}

impl Cluster {
    fn put(&mut self, id: &Id, field: &str, value: Value) {
        let mut object = Object::new(id);
        object.set(&[field], value);
        self.0.retain(|old| old.id() != *id);
        self.0.push(Arc::new(object));
    }

    fn secret(&mut self, name: &str, key: &str, value: &str) {
        let id = Kind::secret().in_namespace(Some("system"), name);
        self.put(&id, "data", json!({key: BASE64_STANDARD.encode(value)}));
    }

    fn image_config(&mut self, name: &str, prefixes: &[&str], mut spec: Value) {
        spec["matchImages"] = prefixes.iter().map(|prefix| json!({"prefix": prefix})).collect();
        self.put(&image_config::kind().named(name), "spec", spec);
    }
}

struct World {
    registry: Registry,
    cluster: Cluster,
    cache: TempDir,
}

impl World {
    async fn new(guard: Guard) -> Self {
        Self { registry: Registry::start(guard).await, cluster: Cluster::default(), cache: TempDir::new().unwrap() }
    }

    fn name(&self, path: &str) -> String {
        format!("{}/{path}", self.registry.host())
    }

    /// As after a restart: it knows only what is on disk.
    fn client(&self) -> Client {
        let insecure = vec![self.registry.host().parse().unwrap()];
        Client::new(Policy { insecure, recheck: Duration::from_millis(50), ..Policy::default() }, self.cache.path())
    }

    fn fetcher(&self) -> Fetcher {
        Fetcher::new(self.client(), "system", "engine")
    }

    async fn get(&self, path: &str) -> Result<Package> {
        self.get_with(&self.name(path), &[], PullPolicy::IfNotPresent).await
    }

    async fn get_with(&self, name: &str, secrets: &[&str], policy: PullPolicy) -> Result<Package> {
        let fetcher = self.fetcher();
        fetcher.get(&self.cluster, &fetcher.resolve(&self.cluster, name, secrets, policy).await?).await
    }
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T>, part: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(part), "{message:?} does not say {part:?}");
}
