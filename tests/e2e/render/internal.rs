//! `flatplane internal render`, spoken to in raw protobuf.

use std::{io::Write, process::Stdio};

use flatplane_object::Object;
use flatplane_test_support::python::PythonFunction;
use serde_json::{Value, json};

use super::case::*;
use crate::harness::*;

/// One length-delimited protobuf field.
fn field(number: u32, bytes: &[u8]) -> Vec<u8> {
    let mut encoded = Vec::new();
    prost::encoding::bytes::encode(number, &bytes.to_vec(), &mut encoded);
    encoded
}

/// The values of a message's field, all of whose fields are length-delimited.
fn fields(mut message: &[u8], number: u32) -> Vec<&[u8]> {
    let mut values = Vec::new();
    while !message.is_empty() {
        let (found, _) = prost::encoding::decode_key(&mut message).unwrap();
        let length = prost::decode_length_delimiter(&mut message).unwrap();
        values.extend(message.split_off(..length).filter(|_| found == number));
    }
    values
}

#[test]
fn internal_render_answers_crossplanes_cli() {
    let function = block_on(PythonFunction::start(&["--insecure"]));
    let case = Case::new("internal");
    let script = r#"
rsp.requirements.resources["r"].CopyFrom(fnv1.ResourceSelector(api_version="v1", kind="Node", match_name="n"))
resource.update(rsp.desired.resources["a"], {"apiVersion": "v1", "kind": "ConfigMap"})
response.warning(rsp, "careful")
exec(xr["spec"]["then"])
"#;
    case.compose([python("script", script)]);
    let encode = |object: Object| flatplane_remote::json::encode(object.as_value().as_object().unwrap());
    let decode = |bytes: &&[u8]| Value::from(flatplane_remote::json::decode(bytes).unwrap());
    let ask = |then: &str| {
        let mut composite = yaml(&case.read("database.yaml"));
        composite.set(&["spec", "then"], then);
        let input = [
            field(1, &encode(composite)),
            field(2, &encode(yaml(&case.read("composition.yaml")))),
            field(3, &[field(1, b"python"), field(2, function.address().as_bytes())].concat()),
            field(4, &encode(yaml(&case.read("observed.yaml")))),
        ];
        let mut command = flatplane();
        let mut child = command
            .args(["internal", "render"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(&field(2, &input.concat())).unwrap();
        child.wait_with_output().unwrap()
    };

    let answer = ask("");
    assert!(answer.status.success(), "{answer:?}");
    let output = fields(&answer.stdout, 2)[0];
    let objects = |number| fields(output, number).iter().map(decode).collect::<Vec<_>>();
    assert_eq!(objects(1)[0]["spec"]["crossplane"]["resourceRefs"][0]["name"], objects(2)[0]["metadata"]["name"]);
    assert_eq!(objects(3)[0]["metadata"]["name"], "orders-instance");
    assert_eq!(objects(5), [json!({"apiVersion": "v1", "kind": "Node", "matchName": "n"})]);

    let fatal = ask("response.fatal(rsp, 'no')");
    assert_eq!(fatal.status.code(), Some(3));
    let events = fields(fields(&fatal.stdout, 2)[0], 4);
    assert!(events.iter().any(|event| fields(event, 1) == [b"Warning"] && fields(event, 3)[0].ends_with(b"careful")));
    let broken = ask("1 / 0");
    assert_eq!((broken.status.code(), broken.stdout.len()), (Some(1), 0));
}
