//! What differs between releases. No other file compares versions.

use flatplane_function::{Response, Severity};

use crate::{Builtin, Version};

/// Any release after this one is [`Version::NEXT`].
const NEWEST: Version = Builtin::Kcl.releases().1;

/// The meta kinds, and the release that added each.
const META_KINDS: [(&str, Version); 6] = [
    ("CompositeConnectionDetails", Version(0, 0, 0)),
    ("ExtraResources", Version(0, 10, 1)),
    ("Conditions", Version(0, 11, 1)),
    ("Context", Version(0, 11, 1)),
    ("Events", Version(0, 11, 1)),
    ("RequiredResources", Version(0, 12, 2)),
];

/// The behaviour of one release.
#[derive(Clone, Copy, Debug)]
pub(super) struct Release {
    version: Version,
    /// The params have `extraResources`.
    pub(super) extra_resources: bool,
    /// A patch may make a list longer.
    pub(super) patches_grow_lists: bool,
    /// An empty source stands for the operator's default.
    pub(super) default_source: bool,
    /// Two children with one key are refused, where the last used to win.
    pub(super) refuses_duplicates: bool,
    /// A null annotation is an empty one, where it used to hide all of an object's annotations.
    pub(super) null_annotations: bool,
    /// The input's metadata has a null `creationTimestamp`, as Kubernetes wrote it before 1.34.
    pub(super) null_creation_time: bool,
    /// The step's credential `kcl-registry` is read.
    pub(super) step_credentials: bool,
    /// A requirement can have `matchNamespace`.
    pub(super) namespaces: bool,
    /// The ready annotation counts for every target that has children, not only for the default one.
    pub(super) ready_everywhere: bool,
    /// A null among the items is skipped, where it used to crash the function.
    pub(super) skips_nulls: bool,
    /// The params have `requiredResources`.
    pub(super) required_resources: bool,
    /// Inline code takes a [`Route`] of its own.
    direct_route: bool,
    /// Nothing that the user wrote is lost: arguments, a final line break, or an earlier list of conditions or events.
    pub(super) lossless: bool,
}

/// The way that upstream takes to the KCL library and back. Each leaves its marks on what goes in and comes out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Route {
    /// Through krm-kcl, which turns the input into YAML and back.
    Pipeline,
    /// Straight to the library.
    Direct,
    /// The input as for `Direct`, but through KCL's command line.
    Vendored,
}

impl Release {
    pub(super) fn new(version: Version) -> Self {
        let version = if version > NEWEST { Version::NEXT } else { version };
        let since = |minor, patch| version >= Version(0, minor, patch);
        Self {
            version,
            extra_resources: since(10, 1),
            patches_grow_lists: since(10, 9),
            default_source: since(10, 10),
            refuses_duplicates: since(11, 3),
            null_annotations: since(11, 5),
            null_creation_time: !since(11, 6),
            step_credentials: since(11, 6),
            namespaces: since(11, 6),
            ready_everywhere: since(11, 6),
            skips_nulls: since(12, 1),
            required_resources: since(12, 2),
            direct_route: since(12, 2),
            lossless: version == Version::NEXT,
        }
    }

    pub(super) fn route(self, is_inline: bool, vendor: bool) -> Route {
        match (self.direct_route && is_inline, vendor) {
            (false, _) => Route::Pipeline,
            (true, false) => Route::Direct,
            (true, true) => Route::Vendored,
        }
    }

    /// Why it does not know this meta kind, if it does not.
    pub(super) fn lacks_meta_kind(self, kind: &str) -> Option<String> {
        match META_KINDS.iter().find(|(name, _)| *name == kind) {
            Some((_, added)) if *added <= self.version => None,
            Some((_, added)) => Some(format!(": {added} added it, and the function is pinned to {}", self.version)),
            None => Some(crate::sdk::input::suggest(kind, &META_KINDS.map(|(name, _)| name))),
        }
    }

    /// Says that the run met a known bug of this release.
    pub(super) fn warn(self, response: &mut Response, message: &str) {
        let version = if self.version == Version::NEXT { String::new() } else { format!(" {}", self.version) };
        response.report(Severity::Warning, format!("function-kcl{version}: {message}"));
    }
}
