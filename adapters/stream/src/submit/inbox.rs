//! A value that some threads add to and others collect from, with a flag that lets collectors poll without the lock.

use std::sync::atomic::Ordering::Relaxed;

use crate::host::sync::atomic::AtomicBool;
use crate::host::sync::{Mutex, MutexGuard, Padded, lock_briefly};

#[derive(Default)]
pub struct Inbox<T> {
    value: Padded<Mutex<T>>,
    /// Changed only under the lock, so a thread that has held the lock since an addition sees it or its collection.
    has_news: Padded<AtomicBool>,
}

impl<T> Inbox<T> {
    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        lock_briefly(&self.value.0)
    }

    /// Unlocks, and tells collectors that there is something for them.
    #[inline]
    pub fn publish(&self, _added_to: MutexGuard<T>) {
        if !self.has_news() {
            self.has_news.0.store(true, Relaxed);
        }
    }

    #[inline]
    pub fn has_news(&self) -> bool {
        self.has_news.0.load(Relaxed)
    }

    /// The locked value, if anything has been published. The caller must take all of that.
    #[inline]
    pub fn collect(&self) -> Option<MutexGuard<'_, T>> {
        self.has_news().then(|| self.lock()).inspect(|_| self.has_news.0.store(false, Relaxed))
    }
}
