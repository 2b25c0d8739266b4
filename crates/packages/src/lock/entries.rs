//! Reading and writing the Lock's entries.

use std::sync::Arc;

use flatplane_api::{
    lock::{self, Dependency, Package as Entry, PackageType},
    package::PackageKind,
};
use flatplane_object::{Kind, Object};
use flatplane_plan::{Action, ReadError, Write, skip::Part};
use serde_json::json;

use super::image::Image;

pub(super) fn read(lock: Option<&Object>) -> Result<Vec<Entry>, ReadError> {
    let decoded = lock.map(Object::decode::<lock::Lock>).transpose();
    let decoded = decoded.map_err(|error| ReadError::Failed(format!("cannot read the Lock: {error}")))?;
    Ok(decoded.map(|lock| lock.packages).unwrap_or_default())
}

/// The write that gives the Lock these entries, and makes it if need be.
pub(super) fn write(live: Option<&Arc<Object>>, entries: &[Entry]) -> Option<Write> {
    let mut next = live.map_or_else(|| Object::new(&lock::kind().named(lock::NAME)), |live| (**live).clone());
    if next.items(&["packages"]).is_empty() && entries.is_empty() {
        return None;
    }
    next.set_or_remove(&["packages"], (!entries.is_empty()).then(|| json!(entries)));
    match live {
        Some(live) => Some(Action::update(live, next, Part::Main)?.to("update the Lock")),
        None => Some(Action::Create(Arc::new(next)).to("create the Lock")),
    }
}

/// The entry of `revision`.
pub(super) fn new(revision: &Object, dependencies: &[Dependency]) -> Entry {
    let kind = PackageKind::of(&revision.kind()).map(PackageKind::kind);
    let (source, version) = revision_image(revision).entry_fields();
    Entry {
        name: revision.name().to_owned(),
        api_version: kind.as_ref().map(|kind| kind.api_version().to_owned()),
        kind: kind.as_ref().map(|kind| kind.name().to_owned()),
        r#type: None,
        source,
        version,
        dependencies: dependencies.to_vec(),
    }
}

pub(super) fn image(entry: &Entry) -> Image {
    Image::at(&entry.source, &entry.version)
}

pub(super) fn revision_image(revision: &Object) -> Image {
    Image::parse(revision.text(&["spec", "image"]).unwrap_or_default())
}

pub(super) fn package_image(package: &Object) -> Image {
    Image::parse(package.text(&["spec", "package"]).unwrap_or_default())
}

/// The kinds that the entry's package may have: one, unless the entry does not say.
pub(super) fn kinds(entry: &Entry) -> Vec<PackageKind> {
    named_kind(entry.api_version.as_deref(), entry.kind.as_deref(), entry.r#type)
        .map_or_else(|| PackageKind::ALL.to_vec(), |kind| vec![kind])
}

/// Whether `entry` is `revision`'s. Names are unique only within a kind.
pub(super) fn is_of(entry: &Entry, revision: &Object) -> bool {
    entry.name == revision.name() && PackageKind::of(&revision.kind()).is_some_and(|kind| kinds(entry).contains(&kind))
}

/// The kind of package that is named in either of the two ways, unless it is anything else.
pub(super) fn named_kind(
    api_version: Option<&str>,
    kind: Option<&str>,
    legacy: Option<PackageType>,
) -> Option<PackageKind> {
    match (api_version.zip(kind), legacy) {
        (Some((api_version, kind)), _) => {
            PackageKind::ALL.into_iter().find(|known| known.kind().same_type(&Kind::new(api_version, kind)))
        }
        (None, Some(PackageType::Configuration)) => Some(PackageKind::Configuration),
        (None, Some(PackageType::Function)) => Some(PackageKind::Function),
        (None, Some(PackageType::Provider)) => Some(PackageKind::Provider),
        (None, None) => None,
    }
}
