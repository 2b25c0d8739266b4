//! Sees one message through to the function or the dead-letter topic. It never gives a message up.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{
    Counters, Reason, Retry, Route,
    call::{Caller, Event, Outcome, header_text},
    status::Board,
};

/// How long a subscription that has stopped delivering may take to tell the broker.
pub(crate) const FAREWELL: Duration = Duration::from_secs(5);
/// The names of a dead letter's own headers begin with this.
pub(crate) const DEAD_LETTER_PREFIX: &str = "flatplane-dead-letter-";
/// The waits between connections to a broker.
pub(crate) const RECONNECT: Retry =
    Retry { attempts: u32::MAX, first_delay: Duration::from_millis(100), max_delay: Duration::from_secs(5) };

/// A message that a broker has handed over.
pub(crate) trait Letter: Sync {
    fn event(&self) -> Event;

    /// Publishes a copy with these headers too, and waits until the broker has it.
    fn bury(&self, topic: &str, headers: Vec<(String, String)>) -> impl Future<Output = Result<(), String>> + Send;
}

/// What the parts of one subscription share.
#[derive(Debug)]
pub(crate) struct Courier {
    pub(crate) topic: String,
    pub(crate) group: String,
    pub(crate) board: Board,
    pub(crate) counters: Mutex<Counters>,
    /// Take no more messages.
    pub(crate) stopping: CancellationToken,
    /// Break off calls too. This implies `stopping`.
    pub(crate) aborted: CancellationToken,
    route: watch::Sender<Route>,
    caller: Caller,
}

impl Courier {
    pub(crate) fn new(topic: String, group: String, route: Route, caller: Caller) -> Self {
        let (board, aborted) = (Board::new(group.clone()), CancellationToken::new());
        let (stopping, route) = (aborted.child_token(), watch::Sender::new(route));
        Self { topic, group, board, counters: Mutex::default(), stopping, aborted, route, caller }
    }

    pub(crate) fn reroute(&self, route: Route) {
        if *self.route.borrow() != route {
            self.route.send_replace(route);
        }
    }

    /// Returns whether the letter is done with. It is not if `give_up` is cancelled between two attempts, or the
    /// subscription is aborted.
    pub(crate) async fn deliver(&self, letter: &impl Letter, give_up: &CancellationToken) -> bool {
        self.aborted.run_until_cancelled(self.keep_trying(letter, give_up)).await.unwrap_or(false)
    }

    async fn keep_trying(&self, letter: &impl Letter, give_up: &CancellationToken) -> bool {
        let (event, mut routes) = (letter.event(), self.route.subscribe());
        let (mut failures, mut waits, mut excused) = (0_u32, 0_u32, false);
        // A new fault is raised before the old is dropped, so the status does not flicker.
        let mut _fault = None;
        while !give_up.is_cancelled() {
            let route = routes.borrow_and_update().clone();
            let failure = match self.caller.call(&route, &event).await {
                Outcome::Taken => {
                    self.counters.lock().delivered += 1;
                    return true;
                }
                Outcome::Failed(how) => Ok(how),
                Outcome::Unanswered(how) if excused => Ok(how.to_owned()),
                // An outage begins by breaking the calls under way. Only a message that does it again is to blame.
                Outcome::Unanswered(how) => {
                    excused = true;
                    Err(how.to_owned())
                }
                Outcome::Outage(how) => Err(how),
            };
            _fault = match failure {
                Ok(how) => {
                    failures = failures.saturating_add(1);
                    self.counters.lock().failed += 1;
                    tracing::debug!(group = self.group, id = event.id, failures, "the function {how}");
                    if failures < route.retry.attempts {
                        None
                    } else {
                        let Err((reason, text)) = self.bury(letter, &event, &route, failures, &how).await else {
                            return true;
                        };
                        Some(self.board.raise(reason, text))
                    }
                }
                Err(how) => {
                    self.counters.lock().unavailable += 1;
                    Some(self.board.raise(Reason::FunctionUnavailable, format!("the function {how}; messages wait")))
                }
            };
            tokio::select! {
                () = tokio::time::sleep(route.retry.delay(waits)) => waits = waits.saturating_add(1),
                _ = routes.changed() => waits = 0,
                () = give_up.cancelled() => {}
            }
        }
        false
    }

    async fn bury(
        &self,
        letter: &impl Letter,
        event: &Event,
        route: &Route,
        failures: u32,
        how: &str,
    ) -> Result<(), (Reason, String)> {
        let id = header_text(&event.id);
        let Some(topic) = &route.dead_letter else {
            let text = format!("the function {how} for the message {id}, which is tried until it succeeds");
            return Err((Reason::HandlerFailing, format!("{text}, since there is no dead-letter topic")));
        };
        let headers = [
            ("reason", format!("the function {how}")),
            ("attempts", failures.to_string()),
            ("topic", header_text(&event.topic)),
            ("group", header_text(&self.group)),
            ("event-id", id.clone()),
        ];
        let headers = headers.map(|(name, value)| (format!("{DEAD_LETTER_PREFIX}{name}"), value));
        letter.bury(topic, headers.into()).await.map_err(|why| {
            let text = format!("the function {how} for the message {id}, which cannot go to {topic:?}: {why}");
            (Reason::DeadLetterFailing, text)
        })?;
        tracing::warn!(group = self.group, id, topic, "the function {how}, so the message is a dead letter");
        self.counters.lock().dead_lettered += 1;
        Ok(())
    }

    /// Runs `session` until the subscription stops. When one fails, it reports why, waits, and starts another.
    pub(crate) async fn keep_connected<F>(&self, session: impl Fn() -> F)
    where
        F: Future<Output = Result<(), String>>,
    {
        let mut waits = 0_u32;
        while !self.stopping.is_cancelled() {
            let started = tokio::time::Instant::now();
            let Err(why) = session().await else { continue };
            self.board.broker_failed(why);
            waits = if started.elapsed() > RECONNECT.max_delay { 0 } else { waits.saturating_add(1) };
            self.stopping.run_until_cancelled(tokio::time::sleep(RECONNECT.delay(waits))).await;
        }
    }
}
