//! Commands that the host carries out itself, on a device whose memory is the process's own.
#![allow(unsafe_code)]

use urox_core::backend::Command;

use crate::OpenCl;

/// Up to this size a command takes less time than handing it to a worker and hearing back.
const SMALL: usize = 64 << 10;

pub fn is_small(command: &Command<OpenCl>) -> bool {
    match *command {
        // Overlap is the driver's to refuse.
        Command::Copy { to, from, size } => {
            size <= SMALL && to.pointer.address().abs_diff(from.pointer.address()) >= size
        }
        Command::Fill { size, .. } => size <= SMALL,
        Command::Prefetch { .. } | Command::Advise { .. } | Command::Marker | Command::Barrier => true,
        Command::Launch(_) | Command::Copy2d { .. } => false,
    }
}

/// Takes a command that [`is_small`] accepts, once everything before it is complete.
pub fn run(command: &Command<OpenCl>) {
    match *command {
        // SAFETY: the caller of the UR function vouches for both ranges, which do not overlap.
        Command::Copy { to, from, size } => unsafe {
            to.pointer.raw().copy_from_nonoverlapping(from.pointer.raw(), size)
        },
        Command::Fill { to, pattern, size } => {
            let bytes = pattern.repeat(size / pattern.len());
            // SAFETY: the caller of the UR function vouches for the range.
            unsafe { to.pointer.raw().copy_from_nonoverlapping(bytes.as_ptr().cast(), size) }
        }
        _ => {}
    }
}
