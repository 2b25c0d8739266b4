//! Settings and subscriptions that are refused before anything connects.

use clap::Parser;
use flatplane_messages::{Broker, KafkaSettings, Mechanism, NatsSettings, Route, Subscription};

use crate::function::Function;

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    kafka: KafkaSettings,
    #[command(flatten)]
    nats: NatsSettings,
}

fn parse(flags: &str) -> Flags {
    Flags::try_parse_from(format!("flatplane {flags}").split_whitespace()).unwrap()
}

#[test]
fn the_defaults_are_those_of_kubeless() {
    let Flags { kafka, nats } = parse("");
    assert_eq!((kafka.kafka_brokers.as_str(), kafka.kafka_enable_tls), ("kafka.kubeless:9092", false));
    assert_eq!(nats.nats_url.0, "nats://nats.nats-io.svc.cluster.local:4222");
    let kafka = parse("--kafka-enable-tls --kafka-sasl-mechanism scram-sha-256").kafka;
    assert_eq!((kafka.kafka_enable_tls, kafka.kafka_sasl_mechanism), (true, Mechanism::ScramSha256));
}

#[test]
fn a_wrong_setting_is_named_without_its_secret() {
    for (flags, words) in [
        ("--kafka-brokers a:1,b", "KAFKA_BROKERS must be"),
        ("--kafka-brokers ada:sesame@a:1", "KAFKA_BROKERS must be"),
        ("--kafka-enable-sasl --kafka-password sesame", "needs KAFKA_USERNAME"),
        ("--kafka-enable-tls --kafka-cert Cargo.toml", "both KAFKA_CERT and KAFKA_KEY"),
        ("--kafka-enable-tls --kafka-cacerts absent.pem", "cannot read KAFKA_CACERTS"),
        ("--nats-url http://ada:sesame@a", "NATS_URL must be"),
        ("--nats-url nats://ada:1/sesame@a", "percent-encoded"),
        ("--nats-key Cargo.toml", "both NATS_CERT and NATS_KEY"),
    ] {
        let Flags { kafka, nats } = parse(flags);
        let error = Broker::kafka(&kafka).and(Broker::nats(&nats)).unwrap_err().to_string();
        assert!(error.contains(words) && !error.contains("sesame"), "{flags}: {error}");
    }
}

#[tokio::test]
async fn a_wrong_subscription_is_refused() {
    let nobody = Function::down();
    let address = nobody.route().url.authority().to_owned();
    let flags = parse(&format!("--kafka-brokers {address} --nats-url {address}"));
    let (kafka, nats) = (Broker::kafka(&flags.kafka).unwrap(), Broker::nats(&flags.nats).unwrap());
    for (broker, topic, group, dead_letter, words) in [
        (&kafka, "a b", "g", None, "letters, digits"),
        (&kafka, "", "g", None, "letters, digits"),
        (&kafka, "__consumer_offsets", "g", None, "keeps for itself"),
        (&kafka, "a", "g", Some("a"), "delivered again"),
        (&nats, "a\r\nPUB b 0", "g", None, "control character"),
        (&nats, "a", "g 1", None, "one word"),
        (&nats, "a..b", "g", None, "one dot"),
        (&nats, "a.>.b", "g", None, "last word"),
        (&nats, "_INBOX.>", "g", None, "keeps for itself"),
        (&nats, "a", "g", Some("$JS.API.STREAM.DELETE.orders"), "keeps for itself"),
        (&nats, "a", "g", Some("b.*"), "wildcard"),
        (&nats, "a.>", "g", Some("a.dead"), "delivered again"),
    ] {
        let route = Route { dead_letter: dead_letter.map(str::to_owned), ..nobody.route() };
        let subscription = Subscription { topic: topic.to_owned(), group: group.to_owned(), route };
        let error = broker.subscribe(subscription).unwrap_err().to_string();
        assert!(error.contains(words), "{topic:?}: {error}");
    }
}
