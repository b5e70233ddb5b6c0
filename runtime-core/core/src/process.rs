//! What happens to a process with contexts when it forks or exits.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Once, mpsc};
use std::thread;
use std::time::Duration;

use urox_abi::*;

use crate::backend::Backend;
use crate::objects::Adapter;
use crate::{Error, contain};

/// A kernel may be waiting for a host that is now gone, so the wait at exit has an end.
const EXIT_LIMIT: Duration = Duration::from_secs(5);

static DRIVER_DIES_IN_FORK: AtomicBool = AtomicBool::new(false);
static FORKED: AtomicBool = AtomicBool::new(false);

/// Called for each new context, by when the driver has registered its own exit handlers, which therefore run later.
pub fn watch<B: Backend>(survives_fork: bool) {
    static REGISTERED: Once = Once::new();
    DRIVER_DIES_IN_FORK.fetch_or(!survives_fork, Relaxed);
    // SAFETY: both handlers are in a library that is never unloaded.
    REGISTERED.call_once(|| unsafe {
        libc::pthread_atfork(None, None, Some(in_child));
        libc::atexit(finish_work::<B>);
    });
}

extern "C" fn in_child() {
    FORKED.store(true, Relaxed);
}

/// Whether this is a child of `fork` in which the driver's threads are gone and its locks may be held.
#[inline]
pub fn has_lost_driver() -> bool {
    FORKED.load(Relaxed) && DRIVER_DIES_IN_FORK.load(Relaxed)
}

#[cold]
pub fn lost_driver() -> Error {
    let message = "this process was forked from one that had used the device, and the driver does not survive that; \
        fork before the first queue is made, or start a new program (in Python, use the spawn start method)";
    Error::new(UR_RESULT_ERROR_DEVICE_NOT_AVAILABLE, message)
}

extern "C" fn finish_work<B: Backend>() {
    _ = contain(|| {
        let contexts = if FORKED.load(Relaxed) { Vec::new() } else { Adapter::<B>::get().contexts() };
        if !contexts.is_empty() {
            let (done, until_done) = mpsc::channel::<()>();
            _ = thread::Builder::new().spawn(move || {
                contexts.into_iter().for_each(|context| context.wait_for_all_work());
                drop(done);
            });
            _ = until_done.recv_timeout(EXIT_LIMIT);
        }
        Ok(())
    });
}
