//! Where a function listens, and making a connection to it.

use std::{net::Ipv6Addr, sync::Arc, time::Duration};

use http::Uri;
use hyper_util::{
    client::legacy::connect::{HttpConnector, proxy::Tunnel},
    rt::TokioIo,
};
use rustls::client::danger::ServerCertVerifier;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};

pub use flatplane_api::function::ENDPOINT;

use crate::{Transport, failure::root_cause, route::Route};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// gRPC servers hang up on a client that pings more often than every five minutes, or with no call in flight.
const PING_INTERVAL: Duration = Duration::from_secs(310);
const PING_TIMEOUT: Duration = Duration::from_secs(20);

/// TCP probes are not rationed, so they are what notices a vanished peer soon.
const PROBE_INTERVAL: Duration = Duration::from_secs(15);
const PROBES: u32 = 3;

/// A client cannot be made from what it was given.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The endpoint is not an address.
    #[error("endpoint {0:?} is not HOST:PORT; write it like localhost:9443 or [::1]:9443")]
    Endpoint(String),
    /// The certificates, the key or the token are unusable.
    #[error("cannot set up TLS: {0}")]
    Tls(String),
}

/// A function's name and port, and how to connect to it by any route.
pub(crate) struct Target {
    pub(crate) host: String,
    pub(crate) port: u16,
    uri: Uri,
    /// What requests are addressed to. A gateway expects the name that TLS asked for.
    origin: Uri,
    tls: Option<(ClientTlsConfig, Arc<dyn ServerCertVerifier>)>,
    /// Whether a call ends when its server stops answering HTTP/2's pings.
    pub(crate) pings: bool,
}

impl Target {
    pub(crate) fn new(address: &str, transport: &Transport) -> Result<Self, Error> {
        let invalid = || Error::Endpoint(address.to_owned());
        let authority = address.strip_prefix("dns:///").unwrap_or(address);
        let host = host(authority).ok_or_else(invalid)?;
        let scheme = if *transport == Transport::Insecure { "http" } else { "https" };
        let uri: Uri = format!("{scheme}://{authority}").parse().map_err(|_| invalid())?;
        let port = uri.port_u16().ok_or_else(invalid)?;
        let (tls, server_name) = match transport {
            Transport::Insecure => (None, None),
            Transport::Tls(tls) => {
                (Some((tls.config(host)?.timeout(CONNECT_TIMEOUT), tls.verifier()?)), tls.server_name.as_ref())
            }
        };
        let origin = server_name.and_then(|name| format!("{scheme}://{name}:{port}").parse().ok());
        let target =
            Self { host: host.to_owned(), port, origin: origin.unwrap_or_else(|| uri.clone()), uri, tls, pings: true };
        target.endpoint(target.uri.clone())?;
        Ok(target)
    }

    /// A connection that is made on first use and again when lost. By any route, the certificate must name the host.
    pub(crate) fn channel(&self, route: &Route) -> Result<Channel, Error> {
        match route {
            Route::Direct(address) => {
                let uri = format!("{}://{address}", self.origin.scheme_str().unwrap_or_default());
                Ok(self.endpoint(uri.parse().map_err(|_| Error::Endpoint(address.to_string()))?)?.connect_lazy())
            }
            Route::Proxy { uri, login } => {
                let mut tcp = HttpConnector::new();
                tcp.set_nodelay(true);
                tcp.set_keepalive(Some(PROBE_INTERVAL));
                let tunnel = login.iter().cloned().fold(Tunnel::new(uri.clone(), tcp), Tunnel::with_auth);
                Ok(self.endpoint(self.uri.clone())?.connect_with_connector_lazy(tunnel))
            }
            Route::Pod(pod) => {
                let pod = pod.clone();
                let forward = tower::service_fn(move |_| {
                    let pod = pod.clone();
                    async move { pod.connect().await.map(TokioIo::new) }
                });
                Ok(self.endpoint(self.uri.clone())?.connect_with_connector_lazy(forward))
            }
        }
    }

    fn endpoint(&self, uri: Uri) -> Result<Endpoint, Error> {
        let endpoint = Endpoint::from(uri)
            .origin(self.origin.clone())
            .connect_timeout(CONNECT_TIMEOUT)
            .tcp_keepalive(Some(PROBE_INTERVAL))
            .tcp_keepalive_interval(Some(PROBE_INTERVAL))
            .tcp_keepalive_retries(Some(PROBES))
            .keep_alive_timeout(PING_TIMEOUT)
            .keep_alive_while_idle(false);
        let endpoint = if self.pings { endpoint.http2_keep_alive_interval(PING_INTERVAL) } else { endpoint };
        let Some((tls, verifier)) = self.tls.clone() else { return Ok(endpoint) };
        endpoint.tls_config_with_verifier(tls, verifier).map_err(|error| Error::Tls(root_cause(&error).to_string()))
    }
}

/// The host of `HOST:PORT`, without the brackets of an IPv6 address.
fn host(authority: &str) -> Option<&str> {
    let (host, port) = authority.rsplit_once(':')?;
    if !port.bytes().all(|byte| byte.is_ascii_digit()) || port.parse::<u16>().ok()? == 0 {
        return None;
    }
    match host.strip_prefix('[') {
        Some(rest) => rest.strip_suffix(']').filter(|address| address.parse::<Ipv6Addr>().is_ok()),
        None => {
            let is_name = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
            (is_name && !host.is_empty()).then_some(host)
        }
    }
}
