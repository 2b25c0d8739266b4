//! CronOperations: an Operation for each time of a schedule.

use std::sync::Arc;

use async_trait::async_trait;
use flatplane_api::operation::{self, CronOperation};
use flatplane_engine::{Controller, Failure, Run};
use flatplane_object::{Condition, Kind, Object, condition::Status, cron::Schedule};
use flatplane_plan::{Deadline, Event, Plan};
use jiff::{SignedDuration, Timestamp};

use super::series::{LAST_SCHEDULE, Series, broken, paused};
use crate::status::{self, decode, execute};

const SCHEDULING: &str = "Scheduling";

pub(super) struct CronOperations;

#[async_trait]
impl Controller for CronOperations {
    fn name(&self) -> &str {
        "ops/cronoperation.ops.crossplane.io"
    }

    fn kind(&self) -> Kind {
        operation::cron_kind()
    }

    async fn reconcile(&self, run: &Run, owner: Arc<Object>) -> Result<(), Failure> {
        let report = |conditions| Plan::of(status::update(&owner, conditions, &run.now(), |_| {}));
        if owner.is_deleting() {
            return Ok(());
        }
        if owner.is_paused() {
            return execute(run, &report(paused(SCHEDULING, "SchedulePaused"))).await.map(drop);
        }
        let CronOperation { spec, .. } = decode(&owner)?;
        let schedule = match spec.schedule.parse::<Schedule>() {
            Ok(schedule) => schedule,
            Err(why) => {
                let error = format!("cannot parse cron schedule {:?}: {why}", spec.schedule);
                let events = vec![Event::warning("InvalidSchedule", &error)];
                let plan = Plan { events, ..report(broken(SCHEDULING, "ScheduleInvalid", &error)) };
                return execute(run, &plan).await.map(drop);
            }
        };
        let series = Series::read(run, &owner, &spec.series, "ops.crossplane.io/cronoperation").await?;

        // The API server's clock may be behind ours, so the time in an Operation's name counts too.
        let named = series
            .names()
            .iter()
            .filter_map(|name| Timestamp::from_second(name.rsplit('-').next()?.parse().ok()?).ok());
        let last = series.last_schedule().and_then(|time| time.parse().ok()).max(named.max());
        let created = owner.text(&["metadata", "creationTimestamp"]).and_then(|time| time.parse().ok());
        let now = Timestamp::now();
        let next = next_start(&schedule, last.or(created).unwrap_or(now), spec.starting_deadline_seconds, now);
        let due = next.filter(|next| *next <= now && series.room() > 0);
        let operation = due.map(|due| series.operation(&format!("{}-{}", owner.name(), due.as_second())));
        let (_, started) = series.start(run, Vec::from_iter(operation)).await;

        let active = Condition::new(SCHEDULING, Status::True, "ScheduleActive");
        // Crossplane says nothing of this before the first Operation, and a takeover must not write.
        let is_untried = last.is_none() && started.is_ok() && owner.condition("Synced").is_none();
        let mut plan = series.report(active, &started, &run.now(), |owner| {
            owner.set_or_remove(LAST_SCHEDULE, last.map(|last| last.to_string()));
            if is_untried {
                owner.remove_condition("Synced");
            }
        });
        plan.deadline = next.and_then(|next| now.duration_until(next).try_into().ok()).map(Deadline::Exactly);
        execute(run, &plan).await.and(started)
    }
}

/// The first time after `last` that is not more than `grace` seconds ago.
fn next_start(schedule: &Schedule, last: Timestamp, grace: Option<i64>, now: Timestamp) -> Option<Timestamp> {
    let too_late = grace.and_then(|grace| now.checked_sub(SignedDuration::from_secs(grace.max(0))).ok());
    schedule.next(last, too_late)
}
