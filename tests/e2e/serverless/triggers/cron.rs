//! Cron triggers.

use std::process::Command;

use flatplane_object::{Id, Kind, Object};
use serde_json::{Value, json};

use super::Handler;
use crate::{harness::*, serverless::site::*};

const TEMPLATE: &str = "/spec/jobTemplate/spec/template";

fn cron_job(site: &Site, name: &str) -> Id {
    site.here("batch/v1", "CronJob", name)
}

fn trigger(site: &Site, name: &str, mut spec: Value) -> Object {
    spec.as_object_mut().unwrap().entry("schedule").or_insert("@yearly".into());
    site.trigger("CronJobTrigger", name, spec)
}

fn pod(cron_job: &Object) -> Object {
    Object::from_value(cron_job.as_value().pointer(TEMPLATE).unwrap().clone()).unwrap()
}

/// Runs the container's command as a kubelet would, and returns its exit code.
fn fire(cron_job: &Object) -> i32 {
    let expanded = |text: &Value| {
        let parts: Vec<&str> = text.as_str().unwrap().split("$$").collect();
        assert!(parts.iter().all(|part| !part.contains("$(")), "Kubernetes would expand {text}");
        parts.join("$")
    };
    let container = Object::from_value(pod(cron_job).items(&["spec", "containers"])[0].clone()).unwrap();
    let mut words = container.items(&["command"]).iter().chain(container.items(&["args"])).map(expanded);
    let variables = container.items(&["env"]).iter();
    let variables = variables.map(|it| (expanded(&it["name"]), it.get("value").map_or("uid".to_owned(), expanded)));
    Command::new(words.next().unwrap()).args(words).envs(variables).output().unwrap().status.code().unwrap()
}

#[test]
fn each_schedule_has_a_restricted_cron_job_that_sends_its_payload_as_it_is() {
    let (site, handler) = (site("schedules"), Handler::start());
    site.deploy(handler.service());
    let payload = json!({"say": "it's $(POD_UID) $$ `id` \"\u{e5}\"\n", "nothing": null});
    let mut first = trigger(&site, "first", json!({"payload": payload, "timeZone": "Europe/Paris"}));
    first.set(&["metadata", "labels"], json!({"created-by": "kubeless", "function": "f"}));
    let long = ["a", "b"].map(|end| trigger(&site, &format!("{}.{}{end}", "x".repeat(40), "y".repeat(20)), json!({})));
    let made = [&first, &long[0], &long[1]].map(|trigger| {
        site.condition(&site.apply(trigger).id(), "Ready", true, "");
        let owner = site.exists(&trigger.id());
        let made = site.exists(&cron_job(&site, owner.items(&["status", "resources"])[0]["name"].as_str().unwrap()));
        assert!(made.is_controlled_by(&owner));
        made
    });
    assert_eq!((made[0].name(), made[0].text(&["spec", "timeZone"])), ("first", Some("Europe/Paris")));

    assert_eq!([fire(&made[0]), fire(&made[1])], [0, 0]);
    let [with, without] = handler.taken().try_into().unwrap();
    assert_eq!((with.method.as_str(), serde_json::from_str::<Value>(&with.body).unwrap()), ("POST", payload));
    assert_eq!((without.method.as_str(), without.body.as_str()), ("GET", ""));
    assert_eq!(
        ["content-type", "event-type", "event-id", "event-namespace"].map(|name| &with.headers[name]),
        ["application/json", "application/json", "uid", "cronjobtrigger.kubeless.io"]
    );
    assert!(with.headers["event-time"].to_str().unwrap().parse::<jiff::Timestamp>().is_ok());

    // The Job gives up once a handler has run, and tries again if none has.
    let last = made[0].as_value().pointer("/spec/jobTemplate/spec/podFailurePolicy/rules/0/onExitCodes/values/0");
    handler.answer(500);
    assert_eq!(Some(&json!(fire(&made[0]))), last);
    handler.answer(503);
    assert_eq!(fire(&made[0]), 1);

    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    site.patch(&Kind::new("v1", "Namespace").named(&site.name), json!({"metadata": {"labels": labels}}));
    let mut caller = Object::new(&site.core("Pod", "caller"));
    caller.set(&["spec"], json!({"containers": [{"name": "a", "image": "a"}]}));
    site.exists(&site.core("ServiceAccount", "default"));
    assert_mentions(&site.refusal(&caller), &["violates PodSecurity"]);
    caller.set(&["spec"], pod(&made[0]).get(&["spec"]).unwrap().clone());
    site.create(&caller).unwrap();
    assert_eq!(pod(&made[0]).label("function"), None, "the function's Service would select it");

    for (spec, part) in [
        (json!({"schedule": ""}), "spec.schedule is empty"),
        (json!({"schedule": "often"}), "spec.schedule: Invalid value"),
        (json!({"timeZone": "Mars/Olympus"}), "spec.timeZone: Invalid value"),
        (json!({"payload": "x".repeat(140_000)}), "spec.payload has 140002 bytes"),
        (json!({"override": {"kind": "Job"}}), "of the kind Job"),
    ] {
        site.condition(&site.apply(&trigger(&site, "first", spec)).id(), "Ready", false, part);
    }
    assert_eq!(site.exists(&made[0].id()).get(&["spec"]), made[0].get(&["spec"]));
    site.not_ready(&site.apply(&trigger(&site, "first", json!({"function-name": "g"}))).id(), "FunctionMissing", "/g");
    site.gone(&made[0].id());
}

#[test]
fn the_cron_job_that_kubeless_made_goes_on_alone() {
    let site = site("cron-upgrade");
    let owner = site.apply(&trigger(&site, "nightly", json!({})));
    let container = json!({"name": "trigger", "image": "curl", "command": ["/bin/sh", "-c"], "args": ["curl"]});
    let job = json!({"spec": {"template": {"spec": {"restartPolicy": "Never", "containers": [container]}}}});
    let mut earlier = Object::new(&cron_job(&site, "trigger-f"));
    earlier.set(&["spec"], json!({"schedule": "@yearly", "jobTemplate": job}));
    earlier.set_controller(&owner);
    site.create(&earlier).unwrap();
    site.deploy(json!({"service": {"clusterIP": "None", "ports": [{"port": 80, "targetPort": 9000}]}}));
    let address = format!("{TEMPLATE}/spec/containers/0/env/0/value");
    site.wait_for(&earlier.id(), &address, "f.cron-upgrade.svc:9000");
    assert_eq!(site.list(&earlier.kind(), Some(&site.name), "").len(), 1);
}

#[test]
fn an_override_that_reaches_takes_its_authors_own_rights() {
    let site = site("cron-rights");
    let author = site.author();
    site.deploy(json!({}));
    site.apply(&Object::new(&site.core("ServiceAccount", "strong")));
    let with = |spec: Value| author.apply(&trigger(&site, "t", json!({"override": {"spec": spec}}))).id();
    let of_pod = |pod: Value| json!({"suspend": true, "jobTemplate": {"spec": {"template": {"spec": pod}}}});
    let id = with(of_pod(json!({"containers": [{"resources": {"limits": {"memory": "1Gi"}}}]})));
    site.not_ready(&id, "Suspended", "");
    let limit = format!("{TEMPLATE}/spec/containers/0/resources/limits/memory");
    let harmless = site.wait_for(&cron_job(&site, "t"), &limit, "1Gi");

    for (spec, part) in [
        (json!({"jobTemplate": {"spec": {"managedBy": "a.test/b"}}}), "cannot patch resource \"cronjobs\""),
        (of_pod(json!({"containers": [{"image": "mine"}]})), "the container trigger takes"),
        (of_pod(json!({"hostNetwork": true})), "hostNetwork takes"),
        (of_pod(json!({"serviceAccountName": "strong"})), "cannot create resource \"pods\""),
    ] {
        site.not_ready(&with(spec), "Forbidden", part);
    }
    assert_eq!(site.exists(&harmless.id()).get(&["spec"]), harmless.get(&["spec"]));
    site.grant(json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["create"]}]));
    site.wait_for(&harmless.id(), &format!("{TEMPLATE}/spec/serviceAccountName"), "strong");
}
