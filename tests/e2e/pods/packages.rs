//! Building, pushing and installing the fixtures as packages.

use std::{
    collections::BTreeSet,
    fs,
    sync::{Mutex, PoisonError},
};

use flatplane_object::{Id, Kind, Object};
use flatplane_test_support::runtimes::{self, Runtime};
use serde_json::{Value, json};

use super::node::*;

/// Builds a package and pushes it to `name`, a repository and a tag, and returns its reference.
pub(super) fn publish(kind: &str, name: &str, spec: Value, objects: &str, runtime: Option<Runtime>) -> String {
    let (dir, reference) = (folder(), format!("{REGISTRY}/{name}"));
    let path = |file: &str| dir.join(file).to_str().unwrap().to_owned();
    let (root, image, package) = (path("package"), path("runtime.tar"), path("package.xpkg"));
    let metadata = json!({"name": name.rsplit('/').next().unwrap().split(':').next()});
    let meta = json!({"apiVersion": "meta.pkg.crossplane.io/v1", "kind": kind, "metadata": metadata, "spec": spec});
    fs::create_dir(&root).unwrap();
    fs::write(path("package/crossplane.yaml"), meta.to_string()).unwrap();
    fs::write(path("package/objects.yaml"), objects).unwrap();

    let mut build = vec!["xpkg", "build", "--package-root", &root, "--package-file", &package];
    if let Some(runtime) = runtime {
        let entrypoint = runtime.entrypoint.join(",");
        let flags = ["--insecure", "--set-platform=linux/amd64", "--entrypoint", &entrypoint, "--output", &image];
        run("crane", &[&["mutate", &base(&runtime)], &flags[..]].concat());
        build.extend(["--embed-runtime-image-tarball", &image]);
    }
    let flatplane = env!("CARGO_BIN_EXE_flatplane");
    run(flatplane, &build);
    run(flatplane, &["xpkg", "push", "--insecure-registry", REGISTRY, "--package-files", &package, &reference]);
    fs::remove_dir_all(dir).unwrap();
    reference
}

/// An image of the runtime's layer alone.
fn base(runtime: &Runtime) -> String {
    static PUSHED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let image = format!("{REGISTRY}/layers:{}", runtime.layer.file_name().unwrap().display());
    let mut pushed = PUSHED.lock().unwrap_or_else(PoisonError::into_inner);
    if !pushed.contains(&image) {
        run("crane", &["append", "--insecure", "--new_layer", runtime.layer.to_str().unwrap(), "--new_tag", &image]);
        pushed.insert(image.clone());
    }
    image
}

/// The same runtime, but one that exits as soon as it starts.
pub(super) fn crashing(mut runtime: Runtime) -> Runtime {
    runtime.entrypoint.push("--no-such-flag".to_owned());
    runtime
}

/// Publishes a provider of the Widgets in the group `NAME.example.org`.
pub(super) fn provider(name: &str, tag: &str, alter: fn(Runtime) -> Runtime) -> String {
    let group = format!("{name}.example.org");
    let (objects, runtime) = (runtimes::provider_objects(&group), alter(runtimes::provider(&group, tag)));
    publish("Provider", &format!("acme/{name}:{tag}"), json!({}), &objects, Some(runtime))
}

pub(super) fn function(name: &str, tag: &str, alter: fn(Runtime) -> Runtime) -> String {
    publish("Function", &format!("acme/{name}:{tag}"), json!({}), "", Some(alter(runtimes::function(tag))))
}

pub(super) fn package(kind: &str, name: &str) -> Id {
    Kind::new("pkg.crossplane.io/v1", kind).named(name)
}

/// Applies a package. With a `config`, it also gets a DeploymentRuntimeConfig of its own name with that `spec`.
pub(super) fn install(kind: &str, name: &str, reference: &str, config: Option<Value>) -> Id {
    let mut package = Object::new(&package(kind, name));
    package.set(&["spec", "package"], reference);
    if let Some(spec) = config {
        configure(name, spec);
        package.set(&["spec", "runtimeConfigRef", "name"], name);
    }
    KUBE.apply(&package).id()
}

pub(super) fn configure(name: &str, spec: Value) {
    let mut config = Object::new(&Kind::new("pkg.crossplane.io/v1beta1", "DeploymentRuntimeConfig").named(name));
    config.set(&["spec"], spec);
    KUBE.apply(&config);
}

/// Waits until the package is healthy at the reference in its spec, and returns its revision.
#[track_caller]
pub(super) fn healthy(package: &Id) -> Object {
    let revision = current_revision(package);
    KUBE.condition(&revision, "RevisionHealthy", true, "");
    if package.kind.name() != "Configuration" {
        KUBE.condition(&revision, "RuntimeHealthy", true, "");
    }
    KUBE.condition(package, "Installed", true, "");
    KUBE.condition(package, "Healthy", true, "");
    KUBE.exists(&revision)
}

/// Waits until the package has a revision for the reference in its spec.
#[track_caller]
pub(super) fn current_revision(package: &Id) -> Id {
    let current = KUBE.wait(package, |it| it.text(&["status", "currentIdentifier"]) == it.text(&["spec", "package"]));
    self::package(&format!("{}Revision", package.kind.name()), current.text(&["status", "currentRevision"]).unwrap())
}

pub(super) fn upgrade(package: &Id, reference: &str) {
    KUBE.patch(package, json!({"spec": {"package": reference}}));
}

/// The label of a package's or a revision's Pods.
pub(super) fn label(owner: &Id) -> String {
    let kind = owner.kind.name().to_lowercase();
    format!("pkg.crossplane.io/{}={}", if kind.ends_with("revision") { "revision" } else { &kind }, owner.name)
}

/// How often the container of this revision has been restarted.
pub(super) fn restarts(revision: &Id) -> u64 {
    let count = |pod: &Object| pod.as_value().pointer("/status/containerStatuses/0/restartCount")?.as_u64();
    pods(&label(revision)).iter().filter_map(count).sum()
}
