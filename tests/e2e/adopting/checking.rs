//! What a dry run reports.

use flatplane_object::{Id, Kind, Object, object};
use serde_json::{Value, json};

use super::*;

const PASSWORD: &str = "correct horse battery";

/// Each write of a JSON report, as its heading and its fields.
fn writes_in(report: &str) -> Vec<(String, Value)> {
    let report: Value = serde_json::from_str(report).unwrap_or_else(|_| panic!("{report}"));
    let writes = report["owners"].as_array().unwrap().iter().flat_map(|owner| owner["writes"].as_array().unwrap());
    let heading = |it: &Value| format!("{} {}", it["verb"].as_str().unwrap(), it["object"]["name"].as_str().unwrap());
    writes.filter(|it| it["object"]["kind"] != "App").map(|it| (heading(it), it["fields"].clone())).collect()
}

fn children(round: u8) -> Value {
    let secret = |value: &str| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"key": value}});
    match round {
        1 => json!({
            "edited": config_map("edited", json!({"size": "1", "dropped": "x"})),
            "same": config_map("same", json!({"a": "b"})),
            "unwanted": config_map("unwanted", json!({})),
            "secret": secret("an old password"),
        }),
        _ => json!({
            "edited": config_map("edited", json!({"size": "2", "url": format!("db://{PASSWORD}@host")})),
            "same": config_map("same", json!({"a": "b"})),
            "wanted": config_map("wanted", json!({})),
            "secret": secret(PASSWORD),
        }),
    }
}

#[test]
fn the_check_tells_what_the_engine_then_does_and_writes_nothing() {
    let plane = Plane::start("adopt-check");
    let engine = plane.engine(&[]);
    let world = World::on(&plane, "adopt");
    world.define("App", "Namespaced");
    world.compose("App", [python("script", MIRROR)]);
    let app = world.mirror(children(1));
    world.patch(&world.map("edited"), json!({"data": {"theirs": "stays"}}));
    reader(&plane, "reader", &["configmaps", "pods", "secrets"]);
    reader(&plane, "blind", &["secrets"]);
    let clean = until(|| check(&plane, "reader", &[]), |(status, _)| *status == 0).1;
    assert_mentions(&clean, &["1 App", "3 Function", "python: returns no TTL", "Nothing would be created"]);
    engine.stop();

    world.app(json!({"children": children(2)}));
    let before = writes(&plane);
    let [(status, known), (_, estimated)] = ["kubeconfig", "reader"].map(|user| check(&plane, user, &["-o", "json"]));
    assert_eq!(status, 1);
    let foreseen = writes_in(&known);
    let headings: Vec<&str> = foreseen.iter().map(|(heading, _)| &**heading).collect();
    assert_eq!(headings, ["delete unwanted", "create wanted", "update edited", "update unwanted", "update key"]);
    let edit = json!([
        {"path": "data.dropped", "before": "x"},
        {"path": "data.size", "before": "1", "after": "2"},
        {"path": "data.url", "after": "db://<redacted>@host"},
    ]);
    assert_eq!(foreseen[2].1, edit);
    assert_eq!(writes_in(&estimated), foreseen);

    let text = check(&plane, "reader", &[]).1;
    let lines =
        ["update ConfigMap adopt/edited (estimated)", "~ data.size: \"1\" → \"2\"", "delete ConfigMap adopt/unwanted"];
    assert_mentions(&text, &lines);
    assert_mentions(&text, &["~ data.key: \"<redacted>\" → \"<redacted>\"", "1 to delete, 1 to create"]);
    assert!([&known, &estimated, &text].iter().all(|it| !it.contains("horse") && !it.contains("old password")));

    let (status, blind) = check(&plane, "blind", &[]);
    assert_eq!(status, 1);
    assert_mentions(&blind, &["App adopt/app\n  undecided: ", "configmaps", "cannot look for a Crossplane without"]);
    assert_eq!(writes(&plane), before);

    let _engine = plane.engine(&[]);
    world.gone(&world.map("unwanted"));
    world.exists(&world.map("wanted"));
    world.wait_for(
        &world.map("edited"),
        "/data",
        json!({"size": "2", "theirs": "stays", "url": format!("db://{PASSWORD}@host")}),
    );
    world.ready(&app);
    until(|| check(&plane, "reader", &[]), |(status, _)| *status == 0);
}

/// A composite whose last step has the name of auto-ready, and goes to the Python function, which passes all on.
fn posing(world: &World) -> Id {
    let package = "xpkg.crossplane.io/crossplane-contrib/function-auto-ready:v0.7.0";
    world.function("posing", package, insecure_endpoint(world.plane.python.address()));
    let never_ready = MIRROR.replace("READY_TRUE", "READY_UNSPECIFIED");
    world.compose("App", [python("script", &never_ready), step("readiness", "posing", Value::Null)]);
    let app = world.app(json!({"children": {"a": config_map("a", json!({}))}}));
    world.wait_for(&app, "/status/out/observed", json!(["a"]));
    app
}

#[test]
fn a_dry_run_installs_nothing_follows_changes_and_compares_built_ins() {
    let plane = Plane::start("adopt-dry");
    let before = writes(&plane);
    let dry = plane.candidate("kubeconfig", &["--dry-run", "--enable-operations"]);
    dry.process.says("would create CustomResourceDefinition compositions.apiextensions.crossplane.io");
    assert_eq!(check(&plane, "kubeconfig", &[]).0, 1);
    assert_eq!(
        (writes(&plane), plane.kube.get(&Kind::new("v1", "Namespace").named("crossplane-system"))),
        (before, None)
    );
    dry.stop();

    let engine = plane.engine(&[]);
    let dry = plane.candidate("kubeconfig", &["--dry-run", "--enable-operations"]);
    let sum = |metric: &str, part: &str| dry.metrics().sum(&format!("flatplane_dry_run_{metric}"), part);
    let world = World::on(&plane, "dry");
    world.define("App", "Namespaced");
    let app = posing(&world);
    until(|| (sum("planned", "composite/"), sum("writes", ""), sum("undecided", "")), |it| *it == (1.0, 0.0, 0.0));
    assert!(sum("different_answers", "posing") > 0.0 && sum("answers_without_ttl", "python") > 0.0);
    assert_eq!((dry.leads(), dry.probe("/readyz").0), (false, 200));
    let (_, report) = until(|| check(&plane, "kubeconfig", &[]), |(status, _)| *status == 0);
    assert_mentions(&report, &["posing: stays as it runs; the built-in DIFFERS", "App dry/app: resources.a.ready"]);
    engine.stop();

    world.patch(&app, json!({"spec": {"children": null}}));
    until(|| sum("writes", r#"verb="delete""#), |deletes| *deletes == 1.0);
    dry.process.says("would delete ConfigMap dry/a");
    world.patch(&app, json!({"spec": {"children": {"a": config_map("a", json!({}))}}}));
    until(|| sum("writes", r#"verb="delete""#), |deletes| *deletes == 0.0);

    // Were its function called, the call would show in the metrics.
    let mut operation = Object::new(&Kind::new("ops.crossplane.io/v1alpha1", "Operation").named("backup"));
    operation.set(&["spec"], object! {"mode": "Pipeline", "pipeline": [step("backup", "auto-ready", Value::Null)]});
    world.apply(&operation);
    until(|| sum("undecided", "ops/operation"), |count| *count == 1.0);
    assert_eq!(dry.metrics().sum("function_run_function_request_total", "\"auto-ready\""), 0.0);
    assert_eq!(dry.metrics().sum("flatplane_writes_total", r#"dry_run="false""#), 0.0);
    assert_eq!(world.exists(&operation.id()).get(&["status"]), None);
    world.exists(&world.map("a"));
}
