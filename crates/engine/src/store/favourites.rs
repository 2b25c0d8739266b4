//! The few objects that stay parsed, because run after run reads them: Compositions, their revisions, XRDs.

use std::sync::{Arc, Weak};

use flatplane_cache::Cache;
use flatplane_object::Object;
use parking_lot::Mutex;

use super::Entry;

/// As JSON. Parsed they take several times as much.
const MOST_BYTES: usize = 1 << 20;

pub(crate) struct Favourites(Mutex<State>);

struct State {
    /// By the object's address.
    kept: Cache<usize, Kept>,
    /// How many more may come before the next sweep: as many as the last one left, so that each pays for one look.
    until_sweep: usize,
}

struct Kept {
    _object: Arc<Object>,
    /// It goes when the object changes or is deleted.
    entry: Weak<Entry>,
}

impl Favourites {
    pub(super) fn new() -> Self {
        Self(Mutex::new(State { kept: Cache::new(MOST_BYTES), until_sweep: 0 }))
    }

    /// Keeps `object` until others have pushed it out, or a sweep finds that its `entry` has gone.
    pub(crate) fn keep(&self, entry: &Arc<Entry>, object: &Arc<Object>) {
        let (mut state, address) = (self.0.lock(), Arc::as_ptr(object).addr());
        let is_new = state.kept.get(&address).is_none();
        state.kept.insert(address, Kept { _object: object.clone(), entry: Arc::downgrade(entry) }, entry.size);
        if is_new {
            let left = state.until_sweep.checked_sub(1);
            state.until_sweep = left.unwrap_or_else(|| state.kept.retain(|kept| kept.entry.strong_count() > 0));
        }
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
    }
}
