//! What differs between releases. No other file compares versions.

use flatplane_object::yaml::StreamRules;

use crate::{Builtin, Version, sdk::input::Dialect};

/// Any release after this one is [`NEXT`].
const NEWEST: Version = Builtin::GoTemplating.releases().1;

/// What upstream's main branch has, with known bugs fixed.
const NEXT: Version = Version::NEXT;

/// The names that the first release did not have, and the release that added each.
type Additions = &'static [(&'static str, Version)];

/// Our struct's name, its field's, and the release that added the field.
const INPUT_FIELDS: [(&str, &str, Version); 5] = [
    ("Input", "delims", Version(0, 4, 0)),
    ("Input", "environment", Version(0, 11, 0)),
    ("Inline", "templates", Version(0, 12, 0)),
    ("Input", "options", Version(0, 12, 0)),
    ("Input", "ttl", NEXT),
];

const SOURCES: Additions = &[("Environment", Version(0, 11, 0))];

/// The fields of the request that a template sees. A release's protocol drops those that it does not know.
const REQUEST_FIELDS: Additions = &[
    ("extraResources", Version(0, 5, 0)),
    ("credentials", Version(0, 9, 0)),
    ("requiredResources", Version(0, 12, 0)),
    ("requiredSchemas", Version(0, 12, 0)),
    ("capabilities", Version(0, 12, 0)),
];

const FUNCTIONS: Additions = &[
    ("toYaml", Version(0, 3, 0)),
    ("fromYaml", Version(0, 3, 0)),
    ("getResourceCondition", Version(0, 3, 0)),
    ("setResourceNameAnnotation", Version(0, 3, 0)),
    ("include", Version(0, 4, 0)),
    ("getComposedResource", Version(0, 5, 0)),
    ("getCompositeResource", Version(0, 5, 0)),
    ("sha512sum", Version(0, 6, 0)),
    ("getExtraResources", Version(0, 11, 0)),
    ("getCredentialData", Version(0, 11, 0)),
    ("getExtraResourcesFromContext", Version(0, 12, 0)),
    ("getComposedConnectionDetails", NEXT),
];

const META_KINDS: Additions =
    &[("ExtraResources", Version(0, 6, 0)), ("Context", Version(0, 7, 0)), ("ClaimConditions", Version(0, 9, 0))];

/// The behaviour of one release.
#[derive(Clone, Copy, Debug)]
pub(super) struct Release {
    pub(super) version: Version,
    /// An empty inline template is refused, where it used to render nothing.
    pub(super) needs_template: bool,
    pub(super) skips_hidden_folders: bool,
    /// A folder that is written `name/.` is not taken for a hidden one.
    pub(super) cleans_paths: bool,
    /// Unknown input fields are refused, where they used to be ignored.
    strict_input: bool,
    /// An annotation that is not a string is refused, where it used to hide all of a document's annotations.
    pub(super) checks_annotations: bool,
    /// Templates can call `env` and `expandenv`.
    pub(super) has_env: bool,
    /// `camelcase` and the conversion of text to an integer are those of sprig 3.2.
    pub(super) sprig_3_2: bool,
    /// `semverCompare` treats prereleases as the library did before 3.4.
    pub(super) semver_3_3: bool,
    /// A document of the composite's own kind is a child if it has a name annotation.
    pub(super) same_kind_children: bool,
    /// `getComposedResource` finds a key that has a dot in it.
    pub(super) dotted_keys: bool,
    /// The struct that `getResourceCondition` returns has `ObservedGeneration`.
    pub(super) observed_generation: bool,
    /// The Go package of that struct, which `typeOf` shows.
    pub(super) condition_package: ConditionPackage,
    /// `getResourceCondition` also takes an object that is not wrapped in `resource`.
    pub(super) bare_conditions: bool,
    /// The ready annotation counts on the composite's document too.
    pub(super) composite_readiness: bool,
    /// A composite's document with no status leaves it absent, where it used to make an empty one.
    pub(super) keeps_status_absent: bool,
    /// Requirements can have a namespace and are also asked for as `resources`, and their answers go to the context.
    pub(super) required_resources: bool,
    /// A requirement's namespace counts for `matchLabels` too.
    pub(super) namespaced_labels: bool,
    /// An annotation on the composite sets the TTL.
    pub(super) ttl_annotation: bool,
    pub(super) stream: StreamRules,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum ConditionPackage {
    V1,
    Common,
    V2,
}

impl Release {
    pub(super) fn new(version: Version) -> Self {
        let version = if version > NEWEST { NEXT } else { version };
        let since = |minor, patch| version >= Version(0, minor, patch);
        Self {
            version,
            needs_template: since(3, 0),
            skips_hidden_folders: since(4, 1),
            cleans_paths: since(12, 0),
            strict_input: since(5, 0),
            checks_annotations: since(5, 0),
            has_env: !since(5, 0),
            sprig_3_2: !since(6, 0),
            semver_3_3: !since(12, 0),
            same_kind_children: since(8, 0),
            dotted_keys: since(9, 0),
            observed_generation: since(9, 0),
            condition_package: match version {
                _ if version == NEXT => ConditionPackage::V2,
                _ if since(12, 0) => ConditionPackage::Common,
                _ => ConditionPackage::V1,
            },
            bare_conditions: since(11, 0),
            composite_readiness: since(12, 0),
            keeps_status_absent: since(12, 0),
            required_resources: since(12, 0),
            namespaced_labels: version == NEXT,
            ttl_annotation: version == NEXT,
            stream: StreamRules { json_falls_back: since(12, 0) },
        }
    }

    pub(super) fn dialect(self) -> Dialect {
        let later_fields = INPUT_FIELDS.into_iter().filter(|(.., added)| *added > self.version).collect();
        Dialect { later_fields, skips_unknown_fields: !self.strict_input, ..Dialect::default() }
    }

    pub(super) fn lacks_source(self, name: &str) -> Option<TooNew> {
        self.lacks(SOURCES, name)
    }

    pub(super) fn lacks_function(self, name: &str) -> Option<TooNew> {
        self.lacks(FUNCTIONS, name)
    }

    pub(super) fn lacks_meta_kind(self, name: &str) -> Option<TooNew> {
        self.lacks(META_KINDS, name)
    }

    pub(super) fn sees(self, request_field: &str) -> bool {
        self.lacks(REQUEST_FIELDS, request_field).is_none()
    }

    fn lacks(self, additions: Additions, name: &str) -> Option<TooNew> {
        let (_, added) = additions.iter().find(|(known, added)| *known == name && *added > self.version)?;
        Some(TooNew { added: *added, pinned: self.version })
    }
}

/// Something that a later release added.
#[derive(Clone, Copy, Debug)]
pub(super) struct TooNew {
    added: Version,
    pinned: Version,
}

impl std::fmt::Display for TooNew {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} added it, and the function is pinned to {}", self.added, self.pinned)
    }
}
