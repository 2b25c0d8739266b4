use std::sync::Arc;

use flatplane_function::{Request, Response, SecretData};
use flatplane_object::object;
use serde_json::json;

use super::*;

fn b64(text: &str) -> String {
    BASE64_STANDARD.encode(text)
}

fn details(key: &str, value: &str) -> SecretData {
    SecretData([(key.to_owned(), value.into())].into())
}

fn secret(value: &str) -> Object {
    object! {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": {"password": b64(value)}}
}

fn state(children: impl IntoIterator<Item = (&'static str, Object)>) -> State {
    State { composite: None, resources: children.into_iter().map(|(key, it)| (key.into(), it.into())).collect() }
}

/// A different secret in each place that can have one, all starting with `hush`.
fn request() -> Request {
    let mut applied = secret("hush-applied");
    applied.set(&["metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"], "hush-older");
    let mut observed = state([
        ("applied", applied),
        ("wrapped", object! {"status": {"manifest": secret("hush-wrapped")}}),
        ("db", object! {"spec": {"url": "pg://u:hush-detail@db.test"}, "status": {"host": "db.test"}}),
    ]);
    let db = &mut observed.resources.get_mut("db").unwrap().connection_details;
    db.0.extend([("password".to_owned(), b"hush-detail".to_vec()), ("host".to_owned(), b"db.test".to_vec())]);
    observed.composite = Some(object! {"status": {"copy": "hush-detail"}}.into());
    let mut desired = state([
        ("made", object! {"apiVersion": "v1", "kind": "Secret", "stringData": {"pin": "hush", "n": 7}}),
        ("app", object! {"env": [{"value": "hush-known", "port": 80}], "script": b64("x=hush-credential")}),
    ]);
    desired.composite = Some(Resource { connection_details: details("key", "hush-own"), ..Resource::default() });
    Request {
        tag: "hush-tag".to_owned().into(),
        observed: Arc::new(observed),
        desired,
        context: json!({"found": [secret("hush-context")], "token": "hush-credential"}).as_object().cloned(),
        credentials: [("cloud".to_owned(), details("token", "hush-credential"))].into(),
        required_resources: [("a".to_owned(), vec![Arc::new(secret("hush-required"))])].into(),
        extra_resources: [("b".to_owned(), vec![Arc::new(secret("hush-extra"))])].into(),
        ..Request::default()
    }
}

#[test]
fn no_secret_value_is_left_and_public_ones_are() {
    let request = request();
    let withheld = Withheld::new(&request, &[Arc::new(secret("hush-known"))]);
    let sent = &withheld.request;
    let shown = format!("{sent:?}");
    assert!(withheld.differs && !shown.contains("hush") && !shown.contains("aHVz"), "{shown}");
    let resources = sent.observed.resources.values().chain(&sent.desired.composite);
    let values = resources.map(|it| &it.connection_details).chain(sent.credentials.values());
    assert_eq!(values.flat_map(|it| it.0.values()).filter(|it| it.starts_with(PLACEHOLDER.as_bytes())).count(), 4);
    let unnumbered = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
    let db = &sent.observed.resources["db"].object;
    assert_eq!(unnumbered(db.text(&["spec", "url"]).unwrap()), "pg://u:flatplane-withheld-@db.test");
    assert_eq!(db.text(&["status", "host"]), Some("db.test"));
    let script = BASE64_STANDARD.decode(sent.desired.resources["app"].object.text(&["script"]).unwrap()).unwrap();
    assert_eq!(unnumbered(&String::from_utf8(script).unwrap()), "x=flatplane-withheld-");
    assert_eq!(secret_holders(&request).count(), 5);
}

#[test]
fn a_request_with_no_secrets_is_sent_as_it_is() {
    let request = Request { desired: state([("a", object! {"data": {"password": "plain"}})]), ..Request::default() };
    assert!(!Withheld::new(&request, &[Arc::new(secret("elsewhere"))]).differs);
}

#[test]
fn what_is_passed_on_gets_its_values_back_and_what_is_moved_does_not() {
    let request = request();
    let withheld = Withheld::new(&request, &[Arc::new(secret("hush-known"))]);
    let mut response = Response::to(&withheld.request);
    withheld.restore(&mut response);
    assert_eq!(response, Response::to(&request));

    let mut response = Response::to(&withheld.request);
    let app = Arc::make_mut(&mut response.desired.resources.get_mut("app").unwrap().object);
    app.set(&["env"], json!([{"value": PLACEHOLDER, "port": 81}]));
    withheld.restore(&mut response);
    let app = &response.desired.resources["app"].object;
    assert_eq!(app.get(&["env"]), Some(&json!([{"value": PLACEHOLDER, "port": 81}])));
    assert_eq!(app.text(&["script"]), Some(&*b64("x=hush-credential")));
}

#[test]
fn a_secret_that_overwrites_another_is_not_taken_for_it() {
    let request = request();
    let withheld = Withheld::new(&request, &[]);
    let mut response = Response::to(&withheld.request);
    let token = withheld.request.credentials["cloud"].0["token"].clone();
    let text = String::from_utf8(token.clone()).unwrap();
    Arc::make_mut(&mut response.desired.resources.get_mut("made").unwrap().object).set(&["stringData", "pin"], &*text);
    response.desired.composite.as_mut().unwrap().connection_details.0.insert("key".to_owned(), token.clone());
    response.context.as_mut().unwrap().insert("token".to_owned(), text.clone().into());
    withheld.restore(&mut response);
    assert_eq!(response.desired.resources["made"].object.get(&["stringData"]), Some(&json!({"pin": text, "n": 7})));
    assert_eq!(response.desired.composite.unwrap().connection_details.0["key"], token);
    assert_eq!(response.context.unwrap()["token"], text);
}

#[test]
fn a_secret_that_is_given_another_kind_gets_no_values_back() {
    let request = Request { desired: state([("s", secret("hush-early"))]), ..Request::default() };
    let withheld = Withheld::new(&request, &[]);
    let mut response = Response::to(&withheld.request);
    Arc::make_mut(&mut response.desired.resources.get_mut("s").unwrap().object).set(&["kind"], "ConfigMap");
    withheld.restore(&mut response);
    assert!(is_tainted(response.desired.resources["s"].object.as_value()));
}

#[test]
fn the_placeholder_is_found_at_any_place_in_base64() {
    for prefix in ["", "a", "ab", "abc"] {
        assert!(has_placeholder(&b64(&format!("{prefix}{PLACEHOLDER}!"))), "{prefix}");
    }
    assert!(!has_placeholder(&b64("flatplane")));
}

#[test]
fn a_child_is_held_if_it_has_the_placeholder_or_new_secret_data() {
    let as_text = object! {"apiVersion": "v1", "kind": "Secret", "stringData": {"password": "same"}};
    let emptied = object! {"apiVersion": "v1", "kind": "Secret"};
    for (desired, live, early, held) in [
        (object! {"data": {"a": "b"}}, None, None, false),
        (object! {"data": {"a": format!("x{PLACEHOLDER}")}}, None, None, true),
        (object! {"data": {PLACEHOLDER: "b"}}, None, None, true),
        (secret("derived"), Some(secret("real")), None, true),
        (secret("derived"), None, None, true),
        (emptied.clone(), Some(secret("real")), None, true),
        (emptied.clone(), Some(secret("real")), Some(emptied), true),
        (
            object! {"spec": secret("same")},
            Some(object! {"spec": secret("same"), "status": secret("same")}),
            None,
            false,
        ),
        (object! {"manifest": secret("derived")}, Some(object! {"manifest": secret("real")}), None, true),
        (secret("derived"), Some(secret("real")), Some(secret("early")), true),
        (secret("early"), Some(secret("real")), Some(secret("early")), true),
        (secret("early"), None, Some(secret("early")), false),
        (as_text, Some(secret("same")), None, false),
    ] {
        let (id, desired, live) = (desired.id(), Arc::new(desired), live.map(Arc::new));
        let mut children =
            [Child { key: "k".into(), id, ready: false, desired, live, hold: None, withheld: false, waits: false }];
        let holds = hold_children(&mut children, &state(early.map(|early| ("k", early))));
        assert_eq!((holds.len(), children[0].hold.is_some()), (held.into(), held), "{:?}", children[0]);
    }
}

#[test]
fn the_composite_keeps_what_it_had_in_place_of_what_is_tainted() {
    let status = json!({"new": 1, "url": PLACEHOLDER, "deep": {"list": ["a", PLACEHOLDER], "unset": PLACEHOLDER}});
    let mut desired = Resource::from(object! {"status": status});
    desired
        .connection_details
        .0
        .extend(["early", "same", "derived", "reset"].map(|key| (key.to_owned(), b"1".to_vec())));
    let mut observed = Resource::from(object! {"status": {"url": "real", "deep": {"list": ["b"]}}});
    observed.connection_details = details("same", "1");
    observed.connection_details.0.extend(details("reset", "2").0);
    let mut early = Resource { connection_details: details("early", "1"), ..Resource::default() };
    early.connection_details.0.extend(details("reset", "1").0);
    let holds = hold_composite(&mut desired, &observed, &State { composite: Some(early), ..State::default() });
    assert_eq!(*desired.object, object! {"status": {"new": 1, "url": "real", "deep": {"list": ["b"]}}});
    assert_eq!(desired.connection_details.0.keys().collect::<Vec<_>>(), ["early", "same"]);
    assert_eq!(holds.len(), 3);
}
