//! A template's readiness checks.

use flatplane_object::{
    Object,
    fieldpath::{self, Path},
};
use serde_json::Value;

use super::{input::ReadinessCheck, release::Release};
use crate::sdk::status;

/// Why a check gave no verdict.
pub(super) enum Error {
    /// The check does not fit the object.
    Object(String),
    /// The check fits no object. Upstream crashes.
    Input(String),
}

/// Whether `object` passes all of the checks, or with none, whether its Ready condition is true.
pub(super) fn check(checks: &[ReadinessCheck], object: &Object, release: &mut Release) -> Result<bool, Error> {
    if checks.is_empty() {
        return Ok(status::condition(object, "Ready") == Some("True"));
    }
    for (index, check) in checks.iter().enumerate() {
        let failed = |cause: &str| format!("cannot run readiness check at index {index}: {cause}");
        let passed = match (check.r#type.as_str(), &check.match_condition) {
            ("None", _) => true,
            ("MatchCondition", Some(wanted)) => status::condition(object, &wanted.r#type) == Some(&wanted.status),
            ("MatchCondition", None) => return Err(Error::Input(failed("matchCondition must be set"))),
            _ => check_field(check, object, release).map_err(|cause| Error::Object(failed(&cause)))?,
        };
        if !passed {
            return Ok(false);
        }
    }
    Ok(true)
}

fn check_field(check: &ReadinessCheck, object: &Object, release: &mut Release) -> Result<bool, String> {
    let path = check.field_path.as_deref().unwrap_or_default();
    let parsed = path.parse::<Path>().map_err(|error| error.to_string())?;
    release.check_for_null(&parsed, object.as_value(), false)?;
    let value = match parsed.get(object.as_value()) {
        Ok(value) => value,
        Err(fieldpath::Error::NotFound(_)) => return Ok(false),
        Err(error) => return Err(error.to_string()),
    };
    match (check.r#type.as_str(), value) {
        ("NonEmpty", _) => Ok(true),
        ("MatchString", Value::String(text)) => Ok(check.match_string.as_ref() == Some(text)),
        ("MatchString", _) => Err(format!("{path}: not a string")),
        // Upstream wants an integer, and the wire gives it only doubles.
        ("MatchInteger", _) => {
            Err(format!("{path}: not a (int64) number (MatchInteger passes in no release of this function)"))
        }
        (r#type, Value::Bool(flag)) => Ok(*flag == (r#type == "MatchTrue")),
        _ => Err(format!("{path}: not a bool")),
    }
}
