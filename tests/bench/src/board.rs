//! The little that the benchmark reads of composites and children, kept up to date by a watch.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use flatplane_object::Kind;
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::{sync::Notify, time::sleep};
use tokio_util::task::AbortOnDropHandle;

use crate::api::Api;

/// How long a count may stand still before the trial is given up.
const PATIENCE: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Item {
    pub(crate) metadata: Metadata,
    pub(crate) spec: Spec,
    pub(crate) status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Metadata {
    pub(crate) name: String,
    pub(crate) uid: String,
    resource_version: String,
    pub(crate) labels: Labels,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Labels {
    #[serde(rename = "crossplane.io/composite")]
    pub(crate) composite: String,
    pub(crate) part: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Spec {
    /// Which form of the Composition a child was made by.
    pub(crate) edition: u32,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Status {
    /// A composite copies it from its first child.
    pub(crate) ping: u32,
    conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
}

impl Item {
    pub(crate) fn is_ready(&self) -> bool {
        self.status.conditions.iter().any(|condition| condition.r#type == "Ready" && condition.status == "True")
    }
}

/// All objects of one kind.
pub(crate) struct Board {
    seen: Arc<Seen>,
    watch: AbortOnDropHandle<Result<()>>,
}

#[derive(Default)]
struct Seen {
    /// By name, each with the time when its ping was first seen.
    items: Mutex<HashMap<String, (Item, Instant)>>,
    pinged: Notify,
}

impl Board {
    /// `react` is shown each change, and the object as it was.
    pub(crate) fn new(api: &Api, kind: Kind, mut react: impl FnMut(Option<&Item>, &Item) + Send + 'static) -> Self {
        let (seen, api) = (Arc::new(Seen::default()), api.clone());
        let shared = seen.clone();
        let see = move |item: Item| {
            let (mut items, version) = (shared.items.lock(), item.metadata.resource_version.clone());
            let before = items.get(&item.metadata.name);
            react(before.map(|(before, _)| before), &item);
            let since = before.filter(|(before, _)| before.status.ping == item.status.ping).map(|(_, since)| *since);
            items.insert(item.metadata.name.clone(), (item, since.unwrap_or_else(Instant::now)));
            if since.is_none() {
                shared.pinged.notify_waiters();
            }
            version
        };
        Self { seen, watch: AbortOnDropHandle::new(tokio::spawn(async move { api.watch(&kind, see).await })) }
    }

    pub(crate) fn chosen(&self, is_chosen: impl Fn(&Item) -> bool) -> Vec<Metadata> {
        let items = self.seen.items.lock();
        items.values().filter(|(item, _)| is_chosen(item)).map(|(item, _)| item.metadata.clone()).collect()
    }

    /// Waits until `wanted` objects count.
    pub(crate) async fn until(&self, wanted: usize, counts: impl Fn(&Item) -> bool) -> Result<()> {
        let (mut count, mut since) = (0, Instant::now());
        loop {
            let began = Instant::now();
            let now = self.seen.items.lock().values().filter(|(item, _)| counts(item)).count();
            if now >= wanted {
                return Ok(());
            } else if now != count {
                (count, since) = (now, began);
            } else if since.elapsed() > PATIENCE || self.watch.is_finished() {
                bail!("only {count} of {wanted} objects got there");
            }
            // Counting takes a hundredth of a core at most.
            sleep((began.elapsed() * 100).max(Duration::from_millis(20))).await;
        }
    }

    /// When the object of this name was first seen with this ping.
    pub(crate) async fn pinged(&self, name: &str, ping: u32) -> Result<Instant> {
        loop {
            let pinged = self.seen.pinged.notified();
            if let Some((_, since)) = self.seen.items.lock().get(name).filter(|(item, _)| item.status.ping == ping) {
                return Ok(*since);
            }
            if tokio::time::timeout(PATIENCE, pinged).await.is_err() {
                bail!("{name} never showed the ping {ping}");
            }
        }
    }
}
