//! The Lock and dependency resolution, with Configurations from a real registry.

use std::{ops::Deref, sync::Arc};

use flatplane_api::{lock, package::PackageKind};
use flatplane_object::{Id, Kind, Object, object};
use flatplane_test_support::{
    package::Package,
    registry::{Guard, PASSWORD, Registry, USERNAME},
};
use serde_json::{Value, json};

use crate::harness::*;

const AUTO_READY: &str = "xpkg.crossplane.io/crossplane-contrib/function-auto-ready";

/// A cluster of its own, since there is one Lock, and two registries.
struct Scene {
    plane: Arc<Plane>,
    flags: Vec<String>,
    registry: Registry,
    other: Registry,
}

impl Deref for Scene {
    type Target = Kube;

    fn deref(&self) -> &Kube {
        &self.plane.kube
    }
}

impl Scene {
    fn start(name: &str, other: Guard, flags: &[&str]) -> (Self, Engine) {
        let (registry, other) = block_on(async { tokio::join!(Registry::start(Guard::Plain), Registry::start(other)) });
        let insecure = format!("--insecure-registry={},{}", registry.host(), other.host());
        let flags = flags.iter().map(ToString::to_string).chain([insecure]).collect();
        let scene = Self { plane: Plane::start(name), flags, registry, other };
        let engine = scene.engine();
        (scene, engine)
    }

    fn engine(&self) -> Engine {
        self.plane.engine_with(&Vec::from_iter(self.flags.iter().map(String::as_str)), &own_cache(&self.plane.dir))
    }

    /// `NAME`, `NAME:TAG` or `NAME@DIGEST` in the first registry.
    fn image(&self, short: &str) -> String {
        format!("{}/acme/{short}", self.registry.host())
    }

    /// Pushes `NAME:TAG`, which wants these of its neighbours.
    fn push(&self, short: &str, wants: &[(&str, &str)]) -> String {
        let wants = wants.iter().map(|(name, version)| json!({"configuration": self.image(name), "version": version}));
        push(&self.registry, short, wants.collect())
    }

    fn install(&self, name: &str, image: &str) -> Id {
        let mut package = Object::new(&configuration(name));
        package.set(&["spec", "package"], image);
        self.apply(&package).id()
    }

    /// Pushes `NAME:TAG` and installs it as `NAME`.
    fn release(&self, short: &str, wants: &[(&str, &str)]) -> Id {
        self.push(short, wants);
        self.install(short.split(':').next().unwrap(), &self.image(short))
    }

    /// Waits until `package` is healthy at `image`, and returns its revision.
    #[track_caller]
    fn healthy(&self, package: &Id, image: &str) -> Object {
        let package = self.wait_for(package, "/status/currentIdentifier", image);
        let revision =
            PackageKind::Configuration.revision_kind().named(package.text(&["status", "currentRevision"]).unwrap());
        self.condition(&revision, "RevisionHealthy", true, "");
        self.condition(&package.id(), "Healthy", true, "");
        self.exists(&revision)
    }

    /// The Lock's entries, each as `SOURCE VERSION`, sorted.
    fn entries(&self) -> Vec<String> {
        let entries = self.exists(&the_lock()).decode::<lock::Lock>().unwrap().packages;
        let mut entries = Vec::from_iter(entries.iter().map(|entry| format!("{} {}", entry.source, entry.version)));
        entries.sort();
        entries
    }

    fn names(&self) -> Vec<String> {
        self.list(&PackageKind::Configuration.kind(), None, "")
            .iter()
            .map(|package| package.name().to_owned())
            .collect()
    }
}

fn push(registry: &Registry, short: &str, depends_on: Value) -> String {
    let (name, tag) = short.split_once(':').unwrap();
    let meta = json!({
        "apiVersion": "meta.pkg.crossplane.io/v1",
        "kind": "Configuration",
        "metadata": {"name": name, "annotations": {"tag": tag}},
        "spec": {"dependsOn": depends_on},
    });
    block_on(Package::new(&meta.to_string()).push(registry, &format!("acme/{name}"), tag))
}

fn configuration(name: &str) -> Id {
    PackageKind::Configuration.kind().named(name)
}

fn the_lock() -> Id {
    lock::kind().named(lock::NAME)
}

#[test]
fn dependencies_are_installed_once_and_then_rest() {
    let (scene, engine) = Scene::start("dependencies", Guard::PlainPassword, &[]);
    let mut function = Object::new(&PackageKind::Function.kind().named("ready"));
    function.set(&["spec", "package"], format!("{AUTO_READY}:v0.7.0"));
    scene.condition(&scene.apply(&function).id(), "Healthy", true, "");

    // The source's own registry is never asked: its tags are listed at the rewritten name, with that name's secret.
    let (private, source) = (scene.other.host(), scene.image("private"));
    push(&scene.other, "private:v1.0.0", json!([]));
    let logins = json!({"auths": {private: {"username": USERNAME, "password": PASSWORD}}});
    let mut secret = Object::new(&Kind::secret().in_namespace(Some("crossplane-system"), "login"));
    secret.set(&["type"], "kubernetes.io/dockerconfigjson");
    secret.set(&["stringData", ".dockerconfigjson"], logins.to_string());
    scene.apply(&secret);
    for (name, spec) in [
        (
            "rewrite",
            json!({"matchImages": [{"prefix": source}], "rewriteImage": {"prefix": format!("{private}/acme/private")}}),
        ),
        (
            "login",
            json!({"matchImages": [{"prefix": private}], "registry": {"authentication": {"pullSecretRef": {"name": "login"}}}}),
        ),
    ] {
        scene.apply(&object! {"apiVersion": "pkg.crossplane.io/v1beta1", "kind": "ImageConfig", "metadata": {"name": name}, "spec": spec});
    }

    let digest = scene.push("pinned:v1.0.0", &[]);
    for tag in ["v1.2.0", "v1.10.0", "v1.11", "v2.0.0"] {
        scene.push(&format!("base:{tag}"), &[("pinned", &digest)]);
    }
    let base = json!({"apiVersion": "pkg.crossplane.io/v1", "kind": "Configuration", "package": scene.image("base")});
    let mut wants =
        json!([base, {"function": AUTO_READY, "version": ">=v0.1.0"}, {"configuration": source, "version": "*"}]);
    wants[0]["version"] = "^1".into();
    push(&scene.registry, "app:v1.0.0", wants);
    let app = scene.install("app", &scene.image("app:v1.0.0"));

    let revision = scene.healthy(&app, &scene.image("app:v1.0.0"));
    let count =
        |name: &str| revision.get(&["status", &format!("{name}Dependencies")]).and_then(Value::as_i64).unwrap_or(0);
    assert_eq!(["found", "installed", "invalid"].map(count), [4, 4, 0]);
    scene.healthy(&configuration("acme-base"), &scene.image("base:v1.10.0"));
    scene.healthy(&configuration("acme-pinned"), &scene.image(&format!("pinned@{digest}")));
    scene.healthy(&configuration("acme-private"), &format!("{source}:v1.0.0"));
    assert_eq!(scene.list(&PackageKind::Function.kind(), None, "").len(), 1);
    scene.condition(&the_lock(), "Resolved", true, "");
    let lock = scene.exists(&the_lock());
    assert!(lock.has_finalizer("lock.pkg.crossplane.io"));
    let entry = lock.items(&["packages"]).iter().find(|entry| entry["source"] == scene.image("base")).unwrap();
    let expected = json!({
        "name": entry["name"], "apiVersion": "pkg.crossplane.io/v1", "kind": "Configuration",
        "source": scene.image("base"), "version": "v1.10.0",
        "dependencies": [{"package": scene.image("pinned"), "type": "Configuration", "constraints": digest}],
    });
    assert_eq!(*entry, expected);

    // An entry in an older form stays, and one whose revision is gone goes.
    engine.stop();
    let mut older = lock.items(&["packages"]).to_vec();
    for entry in older.iter_mut().filter_map(Value::as_object_mut) {
        let kind = entry.remove("apiVersion").and(entry.remove("kind")).unwrap();
        entry.insert("type".into(), kind);
    }
    let ghost = json!({"name": "ghost", "source": scene.image("ghost"), "version": "v1", "dependencies": []});
    scene.patch(&the_lock(), json!({"packages": ([&older[..], &[ghost]].concat())}));
    let engine = scene.engine();
    until(|| engine.reconciles("configurationrevision"), |runs| *runs >= 4.0);
    scene.condition(&the_lock(), "Resolved", true, "");
    engine.wait_until_idle("");
    assert_eq!(scene.exists(&the_lock()).items(&["packages"]), older);

    // A dependency that is deleted comes back, and with upgrades off it is not moved.
    let before = scene.exists(&configuration("acme-base"));
    scene.delete(&before.id());
    scene.wait(&before.id(), |package| package.uid() != before.uid());
    scene.healthy(&before.id(), &scene.image("base:v1.10.0"));
    let eager = scene.release("eager:v1.0.0", &[("base", ">=2")]);
    let why = scene.condition(&eager, "Healthy", false, "dependency upgrades are off").message;
    assert_mentions(&why, &["incompatible with constraint >=2", "wants ^1"]);
    scene.healthy(&app, &scene.image("app:v1.0.0"));
    assert_eq!(scene.names(), ["acme-base", "acme-pinned", "acme-private", "app", "eager"]);
}

/// Field fault 19.
#[test]
fn only_offenders_fail_while_the_rest_resolve_and_upgrade() {
    let (mut scene, _engine) = Scene::start("offenders", Guard::Plain, &["--enable-dependency-version-upgrades"]);
    for tag in ["v1.0.0", "v2.0.0", "v2.1.0", "v3.0.0"] {
        scene.push(&format!("family:{tag}"), &[]);
    }
    let family = scene.install("family", &scene.image("family:v1.0.0"));
    let member = scene.release("member:v1.0.0", &[("family", "v1.0.0")]);
    scene.healthy(&member, &scene.image("member:v1.0.0"));

    let twin = scene.install("twin", &scene.image("family:v1.0.0"));
    let nowhere = format!("sha256:{}", "0".repeat(64));
    scene.push("yang:v1.0.0", &[("yin", "*")]);
    push(&scene.other, "far:v1.0.0", json!([]));
    scene.other.stop();
    let far = format!("{}/acme/far", scene.other.host());
    push(&scene.registry, "stranded:v1.0.0", json!([{"configuration": far, "version": "*"}]));
    let stranded = scene.install("stranded", &scene.image("stranded:v1.0.0"));
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "package": scene.image("yang"), "version": "*"});
    push(&scene.registry, "stray:v1.0.0", json!([namespace]));
    let offenders = [
        (twin, "is already installed as Configuration family"),
        (scene.release("lost:v1.0.0", &[("family", &nowhere)]), "which cannot be had"),
        (scene.release("torn:v1.0.0", &[("family", "sha256:abc")]), "is not a digest"),
        (scene.release("vague:v1.0.0", &[("family", "newest")]), "is not a version constraint"),
        (scene.release("greedy:v1.0.0", &[("family", ">=9")]), "wants >=9, which no tag fits"),
        (scene.release("yin:v1.0.0", &[("yang", "*")]), "dependency cycle"),
        (configuration("acme-yang"), "dependency cycle"),
        (scene.install("stray", &scene.image("stray:v1.0.0")), "Configuration, Function or Provider"),
        (stranded.clone(), "cannot list its tags"),
    ];
    for (offender, why) in &offenders {
        scene.condition(offender, "Healthy", false, why);
    }
    scene.condition(&the_lock(), "Resolved", false, "dependency cycle");

    scene.release("member:v2.0.0", &[("family", "^2")]);
    scene.healthy(&family, &scene.image("family:v2.0.0"));
    scene.healthy(&member, &scene.image("member:v2.0.0"));
    // A family and its member are bumped together.
    scene.install("family", &scene.image("family:v3.0.0"));
    scene.release("member:v3.0.0", &[("family", "v3.0.0")]);
    scene.healthy(&family, &scene.image("family:v3.0.0"));
    scene.healthy(&member, &scene.image("member:v3.0.0"));
    scene.condition(&offenders[0].0, "Healthy", false, offenders[0].1);

    block_on(scene.other.restart());
    scene.healthy(&stranded, &scene.image("stranded:v1.0.0"));
    let mut installed = scene.names();
    installed.retain(|name| name.starts_with("acme-"));
    assert_eq!(installed, ["acme-far", "acme-yang"]);
    assert_eq!(scene.entries().iter().filter(|entry| entry.contains("/family ")).count(), 1);
}

/// Field fault 20.
#[test]
fn a_changed_registry_replaces_the_entry() {
    let (scene, _engine) = Scene::start("moved", Guard::Plain, &[]);
    let app = scene.release("app:v1.0.0", &[]);
    let before = scene.healthy(&app, &scene.image("app:v1.0.0"));

    push(&scene.other, "app:v1.0.0", json!([]));
    let source = format!("{}/acme/app", scene.other.host());
    scene.install("app", &format!("{source}:v1.0.0"));
    until(|| scene.entries(), |entries| *entries == [format!("{source} v1.0.0")]);
    assert_eq!(scene.healthy(&app, &format!("{source}:v1.0.0")).uid(), before.uid());
    scene.condition(&the_lock(), "Resolved", true, "");

    scene.delete(&app);
    scene.wait(&the_lock(), |lock| {
        lock.items(&["packages"]).is_empty()
            && !lock.has_finalizer("lock.pkg.crossplane.io")
            && lock.conditions().count() == 0
    });
}
