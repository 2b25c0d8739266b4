//! Registries that redirect, paginate, expire tokens or send the wrong bytes.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use flatplane_oci::{Digest, Error, Policy};
use flatplane_test_support::web::{Request, Response, Server};
use serde_json::json;

use crate::{anonymous, client, insecure, login, module, pull, reference};

fn manifest(text: &str) -> String {
    let layer = module(text);
    json!({"layers": [{"digest": Digest::of(layer.archive()), "size": layer.archive().len()}]}).to_string()
}

/// The least that a registry can do: it has one module, and no HEAD.
fn serve(request: &Request) -> Response {
    match request.method.as_str() {
        "HEAD" => Response::new(405, ""),
        _ if request.target.contains("/blobs/") => Response::new(200, module("one").archive()),
        _ => Response::new(200, manifest("one")),
    }
}

fn challenge(header: &str) -> Response {
    Response::new(401, "").with("www-authenticate", header)
}

fn bearer(tokens: &Server) -> String {
    format!(r#"Bearer realm="http://{}/token""#, tokens.host())
}

/// Issues the tokens 0, 1, 2 and so on.
fn token_service(life: u64) -> Server {
    let issued = AtomicUsize::new(0);
    Server::start(None, move |_| {
        Response::new(200, json!({"token": issued.fetch_add(1, SeqCst).to_string(), "expires_in": life}).to_string())
    })
}

#[tokio::test]
async fn every_request_carries_the_user_agent() {
    let registry = Server::start(None, serve);
    let (client, _folder) = client(Policy { user_agent: "ours/1".to_owned(), ..insecure(&[registry.host()]) });
    pull(&client, registry.host(), "app:1", &anonymous()).await.unwrap();
    assert!(registry.requests().iter().all(|request| request.headers["user-agent"] == "ours/1"));
}

#[tokio::test]
async fn a_refused_token_is_renewed_once() {
    for status in [401, 403] {
        let (tokens, oldest_good) = (token_service(300), Arc::new(AtomicUsize::new(0)));
        let (header, oldest) = (bearer(&tokens), Arc::clone(&oldest_good));
        let registry = Server::start(None, move |request| match request.authorization() {
            None => challenge(&header),
            Some(token) if token["Bearer ".len()..].parse::<usize>().unwrap() >= oldest.load(SeqCst) => serve(request),
            Some(_) => Response::new(status, ""),
        });
        let host = registry.host();
        let (client, _folder) = client(Policy { recheck: Duration::ZERO, ..insecure(&[host, tokens.host()]) });
        for (oldest, issued, works) in [(0, 1, true), (0, 1, true), (1, 2, true), (99, 3, false)] {
            oldest_good.store(oldest, SeqCst);
            let pulled = pull(&client, host, "app:1", &login(host)).await;
            assert_eq!((pulled.is_ok(), tokens.requests().len()), (works, issued), "{pulled:?}");
        }
    }
}

#[tokio::test]
async fn an_expired_token_is_not_sent() {
    let tokens = token_service(0);
    let header = bearer(&tokens);
    let registry =
        Server::start(None, move |it| if it.authorization().is_some() { serve(it) } else { challenge(&header) });
    let (client, _folder) = client(insecure(&[registry.host(), tokens.host()]));
    assert_eq!(pull(&client, registry.host(), "app:1", &anonymous()).await.unwrap(), "one");
    let sent: Vec<_> = registry.requests().iter().filter_map(|it| it.authorization().map(str::to_owned)).collect();
    assert_eq!(sent, ["Bearer 0", "Bearer 1", "Bearer 2", "Bearer 3"]);
}

#[tokio::test]
async fn a_token_realm_on_plain_http_needs_its_own_permission() {
    let tokens = token_service(300);
    let header = bearer(&tokens);
    let registry = Server::start(None, move |_| challenge(&header));
    let (client, _folder) = client(insecure(&[registry.host()]));
    let failed = pull(&client, registry.host(), "app:1", &login(registry.host())).await.unwrap_err();
    assert_eq!(failed, Error::PlainHttp { host: tokens.host().parse().unwrap() });
    assert!(tokens.requests().is_empty());
}

#[tokio::test]
async fn credentials_follow_no_redirect_link_or_challenge_to_another_port() {
    let tokens = token_service(300);
    let header = bearer(&tokens);
    let storage = Server::start(None, move |request| match request.target.as_str() {
        "/page" => Response::new(200, r#"{"tags": ["a"]}"#),
        target if target.contains("greedy") => challenge(&header),
        _ => serve(request),
    });
    let elsewhere = format!("http://{}", storage.host());
    let registry = Server::start(None, move |request| match request.target.as_str() {
        _ if request.authorization().is_none() => challenge("Basic"),
        "/v2/app/tags/list" => Response::new(200, r#"{"tags": ["c"]}"#).with("link", r#"<?last=c>; rel="next""#),
        "/v2/app/tags/list?last=c" => Response::new(200, r#"{"tags": null}"#)
            .with("link", &format!("</>; rel=prev, <{elsewhere}/page>; rel=next")),
        target => Response::new(307, "").with("location", &format!("{elsewhere}{target}")),
    });
    let (host, access) = (registry.host(), login(registry.host()));
    let (client, _folder) = client(insecure(&[host, storage.host(), tokens.host()]));

    assert_eq!(pull(&client, host, "app:1", &access).await.unwrap(), "one");
    assert_eq!(client.tags(&reference(host, "app"), &access).await.unwrap().value, ["a", "c"]);
    assert!(matches!(pull(&client, host, "greedy:1", &access).await, Err(Error::Protocol { .. })));
    assert!(storage.requests().iter().all(|request| request.authorization().is_none()));
    assert!(tokens.requests().is_empty());
}

#[tokio::test]
async fn wrong_or_oversized_content_is_refused() {
    let claimed = Digest::of(manifest("one").as_bytes());
    let huge = json!({"layers": [{"digest": claimed, "size": u64::MAX}]}).to_string();
    let registry = Server::start(None, move |request| match request.target.split('/').nth(2).unwrap() {
        "claims" => Response::new(200, "{}").with("docker-content-digest", claimed.as_str()),
        "swaps" if request.target.contains("/manifests/") => Response::new(200, manifest("two")),
        "wordy" => Response::new(200, vec![b' '; (4 << 20) + 1]),
        "huge" => Response::new(200, huge.clone()),
        "page" => Response::new(200, "<html>"),
        _ => serve(request),
    });
    let (client, _folder) = client(insecure(&[registry.host()]));
    assert_eq!(pull(&client, registry.host(), "app:1", &anonymous()).await.unwrap(), "one");
    for (path, expected) in [
        ("claims:1", "has another digest"),
        ("swaps:1", "has another digest"),
        ("wordy:1", "limit of 4194304 bytes"),
        ("huge:1", "limit of 1073741824 bytes"),
        ("page:1", "is not a manifest"),
    ] {
        let failed = pull(&client, registry.host(), path, &anonymous()).await.unwrap_err().to_string();
        assert!(failed.contains(expected), "{failed}");
    }
}

#[tokio::test]
async fn an_overloaded_registry_leaves_the_last_value_and_a_refusal_withdraws_it() {
    let status = Arc::new(AtomicUsize::new(200));
    let now = Arc::clone(&status);
    let registry = Server::start(None, move |request| match now.load(SeqCst) {
        200 => serve(request),
        status => Response::new(status as u16, ""),
    });
    let (client, _folder) = client(Policy { recheck: Duration::ZERO, ..insecure(&[registry.host()]) });
    for (answer, works) in [(200, true), (503, true), (429, true), (403, false), (503, false), (200, true)] {
        status.store(answer, SeqCst);
        assert_eq!(pull(&client, registry.host(), "app:1", &anonymous()).await.is_ok(), works, "{answer}");
    }
}
