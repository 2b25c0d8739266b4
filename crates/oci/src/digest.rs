//! The hash that names content.

use std::{fmt, str::FromStr};

use ring::digest::{Context, SHA256, SHA512};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// `sha256:` or `sha512:`, and the hash in lower-case hexadecimal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(try_from = "String")]
pub struct Digest(String);

impl Digest {
    /// The SHA-256 digest of these bytes.
    pub fn of(bytes: &[u8]) -> Self {
        Self(format!("sha256:{}", hex::encode(ring::digest::digest(&SHA256, bytes))))
    }

    /// The digest as it is written.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// A hasher of this digest's algorithm, for [`Self::matches`].
    pub(crate) fn hasher(&self) -> Context {
        Context::new(if self.0.starts_with("sha512:") { &SHA512 } else { &SHA256 })
    }

    pub(crate) fn matches(&self, hasher: Context) -> bool {
        self.0.split_once(':').is_some_and(|(_, hash)| hash == hex::encode(hasher.finish()))
    }
}

impl FromStr for Digest {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_hex =
            |hash: &str, length| hash.len() == length && hash.bytes().all(|b| b"0123456789abcdef".contains(&b));
        match text.split_once(':') {
            Some(("sha256", hash)) if is_hex(hash, 64) => Ok(Self(text.to_owned())),
            Some(("sha512", hash)) if is_hex(hash, 128) => Ok(Self(text.to_owned())),
            _ => Err(Error::invalid("digest", text, "write sha256: and 64 lower-case hexadecimal digits")),
        }
    }
}

impl TryFrom<String> for Digest {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
