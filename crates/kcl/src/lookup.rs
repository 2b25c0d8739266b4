//! The things that a load looks up: what each means now, and its files.

use std::{path::PathBuf, sync::Arc};

use flatplane_oci::{Digest, Host, Moved, Reference, Tree, Url, Watched};
use futures::{FutureExt, future::select};

use crate::{
    Inner,
    address::UserInfo,
    error::Problem,
    git::Checkout,
    http::Download,
    local::{Scope, Snapshot},
    trust::Trust,
    version,
};

const SUM_ANNOTATION: &str = "org.kcllang.package.sum";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Lookup {
    /// With neither tag nor digest: the latest version.
    Oci(Reference),
    Git(Checkout),
    Http(Download),
    /// A path, with the module that it is in.
    Module(PathBuf),
    /// One file.
    File(PathBuf),
}

/// What a lookup means now.
#[derive(Clone)]
pub(crate) struct Answer {
    /// A digest or a commit.
    pub(crate) resolved: String,
    pub(crate) moved: Option<Moved>,
    /// The tag that was asked for or chosen.
    pub(crate) tag: Option<String>,
    pub(crate) snapshot: Option<Arc<Snapshot>>,
}

impl Answer {
    fn fixed(resolved: String) -> Self {
        Self { resolved, moved: None, tag: None, snapshot: None }
    }

    fn watched(watched: Watched<impl ToString>) -> Self {
        Self { moved: Some(watched.moved), ..Self::fixed(watched.value.to_string()) }
    }

    /// Equal for two answers if they lead to the same files.
    ///
    /// A program reads local files later than their snapshot did. With the stamps, the result of an edit in between is
    /// not taken for that of the old files once the edit is undone.
    pub(crate) fn mark(&self) -> impl std::hash::Hash + PartialEq {
        let snapshot = self.snapshot.as_ref().map(|it| (&it.path, &it.survey.fingerprint, &it.survey.stamps));
        (&self.resolved, &self.tag, snapshot)
    }
}

impl Lookup {
    pub(crate) fn url(&self) -> Option<(&Url, Option<&UserInfo>)> {
        match self {
            Self::Git(Checkout { url, user, .. }) | Self::Http(Download { url, user, .. }) => {
                Some((url, user.as_ref()))
            }
            _ => None,
        }
    }

    pub(crate) fn host(&self) -> Option<Host> {
        match self {
            Self::Oci(reference) => Some(reference.host.clone()),
            _ => Host::of(self.url()?.0).ok(),
        }
    }

    /// The tag, branch or commit, as written.
    pub(crate) fn revision(&self) -> Option<&str> {
        match self {
            Self::Oci(reference) => reference.tag.as_deref(),
            Self::Git(checkout) => checkout.revision.name(),
            _ => None,
        }
    }
}

/// Looks things up for one step.
pub(crate) struct Finder<'a> {
    pub(crate) kcl: &'a Inner,
    pub(crate) trust: Trust,
}

impl Finder<'_> {
    /// Uses the network only if the last answer is old.
    pub(crate) async fn look(&self, lookup: &Lookup) -> Result<Answer, Problem> {
        self.ask(lookup).await.map_err(|problem| self.trust.advise(problem, lookup, self.kcl.client.policy()))
    }

    /// The files of a remote lookup, and the sum that their publisher claims.
    pub(crate) async fn download(&self, lookup: &Lookup, answer: &Answer) -> Result<(Tree, Option<String>), Problem> {
        let advise = |problem| self.trust.advise(problem, lookup, self.kcl.client.policy());
        self.get(lookup, &answer.resolved).await.map_err(advise)
    }

    async fn ask(&self, lookup: &Lookup) -> Result<Answer, Problem> {
        let (client, access) = (&self.kcl.client, &self.trust.access(lookup));
        Ok(match lookup {
            Lookup::Oci(Reference { digest: Some(digest), tag, .. }) => {
                Answer { tag: tag.clone(), ..Answer::fixed(digest.to_string()) }
            }
            Lookup::Oci(reference @ Reference { tag: Some(tag), .. }) => {
                Answer { tag: Some(tag.clone()), ..Answer::watched(client.resolve(reference, access).await?) }
            }
            Lookup::Oci(reference) => {
                let tags = client.tags(reference, access).await?;
                let unversioned = || Problem::Layout("none of its tags is a version; name the tag to use".to_owned());
                let tag = Some(version::latest(tags.value, String::as_str).ok_or_else(unversioned)?);
                let digest = client.resolve(&Reference { tag: tag.clone(), ..reference.clone() }, access).await?;
                let moved = select(tags.moved, digest.moved).map(drop).boxed().shared();
                Answer { tag, ..Answer::watched(Watched { value: digest.value, moved }) }
            }
            Lookup::Git(checkout) => match checkout.pinned() {
                Some(commit) => Answer::fixed(commit),
                None => {
                    let tag = checkout.revision.name().map(str::to_owned);
                    Answer { tag, ..Answer::watched(checkout.resolve(client, access).await?) }
                }
            },
            Lookup::Http(Download { checksum: Some(checksum), .. }) => Answer::fixed(checksum.to_string()),
            Lookup::Http(download) => Answer::watched(download.resolve(client, access).await?),
            Lookup::Module(path) | Lookup::File(path) => {
                let scope = if matches!(lookup, Lookup::File(_)) { Scope::Itself } else { Scope::Module };
                let (snapshot, moved) = self.kcl.snapshots.look(path, scope).await?;
                let digest = Watched { value: snapshot.survey.digest.clone(), moved };
                Answer { snapshot: Some(snapshot), ..Answer::watched(digest) }
            }
        })
    }

    async fn get(&self, lookup: &Lookup, resolved: &str) -> Result<(Tree, Option<String>), Problem> {
        let (client, access) = (&self.kcl.client, &self.trust.access(lookup));
        Ok(match lookup {
            Lookup::Oci(reference) => {
                let digest: Digest = resolved.parse()?;
                let sum = client.manifest(reference, &digest, access).await?.annotations.remove(SUM_ANNOTATION);
                (client.unpacked(reference, &digest, access).await?, sum)
            }
            Lookup::Git(checkout) => (checkout.files(resolved, client, access).await?, None),
            Lookup::Http(download) => match &download.checksum {
                Some(checksum) => (download.checked(checksum, client, access).await?, None),
                None => (download.files(resolved, client, access).await?, None),
            },
            Lookup::Module(_) | Lookup::File(_) => return Err(Problem::Layout("it is not a download".to_owned())),
        })
    }
}
