//! A cache with a budget of bytes.

use std::hash::Hash;

use lru::LruCache;

/// Forgets what was used longest ago once its values together weigh more than its budget.
pub struct Cache<K, V> {
    /// Each with its weight.
    values: LruCache<K, (V, usize)>,
    bytes: usize,
    budget: usize,
}

impl<K: Hash + Eq, V> Cache<K, V> {
    /// An empty one.
    pub fn new(budget: usize) -> Self {
        Self { values: LruCache::unbounded(), bytes: 0, budget }
    }

    /// The value, which counts as used.
    pub fn get(&mut self, key: &K) -> Option<&V> {
        self.values.get(key).map(|(value, _)| value)
    }

    /// Replaces the value of `key`. One that is heavier than the whole budget is not kept, and pushes nothing out.
    pub fn insert(&mut self, key: K, value: V, bytes: usize) {
        self.remove(&key);
        let Some(room) = self.budget.checked_sub(bytes) else { return };
        while self.bytes > room
            && let Some((_, (_, oldest))) = self.values.pop_lru()
        {
            self.bytes -= oldest;
        }
        self.values.put(key, (value, bytes));
        self.bytes += bytes;
    }

    /// Forgets the values that `keep` refuses, and returns how many are left.
    pub fn retain(&mut self, keep: impl Fn(&V) -> bool) -> usize
    where
        K: Clone,
    {
        let refused = self.values.iter().filter(|(_, (value, _))| !keep(value)).map(|(key, _)| key.clone());
        Vec::from_iter(refused).iter().for_each(|key| self.remove(key));
        self.values.len()
    }

    fn remove(&mut self, key: &K) {
        self.bytes -= self.values.pop(key).map_or(0, |(_, bytes)| bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of 10 bytes, where each value is its weight.
    fn cache(values: &[(char, usize)]) -> Cache<char, usize> {
        let mut cache = Cache::new(10);
        values.iter().for_each(|&(key, bytes)| cache.insert(key, bytes, bytes));
        cache
    }

    fn keys(cache: &mut Cache<char, usize>) -> String {
        ('a'..='z').filter(|key| cache.get(key).is_some()).collect()
    }

    #[test]
    fn what_was_used_longest_ago_makes_room() {
        let mut cache = cache(&[('a', 3), ('b', 3), ('c', 3), ('d', 1)]);
        assert_eq!(cache.get(&'a'), Some(&3));
        cache.insert('e', 6, 6);
        assert_eq!(keys(&mut cache), "ade");
    }

    #[test]
    fn a_replaced_value_weighs_no_more() {
        assert_eq!(keys(&mut cache(&[('a', 4), ('b', 6), ('b', 5), ('c', 1)])), "abc");
    }

    #[test]
    fn what_could_never_fit_displaces_only_its_own_predecessor() {
        assert_eq!(keys(&mut cache(&[('a', 4), ('b', 4), ('b', 11)])), "a");
    }

    #[test]
    fn what_is_refused_frees_its_bytes() {
        let mut cache = cache(&[('a', 4), ('b', 6)]);
        assert_eq!(cache.retain(|bytes| *bytes < 5), 1);
        cache.insert('c', 6, 6);
        assert_eq!(keys(&mut cache), "ac");
    }
}
