//! Compresses and encrypts a message for the one holder of a key, with HPKE (RFC 9180).

use std::{fmt, io::Read, str::FromStr};

use base64::{Engine, prelude::BASE64_STANDARD};
use hpke::{
    Deserializable, Kem, OpModeR, OpModeS, Serializable, aead::ChaCha20Poly1305, kdf::HkdfSha256,
    kem::X25519HkdfSha256 as X25519,
};

/// Changes with the format, so that a message of another format does not open.
const FORMAT: &[u8] = b"flatplane.dev/v1alpha1 InterceptMessage";
const KEY_BYTES: usize = 32;
/// As for gRPC.
const MOST_BYTES: u64 = 64 << 20;

/// A key or a message cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// It is not a key.
    #[error("it is not an X25519 public key in base64")]
    Key,
    /// It does not open.
    #[error("it is damaged, or was sealed to another key")]
    Sealed,
    /// It opens, but makes no sense.
    #[error("it cannot be read: {0}")]
    Content(String),
}

/// Opens what was sealed to its public half. It never leaves the process.
pub struct PrivateKey(<X25519 as Kem>::PrivateKey);

/// Seals. As text it is in base64.
#[derive(Clone)]
pub struct PublicKey(<X25519 as Kem>::PublicKey);

impl PrivateKey {
    /// A new, random key.
    pub fn generate() -> Self {
        Self(X25519::gen_keypair().0)
    }

    /// Its public half.
    pub fn public(&self) -> PublicKey {
        PublicKey(X25519::sk_to_pk(&self.0))
    }

    pub(crate) fn open(&self, sealed: &str) -> Result<Vec<u8>, Error> {
        let bytes = BASE64_STANDARD.decode(sealed).map_err(|_| Error::Sealed)?;
        let (key, text) = bytes.split_at_checked(KEY_BYTES).ok_or(Error::Sealed)?;
        let key = Deserializable::from_bytes(key).map_err(|_| Error::Sealed)?;
        let packed = hpke::single_shot_open::<ChaCha20Poly1305, HkdfSha256, X25519>(
            &OpModeR::Base,
            &self.0,
            &key,
            FORMAT,
            text,
            &[],
        );
        let (packed, mut plain) = (packed.map_err(|_| Error::Sealed)?, Vec::new());
        let unpacked = zstd::Decoder::new(&*packed).and_then(|it| it.take(MOST_BYTES + 1).read_to_end(&mut plain));
        if unpacked.map_err(Error::content)? as u64 > MOST_BYTES {
            return Err(Error::content(format!("it is larger than {} MiB", MOST_BYTES >> 20)));
        }
        Ok(plain)
    }
}

impl PublicKey {
    pub(crate) fn seal(&self, plain: &[u8]) -> Result<String, Error> {
        let packed = zstd::encode_all(plain, zstd::DEFAULT_COMPRESSION_LEVEL).map_err(Error::content)?;
        let sealed = hpke::single_shot_seal::<ChaCha20Poly1305, HkdfSha256, X25519>(
            &OpModeS::Base,
            &self.0,
            FORMAT,
            &packed,
            &[],
        );
        let (key, text) = sealed.map_err(|_| Error::Key)?;
        Ok(BASE64_STANDARD.encode([&key.to_bytes()[..], &text].concat()))
    }
}

impl FromStr for PublicKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let bytes = BASE64_STANDARD.decode(text).map_err(|_| Error::Key)?;
        Deserializable::from_bytes(&bytes).map(Self).map_err(|_| Error::Key)
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&BASE64_STANDARD.encode(self.0.to_bytes()))
    }
}

impl Error {
    pub(crate) fn content(why: impl ToString) -> Self {
        Self::Content(why.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_holder_of_the_key_opens_a_message_and_only_a_whole_one() {
        let (key, plain) = (PrivateKey::generate(), "a secret ".repeat(1000));
        let sealed = key.public().to_string().parse::<PublicKey>().unwrap().seal(plain.as_bytes()).unwrap();
        assert!(sealed.len() < 200, "it is compressed");
        assert_eq!(key.open(&sealed).unwrap(), plain.as_bytes());
        assert_eq!(PrivateKey::generate().open(&sealed), Err(Error::Sealed));
        for damaged in ["", "?", &sealed[4..], &sealed[..sealed.len() - 4]] {
            assert_eq!(key.open(damaged), Err(Error::Sealed));
        }
        assert_eq!("c2hvcnQ=".parse::<PublicKey>().err(), Some(Error::Key));
    }
}
