//! What is below a package: its runtime config, its revisions and its dependencies.

use flatplane_api::{
    lock::{self, Dependency, Lock, PackageType},
    package::{PACKAGE_LABEL, PackageKind},
    runtime_config,
};
use flatplane_object::{Id, Kind, Object, Selector};
use flatplane_plan::{ReadError, Reader};
use flatplane_xpkg::names::{dns_label, source_and_version};

use super::{Dependencies, Options, Relation, Revisions, links::Link};

pub(super) async fn links(reader: &dyn Reader, kind: PackageKind, package: &Object, options: &Options) -> Vec<Link> {
    let mut links = Vec::from_iter(config(package).filter(|_| options.runtime_configs));
    if options.revisions != Revisions::None {
        let all = revisions(reader, kind, package).await.into_iter();
        links.extend(all.filter(|it| options.revisions == Revisions::All || it.relation == Relation::ActiveRevision));
    }
    if options.dependencies != Dependencies::None {
        links.extend(dependencies(reader, package).await.unwrap_or_else(|error| {
            vec![Link { id: lock::kind().named(lock::NAME), relation: Relation::Dependency, found: Some(error.into()) }]
        }));
    }
    links
}

fn config(package: &Object) -> Option<Link> {
    let (text, usual) = (|field| package.text(&["spec", "runtimeConfigRef", field]), runtime_config::kind());
    let kind = Kind::new(text("apiVersion").unwrap_or(usual.api_version()), text("kind").unwrap_or(usual.name()));
    Some(Link::to(kind.named(text("name")?), Relation::RuntimeConfig))
}

/// Oldest first.
async fn revisions(reader: &dyn Reader, kind: PackageKind, package: &Object) -> Vec<Link> {
    let selector = Selector::all(kind.revision_kind()).with_label(PACKAGE_LABEL, package.name());
    let mut revisions = match reader.list(&selector).await {
        Ok(revisions) => revisions,
        Err(error) => return vec![Link::unlisted(&selector.kind, None, Relation::ActiveRevision, error)],
    };
    revisions.sort_by_cached_key(|revision| {
        let number = revision.get(&["spec", "revision"]).and_then(|number| number.as_i64());
        (revision.text(&["metadata", "creationTimestamp"]).map(str::to_owned), number)
    });
    let relation = |revision: &Object| match revision.text(&["spec", "desiredState"]) {
        Some("Active") => Relation::ActiveRevision,
        _ => Relation::InactiveRevision,
    };
    revisions.iter().map(|revision| Link::listed(revision, relation(revision))).collect()
}

async fn dependencies(reader: &dyn Reader, package: &Object) -> Result<Vec<Link>, ReadError> {
    let Some(current) = package.text(&["status", "currentRevision"]) else { return Ok(Vec::new()) };
    let Some(lock) = reader.get(&lock::kind().named(lock::NAME)).await? else { return Ok(Vec::new()) };
    let lock: Lock = lock.decode().map_err(|error| ReadError::Failed(error.to_string()))?;
    let mut links = Vec::new();
    for dependency in lock.packages.iter().filter(|entry| entry.name == current).flat_map(|entry| &entry.dependencies) {
        // One of any other kind is invalid, and the revision says so.
        if let Some(kind) = kind_of(dependency) {
            links.push(Link::to(installed(reader, kind, dependency, &lock).await, Relation::Dependency));
        }
    }
    Ok(links)
}

fn kind_of(dependency: &Dependency) -> Option<PackageKind> {
    match (dependency.api_version.as_deref().zip(dependency.kind.as_deref()), dependency.r#type) {
        (Some((api_version, kind)), _) => PackageKind::of(&Kind::new(api_version, kind)),
        (None, Some(PackageType::Configuration)) => Some(PackageKind::Configuration),
        (None, Some(PackageType::Function)) => Some(PackageKind::Function),
        (None, Some(PackageType::Provider)) => Some(PackageKind::Provider),
        (None, None) => None,
    }
}

/// The package that meets `dependency`, under whatever name; or else the one that would be made for it.
async fn installed(reader: &dyn Reader, kind: PackageKind, dependency: &Dependency, lock: &Lock) -> Id {
    let wanted = source(&dependency.package);
    if let Some(entry) = lock.packages.iter().find(|entry| source(&entry.source) == wanted)
        && let Ok(Some(revision)) = reader.get(&kind.revision_kind().named(&entry.name)).await
        && let Some(name) = revision.label(PACKAGE_LABEL)
    {
        return kind.kind().named(name);
    }
    // A package that cannot be pulled is in no Lock, and is the very one to show.
    let packages = reader.list(&Selector::all(kind.kind())).await.unwrap_or_default();
    match packages.iter().find(|package| package.text(&["spec", "package"]).map(source) == Some(wanted)) {
        Some(package) => package.id(),
        None => kind.kind().named(&dns_label(wanted.split_once('/').map_or(wanted, |(_, repository)| repository))),
    }
}

/// A reference without its tag and its digest. It may have both.
fn source(reference: &str) -> &str {
    source_and_version(source_and_version(reference).0).0
}
