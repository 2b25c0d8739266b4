//! The TLS listener that the API server asks before it admits a request.

mod identity;

use std::{io, net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use axum::{
    Router,
    body::Bytes,
    extract::DefaultBodyLimit,
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
    routing::post,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use flatplane_object::{Object, object};
use rustls::{ServerConfig, crypto::CryptoProvider, version::TLS13};
use serde_json::Value;
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::timeout,
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_util::sync::CancellationToken;

use self::identity::Identity;
use crate::{Listener, certificates::Leaf, listener::serve};

const HANDSHAKE: Duration = Duration::from_secs(10);
/// A review can hold two objects, each as large as the API server's limit of 3 MiB.
const LARGEST_REVIEW: usize = 7 << 20;

/// Why a request is not admitted.
#[derive(Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The HTTP status that the request's sender gets.
    pub code: u16,
    /// What the sender is told.
    pub message: String,
}

/// A bound port with a certificate.
pub struct Webhook {
    listener: Listener,
    acceptor: TlsAcceptor,
    identity: Arc<Identity>,
}

impl Webhook {
    /// Speaks TLS 1.3 on `listener`, with whatever `tls.crt` and `tls.key` are in `dir` at the time of each handshake.
    pub fn new(listener: Listener, dir: PathBuf) -> Result<Self, rustls::Error> {
        Self::serving(listener, Identity::new(dir))
    }

    /// The same with a certificate that never changes, and whose key is written nowhere.
    pub fn with_certificate(listener: Listener, leaf: &Leaf) -> Result<Self, rustls::Error> {
        Self::serving(listener, Identity::fixed(leaf).map_err(rustls::Error::General)?)
    }

    fn serving(listener: Listener, identity: Identity) -> Result<Self, rustls::Error> {
        let identity = Arc::new(identity);
        let config = ServerConfig::builder_with_provider(Arc::new(provider()))
            .with_protocol_versions(&[&TLS13])?
            .with_no_client_auth()
            .with_cert_resolver(identity.clone());
        Ok(Self { listener, acceptor: Arc::new(config).into(), identity })
    }

    /// A way to ask whether a handshake can succeed; and if not, why.
    pub fn probe(&self) -> impl Fn() -> Result<(), String> + Clone + use<> {
        let identity = self.identity.clone();
        move || identity.readiness()
    }

    /// The address that was bound.
    pub fn address(&self) -> SocketAddr {
        self.listener.address()
    }

    /// Answers AdmissionReviews at `path`. `admit` is given each one's `request`, and returns a JSON patch.
    pub async fn serve<F: Future<Output = Result<Vec<Value>, Refusal>> + Send>(
        self,
        path: &str,
        admit: impl Fn(Object) -> F + Clone + Send + Sync + 'static,
        stop: CancellationToken,
    ) {
        let routes = Router::new().route(path, post(move |body| review(body, admit)));
        let socket = Tls { socket: self.listener.socket, acceptor: self.acceptor, handshakes: JoinSet::new() };
        serve(socket, routes.layer(DefaultBodyLimit::max(LARGEST_REVIEW)), stop).await;
    }
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but it is the workspace's one provider")]
fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

async fn review<F: Future<Output = Result<Vec<Value>, Refusal>>>(
    body: Bytes,
    admit: impl FnOnce(Object) -> F,
) -> Response {
    let review = serde_json::from_slice::<Object>(&body).ok();
    let Some(request) = review.and_then(|mut review| Object::from_value(review.remove(&["request"])?)) else {
        return (StatusCode::BAD_REQUEST, "the body is not an AdmissionReview with a request\n").into_response();
    };
    let mut answer = object! {
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "response": {"uid": request.text(&["uid"]), "allowed": true},
    };
    match admit(request).await {
        Ok(patch) if patch.is_empty() => {}
        Ok(patch) => {
            answer.set(&["response", "patchType"], "JSONPatch");
            answer.set(&["response", "patch"], BASE64_STANDARD.encode(Value::from(patch).to_string()));
        }
        Err(Refusal { code, message }) => {
            answer.set(&["response", "allowed"], false);
            answer.set(&["response", "status", "code"], code);
            answer.set(&["response", "status", "message"], message);
        }
    }
    ([(CONTENT_TYPE, "application/json")], answer.as_value().to_string()).into_response()
}

/// Shakes hands with many clients at once, so that a silent one holds up no other.
struct Tls {
    socket: TcpListener,
    acceptor: TlsAcceptor,
    handshakes: JoinSet<io::Result<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl axum::serve::Listener for Tls {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (stream, peer) = axum::serve::Listener::accept(&mut self.socket) => {
                    let handshake = timeout(HANDSHAKE, self.acceptor.accept(stream));
                    self.handshakes.spawn(async move { Ok((handshake.await??, peer)) });
                }
                Some(Ok(handshake)) = self.handshakes.join_next() => match handshake {
                    Ok(connection) => return connection,
                    Err(error) => tracing::debug!(%error, "a handshake with the webhook failed"),
                },
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }
}
