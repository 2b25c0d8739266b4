//! The subscriptions that this process runs, and their metrics.

use std::{collections::BTreeMap, fmt, sync::Arc, time::Duration};

use flatplane_api::serverless::trigger::Subscribed;
use flatplane_engine::Run;
use flatplane_messages::{Broker, Counters, Error, Handle, Reason, Route, Status, Subscription, group_name};
use flatplane_object::Id;
use futures::{FutureExt, future::join_all};
use parking_lot::Mutex;
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, NoLabelSet},
    metrics::MetricType,
};

/// Only a reconcile starts one, so only the leader has any. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Subscriptions(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    by_trigger: BTreeMap<Id, BTreeMap<Subscribed, Handle>>,
    /// A run can outlast the lease, and must then start none.
    is_closed: bool,
}

pub(super) fn group(trigger: &Id, key: &Subscribed) -> String {
    group_name(trigger.namespace.as_deref().unwrap_or_default(), &trigger.name, &key.function, &key.topic)
}

async fn stop(handles: Vec<Handle>, grace: Duration) {
    join_all(handles.into_iter().map(|handle| handle.stop(grace))).await;
}

impl Subscriptions {
    /// Stops all for good, and gives the calls under way `grace` to finish.
    pub async fn close(&self, grace: Duration) {
        let State { by_trigger, .. } =
            std::mem::replace(&mut *self.0.lock(), State { is_closed: true, ..State::default() });
        stop(by_trigger.into_values().flat_map(BTreeMap::into_values).collect(), grace).await;
    }

    /// Starts this subscription, or gives it the `route` if it runs.
    pub(super) fn keep(&self, broker: &Broker, trigger: &Id, key: &Subscribed, route: Route) -> Result<(), Error> {
        let mut state = self.0.lock();
        if state.is_closed {
            return Ok(());
        }
        let handles = state.by_trigger.entry(trigger.clone()).or_default();
        if let Some(handle) = handles.get(key) {
            return handle.reroute(route);
        }
        let subscription = Subscription { topic: key.topic.clone(), group: group(trigger, key), route };
        handles.insert(key.clone(), broker.subscribe(subscription)?);
        Ok(())
    }

    /// Takes out those of `trigger` that do not go on. The future stops them.
    pub(super) fn stop_others<F: Fn(&Subscribed) -> bool>(
        &self,
        trigger: &Id,
        goes_on: F,
        grace: Duration,
    ) -> impl Future<Output = ()> + use<F> {
        let mut state = self.0.lock();
        let handles = state.by_trigger.remove(trigger).unwrap_or_default();
        let (kept, ended): (BTreeMap<_, _>, BTreeMap<_, _>) = handles.into_iter().partition(|(key, _)| goes_on(key));
        if !kept.is_empty() {
            state.by_trigger.insert(trigger.clone(), kept);
        }
        stop(ended.into_values().collect(), grace)
    }

    /// How those of `trigger` are doing. It wakes when that changes. One that has ended is reported once.
    pub(super) fn statuses(&self, trigger: &Id, run: &Run) -> Vec<(Subscribed, Status)> {
        let (mut state, mut statuses) = (self.0.lock(), Vec::new());
        let Some(handles) = state.by_trigger.get_mut(trigger) else { return statuses };
        handles.retain(|key, handle| {
            let mut news = handle.status();
            let status = news.borrow_and_update().clone();
            let goes_on = status.reason != Reason::Stopped;
            if goes_on {
                run.wake_on(&group(trigger, key), &async move { _ = news.changed().await }.boxed().shared());
            }
            statuses.push((key.clone(), status));
            goes_on
        });
        statuses
    }
}

impl Collector for Subscriptions {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let help = "What became of messages and of the calls for them, since their subscription started.";
        let mut family = encoder.encode_descriptor("flatplane_trigger_deliveries", help, None, MetricType::Counter)?;
        for (trigger, handles) in &self.0.lock().by_trigger {
            for (key, handle) in handles {
                let Counters { delivered, failed, unavailable, dead_lettered, dropped } = handle.counters();
                for (outcome, count) in [
                    ("delivered", delivered),
                    ("failed", failed),
                    ("unavailable", unavailable),
                    ("dead_lettered", dead_lettered),
                    ("dropped", dropped),
                ] {
                    let labels = [
                        ("kind", trigger.kind.name()),
                        ("namespace", trigger.namespace.as_deref().unwrap_or_default()),
                        ("trigger", &trigger.name),
                        ("function", &key.function),
                        ("outcome", outcome),
                    ];
                    family.encode_family(&labels)?.encode_counter::<NoLabelSet, _, u64>(&count, None)?;
                }
            }
        }
        Ok(())
    }
}
