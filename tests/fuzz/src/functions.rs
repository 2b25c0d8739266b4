//! What functions are given, and what they answer.

use std::sync::Arc;

use flatplane_builtins::{Builtin, Version};
use flatplane_chart::Text;
use flatplane_function::{Request, Resource, State};
use flatplane_gotemplate::{Environment, Options, Template, sprig};
use flatplane_object::{Object, object};
use flatplane_remote::{json, relay};
use flatplane_serverless::fuzz_guard;
use futures::FutureExt;
use serde_json::{Value, json};

use crate::{Target, host::Predictable, seeds, texts};

/// They make keys and hashes, which takes seconds. What they read has the target `keys`.
const SLOW: [&str; 7] = ["genPrivateKey", "genCA", "genSelf", "genSigned", "bcrypt", "htpasswd", "derivePassword"];

pub(crate) const TEMPLATE: Target = Target {
    name: "template",
    seeds: || {
        let names = ["syntax", "control", "literals", "values", "builtins", "sprig", "sprig_generated"];
        seeds::cases("gotemplate/tests/gotemplate/cases", &names, "/template")
    },
    run: |input| {
        let ([text], options) = (texts(input), Options { functions: &[sprig::functions()], ..Options::default() });
        if let Ok(template) = Template::parse("t", &text, &options)
            && !SLOW.iter().any(|name| text.contains(name))
        {
            let data = json!({"s": "hello", "i": 3, "f": 2.5, "t": true, "l": [1, "a", null], "m": {"a": "x", "b": 2}});
            let environment = Environment { host: &Predictable::default(), state: &() };
            template.execute(flatplane_gotemplate::Value::from_json(&data), environment);
        }
    },
};

pub(crate) const BUILTINS: Target = Target {
    name: "builtins",
    seeds: || {
        let names = [
            "patch-and-transform",
            "sequencer",
            "environment-configs",
            "extra-resources",
            "auto-ready",
            "go-templating",
        ];
        let transformed = seeds::cases("builtins/tests/functions", &["transforms"], "").into_iter().map(|case| {
            let case: Value = serde_json::from_slice(&case).unwrap();
            let patch = json!({"fromFieldPath": "v", "transforms": case["transforms"]});
            let input = json!({"resources": [{"name": "a", "base": {"kind": "K"}, "patches": [patch]}]});
            json!({"observed": {"composite": {"resource": {"v": case["value"]}}}, "input": input}).to_string().into()
        });
        transformed.chain(seeds::cases("builtins/tests/functions", &names, "/request")).collect()
    },
    run: |input| {
        let Ok(json) = serde_json::from_slice::<Value>(input) else { return };
        let (text, request) = (json.to_string(), request(&json));
        // The real go-templating would ask the network.
        if SLOW.iter().chain(&["getHostByName"]).any(|name| text.contains(name)) {
            return;
        }
        for builtin in Builtin::ALL {
            for version in [Version(0, 1, 0), Version::NEXT] {
                drop(builtin.function(version, &Default::default()).run(&request).now_or_never().unwrap());
            }
        }
    },
};

pub(crate) const KCL_OUTPUT: Target = Target {
    name: "kcl-output",
    seeds: || {
        let meta = |kind, rest| format!("items:\n- apiVersion: meta.krm.kcl.dev/v1alpha1\n  kind: {kind}\n  {rest}\n");
        seeds::of(&[
            "items:\n- kind: K\n  metadata:\n    name: a\n    annotations:\n      krm.kcl.dev/ready: 'True'\n  t: |+\n    x\n\n",
            "apiVersion: g/v1\nkind: App\nstatus:\n  a: [1, 2.5e3, {b: 2026-01-01}]\n---\n- kind: L\n",
            &meta("CompositeConnectionDetails", "data: {a: YQ==}"),
            &meta("ExtraResources", "requirements: {a: {apiVersion: v1, kind: K, matchLabels: {a: b}}}"),
            &meta("Conditions", "conditions: [{target: Composite, force: true, condition: {type: A, status: 'True'}}]"),
            &meta("Events", "events: [{target: Composite, event: {type: Warning, reason: R, message: m}}]"),
            &meta("Context", "data: {a: {b: 1}}"),
        ])
    },
    run: |input| {
        let ([yaml], app) = (texts(input), json!({"resource": {"apiVersion": "g/v1", "kind": "App"}}));
        for (target, version) in [
            ("Default", Version::NEXT),
            ("Default", Version(0, 10, 0)),
            ("Resources", Version::NEXT),
            ("PatchDesired", Version::NEXT),
            ("XR", Version::NEXT),
        ] {
            let input = json!({"kind": "KCLInput", "spec": {"source": "a = 1", "target": target}});
            let state = json!({"composite": app, "resources": {"a": {"resource": {"kind": "K"}}}});
            let request = request(&json!({"observed": state, "desired": state, "input": input}));
            flatplane_builtins::fuzz_kcl_output(&request, version, &yaml);
        }
    },
};

/// Whatever a source function's author writes, a Bundle's template makes one object with the fields that it spells out.
pub(crate) const BUNDLE: Target = Target {
    name: "bundle",
    seeds: || seeds::of(&["a", "a\nb: c", "x\n---\nkind: L", "{a: [b]}\0'\"", "*a #\0{{ .v }}", "\0- &a !!str |"]),
    run: |input| {
        let [v, w] = texts(input);
        for scalar in
            ["{{ .v }}", "{{ .v }}{{ .w }}", "{{ quote .v }}", "'{{ .v }}'", "x{{ upper .v }}", "|\n    {{ .w }}"]
        {
            let text = format!("apiVersion: v1\nkind: K\nmetadata: {{name: k}}\ndata:\n  a: {scalar}\n  z: end\n");
            let Ok(objects) = fuzz_guard(&Text::parse("t", &text).unwrap(), &json!({"v": v, "w": w})) else { continue };
            let [mut object] = <[Object; 1]>::try_from(objects).unwrap();
            let value = object.remove(&["data", "a"]).unwrap();
            assert!(!value.is_object() && !value.is_array(), "{scalar}: {value}");
            assert_eq!(
                object,
                object! {"apiVersion": "v1", "kind": "K", "metadata": {"name": "k"}, "data": {"z": "end"}}
            );
        }
    },
};

fn request(json: &Value) -> Request {
    let resource = |it: &Value| Resource::from(Object::from_value(it["resource"].clone()).unwrap_or_default());
    let state = |state: &Value| {
        let children = state["resources"].as_object().into_iter().flatten();
        let resources = children.map(|(key, child)| (key.as_str().into(), resource(child))).collect();
        State { composite: state.get("composite").map(resource), resources }
    };
    Request {
        observed: Arc::new(state(&json["observed"])),
        desired: state(&json["desired"]),
        input: Object::from_value(json["input"].clone()).map(Arc::new),
        context: json["context"].as_object().cloned(),
        ..Request::default()
    }
}

pub(crate) const PROTOBUF: Target = Target {
    name: "protobuf",
    seeds: || {
        let mut object = object! {"a": [1, 2.5, null, true, {"b": "c"}]};
        let state = json!({"composite": {"resource": object}, "resources": {"k": {"resource": object}}});
        // A request's observed state has the number of an answer's desired one.
        let message = relay::encode_request(&request(&json!({"observed": state, "input": object})));
        vec![message, json::encode(object.fields_mut()).to_vec()]
    },
    run: |input| {
        drop((relay::decode_request(input), relay::decode_response(input, &Request::default())));
        if let Ok(fields) = json::decode(input) {
            assert_eq!(json::decode(&json::encode(&fields)).unwrap(), fields);
        }
    },
};

pub(crate) const KCL: Target = Target {
    name: "kcl",
    seeds: || {
        seeds::of(&[
            "import file as f\n_p = option(\"params\") # c\nx = [_p.oxr?.spec, r'''${a}''', \"${_p['ocds']}\"]",
            "[package]\nname = \"a\"\n[profile]\nentries = [\"b.k\"]\n[dependencies]\nk8s = \"1.28\"\n\
             c = { git = \"https://example.org/c.git\", tag = \"v1\" }\nd = { oci = \"oci://example.org/d\" }",
            "[dependencies.a]\nname = \"a\"\nfull_name = \"a_1\"\nversion = \"1\"\nsum = \"AA==\"\nreg = \"example.org\"",
            "kcl_cli_configs:\n  files: [a.k]\n  sort_keys: true\nkcl_options:\n- {key: a, value: {b: 1}}",
            "oci://example.org/a/b?tag=1.0&mod=c:2",
            "git::https://u:p@example.org/a.git//b?ref=v1",
            "https://example.org/a.tgz//b%20c?checksum=md5:00&archive=zip",
            "v1.2.3-rc.1+b",
        ])
    },
    run: |input| {
        let [text] = texts(input);
        flatplane_kcl::fuzz::text(&text);
        flatplane_kcl_eval::fuzz_sight(&text);
    },
};
