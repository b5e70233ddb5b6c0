//! What is done for a tuner outside its own kernel's launches: reading times, compiling forms and loading them.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use urox_core::{background, process};

use super::Tuner;
use super::family::{Family, Stage};
use crate::code::idle_loads::{self, List, Load};
use crate::{Driver, Effort};

const WATCH_INTERVAL: Duration = Duration::from_millis(2);
/// The watcher looks this often in vain before it ends, since starting it costs a launch far more than timing does.
const IDLE_LOOKS: u32 = 50;

trait Watched: Send + Sync {
    /// Says whether it is to be tried again.
    fn read_times(self: Arc<Self>) -> bool;
}

static WATCHED: List<dyn Watched> = List::new();
static HAS_WATCHER: AtomicBool = AtomicBool::new(false);

impl<D: Driver> Watched for Tuner<D> {
    fn read_times(self: Arc<Self>) -> bool {
        self.history.try_lock().is_none_or(|mut history| history.read_times(&self))
    }
}

impl<D: Driver> Load for Tuner<D> {
    fn load(&self) -> bool {
        self.history.try_lock().is_none_or(|mut it| !it.families.iter_mut().flatten().all(|it| it.load_if_idle(self)))
    }
}

/// Has the tuner's timed launches read as they end. The program may not launch again, so a thread does that.
pub(super) fn watch<D: Driver>(tuner: &Arc<Tuner<D>>) {
    WATCHED.add(Arc::downgrade(tuner) as _);
    let mut idle_looks = 0;
    let look = move || {
        let left = WATCHED.work_off(Watched::read_times);
        idle_looks = if left.is_empty() { idle_looks + 1 } else { 0 };
        HAS_WATCHER.store(idle_looks < IDLE_LOOKS, Relaxed);
        idle_looks < IDLE_LOOKS
    };
    if !HAS_WATCHER.swap(true, Relaxed) && process::repeat(WATCH_INTERVAL, look).is_err() {
        HAS_WATCHER.store(false, Relaxed);
    }
}

/// Has a hot kernel read in the background, and then given its first families.
pub(super) fn read_kernel<D: Driver>(tuner: &Arc<Tuner<D>>) {
    let tuner = Arc::downgrade(tuner);
    background::AT_LEISURE.run(move || {
        if let Some(tuner) = tuner.upgrade().filter(|tuner| tuner.read_kernel().is_some()) {
            tuner.history.lock().read_times(&tuner);
        }
    });
}

/// Has the family's recorded rivals compiled side by side in the background. It has this index among the tuner's.
pub(super) fn compile<D: Driver>(tuner: &Arc<Tuner<D>>, index: usize, family: &mut Family) {
    let (candidate, rivals) = (Arc::new(family.candidate.clone()), Vec::from_iter(family.recorded()));
    if candidate.trial.verdict().is_none() {
        let (candidate, rivals) = (candidate.clone(), rivals.clone());
        in_background(tuner, move |tuner| {
            rivals.iter().for_each(|&rival| tuner.specializer.promise(&candidate.assumptions, candidate.rivals[rival]));
        });
    }
    for rival in rivals {
        family.stages[rival] = Stage::Compiling;
        let candidate = candidate.clone();
        in_background(tuner, move |tuner| {
            let stage = Stage::compile(&*tuner.specializer, &candidate, rival, Effort::Compile);
            if let Some(family) = tuner.history.lock().families.as_mut().and_then(|all| all.get_mut(index)) {
                family.stages[rival] = stage.unwrap_or_else(Stage::failed);
            }
            load_later(tuner);
        });
    }
}

fn in_background<D: Driver>(tuner: &Arc<Tuner<D>>, job: impl FnOnce(&Arc<Tuner<D>>) + Send + 'static) {
    let (specializer, tuner) = (Arc::downgrade(&tuner.specializer), Arc::downgrade(tuner));
    let load = move || _ = specializer.upgrade().map(|it| it.load_compiler());
    background::AT_LEISURE.run_after(load, move || _ = tuner.upgrade().inspect(job));
}

pub(super) fn load_later<D: Driver>(tuner: &Arc<Tuner<D>>) {
    idle_loads::add(Arc::downgrade(tuner));
}
