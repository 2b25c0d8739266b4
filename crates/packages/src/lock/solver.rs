//! Which packages are to be installed or moved, and which cannot be. No registry is asked here.

use std::collections::BTreeMap;

use flatplane_api::{lock::Package as Entry, package::PackageKind};
use flatplane_object::Id;
use flatplane_xpkg::names::dns_label;

use super::{
    choice::{Gates, Question},
    entries,
    image::Image,
    standing::Graph,
    want::{self, Want},
};

/// An entry, and what the cluster says of it.
#[derive(Clone, Debug)]
pub(super) struct Member {
    pub(super) entry: Entry,
    /// The package that its revision belongs to.
    pub(super) package: Option<Id>,
    /// It is not about to be replaced or deleted.
    pub(super) settled: bool,
}

/// A Configuration, Function or Provider, whether or not it has an entry.
#[derive(Clone, Debug)]
pub(super) struct Package {
    pub(super) id: Id,
    pub(super) image: Image,
    pub(super) deleting: bool,
    pub(super) skips_resolution: bool,
}

/// For each source that is in trouble, why.
pub(super) type Problems = BTreeMap<String, String>;

/// What follows from the cluster alone.
#[derive(Debug, Default)]
pub(super) struct Assessment {
    pub(super) problems: Problems,
    /// The packages for which a version must be chosen.
    pub(super) questions: Vec<Question>,
}

pub(super) fn assess(members: &[Member], packages: &[Package], gates: Gates) -> Assessment {
    let graph = Graph::new(members.iter().map(|member| &member.entry));
    let (mut assessment, mut wanted) = (Assessment::default(), BTreeMap::<String, Vec<Want>>::new());
    for Member { entry, settled, .. } in members {
        let cycle = graph.cycle(entry);
        // A cycle moves nothing, or its members could push each other up and down for ever.
        let (presses, mut faults) = (*settled && cycle.is_none(), Vec::from_iter(cycle));
        for dependency in &entry.dependencies {
            match Want::read(entry, dependency) {
                Ok(want) => wanted.entry(want.source.clone()).or_default().push(Want { presses, ..want }),
                Err(why) => faults.push(why),
            }
        }
        if !faults.is_empty() {
            assessment.problems.insert(entries::image(entry).source, faults.join("; "));
        }
    }
    for (source, wants) in wanted {
        let verdict = match members.iter().find(|member| entries::image(&member.entry).source == source) {
            Some(member) => installed(member, wants, packages, gates),
            None => missing(&source, wants, packages),
        };
        match verdict {
            Ok(question) => assessment.questions.extend(question),
            Err(why) => drop(assessment.problems.insert(source, why)),
        }
    }
    assessment
}

fn installed(
    member: &Member,
    wants: Vec<Want>,
    packages: &[Package],
    gates: Gates,
) -> Result<Option<Question>, String> {
    let fits = |image: &Image| wants.iter().all(|want| want.allows(image));
    let image = entries::image(&member.entry);
    let package = packages.iter().find(|package| Some(&package.id) == member.package.as_ref());
    let package = package.filter(|package| !package.deleting && package.image.source == image.source);
    // The package is ahead of its entry while an upgrade is under way.
    if fits(&image) || package.is_some_and(|package| fits(&package.image)) {
        return Ok(None);
    }
    let who = want::describe(&wants);
    match package {
        Some(Package { id, .. }) if !gates.upgrades => {
            Err(format!("{who}; edit {id}, since dependency upgrades are off"))
        }
        Some(Package { id, image, .. }) if wants.iter().any(|want| want.presses && !want.allows(image)) => {
            Ok(Some(Question { id: id.clone(), source: image.source.clone(), current: Some(image.clone()), wants }))
        }
        _ => Err(who),
    }
}

/// Invariant: no duplicate is installed. A package of any kind and name stands for its source, entry or not.
fn missing(source: &str, wants: Vec<Want>, packages: &[Package]) -> Result<Option<Question>, String> {
    match packages.iter().find(|package| package.image.source == source) {
        Some(Package { id, skips_resolution: true, .. }) => {
            return Err(format!("{id} sets skipDependencyResolution, which keeps it out of the Lock"));
        }
        Some(_) => return Ok(None),
        None => {}
    }
    let Some(kind) = wants.iter().find(|want| want.presses).map(|want| want.kind) else { return Ok(None) };
    if wants.iter().any(|want| want.kind != kind) {
        let each = wants.iter().map(|want| format!("{} wants a {}", want.by, want.kind.name()));
        return Err(format!("its kind is in dispute: {}", each.collect::<Vec<_>>().join(", ")));
    }
    let id = default_id(kind, source);
    if let Some(Package { image, .. }) = packages.iter().find(|package| package.id == id) {
        return Err(format!("its name is taken: {id} is {image}; install it under another name, or delete that"));
    }
    Ok(Some(Question { id, source: source.to_owned(), current: None, wants }))
}

/// A dependency is named for its repository.
fn default_id(kind: PackageKind, source: &str) -> Id {
    kind.kind().named(&dns_label(source.split_once('/').map_or(source, |(_, repository)| repository)))
}

#[cfg(test)]
mod tests;
