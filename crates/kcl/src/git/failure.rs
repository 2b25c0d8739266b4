//! What git's messages mean. Ours name no time or temporary file, so a condition that shows one holds still.

use std::time::Duration;

use flatplane_oci::{Error, Host, Trouble, Url};

const OUTAGES: [&str; 17] = [
    "could not resolve",
    "unable to look up",
    "connection refused",
    "failed to connect",
    "unable to connect",
    "no route to host",
    "network is unreachable",
    "timed out",
    "connection reset",
    "connection closed",
    "empty reply",
    "early eof",
    "non-properly terminated",
    "error in the pull function",
    "ssl_error_syscall",
    "returned error: 429",
    "returned error: 5",
];
const NOT_TLS: [&str; 4] =
    ["wrong version number", "unexpected tls packet", "packet length too long", "protocol version"];
const DENIALS: [&str; 6] = [
    "could not read username",
    "could not read password",
    "authentication failed",
    "permission denied (",
    "returned error: 401",
    "returned error: 403",
];

pub(super) enum Cause {
    Redirect,
    Error(Error),
}

/// Why a command that speaks to `url` failed.
pub(super) fn explain(output: &str, url: &Url, had_credentials: bool) -> Cause {
    let Ok(host) = Host::of(url) else { return Cause::Error(other(output)) };
    let text = output.replace(url.as_str(), "").to_ascii_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    let what = "the repository".to_owned();
    Cause::Error(if says(&["returned error: 30"]) {
        return Cause::Redirect;
    } else if says(&DENIALS) && had_credentials {
        Error::CredentialsRefused { host, what }
    } else if says(&DENIALS) {
        Error::NeedsCredentials { host, what }
    } else if says(&NOT_TLS) && url.scheme() == "https" && !says(&["alert"]) {
        Error::NotHttps { host }
    } else if says(&["subject name"]) {
        Error::Certificate { host, reason: "it is for another name" }
    } else if says(&["certificate has expired"]) {
        Error::Certificate { host, reason: "it has expired" }
    } else if says(&["certificate verification failed", "certificate problem"]) {
        Error::UnknownAuthority { host }
    } else if let Some(reason) = OUTAGES.iter().find(|phrase| text.contains(*phrase)) {
        let reason = if reason.ends_with(": 5") { "the server has an error" } else { reason };
        Error::Unreachable { host, reason: reason.to_owned() }
    } else if says(&["' not found", "repository not found", "does not appear to be a git repository"]) {
        Error::NotFound { what }
    } else {
        other(output)
    })
}

/// git's own first complaint. Lines that the server wrote start otherwise, and could repeat a password.
pub(super) fn other(output: &str) -> Error {
    let complaint = output.lines().find_map(|line| line.strip_prefix("fatal: ").or(line.strip_prefix("error: ")));
    let complaint = complaint.or(output.lines().find(|line| line.starts_with("Host key"))).unwrap_or("no reason given");
    Trouble::Refused(format!("git failed: {}", complaint.chars().take(300).collect::<String>())).into()
}

pub(super) fn too_slow(limit: Duration) -> Error {
    Trouble::Unreachable(format!("git did not finish within {} seconds", limit.as_secs())).into()
}
