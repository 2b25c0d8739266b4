//! Mutual TLS.

use std::fs;

use flatplane_object::object;
use flatplane_remote::{Client, Error, Tls, Transport};
use flatplane_serve::certificates::{Algorithm, Authority};
use flatplane_test_support::{python::PythonFunction, tls::Certificate};
use tempfile::TempDir;

use crate::{greet, insecure};

fn authority(name: &str) -> Authority {
    Authority::new(name, Algorithm::P256).unwrap()
}

async fn serve(authority: &Authority, host: &str) -> PythonFunction {
    let (dir, leaf) = (TempDir::new().unwrap(), authority.server("function", &[host]).unwrap());
    let files = [("ca.crt", &*authority.certificate()), ("tls.crt", &leaf.certificate), ("tls.key", leaf.key.expose())];
    for (name, pem) in files {
        fs::write(dir.path().join(name), pem).unwrap();
    }
    PythonFunction::start(&["--tls-certs-dir", dir.path().to_str().unwrap()]).await
}

fn transport(trusted: &Authority, issuer: &Authority) -> Transport {
    let leaf = issuer.client("flatplane", None).unwrap();
    let identity = Some((leaf.certificate.into(), leaf.key.expose().into()));
    Transport::Tls(Tls { ca: trusted.certificate().into(), identity, ..Tls::default() })
}

async fn call(function: &PythonFunction, transport: Transport) -> Result<(), String> {
    greet(&Client::new(function.address(), transport).unwrap()).await
}

#[tokio::test]
async fn each_side_must_trust_the_other() {
    let (ours, theirs) = (authority("ours"), authority("theirs"));
    let function = serve(&ours, "127.0.0.1").await;
    assert_eq!(call(&function, transport(&ours, &ours)).await, Ok(()));

    let distrusted = call(&function, transport(&theirs, &ours)).await.unwrap_err();
    assert!(distrusted.contains("UnknownIssuer"), "{distrusted}");
    for unwelcome in [transport(&ours, &theirs), Transport::Insecure] {
        let client = Client::new(function.address(), unwelcome).unwrap();
        let first = greet(&client).await.unwrap_err();
        assert!(first.starts_with("lost the connection"), "{first}");
        for _ in 0..20 {
            assert_eq!(greet(&client).await, Err(first.clone()));
        }
    }
}

#[tokio::test]
async fn the_certificate_must_name_the_host() {
    let authority = authority("ours");
    let function = serve(&authority, "localhost").await;
    let error = call(&function, transport(&authority, &authority)).await.unwrap_err();
    assert!(error.contains("not valid for name"), "{error}");

    let by_name = function.address().replace("127.0.0.1", "dns:///localhost");
    assert_eq!(greet(&Client::new(&by_name, transport(&authority, &authority)).unwrap()).await, Ok(()));
}

#[tokio::test]
async fn a_self_signed_certificate_is_trusted_if_it_is_the_ca_and_fits() {
    let other = Certificate::self_signed("127.0.0.1", 2999);
    for (host, until, is_ca, expected) in [
        ("127.0.0.1", 2999, true, None),
        ("127.0.0.1", 2999, false, Some("UnknownIssuer")),
        ("localhost", 2999, true, Some("not valid for name")),
        ("127.0.0.1", 2001, true, Some("certificate expired")),
    ] {
        let (own, dir) = (Certificate::self_signed(host, until), TempDir::new().unwrap());
        fs::copy(own.file(), dir.path().join("tls.crt")).unwrap();
        fs::copy(own.key_file(), dir.path().join("tls.key")).unwrap();
        let function =
            PythonFunction::start(&["--tls-certs-dir", dir.path().to_str().unwrap(), "--token=s3cr3t"]).await;
        let ca = fs::read(if is_ca { own.bundle() } else { other.bundle() }).unwrap();
        let tls = Tls { ca, token: Some("s3cr3t".to_owned()), ..Tls::default() };
        match (call(&function, Transport::Tls(tls)).await, expected) {
            (Ok(()), None) => {}
            (Err(error), Some(why)) => assert!(error.contains(why), "{error}"),
            other => panic!("{other:?}"),
        }
    }
}

#[tokio::test]
async fn tls_never_falls_back_to_plain_text() {
    let authority = authority("ours");
    let (function, _) = insecure(&[]).await;
    let error = call(&function, transport(&authority, &authority)).await.unwrap_err();
    assert!(error.contains(function.address()) && error.contains("does not speak TLS"), "{error}");
}

#[test]
fn unusable_files_are_named_and_not_shown() {
    let authority = authority("ours");
    let good = transport(&authority, &authority);
    assert_eq!(format!("{good:?}"), "Tls(Tls { .. })");
    let Transport::Tls(Tls { ca, identity: Some((certificate, key)), .. }) = good else { unreachable!() };
    let other_key = authority.client("other", None).unwrap().key.expose().as_bytes().to_vec();
    let junk = b"-----BEGIN hunter2".to_vec();
    let cases = [
        (&Vec::new(), &certificate, &key, "the CA is not"),
        (&ca, &junk, &key, "the client certificate is not"),
        (&ca, &certificate, &junk, "the client key is not"),
        (&ca, &certificate, &other_key, "KeyMismatch"),
    ];
    for (ca, certificate, key, expected) in cases {
        let identity = Some((certificate.clone(), key.clone()));
        let transport = Transport::Tls(Tls { ca: ca.clone(), identity, ..Tls::default() });
        let Err(Error::Tls(message)) = Client::new("localhost:9443", transport) else { panic!("{expected}") };
        assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn an_unusable_secret_is_explained_and_not_shown() {
    let ca = authority("ours").certificate().to_string();
    for (secret, expected) in [
        (object! {"stringData": {"token": "hunter2"}}, "no ca.crt"),
        (object! {"data": {"ca.crt": "hunter2!"}}, "ca.crt is not base64"),
        (object! {"stringData": {"ca.crt": ca, "tls.key": "hunter2"}}, "no tls.crt"),
        (object! {"stringData": {"ca.crt": ca, "tls.crt": ca}}, "no tls.key"),
        (object! {"stringData": {"ca.crt": ca, "serverName": "hunter2:443"}}, "the server name is"),
        (object! {"stringData": {"ca.crt": ca, "token": "Bearer hunter2"}}, "one word"),
        (object! {"stringData": {"ca.crt": ca, "token": "hunter2\r\nx-admin:yes"}}, "one word"),
        (object! {"stringData": {"ca.crt": ca, "token": "\n"}}, "one word"),
    ] {
        let client = Tls::from_secret(&secret).and_then(|tls| Client::new("localhost:9443", Transport::Tls(tls)));
        let message = client.unwrap_err().to_string();
        assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
    }
}
