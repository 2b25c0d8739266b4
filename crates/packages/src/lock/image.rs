//! A package's reference, taken apart as text.

use std::fmt;

use flatplane_object::{image::Parts, semver::Version};
use flatplane_xpkg::names::source_and_version;

/// `SOURCE[:TAG][@DIGEST]`. Sources are compared as written, so another registry is another package.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Image {
    pub(super) source: String,
    pub(super) tag: Option<String>,
    pub(super) digest: Option<String>,
}

impl Image {
    pub(super) fn parse(reference: &str) -> Self {
        let Parts { source, tag, digest } = Parts::of(reference);
        Self { source: source.to_owned(), tag: tag.map(str::to_owned), digest: digest.map(str::to_owned) }
    }

    /// `source` at a tag or a digest.
    pub(super) fn at(source: &str, version: &str) -> Self {
        Self::parse(&format!("{source}{}{version}", if version.contains(':') { '@' } else { ':' }))
    }

    /// The `source` and `version` of its entry.
    pub(super) fn entry_fields(&self) -> (String, String) {
        let reference = self.to_string();
        let (source, version) = source_and_version(&reference);
        (source.to_owned(), version.to_owned())
    }

    /// The version that its tag stands for.
    pub(super) fn version(&self) -> Option<Version> {
        self.tag.as_ref()?.parse().ok()
    }
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(f, "@{digest}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_holds_the_whole_reference() {
        for (reference, source, version) in [
            ("example.org:5000/a/b:v1", "example.org:5000/a/b", "v1"),
            ("example.org:5000/a@sha256:0a", "example.org:5000/a", "sha256:0a"),
            ("example.org/a:v1@sha256:0a", "example.org/a:v1", "sha256:0a"),
        ] {
            assert_eq!(Image::parse(reference).entry_fields(), (source.to_owned(), version.to_owned()));
            assert_eq!(Image::at(source, version), Image::parse(reference));
        }
        assert_eq!(Image::parse("example.org/a:v1@sha256:0a").source, "example.org/a");
    }
}
