//! What the operator decides for every caller.

use std::{path::PathBuf, str::FromStr, time::Duration};

use reqwest::Url;

use crate::{Access, Error, Host, Reference, Result, reference::validate_repository};

/// The operator's settings.
#[derive(Clone, Debug)]
pub struct Policy {
    /// Hosts that may be spoken to in plain HTTP. Their certificates, if they have any, are still verified.
    pub insecure: Vec<Host>,
    /// Tried in this order, before the registry that they mirror.
    pub mirrors: Vec<Mirror>,
    /// Certificates to trust beside the system's and those of `SSL_CERT_FILE`.
    pub ca_bundle: Option<PathBuf>,
    /// Whether [`Access::plain_http`] counts.
    pub allow_opt_in: bool,
    /// How long a tag, or another name that can move, is taken to mean the same.
    pub recheck: Duration,
    /// The bytes that the cache may hold. What is in use is kept even beyond that.
    pub cache_size: u64,
    /// The `User-Agent` of each request.
    pub user_agent: String,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            insecure: Vec::new(),
            mirrors: Vec::new(),
            ca_bundle: None,
            allow_opt_in: true,
            recheck: Duration::from_secs(60),
            cache_size: 8 << 30,
            user_agent: Self::USER_AGENT.to_owned(),
        }
    }
}

impl Policy {
    /// The default [`Self::user_agent`].
    pub const USER_AGENT: &str = concat!("flatplane/", env!("CARGO_PKG_VERSION"));

    pub(crate) fn opt_in<'a>(&self, access: &'a Access) -> Option<&'a Host> {
        access.plain_http.as_ref().filter(|_| self.allow_opt_in)
    }

    /// Refuses a URL unless it is HTTPS, or plain HTTP to a host for which that is permitted.
    pub fn check(&self, url: &Url, access: &Access) -> Result<()> {
        match url.scheme() {
            "https" => Ok(()),
            "http" if self.insecure.iter().chain(self.opt_in(access)).any(|host| host.serves(url)) => Ok(()),
            "http" if access.plain_http.as_ref().is_some_and(|host| host.serves(url)) => {
                Err(Error::OptInForbidden { host: Host::of(url)? })
            }
            "http" => Err(Error::PlainHttp { host: Host::of(url)? }),
            scheme => Err(Error::invalid("scheme", scheme, "use https or http")),
        }
    }

    /// The mirrors of a reference's repository, each as its host and its own name for the repository.
    pub(crate) fn mirrors_of<'a>(&'a self, reference: &'a Reference) -> impl Iterator<Item = (&'a Host, String)> {
        self.mirrors.iter().filter(|mirror| mirror.from.host == reference.host).filter_map(|Mirror { from, to }| {
            let repository = format!("{}/", reference.repository);
            let renamed = format!("{}{}", to.prefix, repository.strip_prefix(&from.prefix)?);
            Some((&to.host, renamed.strip_suffix('/')?.to_owned()))
        })
    }
}

/// `HOST[/PREFIX]=HOST[/PREFIX]`: the repositories under the first are also found under the second.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mirror {
    from: Place,
    to: Place,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Place {
    host: Host,
    /// Empty, or ends in a slash.
    prefix: String,
}

impl FromStr for Mirror {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let invalid = || Error::invalid("mirror", text, "write REGISTRY[/PREFIX]=MIRROR[/PREFIX]");
        let (from, to) = text.split_once('=').ok_or_else(invalid)?;
        Ok(Self { from: Place::parse(from)?, to: Place::parse(to)? })
    }
}

impl Place {
    fn parse(text: &str) -> Result<Self> {
        let bare = text.split_once("://").map_or(text, |(_, rest)| rest).trim().trim_end_matches('/');
        let host = text.parse()?;
        let prefix = bare.split_once('/').map(|(_, prefix)| validate_repository(prefix).map(|()| format!("{prefix}/")));
        Ok(Self { host, prefix: prefix.transpose()?.unwrap_or_default() })
    }
}
