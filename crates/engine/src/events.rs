//! Publishes a run's Kubernetes events, without repeating them and without writing at rest.

use std::{
    collections::{BTreeMap, HashSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::{Arc, atomic::Ordering},
};

use flatplane_object::{Object, object};
use flatplane_plan::{Action, Event, Plan, Reader};

use crate::Run;

/// More than this many from one run would bury the others, and hold up the owner.
const MOST_PER_RUN: usize = 25;
const LONGEST_MESSAGE: usize = 4096;

/// The events of an owner's previous run, hashed. `None` before its first in this process.
#[derive(Default)]
pub(crate) struct Told(Option<Vec<u64>>);

impl Told {
    /// Those of a run's events that are news.
    ///
    /// A run repeats its events for as long as their cause lasts, so those of the previous run are not news. Nor are
    /// those of a first run that found nothing to write: the process before this one told them.
    pub(crate) fn news(&mut self, mut events: Vec<Event>, wrote: bool) -> Vec<Event> {
        let hash = |event: &Event| BuildHasherDefault::<DefaultHasher>::default().hash_one(event);
        let mut known: HashSet<u64> = match self.0.replace(events.iter().map(hash).collect()) {
            None if !wrote => return Vec::new(),
            previous => previous.into_iter().flatten().collect(),
        };
        events.retain(|event| known.insert(hash(event)));
        events.sort_by_key(|event| !event.warning);
        events.truncate(MOST_PER_RUN);
        events
    }
}

pub(crate) async fn publish(of: &Run, controller: &str, owner: &Object, events: &[Event]) {
    let (engine, mut run) = (of.engine(), of.engine().once());
    run.seat.lane = of.seat.lane;
    // These are read outside the owner's run, which must not wake for them.
    let mut others = BTreeMap::new();
    for id in events.iter().filter_map(|event| event.about.as_ref()) {
        if !others.contains_key(id) {
            others.insert(id, run.get(id).await.ok().flatten());
        }
    }
    let now = run.now();
    let writes = events.iter().filter_map(|event| {
        let subject = event.about.as_ref().map_or(Some(owner), |id| others.get(id)?.as_deref())?;
        let (kind, namespace) = (subject.kind(), subject.namespace().unwrap_or("default"));
        if namespace == "default" && engine.0.restricts_events.load(Ordering::Relaxed) {
            return None;
        }
        let message = event.message.get(..event.message.floor_char_boundary(LONGEST_MESSAGE));
        let event = object! {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {
                "name": format!("{:.200}.{:016x}", subject.name(), fastrand::u64(..)),
                "namespace": namespace,
            },
            "involvedObject": {
                "apiVersion": kind.api_version(),
                "kind": kind.name(),
                "namespace": subject.namespace(),
                "name": subject.name(),
                "uid": subject.uid(),
            },
            "type": event.r#type(),
            "reason": event.reason,
            "message": message,
            "source": {"component": controller},
            "reportingComponent": controller,
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        };
        Some(Action::Create(Arc::new(event)).to("record an event"))
    });
    if let Some(complaint) = run.execute(&Plan::of(writes)).await.complaint() {
        tracing::debug!("{complaint}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_is_news_once_and_not_after_a_restart() {
        let (a, b) = (Event::normal("R", "a"), Event::normal("R", "b"));
        let mut told = Told::default();
        assert_eq!(told.news(vec![a.clone()], false), []);
        assert_eq!(told.news(vec![a.clone(), b.clone(), b.clone()], false), std::slice::from_ref(&b));
        assert_eq!(told.news(vec![b], true), []);
        assert_eq!(Told::default().news(vec![a.clone()], true), [a]);
    }
}
