//! An observed object's conditions and times, as Kubernetes' Go types read them.

use std::sync::LazyLock;

use flatplane_object::Object;
use jiff::{SignedDuration, civil::DateTime};
use regex::Regex;
use serde_json::Value;

use super::{numbers, string_field};

/// The status of the condition of this type, `Unknown` if there is no such condition.
///
/// The SDK decodes all of the conditions at once. If any is malformed, or the object has no status, there is no answer.
pub(crate) fn condition<'a>(object: &'a Object, r#type: &str) -> Option<&'a str> {
    let conditions = conditions(object.get(&["status"])?)?;
    let found = conditions.iter().find(|condition| string_field(condition, "type") == Some(r#type));
    found.map_or(Some("Unknown"), |condition| string_field(condition, "status"))
}

/// The conditions in a `status`, unless it or any of them is malformed.
pub(crate) fn conditions(status: &Value) -> Option<&[Value]> {
    let conditions = match status {
        Value::Null => None,
        status => status.as_object()?.get("conditions").filter(|conditions| !conditions.is_null()),
    };
    let conditions = conditions.map_or(Some(&[][..]), |conditions| conditions.as_array().map(Vec::as_slice))?;
    conditions.iter().all(is_well_formed).then_some(conditions)
}

/// Whether Go can decode this into a condition.
pub(crate) fn is_well_formed(condition: &Value) -> bool {
    let field = |name| condition.get(name).filter(|value| !value.is_null());
    ["type", "status", "reason", "message"].into_iter().all(|name| string_field(condition, name).is_some())
        && field("lastTransitionTime").is_none_or(|value| time(value).is_some())
        && field("observedGeneration")
            .is_none_or(|value| value.as_number().is_some_and(|n| numbers::received(n).is_i64()))
}

/// The time since 1970, if `value` is what Go accepts as RFC 3339.
pub(crate) fn time(value: &Value) -> Option<SignedDuration> {
    static SYNTAX: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"(?-u)^(\d{4})-(\d\d)-(\d\d)T(\d\d?):(\d\d):(\d\d)(?:[.,](\d{1,9})\d*)?(?:Z|([+-])(\d\d):(\d\d))$")
            .ok()
    });
    let parts = SYNTAX.as_ref()?.captures(value.as_str()?)?;
    let text = |group| parts.get(group).map_or("0", |part| part.as_str());
    let part = |group| text(group).parse::<i8>().ok();
    let nanos = format!("{:0<9}", text(7)).parse().ok()?;
    let local = DateTime::new(text(1).parse().ok()?, part(2)?, part(3)?, part(4)?, part(5)?, part(6)?, nanos).ok()?;
    let (hours, minutes) = (part(9).filter(|hours| *hours <= 24)?, part(10).filter(|minutes| *minutes <= 60)?);
    let offset = (i64::from(hours) * 60 + i64::from(minutes)) * if text(8) == "-" { -1 } else { 1 };
    Some(local.duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0)) - SignedDuration::from_mins(offset))
}
