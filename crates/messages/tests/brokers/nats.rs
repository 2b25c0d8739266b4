//! Streams, the core buffer and logins on NATS.

use std::net::Ipv4Addr;

use async_nats::{HeaderMap, jetstream::stream::RetentionPolicy};
use flatplane_messages::{Broker, NatsSettings, Reason, Secret};
use flatplane_test_support::{nats::Nats, tls::Certificate};
use futures::StreamExt;
use serde_json::{Value, json};

use crate::{
    function::{DEADLINE, Function, reports, until},
    world::World,
};

async fn configured(overrides: Value) -> World {
    World::nats(Nats::start_with(Ipv4Addr::LOCALHOST, overrides).await)
}

fn log_in(world: &mut World, credentials: &str) {
    let nats_url = Secret(format!("nats://{credentials}@{}", world.nats_server().address()));
    world.broker = Broker::nats(&NatsSettings { nats_url, ..NatsSettings::default() }).unwrap();
}

#[tokio::test]
async fn a_restart_of_the_server_is_reported_and_loses_nothing_that_was_received() {
    for mut world in [World::jetstream().await, World::core().await] {
        let mut function = Function::down();
        let handle = world.subscribe(function.route()).await;
        world.publish(&["1", "2"]).await;
        reports(&handle, Reason::FunctionUnavailable, "").await;
        world.nats_server().stop().await;
        reports(&handle, Reason::BrokerUnavailable, "cannot be reached").await;

        world.nats_server().restart().await;
        function.listen();
        reports(&handle, Reason::Active, "").await;
        world.publish(&["3"]).await;
        assert_eq!(function.took("3").await, ["1", "2", "3"]);
    }
}

#[tokio::test]
async fn a_full_buffer_is_reported_and_every_message_is_counted() {
    let (world, mut function) = (configured(json!({"jetstream": false})).await, Function::down());
    let handle = world.subscribe(function.route()).await;
    let megabyte = "x".repeat(1_000_000);
    world.publish(&[megabyte.as_str(); 20]).await;
    reports(&handle, Reason::Overflowing, "JetStream").await;
    until("three are dropped", async || handle.counters().dropped == 3).await;

    function.listen();
    reports(&handle, Reason::Active, "in memory only").await;
    assert_eq!((handle.counters().delivered, handle.counters().dropped), (17, 3));
}

#[tokio::test]
async fn a_graceful_stop_empties_the_buffer_and_a_hasty_one_counts_it() {
    let (world, function) = (World::core().await, Function::up());
    for (grace, expected) in [(std::time::Duration::ZERO, (0, 3)), (DEADLINE, (3, 0))] {
        function.held.send_replace(true);
        let handle = world.subscribe(function.route()).await;
        world.publish(&["1", "2", "3"]).await;
        let release = async { function.held.send_replace(grace.is_zero()) };
        let (counters, _) = tokio::join!(biased; handle.stop(grace), release);
        assert_eq!((counters.delivered, counters.dropped), expected);
    }
}

#[tokio::test]
async fn a_stream_that_is_made_later_takes_over_only_if_it_covers_the_subject() {
    let (mut world, function) = (World::core().await, Function::up());
    world.topic = "shop.*".to_owned();
    world.make_stream("part", "shop.eu", RetentionPolicy::Limits).await;
    let handle = world.start(function.route());
    reports(&handle, Reason::Active, "in memory only").await;
    world.broker.publish("shop.us", "1").await.unwrap();

    async_nats::jetstream::new(world.nats_client().await).delete_stream("part").await.unwrap();
    world.make_stream("whole", "shop.>", RetentionPolicy::Limits).await;
    reports(&handle, Reason::Active, "stream \"whole\"").await;
    world.broker.publish("shop.\u{e5}land", "2").await.unwrap();
    assert_eq!(function.took("2").await, ["1", "2"]);
    assert_eq!(function.calls()[1].headers["event-topic"], "shop.%C3%A5land");
}

#[tokio::test]
async fn a_work_queue_is_emptied_and_its_consumer_can_be_forgotten() {
    let (world, function) = (World::core().await, Function::up());
    world.make_stream("work", &world.topic, RetentionPolicy::WorkQueue).await;
    world.publish(&["waiting"]).await;
    let handle = world.start(function.route());
    function.took("waiting").await;
    handle.stop(DEADLINE).await;
    until("the queue is empty", async || world.stream("work").await.cached_info().state.messages == 0).await;

    for consumers in [1, 0] {
        assert_eq!(world.stream("work").await.cached_info().state.consumer_count, consumers);
        world.broker.forget(&world.topic, &world.group()).await.unwrap();
    }
}

#[tokio::test]
async fn a_dead_letter_that_nobody_would_get_is_kept() {
    let (mut world, function) = (World::jetstream().await, Function::up());
    function.answer(|_| 500);
    world.dead_letters = "unheard".to_owned();
    let (handle, client) = (world.subscribe(world.burying(function.route())).await, world.nats_client().await);
    let mut headers = HeaderMap::new();
    headers.insert("Nats-Msg-Id", "1");
    headers.insert("trace", "abc");
    client.publish_with_headers(world.topic.clone(), headers, "poison".into()).await.unwrap();
    reports(&handle, Reason::DeadLetterFailing, "nobody subscribes").await;

    let letter = client.subscribe("unheard").await.unwrap().next().await.unwrap();
    let headers = letter.headers.unwrap();
    assert_eq!((headers.get("trace").unwrap().as_str(), headers.get("Nats-Msg-Id")), ("abc", None));
    reports(&handle, Reason::Active, "").await;
}

#[tokio::test]
async fn a_leading_wildcard_delivers_nothing_of_the_servers_own() {
    let (mut world, function) = (World::core().await, Function::up());
    world.topic = ">".to_owned();
    let _handle = world.subscribe(function.route()).await;
    world.broker.publish("anything", "1").await.unwrap();
    assert_eq!(function.took("1").await, ["1"]);
}

#[tokio::test]
async fn tls_and_a_password_work_and_their_faults_are_named() {
    let (certificate, stranger, function) = (Certificate::issued(), Certificate::issued(), Function::up());
    let (file, key) = (certificate.file().display().to_string(), certificate.key_file().display().to_string());
    let tls =
        json!({"cert_file": file, "key_file": key, "ca_file": certificate.bundle(), "verify": true, "timeout": 60});
    let authorization = json!({"user": "ada", "password": "open@sesame", "timeout": 60});
    let mut world = configured(json!({"tls": tls, "authorization": authorization})).await;
    let address = world.nats_server().address();
    let broker = |password: &str, trusted: &Certificate| {
        let settings = NatsSettings {
            nats_url: Secret(format!("tls://ada:{password}@{address}")),
            nats_cacerts: Some(trusted.bundle().display().to_string()),
            nats_cert: Some(file.clone()),
            nats_key: Some(key.clone()),
        };
        Broker::nats(&settings).unwrap()
    };
    for (password, trusted, words) in
        [("sesame", &certificate, "credentials"), ("open%40sesame", &stranger, "certificate")]
    {
        world.broker = broker(password, trusted);
        let message = reports(&world.start(function.route()), Reason::BrokerUnavailable, "").await;
        assert!(message.contains(words) && !format!("{message} {:?}", world.broker).contains("sesame"), "{message}");
    }
    world.broker = broker("open%40sesame", &certificate);
    let _handle = world.subscribe(function.route()).await;
    world.publish(&["1"]).await;
    function.took("1").await;
}

#[tokio::test]
async fn a_token_works() {
    let mut world = configured(json!({"authorization": {"token": "sesame", "timeout": 60}})).await;
    assert!(world.broker.publish("a", "1").await.unwrap_err().to_string().contains("refused the credentials"));
    log_in(&mut world, "sesame");
    world.publish(&["1"]).await;
}

#[tokio::test]
async fn a_missing_permission_is_named_and_never_weakens_the_guarantee() {
    let user = |name: &str, verb: &str, subject: &str| json!({"user": name, "password": "x", "permissions": {verb: {"deny": [subject]}}});
    let users =
        [user("deaf", "subscribe", "orders.>"), user("lost", "publish", "$JS.>"), user("mute", "publish", "orders.>")];
    let (mut world, function) =
        (configured(json!({"authorization": {"users": users, "timeout": 60}})).await, Function::up());
    for (name, words) in [("deaf", "subscription to \"orders."), ("lost", "publish to \"$js.api.stream.names\"")] {
        log_in(&mut world, &format!("{name}:x"));
        reports(&world.start(function.route()), Reason::BrokerUnavailable, words).await;
    }
    log_in(&mut world, "mute:x");
    let error = world.broker.publish(&world.topic, "1").await.unwrap_err().to_string();
    assert!(error.contains("publish to \"orders."), "{error}");
}
