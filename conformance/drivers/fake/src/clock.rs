//! The device's clock, which tests can move forward.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

static START: LazyLock<Instant> = LazyLock::new(Instant::now);
static SKIPPED: AtomicU64 = AtomicU64::new(0);

/// Nanoseconds since the first reading.
pub fn now() -> u64 {
    START.elapsed().as_nanos() as u64 + SKIPPED.load(Relaxed)
}

pub fn advance(nanoseconds: u64) {
    SKIPPED.fetch_add(nanoseconds, Relaxed);
}

/// Keeps the calling thread busy, as a slow driver call does.
pub fn spend(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {
        std::hint::spin_loop();
    }
}
