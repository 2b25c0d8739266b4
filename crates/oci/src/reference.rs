//! The name of something in a registry.

use std::{fmt, str::FromStr};

use crate::{Digest, Error, Host, Result};

/// `HOST/REPOSITORY[:TAG][@DIGEST]`. The digest outranks the tag, and with neither the tag is `latest`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "the parts of the name")]
pub struct Reference {
    pub host: Host,
    pub repository: String,
    pub tag: Option<String>,
    pub digest: Option<Digest>,
}

impl Reference {
    pub(crate) fn tag_or_latest(&self) -> &str {
        self.tag.as_deref().unwrap_or("latest")
    }

    /// Makes sure that the repository and the tag are only text in a URL's path.
    pub(crate) fn validate(&self) -> Result<()> {
        validate_repository(&self.repository)?;
        let tag = self.tag_or_latest();
        if tag.len() > 128 || !tag.starts_with(is_word) || !tag.chars().all(|c| is_word(c) || ".-".contains(c)) {
            return Err(Error::invalid(
                "tag",
                tag,
                "use up to 128 letters, digits, `_`, and after the first `.` and `-`",
            ));
        }
        Ok(())
    }
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

pub(crate) fn validate_repository(repository: &str) -> Result<()> {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let valid = |part: &str| {
        part.starts_with(plain) && part.ends_with(plain) && part.chars().all(|c| plain(c) || "._-".contains(c))
    };
    if repository.len() > 255 || !repository.split('/').all(valid) {
        let rule = "use up to 255 lower-case letters and digits, with `/`, `.`, `_` or `-` between them";
        return Err(Error::invalid("repository", repository, rule));
    }
    Ok(())
}

fn is_evidently_host(text: &str) -> bool {
    text.contains(['.', ':']) || text == "localhost"
}

impl FromStr for Reference {
    type Err = Error;

    /// After `oci://` the first part is always the host. Without it, a name with no evident host is Docker Hub's.
    fn from_str(text: &str) -> Result<Self> {
        let invalid = || Error::invalid("reference", text, "write HOST/REPOSITORY, then :TAG or @sha256:DIGEST");
        let after_scheme = text.strip_prefix("oci://");
        let rest = after_scheme.unwrap_or(text);
        let (rest, digest) = match rest.split_once('@') {
            Some((rest, digest)) => (rest, Some(digest.parse().map_err(|_| invalid())?)),
            None => (rest, None),
        };
        let (host, path) = match rest.split_once('/') {
            _ if rest.contains("://") => return Err(invalid()),
            Some((first, path)) if after_scheme.is_some() || is_evidently_host(first) => (first.parse()?, path),
            None if after_scheme.is_some() => return Err(invalid()),
            _ => (Host::docker_hub(), rest),
        };
        let (repository, tag) = path.split_once(':').map_or((path, None), |(path, tag)| (path, Some(tag.to_owned())));
        let official = host == Host::docker_hub() && !repository.contains('/');
        let repository = if official { format!("library/{repository}") } else { repository.to_owned() };
        let reference = Self { host, repository, tag, digest };
        reference.validate()?;
        Ok(reference)
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Without its port, a host of one label would read as a name on Docker Hub.
        let host = self.host.to_string();
        let port = if is_evidently_host(&host) { "" } else { ":443" };
        write!(f, "{host}{port}/{}", self.repository)?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(f, "@{digest}"))
    }
}
