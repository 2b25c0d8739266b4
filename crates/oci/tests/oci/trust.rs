//! Which connections are trusted, and what is said of the others.

use flatplane_oci::{Access, Client, Error, Policy, Url};
use flatplane_test_support::{
    registry::{Guard, Registry},
    tls::Certificate,
    web::{Response, Server},
};

use crate::{anonymous, client, insecure, login, module, opt_in, pull, trusting};

#[tokio::test]
async fn plain_http_is_for_one_caller_and_one_host() {
    let mut registry = Registry::start(Guard::Plain).await;
    let host = &registry.host().to_owned();
    let pinned = format!("app@{}", registry.push("app", "1", &module("plain")).await);
    let (client, folder) = client(Policy::default());

    for path in ["app:1", &pinned] {
        assert_eq!(pull(&client, host, path, &opt_in(host)).await.unwrap(), "plain");
        for access in [anonymous(), opt_in("127.0.0.1"), opt_in(&host.replace("127.0.0.1", "localhost"))] {
            let failed = pull(&client, host, path, &access).await.unwrap_err();
            assert_eq!(failed, Error::NotHttps { host: host.parse().unwrap() });
            assert_eq!(failed.needs_plain_http(), Some(&host.parse().unwrap()));
            assert!(failed.to_string().ends_with(&format!("--insecure-registry {host}")));
        }
    }

    let strict = Client::new(Policy { allow_opt_in: false, ..Policy::default() }, folder.path());
    let failed = pull(&strict, host, &pinned, &opt_in(host)).await.unwrap_err();
    assert!(failed.to_string().contains("--forbid-insecure-sources"), "{failed}");
    let listed = Client::new(Policy { allow_opt_in: false, ..insecure(&[host]) }, folder.path());
    assert_eq!(pull(&listed, host, "app:1", &opt_in(host)).await.unwrap(), "plain");

    registry.stop();
    let restarted = Client::new(Policy::default(), folder.path());
    assert_eq!(pull(&restarted, host, "app:1", &opt_in(host)).await.unwrap(), "plain");
    assert!(matches!(pull(&restarted, host, "app:1", &anonymous()).await, Err(Error::Unreachable { .. })));
}

#[tokio::test]
async fn permitting_plain_http_neither_needs_it_nor_skips_verification() {
    let registry = Registry::start(Guard::TlsPassword).await;
    let host = registry.host();
    registry.push("app", "1", &module("secure")).await;
    let access = Access { plain_http: Some(host.parse().unwrap()), ..login(&format!("https://{host}/")) };

    let (client, folder) = client(trusting(&registry));
    assert_eq!(pull(&client, host, "app:1", &access).await.unwrap(), "secure");
    let failed = pull(&Client::new(insecure(&[host]), folder.path()), host, "app:1", &access).await.unwrap_err();
    for word in [host, "unknown authority", "SSL_CERT_FILE", "--ca-bundle-path"] {
        assert!(failed.to_string().contains(word), "{failed}");
    }
}

#[tokio::test]
async fn a_self_signed_certificate_is_good_if_trusted_current_and_for_that_name() {
    let other = Certificate::self_signed("127.0.0.1", 3000);
    for (name, until, trusted, expected) in [
        ("127.0.0.1", 3000, true, "hello"),
        ("127.0.0.1", 3000, false, "unknown authority"),
        ("127.0.0.1", 2001, true, "it has expired"),
        ("other.test", 3000, true, "not among its subject alternative names"),
    ] {
        let certificate = Certificate::self_signed(name, until);
        let server = Server::start(Some(&certificate), |_| Response::new(200, "hello"));
        let bundle = if trusted { certificate.bundle() } else { other.bundle() };
        let (client, _folder) = client(Policy { ca_bundle: Some(bundle.to_owned()), ..Policy::default() });
        let outcome = download(&client, &format!("https://{}/", server.host()), &anonymous()).await;
        assert!(outcome.contains(expected), "{outcome}");
    }
}

#[tokio::test]
async fn a_bundle_that_is_put_right_needs_no_restart() {
    let (certificate, bundle) = (Certificate::issued(), tempfile::NamedTempFile::new().unwrap());
    let server = Server::start(Some(&certificate), |_| Response::new(200, "hello"));
    let (client, _folder) = client(Policy { ca_bundle: Some(bundle.path().to_owned()), ..Policy::default() });
    let url = format!("https://{}/", server.host());
    assert!(download(&client, &url, &anonymous()).await.contains("holds no certificate"));
    std::fs::copy(Certificate::issued().bundle(), &bundle).unwrap();
    assert!(download(&client, &url, &anonymous()).await.contains("unknown authority"));
    std::fs::copy(certificate.bundle(), &bundle).unwrap();
    assert_eq!(download(&client, &url, &anonymous()).await, "hello");
}

#[tokio::test]
async fn a_download_keeps_to_the_rules_at_every_hop() {
    let (certificate, plain) = (Certificate::issued(), Server::start(None, |_| Response::new(200, "moved")));
    let away = format!("http://{}/", plain.host());
    let server = Server::start(Some(&certificate), move |request| match request.target.as_str() {
        "/away" => Response::new(302, "").with("location", &away),
        "/near" => Response::new(307, "").with("location", "/private"),
        "/loop" => Response::new(301, "").with("location", "/loop"),
        "/large" => Response::new(200, [0; 101]),
        _ if request.authorization().is_some() => Response::new(200, "private"),
        _ => Response::new(401, ""),
    });
    let (client, _folder) = client(Policy { ca_bundle: Some(certificate.bundle().to_owned()), ..Policy::default() });
    let (host, access) = (server.host(), login(server.host()));
    let get = async |path, access: &Access| download(&client, &format!("https://{host}/{path}"), access).await;

    assert_eq!(get("near", &access).await, "private");
    let refused = get("private?key=secret", &anonymous()).await;
    assert_eq!(
        refused,
        format!("https://{host}/private needs credentials, or does not exist; none were given for {host}")
    );
    assert!(get("loop", &access).await.contains("more than 10 times"));
    assert!(get("large", &access).await.contains("limit of 100 bytes"));
    assert!(get("away", &access).await.starts_with(&format!("plain HTTP to {} is not permitted", plain.host())));
    assert!(plain.requests().is_empty());
    assert_eq!(
        get("away", &Access { plain_http: Some(plain.host().parse().unwrap()), ..access.clone() }).await,
        "moved"
    );
    assert_eq!(plain.requests()[0].authorization(), None);
}

/// The body, or the error.
async fn download(client: &Client, url: &str, access: &Access) -> String {
    let body = client.download(&Url::parse(url).unwrap(), access, 100).await;
    body.map_or_else(|error| error.to_string(), |body| String::from_utf8(body.into()).unwrap())
}
