//! The JetStream consumers of a NATS trigger, for which a stream may keep messages until they are deleted.
//!
//! One is listed in the trigger's status only once the broker has answered, so a trigger that never reached a broker is
//! deleted without one.

use std::{collections::BTreeSet, sync::Arc};

use flatplane_api::serverless::{function, trigger::Subscribed};
use flatplane_controllers::status::{self, execute};
use flatplane_engine::{Failure, Run};
use flatplane_messages::Broker;
use flatplane_object::Object;
use flatplane_plan::{Event, Plan};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::json;

use super::{running::group, wish::Wish};
use crate::{
    Problem,
    children::{self, Report},
};

const LISTED: &[&str] = &["status", "subscriptions"];
/// How long a deletion waits for the broker, which may have gone with the trigger's namespace.
const PATIENCE: SignedDuration = SignedDuration::from_mins(5);

pub(super) struct Positions<'a> {
    pub(super) broker: &'a Broker,
    pub(super) run: &'a Run,
}

impl Positions<'_> {
    /// Lists those that are `subscribed`, and forgets those that `wish` has given up.
    pub(super) async fn update(
        &self,
        trigger: &Arc<Object>,
        wish: &Wish,
        subscribed: Vec<Subscribed>,
    ) -> Result<Report, Failure> {
        let (known, mut given_up) = (known(trigger, subscribed), Vec::new());
        for key in known.iter().filter(|key| !wish.goes_on(key)) {
            let id = function::kind().in_namespace(trigger.namespace(), &key.function);
            if key.topic != wish.topic || self.run.get_live(&id).await?.is_some_and(|live| !wish.selects(&live)) {
                given_up.push(key.clone());
            }
        }
        self.forget(trigger, known, given_up).await
    }

    /// Forgets all, and lets the trigger go.
    pub(super) async fn release(&self, trigger: &Arc<Object>, subscribed: Vec<Subscribed>) -> Result<(), Failure> {
        let known = known(trigger, subscribed);
        let report = self.forget(trigger, known.clone(), known.into_iter().collect()).await?;
        let since = trigger.text(&["metadata", "deletionTimestamp"]).and_then(|time| time.parse::<Timestamp>().ok());
        if !report.problems.is_empty() && since.is_some_and(|since| Timestamp::now().duration_since(since) < PATIENCE) {
            let ready = Problem::new("Deleting", "it waits up to five minutes for the broker").not_ready();
            return report.publish(self.run, [ready]).await;
        }
        let events = report.problems.iter().map(|problem| Event::warning("LeftBehind", &problem.message)).collect();
        self.run.execute(&Plan { events, ..Plan::default() }).await;
        children::release(self.run, &report.owner).await
    }

    async fn forget(
        &self,
        trigger: &Arc<Object>,
        mut known: BTreeSet<Subscribed>,
        given_up: Vec<Subscribed>,
    ) -> Result<Report, Failure> {
        let mut problems = Vec::new();
        for key in given_up {
            let group = group(&trigger.id(), &key);
            match self.run.wait_for(self.broker.forget(&key.topic, &group)).await {
                Ok(()) => _ = known.remove(&key),
                Err(why) => problems.push(Problem::new("ReconcileError", format!("cannot forget {group}: {why}"))),
            }
        }
        let listed = (!known.is_empty()).then(|| json!(known));
        let update = status::update(trigger, [], &self.run.now(), |next| next.set_or_remove(LISTED, listed));
        let owner = execute(self.run, &Plan::of(update)).await?.latest(trigger).ok_or(Failure::Conflict)?;
        Ok(Report { owner, problems, applied: Vec::new() })
    }
}

fn known(trigger: &Object, subscribed: Vec<Subscribed>) -> BTreeSet<Subscribed> {
    trigger.items(LISTED).iter().filter_map(|entry| Subscribed::deserialize(entry).ok()).chain(subscribed).collect()
}
