//! The locks and atomics of the submission path. Unit tests get loom's, which tries every interleaving.

#[cfg(test)]
pub use tests::*;
#[cfg(not(test))]
pub use {parking_lot::Mutex, parking_lot::MutexGuard, std::sync::atomic, std::thread::yield_now};

/// Paces a loop that polls: it spins at first, then yields, and after some milliseconds sleeps.
#[derive(Default)]
pub struct Backoff(u32);

impl Backoff {
    pub fn pause(&mut self) {
        self.0 = self.0.saturating_add(1);
        match self.0 {
            ..64 if !cfg!(test) => (0..8).for_each(|_| std::hint::spin_loop()),
            ..8192 => yield_now(),
            _ => std::thread::sleep(std::time::Duration::from_micros(50)),
        }
    }
}

/// Takes a lock that is only ever held briefly, and does not park.
///
/// A thread's first parking needs the dynamic loader's lock, which a caller inside a static constructor holds.
#[inline]
pub fn lock_briefly<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    let mut backoff = Backoff::default();
    loop {
        match if cfg!(test) { Some(mutex.lock()) } else { mutex.try_lock() } {
            Some(guard) => return guard,
            None => backoff.pause(),
        }
    }
}

/// Keeps what one thread writes off the cache lines that another uses.
#[repr(align(64))]
#[derive(Default)]
pub struct Padded<T>(pub T);

#[cfg(test)]
mod tests {
    use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

    pub use loom::sync::atomic;
    pub use loom::thread::yield_now;

    /// Loom's lock, with the methods of parking_lot's. Loom lets its own `try_lock` block, so a flag serves for that.
    #[derive(Default)]
    pub struct Mutex<T>(loom::sync::Mutex<T>, atomic::AtomicBool);

    pub struct MutexGuard<'a, T>(loom::sync::MutexGuard<'a, T>, #[allow(dead_code)] Option<Taken<'a>>);

    struct Taken<'a>(&'a atomic::AtomicBool);

    impl<T> Mutex<T> {
        pub fn lock(&self) -> MutexGuard<'_, T> {
            MutexGuard(self.0.lock().unwrap(), None)
        }

        pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
            self.1.compare_exchange(false, true, Acquire, Relaxed).ok()?;
            Some(MutexGuard(self.0.lock().unwrap(), Some(Taken(&self.1))))
        }
    }

    impl Drop for Taken<'_> {
        fn drop(&mut self) {
            self.0.store(false, Release);
        }
    }

    impl<T> std::ops::Deref for MutexGuard<'_, T> {
        type Target = T;

        fn deref(&self) -> &T {
            &self.0
        }
    }

    impl<T> std::ops::DerefMut for MutexGuard<'_, T> {
        fn deref_mut(&mut self) -> &mut T {
            &mut self.0
        }
    }
}
