//! The few objects that stay parsed, because run after run reads them: Compositions, their revisions, XRDs.

use std::sync::Arc;

use flatplane_object::Object;
use lru::LruCache;
use parking_lot::Mutex;

/// As JSON. Parsed they take about seven times as much.
const MOST_BYTES: usize = 1 << 20;

/// The objects by their address, each with its size, and the sum of those.
pub(crate) struct Favourites(Mutex<(LruCache<usize, Kept>, usize)>);

type Kept = (Arc<Object>, usize);

impl Favourites {
    pub(super) fn new() -> Self {
        Self(Mutex::new((LruCache::unbounded(), 0)))
    }

    /// Keeps `object` until others have pushed it out.
    pub(crate) fn keep(&self, object: &Arc<Object>, bytes: usize) {
        let (kept, total) = &mut *self.0.lock();
        if kept.put(Arc::as_ptr(object).addr(), (object.clone(), bytes)).is_none() {
            *total += bytes;
        }
        while *total > MOST_BYTES
            && let Some((_, (_, bytes))) = kept.pop_lru()
        {
            *total -= bytes;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_read_longest_ago_is_let_go() {
        let (favourites, objects) = (Favourites::new(), [(); 3].map(|()| Arc::new(Object::default())));
        [0, 1, 0, 2].into_iter().for_each(|index| favourites.keep(&objects[index], MOST_BYTES / 2));
        assert_eq!(objects.each_ref().map(Arc::strong_count), [2, 1, 2]);
    }
}
