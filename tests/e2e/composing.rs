//! One reconcile of a composite: what functions are told, and what becomes of their answers.

use flatplane_object::{Kind, condition::Status};
use serde_json::{Value, json};

use crate::harness::*;

#[test]
fn children_carry_crossplanes_names_and_metadata() {
    let world = World::scripted("metadata", MIRROR);
    let app = world.mirror(json!({"unnamed": config_map("", json!({})), "named": config_map("chosen", json!({}))}));
    let app = world.exists(&app);
    assert!(app.has_finalizer("composite.apiextensions.crossplane.io"));
    assert_eq!(app.label("crossplane.io/composite"), Some("app"));

    let generated = format!("app-{:.12}", sha256(&format!("{}unnamed", app.uid())));
    let reference = |name: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "name": name});
    assert_eq!(app.items(&["spec", "crossplane", "resourceRefs"]), [reference(&generated), reference("chosen")]);
    let child = world.exists(&world.map(&generated));
    let owner = json!({"apiVersion": "metadata.test/v1", "kind": "App", "name": "app", "uid": app.uid(), "controller": true, "blockOwnerDeletion": true});
    assert_eq!(child.items(&["metadata", "ownerReferences"]), [owner]);
    assert_eq!(child.text(&["metadata", "generateName"]), Some("app-"));
    assert_eq!(child.get(&["metadata", "labels"]), Some(&json!({"crossplane.io/composite": "app"})));
    assert_eq!(
        child.get(&["metadata", "annotations"]),
        Some(&json!({"crossplane.io/composition-resource-name": "unnamed"}))
    );

    let managers = |object: &flatplane_object::Object| {
        let entries = object.items(&["metadata", "managedFields"]).iter();
        entries
            .map(|entry| format!("{} {}", entry["operation"], entry["manager"]).replace('"', ""))
            .collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!(
        managers(&child),
        [format!("Apply apiextensions.crossplane.io/composed/{}", sha256("appApp.metadata.test"))].into()
    );
    assert_mentions(
        &format!("{:?}", managers(&app)),
        &["Apply apiextensions.crossplane.io/composite", "Update crossplane"],
    );
    assert_eq!(app.condition("Responsive").unwrap().reason, "WatchCircuitClosed");
    world.event(&app.id(), "Normal SelectComposition Successfully selected composition: metadata-app");

    // An existing child keeps its name, whatever the function comes to say.
    world.mirror(json!({"unnamed": config_map("late", json!({"a": "1"})), "named": config_map("other", json!({}))}));
    world.wait_for(&child.id(), "/data/a", "1");
    world.refers_to(&app.id(), &[&generated, "chosen"]);
}

fn sha256(text: &str) -> String {
    use sha2::Digest;
    hex::encode(sha2::Sha256::digest(text))
}

#[test]
fn readiness_is_the_functions_verdict() {
    let script = r#"
for key in xr["spec"]["keys"]:
    resource.update(rsp.desired.resources[key], {"apiVersion": "v1", "kind": "ConfigMap"})
if "ready" in xr["spec"]:
    rsp.desired.composite.ready = fnv1.READY_TRUE if xr["spec"]["ready"] else fnv1.READY_FALSE
"#;
    let world = World::scripted("readiness", script);
    for (spec, ready, reason, message) in [
        (json!({"keys": []}), true, "Available", ""),
        (json!({"keys": [], "ready": false}), false, "Creating", ""),
        (json!({"keys": ["b", "a"]}), false, "Creating", "Unready resources: a, b"),
        (json!({"keys": ["b", "a", "c"]}), false, "Creating", "Unready resources: a, b, and c"),
        (json!({"keys": ["b", "a", "c", "e", "d"]}), false, "Creating", "Unready resources: a, b, c, and 2 more"),
        (json!({"keys": ["b", "a", "c", "e", "d"], "ready": true}), true, "Available", ""),
    ] {
        let condition = world.condition(&world.app(spec), "Ready", ready, "");
        assert_eq!((condition.reason.as_str(), condition.message.as_str()), (reason, message));
    }
}

#[test]
fn steps_get_context_credentials_and_the_earlier_desired_state() {
    let world = World::new("steps");
    world.define("App", "Namespaced");
    let mut second = python(
        "second",
        r#"
show(context=resource.struct_to_dict(req.context), desired=list(req.desired.resources), capabilities=len(req.meta.capabilities),
     length=len(req.credentials["db"].credential_data.data["password"]))
rsp.context.Clear()
rsp.context["second"] = 2
"#,
    );
    second["credentials"] =
        json!([{"name": "db", "source": "Secret", "secretRef": {"namespace": "steps", "name": "db"}}]);
    let first = r#"
rsp.context["first"] = len(req.context.fields)
resource.update(rsp.desired.resources["a"], {"apiVersion": "v1", "kind": "ConfigMap"})
resource.update(rsp.desired.composite, {"spec": {"dropped": True}, "metadata": {"labels": {"dropped": "yes"}}})
"#;
    world.compose("App", [python("first", first), second, python("third", "show(last=list(req.context.fields))")]);
    let app = world.app(json!({}));
    assert_mentions(&world.unsynced(&app, "not found"), &["step \"second\"", "credential \"db\"", "Secret steps/db"]);

    world.put(&world.core("Secret", "db"), "stringData", json!({"password": "four"}));
    let out = json!({"context": {"first": 0}, "desired": ["a"], "capabilities": 5, "length": 4, "last": ["second"]});
    let composite = world.wait_for(&app, "/status/out", out);
    assert_eq!((composite.get(&["spec", "dropped"]), composite.label("dropped")), (None, None));
    assert_eq!(world.condition(&app, "Synced", true, "").message, "", "the old message goes at once");
    world.wait(&app, |app| app.items(&["status", "conditions"]).iter().all(|entry| entry["message"] != ""));

    world.put(&world.core("Secret", "db"), "stringData", json!({"password": "rotated"}));
    world.wait_for(&app, "/status/out/length", 7);
}

#[test]
fn results_become_events_and_a_fatal_one_makes_conditions_unknown() {
    let script = r#"
def condition(name):
    rsp.conditions.append(fnv1.Condition(type=name, status=fnv1.STATUS_CONDITION_TRUE, reason="Fine"))
condition("Early")
if xr["spec"].get("fail"):
    response.fatal(rsp, "out of cheese")
else:
    condition("Late")
    condition("Healthy")
    response.warning(rsp, "low on cheese")
    rsp.results.append(fnv1.Result(severity=fnv1.SEVERITY_NORMAL, message="all well", reason="Inspected"))
    show(**xr["spec"]["show"])
"#;
    let world = World::scripted("results", script);
    let app = world.app(json!({"show": {"a": 1, "b": 2}}));
    let composite = world.ready(&app);
    assert!(composite.condition("Late").unwrap().is_true());
    assert_eq!(composite.condition("Healthy"), None, "functions cannot set a system condition");
    world.event(&app, "Warning ComposeResources Pipeline step \"script\": low on cheese");
    world.event(&app, "Normal Inspected Pipeline step \"script\": all well");

    world.app(json!({"fail": true}));
    let message = world.unsynced(&app, "cheese");
    assert_eq!(message, "cannot compose resources: pipeline step \"script\" returned a fatal result: out of cheese");
    let composite = world.exists(&app);
    let late = composite.condition("Late").unwrap();
    assert_eq!((late.status, late.reason.as_str()), (Status::Unknown, "FatalError"));
    assert!(composite.condition("Early").unwrap().is_true() && composite.condition("Ready").unwrap().is_true());
    assert_eq!(composite.get(&["status", "out"]), Some(&json!({"a": 1, "b": 2})));

    world.app(json!({"show": {"a": 1}}));
    world.wait_for(&app, "/status/out", json!({"a": 1}));
    world.wait(&app, |composite| {
        composite.conditions().all(|condition| condition.is_true() && condition.message.is_empty())
    });
}

#[test]
fn a_status_that_the_xrd_does_not_allow_is_reported() {
    let world =
        World::scripted("bad-status", r#"resource.update(rsp.desired.composite, {"status": xr["spec"]["status"]})"#);
    let app = world.app(json!({"status": {"undeclared": 1}}));
    assert_mentions(&world.unsynced(&app, "cannot apply composite resource status"), &[".status.undeclared"]);
    world.app(json!({"status": {"out": {"a": 1}}}));
    world.ready(&app);
}

#[test]
fn requirements_are_answered_in_the_field_that_asked() {
    let script = r#"
def ask(field, key, **how):
    getattr(rsp.requirements, field)[key].CopyFrom(fnv1.ResourceSelector(api_version="v1", kind="ConfigMap", **how))
labels = fnv1.MatchLabels(labels={"answers": "yes"})
ask("resources", "everywhere", match_labels=labels)
ask("resources", "here", match_labels=labels, namespace="answers")
ask("resources", "missing", match_name="none", namespace="answers")
ask("resources", "syntax", match_labels=fnv1.MatchLabels(labels={"answers": "yes,answers"}))
ask("extra_resources", "old", match_name="b", namespace="answers")
rsp.requirements.schemas["own"].CopyFrom(fnv1.SchemaSelector(api_version="answers.test/v1", kind="App"))
rsp.requirements.schemas["unknown"].CopyFrom(fnv1.SchemaSelector(api_version="answers.test/v1", kind="Nothing"))
def names(found):
    return {key: [r.resource["metadata"]["namespace"] + "/" + r.resource["metadata"]["name"] for r in v.items] for key, v in found.items()}
if req.extra_resources:
    schemas = {key: resource.struct_to_dict(schema.openapi_v3) for key, schema in req.required_schemas.items()}
    show(required=names(req.required_resources), extra=names(req.extra_resources), unknown=schemas["unknown"],
         own=sorted(schemas["own"]["properties"]["status"]["properties"]),
         inlined=schemas["pod"]["properties"]["spec"]["properties"]["containers"]["items"]["properties"]["image"]["type"],
         same_tag=req.context["tag"] == req.meta.tag)
rsp.context["tag"] = req.meta.tag
"#;
    let world = World::new("answers");
    world.define("App", "Namespaced");
    for id in [world.map("b"), world.map("a"), Kind::new("v1", "ConfigMap").in_namespace(Some("default"), "answer")] {
        world.put(&id, "data", json!({}));
        world.patch(&id, json!({"metadata": {"labels": {"answers": "yes"}}}));
    }
    let mut step = python("ask", script);
    step["requirements"] = json!({
        "requiredResources": [{"requirementName": "declared", "apiVersion": "v1", "kind": "ConfigMap", "namespace": "answers", "name": "a"}],
        "requiredSchemas": [{"requirementName": "pod", "apiVersion": "v1", "kind": "Pod"}],
    });
    world.compose("App", [step]);
    let required = json!({
        "declared": ["answers/a"],
        "everywhere": ["answers/a", "answers/b", "default/answer"],
        "here": ["answers/a", "answers/b"],
        "missing": [],
        "syntax": [],
    });
    let out = json!({"required": required, "extra": {"old": ["answers/b"]}, "unknown": {}, "own": ["conditions", "out"], "inlined": "string", "same_tag": true});
    world.wait_for(&world.app(json!({})), "/status/out", out);
}

#[test]
fn a_step_is_called_six_times_at_most() {
    let script = r#"
calls = (req.context["calls"] if "calls" in req.context else 0) + 1
rsp.context["calls"] = calls
name = "n%d" % min(calls, xr["spec"]["settles"])
rsp.requirements.resources["r"].CopyFrom(fnv1.ResourceSelector(api_version="v1", kind="Namespace", match_name=name))
show(calls=calls)
"#;
    let world = World::scripted("restless", script);
    let app = world.app(json!({"settles": 5}));
    world.wait_for(&app, "/status/out/calls", 6);
    world.unsynced(&world.app(json!({"settles": 6})), "requirements didn't stabilize");
}

#[test]
fn a_namespaced_composite_stays_in_its_namespace() {
    let world = World::scripted("confined", MIRROR);
    let mut elsewhere = config_map("confined-child", json!({}));
    elsewhere["metadata"]["namespace"] = json!("default");
    let app = world.mirror(json!({"a": elsewhere}));
    world.exists(&world.map("confined-child"));
    world.event(&app, "Warning NamespaceOverridden");

    let escape =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "escaped", "namespace": "confined"}});
    world.app(json!({"children": {"a": elsewhere, "escape": escape}}));
    assert_mentions(&world.unsynced(&app, "cluster scoped"), &["\"escape\"", "step \"script\""]);
    assert_eq!(world.get(&Kind::new("v1", "Namespace").named("escaped")), None);
}

#[test]
fn a_cluster_composite_composes_anywhere() {
    let world = World::new("anywhere");
    world.define("Platform", "Cluster");
    world.compose("Platform", [python("script", MIRROR)]);
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "anywhere:role", "namespace": "ignored"}});
    let mut map = config_map("a", json!({}));
    let platform =
        world.composite(&world.kind("Platform").named("anywhere"), json!({"children": {"role": role, "map": map}}));
    world.unsynced(&platform, "\"map\" of pipeline step \"script\": metadata.namespace: required");

    map["metadata"]["namespace"] = json!("anywhere");
    world.composite(&platform, json!({"children": {"role": role, "map": map}}));
    let references = [
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "name": "anywhere:role"}),
        json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "a", "namespace": "anywhere"}),
    ];
    assert_eq!(world.ready(&platform).items(&["spec", "crossplane", "resourceRefs"]), references);
}

#[test]
fn a_legacy_composite_publishes_its_childrens_connection_details() {
    let world = World::new("legacy");
    let mut xrd = world.xrd("Database", "LegacyCluster");
    xrd.set(&["spec", "connectionSecretKeys"], json!(["password"]));
    world.establish(&xrd);
    world.define("Instance", "Namespaced");
    let script = r#"
instance = {"apiVersion": "legacy.test/v1", "kind": "Instance", "metadata": {"namespace": "legacy"},
            "spec": {"writeConnectionSecretToRef": {"name": "from-provider", "namespace": "ignored"}}}
resource.update(rsp.desired.resources["instance"], instance)
if "instance" in req.observed.resources:
    rsp.desired.composite.connection_details.update(req.observed.resources["instance"].connection_details)
show(own=list(req.observed.composite.connection_details))
rsp.conditions.append(fnv1.Condition(type="Shared", status=fnv1.STATUS_CONDITION_TRUE, reason="Yes", target=fnv1.TARGET_COMPOSITE_AND_CLAIM))
"#;
    let mut composition = world.composition("db", "Database", [python("script", script)]);
    composition.set(&["spec", "writeConnectionSecretsToNamespace"], "legacy");
    world.apply(&composition);
    let database = world.composite(&world.kind("Database").named("legacy-db"), json!({}));
    let labels = json!({"crossplane.io/claim-name": "mine", "crossplane.io/claim-namespace": "team"});
    world.patch(&database, json!({"metadata": {"labels": labels}}));
    let composite = world.wait(&database, |composite| !composite.items(&["spec", "resourceRefs"]).is_empty());
    world.wait_for(&references(&composite).next().unwrap(), "/metadata/labels/crossplane.io~1claim-name", "mine");

    let published = world.core("Secret", composite.uid());
    for (password, encoded) in [("first", "Zmlyc3Q="), ("second", "c2Vjb25k")] {
        world.put(&world.core("Secret", "from-provider"), "stringData", json!({"password": password, "private": "x"}));
        let secret = world.wait_for(&published, "/data", json!({"password": encoded}));
        assert!(secret.is_controlled_by(&composite));
        assert_eq!(secret.text(&["type"]), Some("connection.crossplane.io/v1alpha1"));
    }
    let composite = world.wait_for(&database, "/status/out/own", json!(["password"]));
    assert!(composite.text(&["status", "connectionDetails", "lastPublishedTime"]).is_some());
    assert_eq!(composite.items(&["status", "claimConditionTypes"]), ["Shared"]);

    world.patch(&database, json!({"spec": {"writeConnectionSecretToRef": {"name": "from-provider"}}}));
    world.unsynced(&database, "refusing to modify uncontrolled secret of type \"Opaque\"");
}

#[test]
fn a_paused_composite_is_left_alone_even_when_deleted() {
    let world = World::scripted("paused", MIRROR);
    let app = world.mirror(json!({"a": config_map("a", json!({"v": "1"}))}));
    let pause = |value: Value| world.patch(&app, json!({"metadata": {"annotations": {"crossplane.io/paused": value}}}));
    pause(json!("true"));
    world.app(json!({"children": {"a": config_map("a", json!({"v": "2"}))}}));
    assert_eq!(world.condition(&app, "Synced", false, "paused").reason, "ReconcilePaused");
    assert_eq!(world.exists(&world.map("a")).text(&["data", "v"]), Some("1"));
    pause(Value::Null);
    world.wait_for(&world.map("a"), "/data/v", "2");

    pause(json!("true"));
    world.delete(&app);
    world.wait(&app, |app| {
        app.is_deleting() && app.condition("Synced").unwrap().observed_generation == app.generation()
    });
    pause(Value::Null);
    world.gone(&app);
}

#[test]
fn secret_values_reach_no_condition_event_or_log() {
    let script = r#"
password = req.credentials["db"].credential_data.data["password"].decode()
response.warning(rsp, "tried " + password)
if xr["spec"]["fatal"]:
    response.fatal(rsp, "refused " + password)
resource.update(rsp.desired.resources["s"], {"apiVersion": "v1", "kind": "Secret", "stringData": {"pin": 86753091}})
"#;
    let world = World::new("discreet");
    world.define("App", "Namespaced");
    world.put(&world.core("Secret", "db"), "stringData", json!({"password": "marker-swordfish"}));
    let mut step = python("script", script);
    step["credentials"] =
        json!([{"name": "db", "source": "Secret", "secretRef": {"namespace": "discreet", "name": "db"}}]);
    world.compose("App", [step]);
    let app = world.app(json!({"fatal": true}));
    world.unsynced(&app, "refused <redacted>");
    world.app(json!({"fatal": false}));
    world.unsynced(&app, ".stringData.pin");
    world.event(&app, ".stringData.pin");
    let engine = world.engine();
    let told =
        [world.tracker.story(), world.events(&app).concat(), engine.process.output(), engine.metrics().0].concat();
    assert!(told.contains("tried <redacted>") && !told.contains("swordfish") && !told.contains("86753091"));
}
