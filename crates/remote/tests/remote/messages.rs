//! Every field of the protocol, as the SDK reads and writes it.

use std::{sync::Arc, time::Duration};

use flatplane_function::{
    Finding, Function, Match, Ready, Request, Requirements, Resource, ResourceSelector, Response, SecretData, Severity,
    State, Target, TargetedCondition,
};
use flatplane_object::{Condition, Kind, Labels, Object, condition::Status, object};
use serde_json::{Value, json};

use crate::{insecure, scripted};

/// Hands the request back in the context, as the SDK's own definition of the protocol names its parts.
const ECHO: &str = "
from google.protobuf.json_format import MessageToDict
rsp.context.Clear()
rsp.context.update(MessageToDict(req))
";

fn secret(value: &[u8]) -> SecretData {
    SecretData([("key".to_owned(), value.to_vec())].into())
}

fn every_kind_of_value() -> Object {
    object! {"null": null, "flags": [true, false], "numbers": [0, -3, 0.25], "": "é\u{0}", "empty": [{}, [], ""]}
}

fn full_request() -> Request {
    let resource = |object, ready| Resource { object: Arc::new(object), connection_details: secret(&[0, 255]), ready };
    let found = |name: &str| [(name.into(), vec![Arc::new(object! {"kind": name})]), ("none".into(), vec![])].into();
    Request {
        observed: Arc::new(State {
            composite: Some(resource(object! {"kind": "App"}, Ready::Unspecified)),
            resources: [("seen".into(), every_kind_of_value().into())].into(),
        }),
        desired: State {
            composite: Some(resource(object! {}, Ready::False)),
            resources: [("wanted".into(), resource(every_kind_of_value(), Ready::True))].into(),
        },
        context: Some([("from".to_owned(), json!("earlier"))].into_iter().collect()),
        credentials: [("cloud".to_owned(), secret(b"a"))].into(),
        required_resources: found("required"),
        extra_resources: found("extra"),
        required_schemas: [("known".into(), Some(Arc::new(object! {"type": "object"}))), ("unknown".into(), None)]
            .into(),
        ..scripted(ECHO)
    }
}

#[tokio::test]
async fn a_request_arrives_whole_in_either_version() {
    for flags in [&[][..], &["--v1beta1-only"]] {
        let (_function, client) = insecure(flags).await;
        let request = full_request();
        let response = client.run(&request).await.unwrap();

        let (values, details) = (every_kind_of_value(), json!({"key": "AP8="}));
        let capabilities = ["CAPABILITIES", "REQUIRED_RESOURCES", "CREDENTIALS", "CONDITIONS", "REQUIRED_SCHEMAS"];
        let expected = json!({
            "meta": {"tag": request.tag.get(), "capabilities": capabilities.map(|name| format!("CAPABILITY_{name}"))},
            "observed": {
                "composite": {"resource": {"kind": "App"}, "connectionDetails": details},
                "resources": {"seen": {"resource": values}},
            },
            "desired": {
                "composite": {"resource": {}, "connectionDetails": details, "ready": "READY_FALSE"},
                "resources": {"wanted": {"resource": values, "connectionDetails": details, "ready": "READY_TRUE"}},
            },
            "input": {"script": ECHO},
            "context": {"from": "earlier"},
            "credentials": {"cloud": {"credentialData": {"data": {"key": "YQ=="}}}},
            "requiredResources": {"required": {"items": [{"resource": {"kind": "required"}}]}, "none": {}},
            "extraResources": {"extra": {"items": [{"resource": {"kind": "extra"}}]}, "none": {}},
            "requiredSchemas": {"known": {"openapiV3": {"type": "object"}}, "unknown": {}},
        });
        assert_eq!(Value::from(response.context.unwrap()), expected);
        assert_eq!(response.desired, request.desired);
    }
}

#[tokio::test]
async fn an_answer_arrives_whole() {
    let (_function, client) = insecure(&[]).await;
    let script = r#"
rsp.meta.ttl.FromMilliseconds(1500)
rsp.output["done"] = True
rsp.desired.resources["bare"].ready = 9
rsp.desired.resources["odd"].resource.update({"nan": float("nan"), "whole": 2.0})
rsp.desired.resources["odd"].resource.fields["unset"].Clear()
rsp.results.add(severity=fnv1.SEVERITY_FATAL, message="a", reason="Why", target=fnv1.TARGET_COMPOSITE_AND_CLAIM)
rsp.results.add(severity=fnv1.SEVERITY_WARNING, message="b", target=fnv1.TARGET_COMPOSITE)
rsp.results.add(severity=fnv1.SEVERITY_NORMAL, message="c", reason="")
rsp.results.add(severity=9, message="d", target=9)
rsp.conditions.add(
    type="A", status=fnv1.STATUS_CONDITION_TRUE, reason="Why", message="m", target=fnv1.TARGET_COMPOSITE_AND_CLAIM
)
rsp.conditions.add(type="B", status=fnv1.STATUS_CONDITION_FALSE)
rsp.conditions.add(type="C", status=fnv1.STATUS_CONDITION_UNKNOWN)
rsp.conditions.add(type="D", status=9)
secrets = dict(api_version="v1", kind="Secret")
response.require_resources(rsp, "named", **secrets, match_name="a", namespace="b")
response.require_resources(rsp, "labelled", **secrets, match_labels={"a": "b"})
rsp.requirements.extra_resources["all"].CopyFrom(fnv1.ResourceSelector(**secrets))
rsp.requirements.schemas["schema"].CopyFrom(fnv1.SchemaSelector(**secrets))
"#;
    let finding = |severity, message: &str, reason: Option<&str>, target| Finding {
        severity,
        message: message.into(),
        reason: reason.map(Into::into),
        target,
    };
    let condition =
        |name, status| TargetedCondition { condition: Condition::new(name, status, ""), target: Target::Composite };
    let selector = |namespace: Option<&str>, matching| ResourceSelector {
        kind: Kind::secret(),
        namespace: namespace.map(Into::into),
        matching,
    };
    let odd = object! {"nan": "NaN", "whole": 2, "unset": null};
    let expected = Response {
        sources: Vec::new(),
        output: Some([("done".to_owned(), true.into())].into_iter().collect()),
        ttl: Some(Duration::from_millis(1500)),
        desired: State {
            composite: None,
            resources: [("bare".into(), Resource::default()), ("odd".into(), odd.into())].into(),
        },
        results: vec![
            finding(Severity::Fatal, "a", Some("Why"), Target::CompositeAndClaim),
            finding(Severity::Warning, "b", None, Target::Composite),
            finding(Severity::Normal, "c", None, Target::Composite),
            finding(Severity::Unspecified, "d", None, Target::Composite),
        ],
        context: Some(flatplane_object::Map::new()),
        requirements: Some(Requirements {
            resources: [
                ("named".into(), selector(Some("b"), Match::Name("a".into()))),
                ("labelled".into(), selector(None, Match::Labels([("a".into(), "b".into())].into()))),
            ]
            .into(),
            extra_resources: [("all".into(), selector(None, Match::Labels(Labels::new())))].into(),
            schemas: [("schema".into(), Kind::secret())].into(),
        }),
        conditions: vec![
            TargetedCondition {
                condition: Condition::new("A", Status::True, "Why").with_message("m"),
                target: Target::CompositeAndClaim,
            },
            condition("B", Status::False),
            condition("C", Status::Unknown),
            condition("D", Status::Unknown),
        ],
    };
    assert_eq!(client.run(&scripted(script)).await.unwrap(), expected);
    assert_eq!(client.run(&scripted("rsp.Clear()")).await.unwrap(), Response::default());

    for (seconds, ttl) in [(0, None), (-5, None), (i64::MAX, Some(Duration::from_nanos(i64::MAX as u64)))] {
        let response = client.run(&scripted(&format!("rsp.meta.ttl.seconds = {seconds}"))).await.unwrap();
        assert_eq!(response.ttl, ttl);
    }
}

#[tokio::test]
async fn the_tag_follows_the_request_until_it_is_set() {
    let (_function, client) = insecure(&[]).await;
    let tag = async |request: &Request| client.run(request).await.unwrap().context.unwrap()["meta"]["tag"].clone();
    let mut request = full_request();
    let first = tag(&request).await;
    assert_eq!(first.as_str().unwrap().len(), 64);
    assert_eq!(tag(&full_request()).await, first);
    assert_ne!(tag(&Request { context: None, ..full_request() }).await, first);
    request.context = None;
    assert_eq!(tag(&request).await, first);
}

#[tokio::test]
async fn size_and_depth_are_generous_but_bounded() {
    let (_function, client) = insecure(&[]).await;
    let large =
        Request { context: Some([("a".to_owned(), "x".repeat(8 << 20).into())].into_iter().collect()), ..scripted("") };
    assert!(client.run(&large).await.unwrap().context == large.context);
    let error = client.run(&scripted("rsp.context['a'] = 'x' * (65 << 20)")).await.unwrap_err().0;
    assert!(error.contains("too large"), "{error}");

    let nested = |levels: usize| {
        let script = "at = rsp.desired.resources['crd'].resource\nfor _ in range(N): at = at.get_or_create_struct('a')";
        scripted(&script.replace('N', &(levels - 1).to_string()))
    };
    let response = client.run(&nested(100)).await.unwrap();
    assert_eq!(response.desired.resources["crd"].object.get(&["a"; 99]), Some(&json!({})));
    let error = client.run(&nested(101)).await.unwrap_err().0;
    assert!(error.ends_with("the desired resource \"crd\" is nested more than 100 levels deep"), "{error}");
}
