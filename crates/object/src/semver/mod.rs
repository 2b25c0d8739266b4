//! Versions and constraints by the rules of Masterminds/semver 3.4, which sprig and Crossplane's package manager use.
//!
//! They are looser than the standard's: `v1.2` is a version.

mod constraint;

use std::{cmp::Ordering, fmt, str::FromStr};

pub use self::constraint::Constraints;

/// Why text is not a version or a constraint.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// It does not have a version's shape.
    #[error("invalid semantic version")]
    Version,
    /// A number does not fit in 64 bits.
    #[error("error parsing version segment: value out of range")]
    Range,
    /// A number in the prerelease has a leading zero.
    #[error("version segment starts with 0")]
    LeadingZero,
    /// The part after `-` is malformed.
    #[error("invalid prerelease string")]
    Prerelease,
    /// The part after `+` is malformed.
    #[error("invalid metadata string")]
    Metadata,
    /// It is not a constraint.
    #[error("improper constraint: {0}")]
    Constraint(String),
}

/// A version. Equality is of every part; [`Version::precedence`] ignores the metadata.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Version {
    /// The first number.
    pub major: u64,
    /// The second number, or zero.
    pub minor: u64,
    /// The third number, or zero.
    pub patch: u64,
    prerelease: String,
    metadata: String,
}

impl Version {
    /// A release with no metadata.
    pub fn new(major: u64, minor: u64, patch: u64) -> Self {
        Self { major, minor, patch, ..Self::default() }
    }

    /// What follows the `-`, or nothing.
    pub fn prerelease(&self) -> &str {
        &self.prerelease
    }

    /// What follows the `+`, or nothing.
    pub fn metadata(&self) -> &str {
        &self.metadata
    }

    /// Replaces the prerelease, or with empty text removes it.
    pub fn with_prerelease(self, text: &str) -> Result<Self, Error> {
        let padded = |part: &str| part.len() > 1 && part.starts_with('0') && is_number(part);
        match text {
            _ if !text.is_empty() && !is_identifiers(text) => Err(Error::Prerelease),
            _ if text.split('.').any(padded) => Err(Error::LeadingZero),
            _ => Ok(Self { prerelease: text.to_owned(), ..self }),
        }
    }

    /// Replaces the metadata, or with empty text removes it.
    pub fn with_metadata(self, text: &str) -> Result<Self, Error> {
        if text.is_empty() || is_identifiers(text) {
            Ok(Self { metadata: text.to_owned(), ..self })
        } else {
            Err(Error::Metadata)
        }
    }

    /// Which is the earlier version.
    pub fn precedence(&self, other: &Self) -> Ordering {
        let numbers = |version: &Self| (version.major, version.minor, version.patch, version.prerelease.is_empty());
        numbers(self).cmp(&numbers(other)).then_with(|| self.prerelease_parts().cmp(other.prerelease_parts()))
    }

    /// Numbers sort before words, as `Ok` does before `Err`.
    fn prerelease_parts(&self) -> impl Iterator<Item = Result<u64, &str>> {
        self.prerelease.split('.').map(|part| part.parse().map_err(|_| part))
    }
}

impl FromStr for Version {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let split = |text, mark| match str::split_once(text, mark) {
            Some((_, suffix)) if !is_identifiers(suffix) => Err(Error::Version),
            parts => Ok(parts.unwrap_or((text, ""))),
        };
        let (text, metadata) = split(text.strip_prefix('v').unwrap_or(text), '+')?;
        let (text, prerelease) = split(text, '-')?;
        let mut parts = text.splitn(3, '.');
        let mut number = || match parts.next().unwrap_or("0") {
            digits if is_number(digits) => digits.parse().map_err(|_| Error::Range),
            _ => Err(Error::Version),
        };
        Self::new(number()?, number()?, number()?).with_prerelease(prerelease)?.with_metadata(metadata)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{}.{}", self.major, self.minor, self.patch)?;
        let suffixes = [('-', &self.prerelease), ('+', &self.metadata)];
        suffixes.iter().filter(|(_, text)| !text.is_empty()).try_for_each(|(mark, text)| write!(out, "{mark}{text}"))
    }
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_identifiers(text: &str) -> bool {
    text.split('.')
        .all(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'))
}
