//! Stands between the engine and the API server, notes what is written, and disturbs it.

use std::{
    collections::HashMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    io,
    net::SocketAddr,
    sync::{Arc, Mutex},
};

use axum::body::{Body, Bytes};
use flatplane_object::Object;
use futures::{SinkExt, channel::mpsc};
use http::{Method, Request, Response, header};
use http_body_util::BodyExt;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio::{net::TcpListener, sync::watch};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::harness::{Kube, block_on, spawn};

/// How many of a trial's requests an overloaded or a failing server turns away in a row.
const STREAK: usize = 3;

/// What happens at a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fault {
    /// The engine is killed, and the write never arrives.
    KillBefore,
    /// The write takes effect, and the engine is killed before it hears of that.
    KillAfter,
    /// The write takes effect, and the connection breaks.
    LoseAnswer,
    /// 409.
    Conflict,
    /// 429, for the next requests too.
    Busy,
    /// 500, for the next requests too.
    Fail,
    /// 500, although the write took effect.
    FailAfter,
    /// Most watches fall silent, until the engine has done all that it can without them.
    DelayWatches,
    /// The same, and then they break in the middle of an event.
    CutWatches,
    /// The same, and then they expire, so that the engine never hears of what it missed.
    ExpireWatches,
    /// The API server restarts, and the write's answer is lost.
    RestartServer,
    /// The leader stands still until another has its lease, and then goes on.
    PauseLeader,
}

impl Fault {
    pub(super) const ALL: [Self; 12] = [
        Self::KillBefore,
        Self::KillAfter,
        Self::LoseAnswer,
        Self::Conflict,
        Self::Busy,
        Self::Fail,
        Self::FailAfter,
        Self::DelayWatches,
        Self::CutWatches,
        Self::ExpireWatches,
        Self::RestartServer,
        Self::PauseLeader,
    ];

    pub(super) fn named(name: &str) -> Self {
        let found = Self::ALL.into_iter().find(|fault| format!("{fault:?}") == name);
        found.unwrap_or_else(|| panic!("{name} is none of {:?}", Self::ALL))
    }

    /// Whether it takes too long to be tried at every write.
    pub(super) fn is_slow(self) -> bool {
        matches!(self, Self::RestartServer | Self::PauseLeader)
    }

    pub(super) fn is_of_watches(self) -> bool {
        matches!(self, Self::DelayWatches | Self::CutWatches | Self::ExpireWatches)
    }

    /// Whether the write waits for the rig to act.
    fn holds(self) -> bool {
        self.is_slow() || self.is_of_watches() || matches!(self, Self::KillBefore | Self::KillAfter)
    }
}

/// What the proxy knows of one trial, whose requests all mention its name.
#[derive(Default)]
pub(super) struct Record {
    /// Where to strike, until that has happened.
    aim: Option<(Fault, usize)>,
    pub(super) struck: Option<Fault>,
    /// How many more requests are turned away.
    streak: usize,
    /// Whether the strike's write has got as far as it is to get.
    pub(super) is_poised: bool,
    /// Each write, and how it went.
    pub(super) writes: Vec<String>,
    /// What the server answered the writes with.
    pub(super) answers: Vec<Object>,
}

#[derive(Clone, Copy)]
enum Watches {
    /// Those that this seed picks are silent.
    Stale(u64),
    /// They are not, or no longer after this fault.
    After(Option<Fault>),
}

#[derive(Default)]
struct State {
    trials: HashMap<String, Record>,
    /// Lets the writes that are held go on.
    release: CancellationToken,
    requests: usize,
    writes: usize,
}

struct Shared {
    server: kube::Client,
    state: Mutex<State>,
    watches: watch::Sender<Watches>,
}

pub(super) struct Proxy {
    shared: Arc<Shared>,
    address: SocketAddr,
    _task: AbortOnDropHandle<()>,
}

/// What becomes of one request.
#[derive(Default)]
struct Fate {
    trial: Option<String>,
    fault: Option<Fault>,
    /// Whether it is the very write that is struck, and not one that follows.
    is_first: bool,
    release: CancellationToken,
}

impl Proxy {
    pub(super) fn start(kube: &Kube) -> Self {
        let watches = watch::Sender::new(Watches::After(None));
        let shared = Arc::new(Shared { server: kube.client(), state: Mutex::default(), watches });
        let listener = block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, serving) = (listener.local_addr().unwrap(), shared.clone().serve(listener));
        Self { shared, address, _task: spawn(serving) }
    }

    pub(super) fn kubeconfig(&self) -> String {
        let cluster = json!({"name": "proxy", "cluster": {"server": format!("http://{}", self.address)}});
        let context = json!({"name": "proxy", "context": {"cluster": "proxy"}});
        json!({"current-context": "proxy", "contexts": [context], "clusters": [cluster]}).to_string()
    }

    /// Begins to count a trial's writes.
    pub(super) fn arm(&self, trial: &str, aim: Option<(Fault, usize)>) {
        self.shared.state.lock().unwrap().trials.insert(trial.to_owned(), Record { aim, ..Record::default() });
    }

    pub(super) fn record<T>(&self, trial: &str, with: impl FnOnce(&mut Record) -> T) -> Option<T> {
        self.shared.state.lock().unwrap().trials.get_mut(trial).map(with)
    }

    /// Strikes no more in this round. Returns the way to release what is held.
    pub(super) fn disarm(&self) -> CancellationToken {
        let mut state = self.shared.state.lock().unwrap();
        state.trials.values_mut().for_each(|record| record.aim = None);
        std::mem::take(&mut state.release)
    }

    pub(super) fn forget_trials(&self) {
        self.shared.state.lock().unwrap().trials.clear();
    }

    /// How many requests and how many writes there have been, Leases aside.
    pub(super) fn traffic(&self) -> (usize, usize) {
        let state = self.shared.state.lock().unwrap();
        (state.requests, state.writes)
    }

    pub(super) fn silence_watches(&self, seed: u64) {
        self.shared.watches.send_replace(Watches::Stale(seed));
    }

    pub(super) fn end_silence(&self, fault: Fault) {
        self.shared.watches.send_replace(Watches::After(Some(fault)));
    }
}

impl Shared {
    async fn serve(self: Arc<Self>, listener: TcpListener) {
        loop {
            let ((stream, _), shared) = (listener.accept().await.unwrap(), self.clone());
            stream.set_nodelay(true).unwrap();
            // A request that its sender has given up on still goes its way, as on a network.
            let handle = move |request| {
                let task = tokio::spawn(shared.clone().handle(request));
                async { task.await? }
            };
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service_fn(handle)));
        }
    }

    /// An error breaks the connection.
    async fn handle(self: Arc<Self>, request: Request<Incoming>) -> io::Result<Response<Body>> {
        let (mut head, body) = request.into_parts();
        head.headers.remove(header::HOST);
        let (body, uri) = (body.collect().await.map_err(io::Error::other)?.to_bytes(), head.uri.clone());
        let (line, is_write) = (format!("{} {}", head.method, uri.path()), head.method != Method::GET);
        let fate = self.decide(&format!("{uri} {}", String::from_utf8_lossy(&body)), is_write);
        let note = |how: String| {
            let fault = fate.fault.map(|fault| format!(" ← {fault:?}")).unwrap_or_default();
            self.change(&fate, |record| record.writes.extend(is_write.then(|| format!("{line}: {how}{fault}"))));
        };
        let wait = async || {
            self.change(&fate, |record| record.is_poised |= fate.is_first);
            fate.release.cancelled().await;
        };
        let broken = || Err(io::ErrorKind::ConnectionReset.into());

        match (fate.fault, fate.is_first) {
            (Some(fault @ (Fault::Conflict | Fault::Busy | Fault::Fail)), _) => {
                note("refused".to_owned());
                return Ok(refusal(fault));
            }
            (Some(Fault::KillBefore), _) | (Some(Fault::KillAfter | Fault::RestartServer), false) => {
                note("dropped".to_owned());
                wait().await;
                return broken();
            }
            (Some(fault), _) if fault.is_of_watches() => wait().await,
            _ => {}
        }
        let answer = self.server.send(Request::from_parts(head, body.into())).await;
        let (head, body) = answer.map_err(io::Error::other)?.into_parts();
        if uri.query().is_some_and(|query| query.contains("watch=true")) && head.status.is_success() {
            let (sender, receiver) = mpsc::channel(1);
            tokio::spawn(relay(body, sender, uri.path().to_owned(), self.watches.subscribe()));
            return Ok(Response::from_parts(head, Body::from_stream(receiver)));
        }
        let body = body.collect_bytes().await.map_err(io::Error::other)?;
        note(head.status.to_string());
        if is_write && head.status.is_success() && !uri.query().is_some_and(|query| query.contains("dryRun")) {
            self.change(&fate, |record| record.answers.extend(serde_json::from_slice(&body).ok()));
        }
        match fate.fault {
            Some(Fault::LoseAnswer) => return broken(),
            Some(Fault::FailAfter) => return Ok(refusal(Fault::Fail)),
            Some(Fault::KillAfter | Fault::RestartServer) => {
                wait().await;
                return broken();
            }
            Some(Fault::PauseLeader) => wait().await,
            _ => {}
        }
        Ok(Response::from_parts(head, body.into()))
    }

    fn decide(&self, request: &str, is_write: bool) -> Fate {
        let State { trials, release, requests, writes } = &mut *self.state.lock().unwrap();
        if request.starts_with("/apis/coordination.k8s.io/") {
            return Fate::default();
        }
        (*requests, *writes) = (*requests + 1, *writes + usize::from(is_write));
        let Some((name, record)) = trials.iter_mut().find(|(name, _)| request.contains(*name)) else {
            return Fate::default();
        };
        let mut fate = Fate { trial: Some(name.clone()), release: release.clone(), ..Fate::default() };
        match (&mut record.aim, record.struck) {
            (Some((fault, 0)), None) if is_write => {
                (record.struck, record.is_poised) = (Some(*fault), !fault.holds());
                record.streak = if matches!(fault, Fault::Busy | Fault::Fail) { STREAK - 1 } else { 0 };
                (fate.fault, fate.is_first) = (Some(*fault), true);
            }
            (Some((_, to_come)), None) => *to_come -= usize::from(is_write),
            (Some(_), Some(fault)) if fault.holds() && is_write => fate.fault = Some(fault),
            (_, Some(fault)) if record.streak > 0 => (record.streak, fate.fault) = (record.streak - 1, Some(fault)),
            _ => {}
        }
        fate
    }

    fn change(&self, fate: &Fate, change: impl FnOnce(&mut Record)) {
        let mut state = self.state.lock().unwrap();
        fate.trial.as_ref().and_then(|trial| state.trials.get_mut(trial)).map(change);
    }
}

fn status(code: u16, reason: &str) -> String {
    let message = format!("the proxy answers {reason}");
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message})
        .to_string()
}

fn refusal(fault: Fault) -> Response<Body> {
    let (code, reason) = match fault {
        Fault::Conflict => (409, "Conflict"),
        Fault::Busy => (429, "TooManyRequests"),
        _ => (500, "InternalError"),
    };
    Response::builder().status(code).body(status(code, reason).into()).unwrap()
}

/// Passes a watch's events on. One that comes while the watch is to be silent waits, and may never arrive.
async fn relay(
    mut from: kube::client::Body,
    mut to: mpsc::Sender<io::Result<Bytes>>,
    path: String,
    mut watches: watch::Receiver<Watches>,
) -> Option<()> {
    let is_picked =
        |seed: u64| !BuildHasherDefault::<DefaultHasher>::default().hash_one((seed, &path)).is_multiple_of(3);
    loop {
        let Ok(data) = from.frame().await?.ok()?.into_data() else { continue };
        if matches!(*watches.borrow(), Watches::Stale(seed) if is_picked(seed)) {
            let end = *watches.wait_for(|it| matches!(it, Watches::After(_))).await.ok()?;
            match end {
                Watches::After(Some(Fault::CutWatches)) => {
                    to.send(Ok(data.slice(..data.len() / 2))).await.ok()?;
                    return to.send(Err(io::ErrorKind::ConnectionReset.into())).await.ok();
                }
                Watches::After(Some(Fault::ExpireWatches)) => {
                    let event = format!("{{\"type\": \"ERROR\", \"object\": {}}}\n", status(410, "Expired"));
                    return to.send(Ok(event.into())).await.ok();
                }
                _ => {}
            }
        }
        to.send(Ok(data)).await.ok()?;
    }
}
