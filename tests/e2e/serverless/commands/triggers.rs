//! Triggers' manifests, and `publish`.

use std::net::Ipv4Addr;

use flatplane_messages::{Broker, NatsSettings, Reason, Retry, Route, Secret, Subscription};
use flatplane_test_support::{
    nats::Nats,
    web::{Response, Server},
};
use serde_json::json;

use super::*;

#[test]
fn each_kind_is_created_updated_listed_and_deleted() {
    let (site, shell) = Shell::at("cli-triggers");
    shell.fails("trigger http create t --function-name f", "there is no Function f");
    shell.ok(DEPLOY);
    shell.write("payload.json", r#"{"a": [1]}"#);
    shell.write("part.yaml", "spec:\n  suspend: true\n");
    let tier = json!([{"key": "tier", "operator": "NotIn", "values": ["test"]}]);
    let messages = (
        "--trigger-topic in --function-selector function=f --dead-letter-topic dead --retry-attempts 3 --retry-max-delay 1m",
        "--function-selector a=b,tier!=test --dead-letter-topic= --retry-initial-delay 5ms",
        json!({
            "topic": "in", "functionSelector": {"matchLabels": {"a": "b"}, "matchExpressions": tier},
            "retry": {"attempts": 3, "initialDelay": "5ms", "maxDelay": "1m"},
        }),
        "in a=b,tier notin (test) ",
    );
    let http = (
        "--function-name f --path /a --enableTLSAcme --basic-auth-secret users --cors-enable",
        "--path /b --cors-enable=false",
        json!({
            "function-name": "f", "host-name": "f.127.0.0.1.nip.io", "path": "/b", "gateway": "nginx", "tls": true,
            "basic-auth-secret": "users", "cors-enable": false,
        }),
        "f f.127.0.0.1.nip.io /b ",
    );
    let cron = (
        "--function f --schedule @daily -f payload.json --override-from-file part.yaml",
        "--schedule 0~*~*~*~* --time-zone Europe/Paris",
        json!({
            "function-name": "f", "schedule": "0 * * * *", "timeZone": "Europe/Paris", "payload": {"a": [1]},
            "override": {"spec": {"suspend": true}},
        }),
        "0 * * * * f ",
    );
    let kinds = [
        ("kafka", "KafkaTrigger", messages.clone()),
        ("nats", "NATSTrigger", messages),
        ("http", "HTTPTrigger", http),
        ("cronjob", "CronJobTrigger", cron),
    ];
    for (word, kind, (create, update, expected, row)) in &kinds {
        shell.fails(&format!("trigger {word} create t"), "give --");
        shell.ok(&format!("trigger {word} create t {create}"));
        shell.fails(&format!("trigger {word} create t {create}"), "already exists");
        shell.ok(&format!("trigger {word} update t {update}"));
        assert_eq!(&spec(site.exists(&id(&site, kind, "t"))), expected);
        assert_eq!(&shell.json(&format!("trigger {word} list"))[0]["spec"], expected);
        assert_mentions(&shell.rows(&format!("trigger {word} ls"))[0], &[&format!("t cli-triggers {row}")]);
    }
    for (line, why) in [
        ("http update t --tls-secret own", "both --enableTLSAcme and --tls-secret"),
        ("http update t --function-name g", "there is no Function g"),
        ("http create u --function-name f --gateway kong", "give --hostname"),
        ("cronjob update t -p {a}", "not JSON"),
        ("cronjob update t --override [1]", "part of an object"),
        ("nats update t --function-selector a=b,", "--function-selector"),
        ("kafka update t --retry-max-delay 0s", "above zero"),
    ] {
        shell.fails(&format!("trigger {line}"), why);
    }
    let route = shell.json("trigger http create r --function-name f --parent-ref edge/public:https,own --dryrun");
    let parents = json!([{"namespace": "edge", "name": "public", "sectionName": "https"}, {"name": "own"}]);
    assert_eq!(route["spec"], json!({"function-name": "f", "parentRefs": parents}));
    assert_eq!(
        shell.json("trigger cronjob update t --override= -p null --dryrun")["spec"].as_object().unwrap().len(),
        3
    );

    shell.warns("function delete f", "stays");
    for (word, kind, _) in &kinds {
        shell.ok(&format!("trigger {word} delete t"));
        site.gone(&id(&site, kind, "t"));
    }
}

#[test]
fn a_published_message_reaches_a_subscriber() {
    let (shell, nats) = (Shell::new("cli-publish"), block_on(Nats::start(Ipv4Addr::LOCALHOST)));
    let function = Server::start(None, |_| Response::new(200, ""));
    let (url, timeout) = (format!("http://{}/", function.host()).parse().unwrap(), std::time::Duration::from_secs(5));
    let route = Route { url, timeout, retry: Retry::default(), dead_letter: None };
    let broker = Broker::nats(&NatsSettings { nats_url: Secret(nats.url()), ..NatsSettings::default() }).unwrap();
    let subscription = Subscription { topic: "orders".into(), group: "test".into(), route };
    let handle = block_on(async { broker.subscribe(subscription) }).unwrap();
    until(|| handle.status().borrow().clone(), |status| status.reason == Reason::Active);

    shell.ok(&format!("trigger nats publish --url {} --topic orders --message one~more", nats.url()));
    assert_eq!(until(|| function.requests(), |all| !all.is_empty())[0].body, b"one more");
    shell.fails("trigger nats publish --topic orders --message a", "--nats-url");
    shell.fails("trigger kafka publish --topic orders --data a", "--kafka-brokers");
}
