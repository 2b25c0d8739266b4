//! Spreading calls over a function's addresses, as they are now.
//!
//! Invariant: no call goes by an answer of DNS that is older than [`FRESH_FOR`], unless DNS has since failed.

#[cfg(test)]
mod tests;

use std::{io, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::{Instant, timeout};
use tonic::transport::Channel;

use crate::{Network, endpoint::Target, route::Route};

const FRESH_FOR: Duration = Duration::from_secs(5);
/// How long a call waits for DNS when there are addresses to fall back on.
const DNS_PATIENCE: Duration = Duration::from_secs(2);
/// How long the last addresses outlive their name. A Service that changes Pods can have none for a moment, and DNS
/// caches that answer too.
const OUTLIVE_NAME: Duration = Duration::from_secs(30);
/// How long an address that failed is tried last.
const SHUNNED_FOR: Duration = Duration::from_secs(15);

pub(crate) struct Balancer {
    target: Target,
    network: Network,
    /// Held while DNS is asked, so that calls share one question.
    asking: tokio::sync::Mutex<()>,
    state: Mutex<State>,
}

pub(crate) struct Backend {
    route: Route,
    channel: Mutex<Channel>,
    failed: Mutex<Option<Instant>>,
}

impl Backend {
    pub(crate) fn channel(&self) -> Channel {
        self.channel.lock().clone()
    }

    /// Notes that it answers.
    pub(crate) fn trust(&self) {
        *self.failed.lock() = None;
    }
}

#[derive(Default)]
struct State {
    backends: Vec<Arc<Backend>>,
    /// Why there are none.
    trouble: String,
    /// When DNS last answered or failed. `None` makes the next call ask.
    answered: Option<Instant>,
    nameless_since: Option<Instant>,
    turn: usize,
}

impl Balancer {
    pub(crate) fn new(target: Target, network: Network) -> Self {
        Self { target, network, asking: tokio::sync::Mutex::default(), state: Mutex::default() }
    }

    /// Every backend, in the order in which one call is to try them.
    pub(crate) async fn next(&self) -> Result<Vec<Arc<Backend>>, String> {
        match self.network.names.as_ref().and_then(|names| names.lookup(&self.target.host, self.target.port)) {
            Some(address) => {
                let mut state = self.state.lock();
                state.answered = None;
                state.take(&self.target, vec![Route::Direct(address)]);
            }
            None => self.refresh().await,
        }
        let mut state = self.state.lock();
        let (shunned, mut backends): (Vec<_>, Vec<_>) = (state.backends.iter().cloned())
            .partition(|backend| backend.failed.lock().is_some_and(|at| at.elapsed() < SHUNNED_FOR));
        state.turn = state.turn.wrapping_add(1);
        let first = state.turn.checked_rem(backends.len()).unwrap_or_default();
        backends.rotate_left(first);
        backends.extend(shunned);
        if backends.is_empty() { Err(state.trouble.clone()) } else { Ok(backends) }
    }

    /// Notes that `backend` may be gone.
    pub(crate) fn doubt(&self, backend: &Backend) {
        *backend.failed.lock() = Some(Instant::now());
        self.state.lock().answered = None;
    }

    /// Gives later calls a new connection, as a dead one can look open for minutes. Calls under way keep theirs.
    pub(crate) fn reconnect(&self, backend: &Backend) {
        if let Ok(channel) = self.target.channel(&backend.route) {
            *backend.channel.lock() = channel;
        }
    }

    async fn refresh(&self) {
        let began = Instant::now();
        let _asking = self.asking.lock().await;
        let has_fallback = {
            let state = self.state.lock();
            let is_fresh = |at: Instant| at > began || (!state.backends.is_empty() && at.elapsed() < FRESH_FOR);
            if state.answered.is_some_and(is_fresh) {
                return;
            }
            !state.backends.is_empty()
        };
        let asked = self.network.routes(&self.target.host, self.target.port);
        let answer = if has_fallback { timeout(DNS_PATIENCE, asked).await.ok() } else { Some(asked.await) };

        let mut state = self.state.lock();
        state.answered = Some(Instant::now());
        match answer {
            Some(Ok(routes)) => state.take(&self.target, routes),
            Some(Err(error)) => {
                state.trouble = error.to_string();
                if !is_outage(&error) && state.nameless_since.get_or_insert(began).elapsed() >= OUTLIVE_NAME {
                    state.backends.clear();
                }
            }
            None => {}
        }
    }
}

impl State {
    /// Keeps the connections of the routes that stay. The others close when their last call ends.
    fn take(&mut self, target: &Target, routes: Vec<Route>) {
        let known = std::mem::take(&mut self.backends);
        self.nameless_since = None;
        for route in routes {
            match known.iter().find(|backend| backend.route == route) {
                Some(backend) => self.backends.push(backend.clone()),
                None => match target.channel(&route) {
                    Ok(channel) => {
                        self.backends.push(Arc::new(Backend {
                            route,
                            channel: channel.into(),
                            failed: Mutex::default(),
                        }));
                    }
                    Err(error) => self.trouble = error.to_string(),
                },
            }
        }
    }
}

/// Whether DNS gave no answer, as opposed to the answer that there is no such name. Only the text tells them apart:
/// these are glibc's and musl's for EAI_AGAIN.
fn is_outage(error: &io::Error) -> bool {
    ["Temporary failure", "Try again"].iter().any(|words| error.to_string().contains(words))
}
