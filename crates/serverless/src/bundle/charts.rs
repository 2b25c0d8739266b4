//! Pulls Bundles' charts, and keeps them parsed.

use std::{num::NonZeroUsize, sync::Arc};

use flatplane_api::serverless::bundle;
use flatplane_chart::{Chart, oci};
use flatplane_engine::Change;
use flatplane_oci::{Access, Client, Digest, Reference};
use flatplane_plan::Reader;
use flatplane_xpkg::pull_secrets;
use lru::LruCache;
use parking_lot::Mutex;

const KEPT: NonZeroUsize = NonZeroUsize::MIN.saturating_add(31);

/// Where charts come from.
pub struct Charts {
    client: Client,
    /// Where pull secrets are. With none, as for `render`, the machine's own credentials are used.
    namespace: Option<String>,
    parsed: Mutex<LruCache<Digest, Arc<Chart>>>,
}

impl Charts {
    /// Charts from `client`, with pull secrets in `namespace`.
    pub fn new(client: Client, namespace: Option<String>) -> Self {
        Self { client, namespace, parsed: Mutex::new(LruCache::new(KEPT)) }
    }

    /// `moved` gets what ends when the chart's tag moves, also if what it names now is broken.
    pub(super) async fn get(
        &self,
        chart: &bundle::Chart,
        reader: &dyn Reader,
        moved: &mut Vec<(String, Change)>,
    ) -> Result<Arc<Chart>, String> {
        let reference = reference(&chart.reference)?;
        let mut access = Access::default();
        if let Some(namespace) = &self.namespace {
            let names: Vec<&str> = chart.pull_secrets.iter().map(|secret| secret.name.as_str()).collect();
            access.keychain = pull_secrets::keychain(reader, namespace, &names).await?;
        }
        let failed = |why: &dyn std::fmt::Display| format!("cannot use the chart {}: {why}", chart.reference);
        let digest = self.client.resolve(&reference, &access).await.map_err(|error| failed(&error))?;
        moved.push((chart.reference.clone(), digest.moved));
        if let Some(known) = self.parsed.lock().get(&digest.value) {
            return Ok(known.clone());
        }
        let manifest =
            self.client.manifest(&reference, &digest.value, &access).await.map_err(|error| failed(&error))?;
        let layer = manifest
            .layers
            .iter()
            .find(|layer| [oci::CONTENT_MEDIA_TYPE, oci::LEGACY_CONTENT_MEDIA_TYPE].contains(&&*layer.media_type));
        let layer = layer.ok_or_else(|| failed(&"it is not a Helm chart"))?;
        let archive = self.client.document(&reference, layer, &access).await.map_err(|error| failed(&error))?;
        let loaded = flatplane_oci::blocking(move || Chart::load(&archive)).await.map_err(|error| failed(&error))?;
        let loaded = Arc::new(loaded.map_err(|error| failed(&error))?);
        self.parsed.lock().put(digest.value, loaded.clone());
        Ok(loaded)
    }
}

fn reference(text: &str) -> Result<Reference, String> {
    let parsed = text.strip_prefix("oci://").and_then(|rest| oci::tag(rest).parse::<Reference>().ok());
    parsed.filter(|it| it.tag.is_some() || it.digest.is_some()).ok_or_else(|| {
        format!("the chart {text:?} is not oci://REGISTRY/REPOSITORY with :VERSION or @sha256:DIGEST after it")
    })
}
