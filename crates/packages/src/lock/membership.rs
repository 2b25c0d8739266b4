//! How a revision enters the Lock and leaves it.
//!
//! Invariant: one entry for each source. A second package of that source stays out, and it alone is unhealthy.

use std::sync::Arc;

use flatplane_api::{
    lock::{self, Dependency, Package as Entry},
    package::{PACKAGE_LABEL, PackageKind},
};
use flatplane_object::Object;
use flatplane_plan::{ReadError, Reader, Write};

use super::{
    entries, report,
    standing::{Graph, Standing},
};
use crate::revisions::{is_active, is_manual};

/// Enters an active revision, and tells whether it has what it depends on.
pub async fn enter(reader: &dyn Reader, revision: &Object, dependencies: &[Dependency]) -> Result<Standing, ReadError> {
    let lock = reader.get(&lock::kind().named(lock::NAME)).await?;
    let (mut all, own) = (entries::read(lock.as_deref())?, entries::new(revision, dependencies));
    let standing = match admit(reader, revision, &own, &mut all).await? {
        None => Graph::new(&all).judge(&own, |source| report::reason(lock.as_ref()?, source)),
        Some(holder) => {
            all.retain(|entry| !entries::is_of(entry, revision));
            Standing { problem: Some(duplicate(revision, &holder)), ..Standing::default() }
        }
    };
    Ok(Standing { write: entries::write(lock.as_ref(), &all), ..standing })
}

/// Enters an active revision that is not pulled: a function that is built in, or has an endpoint. It installs nothing,
/// so any number of them may share a source, and dependencies are met by the first.
pub async fn record(reader: &dyn Reader, revision: &Object) -> Result<Option<Write>, ReadError> {
    let lock = reader.get(&lock::kind().named(lock::NAME)).await?;
    let mut all = entries::read(lock.as_deref())?;
    // Only the image could say what it depends on, so what was once read from it stays.
    let known = all.iter().find(|entry| entries::is_of(entry, revision)).map(|entry| entry.dependencies.as_slice());
    let own = entries::new(revision, known.unwrap_or_default());
    if admit(reader, revision, &own, &mut all).await?.is_some() {
        all.retain(|entry| !entries::is_of(entry, revision) || says_the_same(entry, &own));
    }
    Ok(entries::write(lock.as_ref(), &all))
}

/// Takes an inactive or deleted revision out.
///
/// Invariant: an upgrade leaves no gap. The entry stays until its successor replaces it, so that its dependents stay
/// healthy, its own wants still count, and no duplicate can take its place.
pub async fn leave(reader: &dyn Reader, revision: &Object) -> Result<Option<Write>, ReadError> {
    let lock = reader.get(&lock::kind().named(lock::NAME)).await?;
    let mut all = entries::read(lock.as_deref())?;
    let Some(own) = all.iter().find(|entry| entries::is_of(entry, revision)) else { return Ok(None) };
    let has_successor = |package: Arc<Object>| {
        !package.is_deleting()
            && !is_manual(&package)
            && !skips_resolution(&package)
            && entries::package_image(&package).source == entries::image(own).source
    };
    if !revision.is_deleting() && package_of(reader, revision).await?.is_some_and(has_successor) {
        return Ok(None);
    }
    all.retain(|entry| !entries::is_of(entry, revision));
    Ok(entries::write(lock.as_ref(), &all))
}

/// Puts `own` among `all`, in place of its predecessor. If another revision holds the source, returns that instead.
async fn admit(
    reader: &dyn Reader,
    revision: &Object,
    own: &Entry,
    all: &mut Vec<Entry>,
) -> Result<Option<Arc<Object>>, ReadError> {
    let (source, mut replaced) = (entries::image(own).source, Vec::new());
    let rivals = all.iter().filter(|entry| entries::image(entry).source == source);
    for rival in rivals.take_while(|entry| !entries::is_of(entry, revision)) {
        let gives_way = |holder: &Object| {
            let sibling =
                holder.kind() == revision.kind() && holder.label(PACKAGE_LABEL) == revision.label(PACKAGE_LABEL);
            holder.is_deleting() || (sibling && !is_active(holder))
        };
        match revision_of(reader, rival).await? {
            Some(holder) if !gives_way(&holder) => return Ok(Some(holder)),
            _ => replaced.push(rival.clone()),
        }
    }
    all.retain(|entry| !replaced.contains(entry));
    match all.iter_mut().find(|entry| entries::is_of(entry, revision)) {
        Some(entry) if says_the_same(entry, own) => {}
        // Only the first entry of a source counts, so one that changes its source must not jump the queue.
        _ => {
            all.retain(|entry| !entries::is_of(entry, revision));
            all.push(own.clone());
        }
    }
    Ok(None)
}

/// An older Crossplane names the kind in another way, which is as good.
fn says_the_same(a: &Entry, b: &Entry) -> bool {
    (&a.source, &a.version, &a.dependencies) == (&b.source, &b.version, &b.dependencies)
}

fn duplicate(revision: &Object, holder: &Object) -> String {
    let name = |revision: &Object| {
        let package = PackageKind::of(&revision.kind()).zip(revision.label(PACKAGE_LABEL));
        package.map_or_else(|| revision.id(), |(kind, name)| kind.kind().named(name))
    };
    let (source, ours, theirs) = (entries::revision_image(revision).source, name(revision), name(holder));
    if ours == theirs {
        return format!("{} is active too; deactivate one of the two", holder.id());
    }
    format!("{source} is already installed as {theirs}; a package can have only one name, so delete that or {ours}")
}

pub(super) async fn revision_of(reader: &dyn Reader, entry: &Entry) -> Result<Option<Arc<Object>>, ReadError> {
    for kind in entries::kinds(entry) {
        if let Some(revision) = reader.get(&kind.revision_kind().named(&entry.name)).await? {
            return Ok(Some(revision));
        }
    }
    Ok(None)
}

pub(super) async fn package_of(reader: &dyn Reader, revision: &Object) -> Result<Option<Arc<Object>>, ReadError> {
    match PackageKind::of(&revision.kind()).zip(revision.label(PACKAGE_LABEL)) {
        Some((kind, name)) => reader.get(&kind.kind().named(name)).await,
        None => Ok(None),
    }
}

pub(super) fn skips_resolution(package: &Object) -> bool {
    package.get(&["spec", "skipDependencyResolution"]) == Some(&true.into())
}
