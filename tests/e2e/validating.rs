//! `flatplane validate`.

mod oracle;

use flatplane_test_support::{
    package::Package,
    registry::{Guard, Registry},
};
use serde_json::{Value, json};

use crate::harness::*;

/// A definition of `kind`, whose `spec.size` may be at most `most`.
fn definition(of: &str, kind: &str, most: u32) -> Value {
    let api_version = match of {
        "CustomResourceDefinition" => "apiextensions.k8s.io/v1",
        "ManagedResourceDefinition" => "apiextensions.crossplane.io/v1alpha1",
        _ => "apiextensions.crossplane.io/v1",
    };
    let plural = format!("{}s", kind.to_lowercase());
    let spec = json!({"type": "object", "properties": {"size": {"type": "integer", "maximum": most}}});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    json!({"apiVersion": api_version, "kind": of, "metadata": {"name": format!("{plural}.example.org")}, "spec": {
        "group": "example.org",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": true, "referenceable": true, "schema": schema}],
    }})
}

fn sized(kinds: &[&str], size: u32) -> String {
    let each = |kind| {
        format!("---\n{{apiVersion: example.org/v1, kind: {kind}, metadata: {{name: a}}, spec: {{size: {size}}}}}\n")
    };
    kinds.iter().map(each).collect()
}

#[test]
fn the_lines_and_the_exit_status_are_those_of_crossplanes_cli() {
    let folder = Folder::of_example("validate-lines", "quickstart");
    let valid = "[✓] example.org/v1, Kind=App, shop validated successfully\n";
    let total = "Total 1 resources: 0 missing schemas, 1 success cases, 0 failure cases\n";
    assert_eq!(folder.expect("validate definition.yaml app.yaml", 0, &[]), format!("{valid}{total}"));
    assert_eq!(folder.expect("validate definition.yaml app.yaml --skip-success-results", 0, &[]), total);

    folder.write(".stdin", folder.expect("render app.yaml composition.yaml functions.yaml -x", 0, &[]));
    let missing = "[!] could not find CRD/XRD for: v1, Kind=Service\n";
    folder.expect("validate . -", 0, &[valid, missing, "Total 3 resources: 2 missing schemas, 1 success"]);
    folder.expect("validate . - --error-on-missing-schemas", 1, &["there is no schema for 2 of 3"]);
    folder.expect("validate - -", 1, &["can be read only once"]);
    folder.write(".stdin", "");
    folder.expect("validate . -", 1, &["the standard input holds no Kubernetes object"]);

    folder.edit("app.yaml", "greeting: hello", "greting: hello");
    let start = "[x] schema validation error example.org/v1, Kind=App, shop : ";
    let unknown = format!("{start}spec.greting: Invalid value: unknown field: \"greting\" (app.yaml:7:3)\n");
    let required = format!("{start}spec.greeting: Required value (app.yaml:6:1)\n");
    folder.expect("validate definition.yaml app.yaml", 1, &[&unknown, &required, "0 success cases, 1 failure cases"]);
    let report = yaml(&folder.expect("validate definition.yaml app.yaml -o yaml", 1, &[]));
    assert_eq!(
        report,
        serde_json::from_str(&folder.expect("validate definition.yaml app.yaml -o json", 1, &[])).unwrap()
    );
    let report = report.as_value();
    assert_eq!(report["summary"], json!({"total": 1, "valid": 0, "invalid": 1, "missingSchemas": 0}));
    let first = &report["resources"][0];
    assert_eq!((&first["status"], &first["errors"][0]["type"]), (&json!("invalid"), &json!("unknownField")));
}

#[test]
fn crossplanes_own_kinds_need_no_extension() {
    let folder = Folder(scratch("validate-own"));
    folder.write("none.yaml", "");
    std::os::unix::fs::symlink(EXAMPLES_DIR, folder.0.join("examples")).unwrap();
    let kinds = ["Composition, app validated", "Function, function-kcl validated", "Kind=Resources\n"];
    folder.expect("validate none.yaml examples", 0, &kinds);
    let folder = Folder::of_example("validate-own-edited", "quickstart");
    folder.edit("composition.yaml", "step: readiness", "step: resources");
    folder.expect(
        "validate definition.yaml composition.yaml",
        1,
        &["spec.pipeline[1]: Duplicate value", ".yaml:65:7)"],
    );
}

#[test]
fn schemas_come_from_xrds_with_their_claims_crds_and_mrds_at_any_depth() {
    let folder = Folder(scratch("validate-kinds"));
    let mut xrd = definition("CompositeResourceDefinition", "XBox", 1);
    xrd["spec"]["claimNames"] = json!({"kind": "Box", "plural": "boxes"});
    folder.write("schemas/a/b/xrd.yml", xrd.to_string());
    folder.write("schemas/crd.json", definition("CustomResourceDefinition", "Plain", 2).to_string());
    folder.write("mrd.yaml", definition("ManagedResourceDefinition", "Managed", 3).to_string());
    folder.write("all.yaml", sized(&["XBox", "Box", "Plain", "Managed"], 9));
    let limits = [("XBox", 1), ("Box", 1), ("Plain", 2), ("Managed", 3)];
    let lines =
        limits.map(|(kind, most)| format!("Kind={kind}, a : spec.size: Invalid value: 9: must be at most {most}"));
    folder.expect("validate schemas,mrd.yaml all.yaml", 1, &lines.each_ref().map(String::as_str));
    folder.edit("mrd.yaml", "\"versions\"", "\"version\"");
    folder.expect("validate mrd.yaml all.yaml", 1, &["mrd.yaml:1:", "spec.versions"]);
}

#[test]
fn a_rule_that_cannot_be_evaluated_is_never_passed_in_silence() {
    let folder = Folder(scratch("validate-unevaluated"));
    folder.write("box.yaml", sized(&["Box"], 1));
    let endless = "lists.range(9).all(a, lists.range(200000).exists(b, true))";
    for (rule, why) in [("self.size.novel()", "novel is not known"), ("1 +", "it is not CEL"), (endless, "its loops")] {
        let mut crd = definition("CustomResourceDefinition", "Box", 1);
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["x-kubernetes-validations"] =
            json!([{"rule": rule}]);
        folder.write("crd.yaml", crd.to_string());
        let line =
            format!("[!] could not evaluate a rule for example.org/v1, Kind=Box, a : spec: rule '{rule}': {why}");
        folder.expect("validate crd.yaml box.yaml", 1, &[&line, "--allow-unevaluated-rules"]);
        if rule != endless {
            folder.expect("validate crd.yaml box.yaml --allow-unevaluated-rules --skip-success-results", 0, &[&line]);
        }
    }
}

#[test]
fn packages_bring_their_schemas_and_those_of_their_dependencies() {
    let mut registry = block_on(Registry::start(Guard::Plain));
    let host = registry.host().to_owned();
    let meta = |kind: &str, depends_on: Value| json!({"apiVersion": "meta.pkg.crossplane.io/v1", "kind": kind, "metadata": {"name": "a"}, "spec": {"dependsOn": depends_on}});
    let push = |name: &str, tag: &str, meta: Value, definition: Value| {
        block_on(Package::new(&format!("{meta}\n---\n{definition}\n")).push(&registry, name, tag))
    };
    let crd = |kind, most| definition("CustomResourceDefinition", kind, most);
    for (tag, most) in [("v1.0.0", 10), ("v1.2.0", 12), ("v2.0.0", 20)] {
        push("org/provider", tag, meta("Provider", json!([])), crd("Disk", most));
    }
    let digest = push("org/function", "v1.0.0", meta("Function", json!([])), crd("Input", 5));
    let needs = json!([
        {"provider": format!("{host}/org/provider"), "version": "^1.0.0"},
        {"function": format!("{host}/org/function"), "version": digest},
        {"configuration": format!("{host}/org/platform"), "version": ">=v0.0.0"},
    ]);
    push("org/platform", "v1.0.0", meta("Configuration", needs), definition("CompositeResourceDefinition", "Box", 7));

    let folder = Folder(scratch("validate-packages"));
    let install = |kind: &str, package: &str| {
        let object = json!({"apiVersion": "pkg.crossplane.io/v1", "kind": kind, "spec": {"package": format!("{host}/org/{package}")}});
        folder.write("package.yaml", object.to_string());
    };
    let input = json!({"apiVersion": "example.org/v1", "kind": "Input", "spec": {"size": 99}});
    let composition = json!({"apiVersion": "apiextensions.crossplane.io/v1", "kind": "Composition", "spec": {"pipeline": [{"input": input}]}});
    folder.write("all.yaml", format!("{}---\n{composition}", sized(&["Box", "Disk", "Other"], 99)));
    let validate = |extensions: &str, parts: &[&str]| {
        folder.expect(&format!("validate {extensions} all.yaml --insecure-registry {host}"), 1, parts)
    };
    let everything = ["at most 7 ", "at most 12 ", "at most 5 ", "1 missing schemas"];

    install("Configuration", "platform:v1.0.0");
    validate("package.yaml", &everything);
    let needs = json!([{"configuration": format!("{host}/org/platform"), "version": "v1.0.0"}]);
    folder.write("crossplane.yaml", meta("Configuration", needs).to_string());
    validate("crossplane.yaml", &everything);
    install("Provider", "provider:v2.0.0");
    validate("crossplane.yaml,package.yaml", &["at most 20 "]);
    folder.write("own.yaml", crd("Disk", 3).to_string());
    validate("package.yaml,own.yaml", &["at most 3 "]);
    install("Provider", "provider:>=v3");
    validate("package.yaml", &["package.yaml:1:", "no tag fits >=v3"]);

    registry.stop();
    validate("crossplane.yaml", &everything);
    validate("crossplane.yaml --cache-dir .other", &["cannot read the package"]);
}
