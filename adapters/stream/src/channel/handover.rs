//! A value that some threads add to and others collect from, with a flag that lets collectors poll without the lock.

use std::sync::atomic::Ordering::Relaxed;

#[cfg(test)]
pub use loom::sync::MutexGuard as Guard;
#[cfg(test)]
use loom::sync::{Mutex, atomic::AtomicBool};
#[cfg(not(test))]
pub use parking_lot::MutexGuard as Guard;
#[cfg(not(test))]
use {parking_lot::Mutex, std::sync::atomic::AtomicBool};

use super::Padded;

pub struct Handover<T> {
    value: Padded<Mutex<T>>,
    /// Changed only under the lock, so a thread that has held the lock since an addition sees it or its collection.
    has_news: Padded<AtomicBool>,
}

impl<T> Handover<T> {
    pub fn new(value: T) -> Self {
        Self { value: Padded(Mutex::new(value)), has_news: Padded(AtomicBool::new(false)) }
    }

    #[inline]
    pub fn lock(&self) -> Guard<'_, T> {
        #[cfg(test)]
        return self.value.lock().unwrap();
        #[cfg(not(test))]
        self.value.lock()
    }

    /// Unlocks, and tells collectors that there is something for them.
    #[inline]
    pub fn publish(&self, _added_to: Guard<T>) {
        if !self.has_news() {
            self.has_news.store(true, Relaxed);
        }
    }

    #[inline]
    pub fn has_news(&self) -> bool {
        self.has_news.load(Relaxed)
    }

    /// The locked value, if anything has been published. The caller must take all of that.
    #[inline]
    pub fn collect(&self) -> Option<Guard<'_, T>> {
        self.has_news().then(|| self.lock()).inspect(|_| self.has_news.store(false, Relaxed))
    }
}

#[cfg(test)]
mod tests {
    use loom::sync::Arc;
    use loom::thread;

    use super::*;

    /// A channel in small: the intake's commands and whether a helper attends, and what the outlet has submitted.
    struct Model {
        intake: Handover<(Vec<u8>, bool)>,
        outlet: Mutex<Vec<u8>>,
    }

    impl Model {
        fn flush(&self) {
            let mut submitted = self.outlet.lock().unwrap();
            if let Some(mut intake) = self.intake.collect() {
                submitted.append(&mut intake.0);
            }
        }

        fn commit(&self, command: u8) {
            let mut intake = self.intake.lock();
            intake.0.push(command);
            let is_deferred = intake.1;
            self.intake.publish(intake);
            if !is_deferred {
                self.flush();
                assert!(self.outlet.lock().unwrap().contains(&command), "a direct command was left behind");
            }
        }
    }

    #[test]
    fn no_command_is_stranded_or_reordered_as_a_helper_comes_and_goes() {
        let mut builder = loom::model::Builder::new();
        builder.preemption_bound = Some(3);
        builder.check(|| {
            let model = Arc::new(Model { intake: Handover::new((Vec::new(), false)), outlet: Mutex::new(Vec::new()) });
            let (for_helper, for_caller) = (model.clone(), model.clone());
            let helper = thread::spawn(move || {
                for attends in [true, false] {
                    for_helper.intake.lock().1 = attends;
                    for_helper.flush();
                }
            });
            let other_caller = thread::spawn(move || for_caller.commit(0));
            model.commit(1);
            model.commit(2);
            helper.join().unwrap();
            other_caller.join().unwrap();
            let submitted = model.outlet.lock().unwrap();
            assert!([[0, 1, 2], [1, 0, 2], [1, 2, 0]].iter().any(|order| order[..] == submitted[..]), "{submitted:?}");
        });
    }
}
