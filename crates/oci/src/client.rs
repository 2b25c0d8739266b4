//! The way in: asks registries as little as it can, and tells each caller only what that caller may know.

use std::{collections::BTreeMap, iter::once, path::PathBuf, sync::Arc};

use bytes::Bytes;
use reqwest::Url;

use crate::{
    Access, Artifact, Cache, Credentials, Descriptor, Digest, Error, Host, Identity, Manifest, Pointers, Policy,
    Reference, Result, Tree, Watched, blocking,
    cache::{MAX_TREE_BYTES, Unpacker},
    http::Http,
    manifest,
    pulls::Pulls,
    registry::{Repository, Sessions},
};

const MAX_NESTED_INDEXES: usize = 4;

/// A client of any number of registries. Clones share everything.
#[derive(Clone)]
pub struct Client(Arc<Inner>);

struct Inner {
    http: Http,
    sessions: Sessions,
    cache: Cache,
    pointers: Pointers,
    pulls: Pulls,
}

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Client").field("policy", self.policy()).finish_non_exhaustive()
    }
}

impl Client {
    /// A client whose cache is the folder `content` in `cache_folder`. It does no I/O until it is used.
    pub fn new(policy: Policy, cache_folder: impl Into<PathBuf>) -> Self {
        let root = cache_folder.into().join("content");
        let root = std::path::absolute(&root).unwrap_or(root);
        Self(Arc::new(Inner {
            cache: Cache::new(root.clone(), policy.cache_size),
            pointers: Pointers::new(root, policy.recheck),
            http: Http::new(policy),
            sessions: Sessions::default(),
            pulls: Pulls::default(),
        }))
    }

    /// The operator's settings. [`Policy::check`] gives the verdict on plain HTTP.
    pub fn policy(&self) -> &Policy {
        &self.0.http.policy
    }

    /// The cache, for content that comes from elsewhere.
    pub fn cache(&self) -> &Cache {
        &self.0.cache
    }

    /// The names that move, for those that are looked up elsewhere.
    pub fn pointers(&self) -> &Pointers {
        &self.0.pointers
    }

    /// Who this caller is to this host. It does no I/O.
    pub fn identity(&self, host: &Host, access: &Access) -> Identity {
        self.0.http.identity(host, access)
    }

    /// The caller's credentials for this host, or else the machine's.
    pub async fn credentials(&self, host: &Host, access: &Access) -> Result<Option<Credentials>> {
        crate::http::credentials(host, access).await
    }

    /// The digest that a reference means now.
    pub async fn resolve(&self, reference: &Reference, access: &Access) -> Result<Watched<Digest>> {
        if let Some(digest) = &reference.digest {
            return Ok(Watched::fixed(digest.clone()));
        }
        let tag = reference.tag_or_latest().to_owned();
        let (name, identity, places) = self.places(reference, &format!(":{tag}"), access)?;
        let look_up = move || {
            let (places, tag) = (places.clone(), tag.clone());
            async move { Ok(places.first(|repository| repository.resolve(&tag)).await?.to_string()) }
        };
        let Watched { value, moved } = self.pointers().watch(&name, &identity, look_up).await?;
        Ok(Watched { value: value.parse()?, moved })
    }

    /// The digest that a reference meant when this caller last resolved it, if ever. No registry is asked.
    pub async fn last_resolved(&self, reference: &Reference, access: &Access) -> Result<Option<Digest>> {
        if reference.digest.is_some() {
            return Ok(reference.digest.clone());
        }
        let (name, identity, _) = self.places(reference, &format!(":{}", reference.tag_or_latest()), access)?;
        self.pointers().last(&name, &identity).await.map(|digest| digest.parse()).transpose()
    }

    /// The digest whose hash begins with `start`. The reference must mean it the first time, and may move after that.
    pub async fn pinned(&self, reference: &Reference, start: &str, access: &Access) -> Result<Digest> {
        let name = format!("{reference} pinned to {start}");
        let asked = Arc::new((self.clone(), reference.clone(), start.to_owned(), access.clone()));
        let look_up = move || {
            let asked = asked.clone();
            async move {
                let (client, reference, start, access) = &*asked;
                let digest = client.resolve(reference, access).await?.value.to_string();
                let fits = digest.split_once(':').is_some_and(|(_, hash)| hash.starts_with(start));
                fits.then_some(digest).ok_or_else(|| Error::Moved { what: reference.to_string(), start: start.clone() })
            }
        };
        // It outlasts a change of credentials, since a digest is no title to anything.
        self.pointers().remember(&name, &Identity::default(), look_up).await?.parse()
    }

    /// The tags of a reference's repository, in lexical order.
    pub async fn tags(&self, reference: &Reference, access: &Access) -> Result<Watched<Vec<String>>> {
        let (name, identity, places) = self.places(reference, " tags", access)?;
        let look_up = move || {
            let places = places.clone();
            async move { Ok(places.first(Repository::tags).await?.join("\n")) }
        };
        let Watched { value, moved } = self.pointers().watch(&name, &identity, look_up).await?;
        Ok(Watched { value: value.lines().map(str::to_owned).collect(), moved })
    }

    /// The manifest with this digest in a reference's repository. An index is followed to this machine's entry.
    pub async fn manifest(&self, reference: &Reference, digest: &Digest, access: &Access) -> Result<Manifest> {
        Ok(self.follow(reference, digest, access).await?.1)
    }

    /// The layers of [`Self::manifest`], unpacked one over another.
    pub async fn unpacked(&self, reference: &Reference, digest: &Digest, access: &Access) -> Result<Tree> {
        // The manifest is the caller's title to the tree. Only its bytes will do: any registry can claim a digest.
        let (digest, manifest) = self.follow(reference, digest, access).await?;
        let key = format!("oci {digest}");
        if let Some(tree) = self.cache().get(&key).await {
            return Ok(tree);
        }
        let (name, identity, places) = self.places(reference, &format!("@{digest}"), access)?;
        manifest.fits(&name, MAX_TREE_BYTES)?;
        let cache = self.cache().clone();
        let pull = async move { cache.get_or_fill(&key, |folder| places.unpack(manifest.layers, folder)).await };
        self.0.pulls.join(identity.and(&[&name]), pull).await
    }

    /// Uploads an artifact under a reference's tag, never to a mirror, and returns its digest.
    pub async fn push(&self, reference: &Reference, artifact: &Artifact, access: &Access) -> Result<Digest> {
        reference.validate()?;
        let repository = self.repository(&reference.host, reference.repository.clone(), access);
        repository.push(reference.tag_or_latest(), artifact).await
    }

    /// Like [`Self::push`], for one image for each platform. The tag names their index, and moves last.
    pub async fn push_index(
        &self,
        reference: &Reference,
        images: &[Artifact],
        annotations: &BTreeMap<String, String>,
        access: &Access,
    ) -> Result<Digest> {
        reference.validate()?;
        let repository = self.repository(&reference.host, reference.repository.clone(), access);
        for image in images {
            repository.push(image.digest().as_str(), image).await?;
        }
        let index = manifest::index(images, annotations);
        repository.push_manifest(reference.tag_or_latest(), manifest::INDEX_MEDIA_TYPE, index).await
    }

    /// The body at a URL, of at most `limit` bytes. Nothing is cached.
    pub async fn download(&self, url: &Url, access: &Access, limit: u64) -> Result<Bytes> {
        self.0.http.download(url, access, limit).await
    }

    pub(crate) fn pulls(&self) -> &Pulls {
        &self.0.pulls
    }

    pub(crate) async fn follow(
        &self,
        reference: &Reference,
        digest: &Digest,
        access: &Access,
    ) -> Result<(Digest, Manifest)> {
        let mut digest = digest.clone();
        for _ in 0..=MAX_NESTED_INDEXES {
            let (name, identity, places) = self.places(reference, &format!("@{digest}"), access)?;
            let unusable = |why: &str| Error::protocol(&reference.host, format!("{name} {why}"));
            let wanted = digest.clone();
            let look_up = move || {
                let (places, digest) = (places.clone(), wanted.clone());
                async move { places.first(|repository| repository.manifest(&digest)).await }
            };
            let text = self.pointers().remember(&name, &identity, look_up).await?;
            let manifest: Manifest =
                serde_json::from_str(&text).map_err(|error| unusable(&format!("is not a manifest: {error}")))?;
            match manifest.choose() {
                Some(entry) => digest = entry.digest.clone(),
                None if !manifest.manifests.is_empty() => return Err(unusable("has no entry for this platform")),
                None if manifest.layers.is_empty() => return Err(unusable("has no layers")),
                None => return Ok((digest, manifest)),
            }
        }
        Err(Error::protocol(&reference.host, format!("the indexes of {reference} are nested too deeply")))
    }

    /// The full name of something in a repository, who is asking for it, and where to ask.
    pub(crate) fn places(
        &self,
        reference: &Reference,
        suffix: &str,
        access: &Access,
    ) -> Result<(String, Identity, Places)> {
        reference.validate()?;
        let origin = self.repository(&reference.host, reference.repository.clone(), access);
        let mirrors = self.policy().mirrors_of(reference).map(|(host, name)| self.repository(host, name, access));
        let places = Places { mirrors: mirrors.collect(), origin };
        let hosts = places.mirrors.iter().chain(once(&places.origin)).map(|repository| &repository.host);
        let identity = hosts.fold(Identity::default(), |so_far, host| self.0.http.extend(&so_far, host, access));
        Ok((format!("{}{suffix}", places.origin), identity, places))
    }

    fn repository(&self, host: &Host, name: String, access: &Access) -> Repository {
        let (http, sessions) = (self.0.http.clone(), self.0.sessions.clone());
        Repository { http, sessions, host: host.clone(), name, access: access.clone() }
    }
}

/// A repository and its mirrors.
#[derive(Clone)]
pub(crate) struct Places {
    mirrors: Vec<Repository>,
    origin: Repository,
}

impl Places {
    /// The first good answer. If there is none, the origin's verdict counts.
    pub(crate) async fn first<'a, T, F: Future<Output = Result<T>>>(
        &'a self,
        ask: impl Fn(&'a Repository) -> F,
    ) -> Result<T> {
        let mut failures = String::new();
        for mirror in &self.mirrors {
            match ask(mirror).await {
                Ok(answer) => return Ok(answer),
                Err(error) => {
                    tracing::info!(%mirror, %error, "passing over a mirror");
                    failures = format!("{failures}; its mirror failed too: {error}");
                }
            }
        }
        ask(&self.origin).await.map_err(|error| match error {
            Error::Unreachable { host, reason } => Error::Unreachable { host, reason: reason + &failures },
            error => error,
        })
    }

    async fn unpack(self, layers: Vec<Descriptor>, folder: PathBuf) -> Result<()> {
        let mut unpacker = Unpacker::new(folder.clone());
        for layer in &layers {
            let file = self.first(|repository| repository.blob(layer, &folder)).await?;
            unpacker = blocking(move || unpacker.add(file).map(|()| unpacker)).await??;
        }
        blocking(|| unpacker.finish()).await?
    }
}
