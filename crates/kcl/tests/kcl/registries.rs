//! Modules in registries: trust, credentials, tags that move, and what is asked of the registry.

use std::{fs, sync::mpsc};

use flatplane_kcl::{Files, Spec, oci::Policy};
use flatplane_test_support::{
    registry::{Guard, Registry},
    web::{Response, Server},
};
use futures::future::join_all;
use parking_lot::Mutex;
use tempfile::TempDir;

use crate::fixture::{Loader, depending_on, eager, insecure, login, manifest, module, spec, until_moved, write};

/// Puts `app` in one registry and the `lib` that it needs in another, and returns the source.
async fn publish(apps: &Registry, libs: &Registry) -> String {
    libs.push("lib", "1.0.0", &module("lib", "", "v = 1").gzip()).await;
    let dependency = format!("lib = {{ oci = 'oci://{}/lib', tag = '1.0.0' }}", libs.host());
    apps.push("app", "1.0.0", &module("app", &dependency, "import lib\nv = lib.v + 1")).await;
    format!("oci://{}/app:1.0.0", apps.host())
}

fn trusting(registry: &Registry) -> Policy {
    Policy { ca_bundle: Some(registry.ca_bundle().to_owned()), ..Policy::default() }
}

#[tokio::test]
async fn the_annotation_covers_the_source_while_its_dependency_keeps_verified_tls() {
    let (plain, private) = tokio::join!(Registry::start(Guard::Plain), Registry::start(Guard::TlsPassword));
    let source = publish(&plain, &private).await;
    let step = Spec { login: login(&format!("https://{}/v2/", private.host())), ..insecure(&source) };

    let loader = Loader::new(trusting(&private));
    assert_eq!(loader.v(&step).await, 2);
    let advice = "set the annotation krm.kcl.dev/allow-insecure-source: \"true\"";
    loader.refuses(&Spec { allow_insecure_source: false, ..step.clone() }, &[advice]).await;

    let (sources, loaded) = Loader::new(Policy::default()).load(&step).await;
    assert!(loaded.unwrap_err().contains(&format!("{} is signed by an unknown authority", private.host())));
    assert_eq!(sources.iter().map(|source| &source.name).collect::<Vec<_>>(), [&source]);

    let forbidding = Loader::new(Policy { allow_opt_in: false, ..trusting(&private) });
    forbidding.refuses(&step, &["forbidden"]).await;
}

#[tokio::test]
async fn plain_http_reaches_a_dependency_only_in_the_sources_own_registry() {
    let (own, other) = tokio::join!(Registry::start(Guard::Plain), Registry::start(Guard::Plain));
    let loader = Loader::new(eager());
    assert_eq!(loader.v(&insecure(publish(&own, &own).await)).await, 2);

    let advice = ["covers only the source's own registry", &format!("--insecure-registry {}", other.host())];
    loader.refuses(&insecure(publish(&own, &other).await), &advice).await;
    let inline = depending_on(&format!("{{ oci = 'oci://{}/lib', tag = '1.0.0' }}", other.host()));
    loader.refuses(&Spec { allow_insecure_source: true, ..inline }, &advice).await;
}

#[tokio::test]
async fn a_login_covers_source_and_dependencies_and_no_other_caller() {
    let registry = Registry::start(Guard::TlsToken).await;
    let (source, host) = (publish(&registry, &registry).await, registry.host());
    let loader = Loader::new(trusting(&registry));
    for url in ["", host, &format!("https://{host}"), &format!("oci://{host}/app")] {
        assert_eq!(loader.v(&Spec { login: login(url), ..spec(&source) }).await, 2, "{url}");
    }
    let digest = &loader.sources(&Spec { login: login(""), ..spec(&source) }).await[0].resolved;
    for source in [source.clone(), format!("oci://{host}/app@{digest}")] {
        loader.refuses(&spec(&source), &["needs credentials"]).await;
        loader.refuses(&Spec { login: login("127.0.0.1:0"), ..spec(&source) }, &["needs credentials"]).await;
    }
}

#[tokio::test]
async fn pulls_once_and_then_asks_nothing() {
    let mut registry = Registry::start(Guard::Plain).await;
    let step = insecure(publish(&registry, &registry).await);
    let loader = Loader::new(Policy { recheck: std::time::Duration::from_secs(3600), ..Policy::default() });
    let loads = join_all((0..20).map(|_| loader.load(&step))).await;
    let programs = loads.into_iter().map(|(_, loaded)| loaded.unwrap().program).collect::<Vec<_>>();
    assert!(programs.iter().all(|program| program.identity == programs[0].identity));
    assert_eq!((programs[0].readable.len(), registry.pulls().await), (2, 2));

    let asked = registry.requests().await;
    assert_eq!(loader.v(&step).await, 2);
    assert_eq!(registry.requests().await, asked);

    fs::remove_dir_all(&programs[0].packages["lib"]).unwrap();
    assert!(loader.load(&step).await.1.unwrap().program.packages["lib"].join("main.k").exists());

    registry.stop();
    assert_eq!(loader.restart(eager()).v(&step).await, 2);
}

#[tokio::test]
async fn a_moved_tag_and_a_new_version_are_noticed_but_a_digest_stays() {
    let registry = Registry::start(Guard::Plain).await;
    let (loader, name) = (Loader::new(eager()), format!("oci://{}/app", registry.host()));
    let first = registry.push("app", "1.0.0", &module("app", "", "v = 1")).await;
    let [tagged, latest, pinned] = [":1.0.0", "", &format!("@{first}")].map(|end| insecure(format!("{name}{end}")));
    let before = loader.sources(&tagged).await.remove(0);
    assert_eq!((&before.name, &before.resolved), (&tagged.source, &first));

    registry.push("app", "1.0.0", &module("app", "", "v = 2")).await;
    until_moved(&before).await;
    assert_eq!(loader.v(&tagged).await, 2);

    let before = loader.sources(&latest).await.remove(0);
    registry.push("app", "1.1.0", &module("app", "", "v = 3")).await;
    until_moved(&before).await;
    assert_eq!(loader.v(&latest).await, 3);

    assert_eq!(loader.v(&pinned).await, 1);
    assert!(loader.sources(&pinned).await[0].moved.is_none());
}

#[tokio::test]
async fn asks_for_independent_dependencies_at_once() {
    // The first request is answered only when the second has come.
    let (arrived, wait) = mpsc::channel();
    let wait = Mutex::new(wait);
    let server = Server::start(None, move |request| {
        let met = match request.target.as_str() {
            "/v2/a/manifests/1" => wait.lock().recv_timeout(std::time::Duration::from_secs(20)).is_ok(),
            "/v2/b/manifests/1" => arrived.send(()).and(arrived.send(())).is_ok(),
            _ => return Response::new(200, ""),
        };
        Response::new(if met { 404 } else { 500 }, "")
    });
    let loader = Loader::new(Policy { insecure: vec![server.host().parse().unwrap()], ..Policy::default() });
    let dependencies = ["a", "b"].map(|name| format!("{name} = {{ oci = 'oci://{}/{name}:1' }}\n", server.host()));
    loader
        .refuses(&Spec { dependencies: dependencies.concat(), ..spec("v = 1") }, &["wants a", "does not exist"])
        .await;
}

#[tokio::test]
async fn limits_the_depth_and_the_count_of_dependencies() {
    let (folder, loader) = (TempDir::new().unwrap(), Loader::of_files(Files::Any));
    let path = |at: usize| format!("m{at} = {{ path = '{}/{at}' }}\n", folder.path().display());
    for at in 0..=33 {
        let next = if at < 33 { path(at + 1) } else { String::new() };
        write(folder.path(), &[(&format!("{at}/kcl.mod"), &manifest("m", "1", &next))]);
    }
    assert_eq!(loader.sources(&Spec { dependencies: path(2), ..spec("v = 1") }).await.len(), 32);
    loader.refuses(&Spec { dependencies: path(1), ..spec("v = 1") }, &["at most 32 deep"]).await;
    loader.refuses(&Spec { dependencies: (0..257).map(path).collect(), ..spec("v = 1") }, &["at most 256"]).await;
}
