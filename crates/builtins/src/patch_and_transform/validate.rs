//! The checks that an input passes before any patch runs, in upstream's order and Kubernetes' wording.

use flatplane_object::{gofmt::quote, goregexp::Pattern};

use super::{
    input::{
        Combine, ConnectionDetail, Convert, Flow, Input, MatchPattern, Math, Patch, ReadinessCheck, StringTransform,
        Template, Transform,
    },
    release::{Change, Release},
};
use crate::sdk::input::suggest;

/// An error starts with the path of its field, so that a parent can put its own in front.
type Checked = Result<(), String>;

/// The values that a misspelt one may have meant.
type Known = &'static [&'static str];

const PATCH_TYPES: Known = &[
    "FromCompositeFieldPath",
    "ToCompositeFieldPath",
    "CombineFromComposite",
    "CombineToComposite",
    "FromEnvironmentFieldPath",
    "ToEnvironmentFieldPath",
    "CombineFromEnvironment",
    "CombineToEnvironment",
    "PatchSet",
];
pub(super) const MERGE_POLICIES: Known =
    &["Replace", "MergeObjects", "MergeObjectsAppendArrays", "ForceMergeObjects", "ForceMergeObjectsAppendArrays"];
pub(super) const TRANSFORM_TYPES: Known = &["map", "match", "math", "string", "convert"];
pub(super) const PATTERN_TYPES: Known = &["literal", "regexp"];
pub(super) const STRING_TYPES: Known = &["Format", "Convert", "TrimPrefix", "TrimSuffix", "Regexp", "Join", "Replace"];
const CONVERT_TYPES: Known = &["string", "bool", "int", "int64", "float64", "object", "array"];
const CONVERT_FORMATS: Known = &["none", "quantity", "json"];
const DETAIL_TYPES: Known = &["FromValue", "FromConnectionSecretKey", "FromFieldPath"];
const READINESS_TYPES: Known =
    &["None", "NonEmpty", "MatchString", "MatchInteger", "MatchTrue", "MatchFalse", "MatchCondition"];

pub(super) fn input(input: &Input, release: &Release) -> Checked {
    for set in &input.patch_sets {
        require(!set.name.is_empty(), "name", "name is required")?;
        each("patches", &set.patches, |member| match member.type_name() {
            name @ "PatchSet" => {
                invalid("type", name, "patch type *v1beta1.PatchSetPatch does not support patch of type PatchSet")
            }
            _ => patch(member, release),
        })
        .map_err(|error| format!("{error} (in patch set {})", quote(&set.name)))?;
    }
    if release.has(Change::EnvironmentAlone) {
        let has_work = !input.resources.is_empty() || !input.environment.patches.is_empty();
        require(has_work, "resources", "resources or environment patches are required")?;
    } else {
        let reason = format!("resources is required before {}", Change::EnvironmentAlone.since());
        require(!input.resources.is_empty(), "resources", &reason)?;
    }
    each("resources", &input.resources, |resource| {
        require(!resource.name.is_empty(), "name", "name is required")?;
        template(resource, release).map_err(|error| format!("{error} (in composed resource {})", quote(&resource.name)))
    })?;
    input.environment.patches.iter().enumerate().try_for_each(|(index, member)| {
        let field = format!("environment.patches[{index}]");
        environment_patch_type(&format!("{field}[type]"), member.type_name(), release)?;
        within(&field, patch(member, release))
    })
}

fn environment_patch_type(field: &str, name: &str, release: &Release) -> Checked {
    let reason = "invalid environment patch type";
    let renamed = Change::EnvironmentPatchesNameComposite;
    match name {
        "FromCompositeFieldPath" | "ToCompositeFieldPath" | "CombineFromComposite" | "CombineToComposite" => {
            added(renamed, release, field, name, reason)
        }
        "FromEnvironmentFieldPath" | "ToEnvironmentFieldPath" | "CombineFromEnvironment" | "CombineToEnvironment"
            if !release.has(renamed) =>
        {
            Ok(())
        }
        "FromEnvironmentFieldPath" | "ToEnvironmentFieldPath" => {
            added(Change::EnvironmentPatchesNameEither, release, field, name, reason)
        }
        _ if PATCH_TYPES.contains(&name) => invalid(field, name, reason),
        _ => unknown(field, name, reason, PATCH_TYPES),
    }
}

fn template(template: &Template, release: &Release) -> Checked {
    each("patches", &template.patches, |member| patch(member, release))?;
    each("connectionDetails", &template.connection_details, connection_detail)?;
    each("readinessChecks", &template.readiness_checks, readiness_check)
}

fn patch(patch: &Patch, release: &Release) -> Checked {
    let name = patch.type_name();
    let missing = |field: &str| required(field, &format!("{field} must be set for patch type {name}"));
    if matches!(patch.flow(), Some(Flow::FromEnvironment | Flow::ToEnvironment)) {
        added(Change::Context, release, "type", name, "unknown patch type")?;
    }
    match (patch.flow(), &patch.combine) {
        (None, _) if name != "PatchSet" => return unknown("type", name, "unknown patch type", PATCH_TYPES),
        (None, _) if patch.patch_set_name.as_ref().is_none_or(String::is_empty) => return missing("patchSetName"),
        (Some(_), None) if patch.combines() => return missing("combine"),
        (Some(_), _) if patch.combines() && !release.has(Change::CheckedCombine) => {
            patch.to_field_path.as_ref().map_or_else(|| missing("toFieldPath"), |_| Ok(()))?;
        }
        (Some(_), _) if patch.combines() && patch.destination().is_empty() => return missing("toFieldPath"),
        // Upstream stops here, and finds a combining patch's other mistakes only if it runs.
        (Some(_), Some(settings)) if patch.combines() => return within("combine", combine(settings)),
        (Some(_), _) if patch.from_field_path.is_empty() => return missing("fromFieldPath"),
        _ => {}
    }
    each("transforms", &patch.transforms, |member| transform(member, release))?;
    let (field, reason) = ("policy.toFieldPathPolicy", "unknown toFieldPathPolicy");
    match (patch.merge_options(), patch.policy.to_field_path.as_deref()) {
        (Err(policy), _) => unknown(field, policy, reason, MERGE_POLICIES),
        (_, None | Some("Replace" | "MergeObject" | "AppendArray")) => Ok(()),
        (_, Some(policy)) => added(Change::PluralMergePolicies, release, field, policy, reason),
    }?;
    match &patch.policy.from_field_path {
        Some(policy) if !patch.is_optional() && !patch.is_required() && release.has(Change::StrictInput) => {
            unknown("policy.fromFieldPathPolicy", policy, "unknown fromFieldPathPolicy", &["Optional", "Required"])
        }
        _ => Ok(()),
    }
}

fn combine(combine: &Combine) -> Checked {
    match combine.strategy.as_str() {
        "string" => require(combine.string.is_some(), "string", "string must be set for combine strategy string"),
        "" => required("strategy", "a combine strategy must be provided"),
        other => unknown("strategy", other, "unknown strategy type", &["string"]),
    }?;
    require(!combine.variables.is_empty(), "variables", "at least one variable must be provided")?;
    each("variables", &combine.variables, |variable| {
        let reason = "fromFieldPath must be set for each combine variable";
        require(!variable.from_field_path.is_empty(), "fromFieldPath", reason)
    })
}

fn transform(transform: &Transform, release: &Release) -> Checked {
    let name = transform.r#type.as_str();
    let checked = match name {
        "math" => transform.math.as_ref().map(math),
        "map" => transform.map.as_ref().map(|pairs| {
            require(!pairs.is_empty(), "pairs", "at least one pair must be specified if a map transform is specified")
        }),
        "match" => transform.r#match.as_ref().map(|settings| {
            let reason = "at least one pattern must be specified if a match transform is specified";
            require(!settings.patterns.is_empty(), "patterns", reason)?;
            each("patterns", &settings.patterns, match_pattern)
        }),
        "string" => transform.string.as_ref().map(|settings| string(settings, release)),
        "convert" => transform.convert.as_ref().map(convert),
        _ => return unknown("type", name, "unknown transform type", TRANSFORM_TYPES),
    };
    match checked {
        Some(checked) => within(name, checked),
        None => required(name, &format!("given transform type {name} requires configuration")),
    }
}

pub(super) fn math(math: &Math) -> Checked {
    let (operand, field, name) = match math.r#type.as_str() {
        "Multiply" => (math.multiply, "multiply", "multiply"),
        "ClampMin" => (math.clamp_min, "clampMin", "clamp min"),
        "ClampMax" => (math.clamp_max, "clampMax", "clamp max"),
        "" => return required("type", "math transform type is required"),
        other => return unknown("type", other, "unknown math transform type", &["Multiply", "ClampMin", "ClampMax"]),
    };
    require(operand.is_some(), field, &format!("must specify a value if a {name} math transform is specified"))
}

fn match_pattern(pattern: &MatchPattern) -> Checked {
    match (pattern.r#type.as_str(), &pattern.regexp) {
        ("literal" | "", _) => require(pattern.literal.is_some(), "literal", "literal pattern type requires a literal"),
        ("regexp", None) => required("regexp", "regexp pattern type requires a regexp"),
        ("regexp", Some(text)) => regexp("regexp", text),
        (other, _) => unknown("type", other, "unknown pattern type", PATTERN_TYPES),
    }
}

fn string(string: &StringTransform, release: &Release) -> Checked {
    if let name @ ("Join" | "Replace") = string.r#type.as_str() {
        added(Change::JoinAndReplace, release, "type", name, "unknown string transform type")?;
    }
    match string.r#type.as_str() {
        "" if release.has(Change::ExplicitTransformTypes) => required("type", "string transform type is required"),
        "Format" | "" => require(string.fmt.is_some(), "fmt", "format transform requires a format"),
        "Convert" => require(string.convert.is_some(), "convert", "convert transform requires a conversion type"),
        "TrimPrefix" | "TrimSuffix" => require(string.trim.is_some(), "trim", "trim transform requires a trim value"),
        "Regexp" => match string.regexp.as_ref().map(|regexp| regexp.r#match.as_str()) {
            None => required("regexp", "regexp transform requires a regexp"),
            Some("") => required("regexp.match", "regexp transform requires a match"),
            Some(text) => regexp("regexp.match", text),
        },
        "Join" => require(string.join.is_some(), "join", "join transform requires a join"),
        "Replace" => match &string.replace {
            None => required("replace", "replace transform requires a replace"),
            Some(replace) => {
                require(!replace.search.is_empty(), "replace.search", "replace transform requires a search")
            }
        },
        other => unknown("type", other, "unknown string transform type", STRING_TYPES),
    }
}

fn regexp(field: &str, text: &str) -> Checked {
    Pattern::parse(text).map(drop).or_else(|error| invalid(field, text, &format!("invalid regexp ({error})")))
}

pub(super) fn convert(convert: &Convert) -> Checked {
    match (convert.format.as_deref(), convert.to_type.as_str()) {
        (Some(format), _) if !CONVERT_FORMATS.contains(&format) => {
            unknown("format", format, "invalid format", CONVERT_FORMATS)
        }
        (_, to) if !CONVERT_TYPES.contains(&to) => unknown("toType", to, "invalid type", CONVERT_TYPES),
        _ => Ok(()),
    }
}

fn connection_detail(detail: &ConnectionDetail) -> Checked {
    let (source, field, reason) = match detail.r#type.as_str() {
        "FromValue" => (&detail.value, "value", "value connection detail requires a value"),
        "FromConnectionSecretKey" => (
            &detail.from_connection_secret_key,
            "fromConnectionSecretKey",
            "from connection secret key connection detail requires a key",
        ),
        "FromFieldPath" => {
            (&detail.from_field_path, "fromFieldPath", "from field path connection detail requires a field path")
        }
        "" => return required("type", "connection detail type is required"),
        other => return unknown("type", other, "unknown connection detail type", DETAIL_TYPES),
    };
    require(!detail.name.is_empty(), "name", "name is required")?;
    require(source.is_some(), field, reason)
}

fn readiness_check(check: &ReadinessCheck) -> Checked {
    match (check.r#type.as_str(), &check.match_condition) {
        ("None", _) | ("MatchCondition", None) => return Ok(()),
        ("MatchCondition", Some(condition)) => {
            let reason = "cannot be empty for type MatchCondition";
            require(!condition.r#type.is_empty(), "matchCondition.type", reason)?;
            return require(!condition.status.is_empty(), "matchCondition.status", reason);
        }
        ("MatchString", _) => {
            require(check.match_string.is_some(), "matchString", "cannot be nil for type MatchString")
        }
        ("MatchInteger", _) => {
            require(check.match_integer.is_some(), "matchInteger", "cannot be nil for type MatchInteger")
        }
        ("NonEmpty" | "MatchTrue" | "MatchFalse", _) => Ok(()),
        (other, _) => unknown("type", other, "unknown readiness check type", READINESS_TYPES),
    }?;
    require(check.field_path.is_some(), "fieldPath", "cannot be empty")
}

fn each<T>(field: &str, items: &[T], check: impl Fn(&T) -> Checked) -> Checked {
    let mut items = items.iter().enumerate();
    items.try_for_each(|(index, item)| check(item).map_err(|error| format!("{field}[{index}].{error}")))
}

fn within(field: &str, checked: Checked) -> Checked {
    checked.map_err(|error| format!("{field}.{error}"))
}

fn require(present: bool, field: &str, reason: &str) -> Checked {
    if present { Ok(()) } else { required(field, reason) }
}

fn required(field: &str, reason: &str) -> Checked {
    Err(format!("{field}: Required value: {reason}"))
}

/// Refuses a value that came with `change`, if the release is older.
fn added(change: Change, release: &Release, field: &str, value: &str, reason: &str) -> Checked {
    if release.has(change) {
        Ok(())
    } else {
        invalid(field, value, &format!("{reason} in this release of the function; {} added it", change.since()))
    }
}

fn unknown(field: &str, value: &str, reason: &str, known: &[&str]) -> Checked {
    invalid(field, value, &format!("{reason}{}", suggest(value, known)))
}

fn invalid(field: &str, value: &str, reason: &str) -> Checked {
    Err(format!("{field}: Invalid value: {}: {reason}", quote(value)))
}
