//! A function whose answers a test decides, and ways to wait for a subscription.

use std::{net::Ipv4Addr, sync::Arc, time::Duration};

use axum::http::{HeaderMap, StatusCode};
use bytes::Bytes;
use flatplane_messages::{Handle, Reason, Retry, Route};
use parking_lot::Mutex;
use tokio::{net::TcpSocket, sync::watch, time::timeout};

pub(crate) const DEADLINE: Duration = Duration::from_secs(120);
pub(crate) const ATTEMPTS: u32 = 3;
/// In place of a status: close the connection.
pub(crate) const BREAK: u16 = 0;

#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub(crate) headers: HeaderMap,
    pub(crate) body: String,
    pub(crate) status: u16,
}

type Rule = Box<dyn FnMut(&str) -> u16 + Send>;

pub(crate) struct Function {
    /// Bound but not listening, so that connections are refused.
    socket: Option<TcpSocket>,
    route: Route,
    rule: Arc<Mutex<Rule>>,
    calls: Arc<Mutex<Vec<Call>>>,
    /// While this is true, calls are noted but not answered.
    pub(crate) held: watch::Sender<bool>,
}

impl Function {
    pub(crate) fn down() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        let retry =
            Retry { attempts: ATTEMPTS, first_delay: Duration::from_millis(5), max_delay: Duration::from_millis(100) };
        let route = Route { retry, ..Route::new(format!("http://{}", socket.local_addr().unwrap()).parse().unwrap()) };
        let rule: Rule = Box::new(|_| 200);
        Self {
            socket: Some(socket),
            route,
            rule: Arc::new(rule.into()),
            calls: Arc::default(),
            held: watch::Sender::new(false),
        }
    }

    pub(crate) fn up() -> Self {
        let mut function = Self::down();
        function.listen();
        function
    }

    pub(crate) fn listen(&mut self) {
        let (rule, calls, mut held) = (Arc::clone(&self.rule), Arc::clone(&self.calls), self.held.subscribe());
        let handler = move |headers: HeaderMap, body: Bytes| async move {
            let body = String::from_utf8_lossy(&body).into_owned();
            let status = rule.lock()(&body);
            calls.lock().push(Call { headers, body, status });
            let _ = held.wait_for(|held| !held).await;
            let Ok(status) = StatusCode::from_u16(status) else { std::panic::resume_unwind(Box::new(())) };
            (status, [("location", "/")])
        };
        let router = axum::Router::new().route("/", axum::routing::post(handler));
        tokio::spawn(axum::serve(self.socket.take().unwrap().listen(128).unwrap(), router).into_future());
    }

    pub(crate) fn answer(&self, rule: impl FnMut(&str) -> u16 + Send + 'static) {
        *self.rule.lock() = Box::new(rule);
    }

    pub(crate) fn route(&self) -> Route {
        self.route.clone()
    }

    pub(crate) fn calls(&self) -> Vec<Call> {
        self.calls.lock().clone()
    }

    /// The bodies that it answered with a success, in order.
    pub(crate) fn taken(&self) -> Vec<String> {
        self.calls.lock().iter().filter(|call| call.status / 100 == 2).map(|call| call.body.clone()).collect()
    }

    /// Waits until it has taken this, and returns all that it has.
    pub(crate) async fn took(&self, body: &str) -> Vec<String> {
        let is_it = |call: &Call| call.status / 100 == 2 && call.body == body;
        until(&format!("the function takes {body:.40}"), async || self.calls.lock().iter().any(is_it)).await;
        self.taken()
    }
}

pub(crate) async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(DEADLINE, wait).await.unwrap_or_else(|_| panic!("gave up waiting until {what}"));
}

/// Waits for a status with this reason and these words, and returns its message.
pub(crate) async fn reports(handle: &Handle, reason: Reason, words: &str) -> String {
    let mut status = handle.status();
    let found = timeout(DEADLINE, status.wait_for(|it| it.reason == reason && it.message.contains(words))).await;
    let found = found.unwrap_or_else(|_| panic!("{:?} is not {reason:?} {words:?}", *handle.status().borrow()));
    found.unwrap().message.clone()
}
