//! The distribution protocol, with one repository on one host. Nothing here is cached but tokens.

pub(crate) mod challenge;
mod session;

use std::{collections::BTreeSet, fmt, fs::File, io::SeekFrom, iter::once, path::Path};

use bytes::Bytes;
use reqwest::{Method, Url, header::LINK};
use serde::Deserialize;
use tokio::io::{AsyncSeekExt, AsyncWriteExt};

use self::session::Action;
pub(crate) use self::session::Sessions;
use crate::{
    Access, Artifact, Descriptor, Digest, Error, Host, Result, blocking,
    cache::write_failure,
    http::{Http, Request, Response},
    manifest::{self, or_default},
};

const MAX_MANIFEST_BYTES: u64 = 4 << 20;
const MAX_TAG_LIST_BYTES: u64 = 4 << 20;
const MAX_TAG_PAGES: usize = 1000;
const OCTETS: &str = "application/octet-stream";

/// A repository, as one caller reaches it.
#[derive(Clone)]
pub(crate) struct Repository {
    pub(crate) http: Http,
    pub(crate) sessions: Sessions,
    pub(crate) host: Host,
    pub(crate) name: String,
    pub(crate) access: Access,
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.host, self.name)
    }
}

impl Repository {
    pub(crate) async fn resolve(&self, tag: &str) -> Result<Digest> {
        let what = format!("{self}:{tag}");
        // Docker Hub does not count a HEAD as a pull.
        let head = Request { accept: manifest::ACCEPT, ..self.request(Method::HEAD, &format!("manifests/{tag}"))? };
        let response = self.send(head, Action::Pull).await?;
        let unsupported = matches!(response.status().as_u16(), 400 | 404 | 405 | 501);
        if !unsupported {
            let response = response.success(&what).await?;
            let digest = response.headers().get("docker-content-digest");
            if let Some(digest) = digest.and_then(|digest| digest.to_str().ok()?.parse().ok()) {
                return Ok(digest);
            }
        }
        Ok(Digest::of(&self.manifest_bytes(tag, &what).await?))
    }

    pub(crate) async fn manifest(&self, digest: &Digest) -> Result<String> {
        let what = format!("{self}@{digest}");
        let bytes = self.manifest_bytes(digest.as_str(), &what).await?;
        let mut hasher = digest.hasher();
        hasher.update(&bytes);
        if !digest.matches(hasher) {
            return Err(self.wrong(digest));
        }
        String::from_utf8(bytes.into()).map_err(|_| Error::protocol(&self.host, format!("{what} is not a manifest")))
    }

    async fn manifest_bytes(&self, version: &str, what: &str) -> Result<Bytes> {
        let get = Request { accept: manifest::ACCEPT, ..self.request(Method::GET, &format!("manifests/{version}"))? };
        let response = self.send(get, Action::Pull).await?.success(what).await?;
        response.bytes(&format!("the manifest of {what}"), MAX_MANIFEST_BYTES).await
    }

    pub(crate) async fn tags(&self) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Page {
            #[serde(default, deserialize_with = "or_default")]
            tags: Vec<String>,
        }
        let what = format!("the list of tags of {self}");
        let (mut request, mut tags, mut size) = (self.request(Method::GET, "tags/list")?, BTreeSet::new(), 0);
        for _ in 0..MAX_TAG_PAGES {
            let response = self.send(request, Action::Pull).await?.success(&format!("the repository {self}")).await?;
            let next = next_page(&response);
            let body = response.bytes(&what, MAX_TAG_LIST_BYTES).await?;
            size += body.len() as u64;
            if size > MAX_TAG_LIST_BYTES {
                return Err(Error::TooLarge { what, limit: MAX_TAG_LIST_BYTES });
            }
            let page: Page = serde_json::from_slice(&body)
                .map_err(|_| Error::protocol(&self.host, format!("{what} is not valid")))?;
            tags.extend(page.tags.into_iter().filter(|tag| !tag.is_empty() && !tag.contains(char::is_control)));
            match next {
                Some(url) => request = Request::new(Method::GET, url),
                None => return Ok(tags.into_iter().collect()),
            }
        }
        Err(Error::protocol(&self.host, format!("{what} has more than {MAX_TAG_PAGES} pages")))
    }

    /// Downloads and verifies a blob, as a file without a name on the disk of `folder`.
    pub(crate) async fn blob(&self, blob: &Descriptor, folder: &Path) -> Result<File> {
        let get = Request { bulk: true, ..self.request(Method::GET, &format!("blobs/{}", blob.digest))? };
        let what = format!("the layer {} of {self}", blob.digest);
        let mut response = self.send(get, Action::Pull).await?.success(&what).await?;

        let (failed, place) = (|error| write_failure(folder, &error), folder.to_owned());
        let mut file = tokio::fs::File::from_std(blocking(|| tempfile::tempfile_in(place)).await?.map_err(failed)?);
        let (mut hasher, mut left) = (blob.digest.hasher(), blob.size);
        while let Some(chunk) = response.chunk().await? {
            left = left.checked_sub(chunk.len() as u64).ok_or_else(|| self.wrong(&blob.digest))?;
            hasher.update(&chunk);
            file.write_all(&chunk).await.map_err(failed)?;
        }
        if !blob.digest.matches(hasher) {
            return Err(self.wrong(&blob.digest));
        }
        file.flush().await.map_err(failed)?;
        file.seek(SeekFrom::Start(0)).await.map_err(failed)?;
        Ok(file.into_std().await)
    }

    pub(crate) async fn push(&self, tag: &str, artifact: &Artifact) -> Result<Digest> {
        for blob in artifact.layers.iter().chain(once(&artifact.config)) {
            let digest = Digest::of(&blob.data);
            let head = self.request(Method::HEAD, &format!("blobs/{digest}"))?;
            if self.send(head, Action::Push).await?.status().is_success() {
                continue;
            }
            let start = Request { body: Some((OCTETS, Bytes::new())), ..self.request(Method::POST, "blobs/uploads/")? };
            let mut url =
                self.send(start, Action::Push).await?.success(&format!("the repository {self}")).await?.location()?;
            url.query_pairs_mut().append_pair("digest", digest.as_str());
            let put = Request { body: Some((OCTETS, blob.data.clone())), bulk: true, ..Request::new(Method::PUT, url) };
            self.send(put, Action::Push).await?.success(&format!("the upload to {self}")).await?;
        }
        self.push_manifest(tag, manifest::MEDIA_TYPE, artifact.manifest()).await
    }

    pub(crate) async fn push_manifest(&self, tag: &str, media_type: &'static str, manifest: Bytes) -> Result<Digest> {
        let what = format!("{self}:{tag}");
        let mut put = self.request(Method::PUT, &format!("manifests/{tag}"))?;
        put.body = Some((media_type, manifest.clone()));
        self.send(put, Action::Push).await?.success(&what).await?;
        Ok(Digest::of(&manifest))
    }

    fn request(&self, method: Method, path: &str) -> Result<Request> {
        Ok(Request::new(method, self.host.url("https", &format!("/v2/{}/{path}", self.name))?))
    }

    fn wrong(&self, digest: &Digest) -> Error {
        Error::WrongDigest { host: self.host.clone(), digest: digest.clone() }
    }
}

fn next_page(response: &Response) -> Option<Url> {
    let headers = response.headers().get_all(LINK).iter().filter_map(|header| header.to_str().ok());
    let mut links = headers.flat_map(|header| header.split('<')).filter_map(|link| link.split_once('>'));
    let (target, _) = links.find(|(_, parameters)| parameters.replace(['"', ' '], "").contains("rel=next"))?;
    response.url().join(target).ok()
}
