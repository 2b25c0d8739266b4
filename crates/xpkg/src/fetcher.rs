//! The way from a package's reference to its content, by the cluster's ImageConfigs and pull secrets.

use std::sync::Arc;

use flatplane_api::image_config;
use flatplane_object::{Kind, Selector};
use flatplane_oci::{Access, Client, Digest, Moved, Reference, Watched};
use flatplane_plan::{ReadError, Reader};

use crate::{Error, Located, Package, Result, content, cosign, pull_secrets};

/// A package's `packagePullPolicy`. Under each, a tag is looked up whenever the package is reconciled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PullPolicy {
    /// Pull what is not cached.
    IfNotPresent,
    /// The same, and a tag that moves wakes the package.
    Always,
    /// Use only what is cached.
    Never,
}

impl PullPolicy {
    /// From the field's value. Anything else is the default, as in Crossplane.
    pub fn of(text: Option<&str>) -> Self {
        match text {
            Some("Always") => Self::Always,
            Some("Never") => Self::Never,
            _ => Self::IfNotPresent,
        }
    }
}

/// A package's image, known by its digest.
#[derive(Clone, Debug)]
pub struct Resolved {
    /// What the ImageConfigs say of it.
    pub located: Located,
    /// What its tag means now, or meant last if the registry is down. Of an index, the index's.
    pub digest: Digest,
    /// Ends when the tag moves. Only under [`PullPolicy::Always`] is there one.
    pub moved: Option<Moved>,
    pub(crate) reference: Reference,
    pub(crate) access: Access,
    pub(crate) policy: PullPolicy,
}

impl Resolved {
    /// The digest without its algorithm, as a revision's name wants it.
    pub fn hash(&self) -> &str {
        self.digest.as_str().split_once(':').map_or("", |(_, hash)| hash)
    }
}

/// Gets packages. It keeps nothing but what its client caches, and clones share that.
#[derive(Clone, Debug)]
pub struct Fetcher {
    client: Client,
    namespace: Arc<str>,
    service_account: Arc<str>,
}

impl Fetcher {
    /// Secrets are read from `namespace`. The pull secrets of `service_account`, if it exists, count for every package.
    pub fn new(client: Client, namespace: &str, service_account: &str) -> Self {
        Self { client, namespace: namespace.into(), service_account: service_account.into() }
    }

    /// What the ImageConfigs say of a reference. No registry is asked.
    pub async fn locate(&self, reader: &dyn Reader, reference: &str) -> Result<Located> {
        let configs = match reader.list(&Selector::all(image_config::kind())).await {
            Err(ReadError::UnknownKind(_)) => Vec::new(),
            listed => listed?,
        };
        Ok(image_config::locate(&configs, reference)?)
    }

    /// Finds the digest that a reference means.
    pub async fn resolve(
        &self,
        reader: &dyn Reader,
        reference: &str,
        pull_secrets: &[&str],
        policy: PullPolicy,
    ) -> Result<Resolved> {
        let (located, reference, access) = self.reach(reader, reference, pull_secrets).await?;
        let Watched { value: digest, moved } = self.client.resolve(&reference, &access).await?;
        let moved = (policy == PullPolicy::Always).then_some(moved);
        Ok(Resolved { located, digest, moved, reference, access, policy })
    }

    /// The package. Where a rule applies its signature is checked first, each time, whether or not it is cached.
    pub async fn get(&self, reader: &dyn Reader, image: &Resolved) -> Result<Package> {
        cosign::verify(&self.client, reader, &self.namespace, image).await?;
        content::read(&self.client, image).await
    }

    /// All tags of a source, in lexical order.
    pub async fn tags(&self, reader: &dyn Reader, source: &str) -> Result<Watched<Vec<String>>> {
        let (_, reference, access) = self.reach(reader, source, &[]).await?;
        Ok(self.client.tags(&reference, &access).await?)
    }

    async fn reach(&self, reader: &dyn Reader, name: &str, secrets: &[&str]) -> Result<(Located, Reference, Access)> {
        let located = self.locate(reader, name).await?;
        let reference: Reference = located.resolved.parse()?;
        let secrets: Vec<&str> = secrets.iter().copied().chain(located.pull_secret.as_deref()).collect();
        let mut logins = pull_secrets::logins(reader, &self.namespace, &secrets).await?;
        let account = Kind::new("v1", "ServiceAccount").in_namespace(Some(&self.namespace), &self.service_account);
        if let Some(account) = reader.get(&account).await? {
            for name in pull_secrets::listed(&account, &["imagePullSecrets"]) {
                match pull_secrets::read(reader, &self.namespace, name, |json| logins.add(json)).await {
                    // One that no package asked for must not stop them all.
                    Err(Error::PullSecret { .. }) => {}
                    read => read?,
                }
            }
        }
        let access = Access { keychain: logins.for_image(&reference), plain_http: None };
        Ok((located, reference, access))
    }
}
