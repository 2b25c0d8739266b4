//! Why a call failed, in words that stay the same for as long as the fault does.
//!
//! The text goes into a condition. If it varied, every retry would write the composite, and that write would wake it.

use std::{
    error::Error,
    io::{self, ErrorKind},
};

use tonic::{Code, ConnectError, Status};

type Cause<'a> = &'a (dyn Error + 'static);

/// How far a failed call got.
pub(crate) enum Failure {
    /// No connection was made, for this reason.
    Unreachable(String),
    /// The connection ended. The function may have got the request.
    Lost,
    /// A probe got no answer in its time.
    Silent,
    /// The function's server refused or failed.
    Answered(Status),
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        // Only a status made on this side, from a failure of the transport, has a source.
        let Some(source) = status.source() else { return Self::Answered(status) };
        let root = root_cause(source);
        let never_connected = match root.downcast_ref::<io::Error>().map(io::Error::kind) {
            Some(ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe) => false,
            _ => causes(source).any(|cause| cause.is::<ConnectError>() || is_timeout(cause)),
        };
        if never_connected { Self::Unreachable(reword(&root.to_string())) } else { Self::Lost }
    }
}

impl Failure {
    /// Whether this is what a Pod that starts or stops looks like.
    pub(crate) fn may_be_a_move(&self) -> bool {
        match self {
            Self::Unreachable(_) | Self::Lost | Self::Silent => true,
            Self::Answered(status) => matches!(status.code(), Code::Unavailable | Code::Cancelled),
        }
    }

    /// The message for a call to `address`.
    pub(crate) fn explain(&self, address: &str) -> String {
        match self {
            Self::Unreachable(reason) => format!("cannot reach the function at {address}: {reason}"),
            // Which layer notices a hang-up first, and so what it is called, is a race.
            Self::Lost => format!(
                "lost the connection to the function at {address}; check that it keeps running, that both sides or \
                 neither use TLS, and that it trusts our certificate"
            ),
            Self::Silent => format!("the function at {address} does not answer"),
            Self::Answered(status) => {
                format!("the call to the function at {address} failed ({:?}): {}", status.code(), status.message())
            }
        }
    }
}

/// The innermost error. Those around it say only which layer it passed through.
pub(crate) fn root_cause(error: Cause<'_>) -> Cause<'_> {
    causes(error).last().unwrap_or(error)
}

fn reword(reason: &str) -> String {
    if reason.ends_with("InvalidContentType") {
        return "it does not speak TLS; plaintext takes the annotation flatplane.dev/tls: insecure".to_owned();
    }
    // rustls says of a certificate that has expired, or is not valid yet, what time it is now.
    reason.split(": verification time").next().unwrap_or(reason).to_owned()
}

fn causes(error: Cause<'_>) -> impl Iterator<Item = Cause<'_>> {
    std::iter::successors(Some(error), |error| (*error).source())
}

fn is_timeout(error: Cause<'_>) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::TimedOut)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rustls::{CertificateError, pki_types::UnixTime};

    use super::*;

    #[test]
    fn a_certificate_out_of_its_time_reads_the_same_at_any_time() {
        let at = |seconds| UnixTime::since_unix_epoch(Duration::from_secs(seconds));
        let reasons = |time| {
            let expired = CertificateError::ExpiredContext { time, not_after: at(10) };
            let early = CertificateError::NotValidYetContext { time, not_before: at(90) };
            [expired, early].map(|error| reword(&rustls::Error::from(error).to_string()))
        };
        assert_eq!(reasons(at(20)), reasons(at(30)));
        assert!(reasons(at(20))[0].ends_with("certificate expired"));
    }
}
