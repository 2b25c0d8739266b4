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
    error::{Position, Problem},
    git::Revision,
    lookup::Lookup,
    manifest,
    module::Module,
    version, walk,
};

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
        let sum = item.text("sum")?.zip(item.get("sum")?.map(Item::position));
        Ok(Self { address, version: item.text("version")?, sum })
    }

    /// Compares a module's files with the sum.
    pub(crate) async fn verify(&self, module: &Module) -> Result<(), Problem> {
        let Some(origin) = &module.origin else { return Ok(()) };
        let Some((expected, position)) = self.sum_for(&origin.lookup, &origin.tag) else { return Ok(()) };
        // kpm sums the author's folder, not what it publishes. If they differ by design, only the claim can be checked.
        if module.manifest.filters_files && origin.claimed_sum.as_ref() == Some(expected) {
            return Ok(());
        }
        let root = origin.root.clone();
        let found = crate::blocking(move || sum(&root)).await?.map_err(Problem::Io)?;
        if found == *expected {
            return Ok(());
        }
        Err(Problem::Sum { position: position.clone(), expected: expected.clone(), found })
    }

    /// The sum that a dependency must have, if this entry has one that can only have been made from it.
    ///
    /// kpm keeps an old sum for as long as the module's own version stays the same, so a sum is tied to a tag only if
    /// that tag is the version. A branch and a folder are meant to change, and a commit proves more than a sum does.
    fn sum_for(&self, lookup: &Lookup, tag: &str) -> Option<&(String, Position)> {
        let same_place = match (self.address.as_ref().map(|address| &address.lookup), lookup) {
            (None, Lookup::Oci(_)) => self.version.is_some(),
            (Some(Lookup::Oci(locked)), Lookup::Oci(used)) => {
                (&locked.host, &locked.repository) == (&used.host, &used.repository)
                    && locked.tag.as_ref().is_none_or(|locked| locked == tag)
            }
            (Some(Lookup::Git(locked)), Lookup::Git(used)) => {
                matches!(used.revision, Revision::Tag(_))
                    && (&locked.url, &locked.revision) == (&used.url, &used.revision)
            }
            _ => false,
        };
        let tied = self.version.as_ref().is_none_or(|version| version::same(version, tag));
        self.sum.as_ref().filter(|_| same_place && tied)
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
