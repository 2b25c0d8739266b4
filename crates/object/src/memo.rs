//! What is made from a shared object is made once, however many runs use that object.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use crate::Object;

/// Values by the very object that each was made from, and a key. An object cannot change while a weak reference leads
/// to it, and its value goes with the next one that is made after the object has gone.
pub struct Memo<K, T>(Mutex<Vec<(Weak<Object>, K, T)>>);

impl<K: PartialEq, T: Clone> Memo<K, T> {
    /// An empty one.
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    /// The value for `object` and `key`, from `make` if there is none yet.
    pub fn get(&self, object: &Arc<Object>, key: K, make: impl FnOnce() -> T) -> T {
        let object = Arc::downgrade(object);
        if let Some((.., value)) = self.lock().iter().find(|(of, known, _)| of.ptr_eq(&object) && *known == key) {
            return value.clone();
        }
        let value = make();
        let mut values = self.lock();
        values.retain(|(of, ..)| of.strong_count() > 0);
        values.push((object, key, value.clone()));
        value
    }

    fn lock(&self) -> MutexGuard<'_, Vec<(Weak<Object>, K, T)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<K: PartialEq, T: Clone> Default for Memo<K, T> {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_kept_for_its_object_and_key_until_the_object_changes() {
        let (memo, mut object) = (Memo::new(), Arc::new(Object::default()));
        assert_eq!([("a", 1), ("a", 2), ("b", 3)].map(|(key, value)| memo.get(&object, key, || value)), [1, 1, 3]);
        Arc::make_mut(&mut object).set(&["kind"], "Other");
        assert_eq!(memo.get(&object, "a", || 4), 4);
        assert_eq!(memo.lock().len(), 1);
    }
}
