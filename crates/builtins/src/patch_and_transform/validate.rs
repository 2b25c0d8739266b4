//! The checks that an input passes before any patch runs, in upstream's order and Kubernetes' wording.

use flatplane_object::{gofmt::quote, goregexp::Pattern};

use super::input::{
    Combine, ConnectionDetail, Convert, Input, MatchPattern, Math, Patch, ReadinessCheck, StringTransform, Template,
    Transform,
};

/// An error starts with the path of its field, so that a parent can put its own in front.
type Checked = Result<(), String>;

pub(super) fn input(input: &Input) -> Checked {
    for set in &input.patch_sets {
        require(!set.name.is_empty(), "name", "name is required")?;
        each("patches", &set.patches, |member| match member.type_name() {
            name @ "PatchSet" => {
                invalid("type", name, "patch type *v1beta1.PatchSetPatch does not support patch of type PatchSet")
            }
            _ => patch(member),
        })
        .map_err(|error| format!("{error} (in patch set {})", quote(&set.name)))?;
    }
    let has_work = !input.resources.is_empty() || !input.environment.patches.is_empty();
    require(has_work, "resources", "resources or environment patches are required")?;
    each("resources", &input.resources, |resource| {
        require(!resource.name.is_empty(), "name", "name is required")?;
        template(resource).map_err(|error| format!("{error} (in composed resource {})", quote(&resource.name)))
    })?;
    input.environment.patches.iter().enumerate().try_for_each(|(index, member)| {
        let (field, name) = (format!("environment.patches[{index}]"), member.type_name());
        if member.flow().is_none() || matches!(name, "CombineFromEnvironment" | "CombineToEnvironment") {
            return invalid(&format!("{field}[type]"), name, "invalid environment patch type");
        }
        within(&field, patch(member))
    })
}

fn template(template: &Template) -> Checked {
    each("patches", &template.patches, patch)?;
    each("connectionDetails", &template.connection_details, connection_detail)?;
    each("readinessChecks", &template.readiness_checks, readiness_check)
}

fn patch(patch: &Patch) -> Checked {
    let name = patch.type_name();
    let missing = |field: &str| required(field, &format!("{field} must be set for patch type {name}"));
    match (patch.flow(), &patch.combine) {
        (None, _) if name != "PatchSet" => return invalid("type", name, "unknown patch type"),
        (None, _) if patch.patch_set_name.as_ref().is_none_or(String::is_empty) => return missing("patchSetName"),
        (Some(_), None) if patch.combines() => return missing("combine"),
        (Some(_), _) if patch.combines() && patch.destination().is_empty() => return missing("toFieldPath"),
        // Upstream stops here, and finds a combining patch's other mistakes only if it runs.
        (Some(_), Some(settings)) if patch.combines() => return within("combine", combine(settings)),
        (Some(_), _) if patch.from_field_path.is_empty() => return missing("fromFieldPath"),
        _ => {}
    }
    each("transforms", &patch.transforms, transform)?;
    if let Err(policy) = patch.merge_options() {
        return invalid("policy.toFieldPathPolicy", policy, "unknown toFieldPathPolicy");
    }
    match &patch.policy.from_field_path {
        Some(policy) if !patch.is_optional() && !patch.is_required() => {
            invalid("policy.fromFieldPathPolicy", policy, "unknown fromFieldPathPolicy")
        }
        _ => Ok(()),
    }
}

fn combine(combine: &Combine) -> Checked {
    match combine.strategy.as_str() {
        "string" => require(combine.string.is_some(), "string", "string must be set for combine strategy string"),
        "" => required("strategy", "a combine strategy must be provided"),
        other => invalid("strategy", other, "unknown strategy type"),
    }?;
    require(!combine.variables.is_empty(), "variables", "at least one variable must be provided")?;
    each("variables", &combine.variables, |variable| {
        let reason = "fromFieldPath must be set for each combine variable";
        require(!variable.from_field_path.is_empty(), "fromFieldPath", reason)
    })
}

fn transform(transform: &Transform) -> Checked {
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
        "string" => transform.string.as_ref().map(string),
        "convert" => transform.convert.as_ref().map(convert),
        _ => return invalid("type", name, "unknown transform type"),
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
        other => return invalid("type", other, "unknown math transform type"),
    };
    require(operand.is_some(), field, &format!("must specify a value if a {name} math transform is specified"))
}

fn match_pattern(pattern: &MatchPattern) -> Checked {
    match (pattern.r#type.as_str(), &pattern.regexp) {
        ("literal" | "", _) => require(pattern.literal.is_some(), "literal", "literal pattern type requires a literal"),
        ("regexp", None) => required("regexp", "regexp pattern type requires a regexp"),
        ("regexp", Some(text)) => regexp("regexp", text),
        (other, _) => invalid("type", other, "unknown pattern type"),
    }
}

fn string(string: &StringTransform) -> Checked {
    match string.r#type.as_str() {
        "Format" => require(string.fmt.is_some(), "fmt", "format transform requires a format"),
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
        "" => required("type", "string transform type is required"),
        other => invalid("type", other, "unknown string transform type"),
    }
}

fn regexp(field: &str, text: &str) -> Checked {
    Pattern::parse(text).map(drop).or_else(|error| invalid(field, text, &format!("invalid regexp ({error})")))
}

pub(super) fn convert(convert: &Convert) -> Checked {
    match (convert.format.as_deref(), convert.to_type.as_str()) {
        (Some(format), _) if !matches!(format, "none" | "quantity" | "json") => {
            invalid("format", format, "invalid format")
        }
        (_, "string" | "bool" | "int" | "int64" | "float64" | "object" | "array") => Ok(()),
        (_, other) => invalid("toType", other, "invalid type"),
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
        other => return invalid("type", other, "unknown connection detail type"),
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
        (other, _) => invalid("type", other, "unknown readiness check type"),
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

fn invalid(field: &str, value: &str, reason: &str) -> Checked {
    Err(format!("{field}: Invalid value: {}: {reason}", quote(value)))
}
