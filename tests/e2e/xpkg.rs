//! `flatplane xpkg`, from a folder to a package that is installed.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use flatplane_api::package::PackageKind;
use flatplane_oci::{Access, Client, Image, Policy, Reference};
use flatplane_test_support::{
    package::{Layer, Package},
    registry::{Guard, PASSWORD, Registry, USERNAME},
};
use serde_json::json;

use crate::harness::{Plane, assert_mentions, block_on, scratch};

const FUNCTION: &str = "{apiVersion: meta.pkg.crossplane.io/v1, kind: Function, metadata: {name: app}}";

/// A folder that is also the command's PATH, its Docker configuration and its cache.
struct Project(PathBuf);

impl Project {
    fn new(name: &str) -> Self {
        let project = Self(scratch(name));
        project.write("crossplane.yaml", FUNCTION);
        project
    }

    fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.join(path), contents).unwrap();
        fs::set_permissions(self.0.join(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Its stdout, or its stderr.
    fn run(&self, arguments: &str) -> Result<String, String> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_flatplane"));
        command.arg("xpkg").args(arguments.split(' ')).current_dir(&self.0).env_clear();
        command.envs(["PATH", "HOME", "DOCKER_CONFIG", "FLATPLANE_CACHE_DIR"].map(|name| (name, &self.0)));
        let output = command.env("KUBECONFIG", self.0.join("kubeconfig")).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap().trim_end().to_owned();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }

    #[track_caller]
    fn refuses(&self, arguments: &str, why: &str) {
        assert_mentions(&self.run(arguments).unwrap_err(), &[why]);
    }

    /// Writes `ARCHITECTURE.tar` as `docker save` would, with a program that holds the architecture's name.
    fn save_runtime(&self, architecture: &str) {
        let layer = Layer::default().file("app", 0o755, architecture).archive();
        let rootfs = json!({"diff_ids": [flatplane_oci::Digest::of(&layer)]});
        let config = json!({"os": "linux", "architecture": architecture, "rootfs": rootfs});
        let saved = (Layer::default().symlink("b/layer.tar", "../a/layer.tar").file("a/layer.tar", 0o644, layer))
            .file("c.json", 0o644, config.to_string())
            .file("manifest.json", 0o644, json!([{"Config": "c.json", "Layers": ["b/layer.tar"]}]).to_string());
        self.write(&format!("{architecture}.tar"), saved.archive());
    }
}

fn pull(registry: &Registry, pushed: &str, cache: &Path) -> Image {
    let client = Client::new(Policy { insecure: vec![registry.host().parse().unwrap()], ..Policy::default() }, cache);
    let reference: Reference = pushed.parse().unwrap();
    block_on(client.image(&reference, reference.digest.as_ref().unwrap(), &Access::default())).unwrap()
}

#[test]
fn files_for_several_platforms_are_pushed_as_one_package() {
    let (project, registry) = (Project::new("xpkg-platforms"), block_on(Registry::start(Guard::Plain)));
    let push = format!("push {0}/app:v1 --insecure-registry {0}", registry.host());
    project.refuses(&push, "no .xpkg file");
    let [amd64, arm64] = ["amd64", "arm64"].map(|architecture| {
        project.save_runtime(architecture);
        project.run(&format!("build --embed-runtime-image-tarball {architecture}.tar")).unwrap()
    });
    assert!(amd64.starts_with("./app-") && amd64.ends_with(".xpkg") && amd64 != arm64, "{amd64}");
    project.refuses(&push, "several .xpkg files");
    project.refuses(&format!("{push} -f {amd64},{amd64}"), "the same platform");
    project.refuses("push app:v1", "names no registry");
    project.refuses(&format!("{push} --insecure-skip-tls-verify"), "--ca-bundle-path");

    let image = pull(&registry, &project.run(&format!("{push} -f {amd64},{arm64}")).unwrap(), &project.0);
    assert!(image.platform.is_native());
    assert_eq!(fs::read_to_string(image.root.path().join("app")).unwrap(), image.platform.architecture);
    assert_mentions(&fs::read_to_string(image.root.path().join("package.yaml")).unwrap(), &["kind: Function"]);
}

#[test]
fn a_runtime_comes_from_docker_or_else_from_its_registry() {
    let (project, registry) = (Project::new("xpkg-runtime"), block_on(Registry::start(Guard::TlsPassword)));
    let (host, trust) = (registry.host(), format!("--ca-bundle-path {}", registry.ca_bundle().display()));
    block_on(Package::default().layer(Layer::default().file("app", 0o755, "pulled")).push(&registry, "base", "v1"));
    let build = format!("build -o app.xpkg --embed-runtime-image {host}/base:v1 {trust}");
    project.refuses("build --embed-runtime-image base", "Docker is not installed, and base names no registry");
    project.refuses("build --embed-runtime-image-tarball .", ". is a folder");
    project.refuses(&build, "needs credentials");
    project.write("config.json", json!({"auths": {host: {"username": USERNAME, "password": PASSWORD}}}).to_string());
    project.run(&build).unwrap();
    project.run(&format!("push {host}/app:v1 -a org.example=1 {trust}")).unwrap();

    project.save_runtime("s390x");
    project.write("docker", "#!/bin/sh\nexec /bin/cat s390x.tar\n");
    project.run(&build).unwrap();
    project.run("build -o saved.xpkg --embed-runtime-image-tarball s390x.tar").unwrap();
    assert_eq!(fs::read(project.0.join("app.xpkg")).unwrap(), fs::read(project.0.join("saved.xpkg")).unwrap());
}

#[test]
fn install_creates_a_package_and_waits_for_it() {
    let ((plane, _), project) = (Plane::shared(), Project::new("xpkg-install"));
    project.write("kubeconfig", plane.cluster.lock().unwrap().kubeconfig());
    // It is built in, so nothing is pulled.
    let install = "install function xpkg.crossplane.io/crossplane-contrib/function-sequencer:v0.5.0";
    let name = "crossplane-contrib-function-sequencer";

    project.refuses(&format!("{install} --as nobody"), "\"nobody\" cannot create");
    project.refuses("install configuration r.invalid/a:v1 --runtime-config big", "runs nothing");
    project.refuses("install provider r.invalid/a", "has no tag");
    assert_eq!(project.run(&format!("{install} -w 100s -r 3")).unwrap(), format!("function/{name} created"));
    let id = PackageKind::Function.kind().named(name);
    let installed = plane.kube.get(&id).unwrap();
    assert!(installed.condition("Healthy").unwrap().is_true());
    assert_eq!(installed.get(&["spec", "revisionHistoryLimit"]), Some(&json!(3)));
    project.refuses(install, "already exists");
    plane.kube.delete(&id);

    let flags = "-m --package-pull-secrets a,b --runtime-config big -w 1ms";
    let registry = block_on(Registry::start(Guard::Plain));
    let install = format!("install provider {}/absent:v1 xpkg-manual {flags}", registry.host());
    project.refuses(&install, "was created, but is not healthy after 1ms");
    let id = PackageKind::Provider.kind().named("xpkg-manual");
    let installed = plane.kube.get(&id).unwrap();
    assert_eq!(installed.text(&["spec", "revisionActivationPolicy"]), Some("Manual"));
    assert_eq!(installed.text(&["spec", "runtimeConfigRef", "name"]), Some("big"));
    assert_eq!(installed.items(&["spec", "packagePullSecrets"]), [json!({"name": "a"}), json!({"name": "b"})]);
    plane.kube.delete(&id);
}
