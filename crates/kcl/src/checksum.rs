//! The `?checksum=` of a download.

use flatplane_oci::Trouble;
use sha2::Digest;

use crate::{address::invalid, error::Problem};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Checksum {
    algorithm: Algorithm,
    value: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Algorithm {
    Md5,
    Sha1,
    Sha256,
    Sha512,
}

const ALGORITHMS: [(&str, usize, Algorithm); 4] = [
    ("md5", 16, Algorithm::Md5),
    ("sha1", 20, Algorithm::Sha1),
    ("sha256", 32, Algorithm::Sha256),
    ("sha512", 64, Algorithm::Sha512),
];

impl Checksum {
    /// Reads `TYPE:HEX`, or `HEX` whose length tells the type.
    pub(crate) fn parse(text: &str) -> Result<Self, Problem> {
        let (written, digits) = text.split_once(':').map_or((None, text), |(name, digits)| (Some(name), digits));
        let value = hex::decode(digits).unwrap_or_default();
        let found = ALGORITHMS.iter().find(|(name, length, _)| {
            value.len() == *length && written.is_none_or(|written| written.eq_ignore_ascii_case(name))
        });
        found.map(|(.., algorithm)| Self { algorithm: *algorithm, value }).ok_or_else(|| {
            invalid("checksum must be md5:, sha1:, sha256: or sha512: and that sum in hex; file: is not supported")
        })
    }

    pub(crate) fn verify(&self, bytes: &[u8]) -> Result<(), Trouble> {
        let found = match self.algorithm {
            Algorithm::Md5 => md5::Md5::digest(bytes).to_vec(),
            Algorithm::Sha1 => sha1::Sha1::digest(bytes).to_vec(),
            Algorithm::Sha256 => sha2::Sha256::digest(bytes).to_vec(),
            Algorithm::Sha512 => sha2::Sha512::digest(bytes).to_vec(),
        };
        if found == self.value {
            return Ok(());
        }
        Err(Trouble::Refused(format!("its checksum is {}, not {self}", Self { value: found, ..*self })))
    }
}

impl std::fmt::Display for Checksum {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let name = ALGORITHMS.iter().find(|(.., algorithm)| *algorithm == self.algorithm).map_or("", |(name, ..)| name);
        write!(f, "{name}:{}", hex::encode(&self.value))
    }
}
