//! Triggers. No Pod runs here, so a function that is called is a server of the test's, behind an ExternalName.

mod cron;
mod http;
mod messages;

use std::{
    net::Ipv4Addr,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU16, Ordering},
    },
};

use axum::http::{HeaderMap, Method, StatusCode};
use flatplane_object::{Id, Object};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use crate::harness::*;

impl<P> World<P> {
    /// A trigger. One that names its function calls `f`, unless `spec` has another.
    fn trigger(&self, kind: &str, name: &str, spec: Value) -> Object {
        let mut trigger = Object::new(&self.here("kubeless.io/v1beta1", kind, name));
        trigger.set(&["spec"], spec);
        if trigger.get(&["spec", "topic"]).is_none() && trigger.get(&["spec", "function-name"]).is_none() {
            trigger.set(&["spec", "function-name"], "f");
        }
        trigger
    }

    #[track_caller]
    fn not_ready(&self, trigger: &Id, reason: &str, part: &str) {
        until(|| self.condition(trigger, "Ready", false, part).reason, |found| found == reason);
    }
}

#[derive(Clone, Debug)]
struct Call {
    method: Method,
    headers: HeaderMap,
    body: String,
}

/// Stands for a function's Pods. It fails on `poison`.
struct Handler {
    port: u16,
    status: Arc<AtomicU16>,
    taken: Arc<Mutex<Vec<Call>>>,
    _server: AbortOnDropHandle<()>,
}

impl Handler {
    fn start() -> Self {
        let (status, taken) = (Arc::new(AtomicU16::new(200)), Arc::<Mutex<Vec<Call>>>::default());
        let shared = (status.clone(), taken.clone());
        let answer = move |method: Method, headers: HeaderMap, body: String| {
            let status = if body == "poison" { 500 } else { shared.0.load(Ordering::SeqCst) };
            shared.1.lock().unwrap().extend((status == 200).then_some(Call { method, headers, body }));
            std::future::ready(StatusCode::from_u16(status).unwrap())
        };
        block_on(async {
            let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
            let (port, router) = (listener.local_addr().unwrap().port(), axum::Router::new().fallback(answer));
            let server = tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
            Self { port, status, taken, _server: AbortOnDropHandle::new(server) }
        })
    }

    /// The part of a function's spec that leads here.
    fn service(&self) -> Value {
        json!({"service": {"type": "ExternalName", "externalName": "127.0.0.1", "ports": [{"port": self.port}]}})
    }

    fn answer(&self, status: u16) {
        self.status.store(status, Ordering::SeqCst);
    }

    fn taken(&self) -> Vec<Call> {
        self.taken.lock().unwrap().clone()
    }
}
