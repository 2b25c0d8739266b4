//! The parts of an image's reference, as they are spelt. Whether they are valid is for the `oci` crate to say.

/// `SOURCE[:TAG][@DIGEST]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parts<'a> {
    /// The repository, with its registry if one is named.
    pub source: &'a str,
    /// What follows the source's last colon, unless that is a port.
    pub tag: Option<&'a str>,
    /// With its algorithm.
    pub digest: Option<&'a str>,
}

impl<'a> Parts<'a> {
    /// Splits any text.
    pub fn of(reference: &'a str) -> Self {
        let (name, digest) = reference.split_once('@').map_or((reference, None), |(name, digest)| (name, Some(digest)));
        let tagged = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        let (source, tag) = tagged.map_or((name, None), |(source, tag)| (source, Some(tag)));
        Self { source, tag, digest }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_a_port_nor_a_digest_is_taken_for_a_tag() {
        for (reference, source, tag, digest) in [
            ("a", "a", None, None),
            ("host:80/a", "host:80/a", None, None),
            ("host:80/a:v1", "host:80/a", Some("v1"), None),
            ("a@sha256:0", "a", None, Some("sha256:0")),
            ("a:v1@sha256:0", "a", Some("v1"), Some("sha256:0")),
        ] {
            assert_eq!(Parts::of(reference), Parts { source, tag, digest });
        }
    }
}
