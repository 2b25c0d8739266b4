//! The results of earlier calls, so that an unchanged one is not evaluated again.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use flatplane_cache::Cache;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::{Error, Output};

const MAX_BYTES: usize = 8 << 20;
/// A larger result would take too long to pack between two awaits.
const LARGEST: usize = 8 << 20;
const LEVEL: i32 = 1;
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

/// A result as it is kept. A program's children have much of their text in common, so its output is compressed.
type Kept = Result<Packed, Error>;

struct Packed {
    yaml: Box<[u8]>,
    /// Of `yaml`, unpacked.
    size: usize,
    log: String,
}

impl Verdict {
    fn to_keep(&self) -> Option<Kept> {
        match &self.result {
            _ if !self.lasting => None,
            Ok(Output { yaml, .. }) if yaml.len() > LARGEST => None,
            Ok(Output { yaml, log, .. }) => {
                let packed = zstd::bulk::compress(yaml.as_bytes(), LEVEL).ok()?;
                Some(Ok(Packed { yaml: packed.as_slice().into(), size: yaml.len(), log: log.clone() }))
            }
            Err(error) => Some(Err(error.clone())),
        }
    }
}

fn recall(kept: &Kept) -> Option<Result<Output, Error>> {
    match kept {
        Ok(Packed { yaml, size, log }) => {
            let yaml = String::from_utf8(zstd::bulk::decompress(yaml, *size).ok()?).ok()?;
            Some(Ok(Output { yaml: yaml.into(), log: log.clone(), repeatable: true }))
        }
        Err(error) => Some(Err(error.clone())),
    }
}

fn bytes(kept: &Kept) -> usize {
    ENTRY_BYTES + kept.as_ref().map_or_else(|error| error.to_string().len(), |it| it.yaml.len() + it.log.len())
}

pub(crate) struct Memo(Mutex<State>);

struct State {
    done: Cache<Key, Arc<Kept>>,
    /// Calls that somebody is waiting for.
    running: HashMap<Key, Weak<OnceCell<Verdict>>>,
}

impl Memo {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(State { done: Cache::new(MAX_BYTES), running: HashMap::new() }))
    }

    /// The earlier result, else that of the same call in progress, else that of `evaluate`. If the caller whose
    /// evaluation the others await is dropped, one of them takes over.
    pub(crate) async fn get_or(&self, key: Key, evaluate: impl Future<Output = Verdict>) -> Result<Output, Error> {
        let found = {
            let mut state = self.0.lock();
            state.done.get(&key).cloned().ok_or_else(|| state.join(key))
        };
        let shared = match found.map(|kept| recall(&kept)) {
            Ok(Some(result)) => return result,
            Ok(None) => Arc::default(),
            Err(shared) => shared,
        };
        let verdict = shared.get_or_init(|| async {
            let verdict = evaluate.await;
            let kept = verdict.to_keep();
            self.0.lock().finish(key, kept);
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

    fn finish(&mut self, key: Key, kept: Option<Kept>) {
        self.running.remove(&key);
        // One huge result must not push out all the others.
        if let Some((bytes, kept)) = kept.map(|kept| (bytes(&kept), kept)).filter(|(bytes, _)| *bytes <= MAX_BYTES / 4)
        {
            self.done.insert(key, Arc::new(kept), bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    /// What the memo gives for `key`, where an evaluation would give `yaml`.
    fn answer(memo: &Memo, key: u8, yaml: &str) -> Arc<str> {
        let output = Output { yaml: yaml.into(), log: String::new(), repeatable: true };
        let evaluate = async { Verdict { result: Ok(output), lasting: true } };
        memo.get_or([key; 32], evaluate).now_or_never().unwrap().unwrap().yaml
    }

    #[test]
    fn results_count_at_their_packed_size_and_come_back_whole() {
        let (memo, yaml) = (Memo::new(), |key| format!("- größe: {key}\n").repeat(MAX_BYTES / 64));
        (0..16).for_each(|key| drop(answer(&memo, key, &yaml(key))));
        assert!((0..16).all(|key| *answer(&memo, key, "again") == yaml(key)));
        answer(&memo, 16, &"a".repeat(LARGEST + 1));
        assert_eq!(&*answer(&memo, 16, "again"), "again");
    }
}
