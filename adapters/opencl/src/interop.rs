//! What the adapter may remember about the driver's state, and when it must forget.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

static SHARED: AtomicBool = AtomicBool::new(false);
static RELEASES: AtomicU64 = AtomicU64::new(0);

/// Passes on a handle that crosses the API. Through it the caller can reach the context, and change things unseen.
pub fn shared(native: usize) -> usize {
    SHARED.store(true, Release);
    native
}

/// Call this before memory goes back to the driver, which may then give its address or handle to other memory.
pub fn note_release() {
    RELEASES.fetch_add(1, Release);
}

/// Equal kernel arguments mean the same thing only within one epoch. `None` if that can never be known.
#[inline]
pub fn epoch() -> Option<u64> {
    (!SHARED.load(Acquire)).then(|| RELEASES.load(Acquire))
}
