//! What can go wrong. These texts go into conditions, so they hold no secret and do not vary from try to try.

use flatplane_api::{image_config, package::PackageKind};
use flatplane_plan::ReadError;

use crate::CROSSPLANE_VERSION;

/// The result of most of this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a package cannot be had or used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's text says what it is")]
pub enum Error {
    #[error(transparent)]
    Registry(#[from] flatplane_oci::Error),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    ImageConfig(#[from] image_config::Invalid),
    #[error("cannot use the pull secret {secret}: {why}")]
    PullSecret { secret: String, why: String },
    #[error("{image} is not in the cache and packagePullPolicy is Never; set it to IfNotPresent")]
    NotCached { image: String },
    #[error("signature verification failed for {image} under the ImageConfig {config}: {why}")]
    Signature { image: String, config: String, why: String },
    #[error("{image} is not a package: it has no package.yaml; build one with `flatplane xpkg build`")]
    NotAPackage { image: String },
    /// `place` is a file, with a line if there is one.
    #[error("{place}: {why}")]
    Invalid { place: String, why: String },
    #[error("the package is a {}, not a {}; install it as one", found.name(), wanted.name())]
    WrongKind { wanted: PackageKind, found: PackageKind },
    #[error(
        "package is not compatible with Crossplane version (v{CROSSPLANE_VERSION}): it asks for {wanted}; choose \
         another version of it, or set ignoreCrossplaneConstraints"
    )]
    Incompatible { wanted: String },
}

impl Error {
    /// Whether the registry gave no answer, so that nothing follows about the package.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Registry(error) if error.is_outage())
    }

    pub(crate) fn invalid(place: impl ToString, why: impl ToString) -> Self {
        Self::Invalid { place: place.to_string(), why: why.to_string() }
    }
}
