//! Names that move, such as tags: what each meant last, to whom, and when to look again.

use std::{
    collections::{HashMap, HashSet},
    future::pending,
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared, WeakShared},
};
use parking_lot::Mutex;
use tokio::{
    sync::{OnceCell, watch},
    time::{Instant, sleep, timeout_at},
};

use crate::{Error, Identity, Result, cache::Records};

/// How long a failure is the answer, for all who have no other.
pub(crate) const FAILURE_SHARED: Duration = Duration::from_secs(5);
/// How long a caller that has a last value waits for a new one.
const PATIENCE: Duration = Duration::from_secs(5);
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
/// Beyond either of these, the names that nobody watches are left to the disk.
const MAX_NAMES: usize = 4096;
const MAX_BYTES: usize = 32 << 20;

/// Ends when a name means something else, or is refused. It looks again only while somebody polls it.
pub type Moved = Shared<BoxFuture<'static, ()>>;

/// What a name means, for now.
#[derive(Clone, Debug)]
pub struct Watched<T> {
    /// The latest answer.
    pub value: T,
    /// The same future for all who got this answer under one identity.
    pub moved: Moved,
}

impl<T> Watched<T> {
    /// A value that never moves.
    pub fn fixed(value: T) -> Self {
        Self { value, moved: pending().boxed().shared() }
    }
}

/// All names that move. Clones share them.
#[derive(Clone)]
pub struct Pointers(Arc<Inner>);

struct Inner {
    recheck: Duration,
    records: Records,
    names: Mutex<HashMap<Identity, Arc<Pointer>>>,
    /// Identities, and so hosts, whose last look-up outlasted our patience. Who has a last value does not wait for them.
    stalled: Mutex<HashSet<Identity>>,
}

struct Pointer {
    key: Identity,
    identity: Identity,
    loaded: OnceCell<()>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The latest answer, unless a refusal came after it.
    value: Option<String>,
    /// How the latest look-up failed.
    failure: Option<Error>,
    checked: Option<Instant>,
    flight: Option<Flight>,
    watchers: Watchers,
}

/// Those who were given one value. Replacing this ends their future.
#[derive(Default)]
struct Watchers {
    changes: watch::Sender<()>,
    shared: Option<WeakShared<BoxFuture<'static, ()>>>,
}

/// A look-up. It is a task of its own, so that no caller's fate is another's.
#[derive(Clone)]
struct Flight {
    started: Instant,
    /// Closed when the task ends, however it does.
    running: watch::Receiver<()>,
}

impl Flight {
    async fn ended(mut self) {
        let _ = self.running.changed().await;
    }
}

type LookUp = Arc<dyn Fn() -> BoxFuture<'static, Result<String>> + Send + Sync>;

impl Pointers {
    pub(crate) fn new(root: PathBuf, recheck: Duration) -> Self {
        let (names, stalled) = Default::default();
        Self(Arc::new(Inner { recheck, records: Records::new(root), names, stalled }))
    }

    /// What `name` means to `identity`. `look_up` is called only if the last answer is old, and must end by itself.
    ///
    /// If it fails for want of an answer ([`Error::Unreachable`], [`Trouble::Unreachable`](crate::Trouble)) or is
    /// slow, the last value stands, also one from before a restart. Any other failure withdraws that value.
    pub async fn watch<F>(
        &self,
        name: &str,
        identity: &Identity,
        look_up: impl Fn() -> F + Send + Sync + 'static,
    ) -> Result<Watched<String>>
    where
        F: Future<Output = Result<String>> + Send + 'static,
    {
        let look_up: LookUp = Arc::new(move || look_up().boxed());
        let pointer = self.pointer(name, identity).await;
        self.catch_up(&pointer, &look_up).await;

        let mut state = pointer.state.lock();
        let value = state.answer()?;
        let Watchers { changes, shared } = &mut state.watchers;
        let moved = shared.as_ref().and_then(WeakShared::upgrade).unwrap_or_else(|| {
            self.clone().recheck(Arc::clone(&pointer), look_up, changes.subscribe()).boxed().shared()
        });
        *shared = moved.downgrade();
        Ok(Watched { value, moved })
    }

    /// What `name` meant last to `identity`, however long ago. Nobody is asked.
    pub(crate) async fn last(&self, name: &str, identity: &Identity) -> Option<String> {
        self.pointer(name, identity).await.state.lock().value.clone()
    }

    /// Like [`Self::watch`], for a name that cannot move: once it has a value, it is never looked up again.
    pub(crate) async fn remember<F>(
        &self,
        name: &str,
        identity: &Identity,
        look_up: impl Fn() -> F + Send + Sync + 'static,
    ) -> Result<String>
    where
        F: Future<Output = Result<String>> + Send + 'static,
    {
        // An identity of its own, since an answer from memory says nothing of whether the host is stalled.
        let pointer = self.pointer(name, &identity.and(&["fixed"])).await;
        // Answering from memory still renews the record on disk.
        let known = pointer.state.lock().value.clone();
        let look_up: LookUp = match known {
            Some(value) => Arc::new(move || std::future::ready(Ok(value.clone())).boxed()),
            None => Arc::new(move || look_up().boxed()),
        };
        self.catch_up(&pointer, &look_up).await;
        pointer.state.lock().answer()
    }

    async fn pointer(&self, name: &str, identity: &Identity) -> Arc<Pointer> {
        let key = identity.and(&[name]);
        let pointer = {
            let mut names = self.0.names.lock();
            if !names.contains_key(&key) {
                let bytes = names.values().map(|pointer| pointer.state.lock().value.as_ref().map_or(0, String::len));
                if names.len() >= MAX_NAMES || bytes.sum::<usize>() > MAX_BYTES {
                    names.retain(|_, pointer| Arc::strong_count(pointer) > 1);
                    self.0.stalled.lock().clear();
                }
            }
            let (loaded, state) = Default::default();
            let new = || Arc::new(Pointer { key: key.clone(), identity: identity.clone(), loaded, state });
            Arc::clone(names.entry(key.clone()).or_insert_with(new))
        };
        let load = async || {
            let value = self.0.records.read(&key).await;
            pointer.state.lock().value = value;
        };
        pointer.loaded.get_or_init(load).await;
        pointer
    }

    async fn catch_up(&self, pointer: &Arc<Pointer>, look_up: &LookUp) {
        let Some(flight) = self.refresh(pointer, look_up) else { return };
        if pointer.state.lock().value.is_none() {
            return flight.ended().await;
        }
        let stalled = self.0.stalled.lock().contains(&pointer.identity);
        if !stalled
            && timeout_at(flight.started + PATIENCE, flight.ended()).await.is_err()
            && self.0.stalled.lock().insert(pointer.identity.clone())
        {
            tracing::warn!("a source is slow to answer; using what it said last");
        }
    }

    /// The look-up under way, which it starts if the last one is old.
    fn refresh(&self, pointer: &Arc<Pointer>, look_up: &LookUp) -> Option<Flight> {
        let mut state = pointer.state.lock();
        state.flight.take_if(|flight| flight.running.has_changed().is_err());
        if state.flight.is_none() && state.fresh_for(self.0.recheck).is_zero() {
            let (sender, running) = watch::channel(());
            state.flight = Some(Flight { started: Instant::now(), running });
            let (pointers, pointer, look_up) = (self.clone(), Arc::clone(pointer), Arc::clone(look_up));
            tokio::spawn(async move {
                pointers.look(&pointer, look_up).await;
                drop(sender);
            });
        }
        state.flight.clone()
    }

    async fn look(&self, pointer: &Pointer, look_up: LookUp) {
        let started = Instant::now();
        let result = look_up().await;
        if started.elapsed() < PATIENCE {
            self.0.stalled.lock().remove(&pointer.identity);
        } else {
            self.0.stalled.lock().insert(pointer.identity.clone());
        }
        let answered = !result.as_ref().is_err_and(Error::is_outage);
        let (value, failure) = result.map_or_else(|error| (None, Some(error)), |value| (Some(value), None));
        if answered {
            self.0.records.write(&pointer.key, value.clone()).await;
        }
        let mut state = pointer.state.lock();
        if answered && state.value != value {
            state.value = value;
            state.watchers = Watchers::default();
        }
        if let (Some(_), None, Some(error)) = (&state.value, &state.failure, &failure) {
            tracing::warn!(%error, "a source does not answer; using what it said last");
        }
        state.failure = failure;
        state.checked = Some(Instant::now());
        state.flight = None;
    }

    async fn recheck(self, pointer: Arc<Pointer>, look_up: LookUp, mut changes: watch::Receiver<()>) {
        loop {
            let pause = pointer.state.lock().fresh_for(self.0.recheck).max(SHORTEST_PAUSE);
            let look_again = async {
                sleep(pause).await;
                if let Some(flight) = self.refresh(&pointer, &look_up) {
                    flight.ended().await;
                }
            };
            tokio::select! {
                biased;
                _ = changes.changed() => return,
                () = look_again => {}
            }
        }
    }
}

impl State {
    fn answer(&self) -> Result<String> {
        self.value.clone().ok_or_else(|| self.failure.clone().unwrap_or(Error::Interrupted))
    }

    fn fresh_for(&self, recheck: Duration) -> Duration {
        let life = if self.value.is_some() { recheck } else { recheck.min(FAILURE_SHARED) };
        self.checked.map_or(Duration::ZERO, |checked| life.saturating_sub(checked.elapsed()))
    }
}
