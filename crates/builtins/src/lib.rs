//! The functions that run in process, and the packages that they stand in for.
//!
//! A built-in answers as one release of the real function does, quirks included: a child that it left out would be
//! deleted. Where the real function would crash or run out of memory, the built-in reports a result.

mod auto_ready;
mod cel;
mod environment_configs;
mod extra_resources;
mod go_templating;
mod kcl;
mod patch_and_transform;
mod sdk;
mod selection;
mod sequencer;
mod versions;

use std::sync::Arc;

use flatplane_function::Function;
pub use kcl::{KclVariables, fuzz_kcl_output};
pub use versions::{Nearest, PUBLISHERS, Version};

/// A function that needs no image and no Pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Builtin {
    /// Marks children as ready when their observed state says so.
    AutoReady,
    /// Merges EnvironmentConfigs into the context's environment.
    EnvironmentConfigs,
    /// Puts selected objects in the context.
    ExtraResources,
    /// Makes children from Go templates.
    GoTemplating,
    /// Makes children with a KCL program.
    Kcl,
    /// Makes children from templates and patches.
    PatchAndTransform,
    /// Orders the creation and the deletion of children.
    Sequencer,
}

/// What the real functions take as command-line flags. The defaults are theirs.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// auto-ready's feature gate `CELHealthcheckCustomizations`. While it is off, an input's CEL checks are ignored.
    pub cel_health_checks: bool,
    /// Whether go-templating may read templates from this machine's files. Never in the controller.
    pub file_system: bool,
    /// What fetches and runs KCL. Without it, function-kcl answers with a fatal result.
    pub kcl: Option<flatplane_kcl::Kcl>,
    /// The variables that function-kcl takes from its environment.
    pub kcl_variables: KclVariables,
    /// The credentials that function-kcl may use for modules, where a step has none of its own for their host.
    pub pull_secrets: flatplane_kcl::Keychain,
}

impl Builtin {
    /// Every built-in.
    pub const ALL: [Self; 7] = [
        Self::AutoReady,
        Self::EnvironmentConfigs,
        Self::ExtraResources,
        Self::GoTemplating,
        Self::Kcl,
        Self::PatchAndTransform,
        Self::Sequencer,
    ];

    /// The last part of its package's repository.
    pub fn name(self) -> &'static str {
        match self {
            Self::AutoReady => "function-auto-ready",
            Self::EnvironmentConfigs => "function-environment-configs",
            Self::ExtraResources => "function-extra-resources",
            Self::GoTemplating => "function-go-templating",
            Self::Kcl => "function-kcl",
            Self::PatchAndTransform => "function-patch-and-transform",
            Self::Sequencer => "function-sequencer",
        }
    }

    /// Whether a call can keep its thread for seconds: a template may loop, make keys and look up hosts.
    pub fn may_block(self) -> bool {
        self == Self::GoTemplating
    }

    /// The function itself, behaving as its release `version`.
    pub fn function(self, version: Version, options: &Options) -> Arc<dyn Function> {
        match self {
            Self::AutoReady => Arc::new(auto_ready::AutoReady::new(version, options.cel_health_checks)),
            Self::EnvironmentConfigs => Arc::new(environment_configs::EnvironmentConfigs::new(version)),
            Self::ExtraResources => Arc::new(extra_resources::ExtraResources::new(version)),
            Self::GoTemplating => Arc::new(go_templating::GoTemplating::new(version, options.file_system)),
            Self::Kcl => Arc::new(kcl::Kcl::new(version, options)),
            Self::PatchAndTransform => Arc::new(patch_and_transform::PatchAndTransform(version)),
            Self::Sequencer => Arc::new(sequencer::Sequencer::new(version)),
        }
    }
}
