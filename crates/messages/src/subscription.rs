//! What to deliver and where, and the handle of a running subscription.

use std::{sync::Arc, time::Duration};

use tokio::{sync::watch, task::JoinHandle};
use url::Url;

use crate::{Counters, Error, Kind, Status, courier::Courier};

/// One topic's messages, for one function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subscription {
    /// A Kafka topic, or a NATS subject, which may have wildcards.
    pub topic: String,
    /// Subscriptions with the same group share the messages and their progress. See [`group_name`].
    pub group: String,
    /// Where the messages go.
    pub route: Route,
}

/// The part of a subscription that can change while it runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    /// The function.
    pub url: Url,
    /// The function's own timeout. A call is given a little longer, so that the function can report it.
    pub timeout: Duration,
    /// When to call again.
    pub retry: Retry,
    /// Where a message goes after its last attempt. With none, it is tried until it succeeds.
    pub dead_letter: Option<String>,
}

/// How a message that fails is tried again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retry {
    /// How often the handler may fail before the message is a dead letter. Outages do not count.
    pub attempts: u32,
    /// The first wait. Each later one is twice as long.
    pub first_delay: Duration,
    /// The longest wait.
    pub max_delay: Duration,
}

impl Default for Retry {
    fn default() -> Self {
        Self { attempts: 5, first_delay: Duration::from_secs(1), max_delay: Duration::from_secs(30) }
    }
}

impl Retry {
    /// The wait after this many earlier ones, less up to a fifth so that many callers drift apart.
    pub(crate) fn delay(&self, earlier: u32) -> Duration {
        let full = self.first_delay.saturating_mul(2_u32.saturating_pow(earlier)).min(self.max_delay);
        full.saturating_sub((full / 5).mul_f64(fastrand::f64()))
    }
}

impl Route {
    /// With Kubeless's timeout, the default retries and no dead-letter topic.
    pub fn new(url: Url) -> Self {
        Self { url, timeout: Duration::from_secs(180), retry: Retry::default(), dead_letter: None }
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let why = if self.url.scheme() != "http" {
            "a function's URL must begin with http://"
        } else if self.timeout.is_zero() {
            "a function's timeout must be more than zero"
        } else if self.retry.attempts == 0 {
            "a message needs at least one attempt"
        } else if self.retry.first_delay.is_zero() || self.retry.max_delay.is_zero() {
            "the wait between attempts must be more than zero"
        } else {
            return Ok(());
        };
        Err(Error::Invalid(why.to_owned()))
    }
}

/// The name that Kubeless gave a consumer group or a queue group. Using it carries a Kafka group's offsets over.
pub fn group_name(namespace: &str, trigger: &str, function: &str, topic: &str) -> String {
    format!("{namespace}_{trigger}_{function}_{topic}")
}

pub(crate) fn check_group(group: &str) -> Result<(), Error> {
    if group.is_empty() || group.len() > 1024 || group.chars().any(|it| it.is_whitespace() || it.is_control()) {
        return Err(Error::Invalid(format!("the group {group:?} must be one word of at most 1024 bytes")));
    }
    Ok(())
}

/// A running subscription. Dropping it breaks off the calls under way, whose messages the broker delivers again.
#[derive(Debug)]
#[must_use = "a subscription stops when its handle is dropped"]
pub struct Handle {
    kind: Kind,
    courier: Arc<Courier>,
    task: JoinHandle<()>,
}

impl Handle {
    pub(crate) fn new(kind: Kind, courier: Arc<Courier>, task: JoinHandle<()>) -> Self {
        Self { kind, courier, task }
    }

    /// Changes where messages go. Those that wait for another attempt get it now. An equal route changes nothing.
    pub fn reroute(&self, route: Route) -> Result<(), Error> {
        self.kind.check_route(&self.courier.topic, &route)?;
        self.courier.reroute(route);
        Ok(())
    }

    /// How it is doing. The value changes when a fault begins or ends, not with each message or attempt.
    pub fn status(&self) -> watch::Receiver<Status> {
        self.courier.board.watch()
    }

    /// What it has done since it started.
    pub fn counters(&self) -> Counters {
        *self.courier.counters.lock()
    }

    /// Takes no more messages, and gives those in hand `grace` to finish. Then it tells the broker how far it got and
    /// leaves its group, which takes at most five seconds more.
    pub async fn stop(mut self, grace: Duration) -> Counters {
        self.courier.stopping.cancel();
        if tokio::time::timeout(grace, &mut self.task).await.is_err() {
            self.courier.aborted.cancel();
            let _ = (&mut self.task).await;
        }
        self.counters()
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.courier.aborted.cancel();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_up_to_the_longest() {
        for (earlier, seconds) in [(0, 1), (1, 2), (4, 16), (5, 30), (u32::MAX, 30)] {
            let (delay, full) = (Retry::default().delay(earlier), Duration::from_secs(seconds));
            assert!(full * 4 / 5 <= delay && delay <= full, "{earlier}: {delay:?}");
        }
        let endless = Retry { attempts: 1, first_delay: Duration::MAX, max_delay: Duration::MAX };
        assert!(endless.delay(9) > Duration::MAX / 2);
    }
}
