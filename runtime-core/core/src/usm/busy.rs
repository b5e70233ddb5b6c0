//! The queues that have work which no fence covers yet, so that a free need not visit the idle ones.
//!
//! A command is enqueued and then the flag is read; a sweep clears the flag and then takes the fence. Both go through
//! the queue's own lock in between, so either the fence covers the command or the queue is listed again.

use std::sync::atomic::Ordering::Relaxed;

#[cfg(test)]
use loom::sync::{Mutex, MutexGuard, atomic::AtomicBool};
#[cfg(not(test))]
use {
    parking_lot::{Mutex, MutexGuard},
    std::sync::atomic::AtomicBool,
};

/// Whether its queue is listed. It is written only under the list's lock.
#[derive(Default)]
pub struct BusyFlag(AtomicBool);

impl BusyFlag {
    /// For a sweep to say whether the queue stays listed, before it takes the fence.
    pub fn set(&self, stays: bool) {
        self.0.store(stays, Relaxed);
    }
}

pub struct BusyList<T>(Mutex<Vec<T>>);

impl<T> Default for BusyList<T> {
    fn default() -> Self {
        Self(Mutex::new(Vec::new()))
    }
}

impl<T> BusyList<T> {
    fn lock(&self) -> MutexGuard<'_, Vec<T>> {
        #[cfg(test)]
        return self.0.lock().unwrap();
        #[cfg(not(test))]
        self.0.lock()
    }

    /// Takes no lock if the queue is listed already.
    #[inline]
    pub fn enlist(&self, flag: &BusyFlag, queue: impl FnOnce() -> T) {
        if !flag.0.load(Relaxed) {
            self.enlist_locked(flag, queue);
        }
    }

    /// For a queue that becomes busy without going through its own lock.
    #[cold]
    pub fn enlist_locked(&self, flag: &BusyFlag, queue: impl FnOnce() -> T) {
        let mut queues = self.lock();
        if !flag.0.swap(true, Relaxed) {
            queues.push(queue());
        }
    }

    pub fn sweep(&self, stays: impl FnMut(&T) -> bool) {
        self.lock().retain(stays);
    }
}

#[cfg(test)]
mod tests {
    use loom::sync::Arc;

    use super::*;

    #[derive(Default)]
    struct Model {
        list: BusyList<()>,
        flag: BusyFlag,
        /// How many commands have been enqueued, and how many of those a fence covers.
        queue: Mutex<(u32, u32)>,
    }

    impl Model {
        fn enqueue(&self) {
            self.queue.lock().unwrap().0 += 1;
            self.list.enlist(&self.flag, || ());
        }

        fn free(&self) {
            self.list.sweep(|()| {
                self.flag.set(false);
                let mut queue = self.queue.lock().unwrap();
                queue.1 = queue.0;
                false
            });
        }
    }

    #[test]
    fn a_free_covers_every_earlier_command_whatever_other_frees_do() {
        loom::model(|| {
            let model = Arc::new(Model::default());
            let other = model.clone();
            let racing_free = loom::thread::spawn(move || other.free());
            model.enqueue();
            model.enqueue();
            model.free();
            assert_eq!(*model.queue.lock().unwrap(), (2, 2));
            racing_free.join().unwrap();
        });
    }
}
