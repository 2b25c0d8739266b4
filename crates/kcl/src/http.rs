//! A file or an archive at a URL.

use std::{fmt, fs};

use bytes::Bytes;
use flatplane_oci::{Access, Client, Digest, Error, Host, Tree, Trouble, Url, Watched};

use crate::{address::UserInfo, archive, checksum::Checksum, fingerprint::Fingerprint, trust};

/// The most bytes of a download, or of a local archive.
pub(crate) const MAX_BYTES: u64 = 64 << 20;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Download {
    /// With no user, and none of go-getter's options.
    pub(crate) url: Url,
    pub(crate) user: Option<UserInfo>,
    pub(crate) packing: Packing,
    pub(crate) checksum: Option<Checksum>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Packing {
    /// A file that is given this name.
    File(String),
    Archive(archive::Kind),
}

/// The query may hold a token.
impl fmt::Debug for Download {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&crate::address::shown(self.url.as_str()))
    }
}

impl Download {
    /// The digest of what is at the URL now. What was downloaded to learn it stays in the cache.
    pub(crate) async fn resolve(&self, client: &Client, access: &Access) -> Result<Watched<String>, Error> {
        let identity = client.identity(&Host::of(&self.url)?, access);
        let (download, shared, access) = (self.clone(), client.clone(), access.clone());
        let look_up = move || {
            let (download, client, access) = (download.clone(), shared.clone(), access.clone());
            async move {
                let bytes = download.get(&client, &access).await?;
                let digest = Digest::of(&bytes).to_string();
                download.packing.store(bytes, &client).await.map(|_| digest)
            }
        };
        client.pointers().watch(&format!("http {} {:?}", self.url, self.packing), &identity, look_up).await
    }

    /// The files with the digest that [`Self::resolve`] gave, which is the caller's title to them.
    pub(crate) async fn files(&self, digest: &str, client: &Client, access: &Access) -> Result<Tree, Error> {
        let fill = async |folder| {
            let bytes = self.get(client, access).await?;
            if Digest::of(&bytes).as_str() != digest {
                return Err(Trouble::Refused("it has changed since it was looked up".to_owned()).into());
            }
            self.packing.write(bytes, folder).await
        };
        client.cache().get_or_fill(&self.packing.key(digest), fill).await
    }

    /// The files with this checksum. Anybody may know one, so they are kept apart by URL and by caller.
    pub(crate) async fn checked(&self, checksum: &Checksum, client: &Client, access: &Access) -> Result<Tree, Error> {
        let caller = hex::encode(Fingerprint::of(&client.identity(&Host::of(&self.url)?, access)));
        let fill = async |folder| {
            let bytes = self.get(client, access).await?;
            checksum.verify(&bytes)?;
            self.packing.write(bytes, folder).await
        };
        client.cache().get_or_fill(&self.packing.key(&format!("{checksum} {caller} {}", self.url)), fill).await
    }

    async fn get(&self, client: &Client, access: &Access) -> Result<Bytes, Error> {
        match client.download(&self.url, access, MAX_BYTES).await {
            Err(error) if matches!(&error, Error::NotHttps { host } if Host::of(&self.url).as_ref() == Ok(host)) => {
                client
                    .download(&trust::without_tls(client.policy(), access, &self.url, error)?, access, MAX_BYTES)
                    .await
            }
            result => result,
        }
    }
}

impl Packing {
    /// Puts the files of these bytes in the cache.
    pub(crate) async fn store(&self, bytes: Bytes, client: &Client) -> Result<Tree, Error> {
        let key = self.key(Digest::of(&bytes).as_str());
        client.cache().get_or_fill(&key, |folder| self.write(bytes, folder)).await
    }

    fn key(&self, content: &str) -> String {
        format!("download {self:?} {content}")
    }

    async fn write(&self, bytes: Bytes, folder: std::path::PathBuf) -> Result<(), Error> {
        let packing = self.clone();
        crate::blocking(move || match packing {
            Self::Archive(kind) => kind.unpack(&bytes, &folder),
            Self::File(name) => fs::write(folder.join(name), bytes)
                .map_err(|error| Trouble::Unreachable(format!("cannot write to the cache: {}", error.kind())).into()),
        })
        .await?
    }
}
