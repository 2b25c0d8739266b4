//! The functions that run in process, and the packages that they stand in for.
//!
//! A built-in answers as one release of the real function does, quirks included: a child that it left out would be
//! deleted. Where the real function would crash or run out of memory, the built-in reports a result.

mod auto_ready;
mod patch_and_transform;
mod sdk;

use std::sync::Arc;

use flatplane_function::Function;

/// Where the real functions' authors publish. A package of the same name anywhere else is somebody else's code.
const PUBLISHERS: [&str; 3] =
    ["xpkg.crossplane.io/crossplane-contrib", "ghcr.io/crossplane-contrib", "xpkg.upbound.io/crossplane-contrib"];

/// A function that needs no image and no Pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Builtin {
    /// Marks children as ready when their observed state says so.
    AutoReady,
    /// Makes children from templates and patches.
    PatchAndTransform,
}

/// What the real functions take as command-line flags. The defaults are theirs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// auto-ready's feature gate `CELHealthcheckCustomizations`. While it is off, an input's CEL checks are ignored.
    pub cel_health_checks: bool,
}

impl Builtin {
    /// Every built-in.
    pub const ALL: [Self; 2] = [Self::AutoReady, Self::PatchAndTransform];

    /// The built-in that stands in for this OCI reference, whatever its tag and digest.
    pub fn for_package(package: &str) -> Option<Self> {
        let (publisher, image) = package.rsplit_once('/')?;
        let name = image.split([':', '@']).next()?;
        Self::ALL.into_iter().find(|builtin| builtin.name() == name && PUBLISHERS.contains(&publisher))
    }

    /// The last part of its package's repository.
    pub fn name(self) -> &'static str {
        match self {
            Self::AutoReady => "function-auto-ready",
            Self::PatchAndTransform => "function-patch-and-transform",
        }
    }

    /// The release that it reproduces.
    pub fn version(self) -> &'static str {
        match self {
            Self::AutoReady => "v0.7.0",
            Self::PatchAndTransform => "v0.10.8",
        }
    }

    /// The function itself.
    pub fn function(self, options: &Options) -> Arc<dyn Function> {
        match self {
            Self::AutoReady => Arc::new(auto_ready::AutoReady { cel_health_checks: options.cel_health_checks }),
            Self::PatchAndTransform => Arc::new(patch_and_transform::PatchAndTransform),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stands_in_for_the_authors_packages() {
        for builtin in Builtin::ALL {
            for publisher in PUBLISHERS {
                for version in ["", ":v0.1.0", "@sha256:0a1b", ":v0.1.0@sha256:0a1b"] {
                    let package = format!("{publisher}/{}{version}", builtin.name());
                    assert_eq!(Builtin::for_package(&package), Some(builtin), "{package}");
                }
            }
        }
    }

    #[test]
    fn never_stands_in_for_a_strangers() {
        for package in [
            "function-auto-ready:v0.7.0",
            "crossplane-contrib/function-auto-ready:v0.7.0",
            "example.org/crossplane-contrib/function-auto-ready:v0.7.0",
            "example.org/ghcr.io/crossplane-contrib/function-auto-ready:v0.7.0",
            "ghcr.io.example.org/crossplane-contrib/function-auto-ready:v0.7.0",
            "ghcr.io/stranger/function-auto-ready:v0.7.0",
            "ghcr.io/crossplane-contrib/fork/function-auto-ready:v0.7.0",
            "ghcr.io/crossplane-contrib/function-auto-ready-plus:v0.7.0",
        ] {
            assert_eq!(Builtin::for_package(package), None, "{package}");
        }
    }
}
