//! Leader election on a Lease, by client-go's rules, and the fence that stops writes without it.

use std::{sync::Arc, time::Duration};

use flatplane_object::{Kind, Object, object};
use http::Method;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use crate::api::{Api, ApiError, Resource};

const DURATION: Duration = Duration::from_secs(60);
/// We stop writing this long after a renewal was sent, well before anyone else may take over.
const RENEW_DEADLINE: Duration = Duration::from_secs(50);
const RENEW_EVERY: Duration = Duration::from_secs(5);
const RETRY_EVERY: Duration = Duration::from_secs(1);

/// Whether this process may write.
///
/// Invariant: losing the lease stops all writes. The fence closes by the clock, so it holds even if the task that
/// renews the lease has not run, as after the process was paused.
#[derive(Clone, Default)]
pub(crate) struct Fence(Arc<Mutex<Passage>>);

#[derive(Default)]
enum Passage {
    #[default]
    Closed,
    Until(Instant),
    Open,
}

impl Fence {
    pub(crate) fn is_open(&self) -> bool {
        match *self.0.lock() {
            Passage::Closed => false,
            Passage::Until(end) => Instant::now() < end,
            Passage::Open => true,
        }
    }

    pub(crate) fn open(&self) {
        *self.0.lock() = Passage::Open;
    }

    pub(crate) fn close(&self) {
        *self.0.lock() = Passage::Closed;
    }
}

/// Who stands for election, and where.
#[derive(Clone, Debug)]
pub struct Candidate {
    /// The Lease's name.
    pub lease: &'static str,
    /// The Lease's namespace. It is created if it is missing.
    pub namespace: String,
    /// No two live processes may share it.
    pub identity: String,
}

impl Candidate {
    /// The core's Lease. It is Crossplane's, so that the two never run at once.
    pub const CORE: &str = "crossplane-leader-election-core";
    /// The RBAC manager's Lease, which is Crossplane's too.
    pub const RBAC: &str = "crossplane-leader-election-rbac";

    /// Ends when another is seen to renew our Lease, which a dead holder does not. Once we hold it, it never ends.
    pub async fn rival(&self, api: &Api) -> Rival {
        let (election, mut seen) = (Election::new(api.clone(), Fence::default(), self.clone()), None);
        loop {
            // The election itself reports a Lease that cannot be read.
            if let Ok(Some(lease)) = election.read().await {
                let is_renewed =
                    seen.replace(lease.get(&["spec"]).cloned()).is_some_and(|was| was.as_ref() != lease.get(&["spec"]));
                match Rival::of(&lease) {
                    Some(rival) if rival.holder == self.identity => return std::future::pending().await,
                    Some(rival) if is_renewed => return rival,
                    _ => {}
                }
            }
            sleep(RETRY_EVERY).await;
        }
    }

    /// Who holds a Lease of this name in another namespace, which the election does not look at. As we cannot watch each
    /// for a minute, this trusts its holder's clock.
    pub async fn rival_elsewhere(&self, api: &Api) -> Result<Option<Rival>, ApiError> {
        Ok(Rival::visible(self.lease, api).await?.into_iter().find(|rival| rival.namespace != self.namespace))
    }
}

/// Another process that holds a Lease.
#[derive(Debug)]
pub struct Rival {
    /// Its identity.
    pub holder: String,
    /// The Lease's namespace.
    pub namespace: String,
}

impl Rival {
    /// The same as [`Self::all`], but with no right to look there are none, and a warning.
    pub async fn visible(lease: &str, api: &Api) -> Result<Vec<Self>, ApiError> {
        match Self::all(lease, api).await {
            Err(error) if error.code == Some(403) => {
                tracing::warn!("cannot look for an engine in other namespaces: {error}");
                Ok(Vec::new())
            }
            other => other,
        }
    }

    /// Those who by their own clocks hold a Lease of this name, in any namespace.
    pub async fn all(lease: &str, api: &Api) -> Result<Vec<Self>, ApiError> {
        let path = format!("{}?fieldSelector=metadata.name%3D{lease}", leases().collection(None));
        let list: Object = serde_json::from_slice(&api.get(&path).await?).map_err(ApiError::garbled)?;
        let is_current = |lease: &Object| {
            let renewed = lease.text(&["spec", "renewTime"]).and_then(|time| time.parse::<jiff::Timestamp>().ok());
            renewed.is_some_and(|at| {
                jiff::Timestamp::now().duration_since(at).as_secs_f64().abs() < duration(lease).as_secs_f64()
            })
        };
        let leases = list.items(&["items"]).iter().cloned().filter_map(Object::from_value).filter(is_current);
        Ok(leases.filter_map(|lease| Self::of(&lease)).collect())
    }

    fn of(lease: &Object) -> Option<Self> {
        Some(Self { holder: holder(lease)?.to_owned(), namespace: lease.namespace()?.to_owned() })
    }
}

/// The lease was lost, and all writes have stopped.
#[derive(Debug, thiserror::Error)]
#[error("lost the lease {0}: {1}")]
pub struct LeaseLost(&'static str, String);

pub(crate) struct Election {
    api: Api,
    fence: Fence,
    candidate: Candidate,
    leases: Resource,
    /// Another holder's record, and when we first saw it. Only our own clock decides that it has expired.
    observed: Option<(Option<Value>, Instant)>,
    held_until: Instant,
}

enum Attempt {
    Held,
    HeldBy(String),
}

impl Election {
    pub(crate) fn new(api: Api, fence: Fence, candidate: Candidate) -> Self {
        Self { api, fence, candidate, leases: leases(), observed: None, held_until: Instant::now() }
    }

    /// Returns once we hold the lease. Until then `waiting` is told why not, as an error if it is not a rival.
    pub(crate) async fn acquire(&mut self, waiting: impl Fn(Result<(), String>)) {
        let (name, mut said) = (self.candidate.lease, String::new());
        loop {
            let (message, state) = match self.attempt(true).await {
                Ok(Attempt::Held) => return,
                Ok(Attempt::HeldBy(holder)) => (format!("waiting for the lease {name}, which {holder} holds"), Ok(())),
                Err(error) if error.code == Some(409) => (said.clone(), Ok(())),
                Err(error) => {
                    let message = format!("cannot get the lease {name}: {error}");
                    (message.clone(), Err(message))
                }
            };
            if message != said {
                tracing::warn!("{message}");
                said = message;
            }
            waiting(state);
            sleep(RETRY_EVERY).await;
        }
    }

    /// Renews the lease until that fails.
    pub(crate) async fn hold(&mut self) -> LeaseLost {
        let (name, mut pause) = (self.candidate.lease, RENEW_EVERY);
        let reason = loop {
            sleep_until((Instant::now() + pause).min(self.held_until)).await;
            if Instant::now() >= self.held_until {
                break format!("it could not be renewed for {} s", RENEW_DEADLINE.as_secs());
            }
            let limit = (Instant::now() + 2 * RENEW_EVERY).min(self.held_until);
            pause = match timeout_at(limit, self.attempt(false)).await {
                Ok(Ok(Attempt::Held)) => RENEW_EVERY,
                Ok(Ok(Attempt::HeldBy(holder))) => break format!("{holder} holds it now"),
                Ok(Err(error)) => {
                    tracing::warn!("cannot renew the lease {name}: {error}");
                    RETRY_EVERY
                }
                Err(_) => RETRY_EVERY,
            };
        };
        self.fence.close();
        LeaseLost(name, reason)
    }

    /// Lets the next candidate take over at once.
    pub(crate) async fn release(&self) -> Result<(), ApiError> {
        self.fence.close();
        if let Some(mut lease) = self.read().await?.filter(|lease| holder(lease) == Some(&self.candidate.identity)) {
            lease.set(&["spec", "holderIdentity"], "");
            lease.set(&["spec", "leaseDurationSeconds"], 1);
            self.send(Method::PUT, &self.path(), &lease).await?;
        }
        Ok(())
    }

    async fn attempt(&mut self, may_take_over: bool) -> Result<Attempt, ApiError> {
        let began = Instant::now();
        let existing = self.read().await?;
        let ours = existing.as_ref().and_then(holder) == Some(&self.candidate.identity);
        if let Some(lease) = existing.as_ref().filter(|_| !ours)
            && let Some(rival) = holder(lease)
            && !(may_take_over && self.has_expired(lease))
        {
            return Ok(Attempt::HeldBy(rival.to_owned()));
        }

        let id = self.leases.kind.in_namespace(Some(&self.candidate.namespace), self.candidate.lease);
        let mut lease = existing.clone().unwrap_or_else(|| Object::new(&id));
        let now = format!("{:.6}", jiff::Timestamp::now());
        if !ours {
            let transitions = lease.get(&["spec", "leaseTransitions"]).and_then(Value::as_i64);
            lease.set(&["spec", "leaseTransitions"], transitions.map_or(0, |count| count + 1));
            lease.set(&["spec", "holderIdentity"], self.candidate.identity.as_str());
            lease.set(&["spec", "acquireTime"], now.as_str());
        }
        lease.set(&["spec", "leaseDurationSeconds"], DURATION.as_secs());
        lease.set(&["spec", "renewTime"], now);
        match existing {
            Some(_) => self.send(Method::PUT, &self.path(), &lease).await?,
            None => self.create(&lease).await?,
        }
        self.held_until = began + RENEW_DEADLINE;
        *self.fence.0.lock() = Passage::Until(self.held_until);
        Ok(Attempt::Held)
    }

    fn has_expired(&mut self, lease: &Object) -> bool {
        let record = lease.get(&["spec"]).cloned();
        self.observed.take_if(|(known, _)| *known != record);
        let (_, since) = self.observed.get_or_insert((record, Instant::now()));
        since.elapsed() > duration(lease)
    }

    async fn create(&self, lease: &Object) -> Result<(), ApiError> {
        let path = self.leases.collection(Some(&self.candidate.namespace));
        match self.send(Method::POST, &path, lease).await {
            Err(error) if error.code == Some(404) => {
                let namespace = object! {"metadata": {"name": self.candidate.namespace}};
                self.send(Method::POST, "/api/v1/namespaces", &namespace).await?;
                self.send(Method::POST, &path, lease).await
            }
            other => other,
        }
    }

    async fn read(&self) -> Result<Option<Object>, ApiError> {
        self.api.get_if_served(&self.path()).await?.map(|bytes| self.leases.parse(&bytes)).transpose()
    }

    async fn send(&self, method: Method, path: &str, object: &Object) -> Result<(), ApiError> {
        let body = ("application/json", object.as_value().to_string().into());
        self.api.send(method, path, Some(body)).await.map(drop)
    }

    fn path(&self) -> String {
        format!("{}/{}", self.leases.collection(Some(&self.candidate.namespace)), self.candidate.lease)
    }
}

fn leases() -> Resource {
    Resource::new(Kind::new("coordination.k8s.io/v1", "Lease"), "leases", true)
}

fn duration(lease: &Object) -> Duration {
    lease.get(&["spec", "leaseDurationSeconds"]).and_then(Value::as_u64).map_or(DURATION, Duration::from_secs)
}

fn holder(lease: &Object) -> Option<&str> {
    lease.text(&["spec", "holderIdentity"])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_fence_closes_by_the_clock_alone() {
        let fence = Fence::default();
        assert!(!fence.is_open());
        *fence.0.lock() = Passage::Until(Instant::now() + RENEW_DEADLINE);
        assert!(fence.is_open());
        tokio::time::advance(RENEW_DEADLINE).await;
        assert!(!fence.is_open());
    }
}
