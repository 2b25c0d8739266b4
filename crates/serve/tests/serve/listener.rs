//! Health and metrics over HTTP.

use std::{net::SocketAddr, sync::Arc};

use flatplane_serve::Listener;
use prometheus_client::{metrics::counter::Counter, registry::Registry};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    sync::watch,
};
use tokio_util::sync::CancellationToken;

async fn listen() -> (Listener, SocketAddr, CancellationToken) {
    let listener = Listener::bind(([127, 0, 0, 1], 0).into()).await.unwrap();
    let address = listener.address();
    (listener, address, CancellationToken::new())
}

async fn get(address: SocketAddr, path: &str) -> String {
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).await.unwrap();
    response
}

#[tokio::test]
async fn readiness_follows_its_check_and_liveness_does_not() {
    let (listener, address, stop) = listen().await;
    let (set, ready) = watch::channel(Err("waiting for the lease".to_owned()));
    tokio::spawn(listener.serve_health(move || ready.borrow().clone(), stop));

    assert!(get(address, "/healthz").await.contains("200 OK"));
    let response = get(address, "/readyz").await;
    assert!(response.contains("503 Service") && response.ends_with("waiting for the lease\n"), "{response}");
    set.send(Ok(())).unwrap();
    assert!(get(address, "/readyz").await.contains("200 OK"));
}

#[tokio::test]
async fn metrics_are_current_and_a_stalled_client_does_not_prevent_the_stop() {
    let (listener, address, stop) = listen().await;
    let (mut registry, writes) = (Registry::default(), Counter::<u64>::default());
    registry.register("writes", "Writes made", writes.clone());
    let server = tokio::spawn(listener.serve_metrics(Arc::new(registry), stop.clone()));
    let mut stalled = TcpStream::connect(address).await.unwrap();
    stalled.write_all(b"GET /met").await.unwrap();

    writes.inc_by(3);
    let response = get(address, "/metrics").await;
    assert!(response.contains("openmetrics-text") && response.ends_with("writes_total 3\n# EOF\n"), "{response}");
    stop.cancel();
    server.await.unwrap();
}

#[tokio::test]
async fn a_port_in_use_is_named() {
    let (_listener, address, _) = listen().await;
    let message = Listener::bind(address).await.unwrap_err().to_string();
    assert!(message.contains(&address.to_string()) && message.contains("in use"), "{message}");
}
