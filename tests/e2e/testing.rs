//! `flatplane test`.

use std::{fs, os::unix::fs::symlink, process::Command};

use crate::harness::*;

const FILE: &str = "tests/a.test.yaml";

fn with_cases(name: &str, example: &str, cases: &str) -> Folder {
    let folder = Folder::of_example(&format!("test-{name}"), example);
    folder.write(FILE, cases);
    folder
}

#[test]
fn every_example_with_a_composition_has_cases_that_pass() {
    let folder = Folder(scratch("test-examples"));
    symlink(EXAMPLES_DIR, folder.0.join("examples")).unwrap();
    let out = folder.expect("test examples", 0, &[" passed, 0 failed\n"]);
    for example in fs::read_dir(EXAMPLES_DIR).unwrap().map(Result::unwrap) {
        if example.path().join("composition.yaml").exists() {
            assert_mentions(&out, &[&format!("examples/{}/tests/", example.file_name().display())]);
        }
    }
}

#[test]
fn each_assertion_that_fails_says_where_and_how() {
    let cases = r#"name: wrong
expect:
  composite:
    status:
      conditions: [{type: Synced, status: "False"}]
  resources:
    service:
      metadata: {name: null}
      spec: {ports: [{port: 81}, {port: 82}], type: NodePort}
    settings: {}
  absent: [account]
  cel:
    - resources.service.spec.ports[0].port > 80
    - resources.nothing.kind == 'A'
---
name: no error
expect: {error: boom}
---
name: right
expect: {resources: {service: {spec: {type: null, ports: [{}]}}}}
"#;
    let expected = r#"tests/a.test.yaml
  FAIL  wrong
    tests/a.test.yaml:3:3: the composite differs (expected → rendered)
        ~ status.conditions.Synced.status: "False" → "True"
    tests/a.test.yaml:7:5: resource "service" differs (expected → rendered)
        + metadata.name: "shop"
        ~ spec.ports[0].port: 81 → 80
        - spec.ports[1].port: 82
        - spec.type: "NodePort"
    tests/a.test.yaml:10:5: there is no resource "settings", only ["account", "service"]
    tests/a.test.yaml:11:12: resource "account" is not absent: it is ServiceAccount default/shop
    tests/a.test.yaml:13:7: this is false: resources.service.spec.ports[0].port > 80
      left: 80
      right: 80
    tests/a.test.yaml:14:7: this fails: resources.nothing.kind == 'A'
      no such key: nothing
  FAIL  no error
    tests/a.test.yaml:17:10: the render did not fail with "boom", or at all
  ok    right

1 passed, 2 failed
"#;
    let folder = with_cases("misses", "quickstart", cases);
    let without_notes = |out: String| out.lines().filter(|it| !it.contains("warning")).collect::<Vec<_>>().join("\n");
    for jobs in ["1", "8"] {
        assert_eq!(without_notes(folder.expect(&format!("test -j {jobs}"), 1, &[])), expected.trim_end());
    }
    folder.expect("test --filter right . tests/a.test.yaml", 0, &["1 passed, 0 failed"]);
    folder.expect("test --filter none", 1, &[r#"no case has "none" in its name"#]);
}

#[test]
fn a_case_that_is_at_fault_is_an_error_and_the_others_still_run() {
    let faults = [
        ("", "this case asserts nothing"),
        ("expect: {}", "this case asserts nothing"),
        ("expect: {cel: [], absent: [a]}", "expect.cel is empty"),
        ("expect: {error: ''}", "expect.error is empty"),
        ("expect: {absnet: [a]}", "a.test.yaml:14:10: expect.absnet: unknown field `absnet`"),
        ("observd: x\nexpect: {absent: [a]}", "unknown field `observd`"),
        ("expect: {error: a, absent: [a]}", "error must be the only assertion"),
        ("expect: {golden: ../composition.yaml}", "must end in .golden.yaml"),
        ("expect: {cel: ['1 +']}", "it is not CEL"),
        ("expect: {cel: [resources]}", "neither true nor false"),
        ("expect: {cel: ['resource.a == 1']}", "resource is not known"),
        ("observed: gone.yaml\nexpect: {error: cannot read}", "cannot read tests/gone.yaml"),
        ("observed: [1]\nexpect: {absent: [a]}", "observed[0] must be a file's path"),
        ("xrd: ../app.yaml\nexpect: {absent: [a]}", "xrd gives no XRD"),
        (
            "composite:\n  kind: App\n  apiVersion: example.org/v1\n  metadata: {}\nexpect: {error: name}",
            "metadata.name is",
        ),
    ];
    let cases = faults.iter().enumerate().map(|(at, (case, _))| format!("name: case {at}\n{case}\n---\n"));
    let good = "name: good\nexpect: {absent: [a]}\n";
    let folder = with_cases("faults", "quickstart", &format!("{}{good}---\n{good}", cases.collect::<String>()));
    folder.write("tests/b.test.yaml", "name: [");
    folder.write("tests/c.test.yaml", "# nothing yet");
    folder.write("tests/d.test.yaml", good.repeat(2));
    let total = format!("1 passed, 0 failed, {} could not run", faults.len() + 4);
    let out = folder.expect("test --update", 1, &[&total, "has the same name", "b.test.yaml:", "holds no case"]);
    assert_mentions(&out, &[r#"d.test.yaml:3:1: "name" is written twice; put --- between two cases"#]);
    for (part, (_, fault)) in out.split("  ERROR ").skip(1).zip(faults) {
        assert_mentions(part, &[fault]);
    }
    folder.write("empty/notes.yaml", "a: b");
    folder.expect("test empty", 1, &["there is no case under empty"]);
    folder.expect("test gone", 1, &["cannot read gone"]);
}

#[test]
fn a_golden_file_is_what_render_prints_and_only_update_writes_it() {
    let folder = with_cases("golden", "database", "name: all\nexpect: {golden: out/all.golden.yaml}");
    folder.expect("test", 1, &["tests/out/all.golden.yaml does not exist; --update writes it"]);
    folder.expect("test --update", 0, &["wrote tests/out/all.golden.yaml", "1 updated"]);
    let rendered = folder.expect("render database.yaml composition.yaml functions.yaml -e environment.yaml", 0, &[]);
    assert_eq!(folder.read("tests/out/all.golden.yaml"), rendered);

    let restyled = format!("# mine\r\n{}", rendered.replace('\n', "\r\n"));
    folder.write("tests/out/all.golden.yaml", &restyled);
    folder.expect("test --update", 0, &["1 passed, 0 failed\n"]);
    folder.edit("environment.yaml", "eu-north-1", "eu-west-1");
    let region = "resource \"network\":\n        ~ spec.region: \"eu-north-1\" → \"eu-west-1\"";
    folder.expect("test --converge", 1, &[region, "resource \"instance\" is not in the file"]);
    assert_eq!(folder.read("tests/out/all.golden.yaml"), restyled);

    folder.write("tests/b.test.yaml", "name: other\nexpect: {golden: ./out/all.golden.yaml}");
    folder.expect("test --update", 1, &["the case at tests/a.test.yaml:2:10 has this golden file"]);
}

#[test]
fn a_case_takes_what_render_takes_and_shows_no_secret() {
    let cases = r#"name: inputs
composition:
  apiVersion: apiextensions.crossplane.io/v1
  kind: Composition
  metadata: {name: inline}
  spec:
    compositeTypeRef: {apiVersion: example.org/v1, kind: Database}
    pipeline:
      - step: only
        functionRef: {name: function-go-templating}
        credentials: [{name: login, source: Secret, secretRef: {namespace: shop, name: login}}]
        input:
          apiVersion: gotemplating.fn.crossplane.io/v1beta1
          kind: GoTemplate
          source: Inline
          inline:
            template: |
              apiVersion: v1
              kind: Secret
              metadata:
                annotations: {gotemplating.fn.crossplane.io/composition-resource-name: copy}
                labels: {zone: {{ .context.zone }}, tier: {{ .context.plan.tier }} }
              stringData: {pin: "1234", password: {{ (getCredentialData . "login").password | toString }} }
credentials: [{metadata: {namespace: shop, name: login}, stringData: {password: correct-horse}}]
context: {zone: north}
contextFiles: {plan: plan.json}
expect:
  resources:
    copy:
      metadata: {labels: {zone: north, tier: gold}}
      stringData: {pin: "1234", password: correct-horse}
  cel:
    - context.zone == 'north' && results.all(it, it.severity == 'Normal')
    - resources.copy.stringData.password.size() > 8
"#;
    let folder = with_cases("inputs", "database", cases);
    folder.write("tests/plan.json", r#"{"tier": "gold"}"#);
    folder.expect("test", 0, &["1 passed"]);
    folder.edit(FILE, r#"{pin: "1234", password: correct-horse}"#, "{pin: a, password: b}");
    folder.edit(FILE, ".size() > 8", " == 'b'");
    let out = folder.expect("test --junit out.xml", 1, &["~ stringData.pin: \"(hidden)\"", "left: \"(hidden)\""]);
    for text in [out, folder.read("out.xml")] {
        assert!(!text.contains("correct-horse") && !text.contains("1234"), "{text}");
    }
}

#[test]
fn defaults_follow_the_composite_and_are_never_guessed() {
    let folder = with_cases("defaults", "quickstart", "name: a\nexpect: {resources: {account: {}}}");
    folder.write("other.yaml", folder.read("composition.yaml").replacen("name: app", "name: other", 1));
    folder.expect("test", 1, &["more than one Composition, at ./composition.yaml:1:1 and ./other.yaml:1:1"]);
    let composite = "{apiVersion: example.org/v1, kind: App, metadata: {name: a}, \
        spec: {crossplane: {compositionRef: {name: other}}}}";
    folder.write(
        FILE,
        format!("name: a\ncomposite: {composite}\nxrd: []\nexpect: {{cel: ['!has(composite.spec.port)']}}"),
    );
    folder.expect("test", 0, &["1 passed"]);
    Folder(folder.0.join("tests")).expect("test", 0, &["1 passed"]);
    folder.edit("other.yaml", "name: function-auto-ready", "name: function-gone");
    folder.expect("test", 1, &["the render failed", "other.yaml:65:7: ", "unknown function \"function-gone\""]);
}

#[test]
fn junit_keeps_any_text_as_text() {
    let cases = r#"name: "a <b> & \"c\" ]]> \e[31m\n"
expect: {cel: ["'</failure>' == '&'"]}
---
name: passes
expect: {absent: [a]}
---
name: broken
"#;
    let folder = with_cases("junit", "quickstart", cases);
    assert!(!folder.expect("test --junit out.xml", 1, &[]).contains('\x1b'));
    let script = "import sys, xml.etree.ElementTree as tree\n\
        root = tree.parse(sys.argv[1]).getroot()\n\
        print(*(root.get(name) for name in ['tests', 'failures', 'errors']))\n\
        for case in root.iter('testcase'): print(ascii(case.get('name')), [it.tag for it in case if it.get('message')])\n\
        print(root.find('.//failure').text)";
    let read = Command::new("python3").args(["-c", script]).arg(folder.0.join("out.xml")).output().unwrap();
    let start = "3 1 1\n'a <b> & \"c\" ]]> \\ufffd[31m\\n' ['failure']\n'passes' []\n'broken' ['error']\n";
    assert_mentions(&String::from_utf8_lossy(&read.stdout), &[start, "left: \"</failure>\""]);
}

#[test]
fn a_package_leaves_its_tests_out() {
    let folder = Folder::of_example("test-package", "quickstart");
    folder
        .write("crossplane.yaml", "{apiVersion: meta.pkg.crossplane.io/v1, kind: Configuration, metadata: {name: a}}");
    let build = "xpkg build --ignore app.yaml,functions.yaml -o";
    folder.expect(&format!("{build} before.xpkg"), 0, &[]);
    folder.write(FILE, "name: a\nexpect: {golden: out/a.golden.yaml}");
    folder.expect("test --update", 0, &["1 updated"]);
    folder.expect(&format!("{build} after.xpkg"), 0, &[]);
    assert!(fs::read(folder.0.join("before.xpkg")).unwrap() == fs::read(folder.0.join("after.xpkg")).unwrap());
}
