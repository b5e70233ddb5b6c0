//! What a stream capture in the global mode forbids to every thread.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use crate::error::{Code, Result};

pub const GLOBAL: u32 = 0;
pub const RELAXED: u32 = 2;

/// The calls that were seen to invalidate such a capture under driver 580, and those that wait as they do.
#[rustfmt::skip]
const UNSAFE_CALLS: &[&str] = &[
    "cuMemAlloc_v2", "cuMemAllocManaged", "cuMemHostAlloc", "cuMemFree_v2", "cuMemFreeHost", "cuModuleLoadData",
    "cuModuleUnload", "cuGraphInstantiateWithFlags", "cuGraphExecDestroy", "cuStreamQuery", "cuStreamSynchronize",
    "cuEventQuery", "cuEventSynchronize",
];

static OPEN: AtomicU32 = AtomicU32::new(0);
static IS_INVALIDATED: AtomicBool = AtomicBool::new(false);

thread_local! {
    pub static MODE: Cell<u32> = const { Cell::new(GLOBAL) };
}

pub fn begin() {
    IS_INVALIDATED.fetch_and(OPEN.fetch_add(1, Relaxed) > 0, Relaxed);
}

pub fn end() -> Result {
    OPEN.fetch_sub(1, Relaxed);
    Code::STREAM_CAPTURE_INVALIDATED.unless(!IS_INVALIDATED.load(Relaxed), "an unsafe call was made during the capture")
}

#[inline]
pub fn admit(call: &str) -> Result {
    let is_forbidden = OPEN.load(Relaxed) > 0 && MODE.get() == GLOBAL && UNSAFE_CALLS.contains(&call);
    if is_forbidden {
        IS_INVALIDATED.store(true, Relaxed);
    }
    Code::STREAM_CAPTURE_UNSUPPORTED.unless(!is_forbidden, "a stream is capturing in the global mode")
}
