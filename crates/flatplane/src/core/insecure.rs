//! What `core start --insecure` tells its user, and how it keeps out of another engine's way.

use std::net::{IpAddr, SocketAddr};

use anyhow::{Context, anyhow};
use flatplane_controllers::usages::{IN_USE_LABEL, webhook_configuration};
use flatplane_engine::{Api, Candidate, Rival, Run};
use flatplane_plan::Reader;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::serverless::LEASE;

pub(super) fn warn(listening_on: IpAddr) {
    tracing::warn!(
        "--insecure is for development: an endpoint with no annotation flatplane.dev/tls is called in plain text and \
         unverified, and is sent its steps' credentials and connection details"
    );
    if !listening_on.is_loopback() {
        tracing::warn!("--bind-address opens this engine's ports on {listening_on} to other machines");
    }
}

/// Runs `engine`, unless another is at work. As a standby, a laptop would take the cluster at that one's next restart.
pub(super) async fn unless_taken(
    candidate: &Candidate,
    api: Api,
    stop: &CancellationToken,
    engine: impl Future<Output = anyhow::Result<()>>,
) -> anyhow::Result<()> {
    let Some(elsewhere) = stop.run_until_cancelled(candidate.rival_elsewhere(&api)).await else { return Ok(()) };
    let Rival { holder, namespace } = match elsewhere.context("cannot tell whether another engine is at work")? {
        Some(rival) => rival,
        None => tokio::select! {
            result = engine => return result,
            rival = candidate.rival(&api) => rival,
        },
    };
    Err(anyhow!(
        "another engine is at work: {holder} holds the lease {namespace}/{}, and this one has changed nothing. Stop \
         that one first, as with `kubectl -n {namespace} scale deployment crossplane --replicas=0`, and start with \
         `--namespace {namespace}`",
        candidate.lease
    ))
}

/// The controllers of source functions write their webhook's Secret before any election, so this cannot wait for one.
pub(super) async fn ensure_no_serverless_rival(api: &Api) -> anyhow::Result<()> {
    let rivals = Rival::visible(LEASE, api).await.context("cannot tell whether another engine is at work")?;
    let Some(Rival { holder, namespace }) = rivals.first() else { return Ok(()) };
    Err(anyhow!(
        "another engine runs the source functions: {holder} holds the lease {namespace}/{LEASE}, and this one has \
         changed nothing. Leave out --serverless, or stop that one first; a dead one's lease lasts a minute"
    ))
}

/// Invariant: a guard against deletes is not lifted unasked, although nobody may be there to answer for it.
pub(super) async fn tell_of_webhooks(run: &Run, served_at: Option<SocketAddr>) {
    let id = webhook_configuration();
    let webhook = &id.name;
    let fate = match run.get(&id).await {
        Ok(None) => format!("the cluster has no {webhook}, so nothing refuses to delete an object that is in use"),
        Ok(Some(configuration)) => {
            let service = |field: &str| {
                let first = configuration.items(&["webhooks"]).first();
                first?.pointer("/clientConfig/service")?.get(field).and_then(Value::as_str)
            };
            let place = service("namespace").zip(service("name"));
            let place =
                place.map_or("its URL".to_owned(), |(namespace, name)| format!("the Service {namespace}/{name}"));
            format!(
                "{webhook} stays, so while nothing answers at {place}, objects labelled {IN_USE_LABEL} \
                 cannot be deleted (--enable-webhooks=false removes it)"
            )
        }
        Err(error) => format!("what becomes of {webhook} is unknown ({error})"),
    };
    let ours =
        served_at.map_or("no webhook".to_owned(), |at| format!("its webhook at {at}, which the cluster may not reach"));
    tracing::warn!("this engine serves {ours}: {fate}. Providers serve their own webhooks, as before");
}
