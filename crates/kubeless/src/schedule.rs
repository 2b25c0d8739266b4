//! Cron schedules, checked before anything is made from them.

use flatplane_api::serverless::trigger::cron_kind;
use flatplane_object::{Object, cron::Schedule};
use flatplane_serverless::selector;
use serde_json::json;

use crate::Result;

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
    if schedule.contains("TZ=") {
        return Err(format!("--schedule {schedule:?}: a CronJob takes no time zone here").into());
    }
    let help = "write MINUTE HOUR DAY MONTH WEEKDAY, or such as @hourly";
    Schedule::parse(schedule).map(drop).map_err(|why| format!("--schedule {schedule:?}: {why}; {help}").into())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_schedule_has_five_fields_or_a_name() {
        for good in
            ["* * * * *", "*/5 0-6/2,23 ? JAN-mar sun", "5/10 0 31 12 6", "0 0 30 2 *", "@daily", "@every 1h30m"]
        {
            assert_eq!(super::check(good), Ok(()), "{good}");
        }
        for bad in [
            "",
            "* * * * * *",
            "60 * * * *",
            "* * 0 * *",
            "* * * * 7",
            "*/0 * * * *",
            "5-1 * * * *",
            "@often",
            "TZ=UTC @daily",
        ] {
            assert!(super::check(bad).is_err(), "{bad}");
        }
    }
}
