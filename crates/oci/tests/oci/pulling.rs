//! Pulling from a real registry and pushing to it: how often it is asked, and who is told what.

use std::{collections::BTreeMap, fs, time::Duration};

use flatplane_oci::{Artifact, Blob, Client, Credentials, Error, Policy};
use flatplane_test_support::registry::{Guard, IDENTITY_TOKEN, Module, Registry, USERNAME};
use futures::{FutureExt, future::join_all};
use serde_json::json;

use crate::{anonymous, client, holding, insecure, login, module, pull, reference, soon, tree, trusting};

#[tokio::test(flavor = "multi_thread")]
async fn many_callers_and_clients_cause_one_pull() {
    let registry = Registry::start(Guard::Plain).await;
    let (host, access) = (registry.host(), anonymous());
    let digest = registry.push("app", "1", &module("one")).await;
    let (first, folder) = client(insecure(&[host]));
    let clients = [first, Client::new(insecure(&[host]), folder.path())];

    for _ in 0..2 {
        let texts = join_all(clients.iter().cycle().take(200).map(|client| pull(client, host, "app:1", &access))).await;
        assert!(texts.iter().all(|text| text.as_deref() == Ok("one")), "{texts:?}");
    }
    assert_eq!(registry.pulls().await, 1);
    assert!(registry.requests().await.len() <= 5, "{:?}", registry.requests().await);
    assert_eq!(clients[0].resolve(&reference(host, "app:1"), &access).await.unwrap().value.as_str(), digest);
}

#[tokio::test]
async fn a_failure_is_shared_and_says_what_is_missing() {
    let registry = Registry::start(Guard::Plain).await;
    let (host, (client, _folder)) = (registry.host(), client(insecure(&[registry.host()])));
    let access = anonymous();
    for failed in join_all((0..1000).map(|_| pull(&client, host, "app:2", &access))).await {
        assert_eq!(failed.unwrap_err().to_string(), format!("{host}/app:2 does not exist"));
    }
    assert_eq!(registry.requests().await, ["HEAD /v2/app/manifests/2 404", "GET /v2/app/manifests/2 404"]);
    let failed = client.tags(&reference(host, "app"), &access).await.unwrap_err();
    assert_eq!(failed.to_string(), format!("the repository {host}/app does not exist"));
}

#[tokio::test]
async fn a_moved_tag_and_a_new_one_wake_their_watchers() {
    let registry = Registry::start(Guard::Plain).await;
    let (host, access) = (registry.host(), anonymous());
    let (client, _folder) = client(Policy { recheck: Duration::from_millis(50), ..insecure(&[host]) });
    registry.push("app", "1", &module("old")).await;
    let app = reference(host, "app:1");
    let (tag, tags) = (client.resolve(&app, &access).await.unwrap(), client.tags(&app, &access).await.unwrap());
    assert_eq!(tags.value, ["1"]);

    registry.push("app", "1", &module("new").gzip()).await;
    soon(tag.moved).await;
    assert_eq!(pull(&client, host, "app:1", &access).await.unwrap(), "new");
    assert_eq!(pull(&client, host, &format!("app:1@{}", tag.value), &access).await.unwrap(), "old");
    assert!(tags.moved.clone().now_or_never().is_none());

    registry.push("app", "2", &module("next")).await;
    soon(tags.moved).await;
    assert_eq!(client.tags(&app, &access).await.unwrap().value, ["1", "2"]);
}

#[tokio::test]
async fn the_cache_serves_only_those_whom_the_registry_served() {
    let mut registry = Registry::start(Guard::TlsToken).await;
    let host = &registry.host().to_owned();
    let pinned = format!("app@{}", registry.push("app", "1", &module("private")).await);
    let (client, folder) = client(trusting(&registry));
    let token = holding(host, Credentials::IdentityToken(IDENTITY_TOKEN.to_owned()));
    let wrong = holding(host, Credentials::basic(USERNAME, "guess"));

    for path in ["app:1", &pinned] {
        assert_eq!(pull(&client, host, path, &login(host)).await.unwrap(), "private");
        assert_eq!(pull(&client, host, path, &token).await.unwrap(), "private");
        assert!(matches!(pull(&client, host, path, &anonymous()).await, Err(Error::NeedsCredentials { .. })));
        assert!(matches!(pull(&client, host, path, &wrong).await, Err(Error::CredentialsRefused { .. })));
    }
    let elsewhere = pull(&client, host, &format!("public/{pinned}"), &anonymous()).await;
    assert!(matches!(elsewhere, Err(Error::NotFound { .. })), "{elsewhere:?}");
    assert_eq!(registry.pulls().await, 1);

    registry.stop();
    let restarted = Client::new(trusting(&registry), folder.path());
    for path in ["app:1", &pinned] {
        assert_eq!(pull(&restarted, host, path, &login(host)).await.unwrap(), "private");
        for access in [&anonymous(), &wrong] {
            let failed = pull(&restarted, host, path, access).await.unwrap_err();
            assert_eq!(failed.to_string(), format!("{host} is unreachable: the connection was refused"));
        }
    }
}

#[tokio::test]
async fn anybody_gets_a_token_for_what_is_public() {
    let registry = Registry::start(Guard::TlsToken).await;
    registry.push("public/app", "latest", &module("free")).await;
    let (client, _folder) = client(trusting(&registry));
    assert_eq!(pull(&client, registry.host(), "public/app", &anonymous()).await.unwrap(), "free");
    assert_eq!(registry.requests().await.iter().filter(|request| request.ends_with(" 401")).count(), 1);
}

#[tokio::test]
async fn a_deleted_cache_is_filled_again() {
    let registry = Registry::start(Guard::Plain).await;
    let (host, (client, folder)) = (registry.host(), client(insecure(&[registry.host()])));
    registry.push("app", "1", &module("one")).await;
    let held = tree(&client, &reference(host, "app:1"), &anonymous()).await.unwrap();
    for doomed in [held.path(), folder.path()] {
        fs::remove_dir_all(doomed).unwrap();
        assert!(!held.exists());
        assert_eq!(pull(&client, host, "app:1", &anonymous()).await.unwrap(), "one");
    }
    assert_eq!(registry.pulls().await, 3);
}

#[tokio::test]
async fn mirrors_come_first_and_use_their_own_credentials() {
    let (mut origin, mirror) = (Registry::start(Guard::Plain).await, Registry::start(Guard::PlainPassword).await);
    let host = &origin.host().to_owned();
    for repository in ["team/app", "team/rare", "teams/app"] {
        origin.push(repository, "1", &module("origin")).await;
    }
    mirror.push("copies/app", "1", &module("mirror")).await;
    let mirrors = vec![format!("{host}/team=http://{}/copies/", mirror.host()).parse().unwrap()];
    let (client, _folder) = client(Policy { mirrors, ..insecure(&[host, mirror.host()]) });

    assert_eq!(pull(&client, host, "team/app:1", &login(mirror.host())).await.unwrap(), "mirror");
    assert_eq!(origin.requests().await, [""; 0]);
    assert_eq!(pull(&client, host, "team/rare:1", &login(mirror.host())).await.unwrap(), "origin");
    assert_eq!(pull(&client, host, "teams/app:1", &login(mirror.host())).await.unwrap(), "origin");
    // The mirror would take the origin's password, if it were sent.
    assert_eq!(pull(&client, host, "team/app:1", &login(host)).await.unwrap(), "origin");

    origin.stop();
    let failed = pull(&client, host, "team/app:1", &anonymous()).await.unwrap_err().to_string();
    assert!(failed.contains(&format!("mirror failed too: {}/copies/app needs credentials", mirror.host())), "{failed}");
}

#[tokio::test]
async fn what_is_pushed_is_pulled_layer_over_layer_and_through_an_index() {
    let registry = Registry::start(Guard::TlsToken).await;
    let (host, (client, _folder)) = (registry.host(), client(trusting(&registry)));
    let blob = |data: &[u8]| Blob {
        media_type: "application/vnd.oci.image.layer.v1.tar".to_owned(),
        data: data.to_vec().into(),
        annotations: BTreeMap::new(),
    };
    let layers = vec![blob(module("lower").archive()), blob(Module::new(&[("main.k", "upper")]).gzip().archive())];
    let annotations = BTreeMap::from([("made".to_owned(), "here".to_owned())]);
    let (artifact, app) = (Artifact { config: blob(b"{}"), layers, annotations }, reference(host, "public/app:1"));
    assert!(matches!(client.push(&app, &artifact, &anonymous()).await, Err(Error::NeedsCredentials { .. })));
    let digest = client.push(&app, &artifact, &login(host)).await.unwrap();
    assert_eq!(client.resolve(&app, &anonymous()).await.unwrap().value, digest);

    let attestation = registry.push("public/app", "other", &module("attestation")).await;
    let entry = |digest: &str, os, architecture| {
        let platform = json!({"os": os, "architecture": architecture});
        json!({"mediaType": "application/vnd.oci.image.manifest.v1+json", "digest": digest, "size": 1, "platform": platform})
    };
    let entries = [
        (&*attestation, "unknown", "unknown"),
        (digest.as_str(), "linux", "amd64"),
        (digest.as_str(), "linux", "arm64"),
    ];
    let entries = entries.map(|(digest, os, architecture)| entry(digest, os, architecture));
    let index =
        json!({"schemaVersion": 2, "mediaType": "application/vnd.oci.image.index.v1+json", "manifests": entries});
    let index = registry.push_manifest("public/app", "all", &index).await.parse().unwrap();

    assert_eq!(client.manifest(&app, &index, &anonymous()).await.unwrap().annotations, artifact.annotations);
    assert_eq!(pull(&client, host, "public/app:all", &anonymous()).await.unwrap(), "upper");
    assert!(tree(&client, &app, &anonymous()).await.unwrap().path().join("kcl.mod").exists());
}
