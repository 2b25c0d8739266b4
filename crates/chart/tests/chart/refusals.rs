//! What Helm renders and we refuse, and where errors point.

use flatplane_chart::{Capabilities, Chart, Release};

use crate::fixture::{CHART_YAML, pack, render};

#[track_caller]
fn refusal(files: &[(&str, &str)]) -> String {
    render(files).unwrap_err().to_string()
}

#[test]
fn a_function_that_is_unrepeatable_or_lacking_is_refused_only_when_called() {
    for (call, why) in [
        ("now", "reads the clock"),
        ("date \"2006\" \"no time\"", "reads the clock"),
        ("ago 0", "reads the clock"),
        ("randAlphaNum 5", "reads randomness"),
        ("randInt 1 9", "reads randomness"),
        ("shuffle \"abc\"", "reads randomness"),
        ("uuidv4", "reads randomness"),
        ("bcrypt \"a\"", "reads randomness"),
        ("htpasswd \"a\" \"b\"", "reads randomness"),
        ("encryptAES \"a\" \"b\"", "reads randomness"),
        ("genPrivateKey \"rsa\"", "reads randomness"),
        ("genCA \"a\" 1", "reads "),
        ("lookup \"v1\" \"Secret\" \"a\" \"b\"", "reads the cluster"),
        ("getHostByName \"a.test\"", "reads DNS"),
        ("toToml .Values", "not supported"),
        ("fromToml \"\"", "not supported"),
        ("toYamlPretty .Values", "not supported"),
    ] {
        let error = refusal(&[("templates/a.yaml", &format!("a: 1\nb: {{{{ {call} | quote }}}}"))]);
        let start = format!("c/templates/a.yaml:2: error calling {}: ", call.split(' ').next().unwrap());
        assert!(error.starts_with(&start) && error.contains(why), "{error}");
        assert_eq!(
            render(&[("templates/a.yaml", &format!("{{{{ if false }}}}{{{{ {call} }}}}{{{{ end }}}}"))]).unwrap(),
            "\n"
        );
    }
}

#[test]
fn made_up_randomness_reaches_no_resource() {
    let test = "metadata: {annotations: {helm.sh/hook: test}}";
    let sets = "{{ $_ := set .Values \"password\" (randAlpha 9) }}";
    let reads = ("templates/a.yaml", "password: '{{ .Values.password }}'");
    assert!(render(&[reads, ("templates/z.yaml", &format!("{sets}{test}"))]).unwrap().ends_with("password: ''\n"));
    assert!(refusal(&[reads, ("templates/z.yaml", sets)]).contains("randAlpha"));
    assert!(refusal(&[("templates/z.yaml", &format!("{sets}{test}\n---\nkind: Secret"))]).contains("randAlpha"));
}

#[test]
fn a_hook_is_refused() {
    let job = "kind: Job\nmetadata: {annotations: {helm.sh/hook: 'pre-install, Post-Upgrade'}}";
    assert_eq!(
        refusal(&[("templates/job.yaml", job)]),
        "c/templates/job.yaml: hooks are not supported, and this Job has helm.sh/hook: pre-install, Post-Upgrade"
    );
}

#[test]
fn a_dependency_must_be_vendored_at_any_depth() {
    let needs = "{apiVersion: v2, name: c, version: 1.0.0, dependencies: [{name: db, version: 1.0.0}]}";
    assert!(refusal(&[("Chart.yaml", needs)]).starts_with("c/Chart.yaml: the dependency \"db\" is not in charts/"));
    let parent = "{apiVersion: v2, name: p, version: 1.0.0, dependencies: [{name: c, version: 1.0.0}]}";
    let error = refusal(&[("Chart.yaml", parent), ("charts/c/Chart.yaml", needs)]);
    assert!(error.starts_with("p/charts/c/Chart.yaml: the dependency \"db\""), "{error}");
}

#[test]
fn a_schema_keyword_that_we_lack_is_named() {
    for (schema, named) in [
        (r#"{"unevaluatedProperties": false}"#, "the keyword unevaluatedProperties is not supported"),
        (r#"{"$ref": "other.json"}"#, "$ref \"other.json\" is not supported"),
        (r##"{"$ref": "#"}"##, "a $ref that leads to itself"),
        (r#"{"$schema": "mine"}"#, "$schema \"mine\" is not supported"),
        (
            r#"{"$schema": "http://json-schema.org/draft-07/schema#", "properties": {"a": {"format": "email"}}}"#,
            "format \"email\" is not supported",
        ),
    ] {
        let error = refusal(&[("values.schema.json", schema), ("values.yaml", "a: b")]);
        assert!(error.starts_with("c/values.schema.json: ") && error.contains(named), "{error}");
    }
}

#[test]
fn errors_name_the_file_and_the_line() {
    let helpers = ("templates/_h.tpl", "\n\n{{ define \"h\" }}{{ required \"set a\" .Values.a }}{{ end }}");
    for (file, content, wanted) in [
        ("templates/a.yaml", "\n{{ nope }}", "c/templates/a.yaml:2: function \"nope\" not defined"),
        ("templates/a.yaml", "\n{{ .Values.a.b }}", "c/templates/a.yaml:2: at <.Values.a.b>: nil pointer"),
        (
            "templates/a.yaml",
            "{{ include \"h\" . }}",
            "c/templates/_h.tpl:3: error calling required: set a (while rendering c/templates/a.yaml)",
        ),
        (
            "templates/a.yaml",
            "\n\n{{ tpl \"\\n{{ fail `no` }}\" . }}",
            "c/templates/a.yaml:3: error calling tpl: line 2 of its text: error calling fail: no",
        ),
        ("templates/a.yaml", "a: 1\n---\nb: 1\nc: d: e", "c/templates/a.yaml: line 4 of its output: "),
        ("templates/a.yaml", "words", "c/templates/a.yaml: line 1 of its output: the document must be a map"),
        ("values.yaml", "a: 1\nb: c: d", "c/values.yaml:2: "),
        ("values.schema.json", "{\n,}", "c/values.schema.json:2: "),
        ("Chart.yaml", "{apiVersion: v3, name: c, version: 1.0.0}", "Chart.yaml: apiVersion \"v3\" is not supported"),
        ("Chart.yaml", "{name: c, version: 1.0.0, type: library}", "c/Chart.yaml: a library chart cannot"),
    ] {
        let error = refusal(&[helpers, (file, content)]);
        assert!(error.starts_with(wanted), "{error}");
    }
}

#[test]
fn endless_recursion_is_an_error() {
    let includes = "{{ define \"a\" }}{{ include \"a\" . }}{{ end }}{{ include \"a\" . }}";
    assert!(refusal(&[("templates/a.yaml", includes)]).contains("maximum template depth"));
    let error =
        refusal(&[("values.yaml", "a: '{{ tpl .Values.a . }}'"), ("templates/a.yaml", "{{ tpl .Values.a . }}")]);
    assert!(error.starts_with("c/templates/a.yaml:1: error calling tpl: ") && error.len() < 300, "{error}");
}

#[test]
fn a_release_has_a_name_that_helm_takes() {
    let chart = Chart::load(&pack(&[CHART_YAML])).unwrap();
    let render = |name| chart.render(&Release { name, namespace: "a" }, &Default::default(), &Capabilities::default());
    let long = "a".repeat(54);
    assert!(render(&long[1..]).is_ok());
    for name in ["", "A", "a-", "a..b", "a\nb: c", &long] {
        assert!(render(name).unwrap_err().to_string().contains("cannot name a Helm release"));
    }
}
