//! A ServiceAccount's token, in the volume where clients look for it.

use std::{
    convert::Infallible,
    time::{Duration, SystemTime},
};

use flatplane_container::{Content, Mount};
use serde_json::{Value, json};

use crate::volumes::{File, Volumes};

/// No volume of a Pod's can have this name.
const VOLUME: &str = "service.account";
const PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const LIFETIME: Duration = Duration::from_secs(24 * 3600);
const RENEWAL: Duration = Duration::from_secs(3600);
/// Timers stand still while a laptop sleeps, and a token's time does not, so the clock is looked at instead.
const GLANCE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(crate) struct Account {
    pub(crate) namespace: String,
    pub(crate) name: String,
    /// The cluster's authority, as PEM.
    pub(crate) authority: String,
}

pub(crate) fn mount(volumes: &Volumes) -> Mount {
    Mount { target: PATH.into(), content: Content::Shared(volumes.path(VOLUME)) }
}

impl Account {
    pub(crate) async fn issue(&self, config: &kube::Config, volumes: &Volumes) -> Result<(), String> {
        let Self { namespace, name, authority } = self;
        let failed = |why: &dyn std::fmt::Display| format!("cannot get a token for the ServiceAccount {name:?}: {why}");
        let body = json!({"spec": {"expirationSeconds": LIFETIME.as_secs()}}).to_string();
        let request = http::Request::post(format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token"))
            .header(http::header::CONTENT_TYPE, "application/json")
            .body(body.into_bytes());
        let client = kube::Client::try_from(config.clone()).map_err(|error| failed(&error))?;
        let answer = client.request::<Value>(request.map_err(|error| failed(&error))?).await;
        let answer = answer.map_err(|error| failed(&error))?;
        let token = answer.pointer("/status/token").and_then(Value::as_str).ok_or_else(|| failed(&"none was given"))?;
        let files = [("token", token), ("ca.crt", authority), ("namespace", namespace)]
            .map(|(name, text)| (name.to_owned(), File { bytes: text.into(), executable: false }));
        volumes.write(VOLUME, files.into()).map_err(|error| failed(&error))
    }

    /// Renews a token that was just issued.
    pub(crate) async fn keep_fresh(&self, config: &kube::Config, volumes: &Volumes) -> Infallible {
        renew(SystemTime::now, || self.issue(config, volumes)).await
    }
}

async fn renew<F: Future<Output = Result<(), String>>>(
    clock: impl Fn() -> SystemTime,
    issue: impl Fn() -> F,
) -> Infallible {
    let mut issued = clock();
    loop {
        tokio::time::sleep(GLANCE).await;
        if !clock().duration_since(issued).is_ok_and(|age| age < RENEWAL) {
            match issue().await {
                Ok(()) => issued = clock(),
                Err(why) => tracing::warn!("{why}"),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_token_is_renewed_by_the_clock_and_a_failure_is_retried() {
        let (now, tries) = (Cell::new(SystemTime::UNIX_EPOCH), Cell::new(0));
        let issue = || async { if tries.replace(tries.get() + 1) == 0 { Err("down".to_owned()) } else { Ok(()) } };
        let script = async {
            tokio::time::sleep(GLANCE * 10).await;
            assert_eq!(tries.get(), 0);
            now.set(now.get() + RENEWAL);
            tokio::time::sleep(GLANCE * 10).await;
            assert_eq!(tries.get(), 2);
        };
        tokio::select! {
            never = renew(|| now.get(), issue) => match never {},
            () = script => {}
        }
    }
}
