//! What each certificate is good for, and what it is not.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use flatplane_serve::certificates::{
    Algorithm, Authority, Leaf, SigningKey,
    stored::{Facts, Role, Root},
};
use rustls::{
    RootCertStore,
    client::{WebPkiServerVerifier, danger::ServerCertVerifier},
    crypto::CryptoProvider,
    pki_types::{CertificateDer, UnixTime, pem::PemObject},
    server::WebPkiClientVerifier,
};

#[allow(deprecated, reason = "ring is the workspace's one provider")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn der(pem: &str) -> CertificateDer<'static> {
    CertificateDer::from_pem_slice(pem.as_bytes()).unwrap()
}

fn roots(authority: &str) -> Arc<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add(der(authority)).unwrap();
    Arc::new(roots)
}

fn serves(authority: &str, leaf: &Leaf, host: &str) -> bool {
    let verifier = WebPkiServerVerifier::builder_with_provider(roots(authority), provider()).build().unwrap();
    verifier.verify_server_cert(&der(&leaf.certificate), &[], &host.try_into().unwrap(), &[], UnixTime::now()).is_ok()
}

fn logs_in(authority: &str, leaf: &Leaf) -> bool {
    let verifier = WebPkiClientVerifier::builder_with_provider(roots(authority), provider()).build().unwrap();
    verifier.verify_client_cert(&der(&leaf.certificate), &[], UnixTime::now()).is_ok()
}

#[test]
fn a_leaf_has_one_role_under_one_authority() {
    for algorithm in [Algorithm::P256, Algorithm::Ed25519] {
        let (ours, namesake) = (Authority::new("ca", algorithm).unwrap(), Authority::new("ca", algorithm).unwrap());
        let server = ours.server("web", &["127.0.0.1", "localhost"]).unwrap();
        assert!(serves(&ours.certificate(), &server, "127.0.0.1") && serves(&ours.certificate(), &server, "localhost"));
        assert!(!serves(&ours.certificate(), &server, "other.test"));
        assert!(!serves(&namesake.certificate(), &server, "localhost"));
        assert!(!logs_in(&ours.certificate(), &server));

        let client = ours.client("ada", Some("admins")).unwrap();
        assert!(logs_in(&ours.certificate(), &client));
        assert!(!logs_in(&namesake.certificate(), &client));
    }
}

#[test]
fn debug_output_shows_no_private_key() {
    let authority = Authority::new("ca", Algorithm::P256).unwrap();
    let (leaf, signing) = (authority.client("ada", None).unwrap(), SigningKey::generate().unwrap());
    assert!(leaf.key.expose().contains("PRIVATE KEY"));
    assert!(!format!("{authority:?} {leaf:?} {signing:?}").contains("PRIVATE KEY"));
}

#[test]
fn a_stored_authority_is_renewed_with_no_loss_of_trust() {
    let (now, hour) = (SystemTime::now(), Duration::from_secs(3600));
    let made = Root::generate(now - hour / 2, hour).unwrap();
    assert!(made.key().expose().starts_with("-----BEGIN RSA PRIVATE KEY-----"));
    let old = Root::read(made.certificate().as_bytes(), made.key().expose().as_bytes()).unwrap();
    let new = old.renewed(now, hour).unwrap().unwrap();
    assert!(new.facts().aged(1.0) > old.facts().aged(1.0));

    let names = ["function.crossplane-system".to_owned()];
    for (signer, trusted) in [(&old, &new), (&new, &old)] {
        let [server, client] = [Role::Server, Role::Client].map(|role| signer.issue(role, &names, now, hour).unwrap());
        assert!(serves(trusted.certificate(), &server, &names[0]) && !logs_in(trusted.certificate(), &server));
        assert!(logs_in(trusted.certificate(), &client) && !serves(trusted.certificate(), &client, &names[0]));
        let facts = Facts::read(server.certificate.as_bytes()).unwrap();
        assert!(facts.names == names && trusted.answers_for(&facts));
    }
    let expired = new.issue(Role::Server, &names, now - hour * 2, hour).unwrap();
    assert!(!serves(new.certificate(), &expired, &names[0]));

    let foreign = Authority::new("ca", Algorithm::P256).unwrap().server("web", &["web"]).unwrap();
    assert!(!new.answers_for(&Facts::read(foreign.certificate.as_bytes()).unwrap()));
    for (certificate, key, why) in [
        ("hunter2", new.key().expose(), "tls.crt is not"),
        (new.certificate(), foreign.key.expose(), "not an RSA key"),
        (&foreign.certificate, new.key().expose(), "not the key of"),
    ] {
        assert!(Root::read(certificate.as_bytes(), key.as_bytes()).unwrap_err().to_string().contains(why));
    }
}
