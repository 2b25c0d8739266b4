//! One call of a function, with the request that Kubeless sent, and what its outcome means.

use std::time::Duration;

use bytes::Bytes;
use jiff::Timestamp;
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use reqwest::{Client, StatusCode, header::CONTENT_TYPE, redirect};
use serde::de::IgnoredAny;

use crate::{Error, Route};

/// A call gets this on top of the function's timeout, so a failure to connect is never taken for a slow handler.
const CONNECT: Duration = Duration::from_secs(3);
/// Below the five seconds after which Node.js closes an idle connection.
const IDLE: Duration = Duration::from_secs(2);
/// Servers limit the size of headers, and a long key must not make a message undeliverable.
const LONGEST_KEY: usize = 1024;
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%');

/// A message, as a function sees it.
#[derive(Debug)]
pub(crate) struct Event {
    /// The same in each delivery of one message.
    pub(crate) id: String,
    pub(crate) topic: String,
    pub(crate) key: Option<Bytes>,
    pub(crate) body: Bytes,
}

/// How a call ended. Each text completes "the function …".
#[derive(Debug)]
pub(crate) enum Outcome {
    Taken,
    /// No handler saw the message.
    Outage(String),
    Failed(String),
    /// The request went out and no whole answer came: the message may have killed the function, or met its end.
    Unanswered(&'static str),
}

#[derive(Clone, Debug)]
pub(crate) struct Caller {
    client: Client,
    namespace: &'static str,
}

impl Caller {
    pub(crate) fn new(namespace: &'static str) -> Result<Self, Error> {
        let client = flatplane_process::http_client().no_proxy().redirect(redirect::Policy::none());
        // Functions speak plain HTTP, so the system's roots need not be read, nor exist.
        let client = client.tls_certs_only([]).connect_timeout(CONNECT).pool_idle_timeout(IDLE).build();
        let client = client.map_err(|error| Error::Invalid(format!("cannot make an HTTP client: {error}")))?;
        Ok(Self { client, namespace })
    }

    pub(crate) async fn call(&self, route: &Route, event: &Event) -> Outcome {
        match tokio::time::timeout(route.timeout.saturating_add(CONNECT), self.post(route, event)).await {
            Ok(Ok(status)) if status.is_success() => Outcome::Taken,
            Ok(Ok(status @ (StatusCode::BAD_GATEWAY | StatusCode::SERVICE_UNAVAILABLE))) => {
                Outcome::Outage(format!("answered {status}"))
            }
            Ok(Ok(status)) => Outcome::Failed(format!("answered {status}")),
            Ok(Err(error)) if error.is_connect() => Outcome::Outage("cannot be reached".to_owned()),
            Ok(Err(_)) => Outcome::Unanswered("broke off the call"),
            Err(_) => Outcome::Unanswered("did not answer in time"),
        }
    }

    async fn post(&self, route: &Route, event: &Event) -> reqwest::Result<StatusCode> {
        let content_type = content_type(&event.body);
        let mut request = (self.client.post(route.url.clone()))
            .header(CONTENT_TYPE, content_type)
            .header("event-type", content_type)
            .header("event-id", header_text(&event.id))
            .header("event-time", go_time(Timestamp::now()))
            .header("event-namespace", self.namespace)
            .header("event-topic", header_text(&event.topic));
        if let Some(key) = event.key.as_ref().filter(|key| key.len() <= LONGEST_KEY) {
            request = request.header("event-key", header_text(key));
        }
        let mut response = request.body(event.body.clone()).send().await?;
        // A handler that streams has not finished when its status arrives.
        while response.status().is_success() && response.chunk().await?.is_some() {}
        Ok(response.status())
    }
}

/// Any bytes as the value of a header, percent-encoded where they are not visible ASCII.
pub(crate) fn header_text(bytes: impl AsRef<[u8]>) -> String {
    percent_encode(bytes.as_ref(), ESCAPED).to_string()
}

/// Kubeless called JSON whatever Go can read into a map: an object or `null`, and no array, string or number.
fn content_type(body: &[u8]) -> &'static str {
    if matches!(body.trim_ascii_start().first(), Some(b'{' | b'n'))
        && serde_json::from_slice::<IgnoredAny>(body).is_ok()
    {
        "application/json"
    } else {
        "application/x-www-form-urlencoded"
    }
}

/// As Go's `Time.String` prints it.
fn go_time(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M:%S%.f +0000 UTC").to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_go_reads_into_a_map_is_json() {
        for body in ["{}", " \n{\"a\": [1]} ", "null"] {
            assert_eq!(content_type(body.as_bytes()), "application/json", "{body}");
        }
        for body in ["", "[1]", "\"a\"", "1", "{", "{} {}", "nothing", "a=b"] {
            assert_eq!(content_type(body.as_bytes()), "application/x-www-form-urlencoded", "{body}");
        }
    }

    #[test]
    fn time_is_printed_as_go_does() {
        assert_eq!(go_time(Timestamp::new(86_400, 0).unwrap()), "1970-01-02 00:00:00 +0000 UTC");
        assert_eq!(go_time(Timestamp::new(1, 120_000_000).unwrap()), "1970-01-01 00:00:01.12 +0000 UTC");
    }
}
