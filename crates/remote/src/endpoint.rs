//! Where a function listens, and how the connection to it is secured.

use std::{fmt, net::Ipv6Addr, time::Duration};

use http::Uri;
use hyper_util::client::legacy::connect::{HttpConnector, proxy::Tunnel};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};

use crate::{failure::root_cause, route::Route};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// gRPC servers hang up on a client that pings more often than every five minutes, or with no call in flight.
const PING_INTERVAL: Duration = Duration::from_secs(310);
const PING_TIMEOUT: Duration = Duration::from_secs(20);

/// TCP probes are not rationed, so they are what notices a vanished peer soon.
const PROBE_INTERVAL: Duration = Duration::from_secs(15);
const PROBES: u32 = 3;

/// How a connection is secured.
#[derive(Clone, PartialEq, Eq)]
pub enum Transport {
    /// Plain text.
    Insecure,
    /// Mutual TLS, and never anything less. All three are PEM.
    Tls {
        /// The only authorities trusted to vouch for the function.
        ca: Vec<u8>,
        /// Our certificate chain.
        certificate: Vec<u8>,
        /// Our private key: PKCS #8, PKCS #1 or SEC 1.
        key: Vec<u8>,
    },
}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Insecure => f.write_str("Insecure"),
            Self::Tls { .. } => f.debug_struct("Tls").finish_non_exhaustive(),
        }
    }
}

/// A client cannot be made from what it was given.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The endpoint is not an address.
    #[error("endpoint {0:?} is not HOST:PORT; write it like localhost:9443 or [::1]:9443")]
    Endpoint(String),
    /// The certificates or the key are unusable.
    #[error("cannot set up TLS: {0}")]
    Tls(String),
}

/// A function's name and port, and how to connect to it by any route.
pub(crate) struct Target {
    pub(crate) host: String,
    pub(crate) port: u16,
    origin: Uri,
    tls: Option<ClientTlsConfig>,
}

impl Target {
    pub(crate) fn new(address: &str, transport: &Transport) -> Result<Self, Error> {
        let invalid = || Error::Endpoint(address.to_owned());
        let authority = address.strip_prefix("dns:///").unwrap_or(address);
        let host = host(authority).ok_or_else(invalid)?;
        let scheme = if *transport == Transport::Insecure { "http" } else { "https" };
        let origin: Uri = format!("{scheme}://{authority}").parse().map_err(|_| invalid())?;
        let port = origin.port_u16().ok_or_else(invalid)?;
        let target = Self { host: host.to_owned(), port, origin, tls: tls(host, transport)? };
        target.endpoint(target.origin.clone())?;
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
                Ok(self.endpoint(self.origin.clone())?.connect_with_connector_lazy(tunnel))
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
            .http2_keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_TIMEOUT)
            .keep_alive_while_idle(false);
        let Some(tls) = self.tls.clone() else { return Ok(endpoint) };
        endpoint.tls_config(tls).map_err(|error| Error::Tls(root_cause(&error).to_string()))
    }
}

fn tls(host: &str, transport: &Transport) -> Result<Option<ClientTlsConfig>, Error> {
    let Transport::Tls { ca, certificate, key } = transport else { return Ok(None) };

    // Checked here because tonic takes a file with no certificate as an empty list, and quotes a bad line of a key.
    for (name, pem) in [("CA", ca), ("client certificate", certificate)] {
        if !CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().is_ok_and(|all| !all.is_empty()) {
            return Err(Error::Tls(format!("the {name} is not a PEM certificate")));
        }
    }
    if PrivateKeyDer::from_pem_slice(key).is_err() {
        return Err(Error::Tls("the client key is not an unencrypted PEM private key".to_owned()));
    }
    let tls = ClientTlsConfig::new()
        .domain_name(host)
        .ca_certificate(Certificate::from_pem(ca))
        .identity(Identity::from_pem(certificate, key))
        .timeout(CONNECT_TIMEOUT);
    Ok(Some(tls))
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
