//! The few objects that stay parsed, because run after run reads them: Compositions, their revisions, XRDs.

use std::sync::{Arc, Weak};

use flatplane_object::Object;
use lru::LruCache;
use parking_lot::Mutex;

use super::Entry;

/// As JSON. Parsed they take about ten times as much.
const MOST_BYTES: usize = 1 << 20;

/// The objects by their address.
pub(crate) struct Favourites(Mutex<LruCache<usize, Kept>>);

struct Kept {
    _object: Arc<Object>,
    /// It goes when the object changes or is deleted.
    entry: Weak<Entry>,
    bytes: usize,
}

impl Favourites {
    pub(super) fn new() -> Self {
        Self(Mutex::new(LruCache::unbounded()))
    }

    /// Keeps `object` until others have pushed it out, or one comes after its `entry` has gone.
    pub(crate) fn keep(&self, entry: &Arc<Entry>, object: &Arc<Object>) {
        let mut kept = self.0.lock();
        let new = Kept { _object: object.clone(), entry: Arc::downgrade(entry), bytes: entry.size };
        if kept.put(Arc::as_ptr(object).addr(), new).is_some() {
            return;
        }
        let outdated = Vec::from_iter(kept.iter().filter(|(_, it)| it.entry.strong_count() == 0).map(|(key, _)| *key));
        outdated.iter().for_each(|key| drop(kept.pop(key)));
        let mut total: usize = kept.iter().map(|(_, it)| it.bytes).sum();
        while total > MOST_BYTES
            && let Some((_, oldest)) = kept.pop_lru()
        {
            total -= oldest.bytes;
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
