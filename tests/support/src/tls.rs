//! Certificates for servers on this machine.

use std::{
    fs,
    path::{Path, PathBuf},
};

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use tempfile::TempDir;

/// A server's certificate and key, and the file by which a client can trust it.
#[derive(Debug)]
pub struct Certificate {
    folder: TempDir,
    bundle: PathBuf,
}

impl Certificate {
    /// For `localhost` and `127.0.0.1`, from a new authority.
    pub fn issued() -> Self {
        let (authority, authority_key) = (authority(&[]), new_key());
        let bundle = authority.self_signed(&authority_key).unwrap().pem();
        let key = new_key();
        let leaf = CertificateParams::new(["localhost".to_owned(), "127.0.0.1".to_owned()]).unwrap();
        let leaf = leaf.signed_by(&key, &Issuer::new(authority, authority_key)).unwrap();
        Self::write(&leaf.pem(), &key, &bundle)
    }

    /// An authority's own certificate for this name, as `openssl req -x509` makes it, good until this year begins.
    pub fn self_signed(name: &str, until: i32) -> Self {
        let (mut parameters, key) = (authority(&[name.to_owned()]), new_key());
        parameters.not_after = rcgen::date_time_ymd(until, 1, 1);
        let pem = parameters.self_signed(&key).unwrap().pem();
        Self::write(&pem, &key, &pem)
    }

    fn write(certificate: &str, key: &KeyPair, bundle: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let written = Self { bundle: folder.path().join("ca.pem"), folder };
        fs::write(written.file(), certificate).unwrap();
        fs::write(written.key_file(), key.serialize_pem()).unwrap();
        fs::write(written.bundle(), bundle).unwrap();
        written
    }

    /// The authority's certificate, for `SSL_CERT_FILE` or a CA bundle.
    pub fn bundle(&self) -> &Path {
        &self.bundle
    }

    /// The server's certificate.
    pub fn file(&self) -> PathBuf {
        self.folder.path().join("certificate.pem")
    }

    /// Its key.
    pub fn key_file(&self) -> PathBuf {
        self.folder.path().join("key.pem")
    }
}

fn authority(names: &[String]) -> CertificateParams {
    let mut parameters = CertificateParams::new(names).unwrap();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    parameters.distinguished_name.push(DnType::CommonName, format!("test authority {}", fastrand::u64(..)));
    parameters
}

/// Of the kind that the token service signs with.
fn new_key() -> KeyPair {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap()
}
