//! `flatplane render --replay`.

use std::{collections::BTreeMap, path::Path, process::Output, sync::Arc};

use flatplane_function::{Function, Ready, Request, Resource, SecretData, State};
use flatplane_object::{Object, object, yaml::read_objects};
use flatplane_remote::{Client, Transport};
use flatplane_test_support::python::PythonFunction;
use flatplane_tools::record;
use serde_json::{Value, json};

use super::case::{Case, flatplane};
use crate::harness::*;

const TEMPLATING: &str = "xpkg.crossplane.io/crossplane-contrib/function-go-templating:v0.12.2";
const WITHHELD: &str = "<withheld>";

fn secrets(value: &[u8]) -> SecretData {
    SecretData([("password".to_owned(), value.into())].into())
}

/// A later step's call, with something in every field.
fn request(input: Object) -> Request {
    let composite = object! {
        "apiVersion": "example.org/v1", "kind": "App",
        "metadata": {"name": "shop", "namespace": "team", "uid": "1234", "resourceVersion": "7"},
        "spec": {"size": 3, "crossplane": {"compositionSelector": {"matchLabels": {"tier": "on"}}}},
    };
    let metadata = json!({"name": "login", "namespace": "team", "annotations": {"crossplane.io/composition-resource-name": "login"}});
    let login = object! {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"password": WITHHELD}};
    let child = Resource { connection_details: secrets(b"\xff\x00"), ..login.clone().into() };
    let earlier = Resource { ready: Ready::True, ..child.clone() };
    let composite = Resource { connection_details: secrets(WITHHELD.as_bytes()), ..composite.into() };
    let found = BTreeMap::from([("logins".to_owned(), vec![Arc::new(login)]), ("none".to_owned(), Vec::new())]);
    Request {
        tag: Default::default(),
        observed: Arc::new(State { composite: Some(composite), resources: [("login".into(), child)].into() }),
        desired: State { composite: None, resources: [("login".into(), earlier)].into() },
        input: Some(Arc::new(input)),
        context: json!({"region": "north", "ratio": 2.0}).as_object().cloned(),
        credentials: [("db".to_owned(), secrets(WITHHELD.as_bytes()))].into(),
        required_resources: found.clone(),
        extra_resources: found,
        required_schemas: [("app".into(), Some(Arc::new(object! {"type": "object"}))), ("none".into(), None)].into(),
    }
}

fn recorded(name: &str, annotations: Value, request: &Request) -> Case {
    let function = object! {"metadata": {"name": "f", "annotations": annotations}, "spec": {"package": TEMPLATING}};
    let step = serde_json::from_value(step("make", "f", Value::Null)).unwrap();
    Case(record::save(&scratch(&format!("replay-{name}")), &step, &function, request).unwrap())
}

fn template(text: &str) -> Request {
    request(object! {"apiVersion": "g/v1", "kind": "GoTemplate", "source": "Inline", "inline": {"template": text}})
}

fn run(folder: &Path, flags: &[&str]) -> Output {
    flatplane().args(["render", "--replay"]).arg(folder).args(flags).envs(own_cache(folder)).output().unwrap()
}

#[track_caller]
fn replay(case: &Case, flags: &[&str]) -> (Vec<Object>, String) {
    let output = run(&case.0, flags);
    let notes = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{notes}");
    (read_objects(&output.stdout).unwrap().into_iter().map(|document| document.object).collect(), notes)
}

#[track_caller]
fn refuses(folder: &Path, flags: &[&str], status: i32, parts: &[&str]) {
    let output = run(folder, flags);
    assert_eq!((output.status.code(), output.stdout.len()), (Some(status), 0), "{output:?}");
    assert_mentions(&String::from_utf8_lossy(&output.stderr), parts);
}

#[test]
fn a_local_function_is_sent_the_same_request_once() {
    let script = r#"
state.setdefault("seen", []).append(type(req).FromString(req.SerializeToString()))
resource.update(rsp.desired.composite, {"status": {"same": [seen == req for seen in state["seen"]]}})
for name in ["logins", "more"]:
    rsp.requirements.resources[name].CopyFrom(fnv1.ResourceSelector(api_version="v1", kind="Secret", match_name="x"))
"#;
    let request = request(object! {"script": script});
    let function = block_on(PythonFunction::start(&["--insecure"]));
    block_on(async { Client::new(function.address(), Transport::Insecure).unwrap().run(&request).await }).unwrap();

    let case =
        recorded("local", json!({"flatplane.dev/endpoint": "f.invalid:9443", "flatplane.dev/tls": "f"}), &request);
    let (objects, notes) = replay(&case, &["--to", function.address()]);
    assert_eq!(objects[0].get(&["status", "same"]), Some(&json!([true, true])));
    assert_eq!(objects[1].text(&["data", "password"]), Some(WITHHELD));
    assert_mentions(&notes, &["requires [\"more\"], which this call lacks"]);

    case.edit("context.yaml", "north", "south");
    let (objects, _) = replay(&case, &["--to", function.address()]);
    assert_eq!(objects[0].get(&["status", "same"]), Some(&json!([false, false, true])));
}

#[test]
fn a_built_in_sees_the_files_as_they_were_edited() {
    let request = template(
        r#"
apiVersion: example.org/v1
kind: App
status:
  seen: {{ .observed.composite.resource.spec.size }} {{ .context.region }} {{ (getCredentialData . "db").password | toString }}"#,
    );
    let case = recorded("edited", json!({}), &request);
    let (objects, notes) = replay(&case, &[]);
    assert_eq!((objects[0].text(&["status", "seen"]), notes.as_str()), (Some("3 north <withheld>"), ""));
    assert!(objects[0].condition("Ready").unwrap().is_true(), "an earlier step called the child ready");

    case.edit("composite.yaml", "size: 3", "size: 4");
    case.edit("credentials.yaml", WITHHELD, "sesame");
    case.edit("composition.yaml", "seen:", "now:");
    case.edit("desired.yaml", "ready: true", "ready: false");
    let (objects, _) = replay(&case, &[]);
    assert_eq!(objects[0].text(&["status", "now"]), Some("4 north sesame"));
    assert!(!objects[0].condition("Ready").unwrap().is_true());

    let plain =
        ["render", "composite.yaml", "composition.yaml", "functions.yaml", "-o", "observed.yaml", "-e", "required"];
    let flags = ["-s", "schemas", "--function-credentials", "credentials.yaml", "--context-values", "region=east"];
    let output = flatplane().args(plain).args(flags).current_dir(&case.0).output().unwrap();
    assert_mentions(&String::from_utf8_lossy(&output.stdout), &["now: 4 east sesame"]);
}

#[test]
fn a_legacy_composite_keeps_its_references_where_it_had_them() {
    let mut request = template("{apiVersion: example.org/v1, kind: App}");
    let composite = Arc::make_mut(&mut Arc::make_mut(&mut request.observed).composite.as_mut().unwrap().object);
    composite.remove(&["metadata", "namespace"]);
    composite.set(&["spec"], json!({"compositionRef": {"name": "old"}}));
    let (objects, _) = replay(&recorded("legacy", json!({}), &request), &[]);
    assert_eq!(objects[0].items(&["spec", "resourceRefs"])[0]["name"], "login");
}

#[test]
fn what_cannot_be_replayed_is_refused_with_a_way_on() {
    let request = template("{apiVersion: example.org/v1, kind: App}");
    let case = recorded("refused", json!({"flatplane.dev/endpoint": "f.invalid:9443"}), &request);
    refuses(
        &case.0,
        &[],
        1,
        &["functions.yaml:6:5:", "f.invalid:9443", "--to HOST:PORT", "-a flatplane.dev/endpoint="],
    );
    assert_eq!(replay(&case, &["-a", "flatplane.dev/endpoint="]).0.len(), 2);

    refuses(case.0.parent().unwrap(), &[], 1, &["is not a recorded call", "such as", "00001-app-shop-make"]);
    refuses(&case.0.join("absent"), &[], 1, &["cannot read", "absent"]);
    refuses(&case.0, &["--converge"], 2, &["cannot be used with"]);
    case.compose([step("a", "f", Value::Null), step("b", "f", Value::Null)]);
    refuses(&case.0, &[], 1, &["composition.yaml:1:", "one step, and this has 2"]);
}
