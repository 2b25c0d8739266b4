//! Private keys: making, reading and writing them, and signing with them.

use ring::{
    rand::SystemRandom,
    signature::{self, EcdsaKeyPair, Ed25519KeyPair, KeyPair},
};
use rsa::{
    BoxedUint,
    traits::{PrivateKeyParts, PublicKeyParts},
};
use sha2::Sha256;
use yasna::Tag;

use super::{
    CENTISECOND, Randomness,
    der::{self, Der},
    random,
};
use crate::{Call, Failure};

const RSA: &[u64] = &[1, 2, 840, 113_549, 1, 1, 1];
const RSA_WITH_SHA256: &[u64] = &[1, 2, 840, 113_549, 1, 1, 11];
const ELLIPTIC: &[u64] = &[1, 2, 840, 10_045, 2, 1];
const ECDSA_WITH_SHA256: &[u64] = &[1, 2, 840, 10_045, 4, 3, 2];
const ECDSA_WITH_SHA384: &[u64] = &[1, 2, 840, 10_045, 4, 3, 3];
const ED25519: &[u64] = &[1, 3, 101, 112];
const P224: &[u64] = &[1, 3, 132, 0, 33];
const P256: &[u64] = &[1, 2, 840, 10_045, 3, 1, 7];
const P384: &[u64] = &[1, 3, 132, 0, 34];
const P521: &[u64] = &[1, 3, 132, 0, 35];

/// Enough for an RSA key of 8192 bits. The time to check a key grows with the cube of its size.
const LONGEST: usize = 5_000;

pub(super) enum Key {
    Rsa(Box<rsa::PrivateKey>),
    Ecdsa {
        curve: &'static [u64],
        secret: Vec<u8>,
        point: Vec<u8>,
    },
    Ed25519 {
        seed: Vec<u8>,
        pair: Box<Ed25519KeyPair>,
    },
    /// No certificate can be made with one, so it stays encoded.
    Dsa(Der),
}

impl Key {
    pub(super) fn new_rsa(call: &mut Call<'_>, bits: usize) -> Result<Self, Failure> {
        call.step(if bits > 2048 { 100 } else { 10 } * CENTISECOND)?;
        Ok(Self::Rsa(rsa::PrivateKey::new(&mut Randomness(call), bits).map_err(Failure::new)?.into()))
    }

    pub(super) fn new_dsa(call: &mut Call<'_>) -> Result<Self, Failure> {
        call.step(100 * CENTISECOND)?;
        let random = &mut Randomness(call);
        let group = dsa::Components::try_generate_from_rng_with_key_size(random, dsa::KeySize::DSA_2048_256)?;
        let key = dsa::SigningKey::try_generate_from_rng_with_components(random, group.clone())?;
        Ok(Self::Dsa(numbers(&[group.p(), group.q(), group.g(), key.verifying_key().y(), key.x()])))
    }

    pub(super) fn new_ecdsa(call: &mut Call<'_>) -> Result<Self, Failure> {
        let made = EcdsaKeyPair::generate_pkcs8(&signature::ECDSA_P256_SHA256_ASN1_SIGNING, &system_random(call)?);
        Ok(made.ok().and_then(|pkcs8| Self::from_pkcs8(pkcs8.as_ref())).ok_or("cannot generate an ECDSA key")?)
    }

    pub(super) fn new_ed25519(call: &mut Call<'_>) -> Result<Self, Failure> {
        call.step(CENTISECOND / 10)?;
        Ok(Self::from_seed(random::<32>(call)?.to_vec()).ok_or("cannot generate an Ed25519 key")?)
    }

    /// Reads the first PEM block.
    pub(super) fn parse(call: &mut Call<'_>, text: &[u8]) -> Result<Self, Failure> {
        call.step(CENTISECOND + text.len() / 4)?;
        let block = pem::parse(text).map_err(|_| "parsing private key: no PEM data in input")?;
        let key = match (block.tag(), block.contents()) {
            (_, contents) if contents.len() > LONGEST => return Err("parsing private key: it is too large".into()),
            ("PRIVATE KEY", contents) => Self::from_pkcs8(contents),
            ("RSA PRIVATE KEY", contents) => Self::from_pkcs1(contents),
            ("EC PRIVATE KEY", contents) => Self::from_sec1(contents, None),
            ("DSA PRIVATE KEY", contents) => {
                der::read_sequence(contents).filter(|numbers| numbers.len() >= 6).map(|_| Self::Dsa(contents.to_vec()))
            }
            _ => return Err("parsing private key: the first PEM block is not an unencrypted private key".into()),
        };
        Ok(key.ok_or("parsing private key: it is malformed, or not an RSA, ECDSA or Ed25519 key")?)
    }

    fn from_pkcs8(encoded: &[u8]) -> Option<Self> {
        let fields = der::read_sequence(encoded)?;
        let (algorithm, key) = (der::read_sequence(fields.get(1)?)?, der::read_octets(fields.get(2)?)?);
        match algorithm.first()? {
            name if *name == der::oid(RSA) => Self::from_pkcs1(&key),
            name if *name == der::oid(ELLIPTIC) => Self::from_sec1(&key, algorithm.get(1).cloned()),
            name if *name == der::oid(ED25519) => Self::from_seed(der::read_octets(&key)?),
            _ => None,
        }
    }

    fn from_pkcs1(encoded: &[u8]) -> Option<Self> {
        let fields = der::read_sequence(encoded)?;
        let number = |position: usize| {
            let bytes = der::read_integer(fields.get(position)?)?;
            Some(BoxedUint::from_be_slice_vartime(bytes.strip_prefix(&[0]).unwrap_or(&bytes)))
        };
        let key = rsa::PrivateKey::from_components(number(1)?, number(2)?, number(3)?, vec![number(4)?, number(5)?]);
        Some(Self::Rsa(key.ok()?.into()))
    }

    fn from_sec1(encoded: &[u8], curve: Option<Der>) -> Option<Self> {
        let fields = der::read_sequence(encoded)?;
        let name = curve.or_else(|| der::find_tagged(&fields, 0))?;
        let (curve, size) =
            [(P224, 28), (P256, 32), (P384, 48), (P521, 66)].into_iter().find(|(curve, _)| der::oid(curve) == name)?;
        // Some writers drop or add leading zeros.
        let mut secret: Vec<u8> = der::read_octets(fields.get(1)?)?.into_iter().skip_while(|byte| *byte == 0).collect();
        secret.splice(..0, vec![0; usize::checked_sub(size, secret.len())?]);
        Some(Self::Ecdsa { curve, secret, point: der::read_bits(&der::find_tagged(&fields, 1)?)? })
    }

    fn from_seed(seed: Vec<u8>) -> Option<Self> {
        Some(Self::Ed25519 { pair: Ed25519KeyPair::from_seed_unchecked(&seed).ok()?.into(), seed })
    }

    /// In the format that sprig writes for its type, whichever it was read from.
    pub(super) fn pem(&self) -> String {
        match self {
            Self::Rsa(key) => {
                let inverse = key.crt_coefficient();
                let primes = key.primes().iter().map(|prime| &**prime);
                let all = [key.n(), key.e(), key.d()].into_iter().chain(primes);
                let all: Vec<_> = all.chain(key.dp()).chain(key.dq()).chain(&inverse).collect();
                der::pem("RSA PRIVATE KEY", numbers(&all))
            }
            Self::Ecdsa { curve, secret, point } => {
                let curve = der::constructed(Tag::context(0), &[&der::oid(curve)]);
                let point = der::constructed(Tag::context(1), &[&der::bits(point)]);
                der::pem("EC PRIVATE KEY", der::sequence(&[&der::integer(&[1]), &der::octets(secret), &curve, &point]))
            }
            Self::Ed25519 { seed, .. } => {
                let (algorithm, key) = (der::sequence(&[&der::oid(ED25519)]), der::octets(&der::octets(seed)));
                der::pem("PRIVATE KEY", der::sequence(&[&der::integer(&[0]), &algorithm, &key]))
            }
            Self::Dsa(encoded) => der::pem("DSA PRIVATE KEY", encoded.clone()),
        }
    }

    /// The public key's algorithm and its bytes.
    pub(super) fn public(&self) -> Result<(Der, Vec<u8>), Failure> {
        Ok(match self {
            Self::Rsa(key) => (
                der::sequence(&[&der::oid(RSA), der::NULL]),
                der::sequence(&[&der::integer(&key.n_bytes()), &der::integer(&key.e_bytes())]),
            ),
            Self::Ecdsa { curve, point, .. } => {
                (der::sequence(&[&der::oid(ELLIPTIC), &der::oid(curve)]), point.clone())
            }
            Self::Ed25519 { pair, .. } => (der::sequence(&[&der::oid(ED25519)]), pair.public_key().as_ref().to_vec()),
            Self::Dsa(_) => return Err(NO_DSA.into()),
        })
    }

    pub(super) fn signature_algorithm(&self) -> Result<Der, Failure> {
        Ok(match self {
            Self::Rsa(_) => der::sequence(&[&der::oid(RSA_WITH_SHA256), der::NULL]),
            Self::Ecdsa { curve: P256, .. } => der::sequence(&[&der::oid(ECDSA_WITH_SHA256)]),
            Self::Ecdsa { curve: P384, .. } => der::sequence(&[&der::oid(ECDSA_WITH_SHA384)]),
            Self::Ecdsa { .. } => return Err("cannot sign with a key on this curve: use P-256 or P-384".into()),
            Self::Ed25519 { .. } => der::sequence(&[&der::oid(ED25519)]),
            Self::Dsa(_) => return Err(NO_DSA.into()),
        })
    }

    /// Signs by [`Self::signature_algorithm`].
    pub(super) fn sign(&self, call: &mut Call<'_>, message: &[u8]) -> Result<Vec<u8>, Failure> {
        call.step(2 * CENTISECOND)?;
        match self {
            Self::Rsa(key) => {
                key.pkcs1v15_sign_with_rng::<Sha256, _>(&mut Randomness(call), message).map_err(Failure::new)
            }
            Self::Ecdsa { curve, secret, point } => {
                let algorithm = match *curve {
                    P384 => &signature::ECDSA_P384_SHA384_ASN1_SIGNING,
                    _ => &signature::ECDSA_P256_SHA256_ASN1_SIGNING,
                };
                let random = system_random(call)?;
                let pair = EcdsaKeyPair::from_private_key_and_public_key(algorithm, secret, point, &random).ok();
                let signature = pair.and_then(|pair| pair.sign(&random, message).ok());
                Ok(signature.ok_or("the ECDSA key's private and public parts do not match")?.as_ref().to_vec())
            }
            Self::Ed25519 { pair, .. } => Ok(pair.sign(message).as_ref().to_vec()),
            Self::Dsa(_) => Err(NO_DSA.into()),
        }
    }
}

const NO_DSA: &str = "error creating certificate: a DSA key cannot be used; use RSA, ECDSA or Ed25519";

/// ring takes randomness only from the system, so the run's is read as well, for the run to report it.
fn system_random(call: &mut Call<'_>) -> Result<SystemRandom, Failure> {
    call.step(CENTISECOND / 10)?;
    random::<1>(call).map(|_| SystemRandom::new())
}

/// The layout of an RSA or a DSA key: version zero, then its numbers.
fn numbers(numbers: &[&BoxedUint]) -> Der {
    let encoded: Vec<u8> = numbers.iter().flat_map(|number| der::integer(&number.to_be_bytes())).collect();
    der::sequence(&[&der::integer(&[0]), &encoded])
}
