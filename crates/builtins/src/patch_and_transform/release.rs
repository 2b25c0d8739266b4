//! What changed from one release to the next, and the old bugs that a run has met.

use std::collections::BTreeMap;

use flatplane_object::fieldpath::{Path, Segment};
use serde_json::Value;

use crate::{Builtin, Version, sdk::input::Dialect};

/// Something that the first releases did not have.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Change {
    /// The context is handed on, and patches can use the environment in it.
    Context,
    /// The input's field names are case-sensitive.
    ExactCase,
    /// A math or string transform must name its type.
    ExplicitTransformTypes,
    /// Patches run in the order they are written, and their errors are fatal.
    OrderedPatches,
    /// Validation looks at a combining patch's `combine`, in place of its transforms.
    CheckedCombine,
    /// The types of `environment.patches` speak of the composite, in place of the environment.
    EnvironmentPatchesNameComposite,
    /// An unknown field or policy in the input is an error.
    StrictInput,
    /// `policy.toFieldPath` exists.
    MergePolicies,
    /// An environment patch may be optional. Only the release before this one lacks that.
    OptionalEnvironmentPatches,
    /// A base's name and namespace are used.
    BaseNames,
    /// A path that leads through a null finds nothing, and is no error.
    NullIsMissing,
    /// There are four merge policies, with plural names.
    PluralMergePolicies,
    /// A merge policy holds for a destination with a wildcard.
    WildcardsMerge,
    /// A whole number from the request equals the same integer when lists are merged.
    MergesCompareIntegers,
    /// An environment with no kind is given one, without which it cannot be patched.
    EnvironmentKind,
    /// An input may have nothing but environment patches.
    EnvironmentAlone,
    /// `environment.patches` take `FromEnvironmentFieldPath` and `ToEnvironmentFieldPath` again.
    EnvironmentPatchesNameEither,
    /// The string transforms `Join` and `Replace` exist.
    JoinAndReplace,
    /// A merge policy holds for a combining patch.
    CombinesMerge,
    /// The composite is unready while a child waits for a required field.
    WaitingIsUnready,
    /// A Crossplane v2 composite's connection details become a Secret.
    ConnectionSecret,
}

impl Change {
    /// The first release that has it.
    pub(super) fn since(self) -> Version {
        match self {
            Self::Context | Self::ExactCase | Self::ExplicitTransformTypes => Version(0, 2, 0),
            Self::OrderedPatches | Self::CheckedCombine | Self::EnvironmentPatchesNameComposite => Version(0, 3, 0),
            Self::StrictInput
            | Self::MergePolicies
            | Self::OptionalEnvironmentPatches
            | Self::BaseNames
            | Self::NullIsMissing => Version(0, 4, 0),
            Self::PluralMergePolicies | Self::WildcardsMerge | Self::MergesCompareIntegers => Version(0, 5, 0),
            Self::EnvironmentKind | Self::EnvironmentAlone | Self::EnvironmentPatchesNameEither => Version(0, 6, 0),
            Self::JoinAndReplace => Version(0, 7, 0),
            Self::CombinesMerge | Self::WaitingIsUnready => Version(0, 8, 0),
            Self::ConnectionSecret => Version(0, 10, 0),
        }
    }
}

/// The pinned release, for the length of one run.
#[derive(Clone)]
pub(super) struct Release {
    pub(super) version: Version,
    /// The first sign of each missing change, so that a run's warnings stay few.
    bugs: BTreeMap<Change, String>,
}

impl Release {
    pub(super) fn new(version: Version) -> Self {
        Self { version, bugs: BTreeMap::new() }
    }

    pub(super) fn has(&self, change: Change) -> bool {
        self.version >= change.since()
    }

    pub(super) fn dialect(&self) -> Dialect {
        let fields = [
            ("Input", "environment", Change::Context),
            ("Policy", "toFieldPath", Change::MergePolicies),
            ("StringTransform", "join", Change::JoinAndReplace),
            ("StringTransform", "replace", Change::JoinAndReplace),
            ("Input", "writeConnectionSecretToRef", Change::ConnectionSecret),
        ];
        let later = fields.into_iter().filter(|(.., change)| !self.has(*change));
        Dialect {
            later_fields: later.map(|(parent, field, change)| (parent, field, change.since())).collect(),
            skips_unknown_fields: !self.has(Change::StrictInput),
            ignores_case: !self.has(Change::ExactCase),
        }
    }

    /// Notes that the lack of `change` shaped this run. `effect` follows the release's name in a sentence.
    pub(super) fn met_bug(&mut self, change: Change, effect: impl ToString) {
        self.bugs.entry(change).or_insert_with(|| effect.to_string());
    }

    pub(super) fn learn_from(&mut self, other: Self) {
        other.bugs.into_iter().for_each(|(change, effect)| self.met_bug(change, effect));
    }

    /// A warning for each bug that was met.
    pub(super) fn into_warnings(self) -> impl Iterator<Item = String> {
        let (name, version) = (Builtin::PatchAndTransform.name(), self.version);
        let bugs = self.bugs.into_iter();
        bugs.map(move |(change, effect)| format!("{name} {version} {effect}; this changed in {}", change.since()))
    }

    /// Fails where this release cannot follow `path` through a null. With `wildcards`, it follows every match.
    pub(super) fn check_for_null(&mut self, path: &Path, root: &Value, wildcards: bool) -> Result<(), String> {
        if self.has(Change::NullIsMissing) || !meets_null(path.segments(), root, wildcards) {
            return Ok(());
        }
        self.met_bug(Change::NullIsMissing, format_args!("takes a null on the way to {path} for an error"));
        Err(format!("{path}: a field on the way is null, not an object"))
    }
}

fn meets_null(segments: &[Segment], at: &Value, wildcards: bool) -> bool {
    let Some((segment, rest)) = segments.split_first() else { return false };
    let below = |value| meets_null(rest, value, wildcards);
    match (segment, at) {
        (Segment::Index(index), _) => at.get(index).is_some_and(below),
        (Segment::Field(_), Value::Null) => true,
        (Segment::Field(name), Value::Array(items)) if wildcards && &**name == "*" => items.iter().any(below),
        (Segment::Field(name), Value::Object(fields)) if wildcards && &**name == "*" => fields.values().any(below),
        (Segment::Field(name), _) => at.get(&**name).is_some_and(below),
    }
}
