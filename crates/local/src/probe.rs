//! Asking the API server whether the cluster is ready.

use std::{error::Error as _, path::PathBuf, time::Duration};

use reqwest::{Certificate, Client, Identity};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::{Error, credentials::Credentials};

const INTERVAL: Duration = Duration::from_millis(40);
const REQUEST: Duration = Duration::from_secs(5);
/// Far more than a start needs, because a loaded machine is not a broken one.
const PATIENCE: Duration = Duration::from_secs(120);

/// An administrator's client. It trusts only this start's authority, so no stranger on the port can pass for ready.
pub(crate) struct Probe {
    client: Client,
    url: String,
    authority: String,
    logs: PathBuf,
}

impl Probe {
    pub(crate) fn new(url: &str, credentials: &Credentials, logs: PathBuf) -> Result<Self, Error> {
        let client = client(credentials).map_err(|error| Error::Client(describe(&error)))?;
        Ok(Self { client, url: url.to_owned(), authority: credentials.authority.clone(), logs })
    }

    /// Waits until the API server is ready and the `default` namespace exists.
    pub(crate) async fn api_server(&self) -> Result<(), Error> {
        self.until("/readyz", |_| true).await?;
        self.until("/api/v1/namespaces/default", |_| true).await
    }

    /// Waits until the controller manager is at work. It has no listener, but it publishes the cluster's authority,
    /// which is new on every start.
    pub(crate) async fn controller_manager(&self) -> Result<(), Error> {
        let is_current = |body: &str| {
            let config_map = serde_json::from_str::<Value>(body).unwrap_or_default();
            config_map.pointer("/data/ca.crt").and_then(Value::as_str).map(str::trim) == Some(self.authority.trim())
        };
        self.until("/api/v1/namespaces/kube-system/configmaps/kube-root-ca.crt", is_current).await?;
        self.until("/api/v1/namespaces/default/serviceaccounts/default", |_| true).await
    }

    async fn until(&self, path: &str, accept: impl Fn(&str) -> bool) -> Result<(), Error> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let problem = match self.get(path).await {
                Ok(body) if accept(&body) => return Ok(()),
                Ok(_) => "it is out of date".to_owned(),
                Err(problem) => problem,
            };
            if Instant::now() >= deadline {
                let reason = format!("GET {path}: {problem}");
                return Err(Error::NotReady { waited: PATIENCE, reason, logs: self.logs.clone() });
            }
            sleep(INTERVAL).await;
        }
    }

    async fn get(&self, path: &str) -> Result<String, String> {
        let response = self.client.get(format!("{}{path}", self.url)).send().await.map_err(|error| describe(&error))?;
        let status = response.status();
        let body = response.text().await.map_err(|error| describe(&error))?;
        if status.is_success() {
            return Ok(body);
        }
        let failed_checks = body.lines().filter_map(|line| line.strip_prefix("[-]"));
        Err(failed_checks.fold(status.to_string(), |text, check| format!("{text}, {check}")))
    }
}

fn client(credentials: &Credentials) -> reqwest::Result<Client> {
    let admin = format!("{}{}", credentials.admin.certificate, credentials.admin.key.expose());
    flatplane_process::http_client()
        .tls_certs_only([Certificate::from_pem(credentials.authority.as_bytes())?])
        .identity(Identity::from_pem(admin.as_bytes())?)
        .no_proxy()
        // A kept connection would belong to the runtime that opened it, and a cluster may outlive that.
        .pool_max_idle_per_host(0)
        .timeout(REQUEST)
        .build()
}

/// The innermost cause, which is the one that says something.
fn describe(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.last().map_or_else(|| error.to_string(), ToString::to_string)
}
