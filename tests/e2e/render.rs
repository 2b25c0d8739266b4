//! `flatplane render`.

pub(crate) mod case;
mod internal;
mod replay;
mod source;

use std::{fs, path::Path};

use flatplane_object::{Object, yaml::read_objects};
use flatplane_test_support::python::PythonFunction;
use serde_json::json;

use self::case::*;
use crate::harness::*;

/// Field fault 22. The expected bytes are what Crossplane's CLI 2.3.4 printed with the real functions.
#[test]
fn output_is_crossplanes_on_every_run_with_no_daemon() {
    let case = Case::new("bytes");
    for _ in 0..10 {
        let rendered = case.render(&["-o", "observed.yaml", "-x", "-c"]);
        assert_eq!((rendered.text.as_str(), rendered.notes.as_str()), (include_str!("render/database.yaml"), ""));
    }
}

/// Field fault 23.
#[test]
fn a_renders_whole_output_can_be_fed_back() {
    let case = Case::new("fed-back");
    let first = case.render(&["-o", "observed.yaml", "-r", "-c"]);
    assert_eq!(first.keys(), ["address", "instance", "network"]);
    case.write("again.yaml", first.text.replace("spec:\n  storageGiB: 50", "status:\n  host: orders.db.example.org"));
    let second = case.render(&["-o", "again.yaml"]);
    assert_eq!(second.objects[1..], first.objects[1..4]);
}

#[test]
fn converging_shows_what_waits_and_in_which_round() {
    let case = Case::new("converge");
    assert_eq!(case.render(&[]).keys(), ["network"]);
    let rendered = case.render(&["--converge"]);
    assert_eq!(rendered.notes, "round 1: network appeared\nround 2: instance appeared\nconverged in round 4\n");
    assert!(rendered.objects[0].condition("Ready").unwrap().is_true());

    let rendered = case.render(&["--converge", "-o", "observed.yaml"]);
    assert_eq!(rendered.of_kind("ConfigMap")["data"]["url"], "postgres://orders.db.example.org:5432");
    assert_eq!(rendered.of_kind("Instance")["metadata"]["name"], "orders-instance");

    // A status that says it is not ready is believed.
    case.edit("observed.yaml", "status:", "status:\n  conditions: [{type: Ready, status: 'False'}]");
    let ready = case.render(&["--converge", "-o", "observed.yaml"]).objects[0].condition("Ready").unwrap();
    assert_eq!(ready.message, "Unready resources: instance");
}

#[test]
fn converging_follows_a_value_through_the_composites_status() {
    let dir = Path::new(EXAMPLES).join("quickstart");
    let observed = scratch("render-status").join("service.yaml");
    let metadata = json!({"name": "shop", "annotations": {"crossplane.io/composition-resource-name": "service"}});
    fs::write(
        &observed,
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"clusterIP": "10.0.0.1"}})
            .to_string(),
    )
    .unwrap();
    let args =
        ["render", "app.yaml", "composition.yaml", "functions.yaml", "--xrd=definition.yaml", "--converge", "-o"];
    let output = flatplane().args(args).arg(observed).current_dir(dir).output().unwrap();
    assert_mentions(&String::from_utf8_lossy(&output.stderr), &["round 3: settings appeared"]);
    assert_mentions(&String::from_utf8_lossy(&output.stdout), &["url: http://10.0.0.1:80"]);
}

#[test]
fn converging_ends_even_if_the_output_never_settles() {
    let case = Case::new("restless");
    let child = |key: &str, data: &str| {
        format!(
            "---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{annotations: {{ {{{{ setResourceNameAnnotation {key} }}}} }}}}, data: {{a: {data}}}}}\n"
        )
    };
    case.template(&child("\"a\"", "x{{ uuidv4 }}"));
    assert_mentions(
        &case.render(&["--converge"]).notes,
        &["nothing new has appeared since round 1, but the output still changes"],
    );
    case.template(&child(
        r#"(print "n" (add1 (trimPrefix "n" (first (append (keys (.observed.resources | default dict)) "n0")))))"#,
        "x",
    ));
    case.refuses(&["--converge"], &["round 2: n1 went", "still appearing after 100 rounds"]);
}

/// Field fault 24.
#[test]
fn a_pinned_release_keeps_its_bug_with_a_warning_and_any_later_one_does_not() {
    let case = Case::new("namespaces");
    let map = |namespace: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "m", "namespace": namespace, "labels": {"a": "b"}}});
    case.write("environment.yaml", format!("{}{}", map("one"), map("two")));
    case.template(
        r#"
apiVersion: meta.gotemplating.fn.crossplane.io/v1alpha1
kind: ExtraResources
requirements: {maps: {apiVersion: v1, kind: ConfigMap, matchLabels: {a: b}, namespace: two}}
---
apiVersion: example.org/v1
kind: Database
status: {found: "{{ range getExtraResources . "maps" }}{{ .resource.metadata.namespace }} {{ end }}"}"#,
    );
    let pinned = case.render(&["-r"]);
    assert_eq!(pinned.of_kind("Database")["status"]["found"], "one two ");
    assert!(pinned.objects.iter().any(|result| result.text(&["severity"]) == Some("Warning")
        && result.text(&["message"]).unwrap().contains("namespace")));
    assert_mentions(&case.render(&[]).notes, &["warning", "namespace"]);

    case.edit("functions.yaml", "v0.12.2", "v0.13.0");
    let newer = case.render(&[]);
    assert_eq!(newer.of_kind("Database")["status"]["found"], "two ");
    assert_mentions(&newer.notes, &["not v0.13.0; using the built-in function-go-templating v0.12.2"]);
}

#[test]
fn files_give_the_same_result_however_they_were_saved() {
    let case = Case::new("encodings");
    let clean = case.render(&["--converge"]).text;
    let texts = FILES
        .into_iter()
        .filter(|file| file.ends_with(".yaml"))
        .map(|file| (file, case.read(file)))
        .collect::<Vec<_>>();
    let forms: [fn(&str) -> Vec<u8>; 5] = [
        |text| format!("\u{feff}{text}").into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("# only a comment\n---\n---\n{text}\n---\n").into(),
        |text| {
            let items: Vec<Object> =
                read_objects(text.as_bytes()).unwrap().into_iter().map(|document| document.object).collect();
            json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string().into()
        },
    ];
    for form in forms {
        texts.iter().for_each(|(file, text)| case.write(file, form(text)));
        assert_eq!(case.render(&["--converge"]).text, clean);
    }

    let functions = case.0.join("functions.yaml");
    fs::remove_file(&functions).unwrap();
    texts[2]
        .1
        .split("---")
        .enumerate()
        .for_each(|(index, text)| case.write(&format!("functions.yaml/{index}.yml"), text));
    case.write("functions.yaml/README.md", "not: [yaml");
    assert_eq!(case.render(&["--converge"]).text, clean);
}

#[test]
fn bad_input_is_named_by_file_line_and_column() {
    for (file, from, to, parts) in [
        ("database.yaml", "storageGiB: 50", "storageGiB: [50", &["database.yaml:8:1:"][..]),
        ("database.yaml", "  name: orders\n", "", &["database.yaml:3:1: metadata.name is missing"]),
        (
            "database.yaml",
            "kind: Database",
            "kind: Databse",
            &["composition.yaml:8:5:", "database.yaml:2:1", "\"Databse\""],
        ),
        ("composition.yaml", "kind: Composition", "kind: Compost", &["composition.yaml:2:1: expected a Composition"]),
        ("composition.yaml", "mode: Pipeline", "mode: Resources", &["composition.yaml:9:3:", "Pipeline"]),
        ("composition.yaml", "step: readiness", "step: [readiness]", &["composition.yaml:60:7: spec.pipeline[2].step"]),
        (
            "composition.yaml",
            "name: function-auto-ready",
            "name: function-ready",
            &["composition.yaml:60:7:", "unknown function \"function-ready\""],
        ),
        (
            "composition.yaml",
            "rules:",
            "rulez:",
            &["composition.yaml:71:9:", "step \"order\"", "rulez", "did you mean \"rules\"?"],
        ),
        (
            "composition.yaml",
            "| default 20",
            "| defualt 20",
            &["composition.yaml:23:7:", "step \"resources\"", "17", "storageGiB: {{ $spec.storageGiB | defualt 20 }}"],
        ),
        ("functions.yaml", "function-sequencer:v0.6.0", "Not a Name:v1", &["functions.yaml:27:3:", "Not a Name"]),
        (
            "environment.yaml",
            "name: production",
            "name: staging",
            &["step \"environment\"", "\"production\" not found"],
        ),
    ] {
        let case = Case::new("bad-input");
        case.edit(file, from, to);
        case.refuses(&["-o", "observed.yaml"], parts);
    }
    let case = Case::new("bad-input");
    case.refuses(&["-o", "missing.yaml"], &["cannot read missing.yaml"]);
    case.refuses(&["--context-values", "a=[1"], &["--context-values a:"]);
    let levels = (0..30).map(|level| format!("a{}: &a{} [*a{level}, *a{level}, *a{level}]\n", level + 1, level + 1));
    case.write("database.yaml", format!("a0: &a0 text\n{}", levels.collect::<String>()));
    case.refuses(&[], &["database.yaml:", "alias"]);
}

#[test]
fn a_development_function_is_awaited_and_gets_all_that_the_flags_give() {
    let case = Case::new("development");
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    case.write(
        "functions.yaml",
        "{apiVersion: pkg.crossplane.io/v1beta1, kind: Function, metadata: {name: python}, spec: {package: mine}}",
    );
    let script = r#"
rsp.requirements.schemas["s"].CopyFrom(fnv1.SchemaSelector(api_version="g/v1", kind="K"))
show(context=resource.struct_to_dict(req.context), password=req.credentials["db"].credential_data.data["password"].decode(),
     schema=resource.struct_to_dict(req.required_schemas["s"].openapi_v3).get("description"))
"#;
    let mut step = python("script", script);
    step["credentials"] = json!([{"name": "db", "source": "Secret", "secretRef": {"namespace": "a", "name": "db"}}]);
    case.compose([step]);
    case.write(
        "secret.yaml",
        "{apiVersion: v1, kind: Secret, metadata: {namespace: a, name: db}, stringData: {password: open}}",
    );
    case.write("context.yaml", "from: file");
    let gvk = json!([{"group": "g", "version": "v1", "kind": "K"}]);
    case.write(
        "schemas/apis/g.json",
        json!({"components": {"schemas": {"K": {"description": "found", "x-kubernetes-group-version-kind": gvk}}}})
            .to_string(),
    );
    let annotations =
        format!("render.crossplane.io/runtime=Development,render.crossplane.io/runtime-development-target={address}");
    let flags = [
        "-a",
        &annotations,
        "--function-credentials=secret.yaml",
        "-s",
        "schemas",
        "--context-files=a=context.yaml",
        "--context-files=b=context.yaml",
        "--context-values=b={x: 1, z: 2}",
    ];
    case.refuses(&[&flags[..], &["--timeout=200ms"]].concat(), &["step \"script\"", "timed out", &address]);

    let mut render = Process::start(&case.0, &[&["render"], &FILES[..], &flags].concat());
    render.says("waiting up to");
    let _function = block_on(PythonFunction::start(&["--insecure", "--address", &address]));
    assert!(render.exit().success(), "{}", render.output());
    let out = json!({"context": {"a": {"from": "file"}, "b": {"x": 1, "z": 2}}, "password": "open", "schema": "found"});
    assert_eq!(case.render(&flags).of_kind("Database")["status"]["out"], out);
}

#[test]
fn what_is_odd_but_usable_is_used_with_a_warning() {
    let owner =
        "  ownerReferences: [{apiVersion: a/v1, kind: Database, name: other, uid: '', controller: true}]\nstatus:";
    for (file, from, to, warning, observed) in [
        (
            "observed.yaml",
            "namespace: shop",
            "namespace: other",
            "observed.yaml:6:3: it is taken to be in \"shop\"",
            true,
        ),
        ("observed.yaml", "status:", owner, "though Database \"other\" controls it", true),
        ("observed.yaml", "crossplane.io/composition-resource-name", "key", "observed.yaml:7:3: it has no", false),
        ("observed.yaml", "  name: orders-instance\n", "", "", true),
        ("environment.yaml", "v1beta1", "v1alpha1", "is used as apiextensions.crossplane.io/v1beta1", true),
        (
            "composition.yaml",
            "step: readiness",
            "step: readiness\n      credentails: []",
            "composition.yaml:61:7: a step has no field",
            true,
        ),
    ] {
        let case = Case::new("odd");
        case.edit(file, from, to);
        let rendered = case.render(&["-o", "observed.yaml"]);
        assert_mentions(&rendered.notes, &[warning]);
        assert_eq!(rendered.keys().contains(&"address"), observed, "{to}");
    }
}

#[test]
fn a_child_that_a_cluster_would_not_take_is_printed_as_crossplane_does_with_a_warning() {
    let case = Case::new("doubtful");
    case.template(
        r#"{{ range list "a" "b" }}
---
{apiVersion: v1, kind: Service, metadata: {name: same, annotations: { {{ setResourceNameAnnotation . }} }}}
{{ end }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: 123, labels: {count: 1, fine: x}, annotations: { {{ setResourceNameAnnotation "c" }} }}}"#,
    );
    let rendered = case.render(&[]);
    assert_eq!(rendered.keys(), ["a", "b", "c"]);
    assert!(rendered.objects[0].condition("Synced").unwrap().is_true());
    let metadata = &rendered.of_kind("ConfigMap")["metadata"];
    assert_eq!(
        (&metadata["labels"], &metadata["generateName"]),
        (&json!({"crossplane.io/composite": "orders"}), &json!("orders-"))
    );
    let warnings =
        ["would not apply composed resource \"b\"", "loses its labels: metadata.labels[count]", "loses its name"];
    assert_mentions(&rendered.notes, &warnings);
}

#[test]
fn a_given_child_keeps_its_name_though_it_is_first_desired_in_a_later_round() {
    let case = Case::new("late-name");
    let annotations = json!({"crossplane.io/composition-resource-name": "address"});
    let given =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "real", "annotations": annotations}});
    case.write("observed.yaml", given.to_string());
    case.edit("composition.yaml", r#""status" "host" "" .observed"#, r#""metadata" "name" "" .observed"#);
    let rendered = case.render(&["--converge", "-o", "observed.yaml"]);
    assert_mentions(&rendered.notes, &["round 3: address appeared"]);
    assert_eq!(rendered.of_kind("ConfigMap")["metadata"]["name"], "real");
}
