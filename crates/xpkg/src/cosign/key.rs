//! A public key, and the check of one signature by it.

use ring::signature::{self, UnparsedPublicKey, VerificationAlgorithm};
use yasna::{ASN1Result, BERReader, models::ObjectIdentifier};

const RSA: &[u64] = &[1, 2, 840, 113_549, 1, 1, 1];
const ED25519: &[u64] = &[1, 3, 101, 112];
const ELLIPTIC: &[u64] = &[1, 2, 840, 10_045, 2, 1];
const P256: &[u64] = &[1, 2, 840, 10_045, 3, 1, 7];
const P384: &[u64] = &[1, 3, 132, 0, 34];

pub(crate) struct PublicKey(UnparsedPublicKey<Vec<u8>>);

impl PublicKey {
    /// Its errors quote nothing of `text`, which may be a private key by mistake.
    pub(crate) fn read(text: &[u8], hash: &str) -> Result<Self, String> {
        let not_a_key = || "it is not a public key in PEM, such as cosign.pub".to_owned();
        let block = pem::parse(text).map_err(|_| not_a_key())?;
        let (kind, key) = match block.tag() {
            "PUBLIC KEY" => yasna::parse_der(block.contents(), key_info).map_err(|_| not_a_key())?,
            "RSA PUBLIC KEY" => (RSA.to_vec(), block.into_contents()),
            _ => return Err(not_a_key()),
        };
        let algorithm: &dyn VerificationAlgorithm = match (kind.as_slice(), hash.trim().to_lowercase().as_str()) {
            (P256, "sha256") => &signature::ECDSA_P256_SHA256_ASN1,
            (P256, "sha384") => &signature::ECDSA_P256_SHA384_ASN1,
            (P384, "sha256") => &signature::ECDSA_P384_SHA256_ASN1,
            (P384, "sha384") => &signature::ECDSA_P384_SHA384_ASN1,
            (RSA, "sha256") => &signature::RSA_PKCS1_2048_8192_SHA256,
            (RSA, "sha384") => &signature::RSA_PKCS1_2048_8192_SHA384,
            (RSA, "sha512") => &signature::RSA_PKCS1_2048_8192_SHA512,
            (ED25519, "sha224" | "sha256" | "sha384" | "sha512") => &signature::ED25519,
            _ => {
                return Err(format!(
                    "Flatplane cannot check this type of key with the hashAlgorithm {hash:?}; it can check Ed25519, \
                     ECDSA P-256 and P-384 with sha256 or sha384, and RSA with those or sha512"
                ));
            }
        };
        Ok(Self(UnparsedPublicKey::new(algorithm, key)))
    }

    pub(super) fn signed(&self, message: &[u8], signature: &[u8]) -> bool {
        self.0.verify(message, signature).is_ok()
    }
}

/// A SubjectPublicKeyInfo's algorithm, or its curve if it has one, and its key.
fn key_info(reader: BERReader) -> ASN1Result<(Vec<u64>, Vec<u8>)> {
    reader.read_sequence(|info| {
        let kind: ObjectIdentifier = info.next().read_sequence(|algorithm| {
            let kind = algorithm.next().read_oid()?;
            if kind.components() == ELLIPTIC {
                return algorithm.next().read_oid();
            }
            algorithm.read_optional(|parameters| parameters.read_null())?;
            Ok(kind)
        })?;
        Ok((kind.components().clone(), info.next().read_bitvec_bytes()?.0))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The other types of key are made afresh by the tests with a registry, which cannot make this one.
    #[test]
    fn checks_rsa() {
        let text = include_bytes!("rsa.txt");
        let signature = pem::parse_many(text).unwrap().pop().unwrap().into_contents();
        let signed = |hash, message| PublicKey::read(text, hash).unwrap().signed(message, &signature);
        assert!(signed("sha512", b"message"));
        assert!(!signed("sha512", b"massage") && !signed("sha256", b"message"));
    }
}
