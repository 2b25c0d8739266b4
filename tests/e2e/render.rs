//! `flatplane render` and `flatplane internal render`.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
};

use flatplane_object::{Object, yaml::read_objects};
use flatplane_test_support::python::PythonFunction;
use serde_json::{Value, json};

use crate::harness::*;

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples");
const FILES: [&str; 5] = ["database.yaml", "composition.yaml", "functions.yaml", "-e", "environment.yaml"];

/// A copy of the database example, to change.
struct Case(PathBuf);

struct Rendered {
    text: String,
    objects: Vec<Object>,
    notes: String,
}

impl Case {
    fn new(name: &str) -> Self {
        let dir = scratch(&format!("render-{name}"));
        for entry in fs::read_dir(Path::new(EXAMPLES).join("database")).unwrap().map(Result::unwrap) {
            fs::copy(entry.path(), dir.join(entry.file_name())).unwrap();
        }
        Self(dir)
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.0.join(file)).unwrap()
    }

    fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.0.join(file).parent().unwrap()).unwrap();
        fs::write(self.0.join(file), content).unwrap();
    }

    #[track_caller]
    fn edit(&self, file: &str, from: &str, to: &str) {
        assert_mentions(&self.read(file), &[from]);
        self.write(file, self.read(file).replacen(from, to, 1));
    }

    /// Replaces the pipeline.
    fn compose(&self, steps: impl IntoIterator<Item = Value>) {
        let mut composition = yaml(&self.read("composition.yaml"));
        composition.set(&["spec", "pipeline"], Vec::from_iter(steps));
        self.write("composition.yaml", composition.as_value().to_string());
    }

    fn template(&self, text: &str) {
        let input =
            json!({"apiVersion": "g/v1", "kind": "GoTemplate", "source": "Inline", "inline": {"template": text}});
        self.compose([step("template", "function-go-templating", input)]);
    }

    fn run(&self, flags: &[&str]) -> Output {
        flatplane().arg("render").args(FILES).args(flags).current_dir(&self.0).output().unwrap()
    }

    #[track_caller]
    fn render(&self, flags: &[&str]) -> Rendered {
        let output = self.run(flags);
        let notes = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{notes}");
        let objects = read_objects(&output.stdout).unwrap().into_iter().map(|document| document.object).collect();
        Rendered { text: String::from_utf8(output.stdout).unwrap(), objects, notes }
    }

    #[track_caller]
    fn refuses(&self, flags: &[&str], parts: &[&str]) {
        let output = self.run(flags);
        assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0), "{output:?}");
        assert_mentions(&String::from_utf8_lossy(&output.stderr), parts);
    }
}

impl Rendered {
    fn keys(&self) -> Vec<&str> {
        self.objects.iter().filter_map(|object| object.annotation("crossplane.io/composition-resource-name")).collect()
    }

    #[track_caller]
    fn of_kind(&self, kind: &str) -> &Value {
        self.objects.iter().find(|object| object.kind().name() == kind).unwrap().as_value()
    }
}

/// With nothing in its environment: no PATH, no Docker and no kubeconfig.
fn flatplane() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_flatplane"));
    command.env_clear();
    command
}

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
            &["composition.yaml:65:7:", "step \"order\"", "rulez", "did you mean \"rules\"?"],
        ),
        (
            "composition.yaml",
            "| default 20",
            "| defualt 20",
            &["composition.yaml:23:7:", "step \"resources\"", "17", "storageGiB: {{ $spec.storageGiB | defualt 20 }}"],
        ),
        (
            "functions.yaml",
            "function-sequencer:v0.6.0",
            "function-other:v1",
            &["functions.yaml:27:3:", "not built in", "Development"],
        ),
        (
            "environment.yaml",
            "name: production",
            "name: staging",
            &["step \"environment\"", "\"production\" not found"],
        ),
        ("observed.yaml", "namespace: shop", "namespace: other", &["observed.yaml:6:3:", "\"shop\""]),
        (
            "observed.yaml",
            "crossplane.io/composition-resource-name",
            "key",
            &["observed.yaml:7:3:", "composition-resource-name"],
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
