//! The few objects that stay parsed, because run after run reads them: Compositions, their revisions, XRDs.

use std::sync::{Arc, Weak};

use flatplane_object::Object;
use lru::LruCache;
use parking_lot::Mutex;

use super::Entry;

/// As JSON. Parsed they take several times as much.
const MOST_BYTES: usize = 1 << 20;

pub(crate) struct Favourites(Mutex<State>);

struct State {
    /// By the object's address.
    kept: LruCache<usize, Kept>,
    bytes: usize,
    /// How many more may come before the next sweep: as many as the last one left, so that each pays for one look.
    until_sweep: usize,
}

struct Kept {
    _object: Arc<Object>,
    /// It goes when the object changes or is deleted.
    entry: Weak<Entry>,
    bytes: usize,
}

impl Favourites {
    pub(super) fn new() -> Self {
        Self(Mutex::new(State { kept: LruCache::unbounded(), bytes: 0, until_sweep: 0 }))
    }

    /// Keeps `object` until others have pushed it out, or a sweep finds that its `entry` has gone.
    pub(crate) fn keep(&self, entry: &Arc<Entry>, object: &Arc<Object>) {
        let mut state = self.0.lock();
        let new = Kept { _object: object.clone(), entry: Arc::downgrade(entry), bytes: entry.size };
        state.bytes += new.bytes;
        match (state.kept.put(Arc::as_ptr(object).addr(), new), state.until_sweep) {
            (Some(known), _) => state.bytes -= known.bytes,
            (None, 0) => state.sweep(),
            (None, _) => state.until_sweep -= 1,
        }
        while state.bytes > MOST_BYTES
            && let Some((_, oldest)) = state.kept.pop_lru()
        {
            state.bytes -= oldest.bytes;
        }
    }
}

impl State {
    fn sweep(&mut self) {
        let outdated = self.kept.iter().filter(|(_, kept)| kept.entry.strong_count() == 0).map(|(key, _)| *key);
        for key in Vec::from_iter(outdated) {
            self.bytes -= self.kept.pop(&key).map_or(0, |kept| kept.bytes);
        }
        self.until_sweep = self.kept.len();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn three(bytes: usize) -> [(Arc<Entry>, Arc<Object>); 3] {
        [(); 3].map(|()| (Entry::with_metadata(Default::default(), &vec![b' '; bytes]), Arc::default()))
    }

    #[test]
    fn what_was_read_longest_ago_is_let_go() {
        let (favourites, read) = (Favourites::new(), three(MOST_BYTES / 2));
        [0, 1, 0, 2].into_iter().for_each(|index| favourites.keep(&read[index].0, &read[index].1));
        assert_eq!(read.map(|(_, object)| Arc::strong_count(&object)), [2, 1, 2]);
    }

    #[test]
    fn what_has_changed_or_gone_is_let_go_though_there_is_room() {
        let (favourites, [(entry, outdated), current, new]) = (Favourites::new(), three(1));
        favourites.keep(&entry, &outdated);
        favourites.keep(&current.0, &current.1);
        drop(entry);
        favourites.keep(&new.0, &new.1);
        assert_eq!([&outdated, &current.1, &new.1].map(Arc::strong_count), [1, 2, 2]);
        assert_eq!(favourites.0.lock().bytes, 2);
    }
}
