//! What the tests of one module share, and give up when they are done. An idle cluster takes a tenth of a core.

use std::{
    any::Any,
    cell::RefCell,
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

/// Longer than the gap between two tests.
const LINGER: Duration = Duration::from_secs(3);

thread_local! {
    /// Each test has a thread of its own.
    static IN_USE: RefCell<Vec<Arc<dyn Any>>> = RefCell::default();
}

pub(crate) struct Common<T> {
    start: fn() -> T,
    kept: Mutex<Option<Arc<T>>>,
}

impl<T: Send + Sync + 'static> Common<T> {
    pub(crate) const fn new(start: fn() -> T) -> Self {
        Self { start, kept: Mutex::new(None) }
    }

    /// Starts it if need be. It stays at least until the calling test ends.
    pub(crate) fn get(&'static self) -> Arc<T> {
        let mut kept = self.kept.lock().unwrap();
        let value = kept.get_or_insert_with(|| {
            thread::spawn(|| self.retire());
            Arc::new((self.start)())
        });
        IN_USE.with_borrow_mut(|all| all.push(value.clone()));
        value.clone()
    }

    fn retire(&self) {
        let mut was_unused = false;
        loop {
            thread::sleep(LINGER);
            // It ends under the lock, since its successor takes over its folder.
            let Ok(mut kept) = self.kept.lock() else { return };
            let is_unused = kept.as_ref().is_none_or(|value| Arc::strong_count(value) == 1);
            if is_unused && was_unused {
                *kept = None;
                return;
            }
            was_unused = is_unused;
        }
    }
}
