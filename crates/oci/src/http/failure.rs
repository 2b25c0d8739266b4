//! Why a request failed, in words that are the same at the next try.

use std::{error::Error as StdError, io, iter::successors};

use rustls::{CertificateError, InvalidMessage};

use crate::{Error, Host};

pub(super) fn explain(host: &Host, error: reqwest::Error) -> Error {
    let (host, error) = (host.clone(), error.without_url());
    tracing::debug!(%host, ?error, "a request failed");
    let causes = || successors(Some(&error as &(dyn StdError + 'static)), |&cause| below(cause));
    let has = |kind| causes().any(|cause| cause.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == kind));
    let says = |text| causes().any(|cause| cause.to_string().starts_with(text));
    let reason = match causes().find_map(|cause| cause.downcast_ref::<rustls::Error>()) {
        Some(rustls::Error::InvalidMessage(InvalidMessage::InvalidContentType)) => return Error::NotHttps { host },
        Some(rustls::Error::InvalidCertificate(problem)) => return certificate(host, problem),
        Some(problem) => return Error::Unreachable { host, reason: format!("TLS failed: {problem}") },
        None if error.is_timeout() => Error::TIMED_OUT,
        None if says("dns error") => "its name, or its proxy's, does not resolve",
        None if says("tunnel error") => "the proxy did not connect to it",
        None if has(io::ErrorKind::ConnectionRefused) => Error::REFUSED,
        None => "the connection failed",
    };
    Error::Unreachable { host, reason: reason.to_owned() }
}

/// An I/O error's `source` skips the error that it wraps.
fn below<'a>(error: &'a (dyn StdError + 'static)) -> Option<&'a (dyn StdError + 'static)> {
    match error.downcast_ref::<io::Error>() {
        Some(error) => Some(error.get_ref()?),
        None => error.source(),
    }
}

fn certificate(host: Host, problem: &CertificateError) -> Error {
    use CertificateError as E;
    let reason = match problem {
        // A bad signature is what comes of trusting another authority of the same name.
        E::UnknownIssuer | E::BadSignature => return Error::UnknownAuthority { host },
        E::Expired | E::ExpiredContext { .. } => "it has expired",
        E::NotValidYet | E::NotValidYetContext { .. } => "it is not valid yet; check the clocks",
        E::NotValidForName | E::NotValidForNameContext { .. } => "that name is not among its subject alternative names",
        E::InvalidPurpose | E::InvalidPurposeContext { .. } => "it is not meant for a server",
        E::Revoked => "it is revoked",
        _ => "it is malformed, or of a kind that is not supported",
    };
    Error::Certificate { host, reason }
}

/// The code in a registry's error, such as `MANIFEST_INVALID`. The message beside it may hold a request's id.
pub(super) fn code(body: &[u8]) -> Option<String> {
    let body: serde_json::Value = serde_json::from_slice(body).ok()?;
    let code = body.pointer("/errors/0/code")?.as_str()?;
    (code.len() <= 64 && code.bytes().all(|b| b.is_ascii_uppercase() || b == b'_')).then(|| code.to_owned())
}
