//! Keeping the lines that kernels print. The driver has a ring for them, and overwrites the oldest when it is full.
#![allow(unsafe_code)]

use cudarc::driver::sys::CUlimit::CU_LIMIT_PRINTF_FIFO_SIZE;
use urox_core::Result;
use urox_stream::driver::Handle;

use crate::driver::{Cuda, check};

/// A line takes 256 bytes or more, and the driver's own choice is about an eighth of this.
const RING_BYTES: usize = 64 << 20;

/// Says whether the module prints. The ring can be sized only before such a kernel has run, so a refusal is no fault.
pub fn prepare(cuda: &Cuda, binary: &[u8]) -> bool {
    let prints = memchr::memmem::find(binary, b"vprintf").is_some();
    if let Some(set_limit) = cuda.CtxSetLimit.filter(|_| prints) {
        // SAFETY: there are no pointers.
        _ = unsafe { set_limit(CU_LIMIT_PRINTF_FIFO_SIZE, RING_BYTES) };
    }
    prints
}

/// The driver prints what the ring holds before it runs a host function.
pub fn flush(cuda: &Cuda, stream: Handle) -> Result<()> {
    extern "C" fn nothing(_: usize) {}
    // SAFETY: the function is in a library that is never unloaded.
    cuda.LaunchHostFunc.map_or(Ok(()), |launch| check(unsafe { launch(stream, nothing, 0) }, "cuLaunchHostFunc"))
}
