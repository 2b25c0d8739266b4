//! What a package says about itself. Every version of its meta object has the same fields.

use flatplane_api::{lock::PackageType, package::PackageKind};
use flatplane_object::{
    Labels, Object,
    semver::{Constraints, Version},
};
use serde::Deserialize;

use crate::{Dependency, Error, Result};

/// The release of Crossplane that Flatplane stands in for.
pub const CROSSPLANE_VERSION: &str = "2.3.4";

/// A package's meta object.
#[derive(Clone, Debug)]
pub struct Meta {
    /// What kind of package it is.
    pub kind: PackageKind,
    /// Its own name, which need not be the one that it is installed under.
    pub name: String,
    /// For its revision.
    pub labels: Labels,
    /// For its revision.
    pub annotations: Labels,
    /// What it can do. A function that does not say can compose.
    pub capabilities: Vec<String>,
    /// The versions of Crossplane that it works with, as a valid constraint.
    pub crossplane: Option<String>,
    /// What it needs, spelt as the Lock has it.
    pub dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Written {
    metadata: Option<Metadata>,
    spec: Option<Spec>,
}

#[derive(Default, Deserialize)]
struct Metadata {
    name: Option<String>,
    labels: Option<Labels>,
    annotations: Option<Labels>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    crossplane: Option<Crossplane>,
    depends_on: Option<Vec<DependsOn>>,
    capabilities: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Crossplane {
    version: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DependsOn {
    api_version: Option<String>,
    kind: Option<String>,
    package: Option<String>,
    configuration: Option<String>,
    provider: Option<String>,
    function: Option<String>,
    version: Option<String>,
}

impl Meta {
    /// Reads `object`, if it is a package's meta object.
    pub fn of(object: &Object) -> Option<Result<Self, String>> {
        crate::kinds::meta(&object.kind()).map(|kind| Self::read(kind, object))
    }

    pub(crate) fn read(kind: PackageKind, object: &Object) -> Result<Self, String> {
        let Written { metadata, spec } = object.decode().map_err(|error| error.to_string())?;
        let (metadata, spec) = (metadata.unwrap_or_default(), spec.unwrap_or_default());
        let crossplane = spec.crossplane.map(|crossplane| crossplane.version);
        if let Some(text) = crossplane.as_ref().filter(|text| text.parse::<Constraints>().is_err()) {
            return Err(format!("spec.crossplane.version: {text:?} is not a range of versions, such as >=v2.0.0"));
        }
        let dependency = |(index, written): (usize, DependsOn)| {
            written.into_dependency().ok_or_else(|| {
                format!("spec.dependsOn[{index}] needs apiVersion, kind and package, or else configuration, provider or function")
            })
        };
        let composes = || Vec::from_iter((kind == PackageKind::Function).then(|| "composition".to_owned()));
        Ok(Self {
            kind,
            name: metadata.name.unwrap_or_default(),
            labels: metadata.labels.unwrap_or_default(),
            annotations: metadata.annotations.unwrap_or_default(),
            capabilities: spec.capabilities.unwrap_or_else(composes),
            crossplane,
            dependencies: spec
                .depends_on
                .into_iter()
                .flatten()
                .enumerate()
                .map(dependency)
                .collect::<Result<_, _>>()?,
        })
    }

    /// Refuses a package that is installed as another kind than it is.
    pub fn check_kind(&self, wanted: PackageKind) -> Result<()> {
        if self.kind == wanted { Ok(()) } else { Err(Error::WrongKind { wanted, found: self.kind }) }
    }

    /// Refuses a package that does not work with [`CROSSPLANE_VERSION`].
    pub fn check_crossplane(&self) -> Result<()> {
        let Some(wanted) = &self.crossplane else { return Ok(()) };
        match (wanted.parse::<Constraints>(), CROSSPLANE_VERSION.parse::<Version>()) {
            (Ok(constraints), Ok(ours)) if constraints.allows(&ours) => Ok(()),
            _ => Err(Error::Incompatible { wanted: wanted.clone() }),
        }
    }
}

/// Whether `wanted` is among the capabilities. Case and punctuation do not count, so `SafeStart` is `safe-start`.
pub fn has_capability(capabilities: &[impl AsRef<str>], wanted: &str) -> bool {
    let plain = |text: &str| text.replace(|c: char| !c.is_ascii_alphanumeric(), "").to_ascii_lowercase();
    capabilities.iter().any(|capability| plain(capability.as_ref()) == plain(wanted))
}

impl DependsOn {
    fn into_dependency(self) -> Option<Dependency> {
        let constraints = self.version.unwrap_or_default();
        if let (api_version @ Some(_), kind @ Some(_), Some(package)) = (self.api_version, self.kind, self.package) {
            return Some(Dependency { package, api_version, kind, r#type: None, constraints });
        }
        let (package, of) = (self.configuration.zip(Some(PackageType::Configuration)))
            .or(self.provider.zip(Some(PackageType::Provider)))
            .or(self.function.zip(Some(PackageType::Function)))?;
        Some(Dependency { package, api_version: None, kind: None, r#type: Some(of), constraints })
    }
}
