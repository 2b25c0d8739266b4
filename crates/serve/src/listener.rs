//! The plain HTTP listeners that probes and Prometheus call.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
    routing::get,
};
use prometheus_client::{encoding::text, registry::Registry};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

/// How long requests in flight may delay a shutdown.
const DRAIN: Duration = Duration::from_secs(1);

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// An address could not be listened on.
#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address}: {cause}")]
pub struct Error {
    address: SocketAddr,
    cause: io::Error,
}

/// A bound port. Binding comes apart from serving so that a port in use fails the start, not a background task.
#[derive(Debug)]
pub struct Listener {
    pub(crate) socket: TcpListener,
    address: SocketAddr,
}

impl Listener {
    /// Binds `address`. Port 0 takes any free port.
    pub async fn bind(address: SocketAddr) -> Result<Self, Error> {
        let failed = |cause| Error { address, cause };
        let socket = TcpListener::bind(address).await.map_err(failed)?;
        Ok(Self { address: socket.local_addr().map_err(failed)?, socket })
    }

    /// The address that was bound, with its real port.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves `/healthz`, which is always 200, and `/readyz`, which is 503 with the reason while `ready` gives one.
    pub async fn serve_health(
        self,
        ready: impl Fn() -> Result<(), String> + Clone + Send + Sync + 'static,
        stop: CancellationToken,
    ) {
        let readiness = move || async move {
            match ready() {
                Ok(()) => (StatusCode::OK, "ok\n".to_owned()),
                Err(reason) => (StatusCode::SERVICE_UNAVAILABLE, format!("{reason}\n")),
            }
        };
        serve(
            self.socket,
            Router::new().route("/healthz", get(async || "ok\n")).route("/readyz", get(readiness)),
            stop,
        )
        .await;
    }

    /// Serves `registry` at `/metrics`.
    pub async fn serve_metrics(self, registry: Arc<Registry>, stop: CancellationToken) {
        serve(self.socket, Router::new().route("/metrics", get(move || async move { metrics(&registry) })), stop).await;
    }
}

/// Serves `routes` until `stop`.
pub(crate) async fn serve(
    socket: impl axum::serve::Listener<Addr = SocketAddr>,
    routes: Router,
    stop: CancellationToken,
) {
    let server = axum::serve(socket, routes).with_graceful_shutdown(stop.clone().cancelled_owned());
    let overdue = async {
        stop.cancelled().await;
        tokio::time::sleep(DRAIN).await;
    };
    tokio::select! {
        result = server => if let Err(error) = result {
            tracing::error!(%error, "stopped listening");
        },
        () = overdue => {}
    }
}

fn metrics(registry: &Registry) -> Response {
    let mut body = String::new();
    match text::encode(&mut body, registry) {
        Ok(()) => ([(CONTENT_TYPE, OPEN_METRICS)], body).into_response(),
        Err(_) => (StatusCode::INTERNAL_SERVER_ERROR, "a metric could not be encoded\n").into_response(),
    }
}
