//! What is done for a tuner outside its own kernel's launches: reading times, compiling forms and loading them.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use urox_core::{background, process};

use super::Tuner;
use super::family::{Family, Stage};
use crate::{Driver, Effort};

const WATCH_INTERVAL: Duration = Duration::from_millis(2);
/// The watcher looks this often in vain before it ends, since starting it costs a launch far more than timing does.
const IDLE_LOOKS: u32 = 50;
/// Launches that are closer than this many nanoseconds have had no wait between them, so the GPU is not asked about.
const PAUSE: u64 = 6000;

/// Each chore says whether it is to be tried again.
trait Chores: Send + Sync {
    fn read_times(self: Arc<Self>) -> bool;
    fn load(&self) -> bool;
}

/// Tuners that have a chore to be done.
struct List(Mutex<Vec<Weak<dyn Chores>>>);

static WATCHED: List = List(Mutex::new(Vec::new()));
static HAS_WATCHER: AtomicBool = AtomicBool::new(false);
static TO_LOAD: List = List(Mutex::new(Vec::new()));
static MAY_HAVE_LOADS: AtomicBool = AtomicBool::new(false);

impl List {
    fn add<D: Driver>(&self, tuner: &Arc<Tuner<D>>) {
        let (tuner, mut list) = (Arc::downgrade(tuner) as Weak<dyn Chores>, self.0.lock());
        if !list.iter().any(|known| known.ptr_eq(&tuner)) {
            list.push(tuner);
        }
    }

    /// Does a chore for each with no lock held, and gives those that are left.
    fn work_off(&self, chore: impl Fn(Arc<dyn Chores>) -> bool) -> MutexGuard<'_, Vec<Weak<dyn Chores>>> {
        let mut taken = std::mem::take(&mut *self.0.lock());
        taken.retain(|tuner| tuner.upgrade().is_some_and(&chore));
        let mut list = self.0.lock();
        taken.retain(|tuner| !list.iter().any(|known| known.ptr_eq(tuner)));
        list.append(&mut taken);
        list
    }
}

impl<D: Driver> Chores for Tuner<D> {
    fn read_times(self: Arc<Self>) -> bool {
        self.history.try_lock().is_none_or(|mut history| history.read_times(&self))
    }

    fn load(&self) -> bool {
        let load =
            || self.history.try_lock().map(|mut it| it.families.iter_mut().flatten().for_each(|it| it.load(self)));
        self.gpu.when_idle(Duration::ZERO, load).flatten().is_none()
    }
}

/// Has the tuner's timed launches read as they end. The program may not launch again, so a thread does that.
pub(super) fn watch<D: Driver>(tuner: &Arc<Tuner<D>>) {
    WATCHED.add(tuner);
    let mut idle_looks = 0;
    let look = move || {
        let left = WATCHED.work_off(Chores::read_times);
        idle_looks = if left.is_empty() { idle_looks + 1 } else { 0 };
        HAS_WATCHER.store(idle_looks < IDLE_LOOKS, Relaxed);
        idle_looks < IDLE_LOOKS
    };
    if !HAS_WATCHER.swap(true, Relaxed) && process::repeat(WATCH_INTERVAL, look).is_err() {
        HAS_WATCHER.store(false, Relaxed);
    }
}

/// Has the family compiled in the background. It has this index among the tuner's.
pub(super) fn compile<D: Driver>(tuner: &Arc<Tuner<D>>, index: usize, family: &mut Family) {
    family.stage = Stage::Compiling;
    let (tuner, candidate) = (Arc::downgrade(tuner), family.candidate.clone());
    background::run(move || {
        let Some(tuner) = tuner.upgrade() else { return };
        let stage = Stage::compile(&*tuner.specializer, &candidate, Effort::Compile);
        if let Some(family) = tuner.history.lock().families.as_mut().and_then(|all| all.get_mut(index)) {
            family.stage = stage;
        }
        load_later(&tuner);
    });
}

pub(super) fn load_later<D: Driver>(tuner: &Arc<Tuner<D>>) {
    TO_LOAD.add(tuner);
    MAY_HAVE_LOADS.store(true, Relaxed);
}

/// Loading waits for the whole device. So it is left to the first launch, of any kernel, that finds the GPU idle.
#[inline]
pub(super) fn load_if_idle() {
    static LAST_LAUNCH: AtomicU64 = AtomicU64::new(0);
    if MAY_HAVE_LOADS.load(Relaxed) {
        if process::host_time().saturating_sub(LAST_LAUNCH.load(Relaxed)) >= PAUSE {
            let left = TO_LOAD.work_off(|tuner| tuner.load());
            MAY_HAVE_LOADS.store(!left.is_empty(), Relaxed);
        }
        LAST_LAUNCH.store(process::host_time(), Relaxed);
    }
}
