//! What can go wrong. These texts go into conditions, so they hold no secret and do not vary from try to try.

use crate::{Digest, Host};

/// The result of most of this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something could not be had.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's text says what it is")]
pub enum Error {
    #[error("{text:?} is not a valid {what}: {rule}")]
    Invalid { what: &'static str, text: String, rule: &'static str },
    #[error("the Docker configuration is not valid: {0}")]
    DockerConfig(String),
    #[error("the credential helper {program} failed for {host}: {reason}")]
    CredentialHelper { program: String, host: Host, reason: String },

    #[error("{host} answered an HTTPS request in plain HTTP; to permit that, pass --insecure-registry {host}")]
    NotHttps { host: Host },
    /// A URL, a redirect or a token realm that begins with `http://`.
    #[error("plain HTTP to {host} is not permitted; to permit it, pass --insecure-registry {host}")]
    PlainHttp { host: Host },
    /// The caller asked for plain HTTP and needs it, but [`Policy::allow_opt_in`](crate::Policy) is off.
    #[error(
        "{host} needs plain HTTP, and the operator has forbidden the annotation that permits it \
         (--forbid-insecure-sources); serve it over HTTPS, or have the operator pass --insecure-registry {host}"
    )]
    OptInForbidden { host: Host },
    #[error(
        "the certificate of {host} is signed by an unknown authority; to trust it, name a PEM file that holds the \
         authority's certificate in SSL_CERT_FILE or --ca-bundle-path"
    )]
    UnknownAuthority { host: Host },
    #[error("the certificate of {host} is refused: {reason}")]
    Certificate { host: Host, reason: &'static str },
    #[error("cannot use the CA bundle {path}: {reason}")]
    CaBundle { path: String, reason: String },

    #[error("{what} needs credentials, or does not exist; none were given for {host}")]
    NeedsCredentials { host: Host, what: String },
    #[error("{host} refused the credentials for {what}; check that they are right and give access to it")]
    CredentialsRefused { host: Host, what: String },
    #[error("{what} does not exist")]
    NotFound { what: String },
    /// No answer, or one that says to try later.
    #[error("{host} is unreachable: {reason}")]
    Unreachable { host: Host, reason: String },
    #[error("unexpected answer from {host}: {reason}")]
    Protocol { host: Host, reason: String },
    #[error("what {host} sent for {digest} has another digest")]
    WrongDigest { host: Host, digest: Digest },
    #[error("{what} no longer means the digest that begins with {start}, and was not pulled while it did")]
    Moved { what: String, start: String },
    #[error("{what} is larger than the limit of {limit} bytes")]
    TooLarge { what: String, limit: u64 },

    #[error("cannot unpack the archive: {0}")]
    Archive(String),
    #[error("cannot use the cache in {path}: {reason}; FLATPLANE_CACHE_DIR must name a writable folder with room")]
    Cache { path: String, reason: String },
    #[error("the work was interrupted")]
    Interrupted,
    #[error(transparent)]
    Trouble(#[from] Trouble),
}

/// The failure of a look-up that is not this crate's own, such as git's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Trouble {
    /// There was no answer, so the last one stands.
    #[error("{0}")]
    Unreachable(String),
    /// The answer was no.
    #[error("{0}")]
    Refused(String),
}

impl Error {
    pub(crate) const REFUSED: &str = "the connection was refused";
    pub(crate) const TIMED_OUT: &str = "it did not answer in time";

    /// The host to which permitting plain HTTP would get past this error.
    pub fn needs_plain_http(&self) -> Option<&Host> {
        match self {
            Self::NotHttps { host } | Self::PlainHttp { host } => Some(host),
            _ => None,
        }
    }

    /// The host, if it has no port and nothing answered on that of HTTPS. It may be down, or speak plain HTTP on 80.
    pub fn may_need_plain_http(&self) -> Option<&Host> {
        let Self::Unreachable { host, reason } = self else { return None };
        let is_silent = [Self::REFUSED, Self::TIMED_OUT].iter().any(|silence| reason.starts_with(silence));
        (is_silent && !host.has_port()).then_some(host)
    }

    /// Whether the question went unanswered, so that an earlier answer may stand in.
    pub fn is_outage(&self) -> bool {
        matches!(
            self,
            Self::Unreachable { .. }
                | Self::CredentialHelper { .. }
                | Self::Interrupted
                | Self::Trouble(Trouble::Unreachable(_))
        )
    }

    pub(crate) fn invalid(what: &'static str, text: &str, rule: &'static str) -> Self {
        // What comes between `//` and `@` may be a password.
        let text = match (text.split_once("//"), text.rsplit_once('@')) {
            (_, Some((_, digest))) if digest.starts_with("sha256:") && text.matches('@').count() == 1 => {
                text.to_owned()
            }
            (Some((scheme, _)), Some((_, rest))) if !scheme.contains('@') => format!("{scheme}//***@{rest}"),
            (_, Some((_, rest))) => format!("***@{rest}"),
            (_, None) => text.to_owned(),
        };
        Self::Invalid { what, text, rule }
    }

    pub(crate) fn protocol(host: &Host, reason: impl Into<String>) -> Self {
        Self::Protocol { host: host.clone(), reason: reason.into() }
    }
}
