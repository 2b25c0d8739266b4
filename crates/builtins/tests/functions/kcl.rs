//! function-kcl, with KCL's real library.

use std::{fs, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_builtins::{Builtin, KclVariables, Options, Version};
use flatplane_kcl::{Evaluator, Files, Kcl, Settings, eval, oci};
use serde_json::{Value, json};

use crate::{recorded, wire};

eval::worker_in_tests!();

/// With an evaluator of its own. Nothing here is downloaded, so the cache is never made.
pub(crate) fn options() -> Options {
    let client = oci::Client::new(oci::Policy::default(), concat!(env!("CARGO_TARGET_TMPDIR"), "/unused"));
    let settings = Settings { files: Files::Any, ..Settings::default() };
    Options { kcl: Some(Kcl::new(client, Evaluator::new(eval::Settings::for_tests()), settings)), ..Options::default() }
}

fn request(source: &str) -> Value {
    json!({
        "observed": {"composite": {"resource": {"apiVersion": "shop.example/v1", "kind": "Shop"}}},
        "input": {"spec": {"source": source}},
    })
}

/// The field `v` of the child `a`.
fn value(response: &Value) -> &Value {
    assert_eq!(response["results"], Value::Null);
    &response["desired"]["resources"]["a"]["resource"]["v"]
}

fn giving(expression: &str) -> Value {
    request(&format!("items = [{{metadata.name = \"a\", v = {expression}}}]"))
}

fn fatal(response: &Value) -> &str {
    let last = response["results"].as_array().unwrap().last().unwrap();
    assert_eq!(last["severity"], "SEVERITY_FATAL");
    last["message"].as_str().unwrap()
}

#[test]
fn answers_as_the_real_function() {
    recorded::whole_responses_with(&options(), Builtin::Kcl, include_str!("kcl.jsonl"));
}

#[test]
fn a_later_release_loses_nothing() {
    let mut request = request(
        r#"
_events = lambda message { {apiVersion = "meta.krm.kcl.dev/v1alpha1", kind = "Events", events = [{event.message = message}]} }
items = [{metadata.name = "a", v = [option("size"), "text\n"]}, _events("one"), _events("two")]"#,
    );
    request["input"]["spec"]["config"] = json!({"arguments": ["size=2"]});
    let response = wire::run_as(Builtin::Kcl, Version::NEXT, &options(), &request);
    assert_eq!(response["desired"]["resources"]["a"]["resource"]["v"], json!([2, "text\n"]));
    let event = |message| json!({"severity": "SEVERITY_NORMAL", "message": message});
    assert_eq!(response["results"], json!([event("one"), event("two")]));
}

#[test]
fn what_a_program_cannot_see_does_not_run_it_again() {
    let options = options();
    let evaluations = || options.kcl.as_ref().unwrap().evaluator().counts().evaluations;
    let mut request = giving(r#"option("params").oxr.kind"#);
    for turn in 0..3 {
        request["observed"]["resources"] = json!({"a": {"resource": {"status": {"log": vec![turn; 10_000]}}}});
        assert_eq!(value(&wire::run(Builtin::Kcl, &options, &request)), "Shop");
    }
    assert_eq!(evaluations(), 1);
    request["observed"]["composite"]["resource"]["kind"] = json!("Mall");
    assert_eq!(value(&wire::run(Builtin::Kcl, &options, &request)), "Mall");
    assert_eq!(evaluations(), 2);
}

#[test]
fn only_a_program_that_reads_the_clock_has_a_ttl() {
    let options = options();
    let ttl = |source| wire::answer(Builtin::Kcl, &options, &wire::read_request(&request(source))).ttl;
    assert_eq!(ttl("items = []"), None);
    assert_eq!(ttl("import datetime\nnow = datetime.now()\nitems = []"), Some(Duration::from_secs(60)));
}

#[test]
fn a_program_sees_nothing_of_the_operators() {
    let source = r#"_login = option("resource_list").functionConfig.spec.credentials
items = [{metadata.name = "a", v = [option("env"), option("PATH"), _login]}]"#;
    let kcl_variables = KclVariables {
        default_source: source.into(),
        url: "registry.example".into(),
        username: "operator".into(),
        password: "hunter22".into(),
    };
    let options = Options { kcl_variables, ..options() };
    assert!(!format!("{options:?}").contains("hunter22"));
    let response = wire::run(Builtin::Kcl, &options, &request(""));
    assert_eq!(*value(&response), json!([{}, "", {"username": "", "password": ""}]));
}

#[test]
fn an_error_keeps_its_place_and_the_earlier_children_but_no_secret() {
    let options = options();
    let mut request = request(
        r#"_spec = option("resource_list").functionConfig.spec
assert False, "saw ${_spec.credentials.password} and ${_spec.params.ocds.db.ConnectionDetails.key}""#,
    );
    let earlier = json!({"resources": {"db": {"resource": {"kind": "K"}}}});
    request["desired"] = earlier.clone();
    request["observed"]["resources"] =
        json!({"db": {"resource": {}, "connectionDetails": {"key": BASE64_STANDARD.encode("opensesame")}}});
    request["input"]["spec"]["credentials"] = json!({"username": "u", "password": "hunter22"});
    let response = wire::run(Builtin::Kcl, &options, &request);
    assert!(fatal(&response).contains("prog.k:2") && fatal(&response).contains("saw *** and ***"), "{response}");
    assert_eq!(response["desired"], earlier);

    request["input"]["spec"]["credentials"]["password"] = json!(20_240_229);
    let response = wire::run(Builtin::Kcl, &options, &request);
    assert!(fatal(&response).contains("credentials.password") && !fatal(&response).contains("20240229"));
}

#[test]
fn what_would_lose_every_child_is_fatal() {
    let response = wire::run(Builtin::Kcl, &options(), &request("kind = \"List\"\nitems = \"text\""));
    assert!(fatal(&response).contains("items is not a list"));
    let response = wire::run(Builtin::Kcl, &Options::default(), &request("items = []"));
    assert!(fatal(&response).contains("not set up to run KCL"));
}

#[test]
fn a_file_is_a_source_also_when_it_fails() {
    let (options, folder) = (options(), tempfile::tempdir().unwrap());
    let file = folder.path().join("main.k");
    let request = wire::read_request(&request(file.to_str().unwrap()));
    for (code, is_fatal) in [("items = [{metadata.name = \"a\"}]", false), ("items = [", true)] {
        fs::write(&file, code).unwrap();
        let response = wire::answer(Builtin::Kcl, &options, &request);
        assert_eq!((response.is_fatal(), response.sources.len()), (is_fatal, 1), "{:?}", response.results);
        assert_eq!(response.desired.resources.contains_key("a"), !is_fatal);
    }
}

#[test]
fn a_doubt_about_a_lock_is_a_warning() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("kcl.mod"), "").unwrap();
    fs::write(folder.path().join("kcl.mod.lock"), "<<<<<<< HEAD").unwrap();
    let mut request = request("items = []");
    request["input"]["spec"]["dependencies"] = json!(format!("lib = {{ path = {:?} }}", folder.path()));
    let response = wire::run(Builtin::Kcl, &options(), &request);
    assert_eq!(response["results"][0]["severity"], "SEVERITY_WARNING");
    assert!(response["results"][0]["message"].as_str().unwrap().contains("kcl.mod.lock:1"), "{response}");
}
