//! Where a function listens, and how the connection to it is secured.

use std::{fmt, net::Ipv6Addr, time::Duration};

use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity};

use crate::failure::root_cause;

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

/// The settings for connecting to `address`.
pub(crate) fn configure(address: &str, transport: &Transport) -> Result<Endpoint, Error> {
    let invalid = || Error::Endpoint(address.to_owned());
    let authority = address.strip_prefix("dns:///").unwrap_or(address);
    let host = host(authority).ok_or_else(invalid)?;
    let scheme = if *transport == Transport::Insecure { "http" } else { "https" };
    let endpoint = Endpoint::from_shared(format!("{scheme}://{authority}"))
        .map_err(|_| invalid())?
        .connect_timeout(CONNECT_TIMEOUT)
        .tcp_keepalive(Some(PROBE_INTERVAL))
        .tcp_keepalive_interval(Some(PROBE_INTERVAL))
        .tcp_keepalive_retries(Some(PROBES))
        .http2_keep_alive_interval(PING_INTERVAL)
        .keep_alive_timeout(PING_TIMEOUT)
        .keep_alive_while_idle(false);
    let Transport::Tls { ca, certificate, key } = transport else { return Ok(endpoint) };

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
    endpoint.tls_config(tls).map_err(|error| Error::Tls(root_cause(&error).to_string()))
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
