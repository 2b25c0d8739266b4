//! kcl.mod, and the `dependencies` of a step, which is one table of such a file.

use std::path::Path;

use flatplane_kcl_eval::Options;

use crate::{
    Settings,
    address::{self, Address},
    document::{Document, Item},
    error::{Position, Problem},
    git::{Checkout, Revision},
    lookup::Lookup,
    package::Wanted,
    profile::Profile,
};

#[derive(Debug, Default)]
pub(crate) struct Manifest {
    /// Sorted by name, which is the order that kpm takes them in.
    pub(crate) dependencies: Vec<Dependency>,
    pub(crate) profile: Profile,
    /// Whether `include` or `exclude` keeps some of the author's files out of what is published.
    pub(crate) filters_files: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Dependency {
    pub(crate) name: String,
    /// A local one's path is as written, so may be relative to the module that wants it.
    pub(crate) address: Address,
    pub(crate) position: Position,
}

impl Manifest {
    pub(crate) fn parse(text: &str, file: &str, settings: &Settings) -> Result<Self, Problem> {
        Self::read(&Document { file, text, first_line: 1 }, settings)
    }

    pub(crate) fn of_step(dependencies: &str, settings: &Settings) -> Result<Self, Problem> {
        let text = format!("[dependencies]\n{dependencies}");
        Self::read(&Document { file: "dependencies", text: &text, first_line: 0 }, settings)
    }

    fn read(document: &Document<'_>, settings: &Settings) -> Result<Self, Problem> {
        document.read(|top| {
            let mut manifest = Self::default();
            if let Some(package) = top.get("package")? {
                manifest.filters_files = package.get("include")?.or(package.get("exclude")?).is_some();
            }
            if let Some(profile) = top.get("profile")? {
                manifest.profile = read_profile(profile)?;
            }
            for item in top.get("dependencies")?.map(Item::entries).transpose()?.unwrap_or_default() {
                let address = read_address(item, settings).map_err(|problem| locate(problem, item))?;
                manifest.dependencies.push(Dependency {
                    name: item.key.to_owned(),
                    address,
                    position: item.position(),
                });
            }
            Ok(manifest)
        })
    }
}

/// Gives a bad address the line that it is on.
fn locate(problem: Problem, item: Item<'_>) -> Problem {
    match problem {
        Problem::Address(reason) => item.position().invalid(format!("dependency {}: {reason}", item.key)),
        problem => problem,
    }
}

fn read_profile(profile: Item<'_>) -> Result<Profile, Problem> {
    let arguments = profile.texts("arguments")?;
    let arguments = arguments.iter().filter_map(|argument| argument.split_once('=')).filter(|(key, _)| !key.is_empty());
    let options = Options {
        arguments: arguments.map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
        overrides: profile.texts("overrides")?,
        path_selectors: profile.texts("selectors")?,
        sort_keys: profile.flag("sort_keys")?,
        disable_none: profile.flag("disable_none")?,
        ..Options::default()
    };
    Ok(Profile { entries: profile.texts("entries")?, packages: Vec::new(), options })
}

fn read_address(item: Item<'_>, settings: &Settings) -> Result<Address, Problem> {
    if let Some(version) = item.as_text() {
        return by_version(item.key, Some(version).filter(|version| !version.is_empty()), settings);
    }
    if !item.is_table() {
        return Err(item.must_be("a version in quotes, or a table with oci, git or path"));
    }
    let (package, version, tag) = (item.text("package")?, item.text("version")?, item.text("tag")?);
    let address = if let Some(path) = item.text("path")? {
        Address::local(&path, Path::new(&path).to_owned())
    } else if let Some(url) = item.text("git")? {
        git_address(&url, tag, item.text("commit")?, item.text("branch")?)?
    } else if let Some(url) = item.text("oci")? {
        let url = url.replacen("oci:///", &format!("oci://{}/", settings.default_registry), 1);
        Address::oci(&url, tag.as_deref())?
    } else if let Some(repository) = item.text("repo")? {
        let registry = item.text("reg")?.unwrap_or_else(|| settings.default_registry.to_string());
        Address::oci(&format!("oci://{registry}/{repository}"), tag.as_deref())?
    } else if package.is_some() || version.is_some() {
        return by_version(package.as_deref().unwrap_or(item.key), version.as_deref(), settings);
    } else if item.entries()?.iter().any(|entry| entry.is_table()) {
        return Err(address::invalid("a name with a dot in it must be in quotes"));
    } else {
        return Err(address::invalid("it needs one of version, oci, git and path"));
    };
    let wanted = (package.is_some() || version.is_some())
        .then(|| Wanted { name: package.unwrap_or_else(|| item.key.to_owned()), version });
    Ok(Address { package: wanted.or(address.package), ..address })
}

/// A module of the default registry, where its version is its tag.
fn by_version(name: &str, version: Option<&str>, settings: &Settings) -> Result<Address, Problem> {
    let path = [settings.default_repository.trim_matches('/'), name].join("/");
    Address::oci(&format!("oci://{}/{}", settings.default_registry, path.trim_start_matches('/')), version)
}

pub(crate) fn git_address(
    url: &str,
    tag: Option<String>,
    commit: Option<String>,
    branch: Option<String>,
) -> Result<Address, Problem> {
    // kpm takes each as go-getter's `ref`, so a tag may name a branch, and a branch a commit.
    let revision = match (tag, commit, branch) {
        (None, None, None) => Revision::Head,
        (Some(name), None, None) => Revision::Tag(name),
        (None, Some(name), None) => Revision::Any(name),
        (None, None, Some(name)) => Revision::Branch(name),
        _ => return Err(address::invalid("it may have only one of tag, commit and branch")),
    };
    let name = address::shown(url) + &revision.name().map(|name| format!("?ref={name}")).unwrap_or_default();
    // To kpm, git:// is a way to say that an https:// URL is a repository.
    let url = url.strip_prefix("git://").map_or_else(|| url.to_owned(), |rest| format!("https://{rest}"));
    let (url, subdir) = address::split_repository(&url)?;
    Ok(Address { name, lookup: Lookup::Git(Checkout::new(&url, revision)?), subdir, package: None })
}
