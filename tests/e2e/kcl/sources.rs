//! Modules in real registries: trust, credentials, the cache, and tags that move.

use std::{fs, sync::Arc};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use flatplane_object::{Id, Kind};
use flatplane_test_support::registry::{Guard, Module, PASSWORD, Registry, USERNAME};
use serde_json::{Value, json};

use super::{PACKAGE, kcl, showing};
use crate::{harness::*, render::case::*};

const ANNOTATION: &str = "krm.kcl.dev/allow-insecure-source";
const RESOLVED: &str = "flatplane.dev/SourcesResolved";

/// A plain registry with the module `app`, which depends on `names` in a guarded one, which depends on `words` there.
struct Registries {
    plain: Registry,
    guarded: Registry,
}

fn manifest(name: &str, dependency: Option<(&str, &Registry)>) -> String {
    let dependency = dependency.map(|(name, registry)| {
        format!("{name} = {{ oci = \"oci://{}/team/{name}\", tag = \"1.0.0\" }}", registry.host())
    });
    format!("[package]\nname = \"{name}\"\nversion = \"1.0.0\"\n\n[dependencies]\n{}\n", dependency.unwrap_or_default())
}

impl Registries {
    fn start(guard: Guard) -> Self {
        let (plain, guarded) = block_on(async { tokio::join!(Registry::start(Guard::Plain), Registry::start(guard)) });
        for (name, dependency, code) in [
            ("words", None, "word = 'hello'"),
            ("names", Some(("words", &guarded)), "import words\ngreeting = words.word"),
        ] {
            let module = Module::new(&[("kcl.mod", &manifest(name, dependency)), ("main.k", code)]);
            block_on(guarded.push(&format!("team/{name}"), "1.0.0", &module));
        }
        let registries = Self { plain, guarded };
        registries.publish("names.greeting");
        registries
    }

    /// Moves the tag of `app` to a program that shows this expression, and returns its digest.
    fn publish(&self, value: &str) -> String {
        let (manifest, code) = (manifest("app", Some(("names", &self.guarded))), showing("import names", value));
        block_on(self.plain.push("app", "1.0.0", &Module::new(&[("kcl.mod", &manifest), ("main.k", &code)]).gzip()))
    }

    fn source(&self) -> String {
        format!("oci://{}/app:1.0.0", self.plain.host())
    }

    /// A step that runs `app`, with the annotation and without credentials.
    fn anonymous(&self) -> Value {
        let mut step = kcl(json!({"source": self.source()}));
        step["input"]["metadata"] = json!({"annotations": {ANNOTATION: "true"}});
        step
    }

    fn with_login(&self) -> Value {
        let mut step = self.anonymous();
        let url = format!("https://{}", self.guarded.host());
        step["input"]["spec"]["credentials"] = json!({"url": url, "username": USERNAME, "password": PASSWORD});
        step
    }

    fn trust(&self) -> String {
        format!("--ca-bundle-path={}", self.guarded.ca_bundle().display())
    }

    fn docker_config(&self) -> String {
        json!({"auths": {self.guarded.host(): {"auth": BASE64_STANDARD.encode(format!("{USERNAME}:{PASSWORD}"))}}})
            .to_string()
    }
}

fn case(name: &str, step: Value) -> Case {
    let case = Case::new(name);
    let function = json!({"apiVersion": "pkg.crossplane.io/v1", "kind": "Function", "metadata": {"name": "kcl"}, "spec": {"package": PACKAGE}});
    case.write("functions.yaml", function.to_string());
    case.compose([step]);
    case
}

/// An engine with a cache of its own.
fn engine(plane: &Arc<Plane>, flags: &[&str]) -> Engine {
    plane.engine_with(&[flags, &["--source-recheck-interval=300ms"]].concat(), &own_cache(&plane.dir))
}

/// Field faults 17 and 18.
#[test]
fn render_permits_plain_http_to_the_sources_registry_alone() {
    let registries = Registries::start(Guard::TlsPassword);
    let (case, trust) = (case("kcl-trust", registries.with_login()), registries.trust());
    let digest = registries.publish("names.greeting");

    case.refuses(&[], &[registries.guarded.host(), "unknown authority", "SSL_CERT_FILE", "--ca-bundle-path"]);
    let rendered = case.render(&[&trust]);
    assert_eq!(rendered.of_kind("ConfigMap")["data"]["value"], "hello");
    assert_mentions(&rendered.notes, &[&format!("{} at {digest}", registries.source())]);
    assert!(!rendered.text.contains(RESOLVED), "Crossplane's render prints no such condition");

    // That all is cached now changes nothing for a step that lacks a permission.
    case.refuses(&[], &["unknown authority"]);
    case.refuses(&[&trust, "--forbid-insecure-sources"], &["the operator has forbidden", "--insecure-registry"]);
    case.render(&[&trust, "--forbid-insecure-sources", "--insecure-registry", registries.plain.host()]);
    case.edit("composition.yaml", r#"source":"true""#, r#"source":true"#);
    assert_eq!(case.render(&[&trust]).text, rendered.text);
    case.edit("composition.yaml", r#"source":true"#, r#"source":"false""#);
    case.refuses(&[&trust], &["plain HTTP", &format!("{ANNOTATION}: \"true\"")]);
    case.compose([registries.anonymous()]);
    case.refuses(&[&trust], &[registries.guarded.host(), "needs credentials"]);

    case.write("docker/config.json", registries.docker_config());
    let mut command = case.command(&[]);
    command.env("DOCKER_CONFIG", case.0.join("docker")).env("SSL_CERT_FILE", registries.guarded.ca_bundle());
    assert_eq!(String::from_utf8(command.output().unwrap().stdout).unwrap(), rendered.text);
}

#[test]
fn a_dependency_that_is_offered_over_plain_http_is_refused() {
    let registries = Registries::start(Guard::PlainPassword);
    let (case, host) = (case("kcl-plain", registries.with_login()), registries.guarded.host());
    let complaint = format!("--insecure-registry {host}");
    case.refuses(&[], &["names", &complaint]);

    let world = World::new("kcl-plain").with_kcl();
    world.unsynced(&world.run("app", registries.with_login()), &complaint);
    assert_eq!(block_on(registries.guarded.requests()), [""; 0], "not even the password was sent");
    case.render(&["--insecure-registry", host]);
}

#[test]
fn a_bare_version_comes_from_the_default_registrys_mirror() {
    let mirror = block_on(Registry::start(Guard::Plain));
    let module = Module::new(&[("kcl.mod", &manifest("words", None)), ("main.k", "word = 'mirrored'")]);
    block_on(mirror.push("copy/words", "1.0.0", &module));
    let spec = json!({"source": showing("import words", "words.word"), "dependencies": "words = \"1.0.0\""});
    let case = case("kcl-mirror", kcl(spec));
    let flags = [
        format!("--registry-mirror=modules.test/kcl-lang={}/copy", mirror.host()),
        format!("--insecure-registry={}", mirror.host()),
    ];
    let output = case.command(&[&flags[0], &flags[1]]).env("KPM_REG", "modules.test").output().unwrap();
    assert_mentions(&String::from_utf8_lossy(&[output.stdout, output.stderr].concat()), &["value: mirrored"]);
}

/// Field faults 16 and 17.
#[test]
fn a_module_is_pulled_once_followed_when_its_tag_moves_and_outlasts_its_registry() {
    let (mut registries, plane) = (Registries::start(Guard::TlsPassword), Plane::start("kcl-tags"));
    let untrusting = engine(&plane, &[]);
    let world = World::on(&plane, "tags").with_kcl();
    world.compose("App", [registries.with_login()]);
    let apps: Vec<Id> = (0..12).map(|n| world.composite(&world.id("App", &format!("app-{n}")), json!({}))).collect();
    let unknown = format!("the certificate of {} is signed by an unknown authority", registries.guarded.host());
    world.unsynced(&apps[0], &unknown);
    untrusting.stop();

    let trusting = engine(&plane, &[&registries.trust()]);
    apps.iter().for_each(|app| world.shows(app, "hello"));
    assert_eq!([&registries.plain, &registries.guarded].map(|registry| block_on(registry.pulls())), [1, 2]);

    // Looking at a tag again wakes nobody, until it has moved.
    trusting.wait_until_idle("composite/");
    let looks = || block_on(registries.plain.requests()).len();
    let (looked, reconciled) = (looks(), trusting.reconciles("composite/"));
    until(looks, |now| *now >= looked + 3);
    assert_eq!(trusting.reconciles("composite/"), reconciled);
    let digest = registries.publish("names.greeting + ' again'");
    apps.iter().for_each(|app| world.shows(app, "hello again"));
    world.condition(&apps[0], RESOLVED, true, &format!("{} at {digest}", registries.source()));
    assert_eq!([&registries.plain, &registries.guarded].map(|registry| block_on(registry.pulls())), [2, 2]);

    let child = world.exists(&world.map("app-0"));
    let broken = registries.publish("names.absent");
    assert_mentions(&world.unsynced(&apps[0], "absent"), &[&registries.source(), "main.k:7"]);
    world.condition(&apps[0], RESOLVED, true, &broken);
    registries.publish("option('params').oxr.spec.n");
    world.patch(&apps[0], json!({"spec": {"n": "mended"}}));
    world.shows(&apps[0], "mended");
    world.assert_alive(&child);

    registries.plain.stop();
    registries.guarded.stop();
    world.patch(&apps[0], json!({"spec": {"n": "down"}}));
    world.shows(&apps[0], "down");
    trusting.stop();
    let _restarted = engine(&plane, &[&registries.trust()]);
    world.patch(&apps[0], json!({"spec": {"n": "restarted"}}));
    world.shows(&apps[0], "restarted");

    world.compose("App", [kcl(json!({"source": showing("", "'inline'")}))]);
    world.shows(&apps[0], "inline");
    world.wait(&apps[0], |app| app.condition(RESOLVED).is_none());
}

/// Field fault 18.
#[test]
fn credentials_serve_only_the_composition_that_has_them() {
    let (registries, plane) = (Registries::start(Guard::TlsToken), Plane::start("kcl-credentials"));
    let engine = engine(&plane, &[&registries.trust()]);
    let world = World::on(&plane, "credentials").with_kcl();
    world.shows(&world.run("input", registries.with_login()), "hello");
    let anonymous = world.run("anonymous", registries.anonymous());
    world.unsynced(&anonymous, "needs credentials");

    let secret = world.core("Secret", "login");
    let login = |password| json!({"url": registries.guarded.host(), "username": USERNAME, "password": password});
    world.put(&secret, "stringData", login("a wrong password"));
    let mut step = registries.anonymous();
    let reference = json!({"namespace": world.name, "name": "login"});
    step["credentials"] = json!([{"name": "kcl-registry", "source": "Secret", "secretRef": reference}]);
    let app = world.run("step", step);
    world.unsynced(&app, "refused the credentials");
    world.put(&secret, "stringData", login(PASSWORD));
    world.shows(&app, "hello");

    let pull = Kind::secret().in_namespace(Some("crossplane-system"), "pull");
    world
        .patch(&world.function("kcl", PACKAGE, json!({})), json!({"spec": {"packagePullSecrets": [{"name": "pull"}]}}));
    world.put(&pull, "stringData", json!({"other": "x"}));
    world.unsynced(&anonymous, "it has no key .dockerconfigjson");
    world.put(&pull, "stringData", json!({".dockerconfigjson": registries.docker_config()}));
    world.shows(&anonymous, "hello");

    assert_eq!(block_on(registries.guarded.pulls()), 2);
    assert!(!engine.process.output().contains(PASSWORD));
}

#[test]
fn the_manual_quotes_the_api_servers_refusal_of_an_unquoted_true() {
    let world = World::new("kcl-unquoted");
    let mut step = kcl(json!({"source": "a = 1"}));
    step["input"]["metadata"] = json!({"annotations": {ANNOTATION: true}});
    let refusal = world.refusal(&world.composition("unquoted", "App", [step]));
    let manual = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/kcl.md")).unwrap();
    let quoted = manual.split("```text\n").find(|block| block.contains("Invalid value")).unwrap();
    let quoted = quoted.split("```").next().unwrap().replace('\n', " ");
    assert_mentions(&refusal, &quoted.split("...").map(str::trim).collect::<Vec<_>>());
}
