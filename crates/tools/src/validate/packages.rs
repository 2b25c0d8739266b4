//! Definitions from the packages that extensions name, and from those that they depend on.

use std::collections::{BTreeSet, VecDeque};

use flatplane_api::package::PackageKind;
use flatplane_object::semver::{Constraints, Version};
use flatplane_xpkg::{Dependency, Fetcher, Meta, PullPolicy, names::source_and_version};

use super::definitions::Definitions;
use crate::{
    Error,
    files::Source,
    render::{Notes, memory::Memory},
};

struct Wanted {
    source: String,
    version: Pin,
    /// The place in the files that leads to it.
    place: String,
}

enum Pin {
    /// A tag or a digest.
    Exact(String),
    Range(String),
}

/// Pulls packages for as long as a kind lacks its definition. Of a source, only the first version named is pulled.
pub(super) async fn load(
    extensions: &[Source],
    definitions: &mut Definitions,
    registries: flatplane_oci::Client,
    notes: Notes<'_>,
) -> Result<(), Error> {
    let mut queue = named(extensions)?;
    // There is no cluster to read ImageConfigs and pull secrets from. Docker's logins count.
    let (fetcher, cluster) = (Fetcher::new(registries, "", ""), Memory::new([].into_iter(), &[]));
    let mut seen = BTreeSet::new();
    while let Some(Wanted { source, version, place }) = queue.pop_front().filter(|_| definitions.lacks_any()) {
        if !seen.insert(source.clone()) {
            continue;
        }
        let failed = |why: String| Error(format!("{place}: cannot read the package {source}: {why}"));
        let unpulled = |error: flatplane_xpkg::Error| failed(error.to_string());
        let version = match version {
            Pin::Exact(version) => version,
            Pin::Range(range) => {
                highest(&range, fetcher.tags(&cluster, &source).await.map_err(unpulled)?.value).map_err(failed)?
            }
        };
        let reference = format!("{source}{}{version}", if version.contains(':') { '@' } else { ':' });
        notes(format!("reading {reference}"));
        let image = fetcher.resolve(&cluster, &reference, &[], PullPolicy::IfNotPresent).await.map_err(unpulled)?;
        let package = fetcher.get(&cluster, &image).await.map_err(unpulled)?;
        for object in package.contents() {
            let object = object.map_err(unpulled)?;
            definitions.add(&object).map_err(|error| failed(format!("{}: {error}", object.id())))?;
        }
        queue.extend(package.meta.dependencies.iter().map(|it| Wanted::dependency(it, place.clone())));
    }
    Ok(())
}

/// The packages that are installed by name, and then the dependencies of meta objects.
fn named(extensions: &[Source]) -> Result<VecDeque<Wanted>, Error> {
    let (mut installed, mut dependencies) = (VecDeque::new(), Vec::new());
    for extension in extensions {
        let object = extension.object();
        if PackageKind::of(&object.kind()).is_some() {
            extension.require(&["spec.package"])?;
            let (source, version) = source_and_version(object.text(&["spec", "package"]).unwrap_or_default());
            let is_range = version.contains(['<', '>', '=', '~', '^', '*', ' ']);
            let version = if is_range { Pin::Range(version.to_owned()) } else { Pin::Exact(version.to_owned()) };
            installed.push_back(Wanted { source: source.to_owned(), version, place: extension.place("spec.package") });
        } else if let Some(meta) = Meta::of(object) {
            let meta = meta.map_err(|why| extension.error("spec", why))?;
            let each = |(at, it)| Wanted::dependency(it, extension.place(&format!("spec.dependsOn[{at}]")));
            dependencies.extend(meta.dependencies.iter().enumerate().map(each));
        }
    }
    installed.extend(dependencies);
    Ok(installed)
}

impl Wanted {
    fn dependency(dependency: &Dependency, place: String) -> Self {
        let text = dependency.constraints.trim().to_owned();
        let version = if text.starts_with("sha256:") { Pin::Exact(text) } else { Pin::Range(text) };
        Self { source: source_and_version(&dependency.package).0.to_owned(), version, place }
    }
}

/// The tag that a new install would choose. `v1` and `v1.2` are names that move, and are not chosen.
fn highest(range: &str, tags: Vec<String>) -> Result<String, String> {
    let constraints: Constraints =
        range.parse().map_err(|_| format!("{range:?} is not a version constraint; write a range such as >=v1.2.0"))?;
    let releases = tags.into_iter().filter_map(|tag| Some((tag.parse::<Version>().ok()?, tag)));
    let fitting = releases.filter(|(it, tag)| it.to_string() == tag.trim_start_matches('v') && constraints.allows(it));
    let best = fitting.max_by(|(one, _), (other, _)| one.precedence(other));
    best.map(|(_, tag)| tag).ok_or_else(|| format!("no tag fits {range}"))
}
