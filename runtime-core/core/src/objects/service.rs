//! A context's queues for the copies that core makes on its own account.

use std::sync::{Arc, OnceLock};

use urox_abi::*;

use super::Device;
use crate::backend::{Backend, Command, Memory, Queue as _, Waits};
use crate::pool::POOL;
use crate::{Pointer, Result, Shared};

pub(crate) struct ServiceQueues<B: Backend> {
    queues: Vec<OnceLock<B::Queue>>,
    devices: Arc<[Shared<Device<B>>]>,
    context: Arc<B::Context>,
}

impl<B: Backend> ServiceQueues<B> {
    pub fn new(context: &Arc<B::Context>, devices: &Arc<[Shared<Device<B>>]>) -> Self {
        Self {
            queues: devices.iter().map(|_| OnceLock::new()).collect(),
            devices: devices.clone(),
            context: context.clone(),
        }
    }

    pub fn of(&self, device: usize) -> Result<&B::Queue> {
        let (queue, device) = (&self.queues[device], &self.devices[device]);
        crate::get_or_make(queue, || POOL.retry(|| B::Queue::new(&self.context, &device.inner, ur_queue_flags_t::NONE)))
    }

    /// Copies without waiting for any of the caller's queues. The copy is over on return, even after an error.
    pub fn copy(&self, device: usize, to: Memory, from: Memory, size: usize) -> Result<()> {
        let queue = self.of(device)?;
        queue.enqueue(&Command::Copy { to, from, size }, Waits::NONE, false).and(queue.finish())
    }

    #[allow(unsafe_code)]
    pub fn write(&self, device: usize, to: Memory, bytes: &[u8]) -> Result<()> {
        // SAFETY: the copy is over while `bytes` is still borrowed.
        self.copy(device, to, Memory::ordinary(unsafe { Pointer::new(bytes.as_ptr()) }), bytes.len())
    }
}
