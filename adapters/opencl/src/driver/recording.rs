//! The driver's own command buffers (`cl_khr_command_buffer`).

use std::ptr::null_mut;

use opencl_sys::*;
use urox_core::{Pointer, Result};

use super::{ClQueue, Extensions, Order};

pub struct ClCommandBuffer {
    raw: Pointer,
    functions: &'static Extensions,
}

impl ClCommandBuffer {
    /// It is only ever run on `queue`, and may be enqueued there again while it is pending.
    pub fn new(functions: &'static Extensions, queue: &ClQueue) -> Result<Self> {
        let create =
            |properties: &[_]| create!(functions => clCreateCommandBufferKHR(1, &queue.raw(), properties.as_ptr()));
        // Later drafts of the extension allow that without the flag, and refuse the flag.
        let raw = create(&[CL_COMMAND_BUFFER_FLAGS_KHR, CL_COMMAND_BUFFER_SIMULTANEOUS_USE_KHR, 0])
            .or_else(|_| create(&[0]))?;
        // SAFETY: the driver gave it.
        Ok(Self { raw: unsafe { Pointer::new(raw) }, functions })
    }

    pub fn native(&self) -> usize {
        self.raw.address()
    }

    pub fn finalize(&self) -> Result<()> {
        call!(self.functions => clFinalizeCommandBufferKHR(self.raw.raw()))
    }

    /// `order` is on its own queue.
    pub fn enqueue(&self, order: &mut Order) -> Result<()> {
        let (_, count, waits, event) = order.parts();
        call!(self.functions => clEnqueueCommandBufferKHR(0, null_mut(), self.raw.raw(), count, waits, event))
    }
}

impl Drop for ClCommandBuffer {
    fn drop(&mut self) {
        _ = call!(self.functions => clReleaseCommandBufferKHR(self.raw.raw()));
    }
}
