//! The functions that run in process, and the packages that they stand in for.
//!
//! A built-in answers as one release of the real function does, quirks included: a child that it left out would be
//! deleted. Where the real function would crash or run out of memory, the built-in reports a result.

mod auto_ready;
mod cel;
mod patch_and_transform;
mod sdk;
mod versions;

use std::sync::Arc;

use flatplane_function::Function;
pub use versions::{Nearest, PUBLISHERS, Version};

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

    /// The last part of its package's repository.
    pub fn name(self) -> &'static str {
        match self {
            Self::AutoReady => "function-auto-ready",
            Self::PatchAndTransform => "function-patch-and-transform",
        }
    }

    /// The function itself, behaving as its release `version`.
    pub fn function(self, _version: Version, options: &Options) -> Arc<dyn Function> {
        match self {
            Self::AutoReady => Arc::new(auto_ready::AutoReady { cel_health_checks: options.cel_health_checks }),
            Self::PatchAndTransform => Arc::new(patch_and_transform::PatchAndTransform),
        }
    }
}
