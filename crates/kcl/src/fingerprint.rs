//! SHA-256 of anything that can be hashed.

use std::hash::{Hash, Hasher};

use sha2::{Digest, Sha256};

/// [`Hash`] keeps values apart by their lengths, but its bytes may differ between builds: a stored one may then miss.
#[derive(Default)]
pub(crate) struct Fingerprint(Sha256);

impl Fingerprint {
    pub(crate) fn of(value: &impl Hash) -> [u8; 32] {
        let mut fingerprint = Self::default();
        fingerprint.add(value);
        fingerprint.bytes()
    }

    pub(crate) fn add(&mut self, value: &impl Hash) {
        value.hash(self);
    }

    pub(crate) fn bytes(&self) -> [u8; 32] {
        self.0.clone().finalize().into()
    }
}

impl Hasher for Fingerprint {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        self.bytes().first_chunk().map_or(0, |start| u64::from_le_bytes(*start))
    }
}
