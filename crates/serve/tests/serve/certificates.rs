//! What each certificate is good for, and what it is not.

use std::sync::Arc;

use flatplane_serve::certificates::{Algorithm, Authority, Leaf, SigningKey};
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

fn roots(authority: &Authority) -> Arc<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add(der(&authority.certificate())).unwrap();
    Arc::new(roots)
}

fn serves(authority: &Authority, leaf: &Leaf, host: &str) -> bool {
    let verifier = WebPkiServerVerifier::builder_with_provider(roots(authority), provider()).build().unwrap();
    verifier.verify_server_cert(&der(&leaf.certificate), &[], &host.try_into().unwrap(), &[], UnixTime::now()).is_ok()
}

fn logs_in(authority: &Authority, leaf: &Leaf) -> bool {
    let verifier = WebPkiClientVerifier::builder_with_provider(roots(authority), provider()).build().unwrap();
    verifier.verify_client_cert(&der(&leaf.certificate), &[], UnixTime::now()).is_ok()
}

#[test]
fn a_leaf_has_one_role_under_one_authority() {
    for algorithm in [Algorithm::P256, Algorithm::Ed25519] {
        let (ours, namesake) = (Authority::new("ca", algorithm).unwrap(), Authority::new("ca", algorithm).unwrap());
        let server = ours.server("web", &["127.0.0.1", "localhost"]).unwrap();
        assert!(serves(&ours, &server, "127.0.0.1") && serves(&ours, &server, "localhost"));
        assert!(!serves(&ours, &server, "other.test"));
        assert!(!serves(&namesake, &server, "localhost"));
        assert!(!logs_in(&ours, &server));

        let client = ours.client("ada", Some("admins")).unwrap();
        assert!(logs_in(&ours, &client));
        assert!(!logs_in(&namesake, &client));
    }
}

#[test]
fn debug_output_shows_no_private_key() {
    let authority = Authority::new("ca", Algorithm::P256).unwrap();
    let (leaf, signing) = (authority.client("ada", None).unwrap(), SigningKey::generate().unwrap());
    assert!(leaf.key.expose().contains("PRIVATE KEY"));
    assert!(!format!("{authority:?} {leaf:?} {signing:?}").contains("PRIVATE KEY"));
}
