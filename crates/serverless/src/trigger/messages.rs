//! Kafka and NATS triggers: one subscription for each function that is selected.
//!
//! Invariant: a subscription's position is forgotten only because somebody said so, by deleting the trigger, changing
//! its topic, or taking a function that still exists out of its selection. A function that is deleted may come back.

mod positions;
mod running;
mod wish;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use flatplane_api::serverless::trigger::{MessageTrigger, Subscribed, kafka_kind, nats_kind};
use flatplane_controllers::status::execute;
use flatplane_engine::{Controller, Engine, Failure, Run};
use flatplane_messages::{Broker, Reason, Retry, Status};
use flatplane_object::{Condition, Id, Kind, Object, condition};
use flatplane_plan::{Action, Plan, skip::Part};

pub use self::running::Subscriptions;
use self::{positions::Positions, wish::Wish};
use super::target::MISSING;
use crate::{
    Problem,
    children::{self, Report},
};

/// What calls that are under way get to finish when their subscription ends.
const GRACE: Duration = Duration::from_secs(5);

/// Where messages come from.
pub struct Brokers {
    /// For KafkaTriggers.
    pub kafka: Broker,
    /// For NATSTriggers.
    pub nats: Broker,
    /// What a trigger's `retry` leaves unsaid.
    pub retry: Retry,
}

pub(crate) struct MessageTriggers {
    name: &'static str,
    kind: Kind,
    broker: Broker,
    retry: Retry,
    running: Subscriptions,
}

#[async_trait]
impl Controller for MessageTriggers {
    fn name(&self) -> &str {
        self.name
    }

    fn kind(&self) -> Kind {
        self.kind.clone()
    }

    async fn reconcile(&self, run: &Run, trigger: Arc<Object>) -> Result<(), Failure> {
        let id = trigger.id();
        if trigger.is_paused() {
            run.wait_for(self.running.stop_others(&id, |_| false, GRACE)).await;
            let paused = Problem::new("Paused", "it is paused, and the broker keeps its position").not_ready();
            return Report { owner: trigger, problems: Vec::new(), applied: Vec::new() }.publish(run, [paused]).await;
        }
        let positions = (self.kind == nats_kind()).then_some(Positions { broker: &self.broker, run });
        if trigger.is_deleting() {
            let subscribed = subscribed(&self.running.statuses(&id, run));
            run.wait_for(self.running.stop_others(&id, |_| false, GRACE)).await;
            return match positions {
                Some(positions) => positions.release(&trigger, subscribed).await,
                None => children::release(run, &trigger).await,
            };
        }
        if positions.is_some() && !trigger.has_finalizer(&children::finalizer(&trigger)) {
            let mut held = (*trigger).clone();
            held.add_finalizer(&children::finalizer(&trigger));
            let update = Action::update(&trigger, held, Part::Main).map(|update| update.to("add its finalizer"));
            return execute(run, &Plan::of(update)).await.map(drop);
        }

        // As with a Function, what runs goes on while the spec is invalid.
        let wish = match self.follow(run, &trigger).await {
            Ok(wish) => wish,
            Err(problem) => {
                let ready = problem.not_ready();
                return Report::failed(trigger, problem).publish(run, [ready]).await;
            }
        };
        let statuses = self.running.statuses(&id, run);
        let ready = ready(&trigger, &wish, &statuses);
        let mut report = match positions {
            Some(positions) => positions.update(&trigger, &wish, subscribed(&statuses)).await?,
            None => Report { owner: trigger, problems: Vec::new(), applied: Vec::new() },
        };
        // Only a panic in a client library ends one. The next run starts it again.
        let ended = statuses.iter().filter(|(_, status)| status.reason == Reason::Stopped);
        report.problems.extend(ended.map(|(key, status)| Problem::new("ReconcileError", about(key, status))));
        report.publish(run, ready).await
    }

    fn forget(&self, _: &Engine, trigger: &Id) {
        tokio::spawn(self.running.stop_others(trigger, |_| false, GRACE));
    }
}

impl MessageTriggers {
    pub(crate) fn both(Brokers { kafka, nats, retry }: Brokers, running: &Subscriptions) -> [Self; 2] {
        [("serverless/kafkatrigger", kafka_kind(), kafka), ("serverless/natstrigger", nats_kind(), nats)]
            .map(|(name, kind, broker)| Self { name, kind, broker, retry, running: running.clone() })
    }

    /// Starts, reroutes and stops subscriptions, until they are those that `trigger` asks for.
    async fn follow(&self, run: &Run, trigger: &Object) -> Result<Wish, Problem> {
        let (id, spec) = (trigger.id(), trigger.decode::<MessageTrigger>().map_err(Problem::invalid)?.spec);
        let wish = Wish::new(trigger, spec, (&self.broker, self.retry), run).await?;
        for (key, route) in &wish.routes {
            self.running.keep(&self.broker, &id, key, route.clone()).map_err(Problem::invalid)?;
        }
        run.wait_for(self.running.stop_others(&id, |key| wish.goes_on(key), GRACE)).await;
        Ok(wish)
    }
}

fn subscribed(statuses: &[(Subscribed, Status)]) -> Vec<Subscribed> {
    statuses.iter().filter(|(_, status)| status.reason.is_subscribed()).map(|(key, _)| key.clone()).collect()
}

fn about(key: &Subscribed, status: &Status) -> String {
    format!("{}: {}", key.function, status.message)
}

/// The gravest that is true of any selected function, or nothing if the condition is to stay.
fn ready(trigger: &Object, wish: &Wish, statuses: &[(Subscribed, Status)]) -> Option<Condition> {
    if let Some((_, problem)) = wish.unreachable.first() {
        return Some(problem.not_ready());
    }
    let Some(reason) = statuses.iter().map(|(_, status)| status.reason).min() else {
        return Some(Problem::new(MISSING, "spec.functionSelector selects no Function of this namespace").not_ready());
    };
    let alike = statuses.iter().filter(|(_, status)| status.reason == reason);
    let message = alike.map(|(key, status)| about(key, status)).collect::<Vec<_>>().join("; ");
    let was = trigger.condition("Ready").filter(|was| was.observed_generation == trigger.generation());
    let was_active = |was: Condition| {
        was.is_true() && statuses.iter().all(|(key, _)| was.message.contains(&format!("{}: ", key.function)))
    };
    match reason {
        Reason::Active => Some(Condition::new("Ready", condition::Status::True, reason.as_str()).with_message(message)),
        // A new leader takes up what was, and the news is a moment away.
        Reason::Starting if was.is_some_and(was_active) => None,
        _ => Some(Problem::new(reason.as_str(), message).not_ready()),
    }
}
