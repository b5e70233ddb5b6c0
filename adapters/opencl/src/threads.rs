//! Threads that share one piece of work.
//!
//! A thread of Rust's takes the dynamic loader's lock as it starts, to register its thread-local destructors. It would
//! never start while a library's constructor waits for the work, so these are plain POSIX threads.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr::{null, null_mut};

/// Runs `work` on this thread and on as many of `helpers` more as can be started. It must not panic, or use
/// thread-local values.
pub fn share<F: Fn() + Sync>(helpers: usize, work: &F) {
    extern "C" fn run<F: Fn()>(work: *mut c_void) -> *mut c_void {
        // SAFETY: `share` keeps the work borrowed until it has joined this thread.
        unsafe { (*work.cast::<F>())() };
        null_mut()
    }
    let start = |_| {
        let mut thread = 0;
        // SAFETY: the argument is what `run::<F>` takes it for, and `F` may be shared between threads.
        let status =
            unsafe { libc::pthread_create(&mut thread, null(), run::<F>, (&raw const *work).cast_mut().cast()) };
        (status == 0).then_some(thread)
    };
    let threads: Vec<_> = (0..helpers).map_while(start).collect();
    work();
    for thread in threads {
        // SAFETY: each was started above, and is joined once.
        unsafe { libc::pthread_join(thread, null_mut()) };
    }
}
