//! Private certificate authorities, and the server and client certificates they sign.
//!
//! Nothing but what is [`stored`] expires: an authority lasts as long as its holder trusts it, and so a wrong clock or a laptop's long
//! sleep breaks no connection.

pub mod stored;

use std::fmt;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};

/// A key or a certificate could not be made.
#[derive(Debug, thiserror::Error)]
#[error("cannot make a certificate: {0}")]
pub struct Error(rcgen::Error);

/// The kind of key that an authority and its leaves have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    /// ECDSA on P-256, which every TLS library knows.
    P256,
    /// Ed25519, for peers that are known to accept it.
    Ed25519,
}

impl Algorithm {
    fn generate(self) -> Result<KeyPair, Error> {
        let algorithm = match self {
            Self::P256 => &rcgen::PKCS_ECDSA_P256_SHA256,
            Self::Ed25519 => &rcgen::PKCS_ED25519,
        };
        KeyPair::generate_for(algorithm).map_err(Error)
    }
}

/// A self-signed authority. Its key cannot be read, so it signs nothing after this value is dropped.
pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    algorithm: Algorithm,
}

impl Authority {
    /// Makes an authority with a new key.
    pub fn new(name: &str, algorithm: Algorithm) -> Result<Self, Error> {
        let mut params = CertificateParams::default();
        params.distinguished_name = subject(name, None);
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
        Ok(Self { issuer: CertifiedIssuer::self_signed(params, algorithm.generate()?).map_err(Error)?, algorithm })
    }

    /// The certificate that others trust, as PEM.
    pub fn certificate(&self) -> String {
        self.issuer.pem()
    }

    /// Signs a certificate that serves `hosts` (DNS names or IP addresses) and is no good for a client.
    pub fn server(&self, name: &str, hosts: &[&str]) -> Result<Leaf, Error> {
        let hosts: Vec<_> = hosts.iter().map(|&host| host.to_owned()).collect();
        let mut params = CertificateParams::new(hosts).map_err(Error)?;
        params.distinguished_name = subject(name, None);
        self.sign(params, ExtendedKeyUsagePurpose::ServerAuth)
    }

    /// Signs a client certificate, which Kubernetes reads as this `user` in this `group`.
    pub fn client(&self, user: &str, group: Option<&str>) -> Result<Leaf, Error> {
        let mut params = CertificateParams::default();
        params.distinguished_name = subject(user, group);
        self.sign(params, ExtendedKeyUsagePurpose::ClientAuth)
    }

    fn sign(&self, mut params: CertificateParams, purpose: ExtendedKeyUsagePurpose) -> Result<Leaf, Error> {
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![purpose];
        // Strict verifiers, such as Python's, refuse a leaf without it.
        params.use_authority_key_identifier_extension = true;
        let key = self.algorithm.generate()?;
        let certificate = params.signed_by(&key, &self.issuer).map_err(Error)?;
        Ok(Leaf { certificate: certificate.pem(), key: PrivateKey(key.serialize_pem()) })
    }
}

impl fmt::Debug for Authority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Authority").finish_non_exhaustive()
    }
}

/// A signed certificate and its key.
#[derive(Clone, Debug)]
pub struct Leaf {
    /// The certificate, as PEM.
    pub certificate: String,
    /// Its key.
    pub key: PrivateKey,
}

/// A P-256 key pair with no certificate, for signing tokens.
#[derive(Clone, Debug)]
pub struct SigningKey {
    /// The half that verifies, as PEM.
    pub public: String,
    /// The half that signs.
    pub private: PrivateKey,
}

impl SigningKey {
    /// Makes a new pair.
    pub fn generate() -> Result<Self, Error> {
        let key = Algorithm::P256.generate()?;
        Ok(Self { public: key.public_key_pem(), private: PrivateKey(key.serialize_pem()) })
    }
}

/// A private key, which `Debug` does not show.
#[derive(Clone)]
pub struct PrivateKey(String);

impl PrivateKey {
    /// The key, as PEM: PKCS #8, but for a stored authority's.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for PrivateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PrivateKey").finish_non_exhaustive()
    }
}

fn subject(common_name: &str, organization: Option<&str>) -> DistinguishedName {
    let mut name = DistinguishedName::new();
    if let Some(organization) = organization {
        name.push(DnType::OrganizationName, organization);
    }
    name.push(DnType::CommonName, common_name);
    name
}
