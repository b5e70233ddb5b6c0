//! Loading code that was compiled in the background. That waits for the whole device, so it is left to the first launch,
//! of any kernel, that finds the GPU idle.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, MutexGuard};
use urox_core::process;

/// Launches that are closer than this many nanoseconds have had no wait between them, so the GPU is not asked about.
const PAUSE: u64 = 6000;

pub(crate) trait Load: Send + Sync {
    /// Loads if its GPU is idle. Says whether it is to be tried again.
    fn load(&self) -> bool;
}

/// Those that have a chore to be done.
pub(crate) struct List<T: ?Sized>(Mutex<Vec<Weak<T>>>);

impl<T: ?Sized> List<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub fn add(&self, item: Weak<T>) {
        let mut list = self.0.lock();
        if !list.iter().any(|known| known.ptr_eq(&item)) {
            list.push(item);
        }
    }

    /// Does a chore for each with no lock held, and gives those that are to be tried again.
    pub fn work_off(&self, chore: impl Fn(Arc<T>) -> bool) -> MutexGuard<'_, Vec<Weak<T>>> {
        let mut taken = std::mem::take(&mut *self.0.lock());
        taken.retain(|item| item.upgrade().is_some_and(&chore));
        let mut list = self.0.lock();
        taken.retain(|item| !list.iter().any(|known| known.ptr_eq(item)));
        list.append(&mut taken);
        list
    }
}

static TO_LOAD: List<dyn Load> = List::new();
static MAY_HAVE_LOADS: AtomicBool = AtomicBool::new(false);

pub(crate) fn add(code: Weak<impl Load + 'static>) {
    TO_LOAD.add(code);
    MAY_HAVE_LOADS.store(true, Relaxed);
}

/// Called ahead of each launch, with no lock of a queue's held.
#[inline]
pub(crate) fn load_if_idle() {
    static LAST_LAUNCH: AtomicU64 = AtomicU64::new(0);
    if MAY_HAVE_LOADS.load(Relaxed) {
        if process::host_time().saturating_sub(LAST_LAUNCH.load(Relaxed)) >= PAUSE {
            let left = TO_LOAD.work_off(|code| code.load());
            MAY_HAVE_LOADS.store(!left.is_empty(), Relaxed);
        }
        LAST_LAUNCH.store(process::host_time(), Relaxed);
    }
}
