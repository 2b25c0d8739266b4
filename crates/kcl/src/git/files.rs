//! Putting the files of a commit, and of its submodules, into a folder.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use flatplane_oci::{Access, Error, Policy, Trouble, Url};

use super::{
    Checkout, Revision,
    command::{FETCH, Git, unable},
    failure, is_whole,
};
use crate::{trust, walk};

const MAX_SUBMODULES: usize = 32;

/// One repository of a checkout.
struct Part {
    url: Url,
    access: Access,
    commit: String,
    folder: PathBuf,
}

pub(super) async fn fill(
    policy: &Policy,
    access: &Access,
    url: &Url,
    commit: &str,
    root: PathBuf,
) -> Result<(), Error> {
    let root = root.canonicalize().map_err(|error| unable(error.kind()))?;
    let top = Part { url: url.clone(), access: access.clone(), commit: commit.to_owned(), folder: root.clone() };
    let all = async {
        let mut pending = top.check_out(policy).await?;
        for _ in 0..MAX_SUBMODULES {
            let Some(part) = pending.pop() else { break };
            pending.extend(part.check_out(policy).await.map_err(|error| in_submodule(&part.url, error))?);
        }
        if pending.is_empty() { Ok(()) } else { Err(refused(format!("it has more than {MAX_SUBMODULES} submodules"))) }
    };
    tokio::time::timeout(FETCH, all).await.map_err(|_| failure::too_slow(FETCH))??;
    crate::blocking(move || remove_stray_links(&root)).await?.map_err(refused)
}

impl Part {
    /// Writes the files, and returns the submodules.
    async fn check_out(&self, policy: &Policy) -> Result<Vec<Self>, Error> {
        let mut git = Git::new(policy, &self.access, &self.url)?;
        let format = if self.commit.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
        git.local(&["init", "--quiet", "--bare", "--template=", format]).await?;
        self.fetch(&mut git).await?;
        let commit = format!("{}^{{commit}}", self.commit);
        if git.local(&["cat-file", "-e", &commit]).await.is_err() {
            return Err(refused(format!("the repository has no tag, branch or commit {}", self.commit)));
        }
        git.work_tree = Some(&self.folder);
        git.local(&["read-tree", "--reset", "-u", &commit]).await?;
        if !self.folder.join(".gitmodules").symlink_metadata().is_ok_and(|file| file.is_file()) {
            return Ok(Vec::new());
        }
        let config = git.local(&["config", "-z", "--list", &format!("--blob={commit}:.gitmodules")]).await?;
        self.submodules(&config, &git.local(&["ls-tree", "-r", "-d", "-z", &commit]).await?)
    }

    /// Takes the history only if the server will not give one commit, or we know only the start of its name.
    async fn fetch(&self, git: &mut Git<'_>) -> Result<(), Error> {
        let fetch = ["fetch", "--quiet", "--no-tags", "--depth=1"];
        if is_whole(&self.commit) {
            match git.remote(&fetch, std::slice::from_ref(&self.commit), FETCH).await {
                Err(Error::Trouble(Trouble::Refused(reason))) if reason.starts_with("git failed") => {}
                done => return done.map(drop),
            }
        }
        let everything = ["refs/heads/*:refs/remotes/origin/*", "refs/tags/*:refs/remotes/tags/*"].map(str::to_owned);
        git.remote(&["fetch", "--quiet", "--no-tags"], &everything, FETCH).await.map(drop)
    }

    fn submodules(&self, config: &str, tree: &str) -> Result<Vec<Self>, Error> {
        let config = config.split('\0').filter_map(|entry| entry.split_once('\n')).collect::<BTreeMap<_, _>>();
        let links = tree.split('\0').filter_map(|entry| entry.strip_prefix("160000 commit ")?.split_once('\t'));
        let mut parts = Vec::new();
        for (commit, path) in links.filter(|(commit, _)| is_whole(commit)) {
            let section = config.iter().find_map(|(key, value)| key.strip_suffix(".path").filter(|_| *value == path));
            let setting = |key: &str| config.get(format!("{}.{key}", section?).as_str()).copied();
            let Some(location) = setting("url").filter(|_| setting("update") != Some("none")) else { continue };
            let unusable =
                |reason: &dyn std::fmt::Display| refused(format!("the submodule {path} is refused: {reason}"));
            let location = match Url::parse(&format!("{}/", self.url.as_str().trim_end_matches('/'))) {
                Ok(base) if location.starts_with('.') => base.join(location).map_err(|error| unusable(&error))?.into(),
                _ => location.to_owned(),
            };
            let Checkout { url, user, .. } = Checkout::new(&location, Revision::Head).map_err(|why| unusable(&why))?;
            if url.scheme() == "file" && self.url.scheme() != "file" {
                return Err(unusable(&"a remote repository may not name a local one"));
            }
            let folder = self.folder.join(path);
            if folder.canonicalize().ok().as_ref() != Some(&folder) {
                return Err(unusable(&"its folder is a link"));
            }
            let access = trust::with_user(&self.access, &url, user.as_ref());
            parts.push(Self { url, access, commit: commit.to_owned(), folder });
        }
        Ok(parts)
    }
}

/// Where evaluation is not confined, KCL would follow a link out of the checkout.
fn remove_stray_links(root: &Path) -> io::Result<()> {
    for (link, _) in walk::walk(root)?.iter().filter(|(_, metadata)| metadata.is_symlink()) {
        if fs::read_link(link)?.is_absolute() || !link.canonicalize().is_ok_and(|target| target.starts_with(root)) {
            fs::remove_file(link)?;
        }
    }
    Ok(())
}

fn in_submodule(url: &Url, error: Error) -> Error {
    refused(format!("in the submodule {url}: {error}"))
}

fn refused(reason: impl std::fmt::Display) -> Error {
    Trouble::Refused(reason.to_string()).into()
}
