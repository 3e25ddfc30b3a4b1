//! A map whose values are each made once, while other keys are made in parallel.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

type Entry<V> = Arc<Mutex<Option<Arc<V>>>>;

pub(super) struct OnceMap<K, V>(Mutex<HashMap<K, Entry<V>>>);

impl<K: Hash + Eq, V> OnceMap<K, V> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    /// The keys that have been asked for.
    pub fn len(&self) -> usize {
        lock(&self.0).len()
    }

    /// Only callers with the same key wait for `make`. A failure is not remembered.
    pub fn get<E>(&self, key: K, make: impl FnOnce() -> Result<V, E>) -> Result<Arc<V>, E> {
        let entry = Arc::clone(lock(&self.0).entry(key).or_default());
        let mut entry = lock(&entry);
        match &*entry {
            Some(value) => Ok(Arc::clone(value)),
            None => Ok(Arc::clone(entry.insert(Arc::new(make()?)))),
        }
    }
}

/// No value here is ever left half changed, so a panic elsewhere does not spoil it.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_made_once_and_failures_are_retried() {
        let map = OnceMap::new();
        assert_eq!(map.get("key", || Err(())), Err(()));
        assert_eq!(map.get("key", || Ok::<_, ()>(1)), Ok(Arc::new(1)));
        assert_eq!(map.get("key", || Ok::<_, ()>(2)), Ok(Arc::new(1)));
    }

    #[test]
    fn making_one_value_leaves_the_map_open() {
        let map = OnceMap::<_, ()>::new();
        let unlocked = map.get("key", || map.0.try_lock().map(drop).map_err(drop));
        assert!(unlocked.is_ok());
    }
}
