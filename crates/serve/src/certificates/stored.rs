//! An authority that is kept in a Secret, in the form that Crossplane reads and writes, and its expiring leaves.

use std::{
    fmt,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, DnValue, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyIdMethod, KeyUsagePurpose, PublicKeyData, SerialNumber, SignatureAlgorithm, SigningKey, date_time_ymd,
};
use ring::{
    rand::{SecureRandom, SystemRandom},
    signature::{RSA_PKCS1_SHA256, RsaKeyPair},
};
use rsa::{
    rand_core::{TryCryptoRng, TryRng},
    traits::{PrivateKeyParts, PublicKeyParts},
};
use x509_parser::extensions::{GeneralName, ParsedExtension};

use super::{Algorithm, Leaf, PrivateKey, subject};

const NAME: &str = "Crossplane";
const RSA_BITS: usize = 2048;
/// The most that a certificate is dated back, for nodes whose clocks are behind.
const CLOCK_SKEW: Duration = Duration::from_secs(300);

/// A stored authority cannot be read, made or used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The certificate is unreadable.
    #[error("tls.crt is not a PEM certificate")]
    Certificate,
    /// The key is unreadable.
    #[error("tls.key is not an RSA key of 2048 to 4096 bits in PEM")]
    Key,
    /// The two are no pair.
    #[error("tls.key is not the key of tls.crt")]
    Mismatch,
    /// The system gave no randomness.
    #[error("cannot generate a key")]
    Generate,
    /// A name is not allowed in a certificate, or signing failed.
    #[error("cannot make a certificate: {0}")]
    Sign(#[from] rcgen::Error),
}

/// What a leaf is good for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Serving its names.
    Server,
    /// Calling.
    Client,
}

/// What a certificate says.
#[derive(Clone, Debug)]
pub struct Facts {
    /// Its DNS names.
    pub names: Vec<String>,
    not_before: SystemTime,
    not_after: SystemTime,
    subject: Vec<u8>,
    issuer: Vec<u8>,
    key: Vec<u8>,
    key_id: Option<Vec<u8>>,
    named_as_ours: bool,
}

impl Facts {
    /// Reads the first certificate in `pem`.
    pub fn read(pem: &[u8]) -> Option<Self> {
        let block = pem::parse(pem).ok()?;
        let (_, certificate) = x509_parser::parse_x509_certificate(block.contents()).ok()?;
        let time = |seconds: i64| UNIX_EPOCH + Duration::from_secs(seconds.try_into().unwrap_or_default());
        let (mut names, mut key_id) = (Vec::new(), None);
        for extension in certificate.extensions() {
            match extension.parsed_extension() {
                ParsedExtension::SubjectKeyIdentifier(id) => key_id = Some(id.0.to_vec()),
                ParsedExtension::SubjectAlternativeName(all) => {
                    names.extend(all.general_names.iter().filter_map(|name| match name {
                        GeneralName::DNSName(name) => Some((*name).to_owned()),
                        _ => None,
                    }));
                }
                _ => {}
            }
        }
        Some(Self {
            names,
            not_before: time(certificate.validity().not_before.timestamp()),
            not_after: time(certificate.validity().not_after.timestamp()),
            subject: certificate.subject().as_raw().to_vec(),
            issuer: certificate.issuer().as_raw().to_vec(),
            key: certificate.public_key().subject_public_key.data.to_vec(),
            key_id,
            named_as_ours: certificate.issuer().iter_locality().any(|place| place.as_str() == Ok("Earth")),
        })
    }

    /// When this `share` of its life is over.
    pub fn aged(&self, share: f64) -> SystemTime {
        self.not_before + self.not_after.duration_since(self.not_before).unwrap_or_default().mul_f64(share)
    }
}

/// A certificate authority with an RSA key.
pub struct Root {
    certificate: String,
    key: PrivateKey,
    pair: Rsa,
    facts: Facts,
}

impl Root {
    /// Makes one with a new key. That takes up to seconds of CPU.
    pub fn generate(now: SystemTime, lifetime: Duration) -> Result<Self, Error> {
        let key = encode_pem("RSA PRIVATE KEY", generate_pkcs1().ok_or(Error::Generate)?);
        Self::self_signed(&key, None, now, lifetime)
    }

    /// Reads one from PEM.
    pub fn read(certificate: &[u8], key: &[u8]) -> Result<Self, Error> {
        let (facts, pair) = (Facts::read(certificate).ok_or(Error::Certificate)?, Rsa::read(key)?);
        if pair.der_bytes() != facts.key {
            return Err(Error::Mismatch);
        }
        let text = |pem| String::from_utf8_lossy(pem).into_owned();
        Ok(Self { certificate: text(certificate), key: PrivateKey(text(key)), pair, facts })
    }

    /// The same key and name with a new validity, so that whoever trusts either certificate trusts the leaves of both.
    /// `None` for an authority that someone else made.
    pub fn renewed(&self, now: SystemTime, lifetime: Duration) -> Result<Option<Self>, Error> {
        let renewed = Self::self_signed(self.key.expose(), self.facts.key_id.clone(), now, lifetime)?;
        Ok((renewed.facts.subject == self.facts.subject && renewed.facts.issuer == self.facts.issuer)
            .then_some(renewed))
    }

    fn self_signed(key: &str, key_id: Option<Vec<u8>>, now: SystemTime, lifetime: Duration) -> Result<Self, Error> {
        let mut params = params(&["crossplane-root-ca".to_owned()], now, lifetime)?;
        // Verifiers compare names as bytes, so the order and the type of string are those that Go writes.
        params.distinguished_name = DistinguishedName::new();
        let places = [DnType::CountryName, DnType::StateOrProvinceName, DnType::LocalityName].map(|at| (at, "Earth"));
        for (part, text) in places.into_iter().chain([(DnType::OrganizationName, NAME), (DnType::CommonName, NAME)]) {
            params.distinguished_name.push(part, DnValue::PrintableString(text.try_into()?));
        }
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        params.key_identifier_method = key_id.map_or(KeyIdMethod::Sha256, KeyIdMethod::PreSpecified);
        Self::read(params.self_signed(&Rsa::read(key.as_bytes())?)?.pem().as_bytes(), key.as_bytes())
    }

    /// Its certificate, as PEM.
    pub fn certificate(&self) -> &str {
        &self.certificate
    }

    /// Its key, as PEM.
    pub fn key(&self) -> &PrivateKey {
        &self.key
    }

    /// What its certificate says.
    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    /// Whether `leaf` names this authority as its issuer, or any that Crossplane made.
    pub fn answers_for(&self, leaf: &Facts) -> bool {
        leaf.issuer == self.facts.subject || leaf.named_as_ours
    }

    /// Signs a certificate for these DNS names, with a new P-256 key.
    pub fn issue(&self, role: Role, names: &[String], now: SystemTime, lifetime: Duration) -> Result<Leaf, Error> {
        let mut params = params(names, now, lifetime)?;
        let (name, purpose) = match role {
            Role::Server => ("Crossplane server", ExtendedKeyUsagePurpose::ServerAuth),
            Role::Client => ("Crossplane client", ExtendedKeyUsagePurpose::ClientAuth),
        };
        params.distinguished_name = subject(name, Some(NAME));
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![purpose];
        params.use_authority_key_identifier_extension = self.facts.key_id.is_some();
        let key = Algorithm::P256.generate().map_err(|error| error.0)?;
        let certificate = params.signed_by(&key, &Issuer::from_ca_cert_pem(&self.certificate, &self.pair)?)?;
        Ok(Leaf { certificate: certificate.pem(), key: PrivateKey(key.serialize_pem()) })
    }
}

impl fmt::Debug for Root {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Root").finish_non_exhaustive()
    }
}

fn params(names: &[String], now: SystemTime, lifetime: Duration) -> Result<CertificateParams, Error> {
    let mut params = CertificateParams::new(names)?;
    let now = date_time_ymd(1970, 1, 1) + now.duration_since(UNIX_EPOCH).unwrap_or_default();
    (params.not_before, params.not_after) = (now - CLOCK_SKEW.min(lifetime / 10), now + lifetime);
    let mut serial = [0; 16];
    Randomness.try_fill_bytes(&mut serial)?;
    params.serial_number = Some(SerialNumber::from_slice(&serial));
    Ok(params)
}

fn encode_pem(tag: &str, der: Vec<u8>) -> String {
    pem::encode_config(&pem::Pem::new(tag, der), pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF))
}

/// ring signs with RSA keys, in constant time, but cannot make one.
fn generate_pkcs1() -> Option<Vec<u8>> {
    let key = rsa::PrivateKey::new(&mut Randomness, RSA_BITS).ok()?;
    let ([p, q], inverse) = (key.primes().first_chunk()?, key.crt_coefficient()?);
    let numbers: [&rsa::BoxedUint; 8] = [key.n(), key.e(), key.d(), p, q, key.dp()?, key.dq()?, &inverse];
    Some(yasna::construct_der(|writer| {
        writer.write_sequence(|writer| {
            writer.next().write_u8(0);
            numbers.iter().for_each(|number| writer.next().write_bigint_bytes(&number.to_be_bytes(), true));
        });
    }))
}

/// An RSA key for rcgen, which by itself reads only PKCS #8.
struct Rsa(RsaKeyPair);

impl Rsa {
    fn read(pem: &[u8]) -> Result<Self, Error> {
        let block = pem::parse(pem).map_err(|_| Error::Key)?;
        let pair = RsaKeyPair::from_der(block.contents()).or_else(|_| RsaKeyPair::from_pkcs8(block.contents()));
        pair.map(Self).map_err(|_| Error::Key)
    }
}

impl PublicKeyData for Rsa {
    fn der_bytes(&self) -> &[u8] {
        self.0.public().as_ref()
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        &rcgen::PKCS_RSA_SHA256
    }
}

impl SigningKey for Rsa {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rcgen::Error> {
        let mut signature = vec![0; self.0.public().modulus_len()];
        let signed = self.0.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message, &mut signature);
        signed.map(|()| signature).map_err(|_| rcgen::Error::RingUnspecified)
    }
}

struct Randomness;

impl TryRng for Randomness {
    type Error = Error;

    fn try_next_u32(&mut self) -> Result<u32, Error> {
        self.try_next_u64().map(|number| number as u32)
    }

    fn try_next_u64(&mut self) -> Result<u64, Error> {
        let mut bytes = [0; 8];
        self.try_fill_bytes(&mut bytes).map(|()| u64::from_le_bytes(bytes))
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Error> {
        SystemRandom::new().fill(bytes).map_err(|_| Error::Generate)
    }
}

impl TryCryptoRng for Randomness {}
