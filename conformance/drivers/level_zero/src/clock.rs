//! The device's timer. As on Intel GPUs it runs at 19.2 MHz, and kernels see fewer of its bits than the host does.

use std::sync::LazyLock;

use crate::settings::SETTINGS;

pub const TICKS_PER_SECOND: u64 = 19_200_000;

static START: LazyLock<u64> = LazyLock::new(host_nanoseconds);

pub fn global_bits() -> u32 {
    SETTINGS.kernel_timestamp_bits + 4
}

pub fn host_nanoseconds() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_RAW, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Both counters wrap half a second after the first reading, so that short tests meet a wrap.
fn ticks() -> u64 {
    let start = *START;
    let elapsed = u128::from(host_nanoseconds() - start) * u128::from(TICKS_PER_SECOND) / 1_000_000_000;
    (elapsed as u64).wrapping_sub(TICKS_PER_SECOND / 2)
}

pub fn global_timestamp() -> u64 {
    ticks() & u64::MAX >> (64 - global_bits())
}

pub fn kernel_timestamp() -> u64 {
    ticks() & u64::MAX >> (64 - SETTINGS.kernel_timestamp_bits)
}
