//! What one package asks of another.

use flatplane_api::{
    lock::{Dependency, Package as Entry},
    package::PackageKind,
};
use flatplane_object::semver::Constraints;
use flatplane_oci::Reference;

use super::{entries, image::Image};

/// A dependency that is well formed.
#[derive(Clone, Debug)]
pub(super) struct Want {
    /// The revision that has it.
    pub(super) by: String,
    pub(super) kind: PackageKind,
    pub(super) source: String,
    pub(super) constraint: Constraint,
    /// The constraint as it was written.
    pub(super) text: String,
    /// Whether a package may be installed or moved for its sake. If not, it only narrows the choice.
    pub(super) presses: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Constraint {
    Digest(String),
    Range(Constraints),
}

/// The package that `dependency` names.
pub(super) fn source(dependency: &Dependency) -> String {
    Image::parse(&dependency.package).source
}

impl Want {
    /// `entry`'s dependency, or what is wrong with it.
    ///
    /// Invariant: a dependency creates nothing but a package. No other kind can be expressed from here on.
    pub(super) fn read(entry: &Entry, dependency: &Dependency) -> Result<Self, String> {
        let Dependency { package, api_version, kind, r#type, constraints } = dependency;
        let invalid = |why: String| format!("invalid dependency {package:?}: {why}");
        let kind = entries::named_kind(api_version.as_deref(), kind.as_deref(), *r#type).ok_or_else(|| {
            invalid("its kind must be Configuration, Function or Provider, in pkg.crossplane.io".into())
        })?;
        let source = source(dependency);
        if !source.split_once('/').is_some_and(|(host, _)| host.contains('.')) {
            return Err(invalid("it names no registry; write REGISTRY/REPOSITORY".into()));
        }
        source.parse::<Reference>().map_err(|error| invalid(error.to_string()))?;
        let text = constraints.trim().to_owned();
        let is_hash = |hex: &str| hex.len() == 64 && hex.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        let constraint = match text.strip_prefix("sha256:") {
            Some(hex) if is_hash(hex) => Constraint::Digest(text.clone()),
            Some(_) => return Err(invalid(format!("{text:?} is not a digest; write sha256: and 64 hex digits"))),
            None => Constraint::Range(text.parse().map_err(|_| {
                invalid(format!("{text:?} is not a version constraint; write a range such as >=v1.2.0, or a digest"))
            })?),
        };
        Ok(Self { by: entry.name.clone(), kind, source, constraint, text, presses: true })
    }

    /// The well-formed dependencies of `entry`.
    #[cfg(test)]
    pub(super) fn all(entry: &Entry) -> impl Iterator<Item = Self> {
        entry.dependencies.iter().filter_map(|dependency| Self::read(entry, dependency).ok())
    }

    pub(super) fn allows(&self, image: &Image) -> bool {
        match &self.constraint {
            Constraint::Digest(digest) => image.digest.as_ref() == Some(digest),
            Constraint::Range(range) => image.version().is_some_and(|version| range.allows(&version)),
        }
    }
}

/// Who wants what, for a person.
pub(super) fn describe<'a>(wants: impl IntoIterator<Item = &'a Want>) -> String {
    let mut parts: Vec<String> = wants.into_iter().map(|want| format!("{} wants {}", want.by, want.text)).collect();
    parts.sort();
    parts.join(", ")
}
