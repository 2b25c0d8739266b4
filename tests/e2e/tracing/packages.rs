//! The trees of packages and of source functions, on the cluster that has a registry and serves both.

use flatplane_api::package::PackageKind;
use flatplane_object::Object;
use flatplane_test_support::package::Package;
use serde_json::{Value, json};

use super::{names, trace, verdict};
use crate::{harness::*, serverless::site::site};

#[test]
fn a_package_has_its_revisions_and_dependencies() {
    let site = site("trace-packages");
    let (dir, registry) = (&site.plane.dir, &site.plane.registry);
    let image = |name: &str| format!("{}/trace/{name}", registry.host());
    let push = |name: &str, tag: &str, wants: &[&str]| {
        let wants: Value = wants.iter().map(|name| json!({"configuration": image(name), "version": "*"})).collect();
        let meta = json!({
            "apiVersion": "meta.pkg.crossplane.io/v1", "kind": "Configuration",
            "metadata": {"name": name, "annotations": {"tag": tag}}, "spec": {"dependsOn": wants},
        });
        block_on(Package::new(&meta.to_string()).push(registry, &format!("trace/{name}"), tag));
    };
    let install = |name: &str, image: String| {
        let mut package = Object::new(&PackageKind::Configuration.kind().named(name));
        package.set(&["spec", "package"], image);
        site.apply(&package).id()
    };
    push("base", "v1.0.0", &[]);
    push("net", "v1.0.0", &["base"]);
    push("top", "v1.0.0", &["net", "base"]);
    push("top", "v2.0.0", &["net", "base", "absent"]);
    site.condition(&install("renamed", image("base:v1.0.0")), "Healthy", true, "");
    install("top", image("top:v1.0.0"));
    trace(dir, "configuration top", "Configuration/top is ready.");

    let unique = trace(dir, "configuration top --show-package-revisions none", "VERSION   INSTALLED   HEALTHY   STATE");
    assert_eq!(names(&unique), ["Configuration/top", "├─ Configuration/trace-net", "└─ Configuration/renamed"]);
    let all = trace(dir, "configuration top --show-package-revisions none --show-package-dependencies all", "");
    assert_eq!(names(&all)[2..], ["│  └─ Configuration/renamed", "└─ Configuration/renamed"]);

    install("top", image("top:v2.0.0"));
    let output = trace(dir, "configuration top -o wide", "└─ Configuration/trace-absent");
    assert_mentions(&output, &[&image("top"), "v2.0.0", "Missing"]);
    trace(dir, "configuration top", "Configuration/top is not ready:\n  ConfigurationRevision/top-");
    let own = |flag| trace(dir, &format!("configuration top --show-package-dependencies none{flag}"), "");
    assert_eq!([own(""), own(" --show-package-revisions all")].map(|output| names(&output).len()), [2, 3]);

    site.function("traced", "xpkg.crossplane.io/crossplane-contrib/function-auto-ready:v0.7.0", json!({}));
    let output = trace(dir, "function traced --show-package-runtime-configs", "Function/traced is ready.");
    assert_mentions(&output, &["├─ DeploymentRuntimeConfig/default", "└─ FunctionRevision/traced-"]);
}

#[test]
fn a_source_function_has_what_it_made_and_its_triggers() {
    let site = site("trace-source");
    site.deploy(json!({}));
    for (kind, name, spec) in [
        ("CronJobTrigger", "nightly", json!({"function-name": "f", "schedule": "@yearly"})),
        ("CronJobTrigger", "foreign", json!({"function-name": "g", "schedule": "@yearly"})),
        (
            "NATSTrigger",
            "news",
            json!({"topic": "a", "functionSelector": {"matchExpressions": [{"key": "x", "operator": "DoesNotExist"}]}}),
        ),
        ("NATSTrigger", "other", json!({"topic": "a", "functionSelector": {"matchLabels": {"x": "y"}}})),
    ] {
        site.put(&site.here("kubeless.io/v1beta1", kind, name), "spec", spec);
    }
    let output = trace(&site.plane.dir, "function f -n trace-source", "CronJob/");
    let expected = [
        "Function/f",
        "├─ Deployment/f",
        "├─ ConfigMap/f",
        "├─ Service/f",
        "├─ CronJobTrigger/nightly",
        "│  └─ CronJob/",
        "└─ NATSTrigger/news",
    ];
    let names = names(&output);
    assert!(names.len() == expected.len() && names.iter().zip(expected).all(|(a, b)| a.starts_with(b)), "{output}");
    assert!(verdict(&output).starts_with("Function/f (trace-source) is not ready:\n  RollingOut"), "{output}");
}
