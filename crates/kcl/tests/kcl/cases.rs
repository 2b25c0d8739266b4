//! Runs the cases of `cases/*.yaml`. Where one has an output and no `ours`, function-kcl gives that output too.

use std::collections::BTreeMap;

use flatplane_kcl::{Files, Options, Settings, Spec, oci::Policy};
use flatplane_test_support::registry::{Guard, Module, Registry};
use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;

use crate::fixture::{Loader, write};

/// In its texts `$DIR` is the folder of `files`, `$REG` the default registry and `$REPO` the default repository.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    /// Why function-kcl does otherwise.
    #[serde(rename = "ours")]
    _ours: String,
    /// By `NAME:TAG`. One with no kcl.mod gets one from its `dependencies`, and its main.k sets `v` to the tag.
    published: BTreeMap<String, BTreeMap<String, String>>,
    files: BTreeMap<String, String>,
    source: Option<String>,
    dependencies: String,
    arguments: Vec<(String, String)>,
    settings: Vec<String>,
    vendor: bool,
    output: Option<Value>,
    error: String,
    /// A part of the one warning that comes with the output.
    warning: Option<String>,
}

fn pairs(files: &BTreeMap<String, String>) -> Vec<(&str, &str)> {
    files.iter().map(|(path, content)| (path.as_str(), content.as_str())).collect()
}

async fn check(name: &str, case: &Value, repository: &str, registry: &Registry) -> Option<String> {
    let folder = TempDir::new().unwrap();
    let root = folder.path().canonicalize().unwrap();
    let text = case.to_string().replace("$DIR", root.to_str().unwrap()).replace("$REG", registry.host());
    let case: Case = serde_json::from_str(&text.replace("$REPO", repository)).expect(name);
    write(&root, &pairs(&case.files));
    for (reference, mut files) in case.published {
        let (name, tag) = reference.split_once(':').unwrap();
        let (dependencies, sum) = (files.remove("dependencies").unwrap_or_default(), files.remove("sum"));
        files.entry("kcl.mod".into()).or_insert_with(|| crate::fixture::manifest(name, tag, &dependencies));
        files.entry("main.k".into()).or_insert_with(|| format!("v = \"{tag}\"\n"));
        let module = sum.iter().fold(Module::new(&pairs(&files)), |module, sum| module.with("sum", sum));
        registry.push(&format!("{repository}/{name}"), tag, &module).await;
    }
    let policy = Policy { insecure: vec![registry.host().parse().unwrap()], ..Policy::default() };
    let (default_registry, default_repository) = (registry.host().to_owned(), repository.to_owned());
    let loader = Loader::with(policy, Settings { files: Files::Any, default_registry, default_repository });
    let spec = Spec {
        source: case.source.unwrap_or_else(|| root.display().to_string()),
        dependencies: case.dependencies,
        settings_files: case.settings,
        vendor: case.vendor,
        options: Options { arguments: case.arguments, ..Options::default() },
        ..Spec::default()
    };
    let warnings = loader.load(&spec).await.1.map(|loaded| loaded.warnings).unwrap_or_default();
    match (warnings.as_slice(), &case.warning) {
        ([], None) => {}
        ([warning], Some(expected)) if warning.contains(expected) => {}
        _ => return Some(format!("{name}: {warnings:?}")),
    }
    match loader.run(&spec).await {
        Ok(output) if Some(&output) == case.output.as_ref() => None,
        Err(error) if !case.error.is_empty() && error.contains(&case.error) && !error.contains("hunter2") => None,
        other => Some(format!("{name}: {other:?}")),
    }
}

async fn check_all(text: &str) {
    let registry = Registry::start(Guard::Plain).await;
    let Value::Object(cases) = flatplane_object::yaml::parse(text).unwrap() else { panic!("not a map") };
    let mut failures = Vec::new();
    for (at, (name, case)) in cases.iter().enumerate() {
        failures.extend(check(name, case, &format!("case{at}"), &registry).await);
    }
    assert!(!cases.is_empty() && failures.is_empty(), "{}", failures.join("\n"));
}

#[tokio::test]
async fn sources() {
    check_all(include_str!("cases/sources.yaml")).await;
}

#[tokio::test]
async fn entries_and_options() {
    check_all(include_str!("cases/profiles.yaml")).await;
}

#[tokio::test]
async fn dependencies() {
    check_all(include_str!("cases/dependencies.yaml")).await;
}

#[tokio::test]
async fn locks() {
    check_all(include_str!("cases/locks.yaml")).await;
}
