//! kcl.mod.lock: the sums that a module's author saw, and the versions that were vendored.
//!
//! kpm chooses versions by kcl.mod alone and then rewrites the lock, so an entry for something else is stale, not wrong.

use std::{collections::BTreeMap, io, os::unix::ffi::OsStrExt, path::Path};

use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

use crate::{
    Settings,
    address::Address,
    bounds::Bounds,
    document::{Document, Item},
    error::{Mismatch, Position, Problem},
    git::Revision,
    lookup::Lookup,
    manifest,
    module::Module,
    version, walk,
};

const FILTERED: &str = "kpm also sums the files that the module's include or exclude keeps from being published, so \
    only its publisher's word vouches for them; name it by digest to be sure";
const KEPT: &str = "either the tag has moved, or kpm kept the sum of another tag with the same version; if the files \
    are right, delete that entry and run `kcl mod update`";
/// kpm leaves out each path with `.git` in it, and so every file of a folder called `NAME.git`.
const SUM_OF_NOTHING: &str = "47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=";

/// What a lock says of a dependency's files.
pub(crate) enum Verdict {
    Same,
    /// kpm writes such a lock for the right files too, for this reason.
    Unproven(Mismatch, &'static str),
    Wrong(Mismatch),
}

#[derive(Debug, Default)]
pub(crate) struct Lock(BTreeMap<String, Entry>);

#[derive(Debug, Default)]
pub(crate) struct Entry {
    /// `None` for a folder, and for what some versions of kpm wrote of a module of the default registry.
    pub(crate) address: Option<Address>,
    version: Option<String>,
    sum: Option<(String, Position)>,
}

impl Lock {
    /// Empty if the module has none.
    pub(crate) fn of(module: &Module, settings: &Settings) -> Result<Self, Problem> {
        module.read("kcl.mod.lock")?.map_or(Ok(Self::default()), |(text, file)| Self::parse(&text, &file, settings))
    }

    pub(crate) fn parse(text: &str, file: &str, settings: &Settings) -> Result<Self, Problem> {
        Document { file, text, first_line: 1 }.read(|top| {
            let items = top.get("dependencies")?.map(Item::entries).transpose()?.unwrap_or_default();
            let entries = items.into_iter().map(|item| Ok((item.key.to_owned(), Entry::read(item, settings)?)));
            entries.collect::<Result<_, Problem>>().map(Self)
        })
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Entry> {
        self.0.get(name)
    }

    /// Compares the files of the dependency `name` with the sum, if there is one for them.
    pub(crate) async fn compare(&self, name: &str, module: &Module) -> Result<Option<Verdict>, Problem> {
        let Some((entry, origin)) = self.get(name).zip(module.origin.as_ref()) else { return Ok(None) };
        let Some((expected, position)) = entry.sum_for(&origin.lookup, &origin.tag) else { return Ok(None) };
        let root = origin.root.clone();
        let found =
            origin.sum.get_or_try_init(async || crate::blocking(move || sum(&root)).await?.map_err(Problem::Io));
        let found = found.await?;
        if found == expected {
            return Ok(Some(Verdict::Same));
        }
        let mismatch = Mismatch { position: position.clone(), expected: expected.clone(), found: found.clone() };
        let is_claimed = origin.claimed_sum.as_ref() == Some(expected);
        let is_version = entry.version.as_ref().is_none_or(|version| version::same(version, &origin.tag));
        Ok(Some(match (is_claimed, is_version) {
            (true, _) if module.manifest.filters_files => Verdict::Unproven(mismatch, FILTERED),
            (false, false) => Verdict::Unproven(mismatch, KEPT),
            _ => Verdict::Wrong(mismatch),
        }))
    }
}

impl Entry {
    fn read(item: Item<'_>, settings: &Settings) -> Result<Self, Problem> {
        let address = if let Some(url) = item.text("url")? {
            Some(manifest::git_address(&url, item.text("git_tag")?, item.text("commit")?, item.text("branch")?))
        } else if let Some(repository) = item.text("repo")? {
            let registry = item.text("reg")?.unwrap_or_else(|| settings.default_registry.to_string());
            Some(Address::oci(&format!("oci://{registry}/{repository}"), item.text("oci_tag")?.as_deref()))
        } else {
            None
        };
        // No dependency can have an address that is not valid, so such an entry is stale.
        let Ok(address) = address.transpose() else { return Ok(Self::default()) };
        let sum = item.text("sum")?.filter(|sum| sum != SUM_OF_NOTHING).zip(item.get("sum")?.map(Item::position));
        Ok(Self { address, version: item.text("version")?, sum })
    }

    /// The sum, if this entry is for that tag. A branch is meant to change, and a commit proves more than a sum does.
    fn sum_for(&self, lookup: &Lookup, tag: &str) -> Option<&(String, Position)> {
        let is_tag = |version| version::same(version, tag);
        let same_place = match (self.address.as_ref().map(|address| &address.lookup), lookup) {
            (None, Lookup::Oci(_)) => self.version.as_deref().is_some_and(is_tag),
            (Some(Lookup::Oci(locked)), Lookup::Oci(used)) => {
                (&locked.host, &locked.repository) == (&used.host, &used.repository)
                    && locked.tag.as_ref().map_or(self.version.as_deref().is_none_or(is_tag), |locked| locked == tag)
            }
            (Some(Lookup::Git(locked)), Lookup::Git(used)) => {
                matches!(used.revision, Revision::Tag(_))
                    && (&locked.url, &locked.revision) == (&used.url, &used.revision)
            }
            _ => false,
        };
        self.sum.as_ref().filter(|_| same_place)
    }
}

/// kpm's sum: the SHA-256 of the files' contents, end to end, but for paths with `.git` or `.tar` anywhere in them.
fn sum(root: &Path) -> io::Result<String> {
    let (mut digest, bounds) = (Sha256::new(), Bounds::Tree(root.to_owned()));
    for (path, metadata) in walk::walk(root)? {
        let relative = path.strip_prefix(root).unwrap_or(&path).as_os_str().as_bytes();
        if relative.windows(4).any(|part| part == b".git" || part == b".tar") {
            continue;
        }
        if metadata.is_file() || (metadata.is_symlink() && bounds.resolve(&path, "").is_ok_and(|end| end.is_file())) {
            walk::stream(&path, |piece| digest.update(piece))?;
        }
    }
    Ok(BASE64_STANDARD.encode(digest.finalize()))
}
