//! Kafka and NATS triggers, on real brokers.

use std::net::Ipv4Addr;

use async_nats::jetstream::{self, stream};
use flatplane_messages::{Broker, KafkaSettings, NatsSettings, Secret};
use flatplane_object::{Id, Kind};
use flatplane_test_support::{
    kafka::{Kafka, Listener},
    nats::Nats,
};
use serde_json::{Value, json};

use super::Handler;
use crate::{harness::*, resting::writes};

const KINDS: [&str; 2] = ["NATSTrigger", "KafkaTrigger"];

fn serve(world: &World<()>, name: &str, handler: &Handler) -> Id {
    let mut function = world.source_function(handler.service());
    function.set(&["metadata", "name"], name);
    function.set(&["metadata", "labels", "listens"], name);
    let id = world.apply(&function).id();
    world.condition(&id, "Synced", true, "");
    id
}

/// Waits until `body` has come from both brokers.
#[track_caller]
fn arrives(handler: &Handler, body: &str) {
    for source in ["natstriggers.kubeless.io", "kafkatriggers.kubeless.io"] {
        until(
            || handler.taken(),
            |all| all.iter().any(|it| it.body == body && it.headers["event-namespace"] == source),
        );
    }
}

fn start(plane: &Plane, nats: &str, kafka: &str) -> Engine {
    start_with(plane, nats, kafka, &[])
}

fn start_with(plane: &Plane, nats: &str, kafka: &str, more: &[(&str, &str)]) -> Engine {
    let ports = ["--bind-address=127.0.0.1", "--health-probe-port=0", "--metrics-port=0"];
    let command = ["serverless", "start", "--debug", "--kubeconfig=kubeconfig", "--author-webhook-host=127.0.0.1"];
    let variables = [("NATS_URL", nats), ("KAFKA_BROKERS", kafka), ("BACKOFF_INTERVAL", "200ms")];
    let variables = Vec::from_iter(variables.iter().chain(more).map(|(name, value)| (*name, value.to_string())));
    plane.listening(&[&command[..], &ports].concat(), &variables)
}

#[test]
fn no_message_is_lost_while_a_function_or_the_leader_comes_and_goes() {
    let (plane, folder) = (Plane::start("message-triggers"), scratch("message-triggers-kafka"));
    let (mut nats, kafka) =
        block_on(async { tokio::join!(Nats::start(Ipv4Addr::LOCALHOST), Kafka::start(Ipv4Addr::LOCALHOST, &folder)) });
    let (nats_url, kafka_brokers) = (nats.url(), kafka.address(Listener::Plain));
    let brokers = [
        Broker::nats(&NatsSettings { nats_url: Secret(nats_url.clone()), ..NatsSettings::default() }).unwrap(),
        Broker::kafka(&KafkaSettings { kafka_brokers: kafka_brokers.clone(), ..KafkaSettings::default() }).unwrap(),
    ];
    let publish = |body: &'static str| brokers.iter().for_each(|it| block_on(it.publish("orders", body)).unwrap());
    let streams = || async { jetstream::new(async_nats::connect(&nats_url).await.unwrap()) };
    let config =
        stream::Config { name: "all".into(), subjects: vec!["orders".into(), "dead".into()], ..Default::default() };
    block_on(async { streams().await.create_stream(config).await.unwrap() });
    let consumers =
        || block_on(async { streams().await.get_stream("all").await.unwrap().cached_info().state.consumer_count });

    let first = start(&plane, &nats_url, &kafka_brokers);
    first.wait_until_leading();
    let (world, handler, morgue) = (World::bare((), &plane.kube, "shop"), Handler::start(), Handler::start());
    let both = |name: &str, spec: Value| KINDS.map(|kind| world.apply(&world.trigger(kind, name, spec.clone())).id());
    let are_ready = |ids: &[Id]| ids.iter().for_each(|id| _ = world.condition(id, "Ready", true, ""));
    let are_not = |ids: &[Id], reason: &str, part: &str| ids.iter().for_each(|id| world.not_ready(id, reason, part));
    let spec = json!({
        "topic": "orders", "deadLetterTopic": "dead", "retry": {"attempts": 2, "initialDelay": "10ms"},
        "functionSelector": {"matchExpressions": [{"key": "listens", "operator": "In", "values": ["f"]}]},
    });
    let orders = both("orders", spec.clone());
    are_not(&orders, "FunctionMissing", "selects no Function");
    let function = serve(&world, "f", &handler);
    serve(&world, "morgue", &morgue);
    let dead = both("dead", json!({"topic": "dead", "functionSelector": {"matchLabels": {"listens": "morgue"}}}));
    are_ready(&[orders.clone(), dead.clone()].concat());

    ["poison", "first"].into_iter().for_each(publish);
    arrives(&handler, "first");
    let count = |outcome: &str| {
        first.metrics().sum("flatplane_trigger_deliveries_total", &format!(r#"function="f",outcome="{outcome}""#))
    };
    until(|| ["delivered", "failed", "dead_lettered"].map(count), |counts| *counts == [2., 4., 2.]);
    are_not(&dead, "HandlerFailing", "morgue: ");
    dead.iter().for_each(|id| world.delete(id));
    dead.iter().for_each(|id| world.gone(id));
    assert_eq!(consumers(), 1);

    handler.answer(503);
    publish("outage");
    are_not(&orders, "FunctionUnavailable", "f: ");
    handler.answer(200);
    arrives(&handler, "outage");
    are_ready(&orders);

    for (patch, part) in [
        (json!({"retry": {"initialDelay": "soon"}}), "spec.retry.initialDelay: invalid duration"),
        (json!({"retry": {"initialDelay": "0s"}}), "must be more than zero"),
        (json!({"retry": null, "topic": "two words"}), "the topic \"two words\""),
        (json!({"topic": "dead"}), "would be delivered again"),
    ] {
        orders.iter().for_each(|id| _ = world.patch(id, json!({"spec": patch})));
        are_not(&orders, "InvalidSpec", part);
    }
    publish("invalid");
    arrives(&handler, "invalid");
    both("orders", spec);

    world.delete(&function);
    are_not(&orders, "FunctionMissing", "");
    publish("deleted");
    let moved = Handler::start();
    world.gone(&world.core("Service", "f"));
    serve(&world, "f", &moved);
    arrives(&moved, "deleted");
    are_ready(&orders);

    // A standby subscribes to nothing, and takes over without a write.
    let made = [("HTTPTrigger", json!({"host-name": "shop.test"})), ("CronJobTrigger", json!({"schedule": "@yearly"}))];
    are_ready(&made.map(|(kind, spec)| world.apply(&world.trigger(kind, "t", spec)).id()));
    let second = start(&plane, &nats_url, &kafka_brokers);
    second.process.says("waiting for the lease");
    assert_eq!(second.metrics().series("flatplane_trigger_deliveries_total").count(), 0);
    first.wait_until_idle("serverless");
    let ours = || {
        let kinds = ["triggers\"", "\"ingresses\"", "\"cronjobs\""];
        let mut all = writes(&world);
        all.retain(|series, _| kinds.iter().any(|it| series.contains(it)) && !series.contains(r#"dry_run="All""#));
        all
    };
    let before = ours();
    first.stop();
    publish("handover");
    arrives(&moved, "handover");
    second.wait_until_idle("serverless");
    assert_eq!(ours(), before);
    assert!(moved.taken().iter().all(|call| ["deleted", "handover"].contains(&&*call.body)), "{:?}", moved.taken());

    let pause = |value: Value| json!({"metadata": {"annotations": {"crossplane.io/paused": value}}});
    orders.iter().for_each(|id| _ = world.patch(id, pause("true".into())));
    are_not(&orders, "Paused", "");
    publish("paused");
    orders.iter().for_each(|id| _ = world.patch(id, pause(Value::Null)));
    arrives(&moved, "paused");

    world.patch(&function, json!({"metadata": {"labels": {"listens": "no"}}}));
    until(consumers, |left| *left == 0);
    world.patch(&function, json!({"metadata": {"labels": {"listens": "f"}}}));
    world.wait_for(&orders[0], "/status/subscriptions/0/function", "f");
    until(consumers, |left| *left == 1);

    // A deletion waits for the broker, unless the trigger never reached it.
    are_ready(&orders);
    block_on(nats.stop());
    let late = world.apply(&world.trigger(KINDS[0], "late", json!({"topic": "late"}))).id();
    are_not(&[orders[0].clone(), late.clone()], "BrokerUnavailable", "");
    [&late, &orders[0], &orders[1]].into_iter().for_each(|id| world.delete(id));
    [&late, &orders[1]].into_iter().for_each(|id| world.gone(id));
    world.not_ready(&orders[0], "Deleting", "");
    block_on(nats.restart());
    world.gone(&orders[0]);
    assert_eq!(consumers(), 0);
    until(|| second.metrics().series("flatplane_trigger_deliveries_total").count(), |left| *left == 0);

    // In the core's process, the core's port has the count.
    second.stop();
    let core = plane.engine_with(&["--serverless", "--author-webhook-host=127.0.0.1"], &[("NATS_URL", nats_url)]);
    let spec = json!({"topic": "orders", "functionSelector": {"matchLabels": {"listens": "f"}}});
    let again = world.trigger(KINDS[0], "again", spec);
    eventually(|| world.try_apply(&again));
    are_ready(&[again.id()]);
    publish("beside the core");
    until(|| core.metrics().sum("flatplane_trigger_deliveries_total", r#"outcome="delivered""#), |count| *count > 0.);
}

#[test]
fn a_password_that_a_broker_refuses_is_told_nowhere() {
    const MARK: &str = "s3cr3tmark3r";
    let (plane, folder) = (Plane::start("broker-logins"), scratch("broker-logins-kafka"));
    let nats = Nats::start_with(Ipv4Addr::LOCALHOST, json!({"authorization": {"user": "ada", "password": "other"}}));
    let (nats, kafka) = block_on(async { tokio::join!(nats, Kafka::start(Ipv4Addr::LOCALHOST, &folder)) });
    let (url, brokers) = (format!("nats://ada:{MARK}@{}", nats.address()), kafka.address(Listener::Login));
    let switches = ["KAFKA_ENABLE_TLS", "KAFKA_INSECURE", "KAFKA_ENABLE_SASL"].map(|name| (name, "true"));
    let login = [("KAFKA_USERNAME", "ada"), ("KAFKA_PASSWORD", MARK)];
    let engine = start_with(&plane, &url, &brokers, &[&switches[..], &login].concat());
    engine.wait_until_leading();
    let (world, handler) = (World::bare((), &plane.kube, "shop"), Handler::start());
    serve(&world, "f", &handler);
    let spec = json!({"topic": "orders", "functionSelector": {"matchLabels": {"listens": "f"}}});
    let mut told = Vec::from(KINDS.map(|kind| {
        let trigger = world.apply(&world.trigger(kind, "orders", spec.clone())).id();
        let is_refused =
            |message: &str| message.contains("refused the credentials") || message.contains("authentication");
        world
            .wait(&trigger, |it| it.condition("Ready").is_some_and(|it| is_refused(&it.message)))
            .as_value()
            .to_string()
    }));
    told.extend(world.list(&Kind::new("v1", "Event"), None, "").iter().map(|event| event.as_value().to_string()));
    told.extend([engine.metrics().0, engine.process.output()]);
    assert_eq!(Vec::from_iter(told.iter().flat_map(|text| text.lines()).filter(|line| line.contains(MARK))), [""; 0]);
}
