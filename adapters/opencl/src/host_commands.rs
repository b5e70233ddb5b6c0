//! Commands that the host carries out itself, on a device whose memory is the process's own.
#![allow(unsafe_code)]

use std::num::NonZero;
use std::sync::LazyLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use urox_core::backend::Command;
use urox_core::host::{self, copy};
use urox_core::{Pointer, Result};

use crate::driver::Order;
use crate::{OpenCl, threads};

/// Up to this size a command takes less time than handing it to a worker and hearing back.
const SMALL: usize = 64 << 10;
/// A fill repeats a piece of about this size, which stays in the first-level cache.
const PIECE: usize = 16 << 10;
/// The least work that is worth starting a thread for.
const BYTES_PER_THREAD: usize = 8 << 20;
/// How much of a fill a thread takes at a time.
const SHARE: usize = 4 << 20;
/// More than this do not add memory bandwidth.
const MAX_THREADS: usize = 8;

pub fn overlap(one: Pointer, other: Pointer, size: usize) -> bool {
    one.address().abs_diff(other.address()) < size
}

pub fn is_small(command: &Command<OpenCl>) -> bool {
    match *command {
        Command::Copy { to, from, size } => size <= SMALL && !overlap(to.pointer, from.pointer, size),
        Command::Fill { size, .. } => size <= SMALL,
        Command::Prefetch { .. } | Command::Advise { .. } | Command::Marker | Command::Barrier => true,
        Command::Launch(_) | Command::Copy2d { .. } => false,
    }
}

/// Takes a command that [`is_small`] accepts, once everything before it is complete.
pub fn run(command: &Command<OpenCl>) {
    // SAFETY: the device's memory is the host's, a command's ranges are the caller's, and it is this command's turn.
    unsafe {
        match *command {
            Command::Copy { to, from, size } => copy(to.pointer, from.pointer, size),
            Command::Fill { to, pattern, size } => fill(to.pointer, pattern, size),
            Command::Prefetch { .. } | Command::Advise { .. } | Command::Marker | Command::Barrier => {}
            Command::Launch(_) | Command::Copy2d { .. } => unreachable!("it is never small"),
        }
    }
}

/// Enqueues a fill as a native kernel. Drivers' own take only some patterns, and copy those one at a time.
pub fn enqueue_fill(order: &mut Order, to: Pointer, pattern: &[u8], size: usize, units: usize) -> Result<()> {
    static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
    let threads = (size / BYTES_PER_THREAD).min(units).min(MAX_THREADS).min(*CORES).max(1);
    let pattern = pattern.to_vec();
    order.host_function(move || {
        // Shares are taken in turn, so a thread that gets no core leaves its part to the others.
        let (share, taken) = (SHARE.next_multiple_of(pattern.len()), AtomicUsize::new(0));
        threads::share(threads - 1, &|| {
            while let start = taken.fetch_add(share, Relaxed)
                && start < size
            {
                // SAFETY: as in `run`, and each share is taken once.
                unsafe { fill(to.offset(start), &pattern, share.min(size - start)) };
            }
        });
    })
}

/// # Safety
/// `to` is host memory that nothing else is using, of `size` bytes, which is a whole number of patterns.
unsafe fn fill(to: Pointer, pattern: &[u8], size: usize) {
    // SAFETY: the caller's promise. Each copy is from a part that is filled already.
    unsafe {
        if pattern.iter().all(|&byte| byte == pattern[0]) {
            return host::set(to, pattern[0], size);
        }
        copy(to, Pointer::new(pattern.as_ptr()), pattern.len());
        let (mut done, mut piece) = (pattern.len(), pattern.len());
        while done < size {
            copy(to.offset(done), to, piece.min(size - done));
            done += piece;
            if piece < PIECE {
                piece = done;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fill_repeats_its_pattern_and_stops_at_the_end() {
        for (length, count) in [(1, 5), (3, 1), (3, 2), (24, 7), (33, 5000), (PIECE + 1, 4)] {
            let pattern: Vec<_> = (0..length).map(|index| (index % 251) as u8 + 1).collect();
            let mut memory = vec![0u8; length * count + 2];
            // SAFETY: the vector is two bytes longer.
            unsafe { fill(Pointer::new(memory.as_mut_ptr()).offset(1), &pattern, length * count) };
            assert!(memory == [&[0], &pattern.repeat(count)[..], &[0]].concat(), "{count} patterns of {length}");
        }
    }
}
