//! Cron schedules, checked before anything is made from them.

use flatplane_api::serverless::trigger::cron_kind;
use flatplane_object::{Object, duration};
use flatplane_serverless::selector;
use serde_json::json;

use crate::Result;

const DESCRIPTORS: [&str; 7] = ["@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"];
/// Each field's name, its first and last number, and the words for them.
const FIELDS: [(&str, usize, usize, &str); 5] = [
    ("minute", 0, 59, ""),
    ("hour", 0, 23, ""),
    ("day", 1, 31, ""),
    ("month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    ("weekday", 0, 6, "sun mon tue wed thu fri sat"),
];

/// The CronJobTrigger of `deploy --schedule`.
pub fn trigger(function: &Object, schedule: &str) -> Result<Object> {
    check(schedule)?;
    let (kind, name) = (cron_kind(), function.name());
    let mut trigger = Object::new(&kind.in_namespace(function.namespace(), name));
    trigger.set(&["metadata", "labels"], json!(selector(name)));
    trigger.set(&["spec"], json!({"function-name": name, "schedule": schedule}));
    Ok(trigger)
}

/// Accepts what a CronJob does.
pub fn check(schedule: &str) -> Result<()> {
    let is_interval = schedule.strip_prefix("@every ").is_some_and(|interval| duration::parse(interval).is_ok());
    if is_interval || DESCRIPTORS.contains(&schedule) {
        return Ok(());
    }
    let fields: Vec<&str> = schedule.split_whitespace().collect();
    if fields.len() != FIELDS.len() {
        return Err(format!("--schedule {schedule:?}: write MINUTE HOUR DAY MONTH WEEKDAY, or such as @hourly").into());
    }
    for (field, (name, first, last, words)) in fields.into_iter().zip(FIELDS) {
        let number = |text: &str| {
            let named = words.split_whitespace().position(|word| word.eq_ignore_ascii_case(text));
            named.map(|index| first + index).or(text.parse().ok()).filter(|number| (first..=last).contains(number))
        };
        let is_range = |term: &str| {
            let (range, step) = term.split_once('/').unwrap_or((term, "1"));
            let (from, to) = range.split_once('-').unwrap_or((range, range));
            let is_in_order = number(from).zip(number(to)).is_some_and(|(from, to)| from <= to);
            step.parse::<usize>().is_ok_and(|step| step > 0) && (["*", "?"].contains(&range) || is_in_order)
        };
        if !field.split(',').all(is_range) {
            return Err(format!("--schedule: {field:?} is no {name} from {first} to {last}, or range of them").into());
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_schedule_has_five_fields_or_a_name() {
        for good in ["* * * * *", "*/5 0-6/2,23 ? JAN-mar sun", "5/10 0 31 12 6", "@daily", "@every 1h30m"] {
            assert_eq!(super::check(good), Ok(()), "{good}");
        }
        for bad in ["", "* * * * * *", "60 * * * *", "* * 0 * *", "* * * * 7", "*/0 * * * *", "5-1 * * * *", "@often"] {
            assert!(super::check(bad).is_err(), "{bad}");
        }
    }
}
