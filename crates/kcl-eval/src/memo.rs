//! The results of earlier calls, so that an unchanged one is not evaluated again.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use lru::LruCache;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::{Error, Output};

const MAX_BYTES: usize = 32 << 20;
/// Roughly what an entry costs besides its text.
const ENTRY_BYTES: usize = 256;

/// A hash of all that a result depends on.
pub(crate) type Key = [u8; 32];

/// How a call ended.
#[derive(Clone)]
pub(crate) struct Verdict {
    pub(crate) result: Result<Output, Error>,
    /// Whether it would end the same way again.
    pub(crate) lasting: bool,
}

impl Verdict {
    fn bytes(&self) -> usize {
        ENTRY_BYTES
            + match &self.result {
                Ok(output) => output.yaml.len() + output.log.len(),
                Err(error) => error.to_string().len(),
            }
    }
}

pub(crate) struct Memo(Mutex<State>);

struct State {
    done: LruCache<Key, Verdict>,
    /// The size of `done`.
    bytes: usize,
    /// Calls that somebody is waiting for.
    running: HashMap<Key, Weak<OnceCell<Verdict>>>,
}

impl Memo {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(State { done: LruCache::unbounded(), bytes: 0, running: HashMap::new() }))
    }

    /// The earlier result, else that of the same call in progress, else that of `evaluate`. If the caller whose
    /// evaluation the others await is dropped, one of them takes over.
    pub(crate) async fn get_or(&self, key: Key, evaluate: impl Future<Output = Verdict>) -> Result<Output, Error> {
        let shared = {
            let mut state = self.0.lock();
            if let Some(verdict) = state.done.get(&key) {
                return verdict.result.clone();
            }
            state.join(key)
        };
        let verdict = shared.get_or_init(|| async {
            let verdict = evaluate.await;
            self.0.lock().finish(key, &verdict);
            verdict
        });
        verdict.await.result.clone()
    }
}

impl State {
    fn join(&mut self, key: Key) -> Arc<OnceCell<Verdict>> {
        self.running.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let shared = Arc::default();
            // Calls whose callers all gave up.
            self.running.retain(|_, call| call.strong_count() > 0);
            self.running.insert(key, Arc::downgrade(&shared));
            shared
        })
    }

    fn finish(&mut self, key: Key, verdict: &Verdict) {
        self.running.remove(&key);
        // One huge result must not push out all the others.
        if !verdict.lasting || verdict.bytes() > MAX_BYTES / 4 {
            return;
        }
        self.bytes += verdict.bytes();
        self.bytes -= self.done.put(key, verdict.clone()).map_or(0, |old| old.bytes());
        while self.bytes > MAX_BYTES
            && let Some((_, oldest)) = self.done.pop_lru()
        {
            self.bytes -= oldest.bytes();
        }
    }
}
