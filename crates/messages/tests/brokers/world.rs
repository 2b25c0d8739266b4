//! A topic on one of the three kinds of broker, with a dead-letter topic beside it.

use std::{collections::BTreeMap, net::Ipv4Addr, path::Path, time::Duration};

use async_nats::jetstream::stream;
use flatplane_messages::{
    Broker, Handle, KafkaSettings, NatsSettings, Reason, Route, Secret, Subscription, group_name,
};
use flatplane_test_support::{
    kafka::{Kafka, Listener},
    nats::Nats,
};
use krafka::{Record, admin::NewTopic, consumer::AutoOffsetReset};
use tokio::sync::{OnceCell, RwLock, RwLockReadGuard};

use crate::function::{DEADLINE, reports, until};

/// The one broker. The test that restarts it takes the write lock.
pub(crate) async fn shared_kafka() -> &'static RwLock<Kafka> {
    static KAFKA: OnceCell<RwLock<Kafka>> = OnceCell::const_new();
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("kafka");
    KAFKA.get_or_init(async || RwLock::new(Kafka::start(Ipv4Addr::LOCALHOST, &folder).await)).await
}

pub(crate) enum Server {
    Kafka(krafka::Kafka, Option<RwLockReadGuard<'static, Kafka>>),
    Nats(Nats),
}

pub(crate) struct World {
    pub(crate) broker: Broker,
    pub(crate) topic: String,
    pub(crate) dead_letters: String,
    pub(crate) server: Server,
}

impl World {
    pub(crate) async fn kafka() -> Self {
        Self::kafka_with(1).await
    }

    pub(crate) async fn kafka_with(partitions: i32) -> Self {
        let kafka = shared_kafka().await.read().await;
        let mut world = Self::on(&kafka, partitions).await;
        if let Server::Kafka(_, guard) = &mut world.server {
            *guard = Some(kafka);
        }
        world
    }

    pub(crate) async fn on(kafka: &Kafka, partitions: i32) -> Self {
        let settings = KafkaSettings { kafka_brokers: kafka.address(Listener::Plain), ..KafkaSettings::default() };
        let client = krafka::Kafka::builder(&settings.kafka_brokers).connect().await.unwrap();
        let world = Self::new(Broker::kafka(&settings).unwrap(), Server::Kafka(client, None));
        let topics = [NewTopic::new(&world.topic, partitions, 1).unwrap()];
        let made = world.client().admin().create_topics(topics, Default::default()).await.unwrap();
        made.into_values().for_each(Result::unwrap);
        world
    }

    pub(crate) async fn jetstream() -> Self {
        let world = Self::core().await;
        world.make_stream("events", &world.topic, stream::RetentionPolicy::Limits).await;
        world
    }

    /// Only the dead letters have a stream.
    pub(crate) async fn core() -> Self {
        let world = Self::nats(Nats::start(Ipv4Addr::LOCALHOST).await);
        world.make_stream("dead", &world.dead_letters, stream::RetentionPolicy::Limits).await;
        world
    }

    pub(crate) fn nats(nats: Nats) -> Self {
        let settings = NatsSettings { nats_url: Secret(nats.url()), ..NatsSettings::default() };
        Self::new(Broker::nats(&settings).unwrap(), Server::Nats(nats))
    }

    fn new(broker: Broker, server: Server) -> Self {
        let filter = tracing_subscriber::EnvFilter::from_default_env();
        let _ = tracing_subscriber::fmt().with_env_filter(filter).with_test_writer().try_init();
        let name = fastrand::u32(..);
        Self { broker, topic: format!("orders.n{name}"), dead_letters: format!("dead.n{name}"), server }
    }

    pub(crate) fn client(&self) -> &krafka::Kafka {
        let Server::Kafka(client, _) = &self.server else { panic!("this is not Kafka") };
        client
    }

    pub(crate) fn nats_server(&mut self) -> &mut Nats {
        let Server::Nats(nats) = &mut self.server else { panic!("this is not NATS") };
        nats
    }

    pub(crate) async fn nats_client(&self) -> async_nats::Client {
        let Server::Nats(nats) = &self.server else { panic!("this is not NATS") };
        async_nats::connect(nats.url()).await.unwrap()
    }

    pub(crate) async fn stream(&self, name: &str) -> stream::Stream {
        async_nats::jetstream::new(self.nats_client().await).get_stream(name).await.unwrap()
    }

    pub(crate) async fn make_stream(&self, name: &str, subject: &str, retention: stream::RetentionPolicy) {
        let (name, subjects) = (name.to_owned(), vec![subject.to_owned()]);
        let config = stream::Config { name, subjects, retention, ..Default::default() };
        async_nats::jetstream::new(self.nats_client().await).create_stream(config).await.unwrap();
    }

    pub(crate) fn group(&self) -> String {
        group_name("shop", "on-order", "bill", &self.topic)
    }

    pub(crate) fn start(&self, route: Route) -> Handle {
        self.broker.subscribe(Subscription { topic: self.topic.clone(), group: self.group(), route }).unwrap()
    }

    /// Also waits until the broker knows of it.
    pub(crate) async fn subscribe(&self, route: Route) -> Handle {
        let handle = self.start(route);
        reports(&handle, Reason::Active, "").await;
        handle
    }

    pub(crate) fn burying(&self, route: Route) -> Route {
        Route { dead_letter: Some(self.dead_letters.clone()), ..route }
    }

    pub(crate) async fn publish(&self, bodies: &[&str]) {
        for body in bodies {
            self.broker.publish(&self.topic, body.to_string()).await.unwrap();
        }
    }

    pub(crate) async fn produce(&self, records: impl IntoIterator<Item = Record>) {
        let producer = self.client().producer().build().await.unwrap();
        let mut sent = Vec::new();
        for record in records {
            sent.push(producer.enqueue(record).await.unwrap());
        }
        futures::future::try_join_all(sent).await.unwrap();
        producer.close().await.unwrap();
    }

    /// The group's offsets on Kafka, by partition.
    pub(crate) async fn committed(&self) -> Vec<i64> {
        let offsets = self.client().admin().list_consumer_group_offsets(self.group(), Default::default()).await;
        let offsets = offsets.unwrap().into_iter().map(|(place, it)| (place.partition, it.unwrap().offset.unwrap()));
        offsets.collect::<BTreeMap<_, _>>().into_values().collect()
    }

    pub(crate) async fn commits(&self, offsets: &[i64]) {
        until(&format!("the offsets are {offsets:?}"), async || self.committed().await == offsets).await;
    }

    /// The first dead letter's body and headers. A Kafka key is among them as `key`.
    pub(crate) async fn dead_letter(&self) -> (String, BTreeMap<String, String>) {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        if let Server::Nats(_) = self.server {
            let message = self.stream("dead").await.get_raw_message(1).await.unwrap();
            let headers = message.headers.iter().map(|(name, values)| (name.to_string(), values[0].to_string()));
            return (text(&message.payload), headers.collect());
        }
        let consumer = self.client().consumer_without_group().auto_offset_reset(AutoOffsetReset::Earliest);
        let consumer = consumer.fetch_max_wait(Duration::from_millis(50)).build().await.unwrap();
        consumer.subscribe([&self.dead_letters]).await.unwrap();
        let record = consumer.poll(DEADLINE).await.unwrap().remove(0);
        consumer.close().await.unwrap();
        let headers = record.headers.into_iter().chain([("key".to_owned(), record.key)]);
        (text(&record.value.unwrap()), headers.filter_map(|(name, value)| Some((name, text(&value?)))).collect())
    }
}
