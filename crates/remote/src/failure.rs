//! Why a call failed, in words that stay the same for as long as the fault does.
//!
//! The text goes into a condition. If it varied, every retry would write the composite, and that write would wake it.

use std::{
    error::Error,
    io::{self, ErrorKind},
};

use tonic::{ConnectError, Status};

type Cause<'a> = &'a (dyn Error + 'static);

/// The message for a call to `address` that ended with `status`.
pub(crate) fn explain(address: &str, status: &Status) -> String {
    // Only a status made on this side, from a failure of the transport, has a source.
    let Some(source) = status.source() else {
        return format!("the call to the function at {address} failed ({:?}): {}", status.code(), status.message());
    };
    let root = root_cause(source);
    let never_connected = match root.downcast_ref::<io::Error>().map(io::Error::kind) {
        Some(ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe) => false,
        _ => causes(source).any(|cause| cause.is::<ConnectError>() || is_timeout(cause)),
    };
    if never_connected {
        format!("cannot reach the function at {address}: {root}")
    } else {
        // Which layer notices a hang-up first, and so what it is called, is a race.
        format!(
            "lost the connection to the function at {address}; check that it keeps running, that both sides or \
             neither use TLS, and that it trusts our certificate"
        )
    }
}

/// The innermost error. Those around it say only which layer it passed through.
pub(crate) fn root_cause(error: Cause<'_>) -> Cause<'_> {
    causes(error).last().unwrap_or(error)
}

fn causes(error: Cause<'_>) -> impl Iterator<Item = Cause<'_>> {
    std::iter::successors(Some(error), |error| (*error).source())
}

fn is_timeout(error: Cause<'_>) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::TimedOut)
}
