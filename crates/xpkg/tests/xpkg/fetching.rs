//! ImageConfigs, pull secrets and pull policies.

use std::time::Duration;

use flatplane_object::Kind;
use flatplane_oci::{Credentials, Logins, Reference};
use flatplane_test_support::{
    package::Package,
    registry::{Guard, PASSWORD, USERNAME},
};
use flatplane_xpkg::PullPolicy::{Always, IfNotPresent, Never};
use serde_json::{Value, json};

use crate::{Cluster, FUNCTION, World, assert_fails};

fn with_secret(name: &str) -> Value {
    json!({"registry": {"authentication": {"pullSecretRef": {"name": name}}}})
}

fn docker_config(key: &str, password: &str) -> String {
    json!({"auths": {key: {"username": USERNAME, "password": password}}}).to_string()
}

#[test]
fn the_longest_prefix_wins_for_each_setting_after_the_rewrite() {
    let mut cluster = Cluster::default();
    cluster.image_config("empty", &[""], with_secret("nothing"));
    cluster.image_config("wide", &["a.io/"], json!({"rewriteImage": {"prefix": "wrong.io/"}}));
    cluster.image_config("narrow", &["a", "a.io/acme/"], json!({"rewriteImage": {"prefix": "b.io/copy/"}}));
    cluster.image_config("again", &["b.io/"], json!({"rewriteImage": {"prefix": ""}}));
    cluster.image_config("before", &["a.io/acme/app"], with_secret("old"));
    cluster.image_config("first", &["b.io/"], with_secret("first"));
    cluster.image_config("second", &["b.io/"], with_secret("second"));
    cluster.image_config("run", &["b.io/copy/app"], json!({"runtime": {"configRef": {"name": "big"}}}));
    let locate = |image| flatplane_api::image_config::locate(&cluster.0, image);

    let located = locate("a.io/acme/app:v1").unwrap();
    assert_eq!((located.resolved.as_str(), located.pull_secret.as_deref()), ("b.io/copy/app:v1", Some("first")));
    let applied: Vec<_> = located.applied.iter().map(|it| format!("{} {}", it.name, it.reason)).collect();
    assert_eq!(applied, ["narrow RewriteImage", "first SetImagePullSecret"]);
    let (by, config) = located.runtime_config.unwrap();
    assert_eq!([by.name, by.reason, config.name], ["run", "ConfigureRuntime", "big"]);

    assert!(locate("c.io/app:v1").unwrap().applied.is_empty());
    assert!(locate("b.io/app:v1").unwrap_err().to_string().contains("again is not valid"));
}

#[test]
fn keys_of_pull_secrets_match_as_for_a_pod() {
    let mut logins = Logins::default();
    let keys =
        ["https://r.io/v1/", "r.io/team", "r.io/team/a/", "*.r.io", "eu.r.io", "*.io", "x-*.*.r.io:5000", "o.io/t"];
    for key in keys {
        logins.add(docker_config(key, key).as_bytes()).unwrap();
        logins.add(docker_config(key, "later").as_bytes()).unwrap();
    }
    for (image, key) in [
        ("r.io/app", Some("https://r.io/v1/")),
        ("r.io/teams/app", Some("https://r.io/v1/")),
        ("r.io/team/app", Some("r.io/team")),
        ("r.io/team/a", Some("r.io/team/a/")),
        ("us.r.io/app", Some("*.r.io")),
        ("eu.r.io/app", Some("eu.r.io")),
        ("x-1.eu.r.io:5000/app", Some("x-*.*.r.io:5000")),
        ("x-1.eu.r.io/app", None),
        ("us.r.io:5000/app", None),
        ("other.io/app", None),
        ("o.io/app", None),
    ] {
        let image: Reference = image.parse().unwrap();
        let expected = key.map(|key| Credentials::basic(USERNAME, key));
        assert_eq!(logins.for_image(&image).get(&image.host), expected.as_ref(), "{image}");
    }
}

#[tokio::test]
async fn credentials_come_from_the_package_an_image_config_or_the_engines_account() {
    let mut world = World::new(Guard::PlainPassword).await;
    Package::new(FUNCTION).push(&world.registry, "acme/app", "v1").await;
    let (host, name) = (world.registry.host().to_owned(), world.name("acme/app:v1"));
    world.cluster.secret("good", ".dockerconfigjson", &docker_config(&host, PASSWORD));
    world.cluster.secret("bad", ".dockerconfigjson", &docker_config(&host, "guess"));
    world.cluster.secret("odd", "token", "");

    world.get_with(&name, &["missing", "good", "bad"], IfNotPresent).await.unwrap();
    // That it is cached is no title to it.
    assert_fails(world.get_with(&name, &[], IfNotPresent).await, "needs credentials");
    assert_fails(world.get_with(&name, &["bad"], IfNotPresent).await, "refused the credentials");
    assert_fails(world.get_with(&name, &["odd"], IfNotPresent).await, "it has no key .dockerconfigjson");

    world.cluster.image_config("move", &["r.invalid"], json!({"rewriteImage": {"prefix": host}}));
    world.cluster.image_config("login", &[&host], with_secret("good"));
    world.get_with("r.invalid/acme/app:v1", &[], IfNotPresent).await.unwrap();
    assert_eq!(world.fetcher().tags(&world.cluster, "r.invalid/acme/app").await.unwrap().value, ["v1"]);

    world.cluster.image_config("login", &["elsewhere"], json!({}));
    let account = Kind::new("v1", "ServiceAccount").in_namespace(Some("system"), "engine");
    world.cluster.put(&account, "imagePullSecrets", json!([{"name": "odd"}, {"name": "good"}]));
    world.get("acme/app:v1").await.unwrap();
}

#[tokio::test]
async fn pull_policies_and_outages() {
    let mut world = World::new(Guard::Plain).await;
    let (name, fetcher) = (world.name("app:v1"), world.fetcher());
    let digest = Package::new(FUNCTION).push(&world.registry, "app", "v1").await;
    assert_fails(world.get_with(&name, &[], Never).await, "packagePullPolicy is Never");
    assert_eq!(world.registry.pulls().await, 0);
    assert!(fetcher.resolve(&world.cluster, &name, &[], IfNotPresent).await.unwrap().moved.is_none());

    let resolved = fetcher.resolve(&world.cluster, &name, &[], Always).await.unwrap();
    assert_eq!(format!("sha256:{}", resolved.hash()), digest);
    Package::new(&FUNCTION.replace("app", "newer")).push(&world.registry, "app", "v1").await;
    tokio::time::timeout(Duration::from_secs(60), resolved.moved.unwrap()).await.unwrap();
    world.get("app:v1").await.unwrap();

    world.registry.stop();
    for policy in [IfNotPresent, Always, Never] {
        assert_eq!(world.get_with(&name, &[], policy).await.unwrap().meta.name, "newer");
    }
    assert!(world.get("app:v2").await.unwrap_err().is_outage());
}
