//! A host and port: the unit of trust and of credentials.

use std::{fmt, net::IpAddr, str::FromStr};

use reqwest::Url;

use crate::{Error, Result};

const DOCKER_HUB: &str = "docker.io";
const DOCKER_HUB_API: &str = "registry-1.docker.io";

/// A name in lower case, and a port unless it is the default. Docker Hub's several names are one host.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Host {
    name: String,
    port: Option<u16>,
}

impl Host {
    /// The host that a URL leads to.
    pub fn of(url: &Url) -> Result<Self> {
        let name = url.host_str().ok_or_else(|| Error::invalid("URL", url.as_str(), "it has no host"))?;
        Ok(Self::new(name, url.port()))
    }

    fn new(name: &str, port: Option<u16>) -> Self {
        let name = name.to_ascii_lowercase();
        let hub = matches!(name.as_str(), "index.docker.io" | DOCKER_HUB_API | "registry.hub.docker.com");
        Self { name: if hub { DOCKER_HUB.to_owned() } else { name }, port: port.filter(|&port| port != 443) }
    }

    pub(crate) fn docker_hub() -> Self {
        Self::new(DOCKER_HUB, None)
    }

    /// Whether `url` leads to this host and port. A host without a port has its scheme's default.
    pub(crate) fn serves(&self, url: &Url) -> bool {
        let port = if self.port.is_some() { url.port_or_known_default() } else { url.port() };
        port == self.port && Self::of(url).is_ok_and(|host| host.name == self.name)
    }

    pub(crate) fn has_port(&self) -> bool {
        self.port.is_some()
    }

    pub(crate) fn is_loopback(&self) -> bool {
        let address = self.name.trim_matches(['[', ']']).parse::<IpAddr>();
        self.name == "localhost" || address.is_ok_and(|address| address.is_loopback())
    }

    /// The URL of `path`, which must be made of validated parts.
    pub(crate) fn url(&self, scheme: &str, path: &str) -> Result<Url> {
        let authority = if *self == Self::docker_hub() { DOCKER_HUB_API.to_owned() } else { self.to_string() };
        let text = format!("{scheme}://{authority}{path}");
        Url::parse(&text).map_err(|_| Error::invalid("URL", &text, "it cannot be parsed"))
    }
}

impl FromStr for Host {
    type Err = Error;

    /// Takes `HOST[:PORT]`, and ignores a scheme before it and a path after it.
    fn from_str(text: &str) -> Result<Self> {
        let invalid = || Error::invalid("host", text, "write HOST or HOST:PORT");
        let bare = text.trim().split_once("://").map_or(text.trim(), |(_, rest)| rest);
        let authority = bare.split('/').next().unwrap_or_default();
        if !authority.chars().all(|c| c.is_alphanumeric() || "-._:[]".contains(c)) {
            return Err(invalid());
        }
        Self::of(&Url::parse(&format!("https://{authority}")).map_err(|_| invalid())?)
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}
