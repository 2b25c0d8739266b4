//! Repositories: which commit a name means, and that commit's files.

mod command;
mod failure;
mod files;

use flatplane_oci::{Access, Client, Error, Host, Tree, Trouble, Url, Watched};

use self::command::Git;
use crate::{
    address::{self, UserInfo, invalid},
    error::Problem,
    fingerprint::Fingerprint,
};

/// A revision of a repository.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Checkout {
    /// With no password, and no user but that of SSH.
    pub(crate) url: Url,
    pub(crate) user: Option<UserInfo>,
    pub(crate) revision: Revision,
}

/// A tag, a branch or a commit. The variant says only which is tried first.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Revision {
    Head,
    Tag(String),
    Branch(String),
    Any(String),
}

impl Revision {
    pub(crate) fn name(&self) -> Option<&str> {
        match self {
            Self::Head => None,
            Self::Tag(name) | Self::Branch(name) | Self::Any(name) => Some(name),
        }
    }

    /// The refs that it may mean, best first. `^{}` is the commit of an annotated tag.
    fn refs(&self) -> Vec<String> {
        let Some(name) = self.name().filter(|name| *name != "HEAD") else { return vec!["HEAD".to_owned()] };
        let folders = match self {
            _ if name.starts_with("refs/") => &[""][..],
            Self::Branch(_) => &["refs/heads/", "refs/tags/"],
            _ => &["refs/tags/", "refs/heads/"],
        };
        let names = [Some(name), name.strip_prefix("origin/")].into_iter().flatten();
        let refs = names.flat_map(|name| folders.iter().map(move |folder| format!("{folder}{name}")));
        refs.flat_map(|name| [format!("{name}^{{}}"), name]).collect()
    }

    /// The digits, if it could be a commit or the start of one.
    fn as_commit(&self) -> Option<String> {
        let is_hex = |name: &&str| (4..=64).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        self.name().filter(is_hex).map(str::to_ascii_lowercase)
    }
}

impl Checkout {
    /// Takes a URL, `USER@HOST:PATH` or an absolute path.
    pub(crate) fn new(location: &str, revision: Revision) -> Result<Self, Problem> {
        let is_odd = |c: char| c.is_control() || " ~^:?*[\\".contains(c);
        if revision.name().is_some_and(|name| name.starts_with('-') || name.contains(is_odd)) {
            return Err(invalid("its ref is not the name of a tag, a branch or a commit"));
        }
        let text = match location.split_once(':') {
            _ if location.starts_with('/') => format!("file://{location}"),
            Some((host, path)) if host.contains('@') && !location.contains("://") => {
                format!("ssh://{host}/{}", path.trim_start_matches('/'))
            }
            _ => location.to_owned(),
        };
        let mut url = Url::parse(&text).map_err(|error| invalid(format!("it is not a repository's URL: {error}")))?;
        let user = match url.scheme() {
            "https" | "http" | "git" | "file" => address::take_user(&mut url),
            "ssh" if url.password().is_none() => None,
            "ssh" => return Err(invalid("an ssh:// URL takes no password")),
            _ => return Err(invalid("a repository's URL starts with https://, http://, ssh://, git:// or file://")),
        };
        let has_host = url.host_str().is_some_and(|host| !host.starts_with('-')) && !url.username().starts_with('-');
        if !(has_host || url.scheme() == "file") || url.query().or(url.fragment()).is_some() {
            return Err(invalid("a repository's URL has a host and a path, and nothing after them"));
        }
        Ok(Self { url, user, revision })
    }

    pub(crate) fn is_local(&self) -> bool {
        self.url.scheme() == "file"
    }

    /// The commit, if the revision is all of one and so cannot move.
    pub(crate) fn pinned(&self) -> Option<String> {
        self.revision.as_commit().filter(|digits| is_whole(digits))
    }

    /// The commit that the revision means now, or the start of one if that is what the revision is.
    pub(crate) async fn resolve(&self, client: &Client, access: &Access) -> Result<Watched<String>, Error> {
        let identity = Host::of(&self.url).map(|host| client.identity(&host, access)).unwrap_or_default();
        let (checkout, shared, access) = (self.clone(), client.clone(), access.clone());
        let look_up = move || {
            let (checkout, client, access) = (checkout.clone(), shared.clone(), access.clone());
            async move { checkout.ask(&client, &access).await }
        };
        client.pointers().watch(&format!("git {} {:?}", self.url, self.revision), &identity, look_up).await
    }

    async fn ask(&self, client: &Client, access: &Access) -> Result<String, Error> {
        let refs = self.revision.refs();
        let mut git = Git::new(client.policy(), access, &self.url)?;
        let listing = git.remote(&["ls-remote"], &refs, command::LOOK_UP).await?;
        let listed = listing.lines().filter_map(|line| line.split_once('\t')).filter(|(commit, _)| is_whole(commit));
        let found = refs.iter().find_map(|wanted| listed.clone().find(|(_, name)| name == wanted));
        found.map(|(commit, _)| commit.to_owned()).or_else(|| self.revision.as_commit()).ok_or_else(|| {
            let what = self.revision.name().map_or("default branch".to_owned(), |name| format!("tag or branch {name}"));
            Trouble::Refused(format!("the repository has no {what}")).into()
        })
    }

    /// The files of a commit, with those of its submodules.
    pub(crate) async fn files(&self, commit: &str, client: &Client, access: &Access) -> Result<Tree, Error> {
        // Submodules may be on any host, so all of the caller's credentials and permissions are its title to the files.
        let caller = Fingerprint::of(&(&access.keychain, &access.plain_http));
        let key = format!("git {} {commit} {}", self.url, hex::encode(caller));
        let fill = async |folder| files::fill(client.policy(), access, &self.url, commit, folder).await;
        client.cache().get_or_fill(&key, fill).await
    }
}

fn is_whole(commit: &str) -> bool {
    matches!(commit.len(), 40 | 64) && commit.bytes().all(|byte| byte.is_ascii_hexdigit())
}
