//! The formats and small languages of Kubernetes and Go.

use flatplane_api::pin;
use flatplane_object::{
    Object,
    cron::Schedule,
    duration,
    fieldpath::Path,
    gofmt::{self, Arg},
    goregexp::Pattern,
    image::Parts,
    quantity::Quantity,
    semver::{Constraints, Version},
    yaml::{self, Stream, StreamRules, v3},
};
use flatplane_packages::Runtimes;
use flatplane_plan::{
    diff,
    skip::{self, Part, Schema},
};
use flatplane_remote::{Client, Transport};
use serde_json::{Value, json};

use crate::{Target, seeds, texts};

fn documents() -> Vec<Vec<u8>> {
    seeds::cases("object/src/yaml/cases", &["read", "stream", "v3", "print"], "/0")
}

pub(crate) const YAML: Target = Target {
    name: "yaml",
    seeds: documents,
    run: |input| {
        for document in yaml::read_objects(input).unwrap_or_default() {
            document.locate(input, "k[1].a");
        }
        let [text] = texts(input);
        for json_falls_back in [false, true] {
            Stream::new(&text, StreamRules { json_falls_back }).for_each(drop);
        }
        if let Ok(value) = yaml::read_value(input) {
            let printed = yaml::to_string(&value);
            // As in Go, a key `<<` is printed bare, and some characters beyond ASCII as line breaks.
            if value.to_string().is_ascii() && !printed.contains("<<") {
                assert_eq!(yaml::parse(&printed).unwrap(), value, "{printed}");
            }
        }
    },
};

pub(crate) const YAML_V3: Target = Target {
    name: "yaml-v3",
    seeds: documents,
    run: |input| drop(v3::parse(&texts::<1>(input)[0]).map(|node| v3::to_string(&node, 1 << 20))),
};

pub(crate) const FIELD_PATH: Target = Target {
    name: "field-path",
    seeds: || seeds::of(&["a.b[0].c\0{a: {b: [{c: 1}]}}", "a[*].x['y.z']\0a: [{x: {}}, null]", "[a.b][2]\0{}"]),
    run: |input| {
        let [path, object] = texts(input);
        let (Ok(path), Ok(Value::Object(mut fields))) = (path.parse::<Path>(), yaml::parse(&object)) else { return };
        drop((path.to_string(), path.expand(&fields.clone().into())));
        if path.set(&mut fields, json!("set")).is_ok() && !path.segments().is_empty() {
            assert_eq!(path.get(&fields.into()).unwrap(), "set");
        }
    },
};

pub(crate) const SCALARS: Target = Target {
    name: "scalars",
    seeds: || {
        seeds::of(&[
            "1.5Gi",
            "-12e3",
            "0x1.8p-2",
            "1h2m3.5s",
            "v1.2.3-rc.1+b\0>=1.2, <2 || ~3.x",
            "1.0.0\x001.0 - 2",
            "*/5 1-3,7 ? JAN-mar Sun",
            "CRON_TZ=Europe/Paris 30 2 29 2 *",
            "@every 1h",
            "*.[a-c^]?.example.org",
            "a=b,c!=d,e in (f, g),!h",
            "2026-01-02T03:04:05.6+01:00",
            "10.0.0.0/8",
            "https://user@[::1]:80/a%20b?c=d#e",
            "3 weeks",
            "dns:///[::1]:9443",
            "host:80/a:v1@sha256:0",
            "Deployment;Provider=External",
            "a=$(A)$$,\"b=\"\"\"",
        ])
    },
    run: |input| {
        let [text, constraints] = texts(input);
        drop((text.parse().as_ref().map(Quantity::to_f64), duration::parse(&text), gofmt::parse_float(&text)));
        if let Ok(version) = text.parse::<Version>() {
            assert!(version.to_string().parse::<Version>().unwrap().precedence(&version).is_eq());
            drop(constraints.parse::<Constraints>().map(|constraints| constraints.allows(&version)));
        }
        drop((flatplane_intercept::parse_selector(&text), text.parse::<flatplane_intercept::PublicKey>()));
        let last = jiff::Timestamp::constant(1_800_000_000, 0);
        assert!(Schedule::parse(&text).ok().and_then(|it| it.next(last, None)).is_none_or(|next| next > last));
        drop(pin::parse(&[(pin::ANNOTATION.to_owned(), text.clone())].into()));
        drop((Parts::of(&text), text.parse::<Runtimes>(), Client::new(&text, Transport::Insecure)));
        flatplane_kubeless::fuzz_flag(&text);
        flatplane_node::fuzz_expand(&text);
        flatplane_tools::fuzz::formats(&text);
    },
};

pub(crate) const PRINTF: Target = Target {
    name: "printf",
    seeds: || seeds::cases("object/src/gofmt", &["sprintf"], "/0"),
    run: |input| {
        let list = [json!({"a": [1, 2.5, null, "é"]})];
        let bits = input.last_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes));
        let (whole, float) = (Arg::Int64(bits.cast_signed()), Arg::Float(f64::from_bits(bits)));
        let args = [Arg::Int(-7), whole, float, Arg::String(input), Arg::Bytes(input), Arg::List(&list), Arg::Nil];
        drop(gofmt::sprintf_within(1 << 16, input, &args));
    },
};

pub(crate) const REGEXP: Target = Target {
    name: "regexp",
    seeds: || seeds::of(&[r"^(?P<a>[a-z\d-]+?)\.(?i:b|c){1,2}$", r"\Qa.b\E[[:alpha:]\x{41}]\p{Greek}\b\101", "[a-c]*"]),
    run: |input| {
        let [text] = texts(input);
        // Compiling is the library's work, and takes it long for large classes and counts.
        if let Ok(pattern) = Pattern::parse(&text)
            && text.len() < 16
        {
            drop(pattern.compile());
            flatplane_packages::managed::fuzz_pattern(&text);
        }
    },
};

pub(crate) const CEL: Target = Target {
    name: "cel",
    seeds: || {
        seeds::of(&[
            "self.a.all(x, x > 0) && has(self.b) ? size(self.b) : self.?c.orValue(1)",
            "quantity('1Gi').add(quantity('5m')).isLessThan(quantity('2G'))",
            "cidr('10.0.0.0/8').containsIP(ip('10.1.1.1')) && url('https://a/b?c=d').getQuery() != {}",
            "self.b.findAll('[a-z]', 2).isSorted() || self.a.sum() == self.a.max() || semver('1.2.3').major() == 1",
            "'%s %d'.format([self.b.substring(1), self.a.indexOf(2)]) + string(duration('1h'))",
        ])
    },
    run: |input| flatplane_tools::fuzz::expression(&texts::<1>(input)[0], &json!({"a": [1, 2], "b": "text"})),
};

pub(crate) const MANAGED_FIELDS: Target = Target {
    name: "managed-fields",
    seeds: || {
        seeds::of(&[concat!(
            "{type: object, properties: {spec: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [k], ",
            "items: {type: object, properties: {k: {type: integer, default: 1}, v: {x-kubernetes-int-or-string: true}, r: {allOf: [{$ref: '#/components/schemas/L'}]}}}}}}\0",
            "{apiVersion: g/v1, kind: K, spec: [{k: 1, v: a}]}\0",
            "{apiVersion: g/v1, kind: K, spec: [{k: 1, v: a}], metadata: {managedFields: [{manager: m, operation: Apply, ",
            r#"apiVersion: g/v1, fieldsV1: {"f:spec": {'k:{"k":1}': {.: {}, "f:k": {}, "f:v": {}}}}}]}}"#,
        )])
    },
    run: |input| {
        let objects = texts(input).map(|text| Object::from_value(yaml::parse(&text).ok()?));
        let [Some(mut schema), Some(desired), Some(live)] = objects else { return };
        diff::differences(&live, &desired);
        let mut crd = Object::default();
        crd.set(&["spec", "versions"], json!([{"name": "v1", "schema": {"openAPIV3Schema": schema}}]));
        let kind = json!([{"group": "g", "version": "v1", "kind": "K"}]);
        schema.set(&["x-kubernetes-group-version-kind"], kind);
        let document = json!({"components": {"schemas": {"K": schema, "L": {"$ref": "#/components/schemas/K"}}}});
        flatplane_object::openapi::inlined(&document, &desired.kind());
        for schema in Schema::from_crd(&crd, "v1").into_iter().chain(Schema::from_openapi(&document, &desired.kind())) {
            skip::judge(&schema, "m", Part::Main, &desired, &live);
            skip::estimate(&schema, "m", Part::Main, &desired, &live);
        }
    },
};
