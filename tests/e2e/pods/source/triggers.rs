//! What calls a function: a schedule, NATS and Kafka.

use std::collections::BTreeSet;

use async_nats::jetstream::{self, stream};
use flatplane_messages::{Broker, KafkaSettings, NatsSettings, Secret};
use flatplane_test_support::kafka::Listener;
use serde_json::json;

use super::release::*;
use crate::{harness::*, pods::install::Shared};

/// Prints each event, and fails on poison.
const PRINT: &str = "def h(event, context):
    if event['data'] == b'poison':
        raise ValueError('poison')
    print('got', event['event-namespace'], event['data'], flush=True)
";

fn log(world: &World<Shared>) -> String {
    world.flatplane(&["function", "logs", "f"]).unwrap_or_default()
}

#[test]
#[ignore = "needs real Pods: scripts/test-pods"]
fn a_cron_trigger_fires() {
    let world = scene("cron");
    let function = world.serve(json!({"function": PRINT}));
    let spec = json!({"function-name": "f", "schedule": "* * * * *", "payload": {"say": "it's $(HOME) `id`"}});
    let trigger = world.apply(&world.kubeless("CronJobTrigger", "minutely", spec)).id();
    until(|| log(&world), |log| log.contains(r#"got cronjobtrigger.kubeless.io {'say': "it's $(HOME) `id`"}"#));
    [trigger, function].iter().for_each(|id| world.delete(id));
}

#[test]
#[ignore = "needs real Pods: scripts/test-pods"]
fn no_message_is_lost_across_an_outage_of_the_function() {
    let world = scene("messages");
    let nats = NatsSettings { nats_url: Secret(RELEASE.nats.url()), ..NatsSettings::default() };
    let kafka = KafkaSettings { kafka_brokers: RELEASE.kafka.address(Listener::Plain), ..KafkaSettings::default() };
    let brokers = [("NATSTrigger", Broker::nats(&nats).unwrap()), ("KafkaTrigger", Broker::kafka(&kafka).unwrap())];
    let config =
        stream::Config { name: "all".into(), subjects: vec!["orders".into(), "dead".into()], ..Default::default() };
    let client = block_on(async_nats::connect(RELEASE.nats.url())).unwrap();
    block_on(async { jetstream::new(client).create_stream(config).await.unwrap() });
    let replicas = |count: u8| json!({"function": PRINT, "deployment": {"spec": {"replicas": count}}});
    let function = world.serve(replicas(1));
    let mut triggers = Vec::new();
    for (kind, _) in &brokers {
        let selector = json!({"matchLabels": {"listens": "yes"}});
        let retry = json!({"attempts": 2, "initialDelay": "100ms", "maxDelay": "1s"});
        let orders =
            json!({"topic": "orders", "functionSelector": selector, "deadLetterTopic": "dead", "retry": retry});
        triggers.push(world.apply(&world.kubeless(kind, "orders", orders)).id());
    }
    triggers.iter().for_each(|trigger| _ = world.condition(trigger, "Ready", true, ""));
    let publish =
        |body: String| brokers.iter().for_each(|(_, broker)| block_on(broker.publish("orders", body.clone())).unwrap());
    let arrive = |bodies: &[String]| {
        let lines = bodies
            .iter()
            .flat_map(|body| ["nats", "kafka"].map(|by| format!("got {by}triggers.kubeless.io b'{body}'")));
        let expected: BTreeSet<String> = lines.collect();
        until(|| log(&world), |log| expected.iter().all(|line| log.contains(line)));
    };
    publish("before".to_owned());
    arrive(&["before".to_owned()]);

    world.patch(&function, json!({"spec": replicas(0)}));
    until(|| world.list(&flatplane_object::Kind::new("v1", "Pod"), Some("messages"), "").len(), |left| *left == 0);
    let during: Vec<String> = (0..20).map(|number| format!("during-{number}")).collect();
    during.iter().cloned().for_each(publish);
    triggers.iter().for_each(|trigger| _ = world.condition(trigger, "Ready", false, ""));
    world.patch(&function, json!({"spec": replicas(1)}));
    arrive(&during);

    // A message that the handler cannot take holds up no other for long.
    ["poison", "after"].map(str::to_owned).into_iter().for_each(publish);
    arrive(&["after".to_owned()]);
    triggers.iter().chain([&function]).for_each(|id| world.delete(id));
}
