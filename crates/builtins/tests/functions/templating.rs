//! function-go-templating: the real function's answers, and what only the built-in promises.

use std::fs;

use flatplane_builtins::{Builtin, Options, Version};
use serde_json::{Value, json};

use crate::{recorded, wire};

const NEWEST: Version = Builtin::GoTemplating.releases().1;
const META: &str = "apiVersion: meta.gotemplating.fn.crossplane.io/v1alpha1";
const CHILD: &str = "kind: K\nmetadata: {annotations: {gotemplating.fn.crossplane.io/composition-resource-name: db}}";

fn inline(template: &str) -> Value {
    json!({"input": {"source": "Inline", "inline": {"template": template}}})
}

fn run(release: Version, request: &Value) -> Value {
    wire::run_as(Builtin::GoTemplating, release, &Options::default(), request)
}

#[track_caller]
fn only_result(response: &Value, severity: &str) -> String {
    let results = response["results"].as_array().map(Vec::as_slice);
    let Some([result]) = results else { panic!("not one result: {response}") };
    assert_eq!(result["severity"], severity, "{response}");
    result["message"].as_str().unwrap().to_owned()
}

#[track_caller]
fn fatal(request: &Value) -> String {
    only_result(&run(NEWEST, request), "SEVERITY_FATAL")
}

#[track_caller]
fn assert_has(message: &str, part: &str) {
    assert!(message.contains(part), "{message}");
}

#[test]
fn answers_as_each_release_does() {
    recorded::whole_responses(Builtin::GoTemplating, include_str!("go-templating.jsonl"));
}

#[test]
fn labels_match_in_one_namespace_only_after_the_newest_release() {
    let entry = "{apiVersion: v1, kind: ConfigMap, matchLabels: {tier: web}, namespace: team}";
    let request = inline(&format!("{META}\nkind: ExtraResources\nrequirements: {{maps: {entry}}}"));
    let mut selector = json!({"apiVersion": "v1", "kind": "ConfigMap", "matchLabels": {"labels": {"tier": "web"}}});

    let pinned = run(NEWEST, &request);
    assert_eq!(pinned["requirements"], json!({"resources": {"maps": selector}}));
    assert_has(&only_result(&pinned, "SEVERITY_WARNING"), "\"maps\" is ignored with matchLabels");

    selector["namespace"] = json!("team");
    for later in [Version(0, 12, 3), Version::NEXT] {
        assert_eq!(run(later, &request), json!({"requirements": {"resources": {"maps": selector}}}));
    }
}

#[test]
fn a_later_release_has_what_upstream_has_not_released() {
    let mut request = inline(&format!("{CHILD}\nv: {{{{ (getComposedConnectionDetails . \"db\").port }}}}"));
    request["observed"] = json!({"resources": {"db": {"resource": {}, "connectionDetails": {"port": "ODA="}}}});
    request["input"]["ttl"] = json!("90s");
    let response = run(Version::NEXT, &request);
    assert_eq!(response["desired"]["resources"]["db"]["resource"]["v"], "ODA=");
    assert_eq!(response["ttl"], "90s");

    let metadata = json!({"annotations": {"gotemplating.fn.crossplane.io/ttl": "5s"}});
    request["observed"]["composite"] = json!({"resource": {"metadata": metadata}});
    assert_eq!(run(Version::NEXT, &request)["ttl"], "5s");
}

#[test]
fn says_which_release_added_what_the_pinned_one_lacks() {
    for (request, added) in [
        (inline("{{ getExtraResources . \"a\" }}"), "v0.11.0 added it"),
        (inline(&format!("{META}\nkind: Context")), "v0.7.0 added it"),
        (json!({"input": {"source": "Environment"}}), "v0.11.0 added it"),
        (json!({"input": {"inline": {"templates": []}}}), "v0.12.0 added it"),
    ] {
        assert_has(&only_result(&run(Version(0, 6, 0), &request), "SEVERITY_FATAL"), added);
    }
}

#[test]
fn has_a_ttl_only_if_the_clock_or_randomness_was_read() {
    let ttl = |action: &str| run(NEWEST, &inline(&format!("# {action}")))["ttl"].clone();
    assert_eq!(ttl("{{ if false }}{{ now }}{{ end }}"), Value::Null);
    for action in ["{{ now }}", "{{ randAlpha 3 }}", "{{ randomChoice \"a\" }}", "{{ now }}{{ fail \"not yet\" }}"] {
        assert_eq!(ttl(action), "60s", "{action}");
    }
}

#[test]
fn a_random_choice_is_any_of_the_choices() {
    let choices = "{{ $all := dict }}{{ range 200 }}{{ $_ := set $all (randomChoice \"a\" \"b\") 1 }}{{ end }}";
    let response = run(NEWEST, &inline(&format!("{choices}{CHILD}\nv: {{{{ toJson $all }}}}")));
    assert_eq!(response["desired"]["resources"]["db"]["resource"]["v"], json!({"a": 1, "b": 1}));
    assert_has(&fatal(&inline("{{ randomChoice }}")), "nothing to choose from");
}

#[test]
fn the_tag_follows_the_request() {
    let tag = |context: Value| {
        let mut request = inline(&format!("{CHILD}\nv: {{{{ quote .meta.tag }}}}"));
        request["context"] = context;
        run(NEWEST, &request)["desired"]["resources"]["db"]["resource"]["v"].as_str().unwrap().to_owned()
    };
    assert_eq!(tag(json!({"a": 1})), tag(json!({"a": 1})));
    assert_ne!(tag(json!({"a": 1})), tag(json!({"a": 2})));
}

#[test]
fn a_template_error_gives_the_part_the_line_and_its_text() {
    let parts = |last: &str| json!({"input": {"source": "Inline", "inline": {"templates": ["a: 1\nb: 2\n", last]}}});
    assert_has(&fatal(&parts("c: 3\n  d: {{ nope }}\n")), "(line 2 of inline.templates[1]: `d: {{ nope }}`)");
    assert_has(&fatal(&parts("{{ div 1 0 }}")), "(line 1 of inline.templates[1]: `{{ div 1 0 }}`)");
    let included = "{{ define \"x\" }}\n{{ fail \"no\" }}{{ end }}\n{{ include \"x\" . }}";
    assert_has(&fatal(&inline(included)), "(line 2 of inline.template: `{{ fail \"no\" }}{{ end }}`)");
}

#[test]
fn a_yaml_error_gives_the_rendered_line_unless_it_may_be_secret() {
    let with_password = |template: &str| {
        let mut request = inline(template);
        request["credentials"] = json!({"db": {"credentialData": {"data": {"password": "aHVudGVyMjogeA=="}}}});
        fatal(&request)
    };
    assert_has(&fatal(&inline("kind: K\n---\nv: {{ \"a\" }}: b")), "(line 3 of the rendered text: `v: a: b`)");
    assert_has(&with_password("kind: K\nv: a: b"), "(line 2 of the rendered text: `v: a: b`)");

    let password = "{{ (getCredentialData . \"db\").password | toString | upper }}";
    for message in [
        with_password(&format!("kind: K\nv: {password}")),
        fatal(&inline("kind: K\nv: {{ randAlpha 9 }}: x")),
        fatal(&inline("kind: Secret\nv: hunter2: x")),
    ] {
        assert!(message.ends_with("(line 2 of the rendered text: `v:`, then what may be secret)"), "{message}");
    }
    assert!(with_password(password).ends_with("(line 1 of the rendered text, which may be secret)"));
}

#[test]
fn no_error_quotes_a_secret_value() {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "data": {"k": "aHVudGVyMg=="}});
    for (field, holder, value) in [
        (
            "observed",
            json!({"composite": {"resource": {}, "connectionDetails": secret["data"]}}),
            ".observed.composite.connectionDetails.k",
        ),
        (
            "requiredResources",
            json!({"s": {"items": [{"resource": secret}]}}),
            "(first .requiredResources.s.items).resource.data.k",
        ),
        ("context", json!({"nested": {"secret": secret}}), ".context.nested.secret.data.k"),
    ] {
        for template in ["{{ fail VALUE }}", "{{ b64dec VALUE | fail }}", "kind: {{ b64dec VALUE }}"] {
            let mut request = inline(&template.replace("VALUE", value));
            request[field] = holder.clone();
            let message = fatal(&request);
            assert!(message.contains("***") && !message.contains("hunter2") && !message.contains("aHVu"), "{message}");
        }
    }
}

#[test]
fn sees_no_environment_variables() {
    assert!(std::env::var("CARGO_PKG_NAME").is_ok());
    let request =
        inline(&format!("{CHILD}\nv: <{{{{ env \"CARGO_PKG_NAME\" }}}}{{{{ expandenv \"$CARGO_PKG_NAME\" }}}}>"));
    let response = run(Version(0, 4, 1), &request);
    assert_eq!(response["desired"]["resources"]["db"]["resource"]["v"], "<>");
    assert_has(&only_result(&response, "SEVERITY_WARNING"), "see no variables");
}

#[test]
fn looks_up_a_few_hosts() {
    let response = run(Version::NEXT, &inline(&format!("{CHILD}\nv: '{{{{ getHostByName \"localhost\" }}}}'")));
    let address = response["desired"]["resources"]["db"]["resource"]["v"].as_str().unwrap();
    assert!(address.parse::<std::net::IpAddr>().unwrap().is_loopback());
    assert_has(&fatal(&inline("{{ range 33 }}{{ getHostByName \"localhost\" }}{{ end }}")), "32 hosts at most");
}

#[test]
fn a_conditions_time_has_the_methods_of_a_time() {
    let object =
        r#"dict "status" (dict "conditions" (list (dict "type" "Ready" "lastTransitionTime" "2020-02-03T04:05:06Z")))"#;
    let time = format!("(getResourceCondition \"Ready\" ({object})).LastTransitionTime");
    let response =
        run(Version::NEXT, &inline(&format!("{CHILD}\nv: {{{{ {time}.Format \"Jan 2\" }}}}, {{{{ {time}.Unix }}}}")));
    assert_eq!(response["desired"]["resources"]["db"]["resource"]["v"], "Feb 3, 1580702706");
}

#[test]
fn reads_a_folder_only_where_that_is_allowed() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("templates");
    let child = |value: &str| format!("{CHILD}\nv: {value}");
    let broken = "{{".to_owned();
    for (path, text) in
        [("a/z", "{{ $v := 1 }}".into()), ("a.yaml", child("{{ $v }}")), (".hidden", broken), ("z/.git/x", child("2"))]
    {
        fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
        fs::write(folder.join(path), text).unwrap();
    }
    let request = json!({"input": {"source": "FileSystem", "fileSystem": {"dirPath": folder}}});
    assert_has(&fatal(&request), "the real image is needed");

    let options = Options { file_system: true, ..Options::default() };
    let run = |release| wire::run_as(Builtin::GoTemplating, release, &options, &request);
    assert_eq!(run(NEWEST)["desired"]["resources"]["db"]["resource"]["v"], 1);
    assert_eq!(run(Version(0, 4, 0))["desired"]["resources"]["db"]["resource"]["v"], 2);

    fs::write(folder.join("b.yaml"), "\n{{ nope }}").unwrap();
    let place = format!("(line 2 of {}: `{{{{ nope }}}}`)", folder.join("b.yaml").display());
    assert_has(&only_result(&run(NEWEST), "SEVERITY_FATAL"), &place);
}

#[test]
fn refuses_what_would_never_end_or_fit() {
    let levels = (1..12).map(|level| format!("- &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9)));
    let bomb = format!("- &a0 x\n{}", levels.collect::<String>());
    for (template, limit) in [
        ("{{ define \"x\" }}{{ include \"x\" . }}{{ end }}{{ include \"x\" . }}", "more than 1000 deep"),
        ("{{ $a := dict }}{{ $_ := set $a \"a\" $a }}{{ toYaml $a }}", "contains itself"),
        (
            "{{ $_ := set .observed \"composite\" (dict \"resource\" .) }}{{ getCompositeResource . }}",
            "contains itself",
        ),
        ("[{{ repeat 600000 \"{a},\" }}]", "more than 1000000 values"),
        ("{{ repeat 600000 \"{a},\" | fromYaml }}", "more than 1000000 values"),
        (&bomb, "aliases expand"),
        (&format!("{{{{ fromYaml `{bomb}` }}}}"), "aliases expand"),
        ("{{ repeat 100000 \"a\" | fail }}", "a…a"),
    ] {
        let message = fatal(&inline(template));
        assert!(message.contains(limit) && message.len() < 2500, "{message}");
    }
}
