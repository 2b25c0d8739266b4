//! Partitions, offsets and logins on Kafka.

use std::collections::HashSet;

use flatplane_messages::{Broker, KafkaSettings, Mechanism, Reason, Secret};
use flatplane_test_support::kafka::{Listener, PASSWORD, USERNAME};
use krafka::{
    Compression, Record,
    admin::{AclBinding, AclOperation, AclPatternType, NewTopic},
    consumer::TopicPartition,
};

use crate::{
    function::{DEADLINE, Function, reports, until},
    world::{Server, World, shared_kafka},
};

#[tokio::test]
async fn a_stuck_partition_holds_up_no_other_and_commits_nothing() {
    let (world, function) = (World::kafka_with(2).await, Function::up());
    function.answer(|body| if body.starts_with("0-1 ") { 500 } else { 200 });
    let handle = world.subscribe(function.route()).await;
    // Several times what a lane holds.
    let bodies = |partition: i32| (0..1500).map(move |n| format!("{partition}-{n}{:2000}", ""));
    let records = |partition| {
        bodies(partition).map(|body| Record::new(&world.topic, body).partition(partition)).collect::<Vec<_>>()
    };
    world.produce(records(0)).await;
    reports(&handle, Reason::HandlerFailing, &format!("{}/0/1,", world.topic)).await;
    world.produce(records(1)).await;
    world.commits(&[1, 1500]).await;

    function.answer(|_| 200);
    world.commits(&[1500, 1500]).await;
    for partition in [0, 1] {
        let taken = function.taken().into_iter().filter(|body| body.starts_with(&format!("{partition}-")));
        assert!(taken.eq(bodies(partition)), "partition {partition} is not whole and in order");
    }
}

#[tokio::test]
async fn an_outage_leaves_the_backlog_on_the_broker() {
    let (world, function) = (World::kafka_with(2).await, Function::up());
    function.answer(|body| if body.starts_with('x') { 503 } else { 200 });
    let _handle = world.subscribe(function.route()).await;
    world.produce((0..100).map(|_| Record::new(&world.topic, "x".repeat(100_000)).partition(0))).await;
    // Each of these takes a poll, in which the other partition could be fetched too.
    for n in 0..12 {
        world.produce([Record::new(&world.topic, n.to_string()).partition(1)]).await;
        function.took(&n.to_string()).await;
    }
    // What arrives once the broker has forgotten the backlog is what was held in memory.
    let backlog = [(TopicPartition::new(&world.topic, 0), 100)];
    world.client().admin().delete_records(backlog, Default::default()).await.unwrap();
    world.produce([Record::new(&world.topic, "last").partition(0)]).await;
    function.answer(|_| 200);
    let held = function.took("last").await.iter().filter(|body| body.starts_with('x')).count();
    assert!((1..=33).contains(&held), "{held} of 100 were held");
}

#[tokio::test]
async fn new_partitions_and_a_topic_made_anew_are_read_from_their_start() {
    let (world, function) = (World::kafka().await, Function::up());
    let (admin, _handle) = (world.client().admin(), world.subscribe(function.route()).await);
    world.publish(&["first"]).await;
    admin.create_partitions([(&world.topic, 2)], Default::default()).await.unwrap();
    // A new client, which knows of no earlier shape.
    let send = async |body: &'static str, partition| {
        let Server::Kafka(_, Some(kafka)) = &world.server else { panic!("this is not the shared Kafka") };
        let client = krafka::Kafka::builder(kafka.address(Listener::Plain)).allow_auto_create_topics(true);
        let producer = client.connect().await.unwrap().producer().build().await.unwrap();
        producer.send(Record::new(&world.topic, body).partition(partition)).await.is_ok()
    };
    until("the new partition takes a record", async || send("added", 1).await).await;
    function.took("added").await;
    world.commits(&[1, 1]).await;

    admin.delete_topics([&world.topic], Default::default()).await.unwrap();
    until("the old offsets are gone", async || world.committed().await.len() < 2).await;
    until("the new topic takes a record", async || send("anew", 0).await).await;
    world.publish(&["and more"]).await;
    function.took("anew").await;
}

#[tokio::test]
async fn an_offset_waits_for_the_dead_letter_which_keeps_its_key_and_headers() {
    let (world, function) = (World::kafka().await, Function::up());
    function.answer(|_| 400);
    let small = NewTopic::new("too-small", 1, 1).unwrap().with_config("max.message.bytes", "100");
    world.client().admin().create_topics([small], Default::default()).await.unwrap();
    let mut route = function.route();
    route.dead_letter = Some("too-small".to_owned());
    let handle = world.subscribe(route).await;
    let key = "a\r\nx-forged: 100%";
    world.produce([Record::new(&world.topic, "poison").key(key).header("trace", "abc")]).await;
    reports(&handle, Reason::DeadLetterFailing, "MessageTooLarge").await;
    assert_eq!(world.committed().await, [0]);
    assert_eq!(function.calls()[0].headers["event-key"], "a%0D%0Ax-forged:%20100%25");

    handle.reroute(world.burying(function.route())).unwrap();
    world.commits(&[1]).await;
    let (_, headers) = world.dead_letter().await;
    assert_eq!([&headers["key"], &headers["trace"]], [key, "abc"]);
}

#[tokio::test]
async fn compressed_records_and_tombstones_arrive_and_aborted_ones_do_not() {
    let (world, function) = (World::kafka().await, Function::up());
    let _handle = world.subscribe(function.route()).await;
    let producer = world.client().producer().build_transactional(&world.topic).await.unwrap();
    producer.begin().unwrap();
    let _ = producer.send(Record::new(&world.topic, "aborted")).await.unwrap();
    producer.abort().await.unwrap();
    world.produce([Record::tombstone(&world.topic, "key")]).await;
    for compression in [Compression::Gzip, Compression::Snappy, Compression::Lz4] {
        let producer = world.client().producer().compression(compression).build().await.unwrap();
        let _ = producer.send(Record::new(&world.topic, format!("{compression:?}"))).await.unwrap();
    }
    assert_eq!(function.took("Lz4").await, ["", "Gzip", "Snappy", "Lz4"]);
}

#[tokio::test]
async fn a_topic_is_made_on_first_use_where_the_broker_allows() {
    let (mut world, function) = (World::kafka().await, Function::up());
    world.topic += "-new";
    let _handle = world.subscribe(function.route()).await;
    world.publish(&["1"]).await;
    assert_eq!(function.took("1").await, ["1"]);
}

#[tokio::test]
async fn two_members_share_the_partitions_and_one_takes_over() {
    let (world, first, second) = (World::kafka_with(2).await, Function::up(), Function::up());
    let record = |body: &'static str, partition| Record::new(&world.topic, body).partition(partition);
    let leaving = world.subscribe(first.route()).await;
    let _staying = world.subscribe(second.route()).await;
    until("the second member has a partition", async || {
        world.produce([record("shared", 0), record("shared", 1)]).await;
        !second.taken().is_empty()
    })
    .await;
    leaving.stop(DEADLINE).await;
    world.produce([record("last of 0", 0), record("last of 1", 1)]).await;
    second.took("last of 0").await;
    second.took("last of 1").await;
}

#[tokio::test]
async fn a_restart_of_the_broker_is_reported_and_loses_nothing() {
    let mut kafka = shared_kafka().await.write().await;
    let (world, mut function) = (World::on(&kafka, 1).await, Function::down());
    let handle = world.subscribe(function.route()).await;
    world.publish(&["1", "2"]).await;
    reports(&handle, Reason::FunctionUnavailable, "").await;

    kafka.stop();
    reports(&handle, Reason::BrokerUnavailable, "cannot be reached").await;
    let mut status = handle.status();
    status.mark_unchanged();
    function.listen();
    function.took("1").await;
    assert!(!status.has_changed().unwrap(), "{:?}", *status.borrow());
    kafka.restart().await;
    reports(&handle, Reason::Active, "").await;
    world.publish(&["3"]).await;
    // What was taken while nothing could be committed may come again.
    let mut seen = HashSet::new();
    let firsts: Vec<_> = function.took("3").await.into_iter().filter(|body| seen.insert(body.clone())).collect();
    assert_eq!(firsts, ["1", "2", "3"]);
    world.commits(&[3]).await;
}

/// For the listener that wants a login.
fn login(world: &World) -> KafkaSettings {
    let Server::Kafka(_, Some(kafka)) = &world.server else { panic!("this is not the shared Kafka") };
    KafkaSettings {
        kafka_brokers: kafka.address(Listener::Login),
        kafka_enable_tls: true,
        kafka_cacerts: Some(kafka.certificate().bundle().display().to_string()),
        kafka_enable_sasl: true,
        kafka_username: Some(USERNAME.to_owned()),
        kafka_password: Some(Secret(PASSWORD.to_owned())),
        ..KafkaSettings::default()
    }
}

#[tokio::test]
async fn tls_works_with_each_kind_of_login() {
    let (mut world, function) = (World::kafka().await, Function::up());
    let Server::Kafka(_, Some(kafka)) = &world.server else { panic!("this is not the shared Kafka") };
    let mutual = KafkaSettings {
        kafka_brokers: kafka.address(Listener::ClientCertificate),
        kafka_enable_sasl: false,
        kafka_cert: Some(kafka.certificate().file().display().to_string()),
        kafka_key: Some(kafka.certificate().key_file().display().to_string()),
        ..login(&world)
    };
    let scram = KafkaSettings { kafka_sasl_mechanism: Mechanism::ScramSha512, ..login(&world) };
    let insecure = KafkaSettings { kafka_cacerts: None, kafka_insecure: true, ..login(&world) };
    for (name, settings) in [("plain", login(&world)), ("scram", scram), ("mutual", mutual), ("insecure", insecure)] {
        world.broker = Broker::kafka(&settings).unwrap();
        let handle = world.subscribe(function.route()).await;
        world.publish(&[name]).await;
        function.took(name).await;
        handle.stop(DEADLINE).await;
    }
    assert_eq!(function.taken(), ["plain", "scram", "mutual", "insecure"]);
}

#[tokio::test]
async fn a_wrong_password_and_an_unknown_authority_are_named() {
    let (mut world, function) = (World::kafka().await, Function::up());
    let wrong = KafkaSettings { kafka_password: Some(Secret("hunter2".to_owned())), ..login(&world) };
    let stranger = flatplane_test_support::tls::Certificate::issued();
    let untrusted = KafkaSettings { kafka_cacerts: Some(stranger.bundle().display().to_string()), ..login(&world) };
    for (settings, words) in [(wrong, "authentication"), (untrusted, "certificate")] {
        world.broker = Broker::kafka(&settings).unwrap();
        let message = reports(&world.start(function.route()), Reason::BrokerUnavailable, "").await;
        assert!(message.contains(words), "{message}");
        assert_eq!(world.broker.publish(&world.topic, "1").await.unwrap_err().to_string(), message);
        let shown = format!("{message} {:?} {settings:?}", world.broker);
        assert!(!shown.contains("hunter2") && !shown.contains(PASSWORD), "{shown}");
    }
}

#[tokio::test]
async fn a_group_that_may_not_read_its_topic_says_so() {
    let (mut world, function) = (World::kafka().await, Function::up());
    world.subscribe(function.route()).await.stop(DEADLINE).await;
    let mut acl = AclBinding::allow_read_topic(&world.topic, format!("User:{USERNAME}"));
    // The client sends the wrong number for `Literal`.
    (acl.operation, acl.pattern_type) = (AclOperation::Describe, AclPatternType::Prefixed);
    world.client().admin().create_acls(vec![acl], Default::default()).await.unwrap().remove(0).1.unwrap();
    world.broker = Broker::kafka(&login(&world)).unwrap();
    until("the rule is in force", async || world.broker.publish(&world.topic, "1").await.is_err()).await;
    reports(&world.start(function.route()), Reason::BrokerUnavailable, "TopicAuthorizationFailed").await;
}
