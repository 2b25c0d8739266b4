//! A small table of recent results.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

const CAPACITY: usize = 512;
/// A result may pin entries of the cache, so one that nobody asks for must go.
const IDLE: Duration = Duration::from_secs(15 * 60);

pub(crate) struct Memo<K, V>(Mutex<HashMap<K, (Instant, Arc<V>)>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V> Memo<K, V> {
    pub(crate) fn get(&self, key: &K) -> Option<Arc<V>> {
        let mut entries = self.0.lock();
        let (used, value) = entries.get_mut(key)?;
        *used = Instant::now();
        Some(Arc::clone(value))
    }

    pub(crate) fn insert(&self, key: K, value: Arc<V>) {
        let mut entries = self.0.lock();
        let oldest = entries.values().map(|(used, _)| *used).min().filter(|_| entries.len() >= CAPACITY);
        entries.retain(|_, (used, _)| used.elapsed() < IDLE && Some(*used) != oldest);
        entries.insert(key, (Instant::now(), value));
    }

    pub(crate) fn remove(&self, key: &K) {
        self.0.lock().remove(key);
    }
}
