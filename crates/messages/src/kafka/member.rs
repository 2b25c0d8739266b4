//! A member of a consumer group: it polls, hands records to lanes, and commits what they have finished.
//!
//! Polling never waits for a function. A lane that is full has its partition paused, so an outage of any length
//! neither costs the membership nor grows memory.

use std::{collections::BTreeMap, ops::ControlFlow, sync::Arc, time::Duration};

use krafka::{
    KrafkaError,
    consumer::{
        AutoOffsetReset, CommittedPosition, Consumer, ConsumerRebalanceListener, FetchMetadataResult, IsolationLevel,
        OffsetAndMetadata, PartitionAssignmentStrategy, TopicPartition,
    },
    error::ErrorCode,
};
use parking_lot::Mutex;
use tokio::{
    sync::OnceCell,
    time::{Instant, sleep, timeout},
};

use super::{
    Kafka, explain, is_missing,
    lane::{Lane, Outbox},
};
use crate::courier::{Courier, FAREWELL};

type Result<T, E = KrafkaError> = std::result::Result<T, E>;

/// The longest poll, and so the longest that a finished record waits for its commit.
const POLL: Duration = Duration::from_millis(500);
/// The client hides failed fetches, so the broker is asked this often whether it is there.
const PROBE: Duration = Duration::from_secs(5);
/// How long the partitions of a member that died stay with it.
const SESSION: Duration = Duration::from_secs(20);
/// The times that stand for the two ends of a partition.
const START: i64 = -2;
const END: i64 = -1;

/// What the client changes from inside a poll.
#[derive(Clone, Default)]
struct Assignment(Arc<Mutex<Assigned>>);

#[derive(Default)]
struct Assigned {
    lanes: BTreeMap<i32, Lane>,
    standing: Standing,
}

#[derive(Default, PartialEq, Eq)]
enum Standing {
    #[default]
    Outside,
    Assigned,
    /// The broker has accepted a commit since the last assignment.
    Proven,
}

#[derive(Default)]
struct Health {
    probing: Option<String>,
    /// With the time before which a good poll does not clear it.
    polling: Option<(String, Instant)>,
}

/// What earlier sessions knew of the topic.
#[derive(Clone, Copy, Default)]
pub(super) struct History {
    was_missing: bool,
    id: Option<[u8; 16]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Shape {
    id: [u8; 16],
    partitions: usize,
}

impl ConsumerRebalanceListener for Assignment {
    async fn on_partitions_assigned(&self, _: &[TopicPartition]) {
        self.0.lock().standing = Standing::Assigned;
    }

    async fn on_partitions_revoked(&self, partitions: &[TopicPartition]) {
        self.0.lock().lanes.retain(|&number, _| partitions.iter().all(|gone| gone.partition != number));
    }

    async fn on_partitions_lost(&self, partitions: &[TopicPartition]) {
        self.0.lock().standing = Standing::Outside;
        self.on_partitions_revoked(partitions).await;
    }
}

struct Member<'a> {
    courier: &'a Arc<Courier>,
    consumer: Consumer,
    outbox: Arc<Outbox>,
    assignment: Assignment,
    health: Mutex<Health>,
}

/// Is a member until the subscription stops, or an error or a change of the topic calls for a new start.
pub(super) async fn session(kafka: &Kafka, courier: &Arc<Courier>, history: &Mutex<History>) -> Result<(), String> {
    let explained = |error| explain(&kafka.brokers, &error);
    let Some(member) = courier.stopping.run_until_cancelled(Member::new(kafka, courier)).await else { return Ok(()) };
    let member = member.map_err(explained)?;
    let work = async {
        let shape = member.begin(history).await?;
        tokio::select! {
            ended = member.serve(shape) => ended,
            () = member.watch() => Ok(()),
        }
    };
    let ended = tokio::select! {
        ended = work => ended,
        () = member.drained() => Ok(()),
    };
    let _ = timeout(FAREWELL, member.leave()).await;
    ended.map_err(explained)
}

impl<'a> Member<'a> {
    async fn new(kafka: &Kafka, courier: &'a Arc<Courier>) -> Result<Self> {
        let (cluster, assignment) = (kafka.connect().await?, Assignment::default());
        let consumer = (cluster.consumer(&courier.group))
            .enable_auto_commit(false)
            // For a partition that is added later, or whose offset has been deleted by retention.
            .auto_offset_reset(AutoOffsetReset::Earliest)
            .isolation_level(IsolationLevel::ReadCommitted)
            .partition_assignment_strategy(PartitionAssignmentStrategy::CooperativeSticky)
            .session_timeout(SESSION)
            .fetch_max_bytes(4 << 20)
            // The client's cap is for all partitions together, so paused ones would starve the others.
            .max_buffered_records(0)
            .metrics_push(false)
            .rebalance_listener(assignment.clone());
        let consumer = consumer.build().await?;
        let outbox = Arc::new(Outbox { brokers: kafka.brokers.clone(), cluster, producer: OnceCell::new() });
        Ok(Self { courier, consumer, outbox, assignment, health: Mutex::default() })
    }

    /// Joins. A new group first commits where the topic ends now, so that it begins there whenever it next runs.
    async fn begin(&self, history: &Mutex<History>) -> Result<Shape> {
        let topic = &self.courier.topic;
        let found = self.consumer.fetch_metadata(Some(topic)).await.and_then(|it| self.shape_in(&it));
        let shape = found.inspect_err(|error| history.lock().was_missing |= is_missing(error))?;
        let History { was_missing, id } = *history.lock();
        let is_remade = id.is_some_and(|id| id != shape.id);
        // All of a topic that came after the subscription is for it.
        let place = if was_missing || is_remade { START } else { END };
        // Read before the group is, so that it predates anything that another member has promised.
        let offsets = self.consumer.offsets_for_times_for_topic(topic, place).await?;
        let partitions: Vec<_> = offsets.keys().map(|&number| (topic.as_str(), number)).collect();
        let is_new = self.consumer.committed(&partitions).await?.is_empty();
        // A commit names its topic, so one that was meant for the old topic may have reached the new.
        if is_new || is_remade {
            let offsets = offsets.into_iter().map(|(number, offset)| Ok((TopicPartition::new(topic, number), offset?)));
            let (admin, offsets) = (self.outbox.cluster.admin(), offsets.collect::<Result<Vec<_>>>()?);
            let stored = admin.alter_consumer_group_offsets(&self.courier.group, offsets, Default::default()).await?;
            match stored.into_values().collect() {
                // Another member is in the group, and has seen to it.
                Err(error) if !is_new && is_rebalance(&error) => {}
                outcome => outcome?,
            }
        }
        history.lock().id = Some(shape.id);
        self.consumer.subscribe([topic]).await?;
        Ok(shape)
    }

    /// Polls and commits, until the topic changes its shape or the client meets an error that it does not recover from.
    async fn serve(&self, shape: Shape) -> Result<()> {
        loop {
            let error = match self.turn(shape).await {
                Ok(ControlFlow::Continue(())) => continue,
                Ok(ControlFlow::Break(())) => return Ok(()),
                Err(error) => error,
            };
            // The client reconnects, and a batch that it cannot decode stops only its own partition.
            let is_undecodable = matches!(error, KrafkaError::Protocol { .. });
            if !is_rebalance(&error) {
                if !error.is_retriable() && !is_undecodable {
                    return Err(error);
                }
                // Polls that bring other partitions' records succeed in between.
                let until = Instant::now() + if is_undecodable { PROBE } else { Duration::ZERO };
                self.report(|health| health.polling = Some((explain(&self.outbox.brokers, &error), until)));
            }
            sleep(POLL).await;
        }
    }

    async fn turn(&self, shape: Shape) -> Result<ControlFlow<()>> {
        self.pace().await;
        let records = self.consumer.poll(POLL).await;
        // The client asks for no new partitions, and reads a topic that was made anew from the old one's offsets.
        if self.shape_in(&self.consumer.fetch_metadata(None).await?).is_ok_and(|now| now != shape) {
            return Ok(ControlFlow::Break(()));
        }
        for record in records? {
            let lanes = &mut self.assignment.0.lock().lanes;
            lanes.entry(record.partition).or_insert_with(|| Lane::start(self.courier, &self.outbox)).push(record);
        }
        self.commit().await?;
        if self.assignment.0.lock().standing == Standing::Assigned {
            self.prove().await?;
        }
        self.report(|health| _ = health.polling.take_if(|(_, until)| *until <= Instant::now()));
        Ok(ControlFlow::Continue(()))
    }

    /// Keeps asking after the topic, which also refreshes what the client knows of its shape.
    async fn watch(&self) {
        loop {
            let pause = if self.health.lock().probing.is_some() { PROBE / 5 } else { PROBE };
            sleep(pause).await;
            let ends = self.consumer.offsets_for_times_for_topic(&self.courier.topic, END).await;
            // In the order of partitions, so that the same fault is named each time.
            let ends = ends.and_then(|ends| BTreeMap::from_iter(ends).into_values().collect::<Result<Vec<_>>>());
            self.report(|health| health.probing = ends.err().map(|error| explain(&self.outbox.brokers, &error)));
        }
    }

    fn shape_in(&self, metadata: &FetchMetadataResult) -> Result<Shape> {
        let topic = &self.courier.topic;
        let found = metadata.topics.iter().find(|it| it.name == *topic);
        let found = found.ok_or_else(|| KrafkaError::UnknownTopic { topic: topic.clone() })?;
        Ok(Shape { id: found.topic_id, partitions: found.partitions.len() })
    }

    fn report(&self, edit: impl FnOnce(&mut Health)) {
        let (Courier { group, board, .. }, mut health) = (&**self.courier, self.health.lock());
        edit(&mut health);
        if let Some(why) = health.probing.as_ref().or(health.polling.as_ref().map(|(why, _)| why)) {
            board.broker_failed(why.clone());
        } else if self.assignment.0.lock().standing == Standing::Proven {
            board.subscribed(format!("in the consumer group {group:?}: each message is delivered at least once"));
        }
    }

    async fn pace(&self) {
        let lanes: Vec<_> = self.assignment.0.lock().lanes.iter().map(|(&it, lane)| (it, lane.is_full())).collect();
        for (number, is_full) in lanes {
            if is_full {
                self.consumer.pause(&self.courier.topic, &[number]).await;
            } else {
                self.consumer.resume(&self.courier.topic, &[number]).await;
            }
        }
    }

    fn uncommitted(&self) -> Vec<(TopicPartition, OffsetAndMetadata)> {
        let due = |(&number, lane): (&i32, &Lane)| {
            Some((TopicPartition::new(&self.courier.topic, number), lane.uncommitted()?))
        };
        self.assignment.0.lock().lanes.iter().filter_map(due).collect()
    }

    async fn commit(&self) -> Result<()> {
        let offsets = self.uncommitted();
        if offsets.is_empty() {
            return Ok(());
        }
        self.consumer.commit_offsets(offsets.clone()).await?;
        let lanes = &mut self.assignment.0.lock().lanes;
        for (place, next) in offsets {
            lanes.entry(place.partition).and_modify(|lane| lane.committed = Some(next.offset));
        }
        Ok(())
    }

    /// Commits our partitions' offsets as they are. That takes the right to read the topic, whose lack a fetch hides.
    async fn prove(&self) -> Result<()> {
        let topic = self.courier.topic.as_str();
        let ours = self.consumer.assignment().await.into_values().flatten().map(|number| (topic, number));
        let stored = self.consumer.committed(&ours.collect::<Vec<_>>()).await?;
        let same = |((topic, number), at): ((String, i32), CommittedPosition)| {
            (TopicPartition::new(topic, number), OffsetAndMetadata::with_epoch(at.offset, at.leader_epoch))
        };
        self.consumer.commit_offsets(stored.into_iter().map(same).collect::<Vec<_>>()).await?;
        self.assignment.0.lock().standing = Standing::Proven;
        Ok(())
    }

    /// Returns once the subscription is stopping and no call is under way.
    async fn drained(&self) {
        self.courier.stopping.cancelled().await;
        while !self.assignment.0.lock().lanes.values().all(Lane::has_ended) {
            sleep(Duration::from_millis(10)).await;
        }
    }

    async fn leave(&self) {
        let offsets = self.uncommitted();
        self.assignment.0.lock().lanes.clear();
        if let Err(error) = self.consumer.commit_offsets(offsets).await {
            tracing::warn!(group = self.courier.group, %error, "the last commit failed, so messages will come again");
        }
        let _ = self.consumer.close().await;
        if let Some(producer) = self.outbox.producer.get() {
            let _ = producer.close().await;
        }
    }
}

/// The next poll joins again.
fn is_rebalance(error: &KrafkaError) -> bool {
    match error {
        KrafkaError::Broker { code, .. } => {
            matches!(code, ErrorCode::RebalanceInProgress | ErrorCode::IllegalGeneration | ErrorCode::UnknownMemberId)
        }
        KrafkaError::IllegalState { message } => message.contains("no valid generation"),
        _ => false,
    }
}
