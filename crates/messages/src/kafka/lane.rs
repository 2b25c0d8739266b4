//! One partition's records, delivered in order on a task of their own.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use krafka::{ConsumerRecord, Record, consumer::OffsetAndMetadata, producer::Producer};
use parking_lot::Mutex;
use tokio::sync::{OnceCell, mpsc};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    call::Event,
    courier::{Courier, DEAD_LETTER_PREFIX, Letter},
};

/// A partition is not fetched while its lane holds this many bytes.
const FULL: usize = 1 << 20;
/// What a record counts for beyond its size, so that a lane fills with empty ones too.
const OVERHEAD: usize = 1 << 10;

/// The way to dead-letter topics. Its producer is made on first use, since that takes a right to write.
pub(super) struct Outbox {
    pub(super) brokers: String,
    pub(super) cluster: krafka::Kafka,
    pub(super) producer: OnceCell<Producer>,
}

/// Dropping it breaks off its call, and forgets its records.
pub(super) struct Lane {
    records: mpsc::UnboundedSender<ConsumerRecord>,
    progress: Arc<Progress>,
    task: AbortOnDropHandle<()>,
    /// The last offset that the broker accepted from this lane.
    pub(super) committed: Option<i64>,
}

#[derive(Default)]
struct Progress {
    waiting: AtomicUsize,
    /// The offset after the last record that is done with. Every record before it is done with too.
    next: Mutex<Option<OffsetAndMetadata>>,
}

impl Lane {
    pub(super) fn start(courier: &Arc<Courier>, outbox: &Arc<Outbox>) -> Self {
        let (records, queue) = mpsc::unbounded_channel();
        let progress = Arc::<Progress>::default();
        let task = tokio::spawn(work(queue, Arc::clone(&progress), Arc::clone(courier), Arc::clone(outbox)));
        Self { records, progress, task: AbortOnDropHandle::new(task), committed: None }
    }

    pub(super) fn push(&self, record: ConsumerRecord) {
        self.progress.waiting.fetch_add(weight(&record), Ordering::Relaxed);
        // Once the task has ended, its offset stays where it is.
        let _ = self.records.send(record);
    }

    pub(super) fn is_full(&self) -> bool {
        self.progress.waiting.load(Ordering::Relaxed) >= FULL
    }

    pub(super) fn has_ended(&self) -> bool {
        self.task.is_finished()
    }

    pub(super) fn uncommitted(&self) -> Option<OffsetAndMetadata> {
        self.progress.next.lock().clone().filter(|next| Some(next.offset) != self.committed)
    }
}

async fn work(
    mut queue: mpsc::UnboundedReceiver<ConsumerRecord>,
    progress: Arc<Progress>,
    courier: Arc<Courier>,
    outbox: Arc<Outbox>,
) {
    while let Some(Some(record)) = courier.stopping.run_until_cancelled(queue.recv()).await {
        if !courier.deliver(&Fetched { record: &record, outbox: &outbox }, &courier.stopping).await {
            return;
        }
        let mut next = OffsetAndMetadata::new(record.offset.saturating_add(1));
        next.leader_epoch = record.leader_epoch;
        *progress.next.lock() = Some(next);
        progress.waiting.fetch_sub(weight(&record), Ordering::Relaxed);
    }
}

fn weight(record: &ConsumerRecord) -> usize {
    let values = record.headers.iter().map(|(_, value)| value).chain([&record.key, &record.value]);
    OVERHEAD + values.flatten().map(|bytes| bytes.len()).sum::<usize>()
}

struct Fetched<'a> {
    record: &'a ConsumerRecord,
    outbox: &'a Outbox,
}

impl Letter for Fetched<'_> {
    fn event(&self) -> Event {
        let ConsumerRecord { topic, partition, offset, key, value, .. } = self.record;
        let id = format!("{topic}/{partition}/{offset}");
        Event { id, topic: topic.to_string(), key: key.clone(), body: value.clone().unwrap_or_default() }
    }

    async fn bury(&self, topic: &str, headers: Vec<(String, String)>) -> Result<(), String> {
        let mut copy = Record::new(topic, "");
        (copy.key, copy.value) = (self.record.key.clone(), self.record.value.clone());
        let kept = self.record.headers.iter().filter(|(name, _)| !name.starts_with(DEAD_LETTER_PREFIX)).cloned();
        copy.headers = kept.chain(headers.into_iter().map(|(name, value)| (name, Some(value.into())))).collect();

        let Outbox { brokers, cluster, producer } = self.outbox;
        let sent = async { producer.get_or_try_init(|| super::producer(cluster)).await?.send(copy).await };
        sent.await.map(drop).map_err(|error| super::explain(brokers, &error))
    }
}
