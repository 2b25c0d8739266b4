//! From a function's name to the ways of reaching it: its addresses, a proxy, or the API server.

use std::{
    fmt, io,
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use async_trait::async_trait;
use http::{HeaderValue, Uri};
use hyper_util::client::proxy::matcher::Matcher;

use crate::cluster::{Cluster, PodPort};

/// Names that DNS does not know, such as those of Services where there are no nodes.
pub trait Names: fmt::Debug + Send + Sync {
    /// Where `host`'s `port` is, if this knows. It is asked at each call, so it must answer from memory.
    fn lookup(&self, host: &str, port: u16) -> Option<SocketAddr>;
}

#[async_trait]
pub(crate) trait Dns: Send + Sync {
    async fn addresses(&self, host: &str, port: u16) -> io::Result<Vec<SocketAddr>>;
}

/// The system's resolver, which honours search domains.
struct System;

#[async_trait]
impl Dns for System {
    async fn addresses(&self, host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
        // These names are this machine's by RFC 6761, which not every resolver knows.
        let host = if host.ends_with(".localhost") { "localhost" } else { host };
        Ok(tokio::net::lookup_host((host, port)).await?.collect())
    }
}

/// What lies between us and a function. By default, only DNS.
#[derive(Clone)]
pub struct Network {
    pub(crate) names: Option<Arc<dyn Names>>,
    pub(crate) dns: Arc<dyn Dns>,
    pub(crate) proxies: Arc<Matcher>,
    /// Other names of the host, by which NO_PROXY may exempt it.
    pub(crate) aliases: Vec<String>,
    pub(crate) cluster: Option<Cluster>,
    pub(crate) allows_breakpoints: bool,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Route {
    Direct(SocketAddr),
    Proxy { uri: Uri, login: Option<HeaderValue> },
    Pod(PodPort),
}

impl Default for Network {
    fn default() -> Self {
        let proxies = Arc::new(Matcher::builder().build());
        Self {
            names: None,
            dns: Arc::new(System),
            proxies,
            aliases: Vec::new(),
            cluster: None,
            allows_breakpoints: false,
        }
    }
}

impl Network {
    /// Asks `names` before DNS, and follows HTTPS_PROXY and NO_PROXY.
    pub fn from_env(names: Option<Arc<dyn Names>>) -> Self {
        Self { names, proxies: Arc::new(Matcher::from_env()), ..Self::default() }
    }

    /// The same for a host that NO_PROXY may also know by one of these names.
    #[must_use]
    pub fn also_known_as(self, aliases: Vec<String>) -> Self {
        Self { aliases, ..self }
    }

    /// The same, but a name that is one of `cluster`'s Services is reached through its API server.
    #[must_use]
    pub fn through(self, cluster: Option<Cluster>) -> Self {
        Self { cluster, ..self }
    }

    /// The same, and with `true` a call goes on although its function answers no ping, as at a breakpoint.
    #[must_use]
    pub fn allowing_breakpoints(self, allows_breakpoints: bool) -> Self {
        Self { allows_breakpoints, ..self }
    }

    /// At least one route. A host is exempt from the proxy by its name, or else by its addresses.
    pub(crate) async fn routes(&self, host: &str, port: u16) -> io::Result<Vec<Route>> {
        if let Some(cluster) = &self.cluster
            && let Some(pods) = cluster.pods(host, port).await?
        {
            return Ok(pods.into_iter().map(Route::Pod).collect());
        }
        let is_exempt = self.aliases.iter().any(|alias| self.proxy(alias).is_none());
        let proxy = self.proxy(host).filter(|_| !is_exempt);
        let found = self.dns.addresses(host, port).await;
        let mut addresses = if proxy.is_some() { found.unwrap_or_default() } else { found? };
        addresses.retain(|address| proxy.is_none() || self.proxy(&address.ip().to_string()).is_none());
        addresses.sort_unstable();
        addresses.dedup();
        if addresses.is_empty() {
            return proxy.map(|proxy| vec![proxy]).ok_or_else(|| io::Error::other("its name has no address"));
        }
        Ok(addresses.into_iter().map(Route::Direct).collect())
    }

    /// As for every gRPC client, the proxy is HTTPS_PROXY even for plaintext, and never for this machine.
    fn proxy(&self, host: &str) -> Option<Route> {
        let uri = match host.parse::<IpAddr>() {
            Ok(ip) if ip.is_loopback() => return None,
            Ok(IpAddr::V6(ip)) => format!("https://[{ip}]"),
            _ => format!("https://{host}"),
        };
        let proxy = self.proxies.intercept(&uri.parse().ok()?)?;
        Some(Route::Proxy { uri: proxy.uri().clone(), login: proxy.basic_auth().cloned() })
    }
}
